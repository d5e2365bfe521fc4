-- Health checks and metrics of sequences and horizons. The column "tag" has the sequence's name.

-- Whether an index can serve a plain ORDER BY on a column. indoption 0 is ASC NULLS LAST, and 3 is
-- DESC NULLS FIRST.
CREATE OR REPLACE FUNCTION segid.leads_an_index(relation regclass, column_name name) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = on AS $$
	SELECT EXISTS (
		SELECT FROM pg_index i
		JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[0])
		JOIN pg_opclass p ON p.oid = i.indclass[0]
		JOIN pg_am am ON am.oid = p.opcmethod
		WHERE i.indrelid = relation AND a.attname = column_name AND i.indisvalid
			AND i.indpred IS NULL AND i.indoption[0] IN (0, 3) AND am.amname = 'btree'
			AND p.opcdefault)
$$;
COMMENT ON FUNCTION segid.leads_an_index IS 'internal: whether an index keeps a column in order';

CREATE OR REPLACE FUNCTION segid.check_sequences() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH sequences AS MATERIALIZED (
		SELECT *, max_value = segid.integer_max(type) AS ends_with_type FROM segid.sequence_overview
	)
	SELECT sequence::text, p.severity, p.problem, p.advice, p.code
	FROM sequences
	CROSS JOIN LATERAL (SELECT format('ALTER SEQUENCE %s AS bigint%s;', sequence,
		CASE WHEN increment < 0 THEN ' NO MINVALUE' WHEN NOT ends_with_type THEN ' NO MAXVALUE' END)
	) a (widen)
	CROSS JOIN LATERAL (VALUES
		(used >= 0.75 AND NOT cycles, 'sequence_running_out',
			CASE WHEN used >= 0.95 THEN 'critical' ELSE 'warning' END,
			format('it is %s%% used: ', trunc(100 * least(used, 1))) || CASE
				WHEN increment < 0 THEN 'it nears its MINVALUE'
				WHEN narrowest <= max_value THEN
					format('%s.%s holds at most %s', table_name, quote_ident(column_name),
						narrowest)
				ELSE format('its MAXVALUE is %s', max_value) END,
			CASE WHEN increment > 0 AND narrowest <= max_value THEN
				segid.without_guard(table_name, column_name,
					format('ALTER TABLE %s ALTER %s TYPE bigint;', table_name,
						quote_ident(column_name)))
				|| ' ' || widen || ' -- locks and rewrites the table'
			ELSE widen || ' -- unless another server has the range above' END),
		((served > 0 OR is_served) AND ends_with_type AND narrowest > max_value AND used < 0.75,
			'narrower_than_column', 'warning',
			format('it stops at %s, though its columns hold up to %s', max_value, narrowest),
			widen)
	) p (applies, code, severity, problem, advice)
	WHERE p.applies
$$;
COMMENT ON FUNCTION segid.check_sequences IS
	'internal: sequences that run out, or are narrower than their columns';

-- Reports each served sequence that has yet to issue a value that is already stored, in the columns
-- that the caller may read. With an INCREMENT above 1, a client may own the values up to the next
-- step, and another server those between the steps. A subscriber's rows are another server's too.
CREATE OR REPLACE FUNCTION segid.check_sequence_data() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH readable AS MATERIALIZED (
		SELECT o.sequence, o.reached, o.increment, o.max_value, c.relation, c.column_name,
			segid.leads_an_index(c.relation, c.column_name) AS indexed
		FROM segid.sequence_overview o, segid.sequence_columns(o.sequence) c
		WHERE o.is_served AND o.increment > 0 AND NOT o.cycles AND o.reached >= 0
			AND has_column_privilege(c.relation::oid, (SELECT attnum FROM pg_attribute
				WHERE (attrelid, attname) = (c.relation, c.column_name)), 'SELECT')
			AND c.relation NOT IN (SELECT srrelid FROM pg_subscription_rel)
	), found AS MATERIALIZED (
		SELECT *, segid.id_ahead(relation, column_name, indexed, reached,
			segid.own_last_value(sequence, max_value), 1) AS id
		FROM readable
	)
	SELECT DISTINCT ON (sequence) sequence::text, 'critical',
		format('it has reached %s, and %s.%I already holds %s', reached, relation, column_name, id),
		segid.advice_call('segid_sync', sequence::text), 'behind_data'
	FROM found JOIN pg_sequence ON seqrelid = sequence
	WHERE (id - reached) % increment = 0 OR (id::numeric - seqstart) % increment = 0
	ORDER BY sequence, id DESC, relation
