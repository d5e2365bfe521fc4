-- The guards and the rights of the prefixes' tables.

CREATE TRIGGER guard BEFORE INSERT ON segid.prefixes
	FOR EACH ROW EXECUTE FUNCTION segid.skip_repeated();
CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON segid.prefixes
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_truncate();
CREATE TRIGGER written AFTER INSERT OR UPDATE OR DELETE ON segid.prefixes
	FOR EACH ROW EXECUTE FUNCTION segid.definition_written();
ALTER TABLE segid.prefixes
	ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER guard_truncate,
	ENABLE ALWAYS TRIGGER written,
	-- The first prefix revokes PUBLIC's right to read the keys: see api/secrets.c. If that waited
	-- for the first key, two transactions that were both writing keys would deadlock.
	ADD CONSTRAINT prefixes_secret CHECK (segid.keep_secret('segid.prefix_keys'));
COMMENT ON TRIGGER guard ON segid.prefixes IS 'lets a restore repeat a definition';
COMMENT ON TRIGGER guard_truncate ON segid.prefixes IS
	'keeps the table from being emptied';
COMMENT ON TRIGGER written ON segid.prefixes IS 'tells open connections of a change';

CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE ON segid.prefix_keys
	FOR EACH ROW EXECUTE FUNCTION segid.guard_key();
CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON segid.prefix_keys
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_key();
ALTER TABLE segid.prefix_keys
	ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER guard_truncate,
	ADD CONSTRAINT prefix_keys_secret CHECK (segid.keep_secret('segid.prefix_keys'));
COMMENT ON TRIGGER guard ON segid.prefix_keys IS 'keeps a key from changing or going';
COMMENT ON TRIGGER guard_truncate ON segid.prefix_keys IS 'keeps the keys from being emptied';

-- PUBLIC may read segid.prefix_keys only until the first prefix is created.
GRANT SELECT ON segid.prefixes, segid.prefix_keys TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON segid.prefixes, segid.prefix_keys TO pg_database_owner;
