-- Comparing counters with the columns that they fill: segid_gaps, the check before a count is
-- lowered, health, segid_sync and the metrics.

-- Whether a column's rows tell their period, by their time or their label. An integer column has
-- labels only if the format has nothing but digits outside its fields.
CREATE OR REPLACE FUNCTION segid.tells_period(used segid.numbered_columns) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT used.time_column IS NOT NULL OR d.reset = 'never' OR d.format IS NOT NULL
		AND (segid.type_max(a.atttypid, -1) IS NULL
			OR NOT n.bare_numbers AND d.format ~ '^([0-9]|[{][A-Za-z0-9]+(:[0-9]+)?[}])*$')
	FROM segid.counter_definitions d, segid.numberings n,
		segid.require_column(used.table_name, used.column_name) a
	WHERE (d.counter, n.table_name, n.column_name)
		= (used.counter, used.table_name, used.column_name)
$$;
COMMENT ON FUNCTION segid.tells_period IS 'internal: whether a column''s rows tell their period';

-- The columns that segid_gaps reads when it is asked about a table. Anyone can give a table of its
-- own a trigger that names the counter, so another role's table counts only if that role may draw.
CREATE OR REPLACE FUNCTION segid.audited_columns(counter text, asked regclass)
RETURNS SETOF segid.numbered_columns
LANGUAGE sql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
	SELECT n.* FROM segid.counter_columns($1) n JOIN pg_class c ON c.oid = n.table_name
	WHERE c.relowner = (SELECT relowner FROM pg_class WHERE oid = asked)
		OR segid.may_draw($1, c.relowner) OR asked IN (SELECT segid.heirs(n.table_name))
$$;
COMMENT ON FUNCTION segid.audited_columns IS 'internal: the columns that segid_gaps reads';

-- Compares each number with the one before it in its scope and period. It is STABLE, so that the
-- columns and the counter are read with one snapshot.
CREATE OR REPLACE FUNCTION @extschema@.segid_gaps(
	"table" regclass, "column" name,
	OUT scope text, OUT period text, OUT problem text,
	OUT first_number bigint, OUT last_number bigint
) RETURNS SETOF record
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	used_counter text := segid.require_numbered("table", "column");
	lowest bigint := (SELECT start FROM segid.counter_definitions WHERE counter = used_counter);
