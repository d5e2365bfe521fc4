-- Keeping prefixes' keys when a restore drops the extension, and out of the log.

-- Copies the keys to a table that is no member of the extension: see api/drop_guard.c. It belongs
-- to the first superuser, whose objects DROP OWNED cannot drop. It is filled while it is unlogged,
-- so that no publication of all tables sends its rows. Citus must not send it anywhere either.
CREATE OR REPLACE FUNCTION segid.set_keys_aside() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET citus.enable_ddl_propagation = off AS $$
DECLARE
	first_superuser regrole := (SELECT nspowner FROM pg_namespace WHERE nspname = 'pg_catalog');
	grantee text;
BEGIN
	CREATE SCHEMA segid_kept;
	CREATE UNLOGGED TABLE segid_kept.prefix_keys AS TABLE segid.prefix_keys;
	ALTER TABLE segid_kept.prefix_keys SET LOGGED;
	COMMENT ON TABLE segid_kept.prefix_keys IS
		'the keys of segid''s public IDs, until CREATE EXTENSION segid takes them back';
	EXECUTE format('ALTER SCHEMA segid_kept OWNER TO %s', first_superuser);
	EXECUTE format('ALTER TABLE segid_kept.prefix_keys OWNER TO %s', first_superuser);

	-- Default privileges may have let others in.
	FOR grantee IN
		SELECT DISTINCT CASE e.grantee WHEN 0 THEN 'PUBLIC' ELSE e.grantee::regrole::text END
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
			aclexplode(c.relacl || n.nspacl) e
		WHERE c.oid = to_regclass('segid_kept.prefix_keys') AND e.grantee <> c.relowner
	LOOP
		EXECUTE format('REVOKE ALL ON segid_kept.prefix_keys FROM %s CASCADE', grantee);
		EXECUTE format('REVOKE ALL ON SCHEMA segid_kept FROM %s CASCADE', grantee);
	END LOOP;

	-- Whoever could read the keys still can, since pg_dump would fail otherwise.
	FOR grantee IN
		SELECT DISTINCT CASE e.grantee WHEN 0 THEN 'PUBLIC' ELSE e.grantee::regrole::text END
		FROM pg_class c, aclexplode(c.relacl) e
		WHERE c.oid = 'segid.prefix_keys'::regclass AND e.grantee <> c.relowner
			AND e.privilege_type = 'SELECT'
	LOOP
		EXECUTE format('GRANT USAGE ON SCHEMA segid_kept TO %s', grantee);
		EXECUTE format('GRANT SELECT ON segid_kept.prefix_keys TO %s', grantee);
	END LOOP;
	RAISE NOTICE 'the keys of public IDs are kept in table segid_kept.prefix_keys'
		USING DETAIL = 'CREATE EXTENSION segid takes them back.';
END
$$;
COMMENT ON FUNCTION segid.set_keys_aside IS 'internal: copies the keys out of the extension';

CREATE OR REPLACE FUNCTION segid.load_library_for_restore() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'segid_load_library' LANGUAGE C;
COMMENT ON FUNCTION segid.load_library_for_restore IS 'internal: loads the library';
