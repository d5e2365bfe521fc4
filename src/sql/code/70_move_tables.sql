-- Reading users' tables: the IDs that they hold, and who may write to them.

CREATE OR REPLACE FUNCTION segid.highest_id(relation regclass, attribute name, at_most bigint)
RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_highest_id' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.highest_id IS
	'internal: the largest ID in a column of a table and its children, or 0';

CREATE OR REPLACE FUNCTION segid.has_values(relation regclass, attribute name) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_has_values' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.has_values IS
	'internal: whether a column of a table and its children holds anything but nulls';

-- Turns FORCE ROW LEVEL SECURITY off for the read, so that no row is hidden. The caller owns the
-- table and has locked it, so no other session sees the change.
CREATE OR REPLACE FUNCTION segid.highest_id_as_owner(
	relation regclass, attribute name, at_most bigint
) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	highest bigint;
BEGIN
	IF NOT row_security_active(relation) THEN
		RETURN segid.highest_id(relation, attribute, at_most);
	END IF;
	EXECUTE format('ALTER TABLE ONLY %s NO FORCE ROW LEVEL SECURITY', relation);
	highest := segid.highest_id(relation, attribute, at_most);
	EXECUTE format('ALTER TABLE ONLY %s FORCE ROW LEVEL SECURITY', relation);
	RETURN highest;
END
$$;
COMMENT ON FUNCTION segid.highest_id_as_owner IS
	'internal: segid.highest_id, also under FORCE ROW LEVEL SECURITY';

-- Reads only the columns marked in "tops", since reading a table covers its children.
CREATE OR REPLACE FUNCTION segid.highest_shared_id(
	tables regclass[], columns name[], tops boolean[], at_most bigint
) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN (SELECT max(segid.highest_id_as_owner(m.rel, m.att, at_most))
		FROM unnest(tables, columns, tops) m (rel, att, top) WHERE m.top);
END
$$;
COMMENT ON FUNCTION segid.highest_shared_id IS
	'internal: the largest ID in the columns that share IDs, or 0';

-- Finds the roles that need the right to draw from a column's tag. That includes those who insert
-- through a view or a rule: it lends them its owner's rights on the table, but the default still
-- runs as the user who writes.
CREATE OR REPLACE FUNCTION segid.writers(relation regclass) RETURNS SETOF oid
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH RECURSIVE targets (target) AS (
		SELECT relation::oid
		UNION
		SELECT r.ev_class
		FROM targets t
		JOIN pg_depend d ON (d.refclassid, d.refobjid, d.classid) = ('pg_class'::regclass, t.target,
			'pg_rewrite'::regclass)
		JOIN pg_rewrite r ON r.oid = d.objid
		JOIN pg_class c ON c.oid = r.ev_class
		WHERE has_any_column_privilege(c.relowner, t.target, 'INSERT')
	), lists (list) AS (
		SELECT coalesce(c.relacl, acldefault('r', c.relowner))
		FROM targets t JOIN pg_class c ON c.oid = t.target
		UNION ALL
		SELECT a.attacl
		FROM targets t JOIN pg_attribute a ON a.attrelid = t.target AND NOT a.attisdropped
	)
	SELECT e.grantee FROM lists, aclexplode(list) e WHERE e.privilege_type = 'INSERT'
	UNION
	SELECT roleid FROM pg_auth_members WHERE roleid = 'pg_write_all_data'::regrole
$$;
COMMENT ON FUNCTION segid.writers IS
	'internal: the roles that can insert into a table; 0 is PUBLIC';
