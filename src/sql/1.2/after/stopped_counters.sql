-- What lets a counter be frozen, and held after a restore. store/counter_state.c reads it by name.

-- The default gives the existing counters this lineage without writing their rows.
DO $$
BEGIN
	EXECUTE format('ALTER TABLE segid.counter_definitions ADD COLUMN lineage text DEFAULT %L, '
		'ADD COLUMN frozen_at timestamptz, ADD COLUMN origin text', segid.this_lineage());
END
$$;
ALTER TABLE segid.counter_definitions ALTER COLUMN lineage DROP DEFAULT;
COMMENT ON COLUMN segid.counter_definitions.lineage IS 'where it was created or last resumed: '
	'system identifier, timeline, database, marks table and data directory';
COMMENT ON COLUMN segid.counter_definitions.frozen_at IS 'when segid_freeze stopped it';
COMMENT ON COLUMN segid.counter_definitions.origin IS
	'the replication origin under which a tool such as pglogical last wrote the row';

-- Triggers run in the order of their names, and this one must come before "guard".
CREATE TRIGGER arriving BEFORE INSERT OR UPDATE ON segid.counter_definitions
	FOR EACH ROW EXECUTE FUNCTION segid.counter_arriving();
ALTER TABLE segid.counter_definitions ENABLE ALWAYS TRIGGER arriving;
COMMENT ON TRIGGER arriving ON segid.counter_definitions IS 'notes where a definition comes from';
