-- The views of sequences.

-- "attached" is true if every column that draws from the sequence does so through segid.
CREATE OR REPLACE VIEW segid.sequence_overview AS
SELECT s.seqrelid::regclass AS sequence, s.seqtypid::regtype AS type, s.seqcycle AS cycles,
	s.seqincrement AS increment, s.seqmax AS max_value,
	u.served > 0 AND u.native = 0 AS attached, u.served, u.native, u.narrowest,
	t.*,
	CASE WHEN s.seqincrement < 0
		THEN (s.seqstart::numeric - t.reached) / nullif(s.seqstart::numeric - s.seqmin, 0)
		ELSE (t.reached - l.base + 1) / nullif(l.last_value - l.base + 1, 0) END AS used,
	l.last_value::bigint, u.table_name, u.column_name
FROM pg_catalog.pg_sequence s
JOIN pg_catalog.pg_class c ON c.oid = s.seqrelid AND c.relpersistence <> 't'
CROSS JOIN LATERAL segid.sequence_state(s.seqrelid) t
CROSS JOIN LATERAL (
	SELECT count(*) FILTER (WHERE u.served) AS served,
		count(*) FILTER (WHERE NOT u.served) AS native,
		min(w.type_max) AS narrowest,
		(array_agg(r ORDER BY w.type_max, a.attinhcount, r))[1] AS table_name,
		(array_agg(u.column_name ORDER BY w.type_max, a.attinhcount, r))[1] AS column_name
	FROM segid.sequence_tables(s.seqrelid) r
	JOIN LATERAL segid.sequence_uses(r) u ON u.sequence = s.seqrelid
	CROSS JOIN LATERAL (
		SELECT attinhcount, atttypid, atttypmod FROM pg_catalog.pg_attribute
		WHERE (attrelid, attname) = (r, u.column_name) OFFSET 0
	) a
	CROSS JOIN LATERAL (
		SELECT CASE WHEN u.direct THEN segid.type_max(a.atttypid, a.atttypmod) END AS type_max) w
) u
CROSS JOIN LATERAL (
	SELECT least(s.seqstart, greatest(s.seqmin, 1))::numeric AS base,
		least(s.seqmax, u.narrowest)::numeric AS last_value
) l;
COMMENT ON VIEW segid.sequence_overview IS
	'internal: each sequence''s definition, columns and buffer side by side';

CALL segid.define_view('segid.sequences', $view$
SELECT sequence, attached, buffered AS remaining,
	round(rate::numeric, CASE WHEN rate < 99.95 THEN 1 ELSE 0 END) AS rate,
	CASE WHEN used IS NOT NULL THEN trunc(100 * least(1, greatest(used, 0)), 2) END AS used_percent,
	foreign_draws
FROM segid.sequence_overview
ORDER BY sequence::text COLLATE "C"
$view$);
COMMENT ON VIEW segid.sequences IS
	'one row per sequence: whether segid serves it, and how much of its range is used';
