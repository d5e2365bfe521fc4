-- Health checks and metrics of sequences and horizons. The column "tag" has the sequence's name.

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
				format('ALTER TABLE %s ALTER %s TYPE bigint; ', table_name,
					quote_ident(column_name))
				|| widen || ' -- locks and rewrites the table'
			ELSE widen || ' -- unless another server has the range above' END),
		(served > 0 AND ends_with_type AND narrowest > max_value AND used < 0.75,
			'narrower_than_column', 'warning',
			format('it stops at %s, though its columns hold up to %s', max_value, narrowest),
			widen),
		-- Report only frequent draws from outside segid. An occasional setval slows nothing.
		(issued > 0 AND contended AND foreign_draws >= 100, 'mixed_use', 'warning',
			format('nextval has drawn from it %s times between segid''s draws, so it is no faster '
				'than a plain sequence', foreign_draws),
			format('SELECT * FROM @extschema@.segid_attach(%L); '
				'-- and have applications call segid_nextval', sequence))
	) p (applies, code, severity, problem, advice)
	WHERE p.applies
$$;
COMMENT ON FUNCTION segid.check_sequences IS
	'internal: sequences that run out, are narrower than their columns, or are in mixed use';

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
