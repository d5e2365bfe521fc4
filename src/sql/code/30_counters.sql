-- Counters: creating one, drawing from it, and seeing how far it has got.

-- This also requires EXECUTE on segid_create, so that one grant allows both tags and counters.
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

-- security_barrier keeps a function in the reader's WHERE clause from seeing the rows of counters
-- that the reader does not administer.
CREATE OR REPLACE VIEW segid.counters WITH (security_barrier) AS
SELECT n.counter, n.scope, n.period,
	segid.last_number(n.counter, n.scope, n.period, n.last_number, n.xmin, n.ctid) AS last_number
FROM segid.counter_definitions d
JOIN segid.counter_numbers n USING (counter)
WHERE segid.administers(d.counter) AND n.last_number > 0;
COMMENT ON VIEW segid.counters IS
	'one row per scope and period in use, of the counters that the reader administers';
