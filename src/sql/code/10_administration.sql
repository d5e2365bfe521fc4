-- Creating and changing tags. These run as the caller, check the caller's rights, and write as the
-- tables' owner.

CREATE OR REPLACE FUNCTION @extschema@.segid_create(
	tag text,
	start bigint DEFAULT 1,
	step bigint DEFAULT 1000,
	max_step bigint DEFAULT NULL,
	max_value bigint DEFAULT NULL,
	cache text DEFAULT 'statement',
	description text DEFAULT NULL,
	if_not_exists boolean DEFAULT false,
	nodes integer DEFAULT 1,
	upstream text DEFAULT NULL
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_create(text, bigint, bigint, bigint, bigint, text, text,
	boolean, integer, text)
	IS 'creates a tag that counts upward';

-- This also requires EXECUTE on segid_create, so that one grant allows both kinds of tag.
CREATE OR REPLACE FUNCTION @extschema@.segid_create_snowflake(
	tag text,
	epoch timestamptz DEFAULT '2026-01-01 00:00:00+00',
	node_bits integer DEFAULT 10,
	sequence_bits integer DEFAULT 12,
	on_clock_rollback text DEFAULT 'wait',
	max_value bigint DEFAULT NULL,
	cache text DEFAULT 'statement',
	description text DEFAULT NULL,
	if_not_exists boolean DEFAULT false,
	upstream text DEFAULT NULL
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_create_snowflake(text, timestamptz, integer, integer, text,
	bigint, text, text, boolean, text)
	IS 'creates a tag whose IDs are made of a time, a node and a sequence';

CREATE OR REPLACE FUNCTION @extschema@.segid_create_snowflake(
	tag text,
	epoch segid.epoch_ms,
	node_bits integer DEFAULT 10,
	sequence_bits integer DEFAULT 12,
	on_clock_rollback text DEFAULT 'wait',
	max_value bigint DEFAULT NULL,
	cache text DEFAULT 'statement',
	description text DEFAULT NULL,
	if_not_exists boolean DEFAULT false,
	upstream text DEFAULT NULL
) RETURNS void
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT @extschema@.segid_create_snowflake(tag,
		timestamptz 'epoch' + (epoch::text || ' milliseconds')::interval, node_bits, sequence_bits,
		on_clock_rollback, max_value, cache, description, if_not_exists, upstream)
$$;
COMMENT ON FUNCTION @extschema@.segid_create_snowflake(text, segid.epoch_ms, integer, integer, text,
	bigint, text, text, boolean, text)
	IS 'creates a snowflake tag whose epoch is given in milliseconds since 1970';

CREATE OR REPLACE FUNCTION @extschema@.segid_alter(
	tag text,
	step bigint DEFAULT NULL,
	max_step bigint DEFAULT NULL,
	max_value bigint DEFAULT NULL,
	cache text DEFAULT NULL,
	description text DEFAULT NULL,
	owner text DEFAULT NULL,
	on_clock_rollback text DEFAULT NULL
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_alter(text, bigint, bigint, bigint, text, text, text, text) IS
	'changes the named options of a tag';

CREATE OR REPLACE FUNCTION @extschema@.segid_drop(
	tag text, if_exists boolean DEFAULT false, force boolean DEFAULT false
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_drop(text, boolean, boolean) IS
	'drops a tag and keeps its mark';

CREATE OR REPLACE FUNCTION @extschema@.segid_grant(tag text, role text) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_grant(text, text) IS
	'lets a role, or public, draw from a tag';

CREATE OR REPLACE FUNCTION @extschema@.segid_revoke(tag text, role text) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_revoke(text, text) IS 'takes back segid_grant';

CREATE OR REPLACE FUNCTION @extschema@.segid_advance(tag text, past bigint) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_advance(text, bigint) IS
	'makes every later ID larger than past; '
	'outlasts a rollback once the tag''s mark is committed';

CREATE OR REPLACE FUNCTION @extschema@.segid_freeze(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_freeze(text) IS
	'stops a counter, or a tag, whose mark it returns; for a tag, not undone by rollback';

CREATE OR REPLACE FUNCTION @extschema@.segid_thaw(tag text) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_thaw(text) IS
	'lets a frozen tag or counter go on; for a tag, not undone by rollback';

CREATE OR REPLACE FUNCTION @extschema@.segid_forget(tag text) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_forget(text) IS
	'UNSAFE, for tests: erases a dropped tag''s mark, so that its IDs can be issued again';
