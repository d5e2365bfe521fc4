-- A search by public ID in a view uses the index and finds the same rows, and the view keeps its prefix.
\i sql/include/refusal.psql
\set SHOW_CONTEXT never
SELECT segid_create_prefix('ord', '\x2b7e151628aed2a6abf7158809cf4f3c'), segid_create_prefix('cus');
CREATE TABLE orders (id bigint PRIMARY KEY, item text);
INSERT INTO orders SELECT g, 'item ' || g FROM generate_series(0, 2999) g;
CREATE TABLE lines (order_id integer, n integer, PRIMARY KEY (order_id, n));
INSERT INTO lines SELECT g / 2, g % 2 FROM generate_series(0, 2999) g;
CREATE TABLE parts (id bigint PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE parts_low PARTITION OF parts FOR VALUES FROM (0) TO (1500);
CREATE TABLE parts_high PARTITION OF parts FOR VALUES FROM (1500) TO (3000);
INSERT INTO parts SELECT id FROM orders;
ANALYZE orders, lines, parts;
CREATE VIEW shown AS SELECT segid_public('ord', id) AS public_id, item FROM orders;
CREATE VIEW shown_lines AS SELECT segid_public(id => order_id, prefix => 'ord')::varchar AS public_id, n FROM lines;
CREATE VIEW shown_parts AS SELECT segid_public('ord', id) AS public_id FROM parts;
CREATE VIEW barred WITH (security_barrier) AS SELECT * FROM shown WHERE item <> 'item 0';
CREATE VIEW united AS SELECT segid_public('ord', id) AS public_id FROM orders UNION ALL SELECT segid_public('cus', id) FROM parts;
CREATE VIEW counted AS SELECT segid_public('ord', order_id) AS public_id, count(*) FROM lines GROUP BY order_id;

-- The first query of a connection, which has not loaded the library yet.
\c
EXPLAIN (COSTS OFF) SELECT * FROM shown WHERE public_id = 'ord_hmkbvb53j3j0cn';
\i sql/include/refusal.psql
EXPLAIN (COSTS OFF) SELECT * FROM shown_parts WHERE public_id = 'ord_hmkbvb53j3j0cn';

-- Runs a query on the views, and on stored copies of them. %1$L and %2$L are the public IDs of 1 and 0.
CREATE SCHEMA stored;
CREATE TABLE stored.shown AS TABLE shown;
CREATE TABLE stored.shown_lines AS TABLE shown_lines;
CREATE TABLE stored.barred AS TABLE barred;
CREATE TABLE stored.united AS TABLE united;
CREATE TABLE stored.counted AS TABLE counted;
CREATE FUNCTION compare(template text, OUT matches bigint, OUT same boolean, OUT indexed boolean) LANGUAGE plpgsql AS $$
DECLARE
	query text := format(template, 'ord_hmkbvb53j3j0cn', 'ord_fs6htrjqrc5bx1');
	summary text := format('SELECT count(*), array_agg(q::text ORDER BY q::text) FROM (%s) q', query);
	got text[];
	stored_matches bigint;
	wanted text[];
	plan json;
BEGIN
	EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
	indexed := plan::text !~ 'Seq Scan' AND plan::text ~ 'Index Cond';
	EXECUTE summary INTO matches, got;
	SET LOCAL search_path = stored, public;
	EXECUTE summary INTO stored_matches, wanted;
	RESET search_path;
	same := got IS NOT DISTINCT FROM wanted;
END
$$;
SELECT c.*, query FROM unnest(ARRAY[
	'SELECT * FROM shown',
	'SELECT * FROM shown WHERE %1$L = public_id',
	'SELECT * FROM shown WHERE public_id = upper(%1$L)',
	'SELECT * FROM shown WHERE public_id = replace(%1$L, ''0'', ''o'')',
	'SELECT * FROM shown WHERE public_id = %1$L || '' ''',
	'SELECT * FROM shown WHERE public_id = segid_public(''cus'', 1)',
	'SELECT * FROM shown WHERE public_id = (SELECT %1$L)',
	'SELECT * FROM shown WHERE public_id IN (%1$L, %2$L, %2$L, upper(%1$L), '''', NULL)',
	'SELECT * FROM shown WHERE public_id = ANY (ARRAY[[%1$L], [upper(%2$L)]])',
	'SELECT * FROM shown WHERE public_id = ANY (''{a,b}'')',
	'SELECT * FROM shown WHERE public_id = %1$L OR public_id = %2$L AND item <> ''''',
	'SELECT * FROM shown WHERE public_id IN (SELECT unnest(ARRAY[%1$L, %1$L, upper(%2$L)]))',
	'SELECT * FROM (VALUES (%1$L), (upper(%2$L))) v (p) LEFT JOIN shown ON public_id = p',
	'SELECT * FROM (VALUES (ARRAY[%1$L]), (ARRAY[%2$L])) v (p) JOIN shown ON public_id = ANY (p)',
	'SELECT * FROM (VALUES (%1$L), (''x'')) v (p) WHERE NOT EXISTS (SELECT FROM shown WHERE public_id = p)',
	'SELECT * FROM shown JOIN shown_lines USING (public_id) WHERE public_id = %1$L',
	'SELECT * FROM shown LEFT JOIN shown_lines USING (public_id) WHERE public_id = %1$L',
	'SELECT * FROM shown_lines WHERE public_id IN (%1$L, segid_public(''ord'', 4294967296))',
	'SELECT * FROM barred WHERE public_id IN (%1$L, %2$L)',
	'SELECT * FROM united WHERE public_id = %1$L',
	'SELECT * FROM counted WHERE public_id = %1$L',
	-- Here null and false differ, or there is nothing to look up.
	'SELECT * FROM shown WHERE (public_id = ''x'') IS FALSE',
	'SELECT * FROM shown WHERE public_id NOT IN (%1$L, ''x'')',
	'SELECT * FROM shown WHERE public_id = ALL (ARRAY[%1$L, ''x''])',
	'SELECT * FROM shown FULL JOIN shown_lines USING (public_id)']) query, compare(query) c;

-- Under a collation that ignores case, more than one text matches.
DO $$
BEGIN
	CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
	ASSERT (SELECT item FROM shown WHERE public_id = 'ORD_HMKBVB53J3J0CN' COLLATE caseless) = 'item 1';
	DROP COLLATION caseless;
EXCEPTION WHEN feature_not_supported THEN
	-- This server was built without ICU.
END
$$;

-- Parameters of a generic plan, and writes through the view.
SET plan_cache_mode = force_generic_plan;
PREPARE one (varchar) AS SELECT item FROM shown WHERE public_id = $1;
PREPARE many (text[]) AS SELECT item FROM shown WHERE public_id = ANY ($1) ORDER BY item;
EXPLAIN (COSTS OFF) EXECUTE one ('');
EXPLAIN (COSTS OFF) EXECUTE many ('{}');
EXECUTE one (NULL);
EXECUTE many ('{ord_hmkbvb53j3j0cn,ord_fs6htrjqrc5bx1}');
EXECUTE many ('{}');
EXPLAIN (COSTS OFF) DELETE FROM shown WHERE public_id = 'ord_hmkbvb53j3j0cn';
UPDATE shown SET item = 'tea' WHERE public_id = 'ord_hmkbvb53j3j0cn' RETURNING *;

-- Row security still hides rows, and rights on the prefix and on the functions still count.
CREATE ROLE regress_api;
GRANT SELECT ON shown, orders TO regress_api;
ALTER VIEW shown SET (security_invoker);
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY tea_only ON orders USING (item = 'tea');
SET ROLE regress_api;
EXECUTE one ('ord_hmkbvb53j3j0cn');
RESET ROLE;
SELECT segid_grant('ord', 'regress_api');
SET ROLE regress_api;
EXPLAIN (COSTS OFF) EXECUTE one ('');
EXECUTE many ('{ord_hmkbvb53j3j0cn,ord_fs6htrjqrc5bx1}');
RESET ROLE;
REVOKE EXECUTE ON FUNCTION segid_parse FROM PUBLIC;
SET ROLE regress_api;
EXECUTE one ('ord_hmkbvb53j3j0cn');
SELECT segid.public_inverse('ord', 'ord_hmkbvb53j3j0cn');
SELECT segid.public_inverses('ord', '{ord_hmkbvb53j3j0cn}');
RESET ROLE;
GRANT EXECUTE ON FUNCTION segid_parse TO PUBLIC;
REVOKE EXECUTE ON FUNCTION segid_public FROM PUBLIC;
SET ROLE regress_api;
EXECUTE one ('ord_hmkbvb53j3j0cn');
RESET ROLE;
GRANT EXECUTE ON FUNCTION segid_public TO PUBLIC;

-- A prefix that a stored expression names is dropped only by force.
SELECT pg_temp.refusal($$SELECT segid_drop('ord')$$);
DROP VIEW united;
CREATE FUNCTION drop_beside(definition text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE definition;
	PERFORM segid_drop('cus');
	RAISE 'dropped';
EXCEPTION WHEN dependent_objects_still_exist OR raise_exception THEN
	RETURN SQLERRM;
END
$$;
SELECT drop_beside(definition) FROM unnest(ARRAY[
	$$CREATE VIEW v AS WITH w AS (SELECT (SELECT segid_public(id => 1, prefix => 'cus'))) TABLE w$$,
	$$CREATE MATERIALIZED VIEW v AS SELECT FROM segid_parse('cus'::varchar, '')$$,
	$$CREATE TABLE t (p text DEFAULT segid_public('cus', 1))$$,
	$$CREATE TABLE t (p text CHECK (segid_parse('cus', p) > 0))$$,
	$$CREATE DOMAIN d text DEFAULT segid_public('cus', 1)$$,
	$$CREATE VIEW v AS SELECT segid_public('cus'::name, 1)$$,
	$$CREATE POLICY p ON orders WITH CHECK (id = segid_parse('cus', item))$$,
	$$CREATE FUNCTION f(id bigint) RETURNS text BEGIN ATOMIC SELECT segid_public('cus', id); END$$,
	$$CREATE RULE r AS ON DELETE TO orders WHERE old.item = segid_public('cus', 1) DO INSTEAD NOTHING$$,
	$$CREATE RULE r AS ON DELETE TO orders DO ALSO (NOTIFY cus; SELECT segid_public('ord', 1))$$,
	$$CREATE VIEW v AS SELECT segid_parse('ord', 'cus')$$]) definition;
SELECT segid_drop('ord', force => true), segid_drop('cus');

SET client_min_messages = warning;
DROP SCHEMA stored CASCADE;
DROP TABLE orders, lines, parts CASCADE;
DROP FUNCTION compare, drop_beside;
DROP ROLE regress_api;
SELECT segid_forget('ord'), segid_forget('cus');
GRANT SELECT ON segid.prefix_keys TO PUBLIC;
