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

-- In a parallel plan the leader draws; see src/api/parallel.c.
CREATE OR REPLACE FUNCTION @extschema@.segid_next(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED SUPPORT segid.next_support;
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
