-- Health check: tags that cannot issue. It turns the codes of segid.obstacles into sentences.

CREATE OR REPLACE FUNCTION segid.check_states() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH stopped AS MATERIALIZED (
		SELECT * FROM segid.overview WHERE obstacles <> '{}'
	)
	SELECT o.tag, CASE p.code WHEN 'frozen' THEN 'warning' ELSE 'critical' END,
		p.problem, p.advice, p.code
	FROM stopped o
	JOIN segid.tags t USING (tag)
	LEFT JOIN segid.marks m USING (tag)
	CROSS JOIN LATERAL (SELECT segid.advice_call('segid_resume', o.tag, 'past => :highest_issued'),
		'ALTER SYSTEM SET segid.node = :''node''; SELECT pg_reload_conf();') a (resume, set_node)
	CROSS JOIN LATERAL (VALUES
		('no_mark', 'it has no mark, as after an unfinished restore, and issues nothing', resume),
		('frozen', format('it is frozen at %s, and issues nothing', o.max_id),
			segid.advice_call('segid_resume', o.tag, 'nothing_lost => true')
				|| ' -- only if no other server has taken it over'),
		('upstream_behind',
			format('its authority offered IDs at or below this server''s mark, %s, '
				'so it issues nothing', o.max_id),
			resume || ' -- on the authority first, above every shard''s mark; then here'),
		('wrong_shape',
			format('it has issued IDs as "%s", is now defined otherwise, and issues nothing',
				m.shape),
			segid.advice_call('segid_drop', o.tag, 'force => true')
				|| ' -- then create it as it was, and grant it again'),
		('other_group', 'it was not set up for this Citus node, and issues nothing',
			'SELECT * FROM @extschema@.segid_distribute(); -- on the coordinator'),
		('no_node',
			format('it needs a node number from 0 to %s, and segid.node gives %s', o.node_count - 1,
				coalesce(segid.node_number()::text, 'none')),
			set_node || ' -- a number that no other server has'),
		('node_shared',
			format('it could have the same node number here as on "%s", '
				'which got its number from this database, so it issues nothing', o.rival),
			CASE WHEN t.upstream IS NOT NULL
				THEN 'DELETE FROM segid.nodes; -- once no server uses a number from here'
				ELSE set_node || ' -- a number that segid_register_node gives this server' END),
		('missing_upstream',
			format('its upstream, server %s, does not exist', quote_ident(t.upstream)),
			format('CREATE SERVER %1$s FOREIGN DATA WRAPPER :"wrapper" '
				'OPTIONS (host :''host'', port :''port'', dbname :''dbname''); '
				'GRANT USAGE ON FOREIGN SERVER %1$s TO %2$I; '
				'CREATE USER MAPPING FOR %2$I SERVER %1$s '
				'OPTIONS (user :''user'', password :''password'');',
				quote_ident(t.upstream), segid.owner_of(t.tag))),
		('clock_behind',
			format('the clock is %s behind its last ID, so it issues nothing',
				segid.roughly(o.seconds_ahead)),
			segid.advice_call('segid_alter', o.tag, 'on_clock_rollback => ''continue''')
				|| ' -- unless it is the clock that is wrong now')
	) p (code, problem, advice)
	WHERE p.code = ANY (o.obstacles)
$$;
COMMENT ON FUNCTION segid.check_states IS 'internal: tags that cannot issue';
