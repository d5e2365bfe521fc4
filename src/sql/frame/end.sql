-- The end of every script.

-- Adds this script's triggers to segid.guards(), so that a trigger is defined in one place. Older
-- entries are kept as they are, since a user may have dropped one of those triggers or added one.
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
