-- The horizon: the ID up to which a statement sees every row that will ever commit.

CREATE OR REPLACE FUNCTION @extschema@.segid_horizon(name text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_horizon_of_name' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.segid_horizon(text) IS
	'the ID of a tag or a sequence up to which this statement sees every row that will commit';

CREATE OR REPLACE FUNCTION @extschema@.segid_horizon(sequence regclass) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_horizon_of_sequence' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.segid_horizon(regclass) IS
	'the value of a sequence up to which this statement sees every row that will commit';

CREATE OR REPLACE FUNCTION segid.horizon_state(
	tag text, sequence regclass,
	OUT horizon bigint, OUT last_issued bigint, OUT pid integer, OUT since timestamptz,
	OUT old_prepared boolean, OUT polled boolean
)
	AS 'MODULE_PATHNAME', 'segid_horizon_state' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.horizon_state IS
	'internal: the horizon of a tag or of a sequence, and who delays it; null if it has none';

-- A sequence is listed if segid serves it, or has drawn from it.
CREATE OR REPLACE VIEW segid.horizon_overview AS
SELECT n.name, h.horizon, h.last_issued, h.pid, h.polled,
	clock_timestamp() - CASE WHEN h.old_prepared
		THEN (SELECT min(prepared) FROM pg_catalog.pg_prepared_xacts) ELSE h.since END AS held_for
FROM (
	SELECT tag, tag, NULL::regclass FROM segid.tags
	UNION ALL
	SELECT sequence::text, NULL, sequence FROM segid.sequence_overview
	WHERE is_served OR served > 0 OR issued > 0
) n (name, tag, sequence)
CROSS JOIN LATERAL segid.horizon_state(n.tag, n.sequence) h
WHERE h.horizon IS NOT NULL;
COMMENT ON VIEW segid.horizon_overview IS 'internal: segid.horizons, and which are in use';

CALL segid.define_view('segid.horizons', $view$
SELECT name, horizon, last_issued, pid, date_trunc('milliseconds', held_for) AS held_for
FROM segid.horizon_overview
ORDER BY name
$view$);
COMMENT ON VIEW segid.horizons IS
	'one row per tag and served sequence: its horizon, and the transaction that holds it back';
