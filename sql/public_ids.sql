-- Public IDs: the round trip, parsing what people type, and keeping the key.
\i sql/include/refusal.psql
\set SHOW_CONTEXT never
SELECT has_table_privilege('public', 'segid.prefix_keys', 'SELECT');
SELECT segid_create_prefix('ord', '\x2b7e151628aed2a6abf7158809cf4f3c');
SELECT has_table_privilege('public', 'segid.prefix_keys', 'SELECT');
SELECT segid_create_prefix('cus'), segid_create_prefix('inv'), segid_create_prefix('ord', if_not_exists => true);
SELECT count(DISTINCT key), max(length(key)) FROM segid.prefix_keys;

SELECT segid_public('ord', id) FROM unnest('{0,1,9223372036854775807,NULL}'::bigint[]) id;
SELECT count(DISTINCT p), bool_and(segid_parse('cus', p) = id), bool_and(p ~ '^cus_[0-9a-hjkmnp-tv-z]{14}$'),
	count(segid_parse('inv', p)), count(*) FILTER (WHERE segid_parse('inv', 'inv' || substr(p, 4)) = id)
FROM generate_series(0, 9000000000000000000, 900000000000001) id, segid_public('cus', id) p;
SELECT segid_parse('ord', typed) FROM unnest(ARRAY[
	'ord_hmkbvb53j3j0cn', 'ORD_HMKBVB53J3JOCN', E' \tord_hmkbvb53j3jocn\r\n', U&'\00A0ord_fs6htrjqrc5bxI\200B', 'ord_fs6htrjqrc5bxl']) typed;
SELECT count(*), count(segid_parse('ord', typed)) FROM unnest(ARRAY[
	'', ' ', 'ord_', 'hmkbvb53j3j0cn', 'ord_hmkbvb53j3j0cm', 'ord_mhkbvb53j3j0cn', 'ord_hmkbvb53j3j0cn0', 'ord_hmkbvb 53j3j0cn', 'ord_hmkbvb53j3j0çn',
	'ord-hmkbvb53j3j0cn', repeat('ord_', 1000000), NULL]) typed;

-- A look-up uses the key's index, and a scan can be parallel.
CREATE TABLE orders (id bigint PRIMARY KEY);
INSERT INTO orders SELECT generate_series(0, 9999);
ANALYZE orders;
EXPLAIN (COSTS OFF) SELECT * FROM orders WHERE id = segid_parse('ord', 'ord_hmkbvb53j3j0cn');
CREATE ROLE regress_web;
GRANT SELECT ON orders TO regress_web;
SET ROLE regress_web;
SELECT pg_temp.refusal(command) FROM unnest(ARRAY[
	$$SELECT segid_public('ord', 1)$$, $$SELECT segid_parse('ord', 'x')$$, $$SELECT segid_create_prefix('mine')$$]) command;
RESET ROLE;
SELECT segid_grant('ord', 'regress_web');
SET ROLE regress_web;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
EXPLAIN (COSTS OFF) SELECT count(*) FROM orders WHERE segid_parse('ord', segid_public('ord', id)) = id;
SELECT count(*) FROM orders WHERE segid_parse('ord', segid_public('ord', id)) = id;
SELECT left(pg_temp.refusal('TABLE segid.prefix_keys'), 5);
RESET ROLE;
SELECT segid_revoke('ord', 'regress_web');
SET ROLE regress_web;
SELECT left(pg_temp.refusal($$SELECT segid_public('ord', 1)$$), 5);
RESET ROLE;

SELECT pg_temp.refusal(command) FROM unnest(ARRAY[
	$$SELECT segid_create_prefix('Ord')$$,
	$$SELECT segid_create_prefix('ord_')$$,
	$$SELECT segid_create_prefix(repeat('a', 33))$$,
	$$SELECT segid_create_prefix('new', 'password')$$,
	$$SELECT segid_create_prefix('ord')$$,
	$$SELECT segid_create_prefix('ord', sha256(''), if_not_exists => true)$$,
	$$SELECT segid_public('ord', -1)$$,
	$$SELECT segid_public('ORD', 1)$$,
	$$SELECT segid_number('ord')$$,
	$$UPDATE segid.prefix_keys SET key = sha256(key)$$,
	$$DELETE FROM segid.prefix_keys$$,
	$$TRUNCATE segid.prefix_keys$$,
	$$INSERT INTO segid.prefix_keys VALUES ('ord', sha256(''))$$]) command;

-- The key outlives a drop, and only segid_forget erases it.
SELECT segid_drop('ord');
SELECT left(pg_temp.refusal($$SELECT segid_public('ord', 1)$$), 5);
SELECT segid_create_prefix('ord'), segid_public('ord', 1);
SELECT segid_drop('ord'), segid_forget('ord'), segid_create_prefix('ord'), segid_public('ord', 1) = 'ord_hmkbvb53j3j0cn';

DROP TABLE orders;
DROP ROLE regress_web;
SELECT count(segid_drop(prefix)), count(segid_forget(prefix)) FROM segid.prefixes;
GRANT SELECT ON segid.prefix_keys TO PUBLIC;
