-- Health check: what the whole server is short of: worker slots and shared memory.

-- With default settings, parallel queries can take every free worker slot. That is harmless while
-- one segid worker runs, since segid keeps its last slot and passes it from database to database.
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
			count(*) FILTER (WHERE backend_type <> 'parallel worker') AS others
		FROM pg_stat_activity
		WHERE backend_type NOT IN ('archiver', 'autovacuum launcher', 'autovacuum worker',
			'background writer', 'checkpointer',
			'client backend', 'io worker', 'slotsync worker', 'startup', 'walreceiver', 'walsender',
				'walsummarizer', 'walwriter')
	) w
	WHERE (segid.shortages()).slots = 0 AND taken >= slots AND NOT pg_is_in_recovery()
	UNION ALL
	SELECT NULL, 'warning',
		format('a caller has waited for a background worker slot, last at %s',
			date_trunc('second', slot_awaited_at)),
		format('ALTER SYSTEM SET shared_preload_libraries = %s; -- then restart the server',
			coalesce((SELECT string_agg(quote_literal(trim(library, ' "')), ', ') || ', '
				FROM pg_settings, string_to_table(setting, ',') library
				WHERE name = 'shared_preload_libraries'),
				CASE WHEN NOT pg_has_role('pg_read_all_settings', 'USAGE')
					THEN ':other_libraries, ' END, '') || '''segid'''),
		'not_preloaded'
	FROM segid.shortages() WHERE slot_awaited_at IS NOT NULL AND NOT slot_reserved
	UNION ALL
	SELECT NULL, 'warning',
		format('segid.max_memory is full, and %s tags in use were evicted, each leaving a gap',
			evicted_in_use),
		format('ALTER SYSTEM SET segid.max_memory = ''%skB''; SELECT pg_reload_conf(); '
			'-- if /dev/shm has room', 2 * setting::bigint),
		'memory_full'
	FROM segid.shortages(), pg_settings
	WHERE name = 'segid.max_memory' AND evicted_at > clock_timestamp() - interval '10 minutes'
		AND used_bytes > setting::bigint * 1024 / 3
$$;
COMMENT ON FUNCTION segid.check_workers IS
	'internal: a server that is short of worker slots or of shared memory';
