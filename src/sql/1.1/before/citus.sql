-- Tags in a Citus cluster. src/store reads these columns by position.

CREATE TABLE segid.citus_tags (
	tag text COLLATE "C" PRIMARY KEY,
	node_group integer NOT NULL CHECK (node_group >= 0),
	shared boolean NOT NULL,
	max_value bigint
);
COMMENT ON TABLE segid.citus_tags IS
	'the Citus node group for which each tag was set up; a row outlives its tag, as a mark does';
COMMENT ON COLUMN segid.citus_tags.shared IS 'the coordinator gives the tag to every node';
COMMENT ON COLUMN segid.citus_tags.max_value IS
	'on the coordinator, the limit of the whole cluster; segid.tags has that of the node';

SELECT pg_catalog.pg_extension_config_dump('segid.citus_tags', '');
