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

-- Raises an error with the first reason why a trigger cannot fill the column. "inputs" are the
-- scope column and the time column, if there are any.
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

-- Creates the triggers that number the column. The view segid.numbered_columns reads the settings
-- back from their column lists and arguments, so the order of both matters.
CREATE OR REPLACE FUNCTION segid.add_number_triggers(wanted segid.numbered_columns) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	events text := 'INSERT OR UPDATE OF ' || concat_ws(', ', quote_ident(wanted.column_name),
		quote_ident(wanted.scope_column), quote_ident(wanted.time_column));
	arguments text := concat_ws(', ', quote_literal(wanted.counter),
		CASE WHEN wanted.scope_column IS NOT NULL THEN '''scope''' END,
		CASE WHEN wanted.time_column IS NOT NULL THEN '''time''' END,
		CASE WHEN wanted.at_commit THEN '''at_commit''' END);
	-- Triggers fire in the order of their names. This one must come last, since another may set the
	-- scope or discard the row.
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

-- Compares each number with the one before it in its scope and period. It is STABLE, so that the
-- column and the counter are read with one snapshot.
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
			-- Add each scope's last number with a row count of 0, so that a gap at the end shows
			-- too. segid.counters has rows only for those who administer the counter.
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
