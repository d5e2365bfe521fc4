-- Health check: tables that are partitioned by ID, and are about to run out of partitions.

-- After a restart a tag goes on above its mark, so the mark must stay below the last partition's
-- upper bound. pg_get_expr is given no table, since it would lock one.
CREATE OR REPLACE FUNCTION segid.check_partitions() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH ranged AS MATERIALIZED (
		SELECT c.tag, c.relation, k.partdefid <> 0 AS has_default
		FROM segid.column_tables c
		JOIN pg_partitioned_table k ON k.partrelid = c.relation AND k.partstrat = 'r'
		JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.relation, k.partattrs[0])
			AND a.attname = c.column_name
		WHERE c.type_max IS NOT NULL
	), bounded AS MATERIALIZED (
		SELECT r.tag, r.relation::regclass, r.has_default,
			max(substring(b.bound FROM ' TO \(''?(-?[0-9]+)')::numeric) AS bound
		FROM ranged r
		JOIN pg_inherits i ON i.inhparent = r.relation
		JOIN pg_class p ON p.oid = i.inhrelid
		CROSS JOIN pg_get_expr(p.relpartbound, 0) b (bound)
		-- Leave out a partition that is itself partitioned by ID: its parent's bound is its end.
		WHERE r.relation NOT IN (
			SELECT inhrelid FROM pg_inherits JOIN ranged parent ON parent.relation = inhparent)
		GROUP BY r.tag, r.relation, r.has_default
		HAVING NOT bool_or(b.bound LIKE '% TO (MAXVALUE%')
	)
	SELECT o.tag, CASE WHEN o.reached + 1::numeric >= b.bound THEN 'critical' ELSE 'warning' END,
		format('%s goes on above %s, and the partitions of %s end at %s, so rows would %s',
			CASE WHEN o.reached + 1::numeric >= b.bound THEN 'it' ELSE 'after a restart it' END,
			greatest(o.max_id, o.reached), b.relation, b.bound,
			CASE WHEN b.has_default THEN 'land in the default partition' ELSE 'be refused' END),
		format('CREATE TABLE :"new_partition" PARTITION OF %s FOR VALUES FROM (%s) TO (%s); '
			'-- or make more ahead, or lower the tag''s max_step', b.relation, b.bound,
			least(2 * greatest(o.max_id, o.reached, b.bound), o.max_value)),
		'partitions_ending'
	FROM bounded b JOIN segid.overview o USING (tag)
	WHERE greatest(o.max_id, o.reached) + 1::numeric >= b.bound AND b.bound < o.max_value
$$;
COMMENT ON FUNCTION segid.check_partitions IS
	'internal: tags that a restart would take past a table''s last partition';
