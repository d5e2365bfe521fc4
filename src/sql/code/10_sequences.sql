-- Sequences served by segid: the functions written in C.

-- COPY batches rows only if no default is volatile, so segid.nextval_support gives it this function
-- in place of segid_nextval. It is labelled STABLE although it draws. Its internal argument keeps
-- it from being called in SQL.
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
	'the last value that this connection drew from a sequence';

-- src/api/plans.c puts these two into plans, in place of nextval and lastval.
CREATE OR REPLACE FUNCTION segid.served_nextval(regclass) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_served_nextval' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.served_nextval IS 'internal: nextval under segid.serve_sequences';

CREATE OR REPLACE FUNCTION segid.checked_lastval() RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_checked_lastval' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.checked_lastval IS 'internal: lastval, or an error after a tag''s draw';

CREATE OR REPLACE FUNCTION segid.serves_sequences() RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_sequences_are_served' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.serves_sequences IS
	'internal: whether segid.serve_sequences is on, and has what it needs';

-- "served" is true for a call of segid_nextval, and "direct" if the column stores the value with at
-- most a cast. "root" is set for a column that is an identity, or was one before segid_attach: it
-- is the table on which the identity was defined, which may be a partitioned table above.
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

-- "reached" is the last value issued. If none has been, it is the value before the first.
-- "contended" is always false: the views of release 1.1 have that column, and cannot lose it.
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
