-- The end of every script.

-- Adds this script's triggers to segid.guards(), so that a trigger is defined in one place. Older
-- entries are kept as they are, since a user may have dropped one of those triggers or added one.
-- An event trigger has no relation, and its definition ends with the command that enables it.
DO $$
BEGIN
	EXECUTE format('CREATE OR REPLACE FUNCTION '
		'segid.guards(OUT relation text, OUT name text, OUT definition text) RETURNS SETOF record '
		'LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS %L', (
		SELECT 'VALUES ' || string_agg(format('(%L, %L, %L)', relation, name, definition), ', '
			ORDER BY relation, name)
		FROM (
			SELECT DISTINCT ON (relation, name) *
			FROM (
				SELECT g.tgrelid::regclass::text COLLATE "C", g.tgname::text,
					pg_get_triggerdef(g.oid), true
				FROM pg_trigger g
				JOIN segid.script_objects s ON (s.classid, s.objid) = (g.tableoid, g.oid)
				WHERE s.is_new
				UNION ALL
				SELECT NULL, e.evtname::text, format('CREATE EVENT TRIGGER %1$I ON %2$s '
					'WHEN TAG IN (%3$s) EXECUTE FUNCTION %4$s(); '
					'ALTER EXTENSION segid ADD EVENT TRIGGER %1$I; '
					'ALTER EVENT TRIGGER %1$I ENABLE%5$s', e.evtname, e.evtevent,
					(SELECT string_agg(quote_literal(t), ', ') FROM unnest(e.evttags) t),
					e.evtfoid::regproc, CASE e.evtenabled WHEN 'A' THEN ' ALWAYS' END), true
				FROM pg_event_trigger e
				JOIN segid.script_objects s ON (s.classid, s.objid) = (e.tableoid, e.oid)
				WHERE s.is_new
				UNION ALL
				SELECT relation::regclass::text, name, definition, false FROM segid.guards()
			) g (relation, name, definition, is_new)
			ORDER BY relation, name, is_new DESC
		) latest));
END
$$;

DROP PROCEDURE segid.define_view;
DROP VIEW segid.script_objects;

SELECT set_config('lock_timeout', saved, true)
FROM current_setting('segid_script.lock_timeout', true) saved
WHERE saved <> '';
SELECT set_config('segid_script.lock_timeout', '', true),
	set_config('segid_script.old_objects', '', true);
