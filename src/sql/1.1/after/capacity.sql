-- Health checks and metrics read these views as their caller.

GRANT SELECT ON segid.capacity, segid.id_places TO PUBLIC;
