-- Health checks of the guards of horizons. The column "tag" has the tag's or the sequence's name.

CREATE OR REPLACE FUNCTION segid.guard_advice(relation regclass, attribute name, arguments text)
RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT segid.advice_call('segid_guard', coalesce(pg_partition_root(relation), relation)::text,
		concat_ws(', ', quote_literal(attribute), arguments))
$$;
COMMENT ON FUNCTION segid.guard_advice IS 'internal: the text of a call of segid_guard';

CREATE OR REPLACE FUNCTION segid.check_refused_horizons() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
	SELECT h.name, 'critical', 'its horizon is refused until every column has a guard: '
			|| (segid.horizon_safety(h.tag, h.sequence)).refusal,
		coalesce((
			SELECT string_agg(DISTINCT segid.guard_advice(relation, attribute, NULL), ' ')
			FROM (
				SELECT table_name, column_name FROM segid.columns c WHERE c.tag = h.tag
				UNION
				SELECT r, u.column_name FROM segid.sequence_tables(h.sequence) r
				JOIN LATERAL segid.sequence_uses(r) u ON u.sequence = h.sequence
				EXCEPT
				SELECT table_name, column_name FROM segid.guarded_columns WHERE works
			) unguarded (relation, attribute)
			WHERE (SELECT relpersistence <> 't' AND relkind IN ('r', 'p')
				FROM pg_class WHERE oid = relation)),
			'-- call segid_guard on each column that stores these IDs'),
		'horizon_refused'
	FROM segid.horizon_overview h
	WHERE h.polled AND h.horizon IS NULL AND h.last_issued IS NOT NULL
$$;
COMMENT ON FUNCTION segid.check_refused_horizons IS 'internal: polled horizons that need a guard';

-- A session can also set session_replication_role for itself, which nothing here can see.
CREATE OR REPLACE FUNCTION segid.check_horizon_guards() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
	WITH replica AS (
		SELECT format('ALTER ROLE %s%s RESET session_replication_role;',
			CASE setrole WHEN 0 THEN 'ALL' ELSE setrole::regrole::text END,
			CASE WHEN setdatabase <> 0 THEN ' IN DATABASE ' || quote_ident(current_database()) END
		) AS advice
		FROM pg_db_role_setting
		WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
			AND 'session_replication_role=replica' ILIKE ANY (setconfig)
	), guards AS MATERIALIZED (
		SELECT *, coalesce(tag, sequence::text) AS name, grace_seconds || ' s' AS grace,
			coalesce(pg_partition_root(table_name), table_name) AS root
		FROM segid.guarded_columns
	), drawn AS MATERIALIZED (
		SELECT table_name, column_name, tag AS name FROM segid.columns
		WHERE type_max IS NOT NULL AND EXISTS (TABLE guards)
		UNION ALL
		SELECT g.table_name, u.column_name, u.sequence::text
		FROM guards g, segid.sequence_uses(g.table_name) u
		WHERE g.table_name = g.root AND u.direct AND u.sequence IS NOT NULL
	)
	SELECT DISTINCT ON (g.root, g.column_name, p.reason) g.name, 'warning',
		format('the guard of %s.%I misses rows: %s', g.table_name, g.column_name, p.reason),
		p.advice, 'guard_bypassed'
	FROM guards g
	LEFT JOIN drawn d USING (table_name, column_name)
	CROSS JOIN LATERAL (VALUES
		(NOT g.works, 'one of its triggers is disabled or missing',
			segid.guard_advice(g.root, g.column_name, format('%L, %L', g.name, g.grace))),
		(d.name <> g.name AND g.table_name = g.root, format('the column now draws from %s', d.name),
			segid.guard_advice(g.root, g.column_name, format('grace => %L', g.grace))),
		(g.table_name IN (SELECT s.srrelid FROM pg_subscription_rel s
				JOIN pg_subscription p ON p.oid = s.srsubid WHERE p.subenabled),
			'a subscription writes the table',
			'-- read this table by its horizon on the publisher'),
		((SELECT relkind = 'f' FROM pg_class WHERE oid = g.table_name), 'it is in a foreign table',
			'-- detach that partition'),
		(EXISTS (TABLE replica), 'some sessions start with session_replication_role = replica',
			(SELECT string_agg(advice, ' ') FROM replica))
	) p (applies, reason, advice)
	WHERE p.applies
	ORDER BY g.root, g.column_name, p.reason, g.table_name
$$;
COMMENT ON FUNCTION segid.check_horizon_guards IS 'internal: guards that some rows get past';
