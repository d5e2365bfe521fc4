-- Columns that a counter fills.
--
-- segid keeps no table of these columns. All that it knows is in each column's triggers, which
-- follow renames, partitions, dumps and drops. src/api/numbering.c describes their arguments, and
-- src/api/numbered_column.c what each does.

CREATE OR REPLACE FUNCTION segid.number_row() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_number_row' LANGUAGE C;
COMMENT ON FUNCTION segid.number_row IS 'internal: numbers a new row, and guards its number';

CREATE OR REPLACE FUNCTION segid.number_changed_row() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_number_changed_row' LANGUAGE C;
COMMENT ON FUNCTION segid.number_changed_row IS 'internal: numbers a draft that becomes due';

CREATE OR REPLACE FUNCTION segid.row_stored(key integer, relation oid, place tid) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_row_stored' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.row_stored IS
	'internal: checks the number of a row as it was stored, and tells whether it still needs one';

CREATE OR REPLACE FUNCTION segid.rows_written() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_rows_written' LANGUAGE C;
COMMENT ON FUNCTION segid.rows_written IS
	'internal: gives back the numbers of the rows that a statement has discarded';

CREATE OR REPLACE FUNCTION segid.number_now(relation oid, attribute name, place tid) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_number_now' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.number_now IS 'internal: numbers one stored row, if it is due';

CREATE OR REPLACE FUNCTION segid.lock_numbered(relation regclass, attribute name) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_lock_numbered' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.lock_numbered IS
	'internal: keeps writers out of a numbered column, for the counter''s administrator';

CREATE OR REPLACE FUNCTION segid.table_linked() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'segid_table_linked' LANGUAGE C;
COMMENT ON FUNCTION segid.table_linked IS 'internal: notices a new child of a numbered table';

CREATE OR REPLACE FUNCTION segid.number_row_at_commit() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_number_row_at_commit' LANGUAGE C;
COMMENT ON FUNCTION segid.number_row_at_commit IS
	'internal: numbers a stored row, as its statement or its transaction ends';

