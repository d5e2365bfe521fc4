-- Columns that a counter fills.
--
-- segid keeps no table of these columns. All that it knows is in each column's triggers, which
-- follow renames, partitions, dumps and drops. src/api/numbering.c describes the triggers.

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
