-- The tables as version 1.0 has them. src/store reads their columns by position. A later version
-- adds a column with ALTER TABLE in its own folder, which both an install and an update run.

CREATE TABLE segid.tags (
	tag text COLLATE "C" PRIMARY KEY
		CHECK (octet_length(tag) BETWEEN 1 AND 255 AND tag !~ '[\x01-\x1f\x7f]'),
	mode text NOT NULL CHECK (mode IN ('segment', 'snowflake')),
	owner name NOT NULL,
	start bigint NOT NULL CHECK (start >= 1),
	step bigint NOT NULL CHECK (step >= 1),
	max_step bigint NOT NULL CHECK (max_step <= 1000000000),
	max_value bigint NOT NULL,
	cache text NOT NULL CHECK (cache IN ('statement', 'backend', 'none')),
	nodes integer NOT NULL CHECK (nodes BETWEEN 1 AND 65536),
	upstream name,
	epoch timestamptz CHECK (isfinite(epoch)),
	node_bits integer CHECK (node_bits BETWEEN 0 AND 16),
	sequence_bits integer CHECK (sequence_bits BETWEEN 1 AND 20),
	on_clock_rollback text CHECK (on_clock_rollback IN ('wait', 'continue')),
	description text,
	CONSTRAINT tags_limits_check CHECK (step <= max_step AND start <= max_value),
	CONSTRAINT tags_layout_check CHECK (
		num_nonnulls(epoch, node_bits, sequence_bits, on_clock_rollback) = CASE mode
			WHEN 'snowflake' THEN 4 ELSE 0 END),
	CONSTRAINT tags_stripes_check CHECK (nodes = 1 OR (mode = 'segment' AND upstream IS NULL))
);
COMMENT ON TABLE segid.tags IS
	'tag definitions; change them with segid_create, segid_alter and segid_drop';

CREATE TABLE segid.marks (
	tag text COLLATE "C" PRIMARY KEY
		CHECK (octet_length(tag) BETWEEN 1 AND 255 AND tag !~ '[\x01-\x1f\x7f]'),
	max_id bigint NOT NULL CHECK (max_id >= 0),
	version bigint NOT NULL DEFAULT 0,
	shape text CHECK (octet_length(shape) < 128),
	frozen boolean NOT NULL DEFAULT false,
	upstream_behind boolean NOT NULL DEFAULT false,
	fenced boolean NOT NULL DEFAULT false,
	system_id bigint,
	timeline bigint,
	database_oid oid,
	table_oid oid,
	restored text CHECK (restored IN ('restore', 'recovery')),
	node integer CHECK (node >= 0),
	node_name text CHECK (octet_length(node_name) <= 255),
	awaits_fence boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50);
COMMENT ON TABLE segid.marks IS
	'each tag''s high-water mark; it outlives the tag and never goes down';
COMMENT ON COLUMN segid.marks.max_id IS 'the last ID claimed';
COMMENT ON COLUMN segid.marks.version IS 'how often the row was written';
COMMENT ON COLUMN segid.marks.shape IS
	'how the IDs up to max_id were shared between servers; null before the first claim';
COMMENT ON COLUMN segid.marks.upstream_behind IS
	'the authority offered IDs at or below max_id; cleared by segid_advance';
COMMENT ON COLUMN segid.marks.fenced IS
	'the last claim was written to a fence file, which must therefore exist';
COMMENT ON COLUMN segid.marks.awaits_fence IS
	'it was made in a database with a fence, and has not been raised since';
COMMENT ON COLUMN segid.marks.system_id IS
	'with timeline, database_oid and table_oid: where the last claim was made';
COMMENT ON COLUMN segid.marks.restored IS
	'claims went on after a restore or a recovery; cleared by segid_advance';
COMMENT ON COLUMN segid.marks.node IS
	'the snowflake node number that the authority gave to node_name';

CREATE TABLE segid.grants (
	tag text COLLATE "C",
	role name,
	PRIMARY KEY (tag, role)
);
COMMENT ON TABLE segid.grants IS
	'who may draw from a tag; change it with segid_grant and segid_revoke';

SELECT pg_catalog.pg_extension_config_dump('segid.tags', '');
SELECT pg_catalog.pg_extension_config_dump('segid.marks', '');
SELECT pg_catalog.pg_extension_config_dump('segid.grants', '');

CREATE TABLE segid.nodes (
	name text COLLATE "C" PRIMARY KEY,
	node integer NOT NULL UNIQUE CHECK (node >= 0),
	holders jsonb NOT NULL DEFAULT '{}',
	registered_at timestamptz NOT NULL DEFAULT pg_catalog.now()
);
COMMENT ON TABLE segid.nodes IS 'the node numbers that segid_register_node has given out';
COMMENT ON COLUMN segid.nodes.holders IS 'for each tag, '
	'the one database that issues it under this name: system identifier/database OID@host:port';
SELECT pg_catalog.pg_extension_config_dump('segid.nodes', '');
