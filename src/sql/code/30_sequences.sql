-- The views of sequences.

-- Finds the narrowest of some columns, and of those that hold copies of their values through any
-- chain of foreign keys. A foreign key is found by its dependency, which has an index.
CREATE OR REPLACE FUNCTION segid.narrowest_column(
	tables regclass[], columns smallint[], OUT type_max bigint, OUT table_name regclass,
	OUT column_name name
)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
	WITH RECURSIVE places (relation, number, draws) AS (
		SELECT u.relation::oid, u.number, true FROM unnest(tables, columns) u (relation, number)
		UNION
		SELECT k.conrelid, k.conkey[array_position(k.confkey, p.number)], false
		FROM places p
		CROSS JOIN LATERAL (
			SELECT objid FROM pg_depend
			WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, p.relation, p.number)
				AND classid = 'pg_constraint'::regclass OFFSET 0) d
		CROSS JOIN LATERAL (SELECT * FROM pg_constraint WHERE oid = d.objid OFFSET 0) k
		WHERE k.contype = 'f' AND k.confrelid = p.relation AND p.number = ANY (k.confkey)
	)
	SELECT segid.type_max(a.atttypid, a.atttypmod), p.relation, a.attname
	INTO type_max, table_name, column_name
	FROM places p
	CROSS JOIN LATERAL (
		SELECT * FROM pg_attribute WHERE (attrelid, attnum) = (p.relation, p.number) OFFSET 0) a
	ORDER BY 1, a.attinhcount, NOT p.draws, p.relation
	LIMIT 1;
END
$$;
COMMENT ON FUNCTION segid.narrowest_column IS
	'internal: the narrowest of these columns and of the foreign keys that refer to them';

-- "attached" is true if every column that draws from the sequence does so through segid_nextval.
-- "served" and "native" count the calls of that and of nextval in defaults.
CREATE OR REPLACE VIEW segid.sequence_overview AS
SELECT s.seqrelid::regclass AS sequence, s.seqtypid::regtype AS type, s.seqcycle AS cycles,
	s.seqincrement AS increment, s.seqmax AS max_value,
	u.served > 0 AND u.native = 0 AS attached, u.served, u.native, n.type_max AS narrowest,
	t.*,
	CASE WHEN s.seqincrement < 0
		THEN (s.seqstart::numeric - t.reached) / nullif(s.seqstart::numeric - s.seqmin, 0)
		ELSE (t.reached - l.base + 1) / nullif(l.last_value - l.base + 1, 0) END AS used,
	l.last_value::bigint, n.table_name, n.column_name,
	u.served > 0 AND u.native = 0 OR segid.serves_sequences() AND s.seqcache = 1
		AND s.seqincrement > 0 AND NOT s.seqcycle AND c.relpersistence = 'p' AS is_served
FROM pg_catalog.pg_sequence s
JOIN pg_catalog.pg_class c ON c.oid = s.seqrelid AND c.relpersistence <> 't'
CROSS JOIN LATERAL segid.sequence_state(s.seqrelid) t
CROSS JOIN LATERAL (
	SELECT count(*) FILTER (WHERE u.served) AS served,
		count(*) FILTER (WHERE NOT u.served) AS native,
		array_agg(r) FILTER (WHERE u.direct) AS tables,
		array_agg(a.attnum) FILTER (WHERE u.direct) AS columns
	FROM segid.sequence_tables(s.seqrelid) r
	JOIN LATERAL segid.sequence_uses(r) u ON u.sequence = s.seqrelid
	CROSS JOIN LATERAL (
		SELECT attnum FROM pg_catalog.pg_attribute
		WHERE (attrelid, attname) = (r, u.column_name) OFFSET 0
	) a
) u
CROSS JOIN LATERAL segid.narrowest_column(u.tables, u.columns) n
CROSS JOIN LATERAL (
	SELECT least(s.seqstart, greatest(s.seqmin, 1))::numeric AS base,
		least(s.seqmax, n.type_max)::numeric AS last_value
) l;
COMMENT ON VIEW segid.sequence_overview IS
	'internal: each sequence''s definition, columns and statistics side by side';

-- Lists the tables whose rows hold a sequence's values, with their partitions and children. Anyone
-- can make a table whose default names a sequence, so one counts only if its owner may draw.
CREATE OR REPLACE FUNCTION segid.sequence_columns(
	sequence regclass, OUT relation regclass, OUT column_name name
) RETURNS SETOF record
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off ROWS 1 AS $$
	WITH RECURSIVE tree (relation, column_name) AS (
		SELECT r::oid, u.column_name
		FROM segid.sequence_tables($1) r
		JOIN LATERAL segid.sequence_uses(r) u ON u.sequence = $1 AND u.direct
		WHERE has_sequence_privilege((SELECT relowner FROM pg_class WHERE oid = r), $1,
			'USAGE, UPDATE')
		UNION
		SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = relation)),
			column_name
		FROM tree
	)
	SELECT relation, column_name FROM tree
	WHERE (SELECT relkind = 'r' AND relpersistence <> 't' FROM pg_class WHERE oid = relation)
		AND (SELECT segid.type_max(atttypid, atttypmod) IS NOT NULL FROM pg_attribute
			WHERE (attrelid, attname) = (relation, column_name))
$$;
COMMENT ON FUNCTION segid.sequence_columns IS
	'internal: the columns of plain tables that store a sequence''s values as numbers';

CALL segid.define_view('segid.sequences', $view$
SELECT sequence, attached, buffered AS remaining,
	round(rate::numeric, CASE WHEN rate < 99.95 THEN 1 ELSE 0 END) AS rate,
	CASE WHEN used IS NOT NULL THEN trunc(100 * least(1, greatest(used, 0)), 2) END AS used_percent,
	foreign_draws, is_served AS served
FROM segid.sequence_overview
ORDER BY sequence::text COLLATE "C"
$view$);
COMMENT ON VIEW segid.sequences IS
	'one row per sequence: whether segid serves it, and how much of its range is used';
