-- segid_number_column, its reverse, and segid_number_rows. They run as the caller.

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

-- Raises an error with the first reason why a trigger cannot fill the column. "inputs" are the
-- other columns that it reads.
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
			(target.attname = ANY (inputs) OR
				cardinality(inputs) > (SELECT count(DISTINCT input) FROM unnest(inputs) input),
				'invalid_parameter_value', 'one column is named twice',
				'The number, the scope, the time and the state each need a column of their own.'),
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
				'feature_not_supported', 'its scope, time or state is a generated column',
				'A trigger cannot read those. Use the column that it is made from.'),
			(EXISTS (
				SELECT FROM pg_partition_tree(relation) t
				JOIN pg_attribute a ON (a.attrelid, a.attname) = (t.relid, target.attname)
				JOIN pg_depend d
					ON (d.classid, d.objid, d.objsubid) = ('pg_class'::regclass, t.relid, a.attnum)
				WHERE d.deptype = 'i' AND d.refobjid = t.relid),
				'feature_not_supported', 'it is in the partition key',
				'Give the column a default that calls segid_number.'),
			(at_commit AND EXISTS (
				SELECT FROM pg_publication_tables t JOIN pg_publication p USING (pubname)
				JOIN pg_namespace s ON s.nspname = t.schemaname
				JOIN pg_class published
					ON (published.relnamespace, published.relname) = (s.oid, t.tablename)
				JOIN pg_class c ON c.oid = published.oid
					OR c.oid IN (SELECT relid FROM pg_partition_tree(published.oid))
				WHERE p.pubupdate AND c.relkind = 'r' AND c.relreplident <> 'f'
					AND pg_get_replica_identity_index(c.oid) IS NULL
					AND (pg_partition_root(c.oid) = relation
						OR c.oid IN (SELECT segid.heirs(relation)))),
				'object_not_in_prerequisite_state', 'it is published, and has no replica identity',
				'With at_commit rows are updated. Give the table a primary key.'),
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

-- Checks that the caller may change the triggers of a table's column, and locks the table for that.
-- The horizon's guards use it too.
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

-- Returns the values that make a row due as the column's type prints them, which is how the trigger
-- compares them.
CREATE OR REPLACE FUNCTION segid.due_values(relation regclass, attribute name, given text[])
RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	type oid;
	printed text[];
BEGIN
	IF attribute IS NULL THEN
		PERFORM segid.refuse('invalid_parameter_value', 'when_values needs a when_column', NULL,
			'Name the column that has these values.') WHERE given IS NOT NULL;
		RETURN NULL;
	END IF;
	type := (segid.require_column(relation, attribute)).atttypid;
	WHILE (SELECT typtype = 'd' FROM pg_type WHERE oid = type) LOOP
		type := (SELECT typbasetype FROM pg_type WHERE oid = type);
	END LOOP;
	given := coalesce(given, CASE WHEN type = 'boolean'::regtype THEN '{true}'::text[] END);
	IF coalesce(cardinality(given), 0) = 0 OR (SELECT bool_or(v IS NULL) FROM unnest(given) v) THEN
		RAISE EXCEPTION 'when_values must list the values of "%" that make a row due', attribute
			USING ERRCODE = 'invalid_parameter_value',
				HINT = 'Pass them with no null, as in when_values => ''{posted,paid}''.';
	END IF;
	-- The trigger refuses any other type, and a cast to one could run its owner's code.
	IF (SELECT typtype NOT IN ('b', 'e') OR typcategory = 'A' FROM pg_type WHERE oid = type) THEN
		RETURN given;
	END IF;
	EXECUTE format('SELECT array_agg(DISTINCT %s) FROM unnest(%L::%s[]) v',
		CASE type WHEN 'bpchar'::regtype THEN 'v::text' ELSE 'concat(v) COLLATE "C"' END,
		given, format_type(type, -1)) INTO printed;
	RETURN printed;
END
$$;
COMMENT ON FUNCTION segid.due_values IS 'internal: checks and normalizes when_values';

