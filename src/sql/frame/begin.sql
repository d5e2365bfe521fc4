-- The start of every script: the schema, and a note of what exists already.

-- No name below may resolve to something that a user has put in the extension's schema.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Tables, views and internal functions live in schema segid, out of the way of ORMs that manage
-- public. The functions that users call live in the extension's schema.
DO $$
BEGIN
	IF to_regnamespace('segid') IS NULL THEN
		CREATE SCHEMA segid;
		COMMENT ON SCHEMA segid IS 'segid''s tables, views and internal functions';
	ELSIF EXISTS (
		-- A role that owns the schema, or anything in it, could replace the tables that segid
		-- writes with a superuser's rights, or overload its functions.
		SELECT FROM pg_shdepend o
		JOIN pg_roles r ON r.oid = o.refobjid AND NOT r.rolsuper
		WHERE o.deptype = 'o'
			AND o.dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND (o.classid, o.objid) IN (
				SELECT classid, objid FROM pg_depend
				WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, to_regnamespace('segid')))
		UNION ALL
		SELECT FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner AND NOT r.rolsuper
		WHERE n.nspname = 'segid'
	) THEN
		RAISE EXCEPTION 'schema "segid" and all that is in it must be owned by a superuser'
			USING ERRCODE = 'insufficient_privilege', HINT = CASE
				WHEN EXISTS (
					SELECT FROM pg_extension WHERE extname = 'segid' AND extconfig IS NOT NULL)
				THEN 'Move other roles'' objects out of that schema, and have a superuser own the '
					'schema and the extension''s objects.'
				ELSE 'Rename or drop that schema first.' END;
	END IF;
END
$$;

-- Fail if the server still runs an earlier release, which could not serve this version. The first
-- check is of the library in this backend, and the second of the one that set up shared memory.
-- The libraries of 1.0 and 1.1 lack the first function.
DO $$
BEGIN
	CREATE FUNCTION segid.script_check(version text) RETURNS void
		AS 'MODULE_PATHNAME', 'segid_check_version' LANGUAGE C STRICT;
	CREATE FUNCTION segid.script_check() RETURNS void
		AS 'MODULE_PATHNAME', 'segid_check_library' LANGUAGE C;
	PERFORM segid.script_check(extversion) FROM pg_extension WHERE extname = 'segid';
	PERFORM segid.script_check();
	DROP FUNCTION segid.script_check(text), segid.script_check();
EXCEPTION WHEN undefined_function THEN
	RAISE EXCEPTION 'segid was upgraded while the server was running'
		USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Restart the server.',
			DETAIL = 'The library that is loaded is older than the extension''s files.';
END
$$;

-- The extension's members, and the triggers on its tables. frame/end.sql drops this view.
CREATE VIEW segid.script_objects AS
WITH members AS (
	SELECT d.classid, d.objid
	FROM pg_depend d JOIN pg_extension e ON (e.tableoid, e.oid) = (d.refclassid, d.refobjid)
	WHERE d.deptype = 'e' AND e.extname = 'segid'
), objects AS (
	SELECT * FROM members
	UNION ALL
	SELECT g.tableoid, g.oid
	FROM pg_trigger g JOIN members m ON (m.classid, m.objid) = ('pg_class'::regclass, g.tgrelid)
	WHERE NOT g.tgisinternal
)
SELECT classid, objid, key,
	key <> ALL (string_to_array(current_setting('segid_script.old_objects', true), ' ')) AS is_new
FROM objects, format('%s/%s', classid, objid) key;

-- Remember which objects existed before this script. They are kept in a setting, because the rows
-- of a table would be sent to the subscribers of a FOR ALL TABLES publication.
SELECT set_config('segid_script.old_objects', string_agg(key, ' '), true) FROM segid.script_objects;

-- CREATE OR REPLACE VIEW, unless the view already has that definition. Replacing a view locks out
-- its readers, and pg_dump is one for as long as it runs if a user's view is built on that view.
-- frame/end.sql drops this procedure.
CREATE PROCEDURE segid.define_view(name text, query text)
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE VIEW segid.script_draft AS %s', query);
	IF pg_get_viewdef(to_regclass('segid.script_draft'))
		IS DISTINCT FROM pg_get_viewdef(to_regclass(name))
	THEN
		EXECUTE format('CREATE OR REPLACE VIEW %s AS %s', name, query);
	END IF;
	DROP VIEW segid.script_draft;
END
$$;
