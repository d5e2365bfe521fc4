-- The ways to name a tag, and what segid_current and segid_reserve return.
\i sql/include/refusal.psql
CREATE TEMP TABLE names (n int, tag text);
INSERT INTO names VALUES (1, 'a'), (2, 'A'), (3, '订单号'), (4, $$it's "x"; --$$), (5, '%s\n%n'), (6, '../a b'), (7, repeat('订', 85));
SELECT count(segid_create(tag, start => n * 100)) FROM names;

-- A column as the tag.
SELECT pg_temp.refusal($$SELECT segid_current('a')$$);
SELECT left(tag, 12), segid_next(tag), segid_next(tag), segid_current(tag) FROM names;

-- A PL/pgSQL variable changes while its call site lives on, also after the plan turns generic.
DO $$
DECLARE
	tag text;
	direct bigint[];
	queried bigint[];
BEGIN
	FOREACH tag IN ARRAY '{a, a, a, A, a, A, A, a, A}'::text[] LOOP
		direct := direct || segid_next(tag);
		queried := queried || (SELECT segid_next(tag));
	END LOOP;
	RAISE NOTICE '% %', direct, queried;
END $$;

-- A parameter of a generic plan, and of a subquery.
SET plan_cache_mode = force_generic_plan;
PREPARE draw (text) AS SELECT segid_next($1);
EXECUTE draw('a');
EXECUTE draw('A');
RESET plan_cache_mode;
SELECT (SELECT segid_next(tag)) FROM names WHERE n <= 3;

-- A default with quotes in its tag.
CREATE TABLE quoted (id bigint DEFAULT segid_next($$it's "x"; --$$), other bigint DEFAULT segid_next('订单号'));
INSERT INTO quoted DEFAULT VALUES RETURNING *;
SELECT pg_temp.refusal(format('SELECT segid_drop(%L)', tag)) FROM names WHERE n = 4;
SELECT FROM segid_drop('订单号', force => true);
SELECT pg_temp.refusal($$INSERT INTO quoted DEFAULT VALUES$$);
SELECT FROM segid_create('订单号');
DROP TABLE quoted;

-- A block is one draw however it is expanded, lies between its neighbours, and leaves segid_current alone.
SELECT FROM segid_create('block', step => 10, max_step => 10);
SELECT segid_next('block');
SELECT (segid_reserve('block', 5)).*;
SELECT (segid_reserve('block', 1000)).*, segid_current('block');
SELECT segid_next('block'), segid_next('block'), r.*, segid_next('block') FROM segid_reserve('block', 1) r;
SELECT g, r.* FROM generate_series(1, 3) g, segid_reserve('block', g) r;
SELECT last_id - first_id + 1, segid_next('block') - last_id FROM segid_reserve('block', 1000000000);

-- In a parallel plan only the leader draws.
SELECT proname, provolatile, proparallel FROM pg_proc WHERE proname IN ('segid_next', 'segid_reserve', 'segid_current') ORDER BY 1;

-- Defaults, and segid_alter changes only what is named.
CREATE TEMP VIEW definition AS
SELECT start, step, max_step, max_value, cache, description FROM segid.tags WHERE tag = 'options';
SELECT FROM segid_create('options');
TABLE definition;
SELECT FROM segid_alter('options', step => 5, cache => ' NONE ', description => 'for tests');
TABLE definition;
SELECT FROM segid_alter('options', max_step => 5, max_value => 99);
TABLE definition;
SELECT FROM segid_drop('options');
SELECT FROM segid_create('options', step => 20000000, cache => 'Backend');
TABLE definition;

-- segid_current belongs to the connection.
INSERT INTO names VALUES (8, 'block'), (9, 'options');
SELECT array_agg(tag) AS tags FROM names \gset
\c
SELECT segid_current('a');
\echo :SQLSTATE
SELECT count(segid_drop(tag)), count(segid_forget(tag)) FROM unnest(:'tags'::text[]) tag;
