-- segid.health, and what its checks share. A check is a function segid.check_NAME() that returns
-- SETOF segid.problem. Checks are STABLE, so they read marks and data with one snapshot. Buffers
-- are read after it was taken, so an ID that was drawn meanwhile does not make a tag look behind
-- its data.

-- Builds the SQL in a problem's advice. A value that only a person can know is written as a psql
-- variable, so that the advice fails rather than run with a guess.
CREATE OR REPLACE FUNCTION segid.advice_call(function text, tag text, arguments text DEFAULT NULL)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 'SELECT @extschema@.' || function || '(' || quote_literal(tag)
	|| coalesce(', ' || arguments, '') || ');';
COMMENT ON FUNCTION segid.advice_call IS 'internal: the text of a call to a segid function';

CREATE OR REPLACE FUNCTION segid.roughly(seconds numeric) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN seconds < 120 THEN round(seconds)::text || ' s'
	WHEN seconds < 2 * 3600 THEN round(seconds / 60)::text || ' minutes'
	WHEN seconds < 2 * 86400 THEN round(seconds / 3600)::text || ' hours'
	WHEN seconds < 730 * 86400 THEN round(seconds / 86400)::text || ' days'
	ELSE round(seconds / (365.25 * 86400))::text || ' years' END;
COMMENT ON FUNCTION segid.roughly IS 'internal: a duration in one unit';

-- Runs every check. If one of segid's tables is locked, it reports that as a problem rather than
-- wait. Nested loops are off because the planner cannot know how many rows the functions return,
-- and such a join would take time quadratic in the number of tags.
CREATE OR REPLACE FUNCTION segid.problems() RETURNS SETOF segid.problem
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' SET enable_nestloop = off
SET jit = off
SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
	ignored text[];
BEGIN
	-- Loads the library, which defines the settings that the checks read.
	PERFORM segid.node_number();
	ignored := regexp_split_to_array(lower(current_setting('segid.health_ignore')), '[, \t]+');
	-- These two read none of segid's tables, so they work while one is locked.
	RETURN QUERY SELECT * FROM segid.check_guards() WHERE code <> ALL (ignored)
		UNION ALL SELECT * FROM segid.check_workers() WHERE code <> ALL (ignored);
	BEGIN
		RETURN QUERY EXECUTE (
			SELECT string_agg(format('SELECT * FROM %s() WHERE code <> ALL ($1)', f),
				' UNION ALL ')
			FROM segid.providers('check_', 'segid.problem') f
			WHERE f NOT IN ('segid.check_guards'::regproc, 'segid.check_workers'::regproc))
		USING ignored;
	EXCEPTION WHEN lock_not_available THEN
		RETURN QUERY SELECT NULL, 'critical',
			'a table in schema segid is locked, so claims may fail and the tags were not checked',
			'SELECT pg_terminate_backend(pid, '
				'5000) FROM pg_locks l JOIN pg_database d ON d.oid = l.database'
			' WHERE datname = current_database() AND mode = ''AccessExclusiveLock'''
			' AND relation IN (SELECT oid FROM pg_class WHERE '
				'relnamespace = ''segid''::regnamespace) GROUP BY pid;',
			'catalog_locked'
		WHERE 'catalog_locked' <> ALL (ignored);
	END;
END
$$;
COMMENT ON FUNCTION segid.problems IS 'internal: runs every health check';

CALL segid.define_view('segid.health', $view$
SELECT tag COLLATE "C" AS tag, severity, problem, advice, code
FROM segid.problems()
ORDER BY severity, 1 NULLS FIRST, code, problem
$view$);
COMMENT ON VIEW segid.health IS
	'one row per problem, with the SQL that mends it; empty when all is well';
