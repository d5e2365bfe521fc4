-- The health checks run as their caller, and read this. It shows no more than pg_trigger does.

GRANT SELECT ON segid.guarded_columns TO PUBLIC;
