-- The guards and the rights of the counters' tables.

CREATE TRIGGER guard BEFORE INSERT ON segid.counter_definitions
	FOR EACH ROW EXECUTE FUNCTION segid.skip_repeated();
CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON segid.counter_definitions
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_truncate();
CREATE TRIGGER written AFTER INSERT OR UPDATE OR DELETE ON segid.counter_definitions
	FOR EACH ROW EXECUTE FUNCTION segid.definition_written();
ALTER TABLE segid.counter_definitions
	ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER guard_truncate,
	ENABLE ALWAYS TRIGGER written,
	-- The first definition revokes PUBLIC's right to read the numbers: see api/secrets.c. If that
	-- waited for the first number, draws in other scopes would wait for that transaction.
	ADD CONSTRAINT counter_definitions_secret CHECK (segid.keep_secret('segid.counter_numbers'));
COMMENT ON TRIGGER guard ON segid.counter_definitions IS 'lets a restore repeat a definition';
COMMENT ON TRIGGER guard_truncate ON segid.counter_definitions IS
	'keeps the table from being emptied';
COMMENT ON TRIGGER written ON segid.counter_definitions IS 'tells open connections of a change';

CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE ON segid.counter_numbers
	FOR EACH ROW EXECUTE FUNCTION segid.guard_number();
CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON segid.counter_numbers
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_number();
ALTER TABLE segid.counter_numbers
	ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER guard_truncate,
	ADD CONSTRAINT counter_numbers_secret CHECK (segid.keep_secret('segid.counter_numbers'));
COMMENT ON TRIGGER guard ON segid.counter_numbers IS 'keeps a count from going down or away';
COMMENT ON TRIGGER guard_truncate ON segid.counter_numbers IS 'keeps the counts from being emptied';

-- PUBLIC may read segid.counter_numbers only until the first counter is created.
GRANT SELECT ON segid.counter_definitions, segid.counter_numbers, segid.counters,
	segid.numbered_columns TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON segid.counter_definitions, segid.counter_numbers
	TO pg_database_owner;
