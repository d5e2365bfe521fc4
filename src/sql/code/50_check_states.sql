-- Health check: tags that are stopped or restored.

CREATE OR REPLACE FUNCTION segid.check_states() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT o.tag, p.severity, p.problem, p.advice, p.code
	FROM segid.overview o
	CROSS JOIN LATERAL (SELECT segid.advice_call('segid_advance', o.tag, ':highest_issued')) a (advance)
	CROSS JOIN LATERAL (VALUES
		(o.state = 'no mark', 'no_mark', 'critical',
			'it has no mark, as after an unfinished restore, and issues nothing', advance),
		(o.state = 'frozen', 'frozen', 'warning', format('it is frozen at %s, and issues nothing', o.max_id),
			segid.advice_call('segid_thaw', o.tag) || ' -- only if no other server has taken it over'),
		(o.upstream_behind, 'upstream_behind', 'critical',
			format('its authority offered IDs at or below this server''s mark, %s, so it issues nothing', o.max_id),
			advance || ' -- on the authority first, above every shard''s mark; then here'),
		-- A subscriber's marks always come from elsewhere.
		(o.state = 'held' AND NOT o.upstream_behind AND NOT o.subscribed, 'held', 'critical',
			format('it is held at %s after a %s, and issues nothing', o.max_id, o.restored), advance),
		(o.restored IS NOT NULL AND o.state NOT IN ('held', 'frozen') AND NOT o.subscribed, 'restored', 'warning',
			format('it goes on after a %s, and would repeat any ID that was issued after the copy was made', o.restored),
			advance || ' -- 0 if there was none'),
		(o.needs_node, 'no_node', 'critical', format('it needs a node number from 0 to %s, and segid.node gives %s',
				o.node_count - 1, coalesce(segid.node_number()::text, 'none')),
			'ALTER SYSTEM SET segid.node = :''node''; SELECT pg_reload_conf(); -- a number that no other server has'),
		(o.rival IS NOT NULL, 'node_shared', 'critical',
			format('it could have the same node number here as on "%s", which got its number from this database, so it issues nothing', o.rival),
			(SELECT CASE WHEN t.upstream IS NOT NULL THEN 'DELETE FROM segid.nodes; -- once no server uses a number from here'
				ELSE 'ALTER SYSTEM SET segid.node = :''node''; SELECT pg_reload_conf(); -- a number that segid_register_node gives this server' END
			FROM segid.tags t WHERE t.tag = o.tag)),
		(o.state = 'clock behind', 'clock_behind', 'critical',
			format('the clock is %s behind its last ID, so it issues nothing', segid.roughly(o.seconds_ahead)),
			segid.advice_call('segid_alter', o.tag, 'on_clock_rollback => ''continue''') || ' -- unless it is the clock that is wrong now')
	) p (applies, code, severity, problem, advice)
	WHERE p.applies AND (o.state NOT IN ('ready', 'idle') OR o.restored IS NOT NULL)
	UNION ALL
	SELECT m.tag, 'critical', format('it has issued IDs as "%s", is now defined otherwise, and issues nothing', m.shape),
		segid.advice_call('segid_drop', m.tag, 'force => true') || ' -- then create it as it was, and grant it again', 'wrong_shape'
	FROM segid.marks m
	WHERE m.shape IS NOT NULL AND segid.shape_conflicts(m.tag)
$$;
COMMENT ON FUNCTION segid.check_states IS 'internal: tags that are stopped or restored';
