-- Health checks and metrics read this view as their caller.

GRANT SELECT ON segid.capacity TO PUBLIC;
