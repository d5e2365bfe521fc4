-- Health check: triggers that are missing or disabled.

-- Compares the triggers on segid's tables, and its event triggers, with those that the scripts
-- created.
CREATE OR REPLACE FUNCTION segid.check_guards() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT NULL, CASE WHEN bool_and(g.tgenabled = 'O') THEN 'warning' ELSE 'critical' END,
		format('the guards of %s are %s: %s', g.tgrelid::regclass,
			CASE WHEN bool_and(g.tgenabled = 'O') THEN 'off for replicated rows'
				ELSE 'disabled' END,
			string_agg(g.tgname, ', ' ORDER BY g.tgname)),
		format('ALTER TABLE %s %s;', g.tgrelid::regclass,
			string_agg(format('ENABLE ALWAYS TRIGGER %I', g.tgname), ', ' ORDER BY g.tgname)),
		'guard_disabled'
	FROM segid.guards() w
	JOIN pg_trigger g ON g.tgrelid = w.relation::regclass AND g.tgname = w.name
	WHERE g.tgenabled <> 'A'
	GROUP BY g.tgrelid
	UNION ALL
	SELECT NULL, 'critical', format('trigger %I on %s was dropped', w.name, w.relation),
		format('%s; ALTER TABLE %s ENABLE ALWAYS TRIGGER %I;', w.definition, w.relation, w.name),
			'guard_missing'
	FROM segid.guards() w
	WHERE w.relation IS NOT NULL AND NOT EXISTS (
		SELECT FROM pg_trigger g WHERE g.tgrelid = w.relation::regclass AND g.tgname = w.name)
	UNION ALL
	SELECT NULL, 'warning', format('event trigger %I was dropped', w.name), w.definition || ';',
		'guard_missing'
	FROM segid.guards() w
	WHERE w.relation IS NULL AND w.name NOT IN (SELECT evtname FROM pg_event_trigger)
	UNION ALL
	SELECT NULL, 'warning',
		format('event trigger %I is %s; it %s', w.name,
			CASE e.evtenabled WHEN 'D' THEN 'disabled' ELSE 'off in some sessions' END,
			obj_description(e.oid, 'pg_event_trigger')),
		enabling || ';', 'guard_disabled'
	FROM segid.guards() w
	JOIN pg_event_trigger e ON e.evtname = w.name AND w.relation IS NULL
	CROSS JOIN split_part(w.definition, '; ', -1) enabling
	WHERE e.evtenabled <> 'A' AND (e.evtenabled <> 'O' OR enabling LIKE '% ALWAYS')
$$;
COMMENT ON FUNCTION segid.check_guards IS 'internal: triggers that are missing or disabled';
