-- The columns that tie owners and grants to roles rather than to names. See store/role.c.
--
-- ALTER TABLE keeps the definitions from being read until the update commits, so it comes late in
-- the script.

CREATE EVENT TRIGGER segid_drop_owned ON ddl_command_end WHEN TAG IN ('DROP OWNED')
	EXECUTE FUNCTION segid.drop_owned();
ALTER EVENT TRIGGER segid_drop_owned ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER segid_drop_owned IS
	'revokes a role''s grants on tags, counters and prefixes';

ALTER TABLE segid.tags ADD COLUMN owner_role segid.role;
ALTER TABLE segid.counter_definitions ADD COLUMN owner_role segid.role;
ALTER TABLE segid.prefixes ADD COLUMN owner_role segid.role;
ALTER TABLE segid.grants
	ADD COLUMN grantee segid.role, ADD COLUMN may_reserve boolean NOT NULL DEFAULT true;
COMMENT ON COLUMN segid.grants.may_reserve IS 'whether the grant also allows segid_reserve';

DO $$
DECLARE
	relation regclass;
	name_column name;
	role_column name;
BEGIN
	FOR relation, name_column, role_column IN
		VALUES ('segid.tags', 'owner', 'owner_role'), ('segid.grants', 'role', 'grantee'),
			('segid.counter_definitions', 'owner', 'owner_role'),
			('segid.prefixes', 'owner', 'owner_role')
	LOOP
		EXECUTE format('COMMENT ON COLUMN %s.%I IS %L', relation, role_column,
			format('the role itself; "%s" is the name that it had at the time', name_column));
		EXECUTE format('CREATE TRIGGER role BEFORE INSERT OR UPDATE ON %s '
			'FOR EACH ROW EXECUTE FUNCTION segid.bind_role()', relation);
		EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER role', relation);
		EXECUTE format('COMMENT ON TRIGGER role ON %s IS %L', relation,
			'ties a row to the role that it names');

		-- A role that does not exist is taken to have been dropped.
		EXECUTE format($sql$UPDATE %s SET %I = coalesce(segid.role_name(%I, NULL), '')::segid.role
			WHERE %3$I <> 'public'$sql$, relation, role_column, name_column);
	END LOOP;
END
$$;
