-- What lets an authority notice that it may have lost registrations.

ALTER TABLE segid.nodes ADD COLUMN lineage text DEFAULT segid.this_lineage();
ALTER TABLE segid.nodes ALTER COLUMN lineage SET DEFAULT segid.nodes_lineage();
COMMENT ON COLUMN segid.nodes.lineage IS 'where the table was last known to be complete';
