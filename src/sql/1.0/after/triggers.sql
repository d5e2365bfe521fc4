-- The guards of the tables. ENABLE ALWAYS, so that they also run under logical replication.

CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE ON segid.marks
	FOR EACH ROW EXECUTE FUNCTION segid.guard_mark();
CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON segid.marks
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_mark();
CREATE TRIGGER written AFTER INSERT OR UPDATE ON segid.marks
	FOR EACH ROW EXECUTE FUNCTION segid.mark_written();
ALTER TABLE segid.marks
	ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER guard_truncate,
		ENABLE ALWAYS TRIGGER written;
COMMENT ON TRIGGER guard ON segid.marks IS 'keeps a mark from going down or away';
COMMENT ON TRIGGER guard_truncate ON segid.marks IS 'keeps the marks from being emptied';
COMMENT ON TRIGGER written ON segid.marks IS 'discards the buffer of a changed mark';

CREATE TRIGGER guard BEFORE INSERT ON segid.tags
	FOR EACH ROW EXECUTE FUNCTION segid.skip_repeated();
CREATE TRIGGER written AFTER INSERT OR UPDATE OR DELETE ON segid.tags
	FOR EACH ROW EXECUTE FUNCTION segid.definition_written();
ALTER TABLE segid.tags ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER written;
COMMENT ON TRIGGER guard ON segid.tags IS 'lets a restore repeat a definition';
COMMENT ON TRIGGER written ON segid.tags IS 'tells open connections of a change';

CREATE TRIGGER guard BEFORE INSERT ON segid.grants
	FOR EACH ROW EXECUTE FUNCTION segid.skip_repeated();
CREATE TRIGGER written AFTER INSERT OR UPDATE OR DELETE ON segid.grants
	FOR EACH ROW EXECUTE FUNCTION segid.definition_written();
ALTER TABLE segid.grants ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER written;
COMMENT ON TRIGGER guard ON segid.grants IS 'lets a restore repeat a grant';
COMMENT ON TRIGGER written ON segid.grants IS 'tells open connections of a change';

CREATE TRIGGER guard BEFORE INSERT ON segid.nodes
	FOR EACH ROW EXECUTE FUNCTION segid.skip_repeated_node();
CREATE TRIGGER written AFTER INSERT OR UPDATE ON segid.nodes
	FOR EACH ROW EXECUTE FUNCTION segid.node_written();
ALTER TABLE segid.nodes ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER written;
COMMENT ON TRIGGER written ON segid.nodes IS 'tells open connections of a change';
COMMENT ON TRIGGER guard ON segid.nodes IS 'lets a restore repeat a registration';
