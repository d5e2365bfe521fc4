-- The views of tags, buffers and claims.

CALL segid.define_view('segid.status', $view$
SELECT tag, mode, state, max_id,
	CASE WHEN mode <> 'snowflake' THEN step END AS step,
	CASE WHEN mode <> 'snowflake' THEN current_step END AS current_step,
	remaining,
	CASE WHEN mode <> 'snowflake' THEN next_ready END AS next_ready,
	round(rate::numeric, CASE WHEN rate < 99.95 THEN 1 ELSE 0 END) AS rate,
	-- From 1000 hours on this is null, so that psql prints it no wider than its heading.
	CASE WHEN remaining < rate * 3600 * 1000 THEN make_interval(secs => floor(remaining / rate)) END
		AS time_left,
	trunc(100 * least(1, (reached - start + 1)::numeric / (max_value - start + 1)),
		2) AS used_percent,
	last_issued,
	segid.after_restore(tag) COLLATE "default" AS after_restore
FROM segid.overview
ORDER BY tag
$view$);
COMMENT ON VIEW segid.status IS
	'one row per tag: its state, its buffered IDs and how long they will last';

CALL segid.define_view('segid.segments', $view$
SELECT s.*
FROM (
	SELECT b.tag, r.role, NULL::integer AS pid, r.first_id, r.last_id, r.remaining
	FROM segid.buffers() b,
		LATERAL (VALUES
			('current', b.current_first, b.current_last, b.current_remaining),
			('next', b.next_first, b.next_last, b.next_remaining)) r (role, first_id, last_id,
				remaining)
	WHERE r.last_id IS NOT NULL AND r.remaining IS DISTINCT FROM 0
	UNION ALL
	SELECT tag, 'backend', pid, first_id, last_id, remaining FROM segid.slices()
) s
JOIN segid.tags t USING (tag)
ORDER BY t.tag, s.last_id, s.role
$view$);
COMMENT ON VIEW segid.segments IS 'one row per range of IDs that is claimed and not yet used up';

CALL segid.define_view('segid.stats', $view$
SELECT t.tag,
	coalesce(b.issued, 0) AS issued,
	coalesce(b.wasted, 0) AS wasted,
	coalesce(b.claims, 0) AS claims,
	coalesce(b.claim_failures, 0) AS claim_failures,
	coalesce(b.waits, 0) AS waits,
	round(coalesce(b.wait_ms, 0)::numeric, 1) AS wait_ms,
	coalesce(b.timeouts, 0) AS timeouts,
	round(b.claim_p50_ms::numeric, 2) AS claim_p50_ms,
	round(b.claim_p99_ms::numeric, 2) AS claim_p99_ms,
	b.last_error,
	date_trunc('second', b.last_error_at) AS last_error_at
FROM segid.tags t LEFT JOIN segid.buffers() b USING (tag)
ORDER BY t.tag
$view$);
COMMENT ON VIEW segid.stats IS 'one row per tag: counters since the server started';

CALL segid.define_view('segid.claims', $view$
SELECT tag, claimed_at, first_id, last_id, round(duration_ms::numeric, 2) AS duration_ms
FROM segid.recent_claims()
ORDER BY claimed_at, last_id
$view$);
COMMENT ON VIEW segid.claims IS 'one row per recent claim';