-- Many frameworks keep UTC in timestamp columns, and others keep local time. A guess would put the
-- rows around midnight into the wrong period.
CREATE OR REPLACE FUNCTION segid.require_time_zone(wanted segid.numbered_columns, is_new boolean)
RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	type oid;
BEGIN
	IF wanted.time_column IS NOT NULL THEN
		type := (segid.require_column(wanted.table_name, wanted.time_column)).atttypid;
	END IF;
	WHILE (SELECT typtype = 'd' FROM pg_type WHERE oid = type) LOOP
		type := (SELECT typbasetype FROM pg_type WHERE oid = type);
	END LOOP;
	PERFORM segid.refuse('invalid_parameter_value',
		'time_zone is only for a time_column of type timestamp', NULL,
		'Leave it out. The counter has a time zone of its own.')
	WHERE wanted.time_zone IS NOT NULL AND type IS DISTINCT FROM 'timestamp'::regtype;
	PERFORM segid.refuse('invalid_parameter_value',
		format('column "%s" has no time zone, and counter "%s" counts in %s', wanted.time_column,
			d.counter, d.time_zone), NULL,
		'Pass scope_columns, and as time_zone the zone of the column''s values, such as ''UTC''.')
	FROM segid.counter_definitions d
	WHERE d.counter = wanted.counter AND is_new AND type = 'timestamp'::regtype
		AND wanted.time_zone IS NULL AND d.time_zone !~* '^(Etc/)?(UTC|UCT|GMT|Universal|Zulu)$'
		AND (d.reset <> 'never' OR d.format ~ '[{][A-Z]');
END
$$;
COMMENT ON FUNCTION segid.require_time_zone IS
	'internal: refuses a timestamp column whose zone is not known';

-- Moves a counter past the numbers in a table, and reports the rows that have none.
CREATE OR REPLACE FUNCTION segid.take_in_history(used segid.numbered_columns, relation regclass)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	h record;
BEGIN
	WITH stored AS MATERIALIZED (
		SELECT * FROM segid.column_rows(relation, used.column_name, false)
	)
	SELECT *, ARRAY(SELECT quote_literal(left(unreadable, 60)) FROM stored
		WHERE unreadable IS NOT NULL LIMIT 3) AS samples INTO h
	FROM (
		SELECT count(unreadable) AS unreadable,
			count(*) FILTER (WHERE number IS NULL AND unreadable IS NULL) AS blank
		FROM stored
	) problems, (
		SELECT array_agg(scope) AS scopes, array_agg(period) AS periods,
			array_agg(highest) AS highest, array_agg(lowest) AS lowest
		FROM (
			SELECT scope, period, max(number) AS highest, min(number) AS lowest FROM stored
			WHERE number IS NOT NULL
			GROUP BY scope, period ORDER BY scope COLLATE "C", period COLLATE "C") scopes
	) numbers;

	IF h.unreadable > 0 AND NOT used.keep_unreadable THEN
		RAISE EXCEPTION 'counter "%" cannot read % of the values in column "%" of table %',
			used.counter, h.unreadable, used.column_name, relation
			USING ERRCODE = 'invalid_text_representation',
				DETAIL = format('Among them: %s. A value also needs its row''s scope and period.',
					array_to_string(h.samples, ', ')),
				HINT = 'Give their formats to segid_alter_counter as old_formats. If they are no '
					'part of the series, pass scope_columns and keep_unreadable => true.';
	END IF;
	PERFORM segid.start_above(used.counter, h.scopes, h.periods, h.highest, h.lowest);
	IF h.blank > 0 THEN
		RAISE NOTICE 'rows of % that are due and have no number: %', relation, h.blank
			USING HINT = format('Number them with segid_number_rows(%L, %L).', used.table_name,
				used.column_name);
	END IF;
END
$$;
COMMENT ON FUNCTION segid.take_in_history IS 'internal: starts a counter above a table''s rows';

