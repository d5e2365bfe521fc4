-- The guards and the rights of segid.citus_tags.

CREATE TRIGGER guard BEFORE INSERT ON segid.citus_tags
	FOR EACH ROW EXECUTE FUNCTION segid.skip_repeated();
CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON segid.citus_tags
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_truncate();
CREATE TRIGGER written AFTER INSERT OR UPDATE OR DELETE ON segid.citus_tags
	FOR EACH ROW EXECUTE FUNCTION segid.definition_written();
ALTER TABLE segid.citus_tags
	ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER guard_truncate,
	ENABLE ALWAYS TRIGGER written;
COMMENT ON TRIGGER guard ON segid.citus_tags IS 'lets a restore repeat a definition';
COMMENT ON TRIGGER guard_truncate ON segid.citus_tags IS
	'keeps the table from being emptied';
COMMENT ON TRIGGER written ON segid.citus_tags IS 'tells open connections of a change';

GRANT SELECT ON segid.citus_tags TO PUBLIC;
GRANT INSERT, UPDATE, DELETE ON segid.citus_tags TO pg_database_owner;