CREATE OR REPLACE FUNCTION segid.column_numbers(
	relation regclass, attribute name, OUT scope text, OUT period text, OUT number bigint
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_column_numbers' LANGUAGE C STABLE STRICT ROWS 10000;
COMMENT ON FUNCTION segid.column_numbers IS 'internal: the numbers in a numbered column';

-- "unreadable" is the value of a row that has no number. A due row that is blank has neither.
CREATE OR REPLACE FUNCTION segid.column_rows(
	relation regclass, attribute name, tail_only boolean,
	OUT scope text, OUT period text, OUT number bigint, OUT unreadable text,
	OUT started_after bigint, OUT ahead boolean
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_column_rows' LANGUAGE C STABLE STRICT ROWS 10000;
COMMENT ON FUNCTION segid.column_rows IS
	'internal: the rows of a numbered column other than drafts, compared with the counts';

CREATE OR REPLACE FUNCTION segid.start_above(
	counter text, scopes text[], periods text[], numbers bigint[]
) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_start_above' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.start_above(text, text[], text[], bigint[]) IS
	'internal: moves many scopes past numbers that are in use';

CREATE OR REPLACE FUNCTION segid.start_above(
	counter text, scopes text[], periods text[], numbers bigint[], lowest bigint[]
) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_start_above' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.start_above(text, text[], text[], bigint[], bigint[]) IS
	'internal: moves many scopes past numbers that are in use, and records where they start';

-- A trigger's arguments are stored one after the other, each ended by a zero byte.
CALL segid.define_view('segid.numberings', $view$
SELECT g.tgrelid::regclass AS table_name, c.names[1] AS column_name, a.counter,
	c.names[2 : 1 + a.scopes] AS scope_columns,
	CASE WHEN a.times > 0 THEN c.names[2 + a.scopes] END AS time_column,
	coalesce(a.at_commit, false) AS at_commit, a.time_zone,
	CASE WHEN a.whens > 0 THEN c.names[2 + a.scopes + a.times] END AS when_column, a.when_values,
	coalesce(a.keep_unreadable, false) AS keep_unreadable, a.key, g.tgname AS trigger_name,
	a.bare_numbers OR a.key IS NULL AS bare_numbers
FROM pg_trigger g,
	LATERAL (
		SELECT min(word) FILTER (WHERE place = 1) AS counter,
			count(*) FILTER (WHERE option = 'scope')::integer AS scopes,
			count(*) FILTER (WHERE option = 'time')::integer AS times,
			count(*) FILTER (WHERE option = 'when') AS whens,
			bool_or(option = 'at_commit') AS at_commit,
			bool_or(option = 'keep_unreadable') AS keep_unreadable,
			count(*) FILTER (WHERE option = 'bare_numbers') > 0 AS bare_numbers,
			min(substring(option FROM '^zone=(.*)')) AS time_zone,
			array_agg(substr(option, 7) ORDER BY place) FILTER (WHERE option LIKE 'value=%')
				AS when_values,
			min(substring(option FROM '^key=([0-9]{1,9})$')::integer) AS key
		FROM regexp_matches(encode(g.tgargs, 'hex'), '((?:[1-9a-f].|0[1-9a-f])*)00', 'g')
				WITH ORDINALITY m (digits, place),
			convert_from(decode(digits[1], 'hex'), getdatabaseencoding()) word,
			LATERAL (SELECT CASE WHEN place > 1 THEN word END) o (option)
	) a,
	LATERAL (
		SELECT array_agg(t.attname ORDER BY k.place)
		FROM unnest(g.tgattr) WITH ORDINALITY k (attnum, place)
		JOIN pg_attribute t ON (t.attrelid, t.attnum) = (g.tgrelid, k.attnum)
	) c (names)
WHERE g.tgfoid = 'segid.number_row'::regproc AND g.tgparentid = 0 AND g.tgnargs > 0
	AND c.names IS NOT NULL
$view$);
COMMENT ON VIEW segid.numberings IS
	'internal: the settings in the triggers of numbered columns, those of inheritance children too';

CALL segid.define_view('segid.numbered_columns', $view$
SELECT n.table_name, n.column_name, n.counter,
	CASE WHEN cardinality(n.scope_columns) = 1 THEN n.scope_columns[1] END AS scope_column,
	n.time_column, n.at_commit, n.scope_columns, n.time_zone, n.when_column, n.when_values,
	n.keep_unreadable
FROM segid.numberings n
WHERE n.key IS NULL OR NOT EXISTS (
	SELECT FROM pg_inherits i JOIN pg_trigger p ON p.tgrelid = i.inhparent
	WHERE i.inhrelid = n.table_name
		AND p.tgargs = convert_to('key=' || n.key, 'SQL_ASCII') || '\x00'::bytea)
$view$);
COMMENT ON VIEW segid.numbered_columns IS 'one row per column that segid_number_column has set up';

-- The columns whose rows make up a counter's series. Reading a table reads its children too, so
-- those are left out. So are the temporary tables of other sessions.
CREATE OR REPLACE FUNCTION segid.counter_columns(counter text) RETURNS SETOF segid.numbered_columns
LANGUAGE sql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
	WITH used AS MATERIALIZED (
		SELECT n.* FROM segid.numbered_columns n JOIN pg_class c ON c.oid = n.table_name
		WHERE n.counter = $1 COLLATE "C" AND c.relkind IN ('r', 'p')
			AND (c.relpersistence <> 't' OR c.relnamespace = pg_my_temp_schema())
	)
	SELECT * FROM used n
	WHERE NOT EXISTS (
		SELECT FROM pg_inherits i JOIN used p ON p.table_name = i.inhparent
		WHERE i.inhrelid = n.table_name AND p.column_name = n.column_name)
	ORDER BY n.table_name::oid, n.column_name
$$;
COMMENT ON FUNCTION segid.counter_columns IS 'internal: the columns that a counter fills';

CREATE OR REPLACE FUNCTION segid.unreadable_values(counter text) RETURNS bigint
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
	SELECT count(r.unreadable)
	FROM segid.counter_columns($1) c, segid.column_rows(c.table_name, c.column_name, false) r
$$;
COMMENT ON FUNCTION segid.unreadable_values IS
	'internal: how many values in its columns a counter cannot read';

CREATE OR REPLACE FUNCTION segid.printed_scope(counter text, scope text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
	IF scope::text[]::text = scope THEN
		RETURN scope;
	END IF;
	RETURN CASE WHEN EXISTS (
		SELECT FROM segid.numberings n WHERE n.counter = $1 AND cardinality(n.scope_columns) > 1)
		THEN scope::text[]::text ELSE scope END;
EXCEPTION WHEN invalid_text_representation THEN
	RETURN scope;
END
$$;
COMMENT ON FUNCTION segid.printed_scope IS
	'internal: a scope of several columns, as a numbered row spells it';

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

-- A table and its inheritance children. Partitions are left out, since they get its triggers.
CREATE OR REPLACE FUNCTION segid.heirs(relation regclass) RETURNS SETOF regclass
LANGUAGE sql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
	WITH RECURSIVE heirs (heir) AS (
		SELECT relation::oid
		UNION
		SELECT c.oid FROM heirs JOIN pg_inherits i ON i.inhparent = heir
		JOIN pg_class c ON c.oid = i.inhrelid AND NOT c.relispartition
		WHERE NOT pg_is_other_temp_schema(c.relnamespace)
	)
	SELECT heir::regclass FROM heirs
$$;
COMMENT ON FUNCTION segid.heirs IS 'internal: a table and its inheritance children';

-- Whether a table has all four triggers of a column, and each fires when the first does.
CREATE OR REPLACE FUNCTION segid.is_checked(relation regclass, attribute name) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT count(*) = 4 AND count(DISTINCT g.tgenabled) = 1 AND min(g.tgenabled::text) <> 'D'
	FROM segid.numberings n
	JOIN pg_trigger g ON g.tgrelid = relation AND (g.tgname = n.trigger_name
		OR g.tgargs = convert_to('key=' || n.key, 'SQL_ASCII') || '\x00'::bytea)
	WHERE (n.table_name, n.column_name) = (relation, attribute)
$$;
COMMENT ON FUNCTION segid.is_checked IS 'internal: whether a column has all its triggers';
