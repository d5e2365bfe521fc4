-- Health check: claims that fail or are slow.

CREATE OR REPLACE FUNCTION segid.check_claims() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH buffers AS MATERIALIZED (SELECT * FROM segid.buffers())
	SELECT b.tag, 'critical',
		format('its claims fail or get no answer%s%s%s',
			', with ' || b.current_remaining + b.next_remaining || ' IDs buffered',
			(SELECT '; the worker waits for a synchronous standby' FROM pg_stat_activity
			WHERE backend_type = 'segid worker' AND datname = current_database()
				AND wait_event = 'SyncRep' LIMIT 1),
			'; last error, '
				|| segid.roughly(
					greatest(extract(epoch FROM clock_timestamp() - b.last_error_at), 0))
				|| ' ago: ' || b.last_error),
		-- The advice looks the lock up again, since the process may have gone by then, and another
		-- may have its PID.
		coalesce('SELECT pg_terminate_backend(pid, 5000) FROM pg_locks '
			'WHERE relation = ''segid.marks''::regclass AND pid = '
			|| segid.blocking_pid(b.tag) || ' LIMIT 1; ', '')
		|| segid.advice_call('segid_next', b.tag)
		|| ' -- tries again; if no ID is buffered, its error gives the remedy',
		'claims_failing'
	FROM buffers b JOIN segid.tags t USING (tag)
	-- If the tag has any other obstacle, that is the cause, and another check reports it.
	WHERE b.failing AND segid.obstacles(b.tag) = '{claims_failing}'
	UNION ALL
	-- A slow claim harms nobody while a segment lasts ten times as long as the claim. The advice
	-- gives a step that lasts twenty times as long.
	SELECT t.tag, 'warning',
		format('claims take up to %s ms, and a segment lasts %s ms', round(b.claim_p99_ms),
			round(1000 * s.step / b.rate)),
		segid.advice_call('segid_alter', t.tag,
			format('step => %s, max_step => %s', s.wanted, greatest(s.wanted, t.max_step))),
		'claims_slow'
	FROM segid.tags t JOIN buffers b USING (tag)
	CROSS JOIN LATERAL (
		SELECT greatest(t.step, b.current_step) AS step,
			ceil(least(20 * b.rate * b.claim_p99_ms / 1000,
				(t.max_value - b.last_taken) / t.nodes / 100, 1000000000))::bigint AS wanted) s
	WHERE t.mode = 'segment' AND NOT b.failing AND s.wanted > 2 * s.step
		AND b.claim_p99_ms
			> (SELECT setting::numeric / 10 FROM pg_settings WHERE name = 'segid.claim_timeout')
$$;
COMMENT ON FUNCTION segid.check_claims IS
	'internal: tags whose claims fail, or are too slow for their step';
