-- An update script. make joins it from the files in src/sql/.

-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION segid UPDATE" to load this file. \quit

-- Whoever needs a lock that this script waits for would queue behind it, so it gives up early.
-- frame/end.sql puts the setting back for the rest of the caller's transaction.
SELECT pg_catalog.set_config('segid_script.lock_timeout',
	pg_catalog.current_setting('lock_timeout'), true);
SET LOCAL lock_timeout = '1s';


-- src/sql/frame/begin.sql
-- The start of every script: the schema, and a note of what exists already.

-- No name below may resolve to something that a user has put in the extension's schema.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Tables, views and internal functions live in schema segid, out of the way of ORMs that manage
-- public. The functions that users call live in the extension's schema.
DO $$
BEGIN
	IF to_regnamespace('segid') IS NULL THEN
		CREATE SCHEMA segid;
		COMMENT ON SCHEMA segid IS 'segid''s tables, views and internal functions';
	ELSIF EXISTS (
		-- Such an owner could swap the tables that segid writes with a superuser's rights, or
		-- overload its functions.
		SELECT FROM pg_shdepend o
		JOIN pg_roles r ON r.oid = o.refobjid AND NOT r.rolsuper
		WHERE o.deptype = 'o'
			AND o.dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND (o.classid, o.objid) IN (
				SELECT classid, objid FROM pg_depend
				WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, to_regnamespace('segid')))
		UNION ALL
		SELECT FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner AND NOT r.rolsuper
		WHERE n.nspname = 'segid'
	) THEN
		RAISE EXCEPTION 'schema "segid" and all that is in it must be owned by a superuser'
			USING ERRCODE = 'insufficient_privilege', HINT = CASE
				WHEN EXISTS (
					SELECT FROM pg_extension WHERE extname = 'segid' AND extconfig IS NOT NULL)
				THEN 'Move other roles'' objects out of that schema, and have a superuser own the '
					'schema and the extension''s objects.'
				ELSE 'Rename or drop that schema first.' END;
	END IF;
END
$$;

-- Fails while a library of an earlier release is running: it could not serve this version.
DO $$
BEGIN
	CREATE FUNCTION segid.script_check() RETURNS void
		AS 'MODULE_PATHNAME', 'segid_check_library' LANGUAGE C;
	PERFORM segid.script_check();
	DROP FUNCTION segid.script_check;
EXCEPTION WHEN undefined_function THEN
	RAISE EXCEPTION 'segid was upgraded while the server was running'
		USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Restart the server.',
			DETAIL = 'The library that is loaded is older than the extension''s files.';
END
$$;

-- The extension's members, and the triggers on its tables. frame/end.sql drops this view.
CREATE VIEW segid.script_objects AS
WITH members AS (
	SELECT d.classid, d.objid
	FROM pg_depend d JOIN pg_extension e ON (e.tableoid, e.oid) = (d.refclassid, d.refobjid)
	WHERE d.deptype = 'e' AND e.extname = 'segid'
), objects AS (
	SELECT * FROM members
	UNION ALL
	SELECT g.tableoid, g.oid
	FROM pg_trigger g JOIN members m ON (m.classid, m.objid) = ('pg_class'::regclass, g.tgrelid)
	WHERE NOT g.tgisinternal
)
SELECT classid, objid, key,
	key <> ALL (string_to_array(current_setting('segid_script.old_objects', true), ' ')) AS is_new
FROM objects, format('%s/%s', classid, objid) key;

-- In a setting, because a row in a table would reach the subscribers of FOR ALL TABLES.
SELECT set_config('segid_script.old_objects', string_agg(key, ' '), true) FROM segid.script_objects;

-- CREATE OR REPLACE VIEW, unless the view already has that definition. Replacing a view locks out
-- its readers, and pg_dump is one for as long as it runs if a user's view is built on that view.
-- frame/end.sql drops this procedure.
CREATE PROCEDURE segid.define_view(name text, query text)
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE VIEW segid.script_draft AS %s', query);
	IF pg_get_viewdef(to_regclass('segid.script_draft'))
		IS DISTINCT FROM pg_get_viewdef(to_regclass(name))
	THEN
		EXECUTE format('CREATE OR REPLACE VIEW %s AS %s', name, query);
	END IF;
	DROP VIEW segid.script_draft;
END
$$;


-- src/sql/1.1/update/renames.sql
-- Internal objects that 1.1 has under other names, or no longer needs.

DROP VIEW segid.room;
DROP FUNCTION segid.check_room, segid.column_facts, segid.doubt, segid.family, segid.lock_family,
	segid.not_past, segid.pin_mark, segid.raise_pinned_mark, segid.shape_conflicts, segid.survey;


-- src/sql/1.1/before/citus.sql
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


-- src/sql/1.1/before/counters.sql
-- Counters. src/store reads these columns by position.

CREATE TABLE segid.counter_definitions (
	counter text COLLATE "C" PRIMARY KEY
		CHECK (octet_length(counter) BETWEEN 1 AND 255 AND counter !~ '[\x01-\x1f\x7f]'),
	owner name NOT NULL,
	gapless boolean NOT NULL,
	reset text NOT NULL CHECK (reset IN ('never', 'hour', 'day', 'month', 'year')),
	time_zone text NOT NULL CHECK (octet_length(time_zone) <= 255),
	year_starts integer NOT NULL CHECK (year_starts BETWEEN 1 AND 12),
	start bigint NOT NULL CHECK (start >= 1),
	format text CHECK (octet_length(format) <= 255),
	description text
);
COMMENT ON TABLE segid.counter_definitions IS
	'counter definitions; change them with segid_create_counter and segid_drop';

CREATE TABLE segid.counter_numbers (
	counter text COLLATE "C" CHECK (octet_length(counter) BETWEEN 1 AND 255),
	scope text COLLATE "C" CHECK (octet_length(scope) <= 255),
	period text COLLATE "C" CHECK (octet_length(period) <= 16),
	last_number bigint NOT NULL CHECK (last_number >= 0),
	PRIMARY KEY (counter, scope, period)
) WITH (fillfactor = 70);
COMMENT ON TABLE segid.counter_numbers IS
	'how far each scope has counted in each period; a row outlives its counter and never goes down';

SELECT pg_catalog.pg_extension_config_dump('segid.counter_definitions', '');
SELECT pg_catalog.pg_extension_config_dump('segid.counter_numbers', '');


-- src/sql/1.1/before/epoch.sql
-- An epoch in milliseconds since 1970. An overload that took a plain bigint would make a call with
-- a quoted date ambiguous. This type counts as a date, among which timestamptz is preferred.

CREATE TYPE segid.epoch_ms;
CREATE FUNCTION segid.epoch_ms_in(cstring) RETURNS segid.epoch_ms
	AS 'int8in' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION segid.epoch_ms_out(segid.epoch_ms) RETURNS cstring
	AS 'int8out' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE TYPE segid.epoch_ms (
	INPUT = segid.epoch_ms_in, OUTPUT = segid.epoch_ms_out, LIKE = bigint, CATEGORY = 'D');
CREATE CAST (bigint AS segid.epoch_ms) WITHOUT FUNCTION AS IMPLICIT;

COMMENT ON TYPE segid.epoch_ms IS 'internal: lets segid_create_snowflake take a bigint epoch';
COMMENT ON FUNCTION segid.epoch_ms_in IS 'internal: reads segid.epoch_ms';
COMMENT ON FUNCTION segid.epoch_ms_out IS 'internal: writes segid.epoch_ms';
COMMENT ON CAST (bigint AS segid.epoch_ms) IS 'internal: takes a bigint as milliseconds';


-- src/sql/1.1/before/prefixes.sql
-- The prefixes of public IDs. src/store reads these columns by position.

CREATE TABLE segid.prefixes (
	prefix text COLLATE "C" PRIMARY KEY CHECK (prefix ~ '^[a-z]([a-z0-9_]{0,30}[a-z0-9])?$'),
	owner name NOT NULL
);
COMMENT ON TABLE segid.prefixes IS
	'the prefixes of public IDs; change them with segid_create_prefix and segid_drop';

CREATE TABLE segid.prefix_keys (
	prefix text COLLATE "C" PRIMARY KEY,
	key bytea NOT NULL CHECK (octet_length(key) IN (16, 24, 32))
);
COMMENT ON TABLE segid.prefix_keys IS
	'each prefix''s key; it outlives the prefix and never changes';

SELECT pg_catalog.pg_extension_config_dump('segid.prefixes', '');
SELECT pg_catalog.pg_extension_config_dump('segid.prefix_keys', '');


-- src/sql/1.1/before/sample.sql
-- The row type of the functions that add metrics: see code/45_metrics.sql.

CREATE TYPE segid.sample AS (name text, help text, labels text, value numeric);
COMMENT ON TYPE segid.sample IS 'internal: one line of segid_metrics';


-- src/sql/code/10_administration.sql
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

-- Checks EXECUTE on segid_create, so that one grant allows both kinds of tag.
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
	'makes every later ID larger than past, and releases a held tag; '
	'outlasts a rollback once the tag''s mark is committed';

