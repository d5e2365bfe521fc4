-- The trigger functions that guard the tables.

CREATE OR REPLACE FUNCTION segid.guard_mark() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_guard_mark' LANGUAGE C;
COMMENT ON FUNCTION segid.guard_mark IS
	'internal: keeps a mark from going down or away, and merges a repeated one upward';

CREATE OR REPLACE FUNCTION segid.mark_written() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_mark_written' LANGUAGE C;
COMMENT ON FUNCTION segid.mark_written IS
	'internal: discards the buffer of a mark that was restored, replicated or edited';

CREATE OR REPLACE FUNCTION segid.skip_repeated() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_skip_repeated' LANGUAGE C;
COMMENT ON FUNCTION segid.skip_repeated IS
	'internal: skips the insertion of a row whose primary key exists';

CREATE OR REPLACE FUNCTION segid.definition_written() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_definition_written' LANGUAGE C;
COMMENT ON FUNCTION segid.definition_written IS
	'internal: tells open connections of a changed definition or grant';

-- Lets a dump or a subscription insert a row of segid.nodes that is already there.
CREATE OR REPLACE FUNCTION segid.skip_repeated_node() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	-- Two servers with one number would issue the same IDs, so any other conflict stays an error.
	IF EXISTS (SELECT FROM segid.nodes n WHERE n.name = NEW.name AND n.node = NEW.node) THEN
		RETURN NULL;
	END IF;
	RETURN NEW;
END
$$;
COMMENT ON FUNCTION segid.skip_repeated_node IS
	'internal: skips the insertion of a registration that exists';

CREATE OR REPLACE FUNCTION segid.node_written() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_node_written' LANGUAGE C;
COMMENT ON FUNCTION segid.node_written IS
	'internal: has open connections check their node number again';

CREATE OR REPLACE FUNCTION segid.guard_truncate() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_guard_truncate' LANGUAGE C;
COMMENT ON FUNCTION segid.guard_truncate IS 'internal: refuses TRUNCATE, unless it is replicated';

CREATE OR REPLACE FUNCTION segid.guard_number() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_guard_number' LANGUAGE C;
COMMENT ON FUNCTION segid.guard_number IS
	'internal: keeps a count from going down or away, and merges a repeated one upward';

CREATE OR REPLACE FUNCTION segid.guard_key() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_guard_key' LANGUAGE C;
COMMENT ON FUNCTION segid.guard_key IS 'internal: keeps a prefix''s key from changing or going';

CREATE OR REPLACE FUNCTION segid.keep_secret(secrets regclass) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_keep_secret' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.keep_secret IS 'internal: closes a table of secrets to PUBLIC';

CREATE OR REPLACE FUNCTION segid.guard_drop() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'segid_guard_drop' LANGUAGE C;
COMMENT ON FUNCTION segid.guard_drop IS 'internal: keeps the keys from going with the extension';

CREATE OR REPLACE FUNCTION segid.load_library() RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_load_library' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION segid.load_library IS 'internal: loads the library, and returns false';
