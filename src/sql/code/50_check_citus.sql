-- Health check: Citus workers that lack a tag or a prefix.

CREATE OR REPLACE FUNCTION segid.check_citus() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH nodes AS MATERIALIZED (
		SELECT * FROM segid.citus_ask('SELECT tag FROM segid.overview WHERE NOT obstacles '
			'&& ''{other_group}'' UNION ALL SELECT prefix FROM segid.prefixes')
	), needed (tag) AS (
		SELECT tag FROM segid.citus_tags JOIN segid.tags USING (tag) WHERE shared
		UNION SELECT prefix FROM segid.prefixes
		UNION SELECT tag FROM segid.columns JOIN segid.tags USING (tag)
		WHERE table_name IN (SELECT segid.citus_tables())
	), lacking AS (
		SELECT node, tag FROM nodes, needed WHERE failure IS NULL
		EXCEPT SELECT node, present ->> 'tag' FROM nodes, jsonb_array_elements(answer) present
	)
	SELECT tag, 'critical',
		format('Citus node %s lacks it, so statements that use it there fail',
			string_agg(node, ', ' ORDER BY node)),
		segid.advice_call('segid_distribute', tag), 'node_lacks_tag'
	FROM lacking WHERE segid.citus_group() = 0 GROUP BY tag
	UNION ALL
	SELECT NULL, 'warning', format('Citus node %s could not be checked: %s', node, failure),
		'SELECT * FROM citus_check_cluster_node_health();', 'node_unchecked'
	FROM nodes WHERE failure IS NOT NULL
$$;
COMMENT ON FUNCTION segid.check_citus IS 'internal: Citus workers that lack a tag or a prefix';
