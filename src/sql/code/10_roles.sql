-- The roles that own tags, counters and prefixes, and those that have grants on them.

CREATE OR REPLACE FUNCTION segid.bind_role() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_bind_role' LANGUAGE C;
COMMENT ON FUNCTION segid.bind_role IS 'internal: ties a row to the role that it names';

CREATE OR REPLACE FUNCTION segid.drop_owned() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'segid_drop_owned' LANGUAGE C;
COMMENT ON FUNCTION segid.drop_owned IS 'internal: revokes the grants of DROP OWNED''s roles';

-- Takes a row's two columns for a role, and follows the rule of store/role.c.
CREATE OR REPLACE FUNCTION segid.role_name(stored_name name, id segid.role) RETURNS name
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT n FROM CAST(coalesce(id::text, stored_name::text) AS name) n
	WHERE n = 'public' OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = n)
$$;
COMMENT ON FUNCTION segid.role_name IS
	'internal: the present name of a row''s role, or null if the role does not exist';

CREATE OR REPLACE FUNCTION segid.owner_of(tag text) RETURNS name
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT coalesce(segid.role_name(t.owner, t.owner_role), t.owner)
	FROM segid.tags t WHERE t.tag = $1
$$;
COMMENT ON FUNCTION segid.owner_of IS 'internal: the name of a tag''s owner, for a message';

CREATE OR REPLACE FUNCTION segid.grantees(tag text, OUT role name, OUT may_reserve boolean)
RETURNS SETOF record
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT present, bool_or(g.may_reserve)
	FROM segid.grants g, segid.role_name(g.role, g.grantee) present
	WHERE g.tag = $1 AND present IS NOT NULL
	GROUP BY present
$$;
COMMENT ON FUNCTION segid.grantees IS
	'internal: the roles that exist and have a grant on an object, by their present names';

CREATE OR REPLACE FUNCTION segid.grant_draw(tag text, role text) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_grant_draw' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.grant_draw IS 'internal: segid_grant, without the right to reserve';
