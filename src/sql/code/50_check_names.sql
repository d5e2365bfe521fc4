-- Health check: tags, counters and roles that are named and do not exist.

CREATE OR REPLACE FUNCTION segid.check_names() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH owned (tag, owner, owner_role, is_tag) AS (
		SELECT tag, owner, owner_role, true FROM segid.tags
		UNION ALL SELECT counter, owner, owner_role, false FROM segid.counter_definitions
		UNION ALL SELECT prefix, owner, owner_role, false FROM segid.prefixes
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
		format('its owner, %I, was dropped or has not been created',
			coalesce(nullif(t.owner_role::text, ''), t.owner)),
		segid.advice_call('segid_alter', t.tag, 'owner => current_user::text'), 'missing_owner'
	FROM owned t
	WHERE segid.role_name(t.owner, t.owner_role) IS NULL
	UNION ALL
	SELECT g.tag, 'warning',
		format('it is granted to %I, which was dropped or has not been created',
			coalesce(nullif(g.grantee::text, ''), g.role)),
		segid.advice_call('segid_revoke', g.tag,
			quote_literal(coalesce(nullif(g.grantee::text, ''), g.role))), 'missing_grantee'
	FROM segid.grants g JOIN owned USING (tag)
	WHERE segid.role_name(g.role, g.grantee) IS NULL
		-- If another grantee has taken the name, the advice would revoke that one's grant.
		AND g.role NOT IN (SELECT e.role FROM segid.grantees(g.tag) e)
	UNION ALL
	-- Reading a name again gives another value if its role has been created since. Any update of
	-- the row stores the role's OID.
	SELECT r.tag, 'warning',
		format('role %I was created after its rights were restored, and a rename would lose them',
			r.id),
		format('UPDATE %s SET %I = %2$I WHERE %I = %L;', r.relation, r.id_column, r.key, r.tag),
		'late_role'
	FROM (
		SELECT 'segid.tags', 'tag', 'owner_role', tag, owner_role FROM segid.tags
		UNION ALL
		SELECT 'segid.counter_definitions', 'counter', 'owner_role', counter, owner_role
		FROM segid.counter_definitions
		UNION ALL
		SELECT 'segid.prefixes', 'prefix', 'owner_role', prefix, owner_role FROM segid.prefixes
		UNION ALL SELECT 'segid.grants', 'tag', 'grantee', tag, grantee FROM segid.grants
	) r (relation, key, id_column, tag, id)
	WHERE r.id::text <> '' AND NOT r.id OPERATOR(segid.=) r.id::text::segid.role
$$;
COMMENT ON FUNCTION segid.check_names IS
	'internal: tags, counters and roles that are named and do not exist';
