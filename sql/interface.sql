-- Pins the public interface.  A later release may add to this output, and must change nothing in it.
\pset format unaligned
\pset tuples_only on
SET timezone = 'UTC';
SET datestyle = 'ISO';
LOAD 'segid';

SELECT format(E'%s(%s)\n    %s; %s, %s, parallel %s, security %s; for %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid),
	CASE provolatile WHEN 'i' THEN 'immutable' WHEN 's' THEN 'stable' ELSE 'volatile' END,
	CASE WHEN proisstrict THEN 'strict' ELSE 'called on null' END,
	CASE proparallel WHEN 's' THEN 'safe' WHEN 'r' THEN 'restricted' ELSE 'unsafe' END,
	CASE WHEN prosecdef THEN 'definer' ELSE 'invoker' END,
	CASE WHEN has_function_privilege('public', oid, 'EXECUTE') THEN 'public'
		WHEN has_function_privilege('pg_database_owner', oid, 'EXECUTE') THEN 'the database''s owner' ELSE 'superusers' END)
FROM pg_proc
WHERE pronamespace = 'public'::regnamespace
	AND oid IN (SELECT objid FROM pg_depend WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'segid') AND deptype = 'e')
ORDER BY proname, pg_get_function_arguments(oid) COLLATE "C";

-- Views, and the tables that dumps hold.
SELECT format(E'%s, %s\n    %s', c.oid::regclass, CASE WHEN has_table_privilege('public', c.oid, 'SELECT') THEN 'public' ELSE 'private' END,
	string_agg(attname || ' ' || format_type(atttypid, atttypmod), E'\n    ' ORDER BY attnum))
FROM pg_class c JOIN pg_attribute a ON attrelid = c.oid AND attnum > 0
WHERE relnamespace = 'segid'::regnamespace AND relkind IN ('r', 'v') AND obj_description(c.oid, 'pg_class') NOT LIKE 'internal:%'
GROUP BY c.oid
ORDER BY relkind DESC, relname;

SELECT name, vartype, unit, context, boot_val, min_val, max_val, enumvals FROM pg_settings WHERE name LIKE 'segid.%' ORDER BY name COLLATE "C";
