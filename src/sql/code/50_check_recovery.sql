-- Health check: what a restore or a failover has left, and the fence that guards against them.

-- A restore or a failover affects many tags at once, so this returns one row for each problem code,
-- and not one for each tag.
CREATE OR REPLACE FUNCTION segid.check_recovery() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH tags AS MATERIALIZED (
		SELECT tag, max_id, restored, obstacles FROM segid.overview
	), touched AS MATERIALIZED (
		SELECT *, CASE WHEN obstacles && '{held,fence_unset}' THEN 'held'
			WHEN 'fence_lost' = ANY (obstacles) THEN 'fence_lost' ELSE 'restored' END AS code,
			CASE WHEN segid.leap_state(tag) = 'leapt' THEN 'leapt'
				WHEN segid.fence_is_intact(tag) THEN 'fence'
				ELSE coalesce(segid.leap_state(tag), 'exposed') END AS guard
		FROM tags
		-- A subscriber's marks always come from another server, so that is no problem. Frozen tags,
		-- and those whose authority is behind, are reported by segid.check_states.
		WHERE (restored IS NOT NULL OR 'fence_lost' = ANY (obstacles))
			AND NOT obstacles && '{subscribed,rows_subscribed,frozen,upstream_behind}'
	), grouped AS (
		SELECT code, count(*) AS tags, min(tag) AS tag, min(max_id) AS mark, max(restored) AS event,
			every(guard = 'fence') AS covered, bool_or(guard = 'exposed') AS exposed,
			bool_or(guard IN ('due', 'overdue')) AS due, bool_or(guard = 'leapt') AS leapt,
			bool_or('fence_unset' = ANY (obstacles)) AS unset,
			bool_or('leap_clock_behind' = ANY (obstacles)) AS clock_behind,
			bool_or(obstacles && '{leap_too_narrow,leap_partitioned}') AS no_room
		FROM touched GROUP BY code
	)
	SELECT CASE tags WHEN 1 THEN tag END,
		CASE code WHEN 'restored' THEN 'warning' ELSE 'critical' END,
		CASE tags WHEN 1 THEN '' ELSE format('%s tags, such as "%s", have this: ', tags, tag) END
		|| CASE code
			WHEN 'held' THEN format('it is held%s after a %s, and issues nothing%s',
				CASE tags WHEN 1 THEN ' at ' || mark END, event,
				CASE WHEN clock_behind THEN '; it cannot leap while the clock is behind'
					WHEN no_room THEN '; it has no room to leap' END)
			WHEN 'fence_lost' THEN 'its fence file is missing or damaged, so its claims fail'
			ELSE format('it goes on after a %s, %s', event, CASE
				WHEN exposed THEN 'and would repeat any ID that was issued after the copy was made'
				WHEN due THEN 'and will leap past every ID that it can have issued'
				WHEN leapt THEN 'with a leap past every ID that it can have issued'
				WHEN covered THEN 'above its fence'
				ELSE 'by its clock or its authority' END) END,
		CASE WHEN covered OR code = 'restored' AND NOT (exposed OR due) THEN
				'SELECT * FROM @extschema@.segid_resume();'
			WHEN code = 'restored' AND NOT exposed THEN
				'SELECT * FROM @extschema@.segid_leap(); SELECT * FROM @extschema@.segid_resume();'
					|| ' -- or to avoid the leap, resume with nothing_lost => true if that is so'
			ELSE CASE WHEN tags = 1
					THEN segid.advice_call('segid_resume', tag, 'past => :highest_issued')
					ELSE 'SELECT * FROM @extschema@.segid_resume(margin => :ids_since_the_copy);'
				END
				|| CASE WHEN unset OR code = 'fence_lost'
						THEN ' -- only if the fence is lost; else mend segid.fence_directory'
					WHEN clock_behind THEN ' -- or correct the clock'
					ELSE ' -- or nothing_lost => true, if no claim was lost' END
				|| CASE WHEN no_room OR clock_behind THEN ''
					ELSE '; segid_leap() needs no value' END
		END,
		code
	FROM grouped
	UNION ALL
	SELECT CASE count(*) WHEN 1 THEN min(tag) END, 'warning',
		CASE count(*) WHEN 1 THEN ''
			ELSE format('%s tags, such as "%s", have this: ', count(*), min(tag)) END
		|| 'it has no room to leap, so a restore or a failover would stop it until segid_resume',
		'SELECT tag FROM segid.status WHERE after_restore = ''stop''; -- widen each to bigint, '
			'set up a fence, or serve a sequence; to accept this, use segid.health_ignore',
		'cannot_leap'
	FROM tags
	WHERE NOT obstacles && '{held,subscribed}' AND segid.cannot_leap(tag)
	HAVING count(*) > 0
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
