-- Health check: what a restore or a failover has left, and the fence that guards against them.

-- A restore or a failover affects many tags at once, so this returns one row for each problem code,
-- and not one for each tag.
CREATE OR REPLACE FUNCTION segid.check_recovery() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH tags AS MATERIALIZED (
		SELECT tag, max_id, restored, obstacles FROM segid.overview
	), touched AS MATERIALIZED (
		SELECT *, CASE WHEN obstacles && '{held,fence_unset}' THEN 'held'
			WHEN 'fence_lost' = ANY (obstacles) THEN 'fence_lost' ELSE 'restored' END AS code
		FROM tags
		-- A subscriber's marks always come from another server, so that is no problem. Frozen tags,
		-- and those whose authority is behind, are reported by segid.check_states.
		WHERE (restored IS NOT NULL OR 'fence_lost' = ANY (obstacles))
			AND NOT obstacles && '{subscribed,frozen,upstream_behind}'
	), grouped AS (
		SELECT code, count(*) AS tags, min(tag) AS tag, min(max_id) AS mark, max(restored) AS event,
			every(segid.fence_is_intact(tag)) AS covered,
			bool_or('fence_unset' = ANY (obstacles)) AS unset
		FROM touched GROUP BY code
	)
	SELECT CASE tags WHEN 1 THEN tag END,
		CASE code WHEN 'restored' THEN 'warning' ELSE 'critical' END,
		CASE tags WHEN 1 THEN '' ELSE format('%s tags, such as "%s", have this: ', tags, tag) END
		|| CASE code
			WHEN 'held' THEN format('it is held%s after a %s, and issues nothing',
				CASE tags WHEN 1 THEN ' at ' || mark END, event)
			WHEN 'fence_lost' THEN 'its fence file is missing or damaged, so its claims fail'
			ELSE format('it goes on after a %s%s', event, CASE WHEN covered THEN ', above its fence'
				ELSE ', and would repeat any ID that was issued after the copy was made' END) END,
		CASE WHEN covered THEN 'SELECT * FROM @extschema@.segid_resume();'
			WHEN tags = 1 THEN segid.advice_call('segid_resume', tag, 'past => :highest_issued')
			ELSE 'SELECT * FROM @extschema@.segid_resume(margin => :ids_since_the_copy);' END
		|| CASE WHEN unset OR code = 'fence_lost'
				THEN ' -- only if the fence is lost; else mend segid.fence_directory'
			WHEN NOT covered THEN ' -- or nothing_lost => true, if no claim was lost' ELSE '' END,
		code
	FROM grouped
	UNION ALL
	SELECT NULL, 'critical',
		'segid.fence_directory is inside the data directory, so a restore would take it back too',
		'ALTER SYSTEM SET segid.fence_directory = :''folder''; SELECT pg_reload_conf(); '
			'-- first copy the files there; change it wherever else it is set',
		'fence_inside_data'
	WHERE segid.fence_is_misplaced()
$$;
COMMENT ON FUNCTION segid.check_recovery IS
	'internal: tags that are held or restored, and a fence that is lost or misplaced';
