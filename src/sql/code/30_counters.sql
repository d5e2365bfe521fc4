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

CREATE OR REPLACE FUNCTION @extschema@.segid_alter_counter(
	counter text, format text DEFAULT NULL, old_formats text[] DEFAULT NULL,
	description text DEFAULT NULL
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_alter_counter(text, text, text[], text) IS
	'changes a counter''s format, the old formats that it reads, or its description';

-- Each of these functions takes its scope as text, as an integer or as a uuid, and its time as a
-- timestamptz, a timestamp or a date. Only a timestamptz has a default, or calls would be
-- ambiguous, so the other two also come with no scope. None is STRICT, since a null scope must be
-- an error and not a null number.
DO $do$
DECLARE
	f record;
BEGIN
	FOR f IN
		SELECT *, format('%s(counter text, %s%s at %s)', name, before,
			'scope ' || scope_type || ',', at_type) AS signature
		FROM (VALUES
			('segid_number', '', 'bigint', 'the next number of a counter'),
			('segid_label', '', 'text', 'the next number of a counter, in its format'),
			('segid_peek', '', 'text', 'the label that would come next, without drawing it'),
			('segid_advance_counter', 'past bigint, ', 'void',
				'makes every later number larger than past'),
			('segid_set_counter', 'last_number bigint, ', 'void',
				'sets a count, but not below a number that a column holds')
		) functions (name, before, result, comment),
			unnest('{text,bigint,uuid,NULL}'::text[]) scope_type,
			unnest('{timestamptz,timestamp,date}'::text[]) at_type
		WHERE scope_type IS NOT NULL OR at_type <> 'timestamptz'
	LOOP
		EXECUTE format($$CREATE OR REPLACE FUNCTION %s.%s RETURNS %s
			AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE$$, $s$@extschema@$s$,
			replace(replace(f.signature, 'scope text, at timestamptz',
				$$scope text DEFAULT '', at timestamptz$$),
				'timestamptz', 'timestamptz DEFAULT pg_catalog.now()'), f.result);
		EXECUTE format('COMMENT ON FUNCTION %s.%s IS %L', $s$@extschema@$s$, f.signature,
			f.comment);
	END LOOP;

	FOR f IN SELECT unnest('{text,bigint,uuid}'::text[]) AS scope_type LOOP
		EXECUTE format($$
			CREATE OR REPLACE FUNCTION %1$s.segid_forget_scope(counter text, scope %2$s)
			RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
			COMMENT ON FUNCTION %1$s.segid_forget_scope(text, %2$s) IS %3$L$$, $s$@extschema@$s$,
			f.scope_type, 'erases the counts of a scope whose rows are gone');
	END LOOP;
END
$do$;

CREATE OR REPLACE FUNCTION segid.is_counter_owner(counter text, role oid) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_is_counter_owner' LANGUAGE C STABLE STRICT;
COMMENT ON FUNCTION segid.is_counter_owner IS 'internal: whether a role administers a counter';

CREATE OR REPLACE FUNCTION segid.counts(
	counter text, OUT scope text, OUT period text, OUT stored bigint, OUT started_after bigint,
	OUT writer xid, OUT place tid
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_counts' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.counts IS
	'internal: a counter''s stored counts, if the caller may see them';

CREATE OR REPLACE FUNCTION segid.last_number(
	counter text, scope text, period text, stored bigint, writer xid, place tid
) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_last_number' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.last_number IS
	'internal: a stored count, corrected by what is counted in memory';

CREATE OR REPLACE VIEW segid.counters WITH (security_barrier) AS
SELECT d.counter, n.scope COLLATE "C" AS scope, n.period COLLATE "C" AS period, l.last_number
FROM segid.counter_definitions d, segid.counts(d.counter) n, LATERAL (
	SELECT segid.last_number(d.counter, n.scope, n.period, n.stored, n.writer, n.place) OFFSET 0
) l (last_number)
WHERE segid.administers(d.counter) AND l.last_number > 0;
COMMENT ON VIEW segid.counters IS
	'one row per scope and period in use, of the counters that the reader administers';