-- Called by an event trigger when a table has become a partition or an inheritance child of a table
-- with a numbered column. A missing counter is no error, as for a row that is inserted.
CREATE OR REPLACE FUNCTION segid.cover_child(parent regclass, child regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	used segid.numbered_columns;
BEGIN
	FOR used IN
		SELECT table_name, column_name, counter, NULL, time_column, at_commit, scope_columns,
			time_zone, when_column, when_values, keep_unreadable
		FROM segid.numberings
		WHERE table_name = parent OR table_name IN (SELECT pg_partition_ancestors(parent))
	LOOP
		PERFORM segid.add_number_triggers(used);
		CONTINUE WHEN used.counter NOT IN (SELECT counter FROM segid.counter_definitions)
			OR (SELECT relkind = 'r' AND NOT relhassubclass AND pg_relation_size(oid) = 0
				FROM pg_class WHERE oid = child);
		PERFORM segid.require_fresh_snapshots('Attaching rows to a numbered table');
		PERFORM segid.take_in_history(used, child);
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.cover_child IS 'internal: extends a numbering to a new child table';

CREATE OR REPLACE FUNCTION segid.warn_of_writers(relation regclass, counter text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	owner regrole := (SELECT relowner FROM pg_class WHERE oid = relation);
BEGIN
	IF NOT segid.may_draw(counter, owner) THEN
		RAISE WARNING 'the owner of % may not draw from counter "%"', relation, counter
			USING DETAIL = 'Only roles that may draw themselves can have rows numbered.',
				HINT = format('Call segid_grant(%L, %L).', counter, pg_get_userbyid(owner));
	END IF;
END
$$;
COMMENT ON FUNCTION segid.warn_of_writers IS 'internal: warns of a table whose inserts will fail';

-- Calling it again with the same settings brings the triggers up to date, and reads the rows again.
CREATE OR REPLACE FUNCTION @extschema@.segid_number_column(
	"table" regclass, "column" name, counter text, scope_columns name[],
	time_column name DEFAULT NULL, at_commit boolean DEFAULT false, time_zone text DEFAULT NULL,
	when_column name DEFAULT NULL, when_values text[] DEFAULT NULL,
	keep_unreadable boolean DEFAULT false
) RETURNS void
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	scopes name[] := ARRAY(SELECT unnest(scope_columns));
	wanted segid.numbered_columns := ("table", "column", counter,
		CASE WHEN cardinality(scopes) = 1 THEN scopes[1] END, time_column,
		coalesce(at_commit, false), scopes, time_zone, when_column, NULL::text[],
		coalesce(keep_unreadable, false));
	existing segid.numbered_columns;
BEGIN
	IF counter IS NULL OR cardinality(scopes) > 9 THEN
		RAISE EXCEPTION USING ERRCODE = 'invalid_parameter_value',
			MESSAGE = CASE WHEN counter IS NULL THEN 'counter must not be null'
				ELSE 'a scope can have at most 9 columns' END;
	END IF;
	-- With no scopes, this only checks that the caller may use the counter.
	PERFORM segid.start_above(counter, '{}', '{}', '{}');
	PERFORM segid.require_fresh_snapshots('segid_number_column');
	PERFORM segid.lock_for_numbering("table", "column");
	PERFORM segid.require_column("table", c) FROM unnest(scopes) c;
	PERFORM segid.require_numberable(segid.require_column("table", "column"),
		array_remove(scopes || time_column || when_column, NULL), wanted.at_commit);
	wanted.when_values := segid.due_values("table", when_column, when_values);

	SELECT * INTO existing FROM segid.numbered_columns n
	WHERE (n.table_name, n.column_name) = ("table", "column");
	PERFORM segid.require_time_zone(wanted, NOT FOUND);
	IF existing.counter IS NOT NULL AND to_jsonb(existing) - '{keep_unreadable,time_zone}'::text[]
		<> to_jsonb(wanted) - '{keep_unreadable,time_zone}'::text[]
		OR existing.time_zone IS NOT NULL AND existing.time_zone IS DISTINCT FROM time_zone
	THEN
		RAISE EXCEPTION 'column "%" of table % is already numbered in another way',
			"column", "table"
			USING ERRCODE = 'duplicate_object',
				HINT = 'Call segid_unnumber_column first, in the same transaction.';
	END IF;
	IF existing.counter IS NOT NULL AND (existing IS DISTINCT FROM wanted
		OR EXISTS (SELECT FROM segid.numberings n
			WHERE (n.table_name, n.column_name) = ("table", "column") AND n.bare_numbers)
		OR (SELECT NOT bool_and(segid.is_checked(h, "column")) FROM segid.heirs("table") h))
	THEN
		PERFORM segid.drop_number_triggers("table", "column");
	END IF;
	PERFORM segid.add_number_triggers(wanted);
	PERFORM segid.take_in_history(wanted, "table");
	PERFORM segid.warn_of_writers("table", counter);
END
$$;
COMMENT ON FUNCTION @extschema@.segid_number_column(
	regclass, name, text, name[], name, boolean, text, name, text[], boolean)
	IS 'has a counter fill a column as rows become due, starting above the numbers that are in it';

CREATE OR REPLACE FUNCTION @extschema@.segid_number_column(
	"table" regclass, "column" name, counter text,
	scope_column name DEFAULT NULL, time_column name DEFAULT NULL, at_commit boolean DEFAULT false
) RETURNS void
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM @extschema@.segid_number_column("table", "column", counter,
		scope_columns => array_remove(ARRAY[scope_column], NULL), time_column => time_column,
		at_commit => at_commit);
END
$$;
COMMENT ON FUNCTION @extschema@.segid_number_column(regclass, name, text, name, name, boolean) IS
	'has a counter fill a column, starting above the numbers that are in it';

CREATE OR REPLACE FUNCTION @extschema@.segid_unnumber_column("table" regclass, "column" name)
RETURNS void
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
	PERFORM segid.lock_for_numbering("table", "column");
	PERFORM segid.require_numbered("table", "column");
	PERFORM segid.drop_number_triggers("table", "column");
END
$$;
COMMENT ON FUNCTION @extschema@.segid_unnumber_column(regclass, name) IS
	'undoes segid_number_column, and keeps the numbers';

-- Lists the blank rows of the caller's table in the order in which they are to be numbered. Forced
-- row security would hide some from the owner, so it is turned off meanwhile.
CREATE OR REPLACE FUNCTION segid.blank_rows(
	used segid.numbered_columns, order_by name, OUT relations oid[], OUT places tid[]
)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	forced boolean := row_security_active(used.table_name);
	ordering text := (
		SELECT string_agg(format('t.%I, ', c), '') FROM unnest(
			coalesce(order_by, used.time_column) || ARRAY(
				SELECT a.attname
				FROM pg_index i, unnest(i.indkey) WITH ORDINALITY k (attnum, place), pg_attribute a
				WHERE i.indrelid = used.table_name AND i.indisprimary AND k.place <= i.indnkeyatts
					AND (a.attrelid, a.attnum) = (i.indrelid, k.attnum)
				ORDER BY k.place)) c
		WHERE c IS NOT NULL);
BEGIN
	IF forced THEN
		EXECUTE format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY', used.table_name);
	END IF;
	EXECUTE format('SELECT array_agg(relation), array_agg(place) FROM ('
		'SELECT t.tableoid, t.ctid FROM %s t WHERE concat(t.%I) ~ ''^0?$'' '
		'ORDER BY %s t.tableoid, t.ctid) ordered (relation, place)',
		used.table_name, used.column_name, ordering) INTO relations, places;
	IF forced THEN
		EXECUTE format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', used.table_name);
	END IF;
END
$$;
COMMENT ON FUNCTION segid.blank_rows IS 'internal: the places of the rows that have no number';

-- It has no search_path of its own, since the table's triggers expect the caller's.
CREATE OR REPLACE FUNCTION @extschema@.segid_number_rows(
	"table" regclass, "column" name, order_by name DEFAULT NULL
) RETURNS bigint
LANGUAGE sql VOLATILE PARALLEL UNSAFE
BEGIN ATOMIC
	SELECT segid.require_fresh_snapshots('segid_number_rows');
	SELECT segid.lock_for_numbering("table", "column");
	SELECT segid.require_numbered("table", "column");
	SELECT segid.require_column("table", order_by) WHERE order_by IS NOT NULL;
	SELECT count(*) FILTER (WHERE segid.number_now(r.relation, "column", r.place))
	FROM unnest(ARRAY(
			SELECT n FROM segid.numbered_columns n
			WHERE (n.table_name, n.column_name) = ("table", "column"))) used,
		segid.blank_rows(used, order_by) b, unnest(b.relations, b.places) r (relation, place);
END;
COMMENT ON FUNCTION @extschema@.segid_number_rows(regclass, name, name) IS
	'numbers the rows that are due and have no number, and returns their count';
