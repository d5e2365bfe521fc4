-- How segid.health and segid_metrics find the functions that supply their rows.

-- Lists the functions in schema segid that have the given name prefix and result type. Only members
-- of the extension count, so that nobody can make the caller run other code.
CREATE OR REPLACE FUNCTION segid.providers(prefix text, row_type regtype) RETURNS SETOF regproc
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT p.oid::regproc
	FROM pg_extension e
	JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
	JOIN pg_proc p ON (p.tableoid, p.oid) = (d.classid, d.objid)
	WHERE e.extname = 'segid' AND p.pronamespace = 'segid'::regnamespace
		AND starts_with(p.proname, prefix) AND p.pronargs = 0 AND p.prorettype = row_type
		-- An old snapshot still lists a function that an update has dropped. This call does not.
		AND pg_function_is_visible(p.oid) IS NOT NULL
	ORDER BY p.proname
$$;
COMMENT ON FUNCTION segid.providers IS
	'internal: the extension''s functions segid.PREFIX...() that return a type';
