-- Everyone may read the views. Health checks and metrics read the internal ones as their caller.

GRANT SELECT ON segid.sequences, segid.horizons TO PUBLIC;
GRANT SELECT ON segid.capacity, segid.id_places, segid.sequence_overview, segid.horizon_overview
	TO PUBLIC;
