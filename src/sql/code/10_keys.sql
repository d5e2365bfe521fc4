-- Keeping prefixes' keys when a restore drops the extension, and out of the log.

-- Stores the keys that were set aside as spare keys, and drops their table. Anyone who may create a
-- schema could have made a table of that name, so only a superuser's is read.
CREATE OR REPLACE FUNCTION segid.take_keys_back() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET citus.enable_ddl_propagation = off AS $$
DECLARE
	trusted boolean := (
		SELECT bool_and(r.rolsuper)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		JOIN pg_roles r ON r.oid IN (c.relowner, n.nspowner)
		WHERE (n.nspname, c.relname) = ('segid_kept', 'prefix_keys'));
BEGIN
	IF trusted IS NULL THEN
		RETURN;
	ELSIF NOT trusted THEN
		PERFORM segid.refuse('insufficient_privilege',
			'schema "segid_kept" and its table of keys must be owned by a superuser', NULL,
			'If segid has made them, give them back to a superuser. Otherwise rename that schema.');
	END IF;
	PERFORM segid.refuse('object_not_in_prerequisite_state',
		format('prefix "%s" has another key in segid_kept.prefix_keys', ltrim(k.prefix, '~')),
		'Only one of the two could be kept.', 'Rename the schema segid_kept, which keeps its keys.')
	FROM segid_kept.prefix_keys k
	JOIN segid.prefix_keys p ON ltrim(p.prefix, '~') = ltrim(k.prefix, '~') AND p.key <> k.key;

	INSERT INTO segid.prefix_keys
	SELECT DISTINCT ON (spare) spare, k.key
	FROM segid_kept.prefix_keys k, concat('~', ltrim(k.prefix, '~')) spare
	WHERE NOT EXISTS (SELECT FROM segid.prefix_keys p WHERE spare IN (p.prefix, '~' || p.prefix))
	ORDER BY spare, k.prefix = spare;
	DROP TABLE segid_kept.prefix_keys;
	DROP SCHEMA segid_kept;
END
$$;
COMMENT ON FUNCTION segid.take_keys_back IS 'internal: moves the kept keys into the extension';

-- Copies the keys to a table that is no member of the extension: see api/drop_guard.c. It belongs
-- to the first superuser, whose objects DROP OWNED cannot drop. It is filled while it is unlogged,
-- so that no publication of all tables sends its rows. Citus must not send it anywhere either.
CREATE OR REPLACE FUNCTION segid.set_keys_aside() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET citus.enable_ddl_propagation = off AS $$
DECLARE
	first_superuser regrole := (SELECT nspowner FROM pg_namespace WHERE nspname = 'pg_catalog');
	grantee text;
BEGIN
	-- A dump that was made while keys were set aside may have brought their table here.
	PERFORM segid.take_keys_back();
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