$$;
COMMENT ON FUNCTION segid.check_sequence_data IS
	'internal: served sequences that would issue a value that their column holds';

CREATE OR REPLACE FUNCTION segid.check_serving() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT NULL, 'warning', 'segid.serve_sequences is on but has no effect: ' || problem, advice,
		'sequences_not_served'
	FROM (SELECT string_agg(format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC;', f), ' ')
		FROM unnest('{pg_catalog.nextval,segid.served_nextval}'::regproc[]) f
		WHERE NOT has_function_privilege('public', f, 'EXECUTE')) g (grants)
	CROSS JOIN LATERAL (VALUES
		(grants IS NOT NULL, 'not every role may call nextval and its stand-in', grants),
		(grants IS NULL, 'the library is not preloaded',
			'-- add segid to shared_preload_libraries, and restart the server')
	) p (applies, problem, advice)
	WHERE applies AND NOT segid.serves_sequences()
		AND current_setting('segid.serve_sequences')::boolean
$$;
COMMENT ON FUNCTION segid.check_serving IS 'internal: segid.serve_sequences, if it has no effect';

-- Any long transaction keeps a horizon from rising. That matters only if someone polls the horizon,
-- so only those are reported.
CREATE OR REPLACE FUNCTION segid.check_horizons() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT name, 'warning',
		format('its horizon has been held at %s for %s, by %s', horizon,
			segid.roughly(extract(epoch FROM held_for)),
			coalesce('process ' || pid, 'a prepared transaction')),
		coalesce('SELECT pg_terminate_backend(' || pid || ', 5000); -- if it should not be open',
			'SELECT * FROM pg_prepared_xacts; -- then COMMIT PREPARED or ROLLBACK PREPARED'),
		'horizon_stuck'
	FROM segid.horizon_overview WHERE polled AND held_for > interval '1 minute'
		AND horizon IS NOT NULL
$$;
COMMENT ON FUNCTION segid.check_horizons IS 'internal: polled horizons that do not move';

CREATE OR REPLACE FUNCTION segid.metrics_sequences() RETURNS SETOF segid.sample
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT m.name, m.help, segid.label_pair('sequence', s.sequence::text), m.value
	FROM segid.sequence_overview s, LATERAL (VALUES
		('sequence_used_ratio', 'Share of the range that is used, from 0 to 1.',
			CASE WHEN NOT cycles AND used IS NOT NULL
				THEN round(least(1, greatest(used, 0)), 9) END),
		('sequence_issued_total', 'Values that segid_nextval has returned.',
			CASE WHEN served > 0 OR issued > 0 THEN issued END),
		('sequence_waits_total', 'Calls that waited for a WAL flush.',
			CASE WHEN served > 0 OR issued > 0 THEN waits END),
		('sequence_foreign_draws_total', 'Times that something else moved the sequence.',
			CASE WHEN served > 0 OR issued > 0 THEN foreign_draws END)) m (name, help, value)
$$;
COMMENT ON FUNCTION segid.metrics_sequences IS 'internal: the metrics of each sequence';

-- Returns no rows while one of segid's tables is locked, so that a scrape goes on.
CREATE OR REPLACE FUNCTION segid.polled_horizons(OUT name text, OUT held_seconds numeric)
RETURNS SETOF record
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' AS $$
BEGIN
	RETURN QUERY SELECT h.name COLLATE "default", coalesce(extract(epoch FROM h.held_for), 0)
	FROM segid.horizon_overview h WHERE h.polled;
EXCEPTION WHEN lock_not_available THEN
	RETURN;
END
$$;
COMMENT ON FUNCTION segid.polled_horizons IS 'internal: how long each polled horizon has been held';

CREATE OR REPLACE FUNCTION segid.metrics_horizons() RETURNS SETOF segid.sample
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT 'horizon_held_seconds', 'How long a transaction has held a polled horizon back.',
		segid.label_pair('name', name), held_seconds
	FROM segid.polled_horizons()
$$;
COMMENT ON FUNCTION segid.metrics_horizons IS 'internal: the metrics of each polled horizon';
