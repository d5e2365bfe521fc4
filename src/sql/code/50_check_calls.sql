-- Health check: counters and prefixes that the schema calls for and that do not exist, as after a
-- restore of the schema alone.

CREATE OR REPLACE FUNCTION segid.names_in(expression pg_node_tree, function oid) RETURNS SETOF text
	AS 'MODULE_PATHNAME', 'segid_names_in' LANGUAGE C STABLE STRICT PARALLEL SAFE ROWS 1;
COMMENT ON FUNCTION segid.names_in IS
	'internal: the constants that a stored expression passes as a function''s first argument';

-- Looks in defaults, generated columns, views, rules, constraints, indexes, policies and domains.
CREATE OR REPLACE FUNCTION segid.missing_names(OUT name text, OUT kind text, OUT place text)
RETURNS SETOF record
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH uses AS MATERIALIZED (
		SELECT DISTINCT d.classid, d.objid, p.oid AS function, p.proargnames[1] AS kind
		FROM pg_proc p
		JOIN pg_depend d ON (d.refclassid, d.refobjid) = (p.tableoid, p.oid)
		WHERE p.pronamespace = (SELECT extnamespace FROM pg_extension WHERE extname = 'segid')
			AND p.proname IN
				('segid_number', 'segid_label', 'segid_peek', 'segid_public', 'segid_parse')
	)
	SELECT n.name, u.kind, min(pg_describe_object(u.classid, u.objid, 0))
	FROM uses u,
		LATERAL (
			SELECT adbin FROM pg_attrdef WHERE (tableoid, oid) = (u.classid, u.objid)
			UNION ALL SELECT ev_action FROM pg_rewrite WHERE (tableoid, oid) = (u.classid, u.objid)
			UNION ALL SELECT conbin FROM pg_constraint WHERE (tableoid, oid) = (u.classid, u.objid)
			UNION ALL SELECT polqual FROM pg_policy WHERE (tableoid, oid) = (u.classid, u.objid)
			UNION ALL SELECT typdefaultbin FROM pg_type WHERE (tableoid, oid) = (u.classid, u.objid)
			UNION ALL SELECT indexprs FROM pg_index
			WHERE ('pg_class'::regclass::oid, indexrelid) = (u.classid, u.objid)
		) e (expression),
		segid.names_in(e.expression, u.function) n (name)
	WHERE CASE u.kind
		WHEN 'prefix' THEN n.name NOT IN (SELECT prefix FROM segid.prefixes)
		ELSE n.name NOT IN (SELECT counter FROM segid.counter_definitions) END
	GROUP BY n.name, u.kind
$$;
COMMENT ON FUNCTION segid.missing_names IS
	'internal: the counters and prefixes that stored expressions name and that do not exist';

-- segid.check_names reports the missing counter of a numbered column.
CREATE OR REPLACE FUNCTION segid.check_calls() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT name, 'critical', format('the %s does not exist, and %s uses it', kind, place),
		CASE kind
			WHEN 'prefix' THEN segid.advice_call('segid_create_prefix', name, 'key => :key')
				|| ' -- with its old key, or every public ID changes'
			ELSE segid.advice_call('segid_create_counter', name, ':options')
				|| ' -- then advance it past the numbers in use' END,
		'missing_' || kind
	FROM segid.missing_names()
	WHERE name NOT IN (SELECT counter FROM segid.numbered_columns)
$$;
COMMENT ON FUNCTION segid.check_calls IS
	'internal: counters and prefixes that are called for and do not exist';
