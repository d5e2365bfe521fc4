-- The row types of the health checks and the metrics.

CREATE TYPE segid.problem AS (tag text, severity text, problem text, advice text, code text);
COMMENT ON TYPE segid.problem IS 'internal: a row of segid.health';

-- Each number is the metric segid_<column>, and its comment is the metric's help.
CREATE TYPE segid.tag_metric AS (
	tag text, mode text, state text,
	ids_issued_total bigint, ids_wasted_total bigint, claims_total bigint,
	claim_failures_total bigint,
	waits_total bigint, wait_seconds_total double precision, timeouts_total bigint,
	claim_median_seconds double precision, claim_p99_seconds double precision,
	mark bigint, step_ids bigint, buffered_ids bigint, ids_left bigint, used_ratio double precision
);
COMMENT ON TYPE segid.tag_metric IS 'internal: one tag''s metrics';
COMMENT ON COLUMN segid.tag_metric.ids_issued_total IS 'IDs returned to callers.';
COMMENT ON COLUMN segid.tag_metric.ids_wasted_total IS 'IDs claimed and then skipped.';
COMMENT ON COLUMN segid.tag_metric.claims_total IS 'Segments claimed.';
COMMENT ON COLUMN segid.tag_metric.claim_failures_total IS 'Attempts to claim that failed.';
COMMENT ON COLUMN segid.tag_metric.waits_total IS 'Calls that waited for a claim.';
COMMENT ON COLUMN segid.tag_metric.wait_seconds_total IS 'Time that calls waited for claims.';
COMMENT ON COLUMN segid.tag_metric.timeouts_total IS 'Calls that failed after segid.claim_timeout.';
COMMENT ON COLUMN segid.tag_metric.claim_median_seconds IS 'Median duration of the latest claims.';
COMMENT ON COLUMN segid.tag_metric.claim_p99_seconds IS
	'Duration of the slowest of the last 32 claims.';
COMMENT ON COLUMN segid.tag_metric.mark IS 'The last ID claimed.';
COMMENT ON COLUMN segid.tag_metric.step_ids IS 'Size of the latest segment.';
COMMENT ON COLUMN segid.tag_metric.buffered_ids IS 'IDs that can be issued without another claim.';
COMMENT ON COLUMN segid.tag_metric.ids_left IS
	'IDs left below max_value and the narrowest column type.';
COMMENT ON COLUMN segid.tag_metric.used_ratio IS 'Share of that range which is used, from 0 to 1.';
