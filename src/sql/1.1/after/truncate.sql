-- Refuses TRUNCATE of the definitions. Test frameworks often empty every table that they find.

CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON segid.tags
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_truncate();
ALTER TABLE segid.tags ENABLE ALWAYS TRIGGER guard_truncate;
COMMENT ON TRIGGER guard_truncate ON segid.tags IS 'keeps the table from being emptied';

CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON segid.grants
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_truncate();
ALTER TABLE segid.grants ENABLE ALWAYS TRIGGER guard_truncate;
COMMENT ON TRIGGER guard_truncate ON segid.grants IS 'keeps the table from being emptied';

CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON segid.nodes
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_truncate();
ALTER TABLE segid.nodes ENABLE ALWAYS TRIGGER guard_truncate;
COMMENT ON TRIGGER guard_truncate ON segid.nodes IS 'keeps the table from being emptied';