BEGIN
	PERFORM segid.refuse('object_not_in_prerequisite_state',
		format('the rows of %s do not tell which period their numbers belong to', n.table_name),
		NULL, 'Number the column with a time_column.')
	FROM segid.audited_columns(used_counter, "table") n WHERE NOT segid.tells_period(n);

	RETURN QUERY
	WITH uses AS (
		SELECT u.scope, u.period, u.number, sum(u.row_count) AS row_count,
			greatest(max(u.started_after), lowest - 1) AS started_after
		FROM (
			SELECT n.scope COLLATE "C", n.period COLLATE "C", n.number, 1, n.started_after
			FROM segid.audited_columns(used_counter, "table") c,
				segid.column_rows(c.table_name, c.column_name, false) n
			WHERE n.number IS NOT NULL
			UNION ALL
			-- Add each scope's last number with a row count of 0, so that a gap at the end shows
			-- too. segid.counts has rows only for those who may see them.
			SELECT c.scope, c.period,
				segid.last_number(used_counter, c.scope, c.period, c.stored, c.writer, c.place),
				0, c.started_after
			FROM segid.counts(used_counter) c
		) u (scope, period, number, row_count, started_after)
		GROUP BY u.scope, u.period, u.number
	), steps AS (
		-- Before the scope's start, only what lies between two stored numbers is missing. The
		-- counter's own start is a jump that was asked for.
		SELECT u.*, CASE
			WHEN u.row_count = 0 OR u.number > u.started_after AND lag(u.number) OVER w IS NULL
				THEN greatest(lag(u.number) OVER w, u.started_after)
			WHEN u.number >= lowest AND lag(u.number) OVER w < lowest THEN lowest - 1
			ELSE lag(u.number) OVER w END AS previous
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
	'the missing and the doubled numbers of a column''s counter, in all the columns that it fills';

-- Keeps writers out of a counter's columns until the transaction ends, and refuses if one of them
-- holds a number of the scope above "last". The period '*' stands for all.
CREATE OR REPLACE FUNCTION segid.require_unheld(counter text, scope text, period text, last bigint)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
	PERFORM segid.require_fresh_snapshots('Setting or forgetting a count');
	PERFORM segid.lock_numbered(c.table_name, c.column_name) FROM segid.counter_columns($1) c;
	PERFORM segid.refuse('object_not_in_prerequisite_state',
		format('column "%s" of table %s holds number %s of that scope', column_name, table_name,
			number),
		'The counter would issue it again.', 'Count on from that number, or delete its row first.')
	FROM (
		SELECT c.table_name, c.column_name, n.number
		FROM segid.counter_columns($1) c, segid.tells_period(c) dated,
			segid.column_numbers(c.table_name, c.column_name) n
		WHERE n.scope = $2 AND n.number > last AND ($3 IN (n.period, '*') OR NOT dated)
		ORDER BY n.number DESC LIMIT 1
	) highest;
END
$$;
COMMENT ON FUNCTION segid.require_unheld IS
	'internal: refuses to take a count below a number that a column holds';

-- Whether the end of a table holds a number that its counter has yet to issue. False also if the
-- table is locked or cannot be read: one role's table must not stop the checks for everyone.
CREATE OR REPLACE FUNCTION segid.numbers_ahead(relation regclass, attribute name) RETURNS boolean
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET lock_timeout = '1ms' SET enable_tidscan = on AS $$
DECLARE
	found_one boolean := false;
BEGIN
	found_one := EXISTS (SELECT FROM segid.column_rows(relation, attribute, true) WHERE ahead);

	-- Raise an error to roll this block back, which frees its locks.
	RAISE no_data_found;
EXCEPTION WHEN OTHERS OR assert_failure THEN
	RETURN found_one;
END
$$;
COMMENT ON FUNCTION segid.numbers_ahead IS
	'internal: whether a bounded read finds a number that the counter has yet to issue';

-- The text names no scope and no number, since everyone may read health.
CREATE OR REPLACE FUNCTION segid.check_counters() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH used AS MATERIALIZED (
		SELECT n.* FROM segid.numbered_columns n
		JOIN segid.counter_definitions USING (counter)
		JOIN pg_class c ON c.oid = n.table_name AND c.relpersistence <> 't'
	)
	SELECT counter, 'critical',
		format('%s.%I holds numbers that the counter has yet to issue', table_name, column_name),
		segid.advice_call('segid_sync', counter), 'behind_data'
	FROM used WHERE segid.numbers_ahead(table_name, column_name)
	UNION ALL
	SELECT counter, 'warning',
		format('%s.%I lacks triggers that check its rows, so a row that is discarded or changed '
			'by another trigger can leave a gap', table_name, column_name),
		format('SELECT @extschema@.segid_number_column(%L, %L, %L, scope_columns => %L, '
			'time_column => %L, at_commit => %L, time_zone => %L, when_column => %L, '
			'when_values => %L, keep_unreadable => %L);', table_name, column_name, counter,
			scope_columns, time_column, at_commit, time_zone, when_column, when_values,
			keep_unreadable), 'unchecked_column'
	FROM used
	WHERE (SELECT NOT bool_and(segid.is_checked(h, column_name)) FROM segid.heirs(table_name) h)
$$;
COMMENT ON FUNCTION segid.check_counters IS
	'internal: counters that are behind their columns, and columns that lack triggers';

-- The counters' part of segid_sync. Anyone who may draw can make a table, and load a huge number
-- into it with its triggers off. So unless the table's owner administers the counter, a count moves
-- only through numbers that are all there, and only if that role could have drawn them as well.
CREATE OR REPLACE FUNCTION segid.sync_counters(
	only_counter text, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	used record;
	behind record;
BEGIN
	FOR used IN
		SELECT n.*, c.relowner
		FROM segid.numbered_columns n
		JOIN pg_class c ON c.oid = n.table_name AND c.relpersistence <> 't'
		JOIN segid.counter_definitions d USING (counter)
		WHERE (n.counter = only_counter OR only_counter IS NULL) AND segid.administers(d.counter)
		ORDER BY n.counter COLLATE "C", n.table_name::text, n.column_name
	LOOP
		SELECT array_agg(scope) AS scopes, array_agg(period) AS periods,
			array_agg(highest) AS highest, array_agg(lowest) AS lowest, max(highest) AS past,
			bool_and(dense) AS dense INTO behind
		FROM (
			SELECT r.scope, r.period, max(r.number) AS highest, min(r.number) AS lowest,
				max(r.number) - count(DISTINCT r.number)
					<= greatest(min(c.stored), min(d.start) - 1) AS dense
			FROM segid.column_rows(used.table_name, used.column_name, false) r
			LEFT JOIN segid.counts(used.counter) c USING (scope, period)
			JOIN segid.counter_definitions d ON d.counter = used.counter
			WHERE r.ahead GROUP BY r.scope, r.period
			ORDER BY r.scope COLLATE "C", r.period COLLATE "C") scopes;
		CONTINUE WHEN behind.past IS NULL;
		SELECT used.counter, behind.past INTO tag, past;
		IF behind.dense AND segid.may_draw(tag, used.relowner)
			OR segid.is_counter_owner(tag, used.relowner)
		THEN
			PERFORM segid.start_above(tag, behind.scopes, behind.periods, behind.highest,
				behind.lowest);
			action := 'advanced';
			detail := format('%s.%I was ahead in %s scopes or periods.', used.table_name,
				used.column_name, cardinality(behind.scopes));
		ELSE
			action := 'skipped';
			detail := format('The numbers in %s.%I are further ahead than the table''s owner may '
				'move the counter. If they are real, call segid_advance_counter.',
				used.table_name, used.column_name);
			RAISE WARNING 'segid_sync skipped counter "%"', tag USING DETAIL = detail;
		END IF;
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.sync_counters IS 'internal: moves counters past their columns'' rows';

-- A scope has no label, since there may be millions. The figures are null for a role that may not
-- see the counts.
CREATE OR REPLACE FUNCTION segid.counter_metrics(
	OUT counter text, OUT gapless boolean, OUT reset text, OUT scopes bigint,
	OUT issued_total numeric, OUT used_ratio numeric
) RETURNS SETOF record
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
	WITH limits AS MATERIALIZED (
		SELECT n.counter, min(segid.type_max(a.atttypid, -1)) AS ceiling
		FROM segid.numbered_columns n
		JOIN pg_attribute a ON (a.attrelid, a.attname) = (n.table_name, n.column_name)
		GROUP BY n.counter
	)
	SELECT d.counter, d.gapless, d.reset, nullif(c.scopes, 0), c.issued,
		round(c.highest::numeric / coalesce(l.ceiling, 9223372036854775807), 9)
	FROM segid.counter_definitions d LEFT JOIN limits l USING (counter), LATERAL (
		SELECT count(DISTINCT scope), max(stored),
			sum(greatest(stored - greatest(started_after, d.start - 1), 0))
		FROM segid.counts(d.counter) WHERE stored > 0
	) c (scopes, highest, issued)
$$;
COMMENT ON FUNCTION segid.counter_metrics IS
	'internal: the metrics of each counter, for segid_metrics and postgres_exporter';

CREATE OR REPLACE FUNCTION segid.metrics_counters() RETURNS SETOF segid.sample
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT s.name, s.help, segid.label_pair('counter', m.counter) || s.labels, s.value
	FROM segid.counter_metrics() m, LATERAL (VALUES
		('counter_kind_info', 'Always 1, with the kind of the counter.',
			format(',gapless="%s",reset="%s"', m.gapless::text, m.reset), 1),
		('counter_scopes', 'Scopes that have a count.', '', m.scopes),
		('counter_issued_total', 'Numbers issued or claimed, in all scopes and periods.', '',
			m.issued_total),
		('counter_used_ratio', 'The highest count, as a share of the narrowest integer column.', '',
			m.used_ratio)
	) s (name, help, labels, value)
$$;
COMMENT ON FUNCTION segid.metrics_counters IS 'internal: the metrics of counters';
