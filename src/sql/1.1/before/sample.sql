-- The row type of the functions that add metrics: see code/45_metrics.sql.

CREATE TYPE segid.sample AS (name text, help text, labels text, value numeric);
COMMENT ON TYPE segid.sample IS 'internal: one line of segid_metrics';
