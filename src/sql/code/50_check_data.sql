-- Health check: tags that would issue an ID that a column already holds.

CREATE OR REPLACE FUNCTION segid.bounded_read(
	relation regclass, column_name name, indexed boolean, after bigint, last bigint, nodes integer,
	node integer
) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_bounded_read' LANGUAGE C STABLE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.bounded_read IS
	'internal: the query of segid.id_ahead, run as the table''s owner';

-- Looks in one column for an ID that the tag has yet to issue. The planner settings rule out every
-- plan that would read the whole table. Returns null if it finds none, and also if the table is
-- locked or reading it fails: one role's table must not stop the checks for everyone.
CREATE OR REPLACE FUNCTION segid.id_ahead(
	relation regclass, column_name name, indexed boolean, after bigint, last bigint, nodes integer
) RETURNS bigint
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET lock_timeout = '1ms'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET enable_indexscan = on
SET enable_tidscan = on
SET max_parallel_workers_per_gather = 0 SET jit = off AS $$
DECLARE
	ahead bigint;
BEGIN
	ahead := segid.bounded_read(relation, column_name, indexed, after, last, nodes,
		coalesce(segid.node_number(), 0) % nodes);

	-- Raise an error to roll this block back. That frees its locks, which would otherwise fill the
	-- lock table and block DDL.
	RAISE no_data_found;
EXCEPTION WHEN OTHERS OR assert_failure THEN
	RETURN ahead;
END
$$;
COMMENT ON FUNCTION segid.id_ahead IS 'internal: a stored ID in a range that this server has yet '
	'to issue, if a bounded read finds one';

-- Says why a tag should not be advanced past a stored ID without a person's check. Anyone can make
-- a table whose default names a tag and put a huge ID in it, and a mark never goes down again.
CREATE OR REPLACE FUNCTION segid.reason_to_distrust(
	tag text, relation regclass, id bigint, type_max bigint
) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT CASE WHEN t.tag IS NOT NULL AND NOT segid.may_draw(t.tag, c.relowner) THEN
		'the table''s owner may not draw from the tag'
		WHEN id > r.mark AND id - r.mark > 0.9 * (r.ceiling - r.mark) THEN
			'that would use up over 90% of the IDs that are left' END
	FROM pg_class c
	LEFT JOIN segid.tags t ON t.tag = $1
	LEFT JOIN segid.marks m ON m.tag = $1
	CROSS JOIN LATERAL (SELECT greatest(m.max_id, t.start - 1, 0) AS mark,
		least(t.max_value, type_max) AS ceiling) r
	WHERE c.oid = coalesce(pg_partition_root(relation), relation)
$$;
COMMENT ON FUNCTION segid.reason_to_distrust IS
	'internal: why a person must check a stored ID before a tag goes past it, or null';

-- Reports each tag that has yet to issue an ID that is already stored, with the highest such ID. It
-- looks only in the columns that the caller may read.
CREATE OR REPLACE FUNCTION segid.check_data() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH readable AS MATERIALIZED (
		SELECT t.tag, t.nodes, t.max_value, o.reached, c.relation::regclass, c.column_name,
			c.type_max, i.indrelid IS NOT NULL AS indexed
		FROM segid.column_tables c
		JOIN segid.tags t USING (tag)
		JOIN segid.marks m USING (tag)
		JOIN segid.overview o USING (tag)
		JOIN pg_class r ON r.oid = c.relation
		JOIN pg_attribute a ON (a.attrelid, a.attname) = (c.relation, c.column_name)
		LEFT JOIN (
			SELECT DISTINCT i.indrelid, i.indkey[0] AS attnum
			FROM pg_index i JOIN pg_opclass p ON p.oid = i.indclass[0]
			JOIN pg_am am ON am.oid = p.opcmethod
			-- indoption 0 is ASC NULLS LAST and 3 is DESC NULLS FIRST. Only these can serve a plain
			-- ORDER BY.
			WHERE i.indisvalid AND i.indpred IS NULL AND i.indoption[0] IN (0, 3)
				AND am.amname = 'btree' AND p.opcdefault
		) i ON (i.indrelid, i.attnum) = (a.attrelid, a.attnum)
		-- For any other kind or state of tag, an ID ahead of it may be another server's.
		WHERE c.type_max IS NOT NULL AND o.mode IN ('segment', 'striped') AND NOT o.subscribed
			AND NOT o.needs_node
			AND o.state NOT IN ('frozen', 'held', 'subscribed')
			-- A tag that is about to leap will pass whatever it issued.
			AND (o.restored IS NULL OR segid.leap_state(t.tag) IS DISTINCT FROM 'due')
			-- Leave out a tag that this transaction created: its mark is written only at commit.
			AND NOT (m.shape IS NULL AND age(m.xmin) <= 0)
			AND r.relkind = 'r'
			AND (r.relpersistence = 'p' OR r.relpersistence = 'u' AND NOT pg_is_in_recovery())
			AND has_column_privilege(r.oid, a.attnum, 'SELECT')
	), found AS MATERIALIZED (
		SELECT *, segid.id_ahead(relation, column_name, indexed, reached, max_value, nodes) AS id
		FROM readable
	), highest AS MATERIALIZED (
		SELECT DISTINCT ON (tag) * FROM found WHERE id IS NOT NULL ORDER BY tag, id DESC, relation
	)
	SELECT tag, 'critical',
		format('it has reached %s, and %s.%I already holds %s', reached, relation, column_name, id),
		coalesce(
			segid.advice_call('segid_advance', tag, ':highest_real_id')
				|| ' -- if that ID is real, though '
				|| segid.reason_to_distrust(tag, relation, id, type_max)
				|| '; if not, remove the row or the default',
			segid.advice_call('segid_sync', tag)),
		'behind_data'
	FROM highest
$$;
COMMENT ON FUNCTION segid.check_data IS
	'internal: tags that would issue an ID that their column holds';