CREATE OR REPLACE FUNCTION @extschema@.segid_freeze(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_freeze(text) IS
	'stops a tag from issuing and returns its mark; not undone by rollback';

CREATE OR REPLACE FUNCTION @extschema@.segid_thaw(tag text) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_thaw(text) IS
	'lets a frozen tag issue again; not undone by rollback';

CREATE OR REPLACE FUNCTION @extschema@.segid_forget(tag text) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_forget(text) IS
	'UNSAFE, for tests: erases a dropped tag''s mark, so that its IDs can be issued again';


-- src/sql/code/10_defaults.sql
-- Questions about column defaults and their types.

CREATE OR REPLACE FUNCTION segid.columns_of(
	wanted text, OUT tag text, OUT table_name regclass, OUT column_name name, OUT type_max bigint
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_list_columns' LANGUAGE C STABLE STRICT PARALLEL SAFE ROWS 1;
COMMENT ON FUNCTION segid.columns_of IS
	'internal: one tag''s rows of segid.columns, without reading every default';

CREATE OR REPLACE FUNCTION segid.type_max(type oid, modifier integer) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_largest_id' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION segid.type_max IS
	'internal: the largest ID that a type or domain holds; null unless it is a kind of number';

CREATE OR REPLACE FUNCTION segid.serial_name(relation regclass, attribute name) RETURNS text
	AS 'MODULE_PATHNAME', 'segid_serial_name' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.serial_name IS
	'internal: the name that the server would give the sequence of a serial column';


-- src/sql/code/10_drawing.sql
-- Drawing IDs.

CREATE OR REPLACE FUNCTION segid.next_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'segid_next_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION segid.next_support IS
	'internal: lets COPY batch rows whose default is segid_next';

-- COPY batches rows only if no default is volatile, so segid.next_support gives it this function in
-- place of segid_next. It is labelled STABLE although it draws. Its internal argument keeps it from
-- being called in SQL.
CREATE OR REPLACE FUNCTION segid.next_batched(text, internal) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_next_batched' LANGUAGE C STABLE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.next_batched IS 'internal: segid_next as COPY runs it';

CREATE OR REPLACE FUNCTION @extschema@.segid_next(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE SUPPORT segid.next_support;
COMMENT ON FUNCTION @extschema@.segid_next(text) IS 'the next ID of a tag';

CREATE OR REPLACE FUNCTION @extschema@.segid_current(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_current(text) IS
	'the last ID that this connection drew from a tag';

-- Returns a set of one row. For any other function, (f()).* makes one call per column, so first_id
-- and last_id would come from two blocks and enclose IDs that were given to someone else.
CREATE OR REPLACE FUNCTION @extschema@.segid_reserve(
	tag text, count bigint, OUT first_id bigint, OUT last_id bigint
) RETURNS SETOF record
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE ROWS 1;
COMMENT ON FUNCTION @extschema@.segid_reserve(text, bigint) IS
	'a contiguous block of IDs for an application to hand out';

CREATE OR REPLACE FUNCTION @extschema@.segid_decode(
	tag text, id bigint, OUT issued_at timestamptz, OUT node integer, OUT sequence integer
)
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.segid_decode(text, bigint) IS
	'the time, node and sequence in a snowflake ID';


-- src/sql/code/10_errors.sql
-- Raising errors from SQL.

CREATE OR REPLACE FUNCTION segid.refuse(code text, message text, detail text, hint text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF detail IS NULL THEN
		RAISE EXCEPTION USING ERRCODE = code, MESSAGE = message, HINT = hint;
	END IF;
	RAISE EXCEPTION USING ERRCODE = code, MESSAGE = message, DETAIL = detail, HINT = hint;
END
$$;
COMMENT ON FUNCTION segid.refuse IS 'internal: raises an error';

CREATE OR REPLACE FUNCTION segid.require_fresh_snapshots(caller text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT segid.refuse('invalid_transaction_state',
		format('%s cannot run in a %s transaction', caller, upper(level)),
		'It would miss the rows that were committed after the transaction began.',
			'Run it after BEGIN ISOLATION LEVEL READ COMMITTED.')
	FROM current_setting('transaction_isolation') level
	WHERE level IN ('repeatable read', 'serializable')
$$;
COMMENT ON FUNCTION segid.require_fresh_snapshots IS
	'internal: refuses an isolation level that hides committed rows';


-- src/sql/code/10_guards.sql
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


-- src/sql/code/10_inspection.sql
-- What the library tells SQL about shared memory, marks and rights.

CREATE OR REPLACE FUNCTION segid.buffers(
	OUT tag text,
	OUT current_first bigint, OUT current_last bigint, OUT current_remaining bigint,
	OUT next_first bigint, OUT next_last bigint, OUT next_remaining bigint,
	OUT last_taken bigint, OUT current_step bigint, OUT rate double precision, OUT failing boolean,
	OUT priming boolean,
	OUT issued bigint, OUT wasted bigint, OUT claims bigint, OUT claim_failures bigint,
	OUT waits bigint, OUT wait_ms double precision, OUT timeouts bigint,
	OUT claim_p50_ms double precision, OUT claim_p99_ms double precision,
	OUT last_error text, OUT last_error_at timestamptz
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_buffers' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.buffers IS
	'internal: the tags of this database that are in shared memory';

CREATE OR REPLACE FUNCTION segid.buffer_of(
	wanted text,
	OUT tag text,
	OUT current_first bigint, OUT current_last bigint, OUT current_remaining bigint,
	OUT next_first bigint, OUT next_last bigint, OUT next_remaining bigint,
	OUT last_taken bigint, OUT current_step bigint, OUT rate double precision, OUT failing boolean,
	OUT priming boolean,
	OUT issued bigint, OUT wasted bigint, OUT claims bigint, OUT claim_failures bigint,
	OUT waits bigint, OUT wait_ms double precision, OUT timeouts bigint,
	OUT claim_p50_ms double precision, OUT claim_p99_ms double precision,
	OUT last_error text, OUT last_error_at timestamptz
)
	AS 'MODULE_PATHNAME', 'segid_buffer_of' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.buffer_of IS 'internal: one tag''s row of segid.buffers, or null';

CREATE OR REPLACE FUNCTION segid.slices_of(
	wanted text,
	OUT tag text, OUT pid integer, OUT first_id bigint, OUT last_id bigint, OUT remaining bigint
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_slices_of' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION segid.slices_of IS 'internal: one tag''s rows of segid.slices';

CREATE OR REPLACE FUNCTION segid.slices(
	OUT tag text, OUT pid integer, OUT first_id bigint, OUT last_id bigint, OUT remaining bigint
)
	RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_slices' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.slices IS 'internal: the IDs that backends hold';

CREATE OR REPLACE FUNCTION segid.recent_claims(
	OUT tag text, OUT claimed_at timestamptz, OUT first_id bigint, OUT last_id bigint,
	OUT duration_ms double precision
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_recent_claims' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.recent_claims IS
	'internal: this database''s share of the server''s latest claims';

CREATE OR REPLACE FUNCTION segid.memory(
	OUT entries bigint, OUT free_entries bigint, OUT entry_bytes bigint
)
	AS 'MODULE_PATHNAME', 'segid_memory' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.memory IS
	'internal: shared memory entries in use and free, in the whole server';

CREATE OR REPLACE FUNCTION segid.shortages(
	OUT used_bytes bigint, OUT evicted_in_use bigint, OUT evicted_at timestamptz,
	OUT slots integer, OUT slot_reserved boolean, OUT slot_awaited_at timestamptz
)
	AS 'MODULE_PATHNAME', 'segid_shortages' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.shortages IS
	'internal: the whole server''s use of shared memory and worker slots';

CREATE OR REPLACE FUNCTION segid.state(tag text) RETURNS text
	AS 'MODULE_PATHNAME', 'segid_state' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.state IS 'internal: a tag''s state, as segid.status shows it';

CREATE OR REPLACE FUNCTION segid.obstacles(tag text) RETURNS text[]
	AS 'MODULE_PATHNAME', 'segid_obstacle_codes' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.obstacles IS
	'internal: the codes of all that would make a tag''s draws or claims fail';

CREATE OR REPLACE FUNCTION segid.blocking_pid(tag text) RETURNS integer
	AS 'MODULE_PATHNAME', 'segid_blocking_pid' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.blocking_pid IS
	'internal: the process whose lock made a tag''s last claim fail, if any';

CREATE OR REPLACE FUNCTION segid.mark_lineage(mark segid.marks, OUT change text, OUT held boolean)
	AS 'MODULE_PATHNAME', 'segid_mark_lineage' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION segid.mark_lineage IS
	'internal: whether a mark has moved since its last claim, and whether that holds it';

CREATE OR REPLACE FUNCTION segid.subscribed() RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_subscribed' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION segid.subscribed IS
	'internal: whether segid.marks is in an enabled subscription';

CREATE OR REPLACE FUNCTION segid.node_number() RETURNS integer
	AS 'MODULE_PATHNAME', 'segid_node_number' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION segid.node_number IS 'internal: the number that segid.node gives, if any';

CREATE OR REPLACE FUNCTION segid.tags_in(expression pg_node_tree, OUT tag text, OUT direct boolean)
RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_tags_in' LANGUAGE C STABLE STRICT PARALLEL SAFE ROWS 1;
COMMENT ON FUNCTION segid.tags_in IS 'internal: the tags that a stored expression draws from';

CREATE OR REPLACE FUNCTION segid.administers(tag text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_administers' LANGUAGE C STABLE STRICT;
COMMENT ON FUNCTION segid.administers IS 'internal: whether the current user may change a tag';

CREATE OR REPLACE FUNCTION segid.may_draw(tag text, role oid) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_may_draw' LANGUAGE C STABLE STRICT;
COMMENT ON FUNCTION segid.may_draw IS 'internal: whether a role may draw from a tag';

CREATE OR REPLACE FUNCTION segid.may_become(role oid) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_may_become' LANGUAGE C STABLE STRICT;
COMMENT ON FUNCTION segid.may_become IS 'internal: whether the current user may SET ROLE to a role';

CREATE OR REPLACE FUNCTION segid.fence_is_intact(tag text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_fence_is_intact' LANGUAGE C STABLE STRICT;
COMMENT ON FUNCTION segid.fence_is_intact IS
	'internal: whether the fence has every claim that was made for a tag';

CREATE OR REPLACE FUNCTION segid.fence_is_misplaced() RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_fence_is_misplaced' LANGUAGE C STABLE;
COMMENT ON FUNCTION segid.fence_is_misplaced IS
	'internal: whether segid.fence_directory is inside the data directory';

CREATE OR REPLACE FUNCTION segid.fence_is_lost(tag text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_fence_is_lost' LANGUAGE C STABLE STRICT;
COMMENT ON FUNCTION segid.fence_is_lost IS
	'internal: whether a mark was fenced, and its fence file cannot be read';

CREATE OR REPLACE FUNCTION segid.node_rival(tag text) RETURNS text
	AS 'MODULE_PATHNAME', 'segid_node_rival' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.node_rival IS
	'internal: a name in segid.nodes that could have this database''s node number for a tag';

CREATE OR REPLACE FUNCTION segid.has_private_ids(tag text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_has_private_ids' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.has_private_ids IS
	'internal: whether this transaction made a tag and holds IDs of it, which no view shows';

CREATE OR REPLACE FUNCTION segid.integer_max(type regtype) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE type WHEN 'smallint'::regtype THEN 32767 WHEN 'integer'::regtype THEN 2147483647
	WHEN 'bigint'::regtype THEN 9223372036854775807 END;
COMMENT ON FUNCTION segid.integer_max IS
	'internal: the largest value of an integer type; null for any other type';

CREATE OR REPLACE FUNCTION segid.require_tag(tag text) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_require_tag' LANGUAGE C STABLE STRICT;
COMMENT ON FUNCTION segid.require_tag IS 'internal: refuses a name that is no tag''s';


-- src/sql/code/10_nodes.sql
-- Snowflake node numbers, as an authority gives them out.

-- Gives a server's name the lowest free node number, or the one that it has already, and records
-- which database issues the tag under that name. It runs as its owner: the right to call it is the
-- only check. Servers of other releases call it, so its arguments and result must not change.
CREATE OR REPLACE FUNCTION @extschema@.segid_register_node(
	name text, node_bits integer DEFAULT 10, tag text DEFAULT NULL, holder text DEFAULT NULL
) RETURNS integer
LANGUAGE plpgsql VOLATILE SECURITY DEFINER PARALLEL UNSAFE
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	wanted ALIAS FOR $1;
	known segid.nodes;
	own segid.tags;
	own_node integer;
	complaint text;
BEGIN
	SELECT format('%s is %s bytes long, and must be 1 to 255', argument, bytes) INTO complaint
	FROM (VALUES ('name', coalesce(octet_length(wanted), 0)), ('tag', octet_length(tag)),
		('holder', octet_length(holder))) a (argument, bytes)
	WHERE bytes NOT BETWEEN 1 AND 255;
	IF FOUND THEN
		RAISE EXCEPTION USING ERRCODE = 'invalid_parameter_value', MESSAGE = complaint;
	END IF;
	IF node_bits BETWEEN 1 AND 16 IS NOT TRUE THEN
		RAISE EXCEPTION 'node_bits is %, and must be from 1 to 16', node_bits
			USING ERRCODE = 'invalid_parameter_value';
	END IF;

	LOCK TABLE segid.nodes IN SHARE ROW EXCLUSIVE MODE;

	-- This database may issue the tag too.
	SELECT * INTO own FROM segid.tags t WHERE t.tag = $3 AND t.node_bits > 0;
	IF own.upstream IS NOT NULL THEN
		RAISE EXCEPTION 'tag "%" gets its node number from server "%" here, '
			'so this database cannot give one', tag, own.upstream
			USING ERRCODE = 'object_not_in_prerequisite_state',
				HINT = 'Give all servers that one authority.';
	END IF;
	own_node := CASE WHEN own.tag IS NOT NULL THEN segid.node_number() END;

	SELECT * INTO known FROM segid.nodes n WHERE n.name = wanted;
	IF NOT FOUND THEN
		INSERT INTO segid.nodes (name, node)
		SELECT wanted, min(c.node) FROM (SELECT 0 UNION ALL SELECT own_node + 1
			UNION ALL SELECT n.node + 1 FROM segid.nodes n) c (node)
		WHERE c.node IS DISTINCT FROM own_node AND NOT EXISTS (
			SELECT FROM segid.nodes n WHERE n.node = c.node)
		RETURNING * INTO known;
	END IF;

	IF known.node >= 1 << node_bits THEN
		RAISE EXCEPTION 'no node number of % bits is left for "%"', node_bits, wanted
			USING ERRCODE = 'sequence_generator_limit_exceeded',
				HINT = 'Delete the rows of retired servers from segid.nodes.';
	END IF;
	IF known.node = own_node THEN
		RAISE EXCEPTION 'node number % belongs to "%", and is also this database''s segid.node',
			known.node, wanted
			USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Set segid.node to what '
				'segid_register_node returns for a name of the authority''s own.';
	END IF;
	IF known.holders ->> tag <> holder THEN
		RAISE EXCEPTION 'another database issues tag "%" under the name "%"', tag, wanted
			USING ERRCODE = 'object_not_in_prerequisite_state',
				HINT = format('Give each server its own cluster_name. If the other is gone for '
					'good, run UPDATE segid.nodes SET holders = ''{}'' WHERE name = %L.', wanted);
	END IF;

	-- It writes even when nothing changes, since a commit with no WAL does not wait for the
	-- standby.
	UPDATE segid.nodes n
	SET holders = CASE WHEN tag IS NULL OR holder IS NULL THEN n.holders
		ELSE n.holders || jsonb_build_object(tag, holder) END
	WHERE n.name = wanted;
	RETURN known.node;
END
$$;
COMMENT ON FUNCTION @extschema@.segid_register_node(text, integer, text, text) IS
	'on an authority: the snowflake node number for a server''s name, the same each time';


-- src/sql/code/10_numbers.sql
-- Scrambled and readable numbers.

CREATE OR REPLACE FUNCTION @extschema@.segid_scramble(
	id bigint, key bytea, digits integer DEFAULT 12, tweak bytea DEFAULT ''
)
	RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION @extschema@.segid_scramble(bigint, bytea, integer, bytea) IS
	'maps an ID one-to-one to an unguessable number of at most that many digits (FF1 with AES)';

CREATE OR REPLACE FUNCTION @extschema@.segid_unscramble(
	id bigint, key bytea, digits integer DEFAULT 12, tweak bytea DEFAULT ''
)
	RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION @extschema@.segid_unscramble(bigint, bytea, integer, bytea) IS
	'reverses segid_scramble, given the same key, digits and tweak';

CREATE OR REPLACE FUNCTION @extschema@.segid_format(
	id bigint, template text, at timestamptz DEFAULT pg_catalog.now(), time_zone text DEFAULT 'UTC'
)
	RETURNS text
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION @extschema@.segid_format(bigint, text, timestamptz, text) IS
	'writes an ID into a template such as SO-{YYYYMMDD}-{id:8}';


-- src/sql/code/10_providers.sql
-- How segid.health and segid_metrics find the functions that supply their rows.

-- Only members of the extension count, so that nobody can have the caller run other code.
CREATE OR REPLACE FUNCTION segid.providers(prefix text, row_type regtype) RETURNS SETOF regproc
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT p.oid::regproc
	FROM pg_extension e
	JOIN pg_depend d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
	JOIN pg_proc p ON (p.tableoid, p.oid) = (d.classid, d.objid)
	WHERE e.extname = 'segid' AND p.pronamespace = 'segid'::regnamespace
		AND starts_with(p.proname, prefix) AND p.pronargs = 0 AND p.prorettype = row_type
	ORDER BY p.proname
$$;
COMMENT ON FUNCTION segid.providers IS
	'internal: the extension''s functions segid.PREFIX...() that return a type';


-- src/sql/code/10_public_ids.sql
-- Public IDs.

-- Checks EXECUTE on segid_create, so that one grant covers both.
CREATE OR REPLACE FUNCTION @extschema@.segid_create_prefix(
	prefix text, key bytea DEFAULT NULL, if_not_exists boolean DEFAULT false
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_create_prefix(text, bytea, boolean) IS
	'creates a prefix for public IDs, with a random key unless it is given one';

CREATE OR REPLACE FUNCTION @extschema@.segid_public(prefix text, id bigint) RETURNS text
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION @extschema@.segid_public(text, bigint) IS
	'an ID as text that hides its size and order, such as ord_7k3m9q2xw4hb5c';

CREATE OR REPLACE FUNCTION @extschema@.segid_parse(prefix text, public_id text) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION @extschema@.segid_parse(text, text) IS
	'reverses segid_public; null for anything that is not an ID with that prefix';


-- src/sql/code/10_sequences.sql
-- Sequences served by segid: the functions written in C.

-- Labelled STABLE although it draws. Its internal argument keeps it from being called in SQL.
CREATE OR REPLACE FUNCTION segid.nextval_batched(regclass, internal) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_nextval_batched' LANGUAGE C STABLE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.nextval_batched IS 'internal: segid_nextval as COPY runs it';

CREATE OR REPLACE FUNCTION segid.nextval_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'segid_nextval_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION segid.nextval_support IS
	'internal: lets COPY batch rows whose default is segid_nextval';

CREATE OR REPLACE FUNCTION @extschema@.segid_nextval(sequence regclass) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE SUPPORT segid.nextval_support;
COMMENT ON FUNCTION @extschema@.segid_nextval(regclass) IS 'the next value of a sequence';

CREATE OR REPLACE FUNCTION @extschema@.segid_nextval(sequence regclass, identity text)
RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE SUPPORT segid.nextval_support;
COMMENT ON FUNCTION @extschema@.segid_nextval(regclass, text) IS
	'the default that segid_attach gives an identity column';

CREATE OR REPLACE FUNCTION @extschema@.segid_currval(sequence regclass) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_currval(regclass) IS
	'the last value that this connection drew from a sequence with segid_nextval';

-- "root" is the table whose identity the column has or had; it may be a partitioned table above.
CREATE OR REPLACE FUNCTION segid.sequence_uses(
	relation regclass,
	OUT column_name name, OUT sequence regclass, OUT served boolean, OUT identity text,
	OUT root regclass, OUT direct boolean
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_sequence_uses' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION segid.sequence_uses IS
	'internal: a table''s identity columns, and the calls of nextval and segid_nextval in defaults';

CREATE OR REPLACE FUNCTION segid.sequence_tables(sequence regclass) RETURNS SETOF regclass
	AS 'MODULE_PATHNAME', 'segid_tables_of_sequence'
	LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION segid.sequence_tables IS 'internal: the tables that may draw from a sequence';

-- "reached" is the last value issued, or one before the next if none has been.
CREATE OR REPLACE FUNCTION segid.sequence_state(
	sequence regclass,
	OUT reached bigint, OUT buffered bigint, OUT rate double precision, OUT issued bigint,
	OUT wasted bigint, OUT claims bigint, OUT waits bigint, OUT wait_seconds double precision,
	OUT timeouts bigint, OUT foreign_draws bigint, OUT contended boolean
)
	AS 'MODULE_PATHNAME', 'segid_sequence_state' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.sequence_state IS
	'internal: how far a sequence has got; null if it is locked, or the caller may not know';

CREATE OR REPLACE FUNCTION segid.convert_default(
	relation regclass, attribute name, attach boolean, dry_run boolean
) RETURNS text
	AS 'MODULE_PATHNAME', 'segid_convert_default' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.convert_default IS
	'internal: switches a default between nextval and segid_nextval, or returns why not';

CREATE OR REPLACE FUNCTION segid.convert_identity(
	relation regclass, attribute name, attach boolean, dry_run boolean
) RETURNS text
	AS 'MODULE_PATHNAME', 'segid_convert_identity' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.convert_identity IS
	'internal: switches a column between an identity and segid_nextval, or returns why not';


-- src/sql/code/15_citus_nodes.sql
-- What the rest of the SQL asks about Citus. Its catalogs are named only in PL/pgSQL, behind
-- segid.citus_group(), so that nothing looks for them on other servers.

CREATE OR REPLACE FUNCTION segid.citus_group() RETURNS integer
	AS 'MODULE_PATHNAME', 'segid_citus_state' LANGUAGE C STABLE;
COMMENT ON FUNCTION segid.citus_group IS
	'internal: this node''s group, 0 for the coordinator; null outside a cluster with workers';

-- Group g issues the IDs above g << 48, as it does for a bigserial.
CREATE OR REPLACE FUNCTION segid.citus_range(node_group integer, OUT after bigint, OUT last bigint)
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT node_group::bigint << 48, (node_group::bigint << 48) + ((1::bigint << 48) - 1)
$$;
COMMENT ON FUNCTION segid.citus_range IS 'internal: the IDs that a node group issues';

CREATE OR REPLACE FUNCTION segid.citus_tables() RETURNS SETOF regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF segid.citus_group() IS NOT NULL THEN
		RETURN QUERY SELECT logicalrelid FROM pg_dist_partition;
	END IF;
END
$$;
COMMENT ON FUNCTION segid.citus_tables IS 'internal: the tables whose rows Citus keeps in shards';

-- Runs a query on each worker, as the caller and outside this transaction.
CREATE OR REPLACE FUNCTION segid.citus_ask(
	query text, OUT node text, OUT failure text, OUT answer jsonb
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF segid.citus_group() = 0 AND NOT pg_is_in_recovery() THEN
		RETURN QUERY SELECT format('%s:%s', nodename, nodeport),
			CASE WHEN NOT success THEN result END, CASE WHEN success THEN result::jsonb END
		FROM run_command_on_workers(
			format('SELECT coalesce(jsonb_agg(q), ''[]'') FROM (%s) q', query));
	END IF;
END
$$;
COMMENT ON FUNCTION segid.citus_ask IS
	'internal: on a Citus coordinator, each worker''s rows for a query, or its error';

CREATE OR REPLACE FUNCTION segid.citus_check_single_copy(relation oid) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM segid.refuse('feature_not_supported',
		format('cannot add a column that draws IDs to %s', relation::regclass),
		'Citus keeps copies of its rows, and each would get other IDs.',
		'Call undistribute_table, add the column, and distribute the table again.')
	FROM pg_dist_partition p
	WHERE p.logicalrelid = relation AND (p.repmodel = 't' OR EXISTS (
		SELECT FROM pg_dist_shard s JOIN pg_dist_placement USING (shardid)
		WHERE s.logicalrelid = relation GROUP BY shardid HAVING count(*) > 1));
END
$$;
COMMENT ON FUNCTION segid.citus_check_single_copy IS
	'internal: refuses a table that Citus replicates';

CREATE OR REPLACE FUNCTION segid.require_coordinator(caller text) RETURNS void
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT segid.refuse('object_not_in_prerequisite_state',
		format('%s cannot run on a Citus worker', caller), NULL, 'Run it on the coordinator.')
	WHERE segid.citus_group() > 0
$$;
COMMENT ON FUNCTION segid.require_coordinator IS 'internal: refuses a Citus worker';

CREATE OR REPLACE FUNCTION segid.citus_warn_of_copies(sequences regclass[]) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	sequence regclass;
BEGIN
	IF segid.citus_group() IS NULL THEN
		RETURN;
	END IF;
	FOR sequence IN
		SELECT objid FROM pg_dist_object
		WHERE classid = 'pg_class'::regclass AND objid = ANY (sequences)
	LOOP
		RAISE WARNING 'each Citus worker has had a copy of sequence %', sequence
			USING DETAIL = 'The workers go on above the IDs that are in the rows.',
				HINT = 'If one has handed out higher IDs, run segid_advance on it.';
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.citus_warn_of_copies IS
	'internal: tells the caller of segid_adopt that the workers'' sequences were not read';


-- src/sql/code/20_overview.sql
-- Each tag's definition, mark and buffer, which the views, the health checks and the metrics read.
-- Whether a tag can issue is decided in C: see src/store/obstacle.h.

CREATE OR REPLACE VIEW segid.overview AS
SELECT t.tag,
	CASE WHEN t.mode = 'snowflake' THEN 'snowflake'
		WHEN t.upstream IS NOT NULL THEN 'upstream'
		WHEN t.nodes > 1 THEN 'striped'
		ELSE 'segment' END AS mode,
	segid.state(t.tag) COLLATE "default" AS state,
	m.max_id, p.reached, t.start, t.max_value, t.step, b.current_step,
	CASE WHEN t.mode = 'segment' THEN least(
		coalesce(b.current_remaining + b.next_remaining, 0), greatest(t.max_value - p.reached, 0))
	END AS remaining,
	b.next_last IS NOT NULL AS next_ready,
	coalesce(b.rate, 0) AS rate, b.priming,
	coalesce(l.change, m.restored) AS restored,
	m.upstream_behind, w.node_count,
	w.node_count = 1 AND t.upstream IS NULL AS single_writer,
	'subscribed' = ANY (segid.obstacles(t.tag)) AS subscribed,
	'no_node' = ANY (segid.obstacles(t.tag)) AS needs_node,
	-- Naming the table here also makes the wait for its lock obey lock_timeout.
	CASE WHEN EXISTS (SELECT FROM segid.nodes) THEN segid.node_rival(t.tag) END AS rival,
	(p.reached >> (t.node_bits + t.sequence_bits)) / 1000.0
		- extract(epoch FROM statement_timestamp() - t.epoch) AS seconds_ahead,
	segid.obstacles(t.tag) AS obstacles,
	CASE WHEN m.shape IS NOT NULL THEN coalesce(b.last_taken, m.max_id) END AS last_issued
FROM segid.tags t
LEFT JOIN segid.marks m USING (tag)
CROSS JOIN LATERAL segid.buffer_of(t.tag) b
CROSS JOIN LATERAL segid.mark_lineage(m) l
CROSS JOIN LATERAL (SELECT coalesce(1 << t.node_bits, t.nodes) AS node_count) w
-- How far the tag has got in ID space. A snowflake tag moves with the clock.
CROSS JOIN LATERAL (
	SELECT greatest(coalesce(b.last_taken, m.max_id), t.start - 1,
		CASE WHEN t.mode = 'snowflake' THEN least(t.max_value,
			floor(greatest(extract(epoch FROM statement_timestamp() - t.epoch), 0) * 1000)
				* (1::bigint << (t.node_bits + t.sequence_bits)))::bigint
		END) AS reached
) p;
COMMENT ON VIEW segid.overview IS 'internal: each tag''s definition, mark and buffer side by side';


-- src/sql/code/30_columns.sql
-- Which columns draw from which tags.

CALL segid.define_view('segid.columns', $view$
WITH RECURSIVE users AS (
	SELECT classid, objid FROM pg_catalog.pg_depend
	WHERE refclassid = 'pg_catalog.pg_proc'::regclass
		AND refobjid = '@extschema@.segid_next(text)'::regprocedure
), defaults AS (
	SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.atttypmod, d.adbin AS expression
	FROM pg_catalog.pg_attrdef d
	JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attnum) = (d.adrelid, d.adnum)
	WHERE d.oid IN (SELECT objid FROM users WHERE classid = 'pg_catalog.pg_attrdef'::regclass)
	UNION ALL
	SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.atttypmod, y.typdefaultbin
	FROM pg_catalog.pg_type y
	JOIN pg_catalog.pg_attribute a ON a.atttypid = y.oid AND NOT a.atthasdef
	JOIN pg_catalog.pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'f')
	WHERE y.oid IN (SELECT objid FROM users WHERE classid = 'pg_catalog.pg_type'::regclass)
), typed AS (
	-- Looks through domains to the base type.
	SELECT attrelid, attname, expression, atttypid AS type, atttypmod AS typmod FROM defaults
	UNION ALL
	SELECT attrelid, attname, expression, y.typbasetype, y.typtypmod
	FROM typed JOIN pg_catalog.pg_type y ON y.oid = typed.type AND y.typtype = 'd'
)
SELECT u.tag COLLATE "C" AS tag, typed.attrelid::regclass AS table_name,
	typed.attname AS column_name,
	CASE WHEN NOT u.direct THEN NULL
		WHEN typed.type <> 'numeric'::regtype THEN segid.integer_max(typed.type)
		WHEN typed.typmod < 0 THEN 9223372036854775807
		ELSE least(9223372036854775807,
			trunc(10::numeric ^ greatest(((typed.typmod - 4) >> 16)
				- ((((typed.typmod - 4) & 2047) # 1024) - 1024), 0)) - 1)::bigint
	END AS type_max
FROM typed
JOIN pg_catalog.pg_type y ON y.oid = typed.type AND y.typtype <> 'd'
CROSS JOIN LATERAL segid.tags_in(typed.expression) u
ORDER BY 1, typed.attrelid::regclass::text, 3
$view$);
COMMENT ON VIEW segid.columns IS 'one row per column whose default draws from a tag; '
	'type_max is null unless it stores the ID as a number';

-- Adds the children of each table, since a row that gets a parent's default may be stored in a
-- child that has none.
CREATE OR REPLACE VIEW segid.column_tables AS
WITH RECURSIVE tree AS (
	SELECT tag, table_name::oid AS relation, column_name, type_max FROM segid.columns
	UNION
	SELECT tag, i.inhrelid, column_name, type_max
	FROM tree JOIN pg_catalog.pg_inherits i ON i.inhparent = tree.relation
)
SELECT * FROM tree;
COMMENT ON VIEW segid.column_tables IS
	'internal: segid.columns, with every partition and child table';

-- Adds the columns that hold copies of the IDs, through any chain of foreign keys.
CREATE OR REPLACE VIEW segid.id_places AS
WITH RECURSIVE places AS (
	SELECT tag, table_name::oid AS relation, column_name, type_max, true AS draws
	FROM segid.columns WHERE type_max IS NOT NULL
	UNION
	SELECT p.tag, k.relation, k.column_name, k.type_max, false
	FROM places p
	JOIN (
		SELECT c.confrelid AS target, t.attname AS target_column, c.conrelid AS relation,
			a.attname AS column_name, segid.type_max(a.atttypid, a.atttypmod) AS type_max
		FROM pg_catalog.pg_constraint c
		CROSS JOIN LATERAL unnest(c.conkey, c.confkey) pair (place, target_place)
		JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attnum) = (c.conrelid, pair.place)
		JOIN pg_catalog.pg_attribute t ON (t.attrelid, t.attnum) = (c.confrelid, pair.target_place)
		WHERE c.contype = 'f'
	) k ON (k.target, k.target_column) = (p.relation, p.column_name)
)
SELECT tag, relation::regclass AS table_name, column_name, type_max, draws FROM places;
COMMENT ON VIEW segid.id_places IS 'internal: every column that must hold a tag''s IDs';


-- src/sql/code/30_counters.sql
-- Counters: creating one, drawing from it, and seeing how far it has got.

-- Checks EXECUTE on segid_create, so that one grant covers both.
CREATE OR REPLACE FUNCTION @extschema@.segid_create_counter(
	counter text,
	gapless boolean DEFAULT false,
	reset text DEFAULT 'never',
	time_zone text DEFAULT 'UTC',
	year_starts integer DEFAULT 1,
	start bigint DEFAULT 1,
	format text DEFAULT NULL,
	description text DEFAULT NULL,
	if_not_exists boolean DEFAULT false
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_create_counter(
	text, boolean, text, text, integer, bigint, text, text, boolean)
	IS 'creates a counter, which counts separately in each scope and period';

-- Each of the next three takes its scope as text, as an integer or as a uuid. None is STRICT, since
-- a null scope must be an error and not a null number.

CREATE OR REPLACE FUNCTION @extschema@.segid_number(
	counter text, scope text DEFAULT '', at timestamptz DEFAULT pg_catalog.now()
) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_number(text, text, timestamptz) IS
	'the next number of a counter';

CREATE OR REPLACE FUNCTION @extschema@.segid_number(
	counter text, scope bigint, at timestamptz DEFAULT pg_catalog.now()
) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_number(text, bigint, timestamptz) IS
	'the next number of a counter, in an integer scope';

CREATE OR REPLACE FUNCTION @extschema@.segid_number(
	counter text, scope uuid, at timestamptz DEFAULT pg_catalog.now()
) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_number(text, uuid, timestamptz) IS
	'the next number of a counter, in a uuid scope';

CREATE OR REPLACE FUNCTION @extschema@.segid_label(
	counter text, scope text DEFAULT '', at timestamptz DEFAULT pg_catalog.now()
) RETURNS text
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_label(text, text, timestamptz) IS
	'the next number of a counter, in its format';

CREATE OR REPLACE FUNCTION @extschema@.segid_label(
	counter text, scope bigint, at timestamptz DEFAULT pg_catalog.now()
) RETURNS text
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_label(text, bigint, timestamptz) IS
	'the next number of a counter, in its format, in an integer scope';

CREATE OR REPLACE FUNCTION @extschema@.segid_label(
	counter text, scope uuid, at timestamptz DEFAULT pg_catalog.now()
) RETURNS text
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_label(text, uuid, timestamptz) IS
	'the next number of a counter, in its format, in a uuid scope';

CREATE OR REPLACE FUNCTION @extschema@.segid_advance_counter(
	counter text, past bigint, scope text DEFAULT '', at timestamptz DEFAULT pg_catalog.now()
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_advance_counter(text, bigint, text, timestamptz) IS
	'makes every later number larger than past';

CREATE OR REPLACE FUNCTION @extschema@.segid_advance_counter(
	counter text, past bigint, scope bigint, at timestamptz DEFAULT pg_catalog.now()
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_advance_counter(text, bigint, bigint, timestamptz) IS
	'makes every later number larger than past, in an integer scope';

CREATE OR REPLACE FUNCTION @extschema@.segid_advance_counter(
	counter text, past bigint, scope uuid, at timestamptz DEFAULT pg_catalog.now()
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_advance_counter(text, bigint, uuid, timestamptz) IS
	'makes every later number larger than past, in a uuid scope';

CREATE OR REPLACE FUNCTION segid.last_number(
	counter text, scope text, period text, stored bigint, writer xid, place tid
) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_last_number' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.last_number IS
	'internal: a stored count, corrected by what is counted in memory';

-- The barrier keeps a reader's own functions from seeing the rows of other counters.
CREATE OR REPLACE VIEW segid.counters WITH (security_barrier) AS
SELECT n.counter, n.scope, n.period,
	segid.last_number(n.counter, n.scope, n.period, n.last_number, n.xmin, n.ctid) AS last_number
FROM segid.counter_definitions d
JOIN segid.counter_numbers n USING (counter)
WHERE segid.administers(d.counter) AND n.last_number > 0;
COMMENT ON VIEW segid.counters IS
	'one row per scope and period in use, of the counters that the reader administers';


-- src/sql/code/30_numbered_columns.sql
-- Columns that a counter fills.
--
-- All that segid knows of one is in its triggers, so it follows renames, partitions, dumps and
-- drops. src/api/numbering.c describes them.

CREATE OR REPLACE FUNCTION segid.number_row() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_number_row' LANGUAGE C;
COMMENT ON FUNCTION segid.number_row IS 'internal: numbers a new row, and guards its number';

CREATE OR REPLACE FUNCTION segid.number_row_at_commit() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_number_row_at_commit' LANGUAGE C;
COMMENT ON FUNCTION segid.number_row_at_commit IS
	'internal: numbers a row as its transaction commits';

CREATE OR REPLACE FUNCTION segid.column_numbers(
	relation regclass, attribute name, OUT scope text, OUT period text, OUT number bigint
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_column_numbers' LANGUAGE C STABLE STRICT ROWS 10000;
COMMENT ON FUNCTION segid.column_numbers IS 'internal: the numbers in a numbered column';

CREATE OR REPLACE FUNCTION segid.start_above(
	counter text, scopes text[], periods text[], numbers bigint[]
) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_start_above' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.start_above IS 'internal: moves many scopes past numbers that are in use';

CALL segid.define_view('segid.numbered_columns', $view$
SELECT g.tgrelid::regclass AS table_name, c.names[1] AS column_name,
	convert_from(substr(g.tgargs, 1, a.counter_end - 1), getdatabaseencoding()) AS counter,
	CASE WHEN o.has_scope THEN c.names[2] END AS scope_column,
	CASE WHEN o.has_time THEN c.names[2 + o.has_scope::integer] END AS time_column,
	o.at_commit
FROM pg_trigger g,
	LATERAL (SELECT position('\x00'::bytea IN g.tgargs)) a (counter_end),
	LATERAL (
		SELECT position('scope' IN words) > 0, position('time' IN words) > 0,
			position('at_commit' IN words) > 0
		FROM encode(substr(g.tgargs, a.counter_end), 'escape') words
	) o (has_scope, has_time, at_commit),
	LATERAL (
		SELECT array_agg(t.attname ORDER BY k.place)
		FROM unnest(g.tgattr) WITH ORDINALITY k (attnum, place)
		JOIN pg_attribute t ON (t.attrelid, t.attnum) = (g.tgrelid, k.attnum)
	) c (names)
WHERE g.tgfoid = 'segid.number_row'::regproc AND g.tgparentid = 0 AND g.tgnargs > 0
$view$);
COMMENT ON VIEW segid.numbered_columns IS 'one row per column that segid_number_column has set up';


-- src/sql/code/30_sequences.sql
-- The views of sequences.

-- "attached" is true if every column that draws from the sequence does so through segid.
CREATE OR REPLACE VIEW segid.sequence_overview AS
SELECT s.seqrelid::regclass AS sequence, s.seqtypid::regtype AS type, s.seqcycle AS cycles,
	s.seqincrement AS increment, s.seqmax AS max_value,
	u.served > 0 AND u.native = 0 AS attached, u.served, u.native, u.narrowest,
	t.*,
	CASE WHEN s.seqincrement < 0
		THEN (s.seqstart::numeric - t.reached) / nullif(s.seqstart::numeric - s.seqmin, 0)
		ELSE (t.reached - l.base + 1) / nullif(l.last_value - l.base + 1, 0) END AS used,
	l.last_value::bigint, u.table_name, u.column_name
FROM pg_catalog.pg_sequence s
JOIN pg_catalog.pg_class c ON c.oid = s.seqrelid AND c.relpersistence <> 't'
CROSS JOIN LATERAL segid.sequence_state(s.seqrelid) t
CROSS JOIN LATERAL (
	SELECT count(*) FILTER (WHERE u.served) AS served,
		count(*) FILTER (WHERE NOT u.served) AS native,
		min(w.type_max) AS narrowest,
		(array_agg(r ORDER BY w.type_max, a.attinhcount, r))[1] AS table_name,
		(array_agg(u.column_name ORDER BY w.type_max, a.attinhcount, r))[1] AS column_name
	FROM segid.sequence_tables(s.seqrelid) r
	JOIN LATERAL segid.sequence_uses(r) u ON u.sequence = s.seqrelid
	CROSS JOIN LATERAL (
		SELECT attinhcount, atttypid, atttypmod FROM pg_catalog.pg_attribute
		WHERE (attrelid, attname) = (r, u.column_name) OFFSET 0
	) a
	CROSS JOIN LATERAL (
		SELECT CASE WHEN u.direct THEN segid.type_max(a.atttypid, a.atttypmod) END AS type_max) w
) u
CROSS JOIN LATERAL (
	SELECT least(s.seqstart, greatest(s.seqmin, 1))::numeric AS base,
		least(s.seqmax, u.narrowest)::numeric AS last_value
) l;
COMMENT ON VIEW segid.sequence_overview IS
	'internal: each sequence''s definition, columns and buffer side by side';

CALL segid.define_view('segid.sequences', $view$
SELECT sequence, attached, buffered AS remaining,
	round(rate::numeric, CASE WHEN rate < 99.95 THEN 1 ELSE 0 END) AS rate,
	CASE WHEN used IS NOT NULL THEN trunc(100 * least(1, greatest(used, 0)), 2) END AS used_percent,
	foreign_draws
FROM segid.sequence_overview
ORDER BY sequence::text COLLATE "C"
$view$);
COMMENT ON VIEW segid.sequences IS
	'one row per sequence: whether segid serves it, and how much of its range is used';


-- src/sql/code/30_views.sql
-- The views of tags, buffers and claims.

CALL segid.define_view('segid.status', $view$
SELECT tag, mode, state, max_id,
	CASE WHEN mode <> 'snowflake' THEN step END AS step,
	CASE WHEN mode <> 'snowflake' THEN current_step END AS current_step,
	remaining,
	CASE WHEN mode <> 'snowflake' THEN next_ready END AS next_ready,
	round(rate::numeric, CASE WHEN rate < 99.95 THEN 1 ELSE 0 END) AS rate,
	-- Under 1000 hours, it is no wider than its heading.
	CASE WHEN remaining < rate * 3600 * 1000 THEN make_interval(secs => floor(remaining / rate)) END
		AS time_left,
	trunc(100 * least(1, (reached - start + 1)::numeric / (max_value - start + 1)),
		2) AS used_percent,
	last_issued
FROM segid.overview
ORDER BY tag
$view$);
COMMENT ON VIEW segid.status IS
	'one row per tag: its state, its buffered IDs and how long they will last';

CALL segid.define_view('segid.segments', $view$
SELECT s.*
FROM (
	SELECT b.tag, r.role, NULL::integer AS pid, r.first_id, r.last_id, r.remaining
	FROM segid.buffers() b,
		LATERAL (VALUES
			('current', b.current_first, b.current_last, b.current_remaining),
			('next', b.next_first, b.next_last, b.next_remaining)) r (role, first_id, last_id,
				remaining)
	WHERE r.last_id IS NOT NULL AND r.remaining IS DISTINCT FROM 0
	UNION ALL
	SELECT tag, 'backend', pid, first_id, last_id, remaining FROM segid.slices()
) s
JOIN segid.tags t USING (tag)
ORDER BY t.tag, s.last_id, s.role
$view$);
COMMENT ON VIEW segid.segments IS 'one row per range of IDs that is claimed and not yet used up';

CALL segid.define_view('segid.stats', $view$
SELECT t.tag,
	coalesce(b.issued, 0) AS issued,
	coalesce(b.wasted, 0) AS wasted,
	coalesce(b.claims, 0) AS claims,
	coalesce(b.claim_failures, 0) AS claim_failures,
	coalesce(b.waits, 0) AS waits,
	round(coalesce(b.wait_ms, 0)::numeric, 1) AS wait_ms,
	coalesce(b.timeouts, 0) AS timeouts,
	round(b.claim_p50_ms::numeric, 2) AS claim_p50_ms,
	round(b.claim_p99_ms::numeric, 2) AS claim_p99_ms,
	b.last_error,
	date_trunc('second', b.last_error_at) AS last_error_at
FROM segid.tags t LEFT JOIN segid.buffers() b USING (tag)
ORDER BY t.tag
$view$);
COMMENT ON VIEW segid.stats IS 'one row per tag: counters since the server started';

CALL segid.define_view('segid.claims', $view$
SELECT tag, claimed_at, first_id, last_id, round(duration_ms::numeric, 2) AS duration_ms
FROM segid.recent_claims()
ORDER BY claimed_at, last_id
$view$);
COMMENT ON VIEW segid.claims IS 'one row per recent claim';


-- src/sql/code/35_horizons.sql
-- The horizon: the ID up to which a statement sees every row that will ever commit.

CREATE OR REPLACE FUNCTION @extschema@.segid_horizon(name text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_horizon_of_name' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.segid_horizon(text) IS
	'the ID of a tag or a sequence up to which this statement sees every row that will commit';

CREATE OR REPLACE FUNCTION @extschema@.segid_horizon(sequence regclass) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_horizon_of_sequence' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.segid_horizon(regclass) IS
	'the value of a sequence up to which this statement sees every row that will commit';

CREATE OR REPLACE FUNCTION segid.horizon_state(
	tag text, sequence regclass,
	OUT horizon bigint, OUT last_issued bigint, OUT pid integer, OUT since timestamptz,
	OUT old_prepared boolean, OUT polled boolean
)
	AS 'MODULE_PATHNAME', 'segid_horizon_state' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.horizon_state IS
	'internal: the horizon of a tag or of a sequence, and who holds it back; null if it has none';

-- A sequence is listed if a default draws from it through segid, or an application has.
CREATE OR REPLACE VIEW segid.horizon_overview AS
SELECT n.name, h.horizon, h.last_issued, h.pid, h.polled,
	clock_timestamp() - CASE WHEN h.old_prepared
		THEN (SELECT min(prepared) FROM pg_catalog.pg_prepared_xacts) ELSE h.since END AS held_for
FROM (
	SELECT tag, tag, NULL::regclass FROM segid.tags
	UNION ALL
	SELECT sequence::text, NULL, sequence FROM segid.sequence_overview
	WHERE served > 0 OR issued > 0
) n (name, tag, sequence)
CROSS JOIN LATERAL segid.horizon_state(n.tag, n.sequence) h
WHERE h.horizon IS NOT NULL;
COMMENT ON VIEW segid.horizon_overview IS 'internal: segid.horizons, and which are in use';

CALL segid.define_view('segid.horizons', $view$
SELECT name, horizon, last_issued, pid, date_trunc('milliseconds', held_for) AS held_for
FROM segid.horizon_overview
ORDER BY name
$view$);
COMMENT ON VIEW segid.horizons IS
	'one row per tag and served sequence: its horizon, and the transaction that holds it back';


-- src/sql/code/40_capacity.sql
-- How many IDs each tag has left.

-- Finds each tag's last usable ID, which is max_value or the limit of its narrowest column, and how
-- much of the range is used. A column's range counts from zero, since an adopted tag starts
-- wherever its sequence had got to.
CREATE OR REPLACE VIEW segid.capacity AS
SELECT o.tag, l.last_id, c.table_name, c.column_name, n.type_max, n.draws,
	greatest(l.last_id - o.reached, 0) / t.nodes AS ids_left,
	CASE WHEN o.reached > l.last_id - t.nodes THEN 1
		WHEN c.type_max IS NOT NULL THEN o.reached::numeric / l.last_id
		ELSE (o.reached - t.start + 1)::numeric / (l.last_id - t.start + 1) END AS used,
	greatest(l.last_id - o.reached, 0) / CASE WHEN t.mode = 'snowflake' THEN
		1000 * (1::bigint << (t.node_bits + t.sequence_bits))
		ELSE nullif(o.rate::numeric, 0) * t.nodes END AS seconds_left
FROM segid.overview o
JOIN segid.tags t USING (tag)
LEFT JOIN (
	-- Only a column that is not inherited can be widened.
	SELECT DISTINCT ON (c.tag) c.*
	FROM segid.id_places c
	JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attname) = (c.table_name, c.column_name)
	WHERE c.type_max < 9223372036854775807
	ORDER BY c.tag, c.type_max, a.attinhcount, NOT c.draws, a.attrelid, a.attnum
) n USING (tag)
LEFT JOIN LATERAL (
	SELECT n.table_name, n.column_name, n.type_max WHERE n.type_max <= t.max_value) c ON true
CROSS JOIN LATERAL (SELECT least(t.max_value, n.type_max) AS last_id) l;
COMMENT ON VIEW segid.capacity IS
	'internal: how far each tag is from max_value, or from the end of the column that is named';


-- src/sql/code/40_health.sql
-- segid.health, and what its checks share. A check is a function segid.check_NAME() that returns
-- SETOF segid.problem. Checks are STABLE, so that they see marks and data in one snapshot, which is
-- older than the buffers that they read.

-- Builds the SQL in a problem's advice. A value that only a person can know is written as a psql
-- variable, so that the advice fails rather than run with a guess.
CREATE OR REPLACE FUNCTION segid.advice_call(function text, tag text, arguments text DEFAULT NULL)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 'SELECT @extschema@.' || function || '(' || quote_literal(tag)
	|| coalesce(', ' || arguments, '') || ');';
COMMENT ON FUNCTION segid.advice_call IS 'internal: the text of a call to a segid function';

CREATE OR REPLACE FUNCTION segid.roughly(seconds numeric) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN seconds < 120 THEN round(seconds)::text || ' s'
	WHEN seconds < 2 * 3600 THEN round(seconds / 60)::text || ' minutes'
	WHEN seconds < 2 * 86400 THEN round(seconds / 3600)::text || ' hours'
	WHEN seconds < 730 * 86400 THEN round(seconds / 86400)::text || ' days'
	ELSE round(seconds / (365.25 * 86400))::text || ' years' END;
COMMENT ON FUNCTION segid.roughly IS 'internal: a duration in one unit';

-- Runs every check, and turns a locked table into a problem of its own. Nested loops are off
-- because the planner cannot know how many rows the functions return, and one would take time
-- quadratic in the number of tags.
CREATE OR REPLACE FUNCTION segid.problems() RETURNS SETOF segid.problem
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' SET enable_nestloop = off
SET jit = off
SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
	ignored text[];
BEGIN
	-- Loads the library, which defines the settings that the checks read.
	PERFORM segid.node_number();
	ignored := regexp_split_to_array(lower(current_setting('segid.health_ignore')), '[, \t]+');
	-- These two read none of segid's tables, so they work while one is locked.
	RETURN QUERY SELECT * FROM segid.check_guards() WHERE code <> ALL (ignored)
		UNION ALL SELECT * FROM segid.check_workers() WHERE code <> ALL (ignored);
	BEGIN
		RETURN QUERY EXECUTE (
			SELECT string_agg(format('SELECT * FROM %s() WHERE code <> ALL ($1)', f),
				' UNION ALL ')
			FROM segid.providers('check_', 'segid.problem') f
			WHERE f NOT IN ('segid.check_guards'::regproc, 'segid.check_workers'::regproc))
		USING ignored;
	EXCEPTION WHEN lock_not_available THEN
		RETURN QUERY SELECT NULL, 'critical',
			'a table in schema segid is locked, so claims may fail and the tags were not checked',
			'SELECT pg_terminate_backend(pid, '
				'5000) FROM pg_locks l JOIN pg_database d ON d.oid = l.database'
			' WHERE datname = current_database() AND mode = ''AccessExclusiveLock'''
			' AND relation IN (SELECT oid FROM pg_class WHERE '
				'relnamespace = ''segid''::regnamespace) GROUP BY pid;',
			'catalog_locked'
		WHERE 'catalog_locked' <> ALL (ignored);
	END;
END
$$;
COMMENT ON FUNCTION segid.problems IS 'internal: runs every health check';

CALL segid.define_view('segid.health', $view$
SELECT tag COLLATE "C" AS tag, severity, problem, advice, code
FROM segid.problems()
ORDER BY severity, 1 NULLS FIRST, code, problem
$view$);
COMMENT ON VIEW segid.health IS
	'one row per problem, with the SQL that mends it; empty when all is well';


-- src/sql/code/45_metrics.sql
-- Metrics. monitoring/queries.yaml gives the same ones to postgres_exporter.

-- Escapes non-ASCII bytes in a SQL_ASCII database. They may not be UTF-8, and one such byte would
-- spoil a whole scrape.
CREATE OR REPLACE FUNCTION segid.label(value text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN getdatabaseencoding() = 'SQL_ASCII' THEN
	encode(convert_to(value, 'SQL_ASCII'), 'escape') ELSE value END;
COMMENT ON FUNCTION segid.label IS 'internal: a name as the value of a label';

CREATE OR REPLACE FUNCTION segid.label_pair(label text, value text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN label || '="' || replace(replace(replace(coalesce(segid.label(value), ''), E'\\', E'\\\\'),
	'"', E'\\"'), E'\n', E'\\n') || '"';
COMMENT ON FUNCTION segid.label_pair IS 'internal: a label in Prometheus''s text format';

-- Returns no rows while one of segid's tables is locked, so that the scrape goes on and reports the
-- lock from segid.health.
CREATE OR REPLACE FUNCTION segid.tag_metrics() RETURNS SETOF segid.tag_metric
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' SET enable_nestloop = off
SET jit = off AS $$
BEGIN
	RETURN QUERY
		SELECT o.tag COLLATE "default", o.mode, o.state, s.issued, s.wasted, s.claims,
			s.claim_failures,
			s.waits, (s.wait_ms / 1000)::double precision, s.timeouts,
			(s.claim_p50_ms / 1000)::double precision, (s.claim_p99_ms / 1000)::double precision,
			o.max_id, CASE WHEN o.mode <> 'snowflake' THEN coalesce(o.current_step, o.step) END,
				o.remaining,
			CASE WHEN o.mode <> 'snowflake' THEN r.ids_left END, r.used::double precision
		FROM segid.overview o JOIN segid.stats s USING (tag) JOIN segid.capacity r USING (tag);
EXCEPTION WHEN lock_not_available THEN
	RETURN;
END
$$;
COMMENT ON FUNCTION segid.tag_metrics IS
	'internal: the metrics of each tag, for segid_metrics and postgres_exporter';

-- Runs each function segid.metrics_NAME() that returns SETOF segid.sample. A sample's name lacks
-- the prefix segid_, and ends in "total" if it is a counter. Its labels are results of
-- segid.label_pair joined by commas, or null. As above, a locked table must not fail the scrape.
CREATE OR REPLACE FUNCTION segid.samples() RETURNS SETOF segid.sample
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' SET jit = off AS $$
DECLARE
	provider regproc;
BEGIN
	FOR provider IN SELECT segid.providers('metrics_', 'segid.sample') LOOP
		BEGIN
			RETURN QUERY EXECUTE format('SELECT * FROM %s()', provider);
		EXCEPTION WHEN lock_not_available THEN
			NULL;
		END;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.samples IS 'internal: the metrics other than those of tags and health';

CREATE OR REPLACE FUNCTION segid.metrics_database() RETURNS SETOF segid.sample
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT 'database_info', 'Always 1, with the version of the extension.',
		segid.label_pair('version', extversion), 1
	FROM pg_extension WHERE extname = 'segid'
$$;
COMMENT ON FUNCTION segid.metrics_database IS 'internal: the metric that every database has';

-- Gathers all samples, and prints those of each name under one HELP and TYPE line. At most max_tags
-- tags have lines of their own: the unhealthy ones, and then the busiest. The counters and the
-- problems of the rest are summed under an empty label, which no tag can have. Any other metric
-- keeps its max_tags highest values.
CREATE OR REPLACE FUNCTION @extschema@.segid_metrics(max_tags integer) RETURNS text
LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1
SET jit = off SET enable_nestloop = off AS $$
	SELECT segid.refuse('invalid_parameter_value',
		format('max_tags is %s, and must be 0 or more', max_tags), NULL, 'Null means all tags.')
	WHERE max_tags < 0;

	WITH health AS MATERIALIZED (
		SELECT tag COLLATE "default", code, severity FROM segid.health
	), measured AS MATERIALIZED (
		SELECT * FROM segid.tag_metrics()
	), shown AS MATERIALIZED (
		SELECT tag
		FROM (SELECT tag, min(severity) AS severity FROM health WHERE tag <> '' GROUP BY tag) h
		FULL JOIN measured m USING (tag)
		ORDER BY h.severity, m.ids_issued_total DESC, tag COLLATE "C"
		LIMIT max_tags
	), rest AS MATERIALIZED (
		SELECT * FROM measured m WHERE NOT EXISTS (SELECT FROM shown s WHERE s.tag = m.tag)
	), numbers (label, numbers) AS (
		SELECT segid.label_pair('tag', m.tag), to_jsonb(m) - '{tag,mode,state}'::text[]
		FROM measured m JOIN shown USING (tag)
		UNION ALL
		SELECT 'tag=""', to_jsonb(totals) FROM (
			SELECT sum(ids_issued_total) AS ids_issued_total,
				sum(ids_wasted_total) AS ids_wasted_total, sum(claims_total) AS claims_total,
				sum(claim_failures_total) AS claim_failures_total, sum(waits_total) AS waits_total,
				sum(wait_seconds_total) AS wait_seconds_total, sum(timeouts_total) AS timeouts_total
			FROM rest) totals
	), provided AS MATERIALIZED (
		SELECT * FROM segid.samples()
	), samples (name, labels, value) AS (
		SELECT name, labels, value::text
		FROM (
			SELECT *, row_number() OVER (PARTITION BY name ORDER BY value DESC, labels) AS place
			FROM provided WHERE value IS NOT NULL) ranked
		WHERE place <= greatest(max_tags, 1) OR max_tags IS NULL
		UNION ALL
		SELECT 'health_problems',
			format('%s,code="%s",severity="%s"', segid.label_pair('tag', s.tag), code, severity),
			count(*)::text
		FROM health h LEFT JOIN shown s ON s.tag = h.tag GROUP BY s.tag, code, severity
		UNION ALL
		SELECT 'tag_info',
			format('%s,mode="%s",state="%s"', segid.label_pair('tag', s.tag), mode, state),
			count(*)::text
		FROM measured m LEFT JOIN shown s ON s.tag = m.tag GROUP BY s.tag, mode, state
		UNION ALL
		SELECT key, label, value FROM numbers, jsonb_each_text(numbers) WHERE value IS NOT NULL
	), families AS (
		SELECT name, string_agg(
			format(E'segid_%s{%s%s} %s\n', name,
				(SELECT segid.label_pair('datname', current_database())), ',' || labels, value),
			'' ORDER BY labels COLLATE "C") AS lines
		FROM samples GROUP BY name
	), helps (name, help) AS (
		SELECT name, min(help) FROM provided GROUP BY name
		UNION ALL
		VALUES ('health_problems', 'Rows in segid.health.'),
			('tag_info', 'Always 1, with the mode and state of the tag.')
		UNION ALL
		SELECT attname::text, col_description(attrelid, attnum) FROM pg_attribute
		WHERE attrelid = 'segid.tag_metric'::regclass
	)
	SELECT string_agg(format(E'# HELP segid_%1$s %2$s\n# TYPE segid_%1$s %3$s\n%4$s',
		name, help, CASE WHEN name LIKE '%total' THEN 'counter' ELSE 'gauge' END, lines), ''
			ORDER BY name COLLATE "C")
	FROM families JOIN helps USING (name)
$$;
COMMENT ON FUNCTION @extschema@.segid_metrics(integer) IS
	'this database''s metrics, with lines for at most max_tags tags and totals for the rest';

CREATE OR REPLACE FUNCTION @extschema@.segid_metrics() RETURNS text
LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
	SELECT @extschema@.segid_metrics(NULL::integer)
$$;
COMMENT ON FUNCTION @extschema@.segid_metrics() IS
	'this database''s metrics, in Prometheus''s text format';


-- src/sql/code/50_check_capacity.sql
-- Health check: tags that are running out of IDs.

-- Grades a counting tag by the share of its range that is used, and a snowflake tag by the time
-- left.
CREATE OR REPLACE FUNCTION segid.check_capacity() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH graded AS MATERIALIZED (
		SELECT r.*, t.mode, t.max_value, t.node_bits,
			CASE WHEN t.mode = 'snowflake' THEN
					CASE WHEN seconds_left < 90 * 86400 THEN 'critical'
						WHEN seconds_left < 730 * 86400 THEN 'warning' END
				-- The rate alone decides nothing, or every bulk load would raise an alarm.
				WHEN used >= 0.95 OR used >= 0.75 AND seconds_left < 86400 THEN 'critical'
				WHEN used >= 0.75 OR used >= 0.5 AND seconds_left < 30 * 86400 THEN 'warning'
			END AS severity
		FROM segid.capacity r JOIN segid.tags t USING (tag)
	)
	SELECT tag, severity,
		CASE WHEN ids_left = 0 THEN 'it has no IDs left'
			WHEN mode = 'snowflake' THEN
				format('its epoch has %s left', segid.roughly(seconds_left))
			ELSE format('it is %s%% used, with %s IDs left%s', trunc(100 * used), ids_left,
				' (' || segid.roughly(seconds_left) || ' at the current rate)') END
		|| CASE WHEN table_name IS NULL THEN format(': max_value is %s', last_id)
			ELSE format(': %s.%I holds at most %s', table_name, column_name, last_id) END,
		CASE WHEN table_name IS NOT NULL THEN
				concat_ws(' ',
					format('ALTER TABLE %s ALTER %I TYPE bigint%s;', table_name, column_name,
						-- A default that came from a domain would go with the type.
						(SELECT format(', ALTER %I SET DEFAULT %s(%L)', attname,
							'@extschema@.segid_next', tag)
						FROM pg_attribute
						WHERE (attrelid, attname) = (table_name, column_name) AND NOT atthasdef
							AND draws)),
					CASE WHEN max_value = last_id THEN segid.advice_call('segid_alter', tag,
						'max_value => 9223372036854775807') END,
					'-- locks and rewrites the table')
			WHEN max_value < 9223372036854775807 THEN
				segid.advice_call('segid_alter', tag,
					'max_value => ' || coalesce(type_max, 9223372036854775807))
				|| ' -- only if no other server has the range above, '
					'and all that reads these IDs can hold larger ones'
			-- A counting tag can go on for long in the IDs that the epoch has left. A snowflake tag
			-- with a new epoch would repeat old IDs.
			WHEN mode = 'snowflake' AND ids_left > 0 THEN
				format('SELECT %s(:''new_tag'', start => :above_every_id, nodes => %s); '
					'%s -- point its users at the new tag in between',
					'@extschema@.segid_create', 1 << node_bits,
						segid.advice_call('segid_drop', tag))
			ELSE segid.advice_call('segid_drop', tag)
				|| ' -- once its users have a wider kind of key, such as uuid'
		END,
		CASE mode WHEN 'snowflake' THEN 'epoch_ending' ELSE 'running_out' END
	FROM graded
	WHERE severity IS NOT NULL
$$;
COMMENT ON FUNCTION segid.check_capacity IS
	'internal: tags that near max_value, the end of a column''s type or the end of their epoch';

-- Adoption gives a tag the limit of its column's type, and widening the column does not lift it.
CREATE OR REPLACE FUNCTION segid.check_limits() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT t.tag, 'warning',
		format('it stops at %s, though its columns hold up to %s', t.max_value, min(p.type_max)),
		segid.advice_call('segid_alter', t.tag, 'max_value => ' || min(p.type_max))
			|| ' -- unless another server has the range above',
		'narrower_than_column'
	FROM segid.tags t JOIN segid.id_places p USING (tag)
	WHERE t.max_value IN (segid.integer_max('smallint'), segid.integer_max('integer'))
	GROUP BY t.tag
	HAVING min(p.type_max) > t.max_value
$$;
COMMENT ON FUNCTION segid.check_limits IS 'internal: tags that are narrower than their columns';


-- src/sql/code/50_check_citus.sql
-- Health check: Citus workers that lack a tag or a prefix.

CREATE OR REPLACE FUNCTION segid.check_citus() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH nodes AS MATERIALIZED (
		SELECT * FROM segid.citus_ask('SELECT tag FROM segid.overview WHERE NOT obstacles '
			'&& ''{other_group}'' UNION ALL SELECT prefix FROM segid.prefixes')
	), needed (tag) AS (
		SELECT tag FROM segid.citus_tags JOIN segid.tags USING (tag) WHERE shared
		UNION SELECT prefix FROM segid.prefixes
		UNION SELECT tag FROM segid.columns JOIN segid.tags USING (tag)
		WHERE table_name IN (SELECT segid.citus_tables())
	), lacking AS (
		SELECT node, tag FROM nodes, needed WHERE failure IS NULL
		EXCEPT SELECT node, present ->> 'tag' FROM nodes, jsonb_array_elements(answer) present
	)
	SELECT tag, 'critical',
		format('Citus node %s lacks it, so statements that use it there fail',
			string_agg(node, ', ' ORDER BY node)),
		segid.advice_call('segid_distribute', tag), 'node_lacks_tag'
	FROM lacking WHERE segid.citus_group() = 0 GROUP BY tag
	UNION ALL
	SELECT NULL, 'warning', format('Citus node %s could not be checked: %s', node, failure),
		'SELECT * FROM citus_check_cluster_node_health();', 'node_unchecked'
	FROM nodes WHERE failure IS NOT NULL
$$;
COMMENT ON FUNCTION segid.check_citus IS 'internal: Citus workers that lack a tag or a prefix';


-- src/sql/code/50_check_claims.sql
-- Health check: claims that fail or are slow.

CREATE OR REPLACE FUNCTION segid.check_claims() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH buffers AS MATERIALIZED (SELECT * FROM segid.buffers())
	SELECT b.tag, 'critical',
		format('its claims fail or get no answer%s%s%s',
			', with ' || b.current_remaining + b.next_remaining || ' IDs buffered',
			(SELECT '; the worker waits for a synchronous standby' FROM pg_stat_activity
			WHERE backend_type = 'segid worker' AND datname = current_database()
				AND wait_event = 'SyncRep' LIMIT 1),
			'; last error, '
				|| segid.roughly(
					greatest(extract(epoch FROM clock_timestamp() - b.last_error_at), 0))
				|| ' ago: ' || b.last_error),
		-- The lock is looked up again, since the process may have gone and its number been reused.
		coalesce('SELECT pg_terminate_backend(pid, 5000) FROM pg_locks '
			'WHERE relation = ''segid.marks''::regclass AND pid = '
			|| segid.blocking_pid(b.tag) || ' LIMIT 1; ', '')
		|| segid.advice_call('segid_next', b.tag)
		|| ' -- tries again; if no ID is buffered, its error gives the remedy',
		'claims_failing'
	FROM buffers b JOIN segid.tags t USING (tag)
	-- Any other obstacle is the cause, and has a row of its own.
	WHERE b.failing AND segid.obstacles(b.tag) = '{claims_failing}'
	UNION ALL
	-- A slow claim harms nobody while a segment lasts ten times as long. The advice doubles that.
	SELECT t.tag, 'warning',
		format('claims take up to %s ms, and a segment lasts %s ms', round(b.claim_p99_ms),
			round(1000 * s.step / b.rate)),
		segid.advice_call('segid_alter', t.tag,
			format('step => %s, max_step => %s', s.wanted, greatest(s.wanted, t.max_step))),
		'claims_slow'
	FROM segid.tags t JOIN buffers b USING (tag)
	CROSS JOIN LATERAL (
		SELECT greatest(t.step, b.current_step) AS step,
			ceil(least(20 * b.rate * b.claim_p99_ms / 1000,
				(t.max_value - b.last_taken) / t.nodes / 100, 1000000000))::bigint AS wanted) s
	WHERE t.mode = 'segment' AND NOT b.failing AND s.wanted > 2 * s.step
		AND b.claim_p99_ms
			> (SELECT setting::numeric / 10 FROM pg_settings WHERE name = 'segid.claim_timeout')
$$;
COMMENT ON FUNCTION segid.check_claims IS
	'internal: tags whose claims fail, or are too slow for their step';


-- src/sql/code/50_check_data.sql
-- Health check: tags that would issue an ID that a column already holds.

CREATE OR REPLACE FUNCTION segid.bounded_read(
	relation regclass, column_name name, indexed boolean, after bigint, last bigint, nodes integer,
	node integer
) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_bounded_read' LANGUAGE C STABLE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.bounded_read IS
	'internal: the query of segid.id_ahead, run as the table''s owner';

-- Looks in one column for an ID that the tag has yet to issue. The planner settings rule out every
-- plan that would read the whole table. Returns null if it finds none, and also if the table is
-- locked or reading it fails: one role's table must not stop the checks for everyone.
CREATE OR REPLACE FUNCTION segid.id_ahead(
	relation regclass, column_name name, indexed boolean, after bigint, last bigint, nodes integer
) RETURNS bigint
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET lock_timeout = '1ms'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET enable_indexscan = on
SET enable_tidscan = on
SET max_parallel_workers_per_gather = 0 SET jit = off AS $$
DECLARE
	ahead bigint;
BEGIN
	ahead := segid.bounded_read(relation, column_name, indexed, after, last, nodes,
		coalesce(segid.node_number(), 0) % nodes);

	-- Rolling back frees the locks, which would otherwise fill the lock table and hold up DDL.
	RAISE no_data_found;
EXCEPTION WHEN OTHERS OR assert_failure THEN
	RETURN ahead;
END
$$;
COMMENT ON FUNCTION segid.id_ahead IS 'internal: a stored ID in a range that this server has yet '
	'to issue, if a bounded read finds one';

-- Says why a tag should not be advanced past a stored ID without a person's check. Anyone can make
-- a table whose default names a tag and put a huge ID in it, and a mark never goes down again.
CREATE OR REPLACE FUNCTION segid.reason_to_distrust(
	tag text, relation regclass, id bigint, type_max bigint
) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT CASE WHEN t.tag IS NOT NULL AND NOT segid.may_draw(t.tag, c.relowner) THEN
		'the table''s owner may not draw from the tag'
		WHEN id > r.mark AND id - r.mark > 0.9 * (r.ceiling - r.mark) THEN
			'that would use up over 90% of the IDs that are left' END
	FROM pg_class c
	LEFT JOIN segid.tags t ON t.tag = $1
	LEFT JOIN segid.marks m ON m.tag = $1
	CROSS JOIN LATERAL (SELECT greatest(m.max_id, t.start - 1, 0) AS mark,
		least(t.max_value, type_max) AS ceiling) r
	WHERE c.oid = coalesce(pg_partition_root(relation), relation)
$$;
COMMENT ON FUNCTION segid.reason_to_distrust IS
	'internal: why a person must check a stored ID before a tag goes past it, or null';

-- Reports each tag's highest stored ID that lies ahead of it, among the columns that the caller may
-- read.
CREATE OR REPLACE FUNCTION segid.check_data() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH readable AS MATERIALIZED (
		SELECT t.tag, t.nodes, t.max_value, o.reached, c.relation::regclass, c.column_name,
			c.type_max, i.indrelid IS NOT NULL AS indexed
		FROM segid.column_tables c
		JOIN segid.tags t USING (tag)
		JOIN segid.marks m USING (tag)
		JOIN segid.overview o USING (tag)
		JOIN pg_class r ON r.oid = c.relation
		JOIN pg_attribute a ON (a.attrelid, a.attname) = (c.relation, c.column_name)
		LEFT JOIN (
			SELECT DISTINCT i.indrelid, i.indkey[0] AS attnum
			FROM pg_index i JOIN pg_opclass p ON p.oid = i.indclass[0]
			JOIN pg_am am ON am.oid = p.opcmethod
			-- Options 0 and 3 are ASC and DESC with nulls where ORDER BY puts them.
			WHERE i.indisvalid AND i.indpred IS NULL AND i.indoption[0] IN (0, 3)
				AND am.amname = 'btree' AND p.opcdefault
		) i ON (i.indrelid, i.attnum) = (a.attrelid, a.attnum)
		-- In the other modes and states, the IDs ahead may be another server's.
		WHERE c.type_max IS NOT NULL AND o.mode IN ('segment', 'striped') AND NOT o.subscribed
			AND NOT o.needs_node
			AND o.state NOT IN ('frozen', 'held')
			-- A tag made in this transaction has its mark written at commit.
			AND NOT (m.shape IS NULL AND age(m.xmin) <= 0)
			AND r.relkind = 'r'
			AND (r.relpersistence = 'p' OR r.relpersistence = 'u' AND NOT pg_is_in_recovery())
			AND has_column_privilege(r.oid, a.attnum, 'SELECT')
	), found AS MATERIALIZED (
		SELECT *, segid.id_ahead(relation, column_name, indexed, reached, max_value, nodes) AS id
		FROM readable
	), highest AS MATERIALIZED (
		SELECT DISTINCT ON (tag) * FROM found WHERE id IS NOT NULL ORDER BY tag, id DESC, relation
	)
	SELECT tag, 'critical',
		format('it has reached %s, and %s.%I already holds %s', reached, relation, column_name, id),
		coalesce(
			segid.advice_call('segid_advance', tag, ':highest_real_id')
				|| ' -- if that ID is real, though '
				|| segid.reason_to_distrust(tag, relation, id, type_max)
				|| '; if not, remove the row or the default',
			segid.advice_call('segid_sync', tag)),
		'behind_data'
	FROM highest
$$;
COMMENT ON FUNCTION segid.check_data IS
	'internal: tags that would issue an ID that their column holds';


-- src/sql/code/50_check_guards.sql
-- Health check: triggers that are missing or disabled.

-- Compares the triggers on segid's tables with those that the scripts created.
CREATE OR REPLACE FUNCTION segid.check_guards() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT NULL, CASE WHEN bool_and(g.tgenabled = 'O') THEN 'warning' ELSE 'critical' END,
		format('the guards of %s are %s: %s', g.tgrelid::regclass,
			CASE WHEN bool_and(g.tgenabled = 'O') THEN 'off for replicated rows'
				ELSE 'disabled' END,
			string_agg(g.tgname, ', ' ORDER BY g.tgname)),
		format('ALTER TABLE %s %s;', g.tgrelid::regclass,
			string_agg(format('ENABLE ALWAYS TRIGGER %I', g.tgname), ', ' ORDER BY g.tgname)),
		'guard_disabled'
	FROM segid.guards() w
	JOIN pg_trigger g ON g.tgrelid = w.relation::regclass AND g.tgname = w.name
	WHERE g.tgenabled <> 'A'
	GROUP BY g.tgrelid
	UNION ALL
	SELECT NULL, 'critical', format('trigger %I on %s was dropped', w.name, w.relation),
		format('%s; ALTER TABLE %s ENABLE ALWAYS TRIGGER %I;', w.definition, w.relation, w.name),
			'guard_missing'
	FROM segid.guards() w
	WHERE NOT EXISTS (
		SELECT FROM pg_trigger g WHERE g.tgrelid = w.relation::regclass AND g.tgname = w.name)
$$;
COMMENT ON FUNCTION segid.check_guards IS 'internal: guards that are missing, or not ENABLE ALWAYS';


-- src/sql/code/50_check_names.sql
-- Health check: tags, counters and roles that are named and do not exist.

CREATE OR REPLACE FUNCTION segid.check_names() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH owned (tag, owner, is_tag) AS (
		SELECT tag, owner, true FROM segid.tags
		UNION ALL SELECT counter, owner, false FROM segid.counter_definitions
		UNION ALL SELECT prefix, owner, false FROM segid.prefixes
	)
	SELECT n.counter, 'critical',
		format('the counter does not exist, and %s.%I is numbered by it', n.table_name,
			n.column_name),
		segid.advice_call('segid_create_counter', n.counter, ':options')
			|| ' -- then call segid_number_column again', 'missing_counter'
	FROM segid.numbered_columns n
	WHERE NOT EXISTS (SELECT FROM segid.counter_definitions d WHERE d.counter = n.counter)
	UNION ALL
	SELECT c.tag, 'critical',
		format('it does not exist, and the default of %s%s draws from it',
			min(format('%s.%I', c.table_name, c.column_name)),
			' and ' || nullif(count(*) - 1, 0) || ' more'),
		segid.advice_call('segid_sync', c.tag) || ' -- or correct the default, if it is misspelled',
		'missing_tag'
	FROM segid.columns c
	WHERE NOT EXISTS (SELECT FROM segid.tags t WHERE t.tag = c.tag)
	GROUP BY c.tag
	UNION ALL
	SELECT t.tag,
		CASE WHEN NOT t.is_tag THEN 'warning'
			WHEN 'missing_owner' = ANY (segid.obstacles(t.tag)) THEN 'critical' ELSE 'warning' END,
		format('its owner, %I, does not exist; a new role of that name would own it', t.owner),
		segid.advice_call('segid_alter', t.tag, 'owner => current_user::text'), 'missing_owner'
	FROM owned t
	WHERE NOT EXISTS (SELECT FROM pg_roles r WHERE r.rolname = t.owner)
	UNION ALL
	SELECT g.tag, 'warning',
		format('it is granted to %I, which does not exist; '
			'a new role of that name could draw from it', g.role),
		segid.advice_call('segid_revoke', g.tag, quote_literal(g.role)), 'missing_grantee'
	FROM segid.grants g JOIN owned USING (tag)
	WHERE g.role <> 'public' AND NOT EXISTS (SELECT FROM pg_roles r WHERE r.rolname = g.role)
$$;
COMMENT ON FUNCTION segid.check_names IS
	'internal: tags, counters and roles that are named and do not exist';


-- src/sql/code/50_check_partitions.sql
-- Health check: tables that are partitioned by ID, and are about to run out of partitions.

-- A restart goes on above the mark, so that is what must stay below the last bound. The bounds are
-- printed without naming their table, which would lock it.
CREATE OR REPLACE FUNCTION segid.check_partitions() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH ranged AS MATERIALIZED (
		SELECT c.tag, c.relation, k.partdefid <> 0 AS has_default
		FROM segid.column_tables c
		JOIN pg_partitioned_table k ON k.partrelid = c.relation AND k.partstrat = 'r'
		JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.relation, k.partattrs[0])
			AND a.attname = c.column_name
		WHERE c.type_max IS NOT NULL
	), bounded AS MATERIALIZED (
		SELECT r.tag, r.relation::regclass, r.has_default,
			max(substring(b.bound FROM ' TO \(''?(-?[0-9]+)')::numeric) AS bound
		FROM ranged r
		JOIN pg_inherits i ON i.inhparent = r.relation
		JOIN pg_class p ON p.oid = i.inhrelid
		CROSS JOIN pg_get_expr(p.relpartbound, 0) b (bound)
		-- A partition that is divided again by ID ends where its parent says.
		WHERE r.relation NOT IN (
			SELECT inhrelid FROM pg_inherits JOIN ranged parent ON parent.relation = inhparent)
		GROUP BY r.tag, r.relation, r.has_default
		HAVING NOT bool_or(b.bound LIKE '% TO (MAXVALUE%')
	)
	SELECT o.tag, CASE WHEN o.reached + 1::numeric >= b.bound THEN 'critical' ELSE 'warning' END,
		format('%s goes on above %s, and the partitions of %s end at %s, so rows would %s',
			CASE WHEN o.reached + 1::numeric >= b.bound THEN 'it' ELSE 'after a restart it' END,
			greatest(o.max_id, o.reached), b.relation, b.bound,
			CASE WHEN b.has_default THEN 'land in the default partition' ELSE 'be refused' END),
		format('CREATE TABLE :"new_partition" PARTITION OF %s FOR VALUES FROM (%s) TO (%s); '
			'-- or make more ahead, or lower the tag''s max_step', b.relation, b.bound,
			least(2 * greatest(o.max_id, o.reached, b.bound), o.max_value)),
		'partitions_ending'
	FROM bounded b JOIN segid.overview o USING (tag)
	WHERE greatest(o.max_id, o.reached) + 1::numeric >= b.bound AND b.bound < o.max_value
$$;
COMMENT ON FUNCTION segid.check_partitions IS
	'internal: tags that a restart would take past a table''s last partition';


-- src/sql/code/50_check_publications.sql
-- Health check: IDs that are published without their marks.

-- Reads the catalogs directly, because pg_publication_tables would lock each table.
CREATE OR REPLACE FUNCTION segid.check_publications() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH published (publication, relation) AS (
		SELECT prpubid, prrelid FROM pg_publication_rel
		UNION
		SELECT n.pnpubid, r.oid FROM pg_publication_namespace n
		JOIN pg_class r ON r.relnamespace = n.pnnspid AND r.relkind IN ('r', 'p')
			AND r.relpersistence = 'p'
		UNION
		SELECT p.oid, r.oid FROM pg_publication p
		JOIN pg_class r ON p.puballtables AND r.relkind IN ('r', 'p') AND r.relpersistence = 'p'
	)
	SELECT NULL, 'warning',
		format('publication %I carries %s without %ssegid.marks, '
			'so a subscriber that takes over would repeat IDs',
			p.pubname, min(c.relation::regclass::text),
				CASE WHEN m.has_marks THEN 'the updates of ' END),
		CASE WHEN m.has_marks THEN
				format('ALTER PUBLICATION %I SET (publish = %L); '
					'-- this sends the updates of its other tables too', p.pubname,
					concat_ws(', ', 'insert, update', CASE WHEN p.pubdelete THEN 'delete' END,
						CASE WHEN p.pubtruncate THEN 'truncate' END))
			ELSE format('ALTER PUBLICATION %I ADD TABLE segid.marks; -- then refresh its '
				'subscriptions; not if they draw from these tags too', p.pubname)
		END,
		'marks_unpublished'
	FROM pg_publication p
	CROSS JOIN LATERAL (SELECT p.oid IN (
		SELECT publication FROM published WHERE relation = 'segid.marks'::regclass)) m (has_marks)
	JOIN published ON published.publication = p.oid
	JOIN segid.column_tables c USING (relation)
	JOIN segid.overview o USING (tag)
	WHERE o.single_writer AND p.pubinsert AND NOT (m.has_marks AND p.pubupdate)
		-- A table that also gets rows from elsewhere, without their marks, is shared between
		-- regions.
		AND (o.subscribed OR c.relation NOT IN (SELECT srrelid FROM pg_subscription_rel))
	GROUP BY p.pubname, p.pubdelete, p.pubtruncate, m.has_marks
$$;
COMMENT ON FUNCTION segid.check_publications IS
	'internal: publications that carry IDs without their marks';


-- src/sql/code/50_check_recovery.sql
-- Health check: what a restore or a failover has left, and the fence that guards against them.

-- One event gives one row of each code, however many tags it has touched.
CREATE OR REPLACE FUNCTION segid.check_recovery() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH tags AS MATERIALIZED (
		SELECT tag, max_id, restored, obstacles FROM segid.overview
	), touched AS MATERIALIZED (
		SELECT *, CASE WHEN obstacles && '{held,fence_unset}' THEN 'held'
			WHEN 'fence_lost' = ANY (obstacles) THEN 'fence_lost' ELSE 'restored' END AS code
		FROM tags
		-- A subscriber's marks always come from elsewhere. The others have rows of their own.
		WHERE (restored IS NOT NULL OR 'fence_lost' = ANY (obstacles))
			AND NOT obstacles && '{subscribed,frozen,upstream_behind}'
	), grouped AS (
		SELECT code, count(*) AS tags, min(tag) AS tag, min(max_id) AS mark, max(restored) AS event,
			every(segid.fence_is_intact(tag)) AS covered,
			bool_or('fence_unset' = ANY (obstacles)) AS unset
		FROM touched GROUP BY code
	)
	SELECT CASE tags WHEN 1 THEN tag END,
		CASE code WHEN 'restored' THEN 'warning' ELSE 'critical' END,
		CASE tags WHEN 1 THEN '' ELSE format('%s tags, such as "%s", have this: ', tags, tag) END
		|| CASE code
			WHEN 'held' THEN format('it is held%s after a %s, and issues nothing',
				CASE tags WHEN 1 THEN ' at ' || mark END, event)
			WHEN 'fence_lost' THEN 'its fence file is missing or damaged, so its claims fail'
			ELSE format('it goes on after a %s%s', event, CASE WHEN covered THEN ', above its fence'
				ELSE ', and would repeat any ID that was issued after the copy was made' END) END,
		CASE WHEN covered THEN 'SELECT * FROM @extschema@.segid_resume();'
			WHEN tags = 1 THEN segid.advice_call('segid_resume', tag, 'past => :highest_issued')
			ELSE 'SELECT * FROM @extschema@.segid_resume(margin => :ids_since_the_copy);' END
		|| CASE WHEN unset OR code = 'fence_lost'
				THEN ' -- only if the fence is lost; else mend segid.fence_directory'
			WHEN NOT covered THEN ' -- or nothing_lost => true, if no claim was lost' ELSE '' END,
		code
	FROM grouped
	UNION ALL
	SELECT NULL, 'critical',
		'segid.fence_directory is inside the data directory, so a restore would take it back too',
		'ALTER SYSTEM SET segid.fence_directory = :''folder''; SELECT pg_reload_conf(); '
			'-- first copy the files there; change it wherever else it is set',
		'fence_inside_data'
	WHERE segid.fence_is_misplaced()
$$;
COMMENT ON FUNCTION segid.check_recovery IS
	'internal: tags that are held or restored, and a fence that is lost or misplaced';


-- src/sql/code/50_check_sequences.sql
-- Health checks and metrics of sequences and horizons. The column "tag" has the sequence's name.

CREATE OR REPLACE FUNCTION segid.check_sequences() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH sequences AS MATERIALIZED (
		SELECT *, max_value = segid.integer_max(type) AS ends_with_type FROM segid.sequence_overview
	)
	SELECT sequence::text, p.severity, p.problem, p.advice, p.code
	FROM sequences
	CROSS JOIN LATERAL (SELECT format('ALTER SEQUENCE %s AS bigint%s;', sequence,
		CASE WHEN increment < 0 THEN ' NO MINVALUE' WHEN NOT ends_with_type THEN ' NO MAXVALUE' END)
	) a (widen)
	CROSS JOIN LATERAL (VALUES
		(used >= 0.75 AND NOT cycles, 'sequence_running_out',
			CASE WHEN used >= 0.95 THEN 'critical' ELSE 'warning' END,
			format('it is %s%% used: ', trunc(100 * least(used, 1))) || CASE
				WHEN increment < 0 THEN 'it nears its MINVALUE'
				WHEN narrowest <= max_value THEN
					format('%s.%s holds at most %s', table_name, quote_ident(column_name),
						narrowest)
				ELSE format('its MAXVALUE is %s', max_value) END,
			CASE WHEN increment > 0 AND narrowest <= max_value THEN
				format('ALTER TABLE %s ALTER %s TYPE bigint; ', table_name,
					quote_ident(column_name))
				|| widen || ' -- locks and rewrites the table'
			ELSE widen || ' -- unless another server has the range above' END),
		(served > 0 AND ends_with_type AND narrowest > max_value AND used < 0.75,
			'narrower_than_column', 'warning',
			format('it stops at %s, though its columns hold up to %s', max_value, narrowest),
			widen),
		-- A setval now and then costs nothing that anyone would notice.
		(issued > 0 AND contended AND foreign_draws >= 100, 'mixed_use', 'warning',
			format('nextval has drawn from it %s times between segid''s draws, so it is no faster '
				'than a plain sequence', foreign_draws),
			format('SELECT * FROM @extschema@.segid_attach(%L); '
				'-- and have applications call segid_nextval', sequence))
	) p (applies, code, severity, problem, advice)
	WHERE p.applies
$$;
COMMENT ON FUNCTION segid.check_sequences IS
	'internal: sequences that run out, are narrower than their columns, or are in mixed use';

-- Any long transaction holds a horizon back, which matters only where someone polls it.
CREATE OR REPLACE FUNCTION segid.check_horizons() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT name, 'warning',
		format('its horizon has been held at %s for %s, by %s', horizon,
			segid.roughly(extract(epoch FROM held_for)),
			coalesce('process ' || pid, 'a prepared transaction')),
		coalesce('SELECT pg_terminate_backend(' || pid || ', 5000); -- if it should not be open',
			'SELECT * FROM pg_prepared_xacts; -- then COMMIT PREPARED or ROLLBACK PREPARED'),
		'horizon_stuck'
	FROM segid.horizon_overview WHERE polled AND held_for > interval '1 minute'
$$;
COMMENT ON FUNCTION segid.check_horizons IS 'internal: polled horizons that do not move';

CREATE OR REPLACE FUNCTION segid.metrics_sequences() RETURNS SETOF segid.sample
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT m.name, m.help, segid.label_pair('sequence', s.sequence::text), m.value
	FROM segid.sequence_overview s, LATERAL (VALUES
		('sequence_used_ratio', 'Share of the range that is used, from 0 to 1.',
			CASE WHEN NOT cycles AND used IS NOT NULL
				THEN round(least(1, greatest(used, 0)), 9) END),
		('sequence_issued_total', 'Values that segid_nextval has returned.',
			CASE WHEN served > 0 OR issued > 0 THEN issued END),
		('sequence_waits_total', 'Calls that waited for a WAL flush.',
			CASE WHEN served > 0 OR issued > 0 THEN waits END),
		('sequence_foreign_draws_total', 'Times that something else moved the sequence.',
			CASE WHEN served > 0 OR issued > 0 THEN foreign_draws END)) m (name, help, value)
$$;
COMMENT ON FUNCTION segid.metrics_sequences IS 'internal: the metrics of each sequence';

-- Returns no rows while one of segid's tables is locked, so that a scrape goes on.
CREATE OR REPLACE FUNCTION segid.polled_horizons(OUT name text, OUT held_seconds numeric)
RETURNS SETOF record
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' AS $$
BEGIN
	RETURN QUERY SELECT h.name COLLATE "default", coalesce(extract(epoch FROM h.held_for), 0)
	FROM segid.horizon_overview h WHERE h.polled;
EXCEPTION WHEN lock_not_available THEN
	RETURN;
END
$$;
COMMENT ON FUNCTION segid.polled_horizons IS 'internal: how long each polled horizon has been held';

CREATE OR REPLACE FUNCTION segid.metrics_horizons() RETURNS SETOF segid.sample
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT 'horizon_held_seconds', 'How long a transaction has held a polled horizon back.',
		segid.label_pair('name', name), held_seconds
	FROM segid.polled_horizons()
$$;
COMMENT ON FUNCTION segid.metrics_horizons IS 'internal: the metrics of each polled horizon';


-- src/sql/code/50_check_states.sql
-- Health check: tags that cannot issue. It puts into words the codes of segid.obstacles.

CREATE OR REPLACE FUNCTION segid.check_states() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH stopped AS MATERIALIZED (
		SELECT * FROM segid.overview WHERE obstacles <> '{}'
	)
	SELECT o.tag, CASE p.code WHEN 'frozen' THEN 'warning' ELSE 'critical' END,
		p.problem, p.advice, p.code
	FROM stopped o
	JOIN segid.tags t USING (tag)
	LEFT JOIN segid.marks m USING (tag)
	CROSS JOIN LATERAL (SELECT segid.advice_call('segid_resume', o.tag, 'past => :highest_issued'),
		'ALTER SYSTEM SET segid.node = :''node''; SELECT pg_reload_conf();') a (resume, set_node)
	CROSS JOIN LATERAL (VALUES
		('no_mark', 'it has no mark, as after an unfinished restore, and issues nothing', resume),
		('frozen', format('it is frozen at %s, and issues nothing', o.max_id),
			segid.advice_call('segid_resume', o.tag, 'nothing_lost => true')
				|| ' -- only if no other server has taken it over'),
		('upstream_behind',
			format('its authority offered IDs at or below this server''s mark, %s, '
				'so it issues nothing', o.max_id),
			resume || ' -- on the authority first, above every shard''s mark; then here'),
		('wrong_shape',
			format('it has issued IDs as "%s", is now defined otherwise, and issues nothing',
				m.shape),
			segid.advice_call('segid_drop', o.tag, 'force => true')
				|| ' -- then create it as it was, and grant it again'),
		('other_group', 'it was not set up for this Citus node, and issues nothing',
			'SELECT * FROM @extschema@.segid_distribute(); -- on the coordinator'),
		('no_node',
			format('it needs a node number from 0 to %s, and segid.node gives %s', o.node_count - 1,
				coalesce(segid.node_number()::text, 'none')),
			set_node || ' -- a number that no other server has'),
		('node_shared',
			format('it could have the same node number here as on "%s", '
				'which got its number from this database, so it issues nothing', o.rival),
			CASE WHEN t.upstream IS NOT NULL
				THEN 'DELETE FROM segid.nodes; -- once no server uses a number from here'
				ELSE set_node || ' -- a number that segid_register_node gives this server' END),
		('missing_upstream',
			format('its upstream, server %s, does not exist', quote_ident(t.upstream)),
			format('CREATE SERVER %1$s FOREIGN DATA WRAPPER :"wrapper" '
				'OPTIONS (host :''host'', port :''port'', dbname :''dbname''); '
				'GRANT USAGE ON FOREIGN SERVER %1$s TO %2$I; '
				'CREATE USER MAPPING FOR %2$I SERVER %1$s '
				'OPTIONS (user :''user'', password :''password'');',
				quote_ident(t.upstream), t.owner)),
		('clock_behind',
			format('the clock is %s behind its last ID, so it issues nothing',
				segid.roughly(o.seconds_ahead)),
			segid.advice_call('segid_alter', o.tag, 'on_clock_rollback => ''continue''')
				|| ' -- unless it is the clock that is wrong now')
	) p (code, problem, advice)
	WHERE p.code = ANY (o.obstacles)
$$;
COMMENT ON FUNCTION segid.check_states IS 'internal: tags that cannot issue';


-- src/sql/code/50_check_workers.sql
-- Health check: what the whole server is short of: worker slots and shared memory.

-- With default settings, parallel queries can take every free slot. That is harmless while segid
-- has one, since it keeps its last and hands it from database to database.
CREATE OR REPLACE FUNCTION segid.check_workers() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT NULL, 'critical',
		format('no segid worker runs, and none can start: all %s background worker slots are taken',
			slots),
		format('ALTER SYSTEM SET max_worker_processes = %s; -- then restart the server',
			others + current_setting('max_parallel_workers')::integer
				+ current_setting('segid.max_workers')::integer),
		'no_worker_slot'
	FROM (
		SELECT current_setting('max_worker_processes')::integer AS slots, count(*) AS taken,
			count(*) FILTER (WHERE backend_type <> 'parallel worker') AS others
		FROM pg_stat_activity
		WHERE backend_type NOT IN ('archiver', 'autovacuum launcher', 'autovacuum worker',
			'background writer', 'checkpointer',
			'client backend', 'io worker', 'slotsync worker', 'startup', 'walreceiver', 'walsender',
				'walsummarizer', 'walwriter')
	) w
	WHERE (segid.shortages()).slots = 0 AND taken >= slots AND NOT pg_is_in_recovery()
	UNION ALL
	SELECT NULL, 'warning',
		format('a caller has waited for a background worker slot, last at %s',
			date_trunc('second', slot_awaited_at)),
		format('ALTER SYSTEM SET shared_preload_libraries = %s; -- then restart the server',
			coalesce((SELECT string_agg(quote_literal(trim(library, ' "')), ', ') || ', '
				FROM pg_settings, string_to_table(setting, ',') library
				WHERE name = 'shared_preload_libraries'),
				CASE WHEN NOT pg_has_role('pg_read_all_settings', 'USAGE')
					THEN ':other_libraries, ' END, '') || '''segid'''),
		'not_preloaded'
	FROM segid.shortages() WHERE slot_awaited_at IS NOT NULL AND NOT slot_reserved
	UNION ALL
	SELECT NULL, 'warning',
		format('segid.max_memory is full, and %s tags in use were evicted, each leaving a gap',
			evicted_in_use),
		format('ALTER SYSTEM SET segid.max_memory = ''%skB''; SELECT pg_reload_conf(); '
			'-- if /dev/shm has room', 2 * setting::bigint),
		'memory_full'
	FROM segid.shortages(), pg_settings
	WHERE name = 'segid.max_memory' AND evicted_at > clock_timestamp() - interval '10 minutes'
		AND used_bytes > setting::bigint * 1024 / 3
$$;
COMMENT ON FUNCTION segid.check_workers IS
	'internal: a server that is short of worker slots or of shared memory';


-- src/sql/code/70_move_columns.sql
-- Finding and locking the columns that segid_adopt and segid_release convert together.

-- Returns one row about a column, or none if it does not exist. "sequence" and "tag" say where its
-- numbers come from; a default that computes with them counts as neither.
CREATE OR REPLACE FUNCTION segid.describe_column(
	relation regclass, attribute name,
	OUT table_name regclass, OUT column_name name, OUT label text, OUT owner oid,
	OUT partition_of regclass,
	OUT type regtype, OUT not_null boolean, OUT identity "char", OUT expression text,
	OUT sequence regclass, OUT tag text
) RETURNS SETOF record
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on SET quote_all_identifiers = off AS $$
DECLARE
	place smallint;
	default_oid oid;
BEGIN
	SELECT c.oid, a.attname, format('%s.%I', relation, a.attname), c.relowner,
		CASE WHEN c.relispartition THEN pg_partition_root(c.oid) END,
		a.atttypid, a.attnotnull, a.attidentity, a.attnum
	INTO table_name, column_name, label, owner, partition_of, type, not_null, identity, place
	FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
	WHERE c.oid = relation AND a.attname = attribute AND a.attnum > 0 AND NOT a.attisdropped;
	IF NOT FOUND THEN
		RETURN;
	END IF;

	SELECT d.oid, pg_get_expr(d.adbin, d.adrelid), (
		SELECT u.tag FROM segid.tags_in(d.adbin) u WHERE u.direct) INTO default_oid, expression, tag
	FROM pg_attrdef d WHERE d.adrelid = relation AND d.adnum = place;
	IF default_oid IS NULL OR tag IS NOT NULL THEN
		-- An identity's sequence, or one that a trigger or the application may call.
		SELECT p.objid INTO sequence FROM pg_depend p
		WHERE (p.refclassid, p.refobjid, p.refobjsubid) = ('pg_class'::regclass, relation, place)
			AND p.deptype IN ('i', 'a')
			AND (SELECT c.relkind FROM pg_class c
				WHERE c.oid = p.objid AND c.tableoid = p.classid) = 'S'
		ORDER BY p.deptype DESC, p.objid;
	ELSE
		SELECT p.refobjid INTO sequence
		FROM pg_depend p, format('nextval(''%s''::regclass)',
			replace(p.refobjid::regclass::text, '''', '''''')) call
		WHERE (p.classid, p.objid) = ('pg_attrdef'::regclass, default_oid) AND p.deptype = 'n'
			AND expression IN (call, format('(%s)::%s', call, type));
	END IF;
	RETURN NEXT;
END
$$;
COMMENT ON FUNCTION segid.describe_column IS
	'internal: a column, and the sequence or tag whose numbers it takes unchanged';

-- Finds the columns that must be converted together with one column, since they get their IDs from
-- the same source. "top" marks those with no parent in the result: reading or locking them covers
-- the rest.
CREATE OR REPLACE FUNCTION segid.sharing_columns(
	relation regclass, attribute name, shared_tag text, OUT table_name regclass,
	OUT column_name name, OUT top boolean
) RETURNS SETOF record
LANGUAGE plpgsql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	tables oid[] := ARRAY[relation];
	columns name[] := ARRAY[attribute];
	sequences oid[];
	known integer := 0;
BEGIN
	IF shared_tag IS NOT NULL THEN
		SELECT array_agg(u.table_name::oid), array_agg(u.column_name) INTO tables, columns
		FROM segid.columns_of(shared_tag) u JOIN pg_class c ON c.oid = u.table_name
		WHERE c.relkind IN ('r', 'p')
			AND NOT pg_is_other_temp_schema(c.relnamespace);
	END IF;

	-- In rounds, so that a sequence is looked up once and not once for each of its partitions.
	WHILE cardinality(tables) > known LOOP
		known := cardinality(tables);
		sequences := ARRAY(SELECT DISTINCT f.sequence
			FROM unnest(tables, columns) m (rel, att), segid.describe_column(m.rel, m.att) f);
		WITH RECURSIVE users (rel, place) AS (
			-- OFFSET 0 keeps the planner from starting at the defaults, of which there may be many.
			SELECT d.adrelid, d.adnum::integer
			FROM (SELECT * FROM pg_depend
				WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY (sequences) OFFSET 0) p
			JOIN pg_attrdef d ON (d.tableoid, d.oid) = (p.classid, p.objid)
			UNION
			SELECT p.refobjid, p.refobjsubid FROM pg_depend p
			WHERE p.classid = 'pg_class'::regclass AND p.objid = ANY (sequences) AND p.deptype = 'i'
		), members (rel, att) AS (
			(SELECT * FROM unnest(tables, columns)
			UNION
			SELECT a.attrelid, a.attname FROM users u
			JOIN pg_attribute a ON (a.attrelid, a.attnum) = (u.rel, u.place)
			JOIN pg_class c ON c.oid = u.rel AND c.relkind IN ('r', 'p')
				AND NOT pg_is_other_temp_schema(c.relnamespace))
			UNION
			SELECT i.inhrelid, m.att FROM members m
			JOIN pg_inherits i ON i.inhparent = m.rel
			JOIN pg_class c ON c.oid = i.inhrelid AND NOT pg_is_other_temp_schema(c.relnamespace)
		)
		SELECT array_agg(m.rel), array_agg(m.att) INTO tables, columns FROM members m;
	END LOOP;

	RETURN QUERY
	SELECT m.rel::regclass, m.att,
		(m.rel, m.att) NOT IN (SELECT i.inhrelid, p.att
			FROM unnest(tables, columns) p (rel, att) JOIN pg_inherits i ON i.inhparent = p.rel)
	FROM unnest(tables, columns) m (rel, att)
	ORDER BY m.rel, m.att;
END
$$;
COMMENT ON FUNCTION segid.sharing_columns IS 'internal: a column with those that share its IDs: '
	'in child tables, through a sequence, or through shared_tag';

-- Locks what segid.sharing_columns finds: tables before sequences, as an INSERT does. More columns
-- may join while it waits for a lock, so it repeats until it finds no new one. Citus would refuse
-- the ALTER SEQUENCE that takes a sequence's lock.
CREATE OR REPLACE FUNCTION segid.lock_sharing_columns(
	relation regclass, attribute name, shared_tag text, failure text
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET citus.enable_ddl_propagation = off AS $$
DECLARE
	locked regclass[] := '{}';
	wanted record;
BEGIN
	LOOP
		FOR wanted IN
			SELECT o.oid::regclass AS name, o.relkind, o.relowner, bool_or(m.top) AS top
			FROM segid.sharing_columns(relation, attribute, shared_tag) m,
				segid.describe_column(m.table_name, m.column_name) f,
				LATERAL (VALUES (f.table_name), (f.sequence)) v (object)
			JOIN pg_class o ON o.oid = v.object
			WHERE v.object <> ALL (locked)
			GROUP BY o.oid, o.relkind, o.relowner
			ORDER BY o.relkind = 'S', o.oid
		LOOP
			IF NOT pg_has_role(wanted.relowner, 'USAGE') THEN
				PERFORM segid.refuse('insufficient_privilege',
					failure, format('It shares its IDs with %s, which belongs to %s.', wanted.name,
						wanted.relowner::regrole),
					'Run it as a role that has the privileges of both owners.');
			ELSIF wanted.relkind = 'S' THEN
				-- LOCK refuses a sequence. This changes nothing, and holds off nextval.
				EXECUTE format('ALTER SEQUENCE %s CACHE %s', wanted.name, (
					SELECT s.seqcache FROM pg_sequence s WHERE s.seqrelid = wanted.name));
			ELSIF wanted.top THEN
				EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', wanted.name);
			END IF;
			locked := locked || wanted.name;
		END LOOP;
		EXIT WHEN NOT FOUND;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.lock_sharing_columns IS
	'internal: locks the tables and sequences of the columns that share IDs';

-- Checks that the caller may convert the column, and locks its table. Returns the message for the
-- caller's own errors, such as "cannot adopt column orders.id".
CREATE OR REPLACE FUNCTION segid.lock_column(verb text, relation regclass, attribute name)
RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target pg_class;
	failure text;
BEGIN
	IF relation IS NULL OR attribute IS NULL THEN
		PERFORM segid.refuse('invalid_parameter_value', 'table and column must not be null', NULL,
			format('Call it as segid_%s(''orders'', ''id'').', verb));
	END IF;
	PERFORM segid.require_fresh_snapshots('segid_' || verb);
	failure := format('cannot %s column %s.%I', verb, relation, attribute);

	SELECT * INTO target FROM pg_class c WHERE c.oid = relation;
	IF target.relkind IN ('r', 'p') IS NOT TRUE THEN
		PERFORM segid.refuse('wrong_object_type', failure, format('%s is not a table.', relation),
			'Name an ordinary or a partitioned table.');
	ELSIF NOT pg_has_role(target.relowner, 'USAGE') THEN
		PERFORM segid.refuse('insufficient_privilege', failure,
			format('The table belongs to %s.', target.relowner::regrole), 'Run it as that role.');
	ELSIF relation IN (SELECT segid.citus_tables()) THEN
		PERFORM segid.refuse('feature_not_supported', failure,
			'It is a Citus table, and Citus does not let its default and its sequence change.',
			format('Call undistribute_table, then segid_%s, and distribute it again.', verb));
	END IF;

	EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', relation);
	IF NOT EXISTS (SELECT FROM segid.describe_column(relation, attribute)) THEN
		PERFORM segid.refuse('undefined_column', failure, 'The table has no such column.',
			'Write the column''s name in its exact case, without double quotes.');
	END IF;
	RETURN failure;
END
$$;
COMMENT ON FUNCTION segid.lock_column IS
	'internal: checks the arguments of segid_adopt or segid_release, and locks the table';


-- src/sql/code/70_move_tables.sql
-- Reading users' tables: the IDs that they hold, and who may write to them.

CREATE OR REPLACE FUNCTION segid.highest_id(relation regclass, attribute name, at_most bigint)
RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_highest_id' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.highest_id IS
	'internal: the largest ID in a column of a table and its children, or 0';

CREATE OR REPLACE FUNCTION segid.has_values(relation regclass, attribute name) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_has_values' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.has_values IS
	'internal: whether a column of a table and its children holds anything but nulls';

-- Turns FORCE ROW LEVEL SECURITY off for the read, so that no row is hidden. The caller owns the
-- table and has locked it, so no other session sees the change.
CREATE OR REPLACE FUNCTION segid.highest_id_as_owner(
	relation regclass, attribute name, at_most bigint
) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	highest bigint;
BEGIN
	IF NOT row_security_active(relation) THEN
		RETURN segid.highest_id(relation, attribute, at_most);
	END IF;
	EXECUTE format('ALTER TABLE ONLY %s NO FORCE ROW LEVEL SECURITY', relation);
	highest := segid.highest_id(relation, attribute, at_most);
	EXECUTE format('ALTER TABLE ONLY %s FORCE ROW LEVEL SECURITY', relation);
	RETURN highest;
END
$$;
COMMENT ON FUNCTION segid.highest_id_as_owner IS
	'internal: segid.highest_id, also under FORCE ROW LEVEL SECURITY';

-- Finds the roles that need the right to draw from a column's tag. That includes those who insert
-- through a view or a rule: it lends them its owner's rights on the table, but the default still
-- runs as the user who writes.
CREATE OR REPLACE FUNCTION segid.writers(relation regclass) RETURNS SETOF oid
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH RECURSIVE targets (target) AS (
		SELECT relation::oid
		UNION
		SELECT r.ev_class
		FROM targets t
		JOIN pg_depend d ON (d.refclassid, d.refobjid, d.classid) = ('pg_class'::regclass, t.target,
			'pg_rewrite'::regclass)
		JOIN pg_rewrite r ON r.oid = d.objid
		JOIN pg_class c ON c.oid = r.ev_class
		WHERE has_any_column_privilege(c.relowner, t.target, 'INSERT')
	), lists (list) AS (
		SELECT coalesce(c.relacl, acldefault('r', c.relowner))
		FROM targets t JOIN pg_class c ON c.oid = t.target
		UNION ALL
		SELECT a.attacl
		FROM targets t JOIN pg_attribute a ON a.attrelid = t.target AND NOT a.attisdropped
	)
	SELECT e.grantee FROM lists, aclexplode(list) e WHERE e.privilege_type = 'INSERT'
	UNION
	SELECT roleid FROM pg_auth_members WHERE roleid = 'pg_write_all_data'::regrole
$$;
COMMENT ON FUNCTION segid.writers IS
	'internal: the roles that can insert into a table; 0 is PUBLIC';


-- src/sql/code/70_move_tags.sql
-- Creating and advancing tags for segid_adopt, segid_release, segid_sync and segid_import. All of
-- it runs as the caller. segid_advance outlives a rollback, so those functions call it only when
-- nothing is left to refuse.

CREATE OR REPLACE FUNCTION segid.lock_mark(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_pin_mark' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.lock_mark IS
	'internal: a tag''s mark or fence, which then cannot rise until the transaction ends';

CREATE OR REPLACE FUNCTION segid.raise_locked_mark(tag text, past bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_raise_pinned_mark' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.raise_locked_mark IS
	'internal: raises a mark that this transaction has locked; false for any other';

-- Tells whether a tag's mark may be too low, and what to do then. segid_advance releases such a
-- tag. Adoption, sync and import must not, since no person has checked their value, so they ask
-- here first. segid.overview would miss the hold on a frozen tag, and on the mark of a dropped one.
CREATE OR REPLACE FUNCTION segid.hold(tag text, OUT state text, OUT remedy text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT h.state, h.remedy
	FROM segid.marks m, segid.mark_lineage(m) l, LATERAL (VALUES
		(1, l.held OR m.upstream_behind, 'is held',
			'Release it with segid_resume.'),
		(2, segid.fence_is_lost(m.tag), 'is without its fence file',
			'Mend segid.fence_directory. If the file is lost, '
				'call segid_resume with a past above every ID that the tag may have issued.')
	) h (rank, applies, state, remedy)
	WHERE m.tag = $1 AND h.applies
	ORDER BY h.rank
$$;
COMMENT ON FUNCTION segid.hold IS
	'internal: why a mark may be too low, and the remedy; null if it is sound';

CREATE OR REPLACE FUNCTION segid.require_issuing(tag text, failure text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	hold record;
BEGIN
	SELECT * INTO hold FROM segid.hold(tag);
	IF hold.state IS NOT NULL THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state', failure,
			format('Tag "%s" %s, so its mark may be too low.', tag, hold.state), hold.remedy);
	ELSIF EXISTS (SELECT FROM segid.marks m WHERE m.tag = $1 AND m.frozen) THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state', failure,
			format('Tag "%s" is frozen, so another server may be issuing its IDs.', tag),
			'If none is, call segid_resume with the tag and nothing_lost => true.');
	END IF;
END
$$;
COMMENT ON FUNCTION segid.require_issuing IS 'internal: refuses a held or frozen tag';

CREATE OR REPLACE FUNCTION segid.creation_obstacle() RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT format('Have the database''s owner run GRANT EXECUTE ON FUNCTION %s TO %I.', f::regproc,
		current_user)
	FROM CAST('@extschema@.segid_create(text, bigint, bigint, bigint, bigint, text, text, boolean, '
		'integer, text)' AS regprocedure) f
	WHERE NOT has_function_privilege(f, 'EXECUTE')
$$;
COMMENT ON FUNCTION segid.creation_obstacle IS
	'internal: what the current user needs in order to create tags; null if nothing';

-- Advances a tag past an ID. If segid.health listed the tag as restored, that clears the entry, and
-- the result is a sentence that says so. Otherwise it is null.
CREATE OR REPLACE FUNCTION segid.move_past(tag text, past bigint) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	restored text := (SELECT coalesce(l.change, m.restored)
		FROM segid.marks m, segid.mark_lineage(m) l WHERE m.tag = $1);
BEGIN
	IF segid.raise_locked_mark(tag, past) THEN
		RETURN NULL;
	END IF;
	PERFORM @extschema@.segid_advance(tag, past);
	RETURN 'This cleared the warning of a ' || restored || '.';
END
$$;
COMMENT ON FUNCTION segid.move_past IS
	'internal: advances a tag, and tells if that cleared a warning';

-- Creates a tag that starts above "past", in a way that a rollback undoes: a new mark belongs to
-- this transaction until it commits. A mark left by a dropped tag is not written here. If that mark
-- is too low, and not held, this returns true, and the caller calls segid.move_past as its last
-- step.
CREATE OR REPLACE FUNCTION segid.create_above(
	tag text, past bigint, max_value bigint, step bigint DEFAULT NULL, nodes integer DEFAULT 1,
	description text DEFAULT NULL
) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	old_mark bigint := (SELECT m.max_id FROM segid.marks m WHERE m.tag = $1);
BEGIN
	-- Starting at 1 lets used_percent count the IDs that were issued before the tag.
	PERFORM @extschema@.segid_create(tag, CASE WHEN past > old_mark THEN past + 1 ELSE 1 END, step,
		NULL::bigint, max_value,
		NULL::text, description, false, nodes, NULL::text);
	IF old_mark IS NULL THEN
		PERFORM @extschema@.segid_advance(tag, past);
		RETURN false;
	END IF;
	RETURN past > old_mark AND (segid.hold(tag)).state IS NULL;
END
$$;
COMMENT ON FUNCTION segid.create_above IS 'internal: creates a tag whose IDs are above past';

-- Gives a tag the owner and the users of the table or sequence that it was made for.
CREATE OR REPLACE FUNCTION segid.hand_over(tag text, owner oid, drawers oid[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF segid.may_become(owner) OR pg_has_role('pg_database_owner', 'USAGE') THEN
		PERFORM @extschema@.segid_alter(tag, NULL::bigint, NULL::bigint, NULL::bigint, NULL::text,
			NULL::text, pg_get_userbyid(owner)::text, NULL::text)
		WHERE owner IS NOT NULL;
	END IF;
	PERFORM @extschema@.segid_grant(t.tag, role)
	FROM (SELECT DISTINCT CASE d WHEN 0 THEN 'public' ELSE pg_get_userbyid(d)::text END
		FROM unnest(drawers) d) r (role)
	JOIN segid.tags t ON t.tag = $1 AND t.owner <> role;
END
$$;
COMMENT ON FUNCTION segid.hand_over IS 'internal: gives a tag to an owner, '
	'if one is named and the caller may, and lets roles draw from it';

-- Picks the tags that may still issue an ID at or below their entry in "pasts". Advancing costs a
-- commit and clears the warning of a restore, so a tag is left out if it is certainly beyond that
-- ID.
CREATE OR REPLACE FUNCTION segid.tags_to_advance(tags text[], pasts bigint[]) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	issued_before jsonb := (
		SELECT jsonb_object_agg(w, (segid.buffer_of(w)).issued) FROM unnest(tags) w);
	unsure text[];
BEGIN
	-- segid.overview counts a backend's slice as reached, but its IDs may still be issued.
	unsure := ARRAY(SELECT w.tag FROM unnest(tags, pasts) w (tag, past), segid.slices_of(w.tag) s
		WHERE s.last_id - s.remaining * (SELECT t.nodes FROM segid.tags t WHERE t.tag = w.tag)
			< w.past);
	-- Without a buffer, segid.overview counts the mark as reached. But this transaction may hold
	-- IDs below the mark, or the worker may be about to put some in the buffer.
	unsure := unsure || ARRAY(
		SELECT o.tag FROM segid.overview o JOIN unnest(tags, pasts) w (tag, past) USING (tag)
		WHERE o.max_id IS NULL OR least(o.reached, o.max_id) < w.past
			OR (w.past > 0 AND (o.priming OR segid.has_private_ids(o.tag))));

	-- Both queries miss a slice that was taken between them, so add any tag that has issued since.
	RETURN unsure || ARRAY(
		SELECT w.tag FROM unnest(tags, pasts) w (tag, past), segid.buffer_of(w.tag) b
		WHERE w.past > 0 AND b.issued <> coalesce((issued_before ->> w.tag)::bigint, 0));
END
$$;
COMMENT ON FUNCTION segid.tags_to_advance IS
	'internal: those of the tags that may yet issue an ID at or below a given one';


-- src/sql/code/80_adopt.sql
-- segid_adopt: from a sequence to a tag.

-- Refuses a sequence that a tag cannot replace. Otherwise returns the last number that it has
-- issued, and its limit. "members" are the tables whose defaults are about to be replaced.
CREATE OR REPLACE FUNCTION segid.retiring_sequence(
	sequence regclass, nodes integer, members regclass[], failure text, OUT reached bigint,
	OUT max_value bigint
)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	options pg_sequence;
	last_value bigint;
	called boolean;
	dependent text;
BEGIN
	SELECT * INTO options FROM pg_sequence s WHERE s.seqrelid = sequence;
	EXECUTE format('SELECT last_value, is_called FROM %s', sequence) INTO last_value, called;
	IF options.seqincrement < 0 OR options.seqcycle THEN
		PERFORM segid.refuse('feature_not_supported', failure,
			format('Sequence %s %s, and a tag only counts upward.', sequence,
				CASE WHEN options.seqcycle THEN 'cycles' ELSE 'descends' END),
			'Keep the sequence, or change it with ALTER SEQUENCE first.');
	ELSIF options.seqincrement > 1 AND (options.seqincrement, last_value % options.seqincrement)
		IS DISTINCT FROM (nodes::bigint, segid.node_number()::bigint)
	THEN
		PERFORM segid.refuse('feature_not_supported', failure,
			format('Sequence %s counts by %s, so other servers or clients may be using the numbers '
				'in between.', sequence, options.seqincrement),
			format('For one of several servers, set segid.node to %s and name a tag created with '
				'nodes => %s. Otherwise set INCREMENT BY 1 first.',
				last_value % options.seqincrement, options.seqincrement));
	END IF;

	SELECT min(pg_describe_object(p.classid, p.objid, p.objsubid)) INTO dependent
	FROM pg_depend p
	WHERE (p.refclassid, p.refobjid, p.deptype) = ('pg_class'::regclass, sequence, 'n')
		AND NOT (p.classid = 'pg_attrdef'::regclass AND EXISTS (
			SELECT FROM pg_attrdef d WHERE d.oid = p.objid AND d.adrelid = ANY (members)));
	IF dependent IS NOT NULL THEN
		PERFORM segid.refuse('dependent_objects_still_exist', failure,
			format('Sequence %s is also used by %s.', sequence, dependent),
			'Remove that use first. The sequence has to go, '
				'or it would issue the same IDs as the tag.');
	END IF;

	reached := CASE WHEN last_value < 1 THEN 0 WHEN called THEN last_value ELSE last_value - 1 END;
	-- A limit that only comes from the sequence's type is stale once the column has been widened.
	max_value := nullif(options.seqmax, segid.integer_max(options.seqtypid));
END
$$;
COMMENT ON FUNCTION segid.retiring_sequence IS
	'internal: refuses a sequence that a tag cannot replace, or tells how far it has got';

-- Only a column's own sequence tells which IDs were handed out and are not in the table. Without
-- one, this says so, and names the sequences that an application might have been calling.
CREATE OR REPLACE FUNCTION segid.warn_of_unknown_ids(
	relation regclass, attribute name, tag text, past bigint, old_tag text, had_sequence boolean
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	suspects text;
BEGIN
	IF old_tag <> tag THEN
		RAISE NOTICE 'column %.% no longer draws from tag "%", and goes on above %', relation,
			quote_ident(attribute), old_tag, past;
	END IF;
	IF had_sequence OR old_tag IS NOT NULL THEN
		RETURN;
	END IF;

	SELECT string_agg(name, ', ') INTO suspects FROM (
		SELECT s.seqrelid::regclass::text AS name FROM pg_sequence s
		WHERE NOT pg_is_other_temp_schema(
				(SELECT c.relnamespace FROM pg_class c WHERE c.oid = s.seqrelid))
			AND NOT EXISTS (
				SELECT FROM pg_depend d
				WHERE (d.classid, d.objid) = ('pg_class'::regclass, s.seqrelid)
					AND d.deptype IN ('a', 'i'))
		ORDER BY s.seqrelid LIMIT 5) unowned;
	IF past > 0 OR suspects IS NOT NULL THEN
		RAISE WARNING 'column %.% had no sequence of its own, so only its rows were checked',
			relation, quote_ident(attribute)
			USING DETAIL = format('The tag goes on above %s, and whatever filled the column may '
					'hold higher IDs.%s', past,
					' These sequences have no owner: ' || suspects || '.'),
				HINT = 'Stop that source, and run '
					|| segid.advice_call('segid_advance', tag, ':highest_handed_out');
	END IF;
END
$$;
COMMENT ON FUNCTION segid.warn_of_unknown_ids IS
	'internal: tells the caller of segid_adopt that IDs may be in use above a column''s rows';

-- Locks the columns that share the IDs, makes every check, and finds the highest ID in use. Then it
-- replaces the defaults and drops the sequences. Advancing an existing tag comes last, since a
-- rollback does not undo it.
CREATE OR REPLACE FUNCTION @extschema@.segid_adopt(
	"table" regclass, "column" name, tag text DEFAULT NULL
) RETURNS text
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	failure text := segid.lock_column('adopt', "table", "column");
	named record;
	member record;
	chosen text;
	existing segid.tags;
	tables regclass[];
	columns name[];
	tops boolean[];
	sequences regclass[] := '{}';
	old regclass;
	drawers oid[] := '{}';
	past bigint := 0;
	sequence_reached bigint;
	highest bigint;
	type_max bigint;
	ceiling bigint;
	behind boolean;
	cleared text;
	by_hand CONSTANT text := 'Create a tag that starts above every ID ever issued, '
		'make segid_next(''tag'') the default, and drop the sequence, if there is one.';
BEGIN
	SELECT * INTO named FROM segid.describe_column("table", "column");
	IF named.partition_of IS NOT NULL THEN
		PERFORM segid.refuse('wrong_object_type', failure, 'The table is a partition.',
			format('Adopt the column of %s, which covers its partitions.', named.partition_of));
	END IF;
	PERFORM segid.lock_sharing_columns("table", "column", NULL, failure);
	SELECT array_agg(m.table_name), array_agg(m.column_name), array_agg(m.top)
	INTO tables, columns, tops FROM segid.sharing_columns("table", "column", NULL) m;

	SELECT coalesce(tag, named.tag,
		concat(nullif(n.nspname, 'public') || '.', c.relname, '_', "column")) INTO chosen
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = "table";
	SELECT * INTO existing FROM segid.tags t WHERE t.tag = chosen;
	IF EXISTS (SELECT FROM segid.columns_of(chosen) u
		WHERE (u.table_name, u.column_name) NOT IN (SELECT * FROM unnest(tables, columns)))
	THEN
		IF tag IS NULL AND named.tag IS NULL THEN
			PERFORM segid.refuse('duplicate_object', failure,
				format('Another column already draws from tag "%s".', chosen),
				'Name a tag in the third argument: that one to share it, or a new one.');
		ELSIF existing.tag IS NULL OR NOT EXISTS (SELECT FROM segid.marks m WHERE m.tag = chosen)
		THEN
			-- A new tag would start above this column's IDs, and could repeat the other column's.
			PERFORM segid.refuse('undefined_object', failure, format(
				'Another column names tag "%s", and the tag or its mark does not exist.', chosen),
				'Run segid_sync() first.');
		END IF;
	END IF;
	IF existing.tag IS NULL AND segid.creation_obstacle() IS NOT NULL THEN
		PERFORM segid.refuse('insufficient_privilege', failure, 'You may not create tags.',
			segid.creation_obstacle());
	ELSIF existing.tag IS NOT NULL AND NOT segid.administers(chosen) THEN
		PERFORM segid.refuse('insufficient_privilege', failure, format('Tag "%s" belongs to %I.',
			chosen, existing.owner), 'Name another tag in the third argument.');
	END IF;
	PERFORM segid.require_issuing(chosen, failure);

	FOR member IN
		SELECT f.*, m.top
		FROM unnest(tables, columns, tops) m (rel, att, top), segid.describe_column(m.rel, m.att) f
	LOOP
		IF segid.integer_max(member.type) IS NULL THEN
			PERFORM segid.refuse('datatype_mismatch', failure, format('%s is of type %s, '
				'not smallint, integer or bigint.', member.label, member.type),
				by_hand);
		ELSIF (member.tag <> chosen AND member.tag IS DISTINCT FROM named.tag)
			OR (member.expression IS NOT NULL AND member.sequence IS NULL AND member.tag IS NULL)
		THEN
			PERFORM segid.refuse('feature_not_supported', failure,
				format('%s takes its value from %s.', member.label, member.expression),
				CASE WHEN member.expression ~ '(nextval|segid_next)[(]' THEN by_hand
					ELSE 'If a plain ID should replace that, drop the expression first.' END);
		END IF;
		type_max := greatest(type_max, segid.integer_max(member.type));
		IF member.sequence <> ALL (sequences) AND member.sequence IS NOT NULL THEN
			sequences := sequences || member.sequence;
		END IF;
		-- Whoever may insert must be able to draw. For a nextval default the sequence's grants say
		-- who that is (below), and an existing tag has its grants already.
		IF member.expression IS NULL OR member.tag <> chosen
			OR (member.tag IS NOT NULL AND existing.tag IS NULL)
		THEN
			drawers := drawers || ARRAY(SELECT segid.writers(member.table_name));
		END IF;
	END LOOP;

	FOREACH old IN ARRAY sequences LOOP
		SELECT greatest(past, s.reached), least(ceiling, s.max_value) INTO past, ceiling
		FROM segid.retiring_sequence(old, existing.nodes, tables, failure) s;
		drawers := drawers || ARRAY(
			SELECT e.grantee
			FROM pg_class c, aclexplode(coalesce(c.relacl, acldefault('s', c.relowner))) e
			WHERE c.oid = old AND e.privilege_type IN ('USAGE', 'UPDATE')
			UNION
			SELECT roleid FROM pg_auth_members WHERE roleid = 'pg_write_all_data'::regrole);
	END LOOP;

	ceiling := least(type_max, coalesce(existing.max_value, ceiling));
	SELECT max(segid.highest_id_as_owner(m.rel, m.att, type_max)) INTO highest
	FROM unnest(tables, columns, tops) m (rel, att, top) WHERE m.top;
	-- The IDs above a Citus coordinator's range are the workers', which are sent theirs at the end.
	IF segid.citus_group() = 0 AND existing.tag IS NULL THEN
		SELECT max(segid.highest_id_as_owner(m.rel, m.att, (segid.citus_range(0)).last))
		INTO highest FROM unnest(tables, columns, tops) m (rel, att, top) WHERE m.top;
	END IF;
	IF highest > ceiling THEN
		RAISE WARNING 'column % holds IDs above %, which are taken to be another server''s',
			named.label, ceiling
			USING HINT = 'If you ever raise the tag''s max_value, run segid_sync() after it.';
		SELECT max(segid.highest_id_as_owner(m.rel, m.att, ceiling)) INTO highest
		FROM unnest(tables, columns, tops) m (rel, att, top) WHERE m.top;
	END IF;
	sequence_reached := past;
	past := greatest(past, highest);
	-- A column that leaves another tag may have held any of its IDs, unless it is an empty clone.
	IF named.tag <> chosen AND highest > 0 THEN
		past := greatest(past, (SELECT o.reached FROM segid.overview o WHERE o.tag = named.tag));
	END IF;
	IF greatest(past, (SELECT o.reached FROM segid.overview o WHERE o.tag = chosen)) >= ceiling THEN
		PERFORM segid.refuse('sequence_generator_limit_exceeded', failure,
			format('No ID is left: the next one would be above %s.', ceiling),
			'Widen the column, or raise the limit of its sequence or tag.');
	END IF;

	FOR member IN
		SELECT f.* FROM unnest(tables, columns) m (rel, att), segid.describe_column(m.rel, m.att) f
		WHERE f.partition_of IS NULL AND f.tag IS NULL
	LOOP
		IF (member.table_name, member.column_name) <> ("table", "column") THEN
			RAISE NOTICE 'column % shares these IDs, and now draws from tag "%" too', member.label,
				chosen;
		END IF;
		IF member.identity = 'a' THEN
			RAISE NOTICE 'column % was GENERATED ALWAYS, and now accepts explicit values',
				member.label;
		END IF;
	END LOOP;
	-- pg_depend does not show which functions use a sequence, so search their text.
	FOR member IN
		SELECT p.oid::regprocedure AS function, c.oid::regclass AS sequence
		FROM pg_class c JOIN pg_proc p ON strpos(lower(p.prosrc), lower(c.relname)) > 0
			AND p.prosrc ~* '(next|curr|set)val'
		WHERE c.oid = ANY (sequences) AND p.pronamespace <> 'segid'::regnamespace
			AND p.proname !~ '^segid_' ORDER BY p.oid, c.oid
	LOOP
		RAISE WARNING 'function % seems to use sequence %, which is dropped', member.function,
			member.sequence
			USING HINT = format('Have it call segid_next(%L).', chosen);
	END LOOP;

	PERFORM segid.citus_warn_of_copies(sequences);

	-- Dropping an identity drops its sequence, so first drop the defaults that use that sequence.
	FOR member IN
		SELECT f.* FROM unnest(tables, columns) m (rel, att), segid.describe_column(m.rel, m.att) f
		WHERE f.sequence IS NOT NULL ORDER BY f.identity
	LOOP
		EXECUTE format(CASE member.identity WHEN '' THEN 'ALTER TABLE ONLY %s ALTER %I DROP DEFAULT'
			ELSE 'ALTER TABLE %s ALTER %I DROP IDENTITY' END,
			member.table_name, member.column_name);
	END LOOP;
	FOR old IN SELECT c.oid FROM pg_class c WHERE c.oid = ANY (sequences) LOOP
		EXECUTE format('DROP SEQUENCE %s', old);
	END LOOP;
	FOR member IN SELECT * FROM unnest(tables, columns, tops) m (rel, att, top) WHERE m.top LOOP
		EXECUTE format('ALTER TABLE %s ALTER %I SET DEFAULT %s(%L::text)', member.rel, member.att,
			'@extschema@.segid_next', chosen);
	END LOOP;

	IF existing.tag IS NULL THEN
		behind := segid.create_above(chosen, past, ceiling);
		PERFORM segid.hand_over(chosen, named.owner, drawers);
	ELSE
		PERFORM segid.hand_over(chosen, NULL, drawers);
		behind := chosen = ANY (segid.tags_to_advance(ARRAY[chosen], ARRAY[past]));
	END IF;
	IF highest > sequence_reached AND sequences <> '{}' THEN
		RAISE WARNING 'column % holds ID %, and its sequence has only reached %', named.label,
			highest, sequence_reached
			USING DETAIL = 'The tag continues above that ID.',
				HINT = 'If it is in another server''s range, give the sequence a MAXVALUE below '
					'that range, and adopt into a new tag.';
	END IF;
	PERFORM segid.warn_of_unknown_ids("table", "column", chosen, past, named.tag,
		sequences <> '{}');
	IF existing.max_value < type_max
		AND existing.max_value IN (segid.integer_max('smallint'), segid.integer_max('integer'))
	THEN
		RAISE WARNING 'tag "%" stops at %, though column % holds more', chosen, existing.max_value,
			named.label
			USING HINT = segid.advice_call('segid_alter', chosen, 'max_value => ' || type_max);
	END IF;
	IF behind THEN
		cleared := segid.move_past(chosen, past);
	END IF;
	IF cleared IS NOT NULL THEN
		RAISE WARNING 'tag "%" was advanced past %', chosen, past
			USING DETAIL = cleared, HINT = 'If higher IDs were issued after the copy was made, '
				'call segid_resume with a past above them.';
	END IF;
	IF past > 0 AND existing.mode = 'segment'
		AND (existing.upstream IS NOT NULL OR existing.nodes > 1)
	THEN
		RAISE WARNING 'other servers may still issue IDs of tag "%" that column % has used', chosen,
			named.label
			USING HINT = format('Run this on %severy other server: %s',
				CASE WHEN existing.upstream IS NOT NULL THEN 'the authority, and then on ' END,
				segid.advice_call('segid_advance', chosen, past::text));
	END IF;
	PERFORM segid.citus_spread(chosen, segid.citus_pasts(chosen))
	FROM segid.citus_tags c WHERE c.tag = chosen AND segid.citus_group() = 0;
	RETURN chosen;
END
$$;
COMMENT ON FUNCTION @extschema@.segid_adopt(regclass, name, text) IS
	'makes a serial, identity or plain integer column draw from a tag, drops its sequence, '
		'and returns the tag';


-- src/sql/code/80_attach.sql
-- segid_attach and segid_detach. They run as the caller; src/api/attach.c converts each column.

CREATE OR REPLACE FUNCTION segid.conversion_scope(
	verb text, target regclass, schema text, OUT tables regclass[], OUT sequences regclass[]
)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	kind "char" := (SELECT relkind FROM pg_class WHERE oid = target);
	namespace oid := (SELECT oid FROM pg_namespace WHERE nspname = schema);
BEGIN
	IF target IS NOT NULL AND schema IS NOT NULL THEN
		PERFORM segid.refuse('invalid_parameter_value', 'target and schema cannot both be given',
			NULL, format('Write segid_%s(''sales.orders''), or give only the schema.', verb));
	ELSIF target IS NOT NULL AND kind IN ('r', 'p', 'f', 'v', 'S') IS NOT TRUE THEN
		PERFORM segid.refuse('wrong_object_type', format('cannot %s %s', verb, target),
			'It is neither a table nor a sequence.', 'Name a table or a sequence.');
	END IF;

	IF target IS NULL THEN
		-- A schema is named as it is stored, or else as it is written in SQL.
		IF namespace IS NULL THEN
			namespace := schema::regnamespace;
		END IF;
		SELECT array_agg(oid) FILTER (WHERE relkind IN ('r', 'p', 'f', 'v')),
			array_agg(oid) FILTER (WHERE relkind = 'S')
		INTO tables, sequences
		FROM pg_class
		WHERE relpersistence <> 't' AND (schema IS NULL OR relnamespace = namespace);
	ELSIF kind = 'S' THEN
		tables := ARRAY(SELECT segid.sequence_tables(target));
		sequences := ARRAY[target];
	ELSE
		tables := ARRAY[target];
	END IF;

	tables := ARRAY(
		WITH RECURSIVE tree (relation) AS (
			SELECT unnest(tables)::oid
			UNION
			SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = relation))
			FROM tree
		)
		SELECT relation FROM tree
		WHERE NOT (SELECT pg_is_other_temp_schema(relnamespace) FROM pg_class WHERE oid = relation)
	);
END
$$;
COMMENT ON FUNCTION segid.conversion_scope IS
	'internal: the tables, with their children, and the sequences that a target or a schema names';

-- The columns of a target come first, each identity before its partitions. Then come the other
-- columns that share their sequences, and the sequences that no column draws from.
CREATE OR REPLACE FUNCTION segid.conversion_columns(
	verb text, target regclass, schema text,
	OUT table_name regclass, OUT column_name name, OUT sequence regclass, OUT inside boolean,
	OUT pending boolean, OUT identity text, OUT root regclass
) RETURNS SETOF record
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
	WITH scope AS MATERIALIZED (
		SELECT * FROM segid.conversion_scope(verb, target, schema)
	), named AS MATERIALIZED (
		SELECT t, u.* FROM scope, unnest(scope.tables) t, segid.sequence_uses(t) u
		WHERE (target = ANY (scope.sequences) AND u.sequence IS DISTINCT FROM target) IS NOT TRUE
	), sequences (s) AS MATERIALIZED (
		SELECT unnest(sequences) FROM scope UNION SELECT sequence FROM named
	), others AS MATERIALIZED (
		SELECT t, u.*
		FROM (
			SELECT s, t FROM sequences, segid.sequence_tables(s) t
			EXCEPT SELECT sequence, t FROM named
		) o
		JOIN segid.sequence_uses(t) u ON u.sequence = s
	), uses AS MATERIALIZED (
		SELECT *, true AS inside FROM named UNION ALL SELECT *, false FROM others
	)
	SELECT * FROM (
		SELECT t, column_name, min(sequence)::regclass, bool_or(inside) AS inside,
			bool_or(served = (verb = 'detach')), min(identity), min(root)::regclass AS root
		FROM uses GROUP BY t, column_name
		UNION ALL
		SELECT NULL, NULL, s, false, verb = 'attach', NULL, NULL
		FROM (SELECT s FROM sequences EXCEPT SELECT sequence FROM uses) unused
	) c
	ORDER BY NOT inside, coalesce(root, t), column_name, t <> root, t, 3
$$;
COMMENT ON FUNCTION segid.conversion_columns IS
	'internal: what segid_attach or segid_detach reports on; "pending" if it is not yet converted';

-- No dependency records these calls, so this searches the text, or the stored parse tree.
CREATE OR REPLACE FUNCTION segid.currval_callers() RETURNS SETOF text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
	SELECT DISTINCT pg_describe_object(class, object, 0)
	FROM (
		SELECT tableoid, oid, prosrc || coalesce(prosqlbody::text, '') FROM pg_proc
		WHERE oid >= 16384 AND pronamespace <> 'segid'::regnamespace AND probin IS NULL
		UNION ALL
		SELECT tableoid, oid, adbin::text FROM pg_attrdef
		UNION ALL
		SELECT tableoid, oid, ev_action::text FROM pg_rewrite WHERE oid >= 16384
		UNION ALL
		SELECT tableoid, oid, typdefaultbin::text FROM pg_type WHERE typtype = 'd'
	) code (class, object, source)
	WHERE source ~* (SELECT format('\m(curr|last)val"?\s*\(|:funcid (%s|%s) ',
		'currval'::regproc::oid, 'lastval'::regproc::oid))
	ORDER BY 1
$$;
COMMENT ON FUNCTION segid.currval_callers IS
	'internal: the functions, defaults, views and rules that call currval or lastval';

CREATE OR REPLACE FUNCTION segid.convert_columns(
	verb text, target regclass, schema text, identities boolean, dry_run boolean,
	OUT table_name regclass, OUT column_name name, OUT sequence regclass, OUT action text,
	OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	attach CONSTANT boolean := verb = 'attach';
	c record;
	obstacle text;
	last_root regclass;
	last_column name;
	root_obstacle text;
	converted boolean := false;
	caller text;
BEGIN
	IF identities IS NULL OR dry_run IS NULL THEN
		PERFORM segid.refuse('invalid_parameter_value', 'identity and dry_run must not be null',
			NULL, 'Give true or false, or leave the argument out.');
	END IF;

	FOR c IN SELECT * FROM segid.conversion_columns(verb, target, schema) LOOP
		CONTINUE WHEN NOT c.pending AND NOT (c.inside AND attach);
		SELECT c.table_name, c.column_name, c.sequence, NULL
		INTO table_name, column_name, sequence, detail;

		obstacle := CASE
			WHEN NOT c.pending THEN NULL
			WHEN c.table_name IS NULL THEN
				'no column draws from it: call segid_nextval in place of nextval'
			WHEN NOT c.inside THEN
				format('it shares the sequence, but is outside the target: %s the sequence', verb)
			WHEN NOT attach THEN NULL
			WHEN c.sequence IS NULL THEN
				'the default finds its sequence only when it runs: make it nextval(''name'')'
			WHEN (SELECT seqcycle OR seqincrement < 0 FROM pg_sequence WHERE seqrelid = c.sequence)
				THEN 'the sequence cycles or descends, so the server''s nextval would serve it'
			WHEN c.root IS NOT NULL AND NOT identities THEN
				'it is an identity column: pass identity => true to make it a serial'
			END;

		IF obstacle IS NOT NULL OR NOT c.pending THEN
			NULL;
		ELSIF c.root IS NULL THEN
			obstacle := segid.convert_default(c.table_name, c.column_name, attach, dry_run);
			IF c.identity IS NOT NULL THEN
				detail := 'the column does not own the sequence, so it becomes no identity column';
			END IF;
		ELSE
			IF c.root = c.table_name THEN
				root_obstacle := segid.convert_identity(c.root, c.column_name, attach, dry_run);
				last_root := c.root;
				last_column := c.column_name;
			END IF;
			obstacle := CASE WHEN (c.root, c.column_name) = (last_root, last_column)
				THEN root_obstacle
				ELSE format('the identity is that of %s: %s that table', c.root, verb) END;
			detail := format('%s GENERATED %s AS IDENTITY',
				CASE WHEN attach THEN 'a serial in place of' ELSE 'again' END, upper(c.identity));
		END IF;

		action := CASE WHEN obstacle IS NOT NULL THEN 'skipped'
			WHEN c.pending THEN verb || 'ed' ELSE 'unchanged' END;
		detail := coalesce(obstacle, detail);
		converted := converted OR action = 'attached';
		RETURN NEXT;
	END LOOP;

	IF converted THEN
		RAISE NOTICE 'currval and lastval do not see the values of attached columns'
			USING DETAIL = 'They fail, or return an older value, which belongs to another row.',
				HINT = 'Read the key with INSERT ... RETURNING, or with segid_currval.';
		FOR caller IN SELECT segid.currval_callers() LOOP
			RAISE WARNING '% calls currval or lastval', caller
				USING HINT = 'If that is for an attached column, use RETURNING or segid_currval.';
		END LOOP;
	END IF;
END
$$;
COMMENT ON FUNCTION segid.convert_columns IS 'internal: segid_attach and segid_detach';

CREATE OR REPLACE FUNCTION @extschema@.segid_attach(
	target regclass DEFAULT NULL, schema text DEFAULT NULL, identity boolean DEFAULT false,
	dry_run boolean DEFAULT false,
	OUT table_name regclass, OUT column_name name, OUT sequence regclass, OUT action text,
	OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.convert_columns('attach', target, schema, identity, dry_run)
$$;
COMMENT ON FUNCTION @extschema@.segid_attach(regclass, text, boolean, boolean) IS
	'makes the nextval defaults of a table, a sequence, a schema or a database call segid_nextval';

CREATE OR REPLACE FUNCTION @extschema@.segid_detach(
	target regclass DEFAULT NULL, schema text DEFAULT NULL, dry_run boolean DEFAULT false,
	OUT table_name regclass, OUT column_name name, OUT sequence regclass, OUT action text,
	OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.convert_columns('detach', target, schema, true, dry_run)
$$;
COMMENT ON FUNCTION @extschema@.segid_detach(regclass, text, boolean) IS 'undoes segid_attach';


-- src/sql/code/80_import.sql
-- segid_import: tags from the table of another ID service.

CREATE OR REPLACE FUNCTION segid.read_as_text(source regclass, columns name[]) RETURNS SETOF text[]
	AS 'MODULE_PATHNAME', 'segid_read_as_text' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.read_as_text IS
	'internal: some columns of each row, read without running anyone''s code as someone else';

-- Finds the source's columns by name. Every value comes back as text, so that an error can name a
-- bad one along with its row. CosId's table has other names, and no step.
CREATE OR REPLACE FUNCTION segid.import_rows(
	source regclass, OUT tag text, OUT max_id text, OUT step text, OUT begin_id text,
	OUT delta text, OUT remainder text, OUT description text
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	cosid boolean := ARRAY['name', 'last_max_id'] <@ ARRAY(
		SELECT lower(a.attname) COLLATE "default" FROM pg_attribute a WHERE a.attrelid = source);
	field record;
	columns name[];
	places integer[];
BEGIN
	FOR field IN
		SELECT f.names, f.required, count(a.attname) AS matches, min(a.attname::text) AS attname
		FROM (VALUES
			(1, CASE WHEN cosid THEN '{name}' ELSE '{biz_tag,biz_type}' END::text[], true),
			(2, CASE WHEN cosid THEN '{last_max_id}' ELSE '{max_id}' END::text[], true),
			(3, '{step}', NOT cosid), (4, '{begin_id}', false), (5, '{delta}', false),
			(6, '{remainder}', false), (7, '{description}', false)) f (place, names, required)
		LEFT JOIN pg_attribute a ON a.attrelid = source AND NOT a.attisdropped
			AND lower(a.attname) = ANY (f.names)
		GROUP BY f.place, f.names, f.required ORDER BY f.place
	LOOP
		IF field.matches > 1 OR (field.matches = 0 AND field.required) THEN
			PERFORM segid.refuse(CASE field.matches WHEN 0 THEN 'undefined_column'
				ELSE 'ambiguous_column' END, format('cannot import from %s', source),
				format('It has %s column named %s.', CASE field.matches WHEN 0 THEN 'no'
					ELSE 'more than one' END, array_to_string(field.names, ' or ')),
				'It needs biz_tag or biz_type, max_id and step, or else name and last_max_id, '
					'in any case. A view can rename them.');
		END IF;
		columns := columns || CASE field.matches WHEN 1 THEN ARRAY[field.attname::name] END;
		places := places || CASE field.matches WHEN 1 THEN cardinality(columns) ELSE 0 END;
	END LOOP;
	RETURN QUERY
	SELECT r[places[1]], r[places[2]], CASE places[3] WHEN 0 THEN '1000' ELSE r[places[3]] END,
		r[places[4]], r[places[5]], r[places[6]], r[places[7]]
	FROM segid.read_as_text(source, columns) r;
END
$$;
COMMENT ON FUNCTION segid.import_rows IS
	'internal: the rows of a table shaped like Leaf''s, tinyid''s or CosId''s';

CREATE OR REPLACE FUNCTION segid.import_number(name text, value text, low bigint, high bigint)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF value ~ '^\s*[0-9]{1,19}(\.0{1,30})?\s*$' THEN
		IF value::numeric BETWEEN low AND high THEN
			RETURN value::numeric;
		END IF;
	END IF;
	RAISE EXCEPTION '% is %, and must be a whole number from % to %', name,
		coalesce(left(value, 40), 'null'), low, high USING ERRCODE = 'invalid_parameter_value';
END
$$;
COMMENT ON FUNCTION segid.import_number IS 'internal: a number in an imported row';

-- Checks every row and creates the new tags first. Existing tags are advanced only once all rows
-- have passed, since a rollback does not undo that.
CREATE OR REPLACE FUNCTION @extschema@.segid_import(
	source regclass, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	-- One ID must be left above it.
	largest_mark CONSTANT bigint := 9223372036854775806;
	item record;
	existing segid.tags;
	step bigint;
	nodes integer;
	tags text[] := '{}';
	pasts bigint[] := '{}';
	created text[] := '{}';
	behind text[];
	hold record;
	hint text;
BEGIN
	IF source IS NULL THEN
		PERFORM segid.refuse('invalid_parameter_value', 'source must not be null', NULL,
			'Call it as segid_import(''leaf_alloc'').');
	END IF;
	PERFORM segid.require_fresh_snapshots('segid_import');

	FOR item IN
		SELECT r.*, count(*) OVER (PARTITION BY r.tag) AS copies
		FROM segid.import_rows(source) r ORDER BY r.tag COLLATE "C"
	LOOP
		tag := item.tag;
		BEGIN
			IF item.copies > 1 AND tag IS NOT NULL THEN
				RAISE EXCEPTION '% rows have this tag', item.copies
					USING ERRCODE = 'invalid_parameter_value';
			END IF;
			past := greatest(segid.import_number('max_id', item.max_id, 0, largest_mark),
				segid.import_number('begin_id', coalesce(item.begin_id, '0'), 0, largest_mark));
			step := segid.import_number('step', item.step, 1, 1000000000);
			nodes := segid.import_number('delta', coalesce(item.delta, '1'), 1, 65536);
			IF nodes > 1 THEN
				IF segid.import_number('remainder', item.remainder, 0,
					nodes - 1) IS DISTINCT FROM segid.node_number()
				THEN
					RAISE EXCEPTION 'remainder is %, and segid.node is %', item.remainder,
						coalesce(segid.node_number()::text, 'not set')
						USING ERRCODE = 'invalid_parameter_value',
							HINT = 'Import it on the server whose segid.node is that remainder.';
				END IF;
			END IF;

			SELECT h.* INTO hold FROM segid.hold(tag) h;
			SELECT * INTO existing FROM segid.tags t WHERE t.tag = item.tag;
			IF NOT FOUND THEN
				IF segid.creation_obstacle() IS NOT NULL THEN
					RAISE EXCEPTION 'you may not create tags'
						USING ERRCODE = 'insufficient_privilege', HINT = segid.creation_obstacle();
				END IF;
				IF segid.create_above(tag, past, NULL, step, nodes, item.description) THEN
					SELECT tags || tag, pasts || past, created || tag INTO tags, pasts, created;
				ELSE
					SELECT 'created', 'Its old mark ' || hold.state || '. ' || hold.remedy
					INTO action, detail;
					RETURN NEXT;
				END IF;
			ELSIF NOT segid.administers(tag) THEN
				RAISE EXCEPTION 'the tag belongs to %', quote_ident(existing.owner)
					USING ERRCODE = 'insufficient_privilege', HINT = 'Import it as that role.';
			ELSIF existing.mode <> 'segment' OR existing.upstream IS NOT NULL
				OR existing.nodes <> nodes
			THEN
				RAISE EXCEPTION 'the tag exists in another mode, or with nodes other than %', nodes
					USING ERRCODE = 'invalid_parameter_value';
			ELSIF past >= existing.max_value THEN
				RAISE EXCEPTION 'no ID is left between % and the tag''s max_value, %', past,
					existing.max_value
					USING ERRCODE = 'sequence_generator_limit_exceeded',
						HINT = 'Raise max_value with segid_alter.';
			ELSIF hold.state IS NOT NULL THEN
				RAISE EXCEPTION 'the tag %', hold.state
					USING ERRCODE = 'object_not_in_prerequisite_state', HINT = hold.remedy;
			ELSE
				tags := tags || tag;
				pasts := pasts || past;
			END IF;
		EXCEPTION
			WHEN data_exception OR insufficient_privilege OR object_not_in_prerequisite_state THEN
			GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
			PERFORM segid.refuse(SQLSTATE,
				format('cannot import the row of %s with %s: %s', source,
					coalesce('tag ' || to_json(left(tag, 255)), 'max_id ' || left(item.max_id, 40),
						'no tag'), SQLERRM),
				'Nothing was imported.',
					coalesce(nullif(hint, ''), 'Correct the row, or leave it out.'));
		END;
	END LOOP;

	behind := created || segid.tags_to_advance(tags, pasts);
	FOR tag, past IN SELECT * FROM unnest(tags, pasts) LOOP
		action := CASE WHEN tag = ANY (created) THEN 'created'
			WHEN tag = ANY (behind) THEN 'advanced' ELSE 'unchanged' END;
		detail := CASE WHEN action <> 'unchanged' THEN segid.move_past(tag, past) END;
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION @extschema@.segid_import(regclass) IS
	'creates or advances a tag for each row of Leaf''s, tinyid''s or CosId''s table';


-- src/sql/code/80_number_column.sql
-- segid_number_column, its reverse, and segid_gaps. They run as the caller.

CREATE OR REPLACE FUNCTION segid.require_column(relation regclass, attribute name)
RETURNS pg_attribute
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	found_column pg_attribute;
BEGIN
	IF relation IS NULL OR attribute IS NULL THEN
		RAISE EXCEPTION 'table and column must not be null'
			USING ERRCODE = 'invalid_parameter_value';
	END IF;
	SELECT * INTO found_column FROM pg_attribute a
	WHERE (a.attrelid, a.attname) = (relation, attribute) AND a.attnum > 0 AND NOT a.attisdropped;
	IF NOT FOUND THEN
		RAISE EXCEPTION 'column "%" of table % does not exist', attribute, relation
			USING ERRCODE = 'undefined_column',
				HINT = 'Give the name as it is stored: in its own letter case, and without quotes.';
	END IF;
	RETURN found_column;
END
$$;
COMMENT ON FUNCTION segid.require_column IS 'internal: a column''s catalog row, or an error';

CREATE OR REPLACE FUNCTION segid.require_numbered(relation regclass, attribute name)
RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	counter text;
BEGIN
	PERFORM segid.require_column(relation, attribute);
	SELECT n.counter INTO counter FROM segid.numbered_columns n
	WHERE (n.table_name, n.column_name) = (relation, attribute);
	IF NOT FOUND THEN
		RAISE EXCEPTION 'column "%" of table % is not numbered by a counter', attribute, relation
			USING ERRCODE = 'object_not_in_prerequisite_state',
				HINT = 'segid.numbered_columns lists the columns that are.';
	END IF;
	RETURN counter;
END
$$;
COMMENT ON FUNCTION segid.require_numbered IS 'internal: a column''s counter, or an error';

CREATE OR REPLACE FUNCTION segid.require_numberable(
	target pg_attribute, inputs name[], at_commit boolean
) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	relation regclass := target.attrelid;
BEGIN
	PERFORM segid.refuse(code, format('cannot number column "%s" of table %s: %s',
		target.attname, relation, reason), NULL, hint)
	FROM (
		SELECT * FROM (VALUES
			(target.attname = ANY (inputs) OR inputs[1] = inputs[2],
				'invalid_parameter_value', 'one column is named twice',
				'The number, the scope and the time each need a column of their own.'),
			(target.attidentity <> '' OR target.attgenerated <> '' OR EXISTS (
				-- These defaults mean "no number yet", as ORMs write it.
				SELECT FROM pg_attrdef d
				WHERE (d.adrelid, d.adnum) = (target.attrelid, target.attnum)
					AND pg_get_expr(d.adbin, d.adrelid) !~ '^(0|''0?''|NULL)(::[^'']+)?$'),
				'object_not_in_prerequisite_state', 'it gets its value in another way',
				'Drop its default, identity or expression in the same transaction.'),
			(EXISTS (
				SELECT FROM unnest(inputs) input, segid.require_column(relation, input) a
				WHERE a.attgenerated <> ''),
				'feature_not_supported', 'its scope or time is a generated column',
				'A trigger cannot read those. Use the column that it is made from.'),
			(EXISTS (
				SELECT FROM pg_partition_tree(relation) t
				JOIN pg_attribute a ON (a.attrelid, a.attname) = (t.relid, target.attname)
				JOIN pg_depend d
					ON (d.classid, d.objid, d.objsubid) = ('pg_class'::regclass, t.relid, a.attnum)
				WHERE d.deptype = 'i' AND d.refobjid = t.relid),
				'feature_not_supported', 'it is in the partition key',
				'Give the column a default that calls segid_number.'),
			(at_commit AND target.attnotnull,
				'object_not_in_prerequisite_state', 'it is NOT NULL',
				'With at_commit it is null until the commit. Allow that, or leave out at_commit.')
		) checks (failed, code, reason, hint)
		WHERE failed LIMIT 1
	) first_failure;
END
$$;
COMMENT ON FUNCTION segid.require_numberable IS
	'internal: refuses a column that a trigger cannot fill';

CREATE OR REPLACE FUNCTION segid.lock_for_numbering(relation regclass, attribute name)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	class pg_class;
BEGIN
	PERFORM segid.require_column(relation, attribute);
	SELECT * INTO class FROM pg_class WHERE oid = relation;
	IF class.relkind NOT IN ('r', 'p') THEN
		RAISE EXCEPTION '% is not a table', relation USING ERRCODE = 'wrong_object_type';
	ELSIF class.relispartition THEN
		RAISE EXCEPTION '% is a partition', relation USING ERRCODE = 'wrong_object_type',
			HINT = format('Name its table, %s.', pg_partition_root(relation));
	ELSIF NOT pg_has_role(class.relowner, 'USAGE') THEN
		RAISE EXCEPTION 'must be owner of table %', relation
			USING ERRCODE = 'insufficient_privilege';
	END IF;
	EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', relation);
END
$$;
COMMENT ON FUNCTION segid.lock_for_numbering IS
	'internal: keeps writers out of the caller''s table';

CREATE OR REPLACE FUNCTION segid.add_number_triggers(wanted segid.numbered_columns) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	events text := 'INSERT OR UPDATE OF ' || concat_ws(', ', quote_ident(wanted.column_name),
		quote_ident(wanted.scope_column), quote_ident(wanted.time_column));
	arguments text := concat_ws(', ', quote_literal(wanted.counter),
		CASE WHEN wanted.scope_column IS NOT NULL THEN '''scope''' END,
		CASE WHEN wanted.time_column IS NOT NULL THEN '''time''' END,
		CASE WHEN wanted.at_commit THEN '''at_commit''' END);
	-- Triggers fire in the order of their names. Others may set the scope, or discard the row.
	trigger_name text := 'zz_segid_number_' || (
		SELECT coalesce(max(substring(tgname FROM '^zz_segid_number_(\d{1,9})')::integer), 0) + 1
		FROM pg_trigger WHERE tgrelid = wanted.table_name);
BEGIN
	EXECUTE format('CREATE TRIGGER %I BEFORE %s ON %s FOR EACH ROW '
		'EXECUTE FUNCTION segid.number_row(%s)',
		trigger_name, events, wanted.table_name, arguments);
	IF wanted.at_commit THEN
		EXECUTE format('CREATE CONSTRAINT TRIGGER %I AFTER %s ON %s DEFERRABLE INITIALLY DEFERRED '
			'FOR EACH ROW WHEN (NEW.%I IS NULL) EXECUTE FUNCTION segid.number_row_at_commit(%s)',
			trigger_name || '_at_commit', events, wanted.table_name, wanted.column_name, arguments);
	END IF;
END
$$;
COMMENT ON FUNCTION segid.add_number_triggers IS 'internal: creates a numbered column''s triggers';

CREATE OR REPLACE FUNCTION @extschema@.segid_number_column(
	"table" regclass, "column" name, counter text,
	scope_column name DEFAULT NULL, time_column name DEFAULT NULL, at_commit boolean DEFAULT false
) RETURNS void
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	wanted segid.numbered_columns :=
		("table", "column", counter, scope_column, time_column, coalesce(at_commit, false));
	existing segid.numbered_columns;
	left_out text;
BEGIN
	IF counter IS NULL THEN
		RAISE EXCEPTION 'counter must not be null' USING ERRCODE = 'invalid_parameter_value';
	END IF;
	-- With no scopes, this only checks that the caller may use the counter.
	PERFORM segid.start_above(counter, '{}', '{}', '{}');
	PERFORM segid.require_fresh_snapshots('segid_number_column');
	PERFORM segid.lock_for_numbering("table", "column");
	PERFORM segid.require_numberable(segid.require_column("table", "column"),
		array_remove(ARRAY[scope_column, time_column], NULL), wanted.at_commit);

	SELECT * INTO existing FROM segid.numbered_columns n
	WHERE (n.table_name, n.column_name) = ("table", "column");
	IF NOT FOUND THEN
		PERFORM segid.add_number_triggers(wanted);
	ELSIF existing IS DISTINCT FROM wanted THEN
		RAISE EXCEPTION 'column "%" of table % is already numbered in another way',
			"column", "table"
			USING ERRCODE = 'duplicate_object',
				HINT = 'Call segid_unnumber_column first, in the same transaction.';
	END IF;

	PERFORM segid.start_above(counter, array_agg(scope), array_agg(period), array_agg(highest))
	FROM (
		SELECT scope, period, max(number) AS highest FROM segid.column_numbers("table", "column")
		GROUP BY scope, period ORDER BY scope COLLATE "C", period COLLATE "C"
	) scopes;

	SELECT string_agg(CASE writer WHEN 0 THEN 'PUBLIC' ELSE writer::regrole::text END, ', '
		ORDER BY writer::regrole::text) INTO left_out
	FROM segid.writers("table") writer WHERE NOT segid.may_draw(counter, writer);
	IF left_out IS NOT NULL THEN
		RAISE WARNING 'some roles may insert into % but not draw from counter "%"', "table", counter
			USING DETAIL = format('Inserts will fail for: %s.', left_out),
				HINT = 'Call segid_grant for those that should go on inserting.';
	END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.segid_number_column(regclass, name, text, name, name, boolean) IS
	'has a counter fill a column, starting above the numbers that are in it';

CREATE OR REPLACE FUNCTION @extschema@.segid_unnumber_column("table" regclass, "column" name)
RETURNS void
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	trigger_name name;
BEGIN
	PERFORM segid.lock_for_numbering("table", "column");
	PERFORM segid.require_numbered("table", "column");
	FOR trigger_name IN
		SELECT tgname FROM pg_trigger
		WHERE tgrelid = "table" AND tgattr[0] = (segid.require_column("table", "column")).attnum
			AND tgfoid IN ('segid.number_row'::regproc, 'segid.number_row_at_commit'::regproc)
	LOOP
		-- Unlike DROP TRIGGER, this fails while rows of this transaction wait for their numbers.
		EXECUTE format('ALTER TABLE %s DISABLE TRIGGER %I', "table", trigger_name);
		EXECUTE format('DROP TRIGGER %I ON %s', trigger_name, "table");
	END LOOP;
END
$$;
COMMENT ON FUNCTION @extschema@.segid_unnumber_column(regclass, name) IS
	'undoes segid_number_column, and keeps the numbers';

-- STABLE, so that the column and the counter are read with one snapshot.
CREATE OR REPLACE FUNCTION @extschema@.segid_gaps(
	"table" regclass, "column" name,
	OUT scope text, OUT period text, OUT problem text,
	OUT first_number bigint, OUT last_number bigint
) RETURNS SETOF record
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	used_counter text := segid.require_numbered("table", "column");
	lowest bigint := (SELECT start FROM segid.counter_definitions WHERE counter = used_counter);
BEGIN
	PERFORM segid.refuse('object_not_in_prerequisite_state',
		format('the rows of %s do not tell which period their numbers belong to', "table"), NULL,
		'Number the column with a time_column.')
	FROM segid.numbered_columns n JOIN segid.counter_definitions d USING (counter),
		segid.require_column("table", "column") a
	WHERE (n.table_name, n.column_name) = ("table", "column") AND n.time_column IS NULL
		AND d.reset <> 'never' AND (d.format IS NULL OR segid.type_max(a.atttypid, -1) IS NOT NULL);

	RETURN QUERY
	WITH uses AS (
		SELECT u.scope, u.period, u.number, sum(u.row_count) AS row_count
		FROM (
			SELECT n.scope COLLATE "C", n.period COLLATE "C", n.number, 1
			FROM segid.column_numbers("table", "column") n
			UNION ALL
			-- Shows what is missing at the end, to those who may see how far a scope has got.
			SELECT c.scope, c.period, c.last_number, 0
			FROM segid.counters c WHERE c.counter = used_counter
		) u (scope, period, number, row_count)
		GROUP BY u.scope, u.period, u.number
	), steps AS (
		SELECT u.*, greatest(lag(u.number) OVER w, lowest - 1) AS previous
		FROM uses u
		WINDOW w AS (PARTITION BY u.scope, u.period ORDER BY u.number)
	)
	SELECT s.scope, s.period, 'missing', s.previous + 1, s.number - least(s.row_count, 1)
	FROM steps s WHERE s.number > s.previous AND s.number - s.previous > least(s.row_count, 1)
	UNION ALL
	SELECT s.scope, s.period, 'doubled', s.number, s.number FROM steps s WHERE s.row_count > 1
	ORDER BY 1, 2, 4;
END
$$;
COMMENT ON FUNCTION @extschema@.segid_gaps(regclass, name) IS
	'the missing and the doubled numbers of a numbered column';


-- src/sql/code/80_release.sql
-- segid_release: from a tag back to a sequence.

-- Locks every column that draws from the tag, and keeps the mark from rising. The named column
-- gets a sequence above the mark and the data, the others draw from that too, and the tag is
-- dropped. With no style it becomes an identity, unless later partitions would not inherit that.
CREATE OR REPLACE FUNCTION @extschema@.segid_release("table" regclass, "column" name, style text)
RETURNS void
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	failure text := segid.lock_column('release', "table", "column");
	named record;
	member record;
	definition segid.tags;
	standing segid.overview;
	persistence "char" := (SELECT c.relpersistence FROM pg_class c WHERE c.oid = "table");
	durable record;
	tables regclass[];
	columns name[];
	tops boolean[];
	stranger text;
	past bigint;
	mark bigint;
	first_id numeric;
	ceiling bigint;
	sequence regclass;
	sequence_name text;
	lent boolean := false;
	serial boolean := lower(trim(style)) = 'serial';
BEGIN
	IF lower(trim(style)) NOT IN ('identity', 'serial') THEN
		PERFORM segid.refuse('invalid_parameter_value',
			format('style is "%s", and must be "identity" or "serial"', left(style, 40)), NULL,
			'A serial is an owned sequence with a nextval default.');
	END IF;
	SELECT * INTO named FROM segid.describe_column("table", "column");
	IF named.tag IS NULL AND (named.identity <> '' OR named.sequence IS NOT NULL) THEN
		RAISE NOTICE 'column % already draws from a sequence, skipping', named.label;
		RETURN;
	ELSIF named.tag IS NULL THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state',
			failure, 'Its default is not a plain call of segid_next.',
			'segid.columns lists the columns that use a tag.');
	ELSIF segid.integer_max(named.type) IS NULL THEN
		PERFORM segid.refuse('datatype_mismatch',
			failure, format('An identity column cannot be of type %s.', named.type),
			'Change its type to bigint first.');
	ELSIF named.partition_of IS NOT NULL THEN
		PERFORM segid.refuse('wrong_object_type', failure, 'The table is a partition.',
			format('Release the column of %s, which covers its partitions.', named.partition_of));
	END IF;

	PERFORM segid.lock_sharing_columns("table", "column", named.tag, failure);
	SELECT array_agg(m.table_name), array_agg(m.column_name), array_agg(m.top)
	INTO tables, columns, tops FROM segid.sharing_columns("table", "column", named.tag) m;
	SELECT * INTO definition FROM segid.tags t WHERE t.tag = named.tag;
	SELECT * INTO standing FROM segid.overview o WHERE o.tag = named.tag;
	IF standing.max_id IS NULL THEN
		PERFORM segid.refuse('undefined_object', failure,
			format('Tag "%s" or its mark does not exist.', named.tag), 'Run segid_sync() first.');
	ELSIF NOT segid.administers(named.tag) THEN
		PERFORM segid.refuse('insufficient_privilege', failure, format('Tag "%s" belongs to %I.',
			named.tag, definition.owner), 'Run it as the owner of both.');
	ELSIF standing.subscribed OR NOT (standing.single_writer OR standing.mode = 'striped') THEN
		PERFORM segid.refuse('feature_not_supported', failure,
			format('Other servers may issue IDs of tag "%s", and a sequence would run into them.',
				named.tag),
			'Stop them, then drop the default and add an identity that starts above '
				'every server''s mark.');
	ELSIF standing.needs_node THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state', failure,
			format('Tag "%s" is striped, and segid.node gives this server no stripe.', named.tag),
			format('Set segid.node to this server''s number, from 0 to %s.', definition.nodes - 1));
	END IF;
	PERFORM segid.require_issuing(named.tag, failure);

	SELECT min(format('%s.%I', coalesce(u.table_name, m.rel), coalesce(u.column_name, m.att)))
	INTO stranger
	FROM segid.columns_of(named.tag) u
	FULL JOIN unnest(tables, columns) m (rel, att) ON m.rel::oid = u.table_name::oid
		AND m.att = u.column_name
	LEFT JOIN segid.describe_column(m.rel, m.att) f ON true
	WHERE f.tag IS NULL
		AND (u.tag IS NOT NULL OR f.expression IS NOT NULL OR f.sequence IS NOT NULL)
		OR f.tag <> named.tag OR (u.tag IS NOT NULL AND u.type_max IS NULL);
	IF stranger IS NOT NULL THEN
		PERFORM segid.refuse('dependent_objects_still_exist', failure,
			format('%s shares its IDs, and has a default that cannot be converted.', stranger),
			'Change that default first.');
	END IF;

	-- The other columns will depend on the identity's sequence, so its table must be at least as
	-- durable as theirs.
	SELECT m.rel, m.att INTO durable FROM unnest(tables, columns, tops) m (rel, att, top)
	JOIN pg_class c ON c.oid = m.rel
	WHERE m.top AND c.relpersistence NOT IN (persistence, 't') AND persistence <> 'p'
	ORDER BY c.relpersistence <> 'p', c.oid;
	IF FOUND THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state', failure,
			format('The table is %s, and %s would depend on its sequence.',
				CASE persistence WHEN 't' THEN 'temporary' ELSE 'unlogged' END, durable.rel),
			format('Release %s.%I, which converts this column too.', durable.rel, durable.att));
	END IF;

	-- IDs above max_value are in another server's range.
	SELECT max(segid.highest_id_as_owner(m.rel, m.att, definition.max_value)) INTO past
	FROM unnest(tables, columns, tops) m (rel, att, top) WHERE m.top;
	mark := segid.lock_mark(named.tag);
	first_id := greatest(past, mark, definition.start - 1)::numeric + 1;
	IF definition.nodes > 1 THEN
		first_id := first_id + (segid.node_number() - first_id % definition.nodes
			+ definition.nodes) % definition.nodes;
	END IF;
	ceiling := least(segid.integer_max(named.type), definition.max_value);
	IF first_id > ceiling THEN
		PERFORM segid.refuse('sequence_generator_limit_exceeded', failure,
			format('No ID is left: the next one would be above %s.', ceiling),
			'Widen the column, or raise max_value with segid_alter.');
	END IF;

	FOR member IN
		SELECT u.* FROM segid.columns_of(named.tag) u
		WHERE least(u.type_max, definition.max_value) > ceiling LIMIT 1
	LOOP
		RAISE WARNING 'column %.% shares these IDs, and will get none above %', member.table_name,
			quote_ident(member.column_name), ceiling
			USING HINT = format('Widen %s, and raise its MAXVALUE, before they run out.',
				named.label);
	END LOOP;

	FOR member IN SELECT * FROM unnest(tables, columns, tops) m (rel, att, top) WHERE m.top LOOP
		EXECUTE format('ALTER TABLE %s ALTER %I DROP DEFAULT', member.rel, member.att);
	END LOOP;
	IF style IS NULL THEN
		serial := current_setting('server_version_num')::integer < 170000
			AND (SELECT c.relkind FROM pg_class c WHERE c.oid = "table") = 'p';
	END IF;
	IF serial THEN
		SELECT format('%s.%I', c.relnamespace::regnamespace, segid.serial_name("table", "column"))
		INTO sequence_name FROM pg_class c WHERE c.oid = "table";
		EXECUTE format('CREATE SEQUENCE %s AS %s START %s INCREMENT %s MAXVALUE %s', sequence_name,
			named.type, first_id, definition.nodes, ceiling);
		sequence := sequence_name;
		EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', sequence, named.owner::regrole);
		EXECUTE format('ALTER SEQUENCE %s OWNED BY %s', sequence, named.label);
	ELSE
		IF NOT named.not_null THEN
			RAISE NOTICE 'column % is now NOT NULL, as an identity column must be', named.label;
			EXECUTE format('ALTER TABLE %s ALTER %I SET NOT NULL', "table", "column");
		END IF;
		EXECUTE format('ALTER TABLE %s ALTER %I ADD GENERATED BY DEFAULT AS IDENTITY (START %s '
			'INCREMENT %s MAXVALUE %s)', "table", "column", first_id, definition.nodes, ceiling);
		SELECT f.sequence INTO sequence FROM segid.describe_column("table", "column") f;
	END IF;
	IF persistence = 'u' THEN
		-- A crash would take an unlogged sequence back to its start.
		EXECUTE format('ALTER SEQUENCE %s SET LOGGED', sequence);
	END IF;

	-- Each column that is no identity draws from the sequence. From PostgreSQL 17, partitions
	-- inherit an identity.
	FOR member IN
		SELECT f.* FROM unnest(tables, columns) m (rel, att), segid.describe_column(m.rel, m.att) f
		WHERE f.identity = ''
	LOOP
		EXECUTE format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT nextval(%L::regclass)',
			member.table_name, member.column_name, sequence);
		lent := true;
		IF member.partition_of IS NULL AND member.label <> named.label THEN
			RAISE NOTICE 'column % shares these IDs, and now draws from sequence % too',
				member.label, sequence;
		END IF;
	END LOOP;
	FOR member IN
		SELECT coalesce(r.oid::regrole::text, 'PUBLIC') AS role
		FROM (SELECT g.role FROM segid.grants g
			WHERE g.tag = named.tag UNION SELECT definition.owner) d
		LEFT JOIN pg_roles r ON r.rolname = d.role
		WHERE lent AND (r.oid IS NOT NULL OR d.role = 'public')
	LOOP
		EXECUTE format('GRANT USAGE ON SEQUENCE %s TO %s', sequence, member.role);
	END LOOP;

	PERFORM @extschema@.segid_drop(named.tag, false, false);
END
$$;
COMMENT ON FUNCTION @extschema@.segid_release(regclass, name, text) IS
	'turns a column back into an identity or a serial above its tag''s mark, and drops the tag';

CREATE OR REPLACE FUNCTION @extschema@.segid_release("table" regclass, "column" name) RETURNS void
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT @extschema@.segid_release("table", "column", NULL::text)
$$;
COMMENT ON FUNCTION @extschema@.segid_release(regclass, name) IS 'turns a column back into an '
	'identity column that starts above its tag''s mark, and drops the tag';


-- src/sql/code/80_sync.sql
-- segid_sync: moving tags past the IDs that their columns hold.

-- Reads the columns of each tag, and returns their highest ID as "past". "hidden" names a column
-- with rows whose IDs cannot be read back. "denied" says why a table could not be read. "distrust"
-- says why a person must check "past" before the tag is advanced.
CREATE OR REPLACE FUNCTION segid.highest_stored_ids(
	only_tag text, OUT tag text, OUT past bigint, OUT max_value bigint, OUT hidden text,
	OUT denied text, OUT distrust text, OUT tables regclass[]
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	used record;
	place record;
	reach bigint;
	highest bigint;
BEGIN
	FOR used IN
		WITH uses AS MATERIALIZED (
			SELECT u.*, c.relkind = 'v' AS is_view
			FROM (SELECT * FROM segid.columns WHERE only_tag IS NULL
				UNION ALL SELECT * FROM segid.columns_of(only_tag)) u
			JOIN pg_class c ON c.oid = u.table_name
			WHERE NOT pg_is_other_temp_schema(c.relnamespace)
		), marked AS (
			-- A child's rows are read with its parent's. A view is never read: its rows need not be
			-- the stored ones.
			SELECT u.*, NOT u.is_view
				AND (u.table_name::oid, u.column_name, u.tag, u.type_max IS NULL) NOT IN (
				SELECT i.inhrelid, p.column_name, p.tag, p.type_max IS NULL
				FROM uses p JOIN pg_inherits i ON i.inhparent = p.table_name
				WHERE NOT i.inhdetachpending) AS is_read
			FROM uses u
		)
		SELECT m.tag, CASE WHEN every(m.type_max IS NOT NULL) THEN max(m.type_max) END AS type_max,
			array_agg(m.table_name ORDER BY m.table_name) AS tables,
			CASE WHEN every(m.is_view) THEN min(format('%s.%I', m.table_name, m.column_name)) END
				AS only_views,
			array_agg(m.table_name) FILTER (WHERE m.is_read) AS rels,
				array_agg(m.column_name) FILTER (WHERE m.is_read) AS atts,
			array_agg(m.type_max) FILTER (WHERE m.is_read) AS limits
		FROM marked m GROUP BY m.tag ORDER BY m.tag
	LOOP
		SELECT used.tag, 0, used.type_max, used.only_views, NULL, NULL, used.tables
		INTO tag, past, max_value, hidden, denied, distrust, tables;
		-- Ignore IDs above max_value: the tag cannot repeat them, and they would hide a lower ID
		-- that it can.
		reach := coalesce((SELECT t.max_value FROM segid.tags t WHERE t.tag = used.tag),
			(segid.citus_range(segid.citus_group())).last,
			9223372036854775807);
		BEGIN
			FOR place IN
				SELECT p.*, format('%s.%I', p.rel, p.att) AS label
				FROM unnest(used.rels, used.atts, used.limits) p (rel, att, type_max)
			LOOP
				IF place.type_max IS NULL THEN
					hidden := least(hidden,
						CASE WHEN segid.has_values(place.rel, place.att) THEN place.label END);
					CONTINUE;
				END IF;
				highest := segid.highest_id(place.rel, place.att, reach);
				IF highest > past OR (highest = past AND distrust IS NOT NULL) THEN
					past := highest;
					distrust := format('%s holds %s, but ', place.label, past)
						|| segid.reason_to_distrust(tag, place.rel, past, place.type_max) || '.';
				END IF;
			END LOOP;
		EXCEPTION
			WHEN insufficient_privilege THEN
				denied := format('Its rows cannot all be read (%s). %s', SQLERRM,
					CASE current_setting('is_superuser')
						WHEN 'on' THEN 'Let the table''s owner read it.'
						ELSE 'Run segid_sync as a superuser.' END);
			WHEN OTHERS OR assert_failure THEN
				denied := format('Reading %s failed (%s). Mend that, and run segid_sync again.',
					place.label, SQLERRM);
		END;
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.highest_stored_ids IS
	'internal: for each tag that a column default names, the largest ID in those columns';

-- Decides for each tag whether to create, advance or skip it. Tags are advanced only at the end,
-- since a rollback does not undo that.
CREATE OR REPLACE FUNCTION segid.sync(
	only_tag text, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	item record;
	tags text[] := '{}';
	pasts bigint[] := '{}';
	actions text[] := '{}';
	details text[] := '{}';
	hold record;
	behind boolean;
BEGIN
	PERFORM segid.require_fresh_snapshots('segid_sync');
	PERFORM segid.require_coordinator('segid_sync');
	-- The data is read before the tags, so that IDs drawn meanwhile do not make a tag look behind.
	FOR item IN
		WITH found AS MATERIALIZED (SELECT * FROM segid.highest_stored_ids(only_tag)),
			behind AS MATERIALIZED (SELECT DISTINCT unnest(segid.tags_to_advance(array_agg(f.tag),
				array_agg(f.past))) AS tag FROM found f)
		SELECT f.*, t.tag IS NULL AS missing, m.tag IS NULL AS no_mark, b.tag IS NOT NULL AS behind,
			m.shape, m.max_id, t.owner, t.on_clock_rollback,
			t.mode = 'segment' AND (t.nodes > 1 OR t.upstream IS NOT NULL) AS shared,
			coalesce(f.max_value, 9223372036854775807) AS ceiling
		FROM found f
		LEFT JOIN behind b USING (tag)
		LEFT JOIN segid.tags t USING (tag)
		LEFT JOIN segid.marks m USING (tag)
		ORDER BY f.tag COLLATE "C"
	LOOP
		SELECT item.tag, 'skipped', CASE WHEN item.denied IS NULL THEN item.past END
		INTO tag, action, past;
		SELECT h.* INTO hold FROM segid.hold(tag) h;
		detail := CASE
			WHEN item.denied IS NOT NULL THEN item.denied
			WHEN NOT item.missing AND hold.state IS NOT NULL THEN
				format('It %s. %s', hold.state, hold.remedy)
			WHEN item.no_mark AND item.hidden IS NOT NULL THEN
				format('The IDs in %s cannot be read back. %s past every ID that it has issued.',
					item.hidden,
					CASE WHEN item.missing THEN 'Use segid_create, with a start'
						ELSE 'Use segid_advance,' END)
			WHEN NOT (item.missing OR item.behind) THEN NULL
			WHEN item.missing AND past >= item.ceiling THEN
				format('The data reaches %s, and no ID is left. Widen the column.', past)
			WHEN item.missing AND item.shape <> 'segment' THEN
				format('It was "%s". Create it as it was.', item.shape)
			WHEN item.missing THEN 'You may not create tags. ' || segid.creation_obstacle()
			WHEN NOT segid.administers(tag) THEN
				format('It belongs to %I. Run segid_sync as that role.', item.owner)
			WHEN item.on_clock_rollback = 'wait' AND past > coalesce(item.max_id, 0) THEN (
				SELECT format('The data has an ID from the future, '
					'and the tag would stop until then. Correct ID %s.', past)
				FROM @extschema@.segid_decode(tag, past) d
				WHERE d.issued_at > clock_timestamp() + interval '1 s')
			END;
		IF detail IS NULL AND (item.missing OR item.behind) THEN
			detail := item.distrust
				|| format(' If that ID is real, use %s. If not, remove the row or the default.',
				CASE WHEN item.missing THEN 'segid_create, with a start above it'
					ELSE 'segid_advance' END);
		END IF;

		IF detail IS NULL AND item.missing THEN
			BEGIN
				behind := segid.create_above(tag, past, item.max_value);
				-- If the tables have different owners, the caller keeps the tag.
				PERFORM segid.hand_over(tag, (SELECT min(c.relowner) FROM pg_class c
					WHERE c.oid = ANY (item.tables) HAVING count(DISTINCT c.relowner) = 1),
					ARRAY(SELECT segid.writers(r) FROM unnest(item.tables) r));
				action := 'created';
				IF behind THEN
					SELECT tags || tag, pasts || past, actions || action, details || detail
					INTO tags, pasts, actions, details;
				ELSE
					detail := 'Its old mark ' || hold.state || '. ' || hold.remedy;
					RETURN NEXT;
				END IF;
				CONTINUE;
			EXCEPTION
				WHEN invalid_parameter_value THEN
					detail :=
						format('It cannot be created: %s. Correct the column''s default.', SQLERRM);
				WHEN duplicate_object THEN
					-- Another transaction has just created it, perhaps from less data.
					RETURN QUERY SELECT * FROM segid.sync(item.tag);
					CONTINUE;
			END;
		END IF;

		IF detail IS NOT NULL THEN
			RAISE WARNING 'segid_sync skipped tag "%"', tag USING DETAIL = detail;
			RETURN NEXT;
		ELSIF item.behind THEN
			tags := tags || tag;
			pasts := pasts || past;
			actions := actions || 'advanced'::text;
			details := details || nullif(concat_ws(' ',
				CASE WHEN item.no_mark THEN 'It had no mark.' END,
				CASE WHEN item.shared THEN 'Other servers may still issue these IDs: '
					'advance it there too, on any authority first.' END,
				'The IDs in ' || item.hidden || ' cannot be read back.'), '');
		ELSIF item.hidden IS NOT NULL THEN
			SELECT 'unchecked', NULL, format('The IDs in %s cannot be read back.', item.hidden)
			INTO action, past, detail;
			RETURN NEXT;
		END IF;
	END LOOP;
	IF only_tag IS NOT NULL AND NOT FOUND THEN
		PERFORM segid.refuse('undefined_object', format('no column default names tag "%s"',
			only_tag), NULL, 'segid.columns lists the tags that are in use.');
	END IF;

	FOR tag, past, action, detail IN SELECT * FROM unnest(tags, pasts, actions, details) LOOP
		detail := nullif(concat_ws(' ', detail, segid.move_past(tag, past)), '');
		RETURN NEXT;
	END LOOP;
	IF segid.citus_group() = 0 THEN
		PERFORM segid.citus_spread(c.tag, segid.citus_pasts(c.tag)) FROM segid.citus_tags c
		WHERE (c.tag = only_tag OR only_tag IS NULL) AND segid.administers(c.tag);
	END IF;
END
$$;
COMMENT ON FUNCTION segid.sync IS 'internal: the body of segid_sync';

-- A wrapper, because PL/pgSQL allows no argument with the name of a result column.
CREATE OR REPLACE FUNCTION @extschema@.segid_sync(
	tag text DEFAULT NULL, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.sync($1 COLLATE "default")
$$;
COMMENT ON FUNCTION @extschema@.segid_sync(text) IS 'creates the tags that column defaults name, '
	'advances each past its columns'' data, and returns what it did';


-- src/sql/code/85_citus.sql
-- Tags and prefixes in a Citus cluster. Each node has an ordinary tag with a range or a node number
-- of its own, so a draw involves no other. The coordinator sends the definition after each change,
-- in the same distributed transaction.

CREATE OR REPLACE FUNCTION segid.citus_run(command text) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_citus_run' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.citus_run IS 'internal: runs a command on the other nodes';

CREATE OR REPLACE FUNCTION segid.citus_spread(name text, pasts text) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_citus_spread' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.citus_spread IS
	'internal: sends a tag or a prefix that the caller administers to the other nodes';

CREATE OR REPLACE FUNCTION segid.citus_obstacle(tag text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	last_group integer := (SELECT coalesce(max(groupid), 0) FROM pg_dist_node);
	own_last bigint := (segid.citus_range(0)).last;
BEGIN
	RETURN (
		SELECT CASE WHEN t.nodes > 1 OR t.upstream IS NOT NULL THEN
				'It shares its IDs between servers in another way.'
			WHEN t.node_bits = 0 OR last_group >= 1 << t.node_bits THEN
				format('Its node_bits have no room for node group %s.', greatest(last_group, 1))
			WHEN t.mode = 'snowflake' THEN NULL
			WHEN l.max_value <= (segid.citus_range(greatest(last_group, 1))).after THEN
				format('Its max_value, %s, is too small to give each node 2^48 IDs.', l.max_value)
			WHEN greatest(m.max_id, t.start) > own_last THEN
				'It has got beyond the coordinator''s share, which ends below 2^48.'
			END
		FROM segid.tags t
		LEFT JOIN segid.marks m USING (tag)
		LEFT JOIN segid.citus_tags c USING (tag),
		LATERAL (SELECT CASE WHEN c.shared AND t.max_value = own_last THEN c.max_value
			ELSE t.max_value END) l (max_value)
		WHERE t.tag = $1);
END
$$;
COMMENT ON FUNCTION segid.citus_obstacle IS
	'internal: why a tag cannot be split between the nodes, or null';

-- Narrows the coordinator's own tag to its share. A tag's mark is locked the first time, so that
-- the check holds until the commit, and the workers of a snowflake tag can start above it.
CREATE OR REPLACE FUNCTION segid.citus_take_share(tag text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	own_last bigint := (segid.citus_range(0)).last;
	mark bigint;
BEGIN
	IF NOT EXISTS (SELECT FROM segid.citus_tags c WHERE c.tag = $1) THEN
		mark := segid.lock_mark(tag);
	END IF;
	PERFORM segid.refuse('feature_not_supported',
		format('cannot distribute tag "%s"', tag), reason,
		'Keep it on the coordinator. On each worker, create a user mapping for a foreign server '
		'that leads here, and a tag of this name with that server as its upstream.')
	FROM segid.citus_obstacle(tag) reason WHERE reason IS NOT NULL;

	INSERT INTO segid.citus_tags AS c
	SELECT t.tag, 0, true, t.max_value FROM segid.tags t WHERE t.tag = $1
	ON CONFLICT ON CONSTRAINT citus_tags_pkey DO UPDATE SET max_value = excluded.max_value
	WHERE excluded.max_value NOT IN (own_last, c.max_value);
	UPDATE segid.tags t SET max_value = own_last
	WHERE t.tag = $1 AND t.mode = 'segment' AND t.max_value > own_last;
	RETURN mark;
END
$$;
COMMENT ON FUNCTION segid.citus_take_share IS
	'internal: records a tag as shared, and returns its mark if it was not before';

-- A key travels in the command's text, so the workers' logs are off until it has arrived.
CREATE OR REPLACE FUNCTION segid.citus_send(name text, pasts jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET citus.log_remote_commands = off AS $$
DECLARE
	mark bigint := (SELECT segid.citus_take_share(t.tag) FROM segid.tags t WHERE t.tag = name);
	quiet CONSTANT jsonb := '{"log_statement": "none", "log_min_duration_statement": "-1",
		"log_min_duration_sample": "-1", "log_min_error_statement": "panic",
		"track_activities": "off"}';
	prefix jsonb := (
		SELECT to_jsonb(p) || jsonb_build_object('key', encode(k.key, 'hex'))
		FROM segid.prefixes p JOIN segid.prefix_keys k USING (prefix) WHERE p.prefix = name);
BEGIN
	PERFORM segid.citus_run(string_agg(format('SET LOCAL %s = %L', key, value), '; '))
	FROM jsonb_each_text(quiet) HAVING prefix IS NOT NULL;
	PERFORM segid.citus_run(format('SELECT segid.citus_receive(%L, %L, %L, %L, %L, %L)', name,
		(SELECT to_jsonb(t) || jsonb_build_object('max_value', c.max_value)
			FROM segid.tags t JOIN segid.citus_tags c USING (tag) WHERE t.tag = name),
		prefix, ARRAY(SELECT g.role::text FROM segid.grants g WHERE g.tag = name), pasts, mark));
	PERFORM segid.citus_run(string_agg(format('SET LOCAL %s TO DEFAULT', key), '; '))
	FROM jsonb_each_text(quiet) HAVING prefix IS NOT NULL;
END
$$;
COMMENT ON FUNCTION segid.citus_send IS
	'internal: gives the other nodes a tag or a prefix as it now is, or drops it there';

-- Refuses on a worker what must come from the coordinator.
CREATE OR REPLACE FUNCTION segid.citus_worker_event(name text, event text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF event = 'create' AND EXISTS (
		SELECT FROM segid.tags t WHERE t.tag = name AND (t.nodes > 1 OR t.upstream IS NOT NULL))
	THEN
		-- A tag that is older than its row keeps its fence file's name.
		INSERT INTO segid.citus_tags SELECT m.tag, segid.citus_group(), false
		FROM segid.marks m WHERE m.tag = name AND NOT m.fenced
		ON CONFLICT (tag) DO UPDATE SET node_group = excluded.node_group, shared = false;
	ELSIF event = 'create' OR event = 'change' AND (
		EXISTS (SELECT FROM segid.citus_tags c WHERE c.tag = name AND c.shared)
		OR EXISTS (SELECT FROM segid.prefix_keys k WHERE k.prefix = name))
	THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state',
			format('cannot %s "%s" on a Citus worker', event, name),
			'Another node could issue the same IDs.',
			'Do it on the coordinator. If it is there already, run segid_distribute() there.');
	END IF;
END
$$;
COMMENT ON FUNCTION segid.citus_worker_event IS 'internal: segid.citus_event on a worker';

-- The library calls this as the extension's owner, on any server with Citus, after it has checked
-- the caller's rights. The events are create, change, distribute, check advance, advance, freeze,
-- thaw and forget.
CREATE OR REPLACE FUNCTION segid.citus_event(
	name text, event text, value text, by_superuser boolean
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	mode text := (SELECT t.mode FROM segid.tags t WHERE t.tag = name);
	shared boolean := EXISTS (SELECT FROM segid.citus_tags c WHERE c.tag = name AND c.shared);
	is_prefix boolean := mode IS NULL
		AND EXISTS (SELECT FROM segid.prefix_keys k WHERE k.prefix = name);
	obstacle text;
BEGIN
	IF event = 'forget' THEN
		DELETE FROM segid.citus_tags c WHERE c.tag = name;
	END IF;
	IF by_superuser AND current_setting('segid_citus.receiving', true) = 'on' THEN
		RETURN;
	ELSIF segid.citus_group() > 0 THEN
		PERFORM segid.citus_worker_event(name, event);
	ELSIF segid.citus_group() IS NULL AND NOT shared THEN
		RETURN;
	ELSIF event = 'create' AND mode IS NOT NULL AND NOT shared THEN
		obstacle := segid.citus_obstacle(name);
		IF obstacle IS NULL THEN
			PERFORM segid.citus_send(name, '{}');
		ELSE
			RAISE NOTICE 'tag "%" is only on the coordinator', name USING DETAIL = obstacle;
		END IF;
	ELSIF event = 'distribute' OR event IN ('create', 'change') AND (shared OR is_prefix) THEN
		PERFORM segid.citus_send(name, coalesce(value, '{}')::jsonb);
	ELSIF event = 'forget' THEN
		PERFORM segid.citus_run(format('SELECT segid.citus_forget(%L)', name));
	ELSIF event = 'check advance' AND shared AND mode = 'segment'
		AND value::bigint > (segid.citus_range(0)).last
	THEN
		PERFORM segid.refuse('invalid_parameter_value',
			format('past is %s, which is in the range of node group %s', value,
				value::bigint >> 48),
			'Each node of the cluster issues a range of its own.', 'Advance the tag on that node.');
	ELSIF shared AND (event IN ('freeze', 'thaw') OR event = 'advance' AND mode = 'snowflake') THEN
		PERFORM segid.citus_run(format('SELECT @extschema@.%I(tag%s) FROM segid.tags '
			'WHERE tag = %L', 'segid_' || event, ', ' || value::bigint, name));
	END IF;
END
$$;
COMMENT ON FUNCTION segid.citus_event IS 'internal: carries a change to the nodes of a cluster';


-- src/sql/code/85_distribute.sql
-- segid_distribute, and what a Citus worker does with what the coordinator sends.

CREATE OR REPLACE FUNCTION segid.citus_receive_tag(wanted segid.tags, past bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	own integer := segid.citus_group();
	share record := segid.citus_range(own);
	last bigint := least(wanted.max_value, CASE wanted.mode WHEN 'segment' THEN share.last END);
	name text := wanted.tag;
BEGIN
	PERFORM segid.refuse('object_not_in_prerequisite_state',
		format('tag "%s" has an upstream or stripes on node group %s', name, own), NULL,
		'Leave it as it is, or use a new tag.')
	FROM segid.tags t WHERE t.tag = name AND (t.nodes > 1 OR t.upstream IS NOT NULL);

	-- What is here came with a copy of another node, or is from before this one joined.
	IF NOT EXISTS (SELECT FROM segid.citus_tags c WHERE (c.tag, c.node_group) = (name, own)) THEN
		PERFORM @extschema@.segid_drop(t.tag, false, true) FROM segid.tags t WHERE t.tag = name;
		UPDATE segid.marks m SET fenced = false WHERE m.tag = name;
		INSERT INTO segid.citus_tags VALUES (name, own, true)
		ON CONFLICT (tag) DO UPDATE SET node_group = own, shared = true;
	END IF;

	IF EXISTS (SELECT FROM segid.tags t WHERE t.tag = name) THEN
		NULL;
	ELSIF wanted.mode = 'segment' THEN
		PERFORM @extschema@.segid_create(name, greatest(share.after, past) + 1, wanted.step,
			wanted.max_step, last, NULL::text, NULL::text, false, 1, NULL::text);
	ELSE
		PERFORM @extschema@.segid_create_snowflake(name, wanted.epoch, wanted.node_bits,
			wanted.sequence_bits, wanted.on_clock_rollback, last, NULL::text, NULL::text, false,
			NULL::text);
	END IF;
	UPDATE segid.tags t
	SET (owner, step, max_step, max_value, cache, on_clock_rollback, description) = (wanted.owner,
		wanted.step, wanted.max_step, last, wanted.cache, wanted.on_clock_rollback,
		wanted.description)
	WHERE t.tag = name;

	IF name = ANY (segid.tags_to_advance(ARRAY[name], ARRAY[past])) AND past > 0 THEN
		PERFORM segid.require_issuing(name,
			format('cannot advance tag "%s" on node group %s', name, own));
		PERFORM @extschema@.segid_advance(name, past);
	END IF;
END
$$;
COMMENT ON FUNCTION segid.citus_receive_tag IS
	'internal: gives a worker its share of a tag, above past';

-- "pasts" has the highest stored ID of each group, and "mark" is the coordinator's if the tag is
-- shared for the first time. With neither a tag nor a prefix, the name has been dropped.
CREATE OR REPLACE FUNCTION segid.citus_receive(
	name text, tag jsonb, prefix jsonb, roles text[], pasts jsonb, mark bigint
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET segid_citus.receiving = on
SET client_min_messages = warning AS $$
BEGIN
	IF segid.citus_group() > 0 IS NOT TRUE THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state',
			'a Citus worker does not know its node group', NULL,
			'Run start_metadata_sync_to_all_nodes() on the coordinator.');
	ELSIF tag IS NOT NULL THEN
		PERFORM segid.citus_receive_tag(jsonb_populate_record(NULL::segid.tags, tag),
			coalesce((pasts ->> segid.citus_group()::text)::bigint,
				CASE tag ->> 'mode' WHEN 'snowflake' THEN mark END, 0));
	ELSIF prefix IS NOT NULL THEN
		PERFORM @extschema@.segid_create_prefix(name, decode(prefix ->> 'key', 'hex'), true);
		UPDATE segid.prefixes p SET owner = $3 ->> 'owner' WHERE p.prefix = name;
	ELSE
		PERFORM @extschema@.segid_drop(name, true, true);
	END IF;
	DELETE FROM segid.grants g WHERE g.tag = name AND g.role <> ALL (roles);
	INSERT INTO segid.grants SELECT name, unnest(roles);
END
$$;
COMMENT ON FUNCTION segid.citus_receive IS
	'internal: makes a worker''s tag or prefix follow the coordinator''s';

CREATE OR REPLACE FUNCTION segid.citus_forget(name text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT @extschema@.segid_forget(name)
	WHERE EXISTS (SELECT FROM segid.citus_tags c JOIN segid.marks USING (tag)
			WHERE c.tag = name AND c.shared)
		OR EXISTS (SELECT FROM segid.prefix_keys k WHERE k.prefix = name)
$$;
COMMENT ON FUNCTION segid.citus_forget IS
	'internal: segid_forget on a worker, for what the coordinator has sent it';

-- A tag's columns may hold IDs in a worker's range: after a restore, or from a bigserial.
CREATE OR REPLACE FUNCTION segid.citus_pasts(tag text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN (
		SELECT coalesce(jsonb_object_agg(groupid, past), '{}')
		FROM (
			SELECT n.groupid, max(id) AS past
			FROM (SELECT DISTINCT groupid FROM pg_dist_node WHERE groupid > 0) n,
				segid.citus_range(n.groupid) r, segid.tags t, segid.columns_of(t.tag) c,
				pg_class k, segid.highest_id(k.oid, c.column_name, r.last) id
			WHERE t.tag = $1 AND t.mode = 'segment' AND c.type_max > r.after AND id > r.after
				AND k.oid = c.table_name AND k.relkind IN ('r', 'p')
				AND (k.oid IN (SELECT segid.citus_tables()) OR segid.may_draw(t.tag, k.relowner))
			GROUP BY n.groupid
		) highest);
END
$$;
COMMENT ON FUNCTION segid.citus_pasts IS 'internal: a tag''s highest stored ID in each group';

CREATE OR REPLACE FUNCTION segid.distribute(
	named text, OUT tag text, OUT action text, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF segid.citus_group() IS DISTINCT FROM 0 THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state',
			'segid_distribute is only for the coordinator of a Citus cluster', NULL,
			'Run it there, after citus_add_node.');
	END IF;
	PERFORM segid.require_fresh_snapshots('segid_distribute');
	FOR tag IN
		SELECT named WHERE named IS NOT NULL
		UNION ALL SELECT t.tag COLLATE "default" FROM segid.tags t WHERE named IS NULL
		UNION ALL SELECT p.prefix COLLATE "default" FROM segid.prefixes p WHERE named IS NULL
		ORDER BY 1
	LOOP
		PERFORM segid.require_tag(tag)
		WHERE NOT EXISTS (SELECT FROM segid.prefixes p WHERE p.prefix = tag);
		detail := CASE WHEN named IS NOT NULL THEN NULL
			WHEN NOT segid.administers(tag) THEN 'It belongs to another role.'
			ELSE segid.citus_obstacle(tag) END;
		action := CASE WHEN detail IS NULL THEN 'distributed' ELSE 'skipped' END;
		PERFORM segid.citus_spread(tag, segid.citus_pasts(tag)) WHERE detail IS NULL;
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.distribute IS 'internal: the body of segid_distribute';

CREATE OR REPLACE FUNCTION @extschema@.segid_distribute(
	tag text DEFAULT NULL, OUT tag text, OUT action text, OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.distribute($1 COLLATE "default")
$$;
COMMENT ON FUNCTION @extschema@.segid_distribute(text) IS
	'on a Citus coordinator: gives every node a tag or a prefix, or all, with their grants';


-- src/sql/code/90_resume.sql
-- segid_resume: the one step after a restore, a failover or a cutover.

CREATE OR REPLACE FUNCTION segid.resume_from_fence(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_resume_from_fence' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.resume_from_fence IS
	'internal: releases a tag if its fence is intact, and returns its mark';

-- Decides what to do with each tag that needs it, or with the named one. It changes nothing.
-- "obstacle" says why a tag must be left as it is.
CREATE OR REPLACE FUNCTION segid.resume_plan(
	named text, given_past bigint, margin bigint, nothing_lost boolean,
	OUT tag text, OUT obstacle text, OUT past bigint, OUT by_fence boolean, OUT frozen boolean,
	OUT needed boolean, OUT lacks_file boolean
) RETURNS SETOF record
LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp SET jit = off
SET enable_nestloop = off AS $$
	WITH tags AS MATERIALIZED (
		SELECT o.tag, o.mode, o.max_id, o.obstacles, o.restored, t.owner, t.nodes,
			o.restored IS NOT NULL
				OR o.obstacles && '{no_mark,frozen,upstream_behind,fence_lost}' AS needed,
			NOT m.fenced AND NOT o.subscribed AND current_setting('segid.fence_directory') <> ''
				AS lacks_file
		FROM segid.overview o JOIN segid.tags t USING (tag) LEFT JOIN segid.marks m USING (tag)
		WHERE o.tag = named OR named IS NULL
	), touched AS MATERIALIZED (
		SELECT t.*, t.obstacles && '{frozen}' AS frozen,
			given_past IS NULL AND segid.fence_is_intact(t.tag) AS by_fence,
			num_nonnulls(given_past, margin, nullif(nothing_lost, false)) > 0 AS has_value,
			-- The IDs of the other kinds come from a clock or an authority, which has gone on.
			CASE WHEN t.mode IN ('segment', 'striped') AND (t.needed OR named IS NOT NULL)
				THEN margin::numeric * t.nodes END AS leap
		FROM tags t WHERE t.needed OR t.lacks_file OR named IS NOT NULL
	), stored AS MATERIALIZED (
		-- Only a plain tag's columns hold none but its own IDs.
		SELECT s.tag, s.past AS id, s.distrust FROM segid.highest_stored_ids(named) s
		WHERE EXISTS (SELECT FROM touched WHERE has_value AND NOT by_fence AND mode = 'segment')
	)
	SELECT t.tag,
		CASE WHEN NOT segid.administers(t.tag) THEN
				format('It belongs to %I. Run segid_resume as that role.', t.owner)
			WHEN NOT t.frozen AND (t.obstacles && '{subscribed}' OR named IS NULL
				AND (SELECT bool_or(obstacles && '{subscribed}' AND NOT frozen) FROM touched)) THEN
				'The publisher may still issue it. Freeze the tags there, '
				'and wait for that to arrive.'
			WHEN t.frozen AND NOT nothing_lost THEN
				'It is frozen. If no other server issues it, pass nothing_lost => true.'
			WHEN t.frozen AND t.restored IS NULL AND named IS NULL THEN
				'It was frozen on this server, so another may have taken it over. If not, name it.'
			-- A cutover freezes every tag.
			WHEN t.frozen AND NOT t.obstacles && '{subscribed}' AND named IS NULL
				AND (SELECT bool_or(NOT frozen AND restored IS NOT NULL) FROM touched) THEN
				'It arrived frozen and other tags did not, so another server may have taken it '
				'over. If not, name it.'
			WHEN NOT t.frozen AND t.restored = 'restore' AND t.mode = 'segment' AND named IS NULL
				AND NOT t.by_fence AND nothing_lost
				AND (SELECT bool_or(frozen AND restored IS NOT NULL) FROM touched) THEN
				'Other tags arrived frozen and it did not, so the old server may still issue it. '
				'Freeze it there, and pass the result as past. If that server is gone, name it.'
			WHEN t.obstacles && '{no_mark}' AND given_past IS NULL THEN
				'It has no mark. Name it, with a past above every ID that it has issued.'
			WHEN t.obstacles && '{upstream_behind}' AND given_past IS NULL THEN
				'Its authority is behind. Resume it there and then here, '
				'with a past above every shard''s mark.'
			WHEN t.by_fence OR NOT (t.needed OR t.has_value) THEN NULL
			WHEN t.obstacles && '{fence_unset}' AND (named IS NULL OR NOT t.has_value) THEN
				'It had a fence. Set segid.fence_directory to that folder, and reconnect. '
				'If the fence is lost, name the tag, with a past or a margin.'
			WHEN NOT t.has_value THEN
				'It has no intact fence. Pass a margin or a past that covers every ID issued '
				'after the copy was made, or nothing_lost => true if there was none.'
			WHEN s.id > greatest(t.max_id, given_past) AND margin IS NULL THEN
				format('A column holds ID %s, so IDs were issued above %s. '
					'Pass a higher past, or a margin.', s.id, greatest(t.max_id, given_past))
			WHEN s.id > greatest(t.max_id, given_past) AND s.distrust IS NOT NULL THEN
				s.distrust || ' If that ID is real, name the tag, with a past above it.'
			WHEN t.leap > (c.last_id - b.base) / 10 THEN
				format('The margin is over a tenth of the %s IDs that it has left. '
					'Name it, with a smaller margin or a past.',
					greatest(c.last_id - b.base, 0) / t.nodes)
		END,
		CASE WHEN t.by_fence THEN t.max_id
			ELSE least(b.base + coalesce(t.leap, 0), 9223372036854775807)::bigint END,
		t.by_fence, t.frozen, t.needed OR given_past IS NOT NULL OR t.leap IS NOT NULL, t.lacks_file
	FROM touched t
	LEFT JOIN stored s ON s.tag = t.tag AND t.mode = 'segment'
	JOIN segid.capacity c ON c.tag = t.tag
	CROSS JOIN LATERAL (SELECT greatest(t.max_id, given_past, s.id) AS base) b
	ORDER BY t.tag
$$;
COMMENT ON FUNCTION segid.resume_plan IS 'internal: what segid_resume would do with each tag';

-- The whole plan is made first, since a rollback does not undo a raise.
CREATE OR REPLACE FUNCTION segid.resume(
	named text, given_past bigint, margin bigint, nothing_lost boolean, dry_run boolean,
	OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	step record;
	skipped bigint := 0;
BEGIN
	IF given_past IS NOT NULL AND named IS NULL THEN
		PERFORM segid.refuse('invalid_parameter_value', 'past needs a tag', NULL,
			'Name the tag, or pass a margin for all tags.');
	ELSIF given_past < 1 OR margin < 1 THEN
		PERFORM segid.refuse('invalid_parameter_value',
			format('%s is %s, and must be above 0',
				CASE WHEN margin < 1 THEN 'margin' ELSE 'past' END, least(given_past, margin)),
			NULL, 'If no ID was issued after the copy was made, pass nothing_lost => true.');
	ELSIF pg_is_in_recovery() THEN
		PERFORM segid.refuse('read_only_sql_transaction',
			'cannot execute segid_resume() on a standby', NULL, 'Promote it first.');
	ELSIF named IS NOT NULL AND NOT EXISTS (SELECT FROM segid.tags t WHERE t.tag = named) THEN
		PERFORM segid.require_tag(named);
	ELSIF named IS NOT NULL AND NOT segid.administers(named) THEN
		PERFORM segid.refuse('insufficient_privilege', format('must be owner of tag "%s"', named),
			NULL, 'The database''s owner and superusers may administer it too.');
	ELSIF given_past > (SELECT t.max_value FROM segid.tags t WHERE t.tag = named) THEN
		PERFORM segid.refuse('invalid_parameter_value',
			format('past is %s, which is above the tag''s max_value', given_past), NULL,
			'Check the value. If it is right, raise max_value with segid_alter.');
	END IF;
	PERFORM segid.require_fresh_snapshots('segid_resume');
	-- Loads the library, which defines the setting that the plan reads.
	PERFORM segid.node_number();

	FOR step IN SELECT * FROM segid.resume_plan(named, given_past, margin, nothing_lost) LOOP
		tag := step.tag;
		past := CASE WHEN step.obstacle IS NULL THEN step.past END;
		action := CASE WHEN step.obstacle IS NOT NULL THEN 'skipped'
			WHEN step.needed THEN CASE WHEN dry_run THEN 'would resume' ELSE 'resumed' END
			WHEN step.lacks_file THEN CASE WHEN dry_run THEN 'would fence' ELSE 'fenced' END
			ELSE 'unchanged' END;
		detail := coalesce(step.obstacle, CASE WHEN step.needed THEN nullif(concat_ws(' ',
			CASE WHEN step.by_fence THEN 'Its fence is intact.' END,
			CASE WHEN step.frozen THEN 'It was frozen.' END), '') END);
		skipped := skipped + (action = 'skipped')::integer;
		IF action = 'resumed' THEN
			IF step.by_fence THEN
				past := segid.resume_from_fence(tag);
			ELSE
				PERFORM @extschema@.segid_advance(tag, past);
			END IF;
			PERFORM @extschema@.segid_thaw(tag) WHERE step.frozen;
		ELSIF action = 'fenced' THEN
			PERFORM @extschema@.segid_advance(tag, 0);
		END IF;
		RETURN NEXT;
	END LOOP;
	-- A past is in one node's range, so it is for that node alone.
	FOR tag, action, past, detail IN
		SELECT r.tag, coalesce(r.action, 'skipped'), r.past,
			concat_ws(' ', format('On node %s.', n.node), r.detail, n.failure)
		FROM segid.citus_ask(format('SELECT * FROM @extschema@.segid_resume(%L, NULL, %L, %L, %L)',
			named, margin, nothing_lost, dry_run)) n
		LEFT JOIN jsonb_to_recordset(n.answer) r (tag text, action text, past bigint, detail text)
			ON true
		WHERE given_past IS NULL AND (r.tag IS NOT NULL OR n.failure IS NOT NULL)
			AND (named IS NULL OR named IN (SELECT c.tag FROM segid.citus_tags c))
	LOOP
		skipped := skipped + (action = 'skipped')::integer;
		RETURN NEXT;
	END LOOP;
	IF skipped > 0 THEN
		RAISE WARNING 'segid_resume skipped % %', skipped,
			CASE skipped WHEN 1 THEN 'tag' ELSE 'tags' END
			USING HINT = 'The column "detail" says what each needs.';
	END IF;
END
$$;
COMMENT ON FUNCTION segid.resume IS 'internal: the body of segid_resume';

-- A wrapper, because PL/pgSQL allows no argument with the name of a result column.
CREATE OR REPLACE FUNCTION @extschema@.segid_resume(
	tag text DEFAULT NULL, past bigint DEFAULT NULL, margin bigint DEFAULT NULL,
	nothing_lost boolean DEFAULT false, dry_run boolean DEFAULT false,
	OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.resume($1 COLLATE "default", $2, $3, $4 IS TRUE, $5 IS TRUE)
$$;
COMMENT ON FUNCTION @extschema@.segid_resume(text, bigint, bigint, boolean, boolean) IS
	'lets tags go on after a restore, a failover or a cutover; always safe with no argument';


-- src/sql/frame/rights.sql
-- Undoes ALTER DEFAULT PRIVILEGES on what this script has created: everyone may call a function,
-- and only its owner may use a table or a view. The steps in VERSION/after/ go on from there.
--
-- Older objects are left alone, here and in those steps. A REVOKE would take away users' grants.
-- Even a GRANT records the object's whole list of rights as the extension's own (pg_init_privs),
-- and pg_dump would then leave users' grants out.

DO $$
DECLARE
	command text;
BEGIN
	-- Too much may have been handed out: a trigger on these tables runs as their owner.
	FOR command IN
		SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', o.name,
			CASE e.grantee WHEN 0 THEN 'PUBLIC' ELSE e.grantee::regrole::text END)
		FROM (
			SELECT tableoid, oid, oid::regclass::text, relacl, relowner FROM pg_class
			UNION ALL
			SELECT tableoid, oid, 'ROUTINE ' || oid::regprocedure, proacl, proowner FROM pg_proc
		) o (classid, objid, name, list, owner)
		JOIN segid.script_objects s USING (classid, objid)
		CROSS JOIN aclexplode(o.list) e
		WHERE s.is_new AND e.grantee <> o.owner
	LOOP
		EXECUTE command;
	END LOOP;

	-- Or too little for grantees and readers of the views. The functions check rights themselves.
	FOR command IN
		SELECT format('GRANT EXECUTE ON ROUTINE %s TO PUBLIC', p.oid::regprocedure)
		FROM pg_proc p JOIN segid.script_objects s ON (s.classid, s.objid) = (p.tableoid, p.oid)
		WHERE s.is_new AND NOT has_function_privilege('public', p.oid, 'EXECUTE')
	LOOP
		EXECUTE command;
	END LOOP;
END
$$;


-- src/sql/1.1/after/citus.sql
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


-- src/sql/1.1/after/counters.sql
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
	-- Closing the table with its first row would make other scopes wait for that transaction.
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

-- The first counter closes segid.counter_numbers to PUBLIC.
GRANT SELECT ON segid.counter_definitions, segid.counter_numbers, segid.counters,
	segid.numbered_columns TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON segid.counter_definitions, segid.counter_numbers
	TO pg_database_owner;


-- src/sql/1.1/after/prefixes.sql
-- The guards and the rights of the prefixes' tables.

CREATE TRIGGER guard BEFORE INSERT ON segid.prefixes
	FOR EACH ROW EXECUTE FUNCTION segid.skip_repeated();
CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON segid.prefixes
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_truncate();
CREATE TRIGGER written AFTER INSERT OR UPDATE OR DELETE ON segid.prefixes
	FOR EACH ROW EXECUTE FUNCTION segid.definition_written();
ALTER TABLE segid.prefixes
	ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER guard_truncate,
	ENABLE ALWAYS TRIGGER written,
	-- Two transactions that were both already writing the keys would deadlock as they closed them.
	ADD CONSTRAINT prefixes_secret CHECK (segid.keep_secret('segid.prefix_keys'));
COMMENT ON TRIGGER guard ON segid.prefixes IS 'lets a restore repeat a definition';
COMMENT ON TRIGGER guard_truncate ON segid.prefixes IS
	'keeps the table from being emptied';
COMMENT ON TRIGGER written ON segid.prefixes IS 'tells open connections of a change';

CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE ON segid.prefix_keys
	FOR EACH ROW EXECUTE FUNCTION segid.guard_key();
CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON segid.prefix_keys
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_key();
ALTER TABLE segid.prefix_keys
	ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER guard_truncate,
	ADD CONSTRAINT prefix_keys_secret CHECK (segid.keep_secret('segid.prefix_keys'));
COMMENT ON TRIGGER guard ON segid.prefix_keys IS 'keeps a key from changing or going';
COMMENT ON TRIGGER guard_truncate ON segid.prefix_keys IS 'keeps the keys from being emptied';

-- The first prefix closes segid.prefix_keys to PUBLIC.
GRANT SELECT ON segid.prefixes, segid.prefix_keys TO PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON segid.prefixes, segid.prefix_keys TO pg_database_owner;


-- src/sql/1.1/after/truncate.sql
-- Guards against test cleaners that empty every table.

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


-- src/sql/1.1/after/views.sql
-- Everyone may read the views. Health checks and metrics read the internal ones as their caller.

GRANT SELECT ON segid.sequences, segid.horizons TO PUBLIC;
GRANT SELECT ON segid.capacity, segid.id_places, segid.sequence_overview, segid.horizon_overview
	TO PUBLIC;


-- src/sql/frame/end.sql
-- The end of every script.

-- Adds this script's triggers to segid.guards(), so that a trigger is defined in one place. Older
-- entries are kept as they are, since a user may have dropped one of those triggers or added one.
DO $$
BEGIN
	EXECUTE format('CREATE OR REPLACE FUNCTION '
		'segid.guards(OUT relation text, OUT name text, OUT definition text) RETURNS SETOF record '
		'LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS %L', (
		SELECT 'VALUES ' || string_agg(format('(%L, %L, %L)', relation, name, definition), ', '
			ORDER BY relation, name)
		FROM (
			SELECT DISTINCT ON (relation, name) *
			FROM (
				SELECT g.tgrelid::regclass::text COLLATE "C", g.tgname::text,
					pg_get_triggerdef(g.oid), true
				FROM pg_trigger g
				JOIN segid.script_objects s ON (s.classid, s.objid) = (g.tableoid, g.oid)
				WHERE s.is_new
				UNION ALL
				SELECT relation::regclass::text, name, definition, false FROM segid.guards()
			) g (relation, name, definition, is_new)
			ORDER BY relation, name, is_new DESC
		) latest));
END
$$;

DROP PROCEDURE segid.define_view;
DROP VIEW segid.script_objects;

SELECT set_config('lock_timeout', saved, true)
FROM current_setting('segid_script.lock_timeout', true) saved
WHERE saved <> '';
SELECT set_config('segid_script.lock_timeout', '', true),
	set_config('segid_script.old_objects', '', true);
