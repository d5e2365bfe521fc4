-- Health check: tags, counters and roles that are named and do not exist.

CREATE OR REPLACE FUNCTION segid.check_names() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH owned (tag, owner, is_tag) AS (
		SELECT tag, owner, true FROM segid.tags
		UNION ALL SELECT counter, owner, false FROM segid.counter_definitions
		UNION ALL SELECT prefix, owner, false FROM segid.prefixes
	)
	SELECT n.counter, 'critical',
		format('the counter does not exist, and %s.%I is numbered by it', n.table_name,
			n.column_name),
		segid.advice_call('segid_create_counter', n.counter, ':options')
			|| ' -- then call segid_number_column again', 'missing_counter'
	FROM segid.numbered_columns n
	WHERE NOT EXISTS (SELECT FROM segid.counter_definitions d WHERE d.counter = n.counter)
	UNION ALL
	SELECT c.tag, 'critical',
		format('it does not exist, and the default of %s%s draws from it',
			min(format('%s.%I', c.table_name, c.column_name)),
			' and ' || nullif(count(*) - 1, 0) || ' more'),
		segid.advice_call('segid_sync', c.tag) || ' -- or correct the default, if it is misspelled',
		'missing_tag'
	FROM segid.columns c
	WHERE NOT EXISTS (SELECT FROM segid.tags t WHERE t.tag = c.tag)
	GROUP BY c.tag
	UNION ALL
	SELECT t.tag,
		CASE WHEN NOT t.is_tag THEN 'warning'
			WHEN 'missing_owner' = ANY (segid.obstacles(t.tag)) THEN 'critical' ELSE 'warning' END,
		format('its owner, %I, does not exist; a new role of that name would own it', t.owner),
		segid.advice_call('segid_alter', t.tag, 'owner => current_user::text'), 'missing_owner'
	FROM owned t
	WHERE NOT EXISTS (SELECT FROM pg_roles r WHERE r.rolname = t.owner)
	UNION ALL
	SELECT g.tag, 'warning',
		format('it is granted to %I, which does not exist; '
			'a new role of that name could draw from it', g.role),
		segid.advice_call('segid_revoke', g.tag, quote_literal(g.role)), 'missing_grantee'
	FROM segid.grants g JOIN owned USING (tag)
	WHERE g.role <> 'public' AND NOT EXISTS (SELECT FROM pg_roles r WHERE r.rolname = g.role)
$$;
COMMENT ON FUNCTION segid.check_names IS
	'internal: tags, counters and roles that are named and do not exist';
