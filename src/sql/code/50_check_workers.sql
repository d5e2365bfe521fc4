-- Health check: no slot for the background worker.

-- Reports only a server that has no free slot and no segid worker. With default settings, parallel
-- queries can take every free slot; that is harmless while a worker runs, since it keeps its slot
-- and hands it from database to database.
CREATE OR REPLACE FUNCTION segid.check_workers() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT NULL, 'critical',
		format('no segid worker runs, and none can start: all %s background worker slots are taken',
			slots),
		format('ALTER SYSTEM SET max_worker_processes = %s; -- then restart the server',
			others + current_setting('max_parallel_workers')::integer
				+ current_setting('segid.max_workers')::integer),
		'no_worker_slot'
	FROM (
		SELECT current_setting('max_worker_processes')::integer AS slots, count(*) AS taken,
			count(*) FILTER (WHERE backend_type = 'segid worker') AS ours,
			count(*) FILTER (WHERE backend_type <> 'parallel worker') AS others
		FROM pg_stat_activity
		WHERE backend_type NOT IN ('archiver', 'autovacuum launcher', 'autovacuum worker',
			'background writer', 'checkpointer',
			'client backend', 'io worker', 'slotsync worker', 'startup', 'walreceiver', 'walsender',
				'walsummarizer', 'walwriter')
	) w
	WHERE ours = 0 AND taken >= slots AND NOT pg_is_in_recovery()
$$;
COMMENT ON FUNCTION segid.check_workers IS 'internal: a server with no slot for the worker';
