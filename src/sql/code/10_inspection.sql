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
