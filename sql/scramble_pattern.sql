-- The pattern that docs/public-ids.md advises: store the ordered ID, show the scrambled one.
CREATE ROLE regress_shop;

SELECT FROM segid_create('scramble_pattern');
CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('scramble_pattern'), item text);

CREATE SCHEMA private;
CREATE TABLE private.id_keys (name text PRIMARY KEY, key bytea NOT NULL);
INSERT INTO private.id_keys
VALUES ('orders', sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));

CREATE FUNCTION order_public_id(id bigint) RETURNS bigint STABLE SECURITY DEFINER
RETURN segid_scramble(id, (SELECT key FROM private.id_keys WHERE name = 'orders'));

CREATE FUNCTION order_id(public_id bigint) RETURNS bigint STABLE SECURITY DEFINER
RETURN segid_unscramble(public_id, (SELECT key FROM private.id_keys WHERE name = 'orders'));

CREATE VIEW public_orders AS
SELECT segid_scramble(id, (SELECT key FROM private.id_keys WHERE name = 'orders')) AS public_id, item
FROM orders;

REVOKE EXECUTE ON FUNCTION order_public_id, order_id FROM PUBLIC;
GRANT EXECUTE ON FUNCTION order_public_id, order_id TO regress_shop;
GRANT SELECT, INSERT ON orders TO regress_shop;
GRANT SELECT ON public_orders TO regress_shop;
SELECT FROM segid_grant('scramble_pattern', 'regress_shop');

INSERT INTO orders (item) SELECT 'filler' FROM generate_series(1, 2000);
ANALYZE orders;
SELECT encode(key, 'hex') AS key_hex FROM private.id_keys \gset

SET ROLE regress_shop;

-- The application finds a row again by the ID that it showed.
INSERT INTO orders (item) VALUES ('teapot') RETURNING order_public_id(id) AS shown \gset
SELECT item FROM orders WHERE id = order_id(:shown);
SELECT public_id = :shown AS view_agrees FROM public_orders WHERE item = 'teapot';

-- Shown IDs are distinct, and rise about as often as they fall.
SELECT count(DISTINCT public_id) AS ids, count(*) FILTER (WHERE public_id > previous) BETWEEN 800 AND 1200 AS unordered
FROM (SELECT order_public_id(id) AS public_id, lag(order_public_id(id)) OVER (ORDER BY id) AS previous FROM orders) AS s;

-- The look-up uses the primary key.
EXPLAIN (COSTS OFF) SELECT item FROM orders WHERE id = order_id(123456789012);

-- It cannot read the key, from the table, a definition or a plan.
SELECT key FROM private.id_keys;
CREATE FUNCTION pg_temp.plan(query text) RETURNS SETOF text LANGUAGE plpgsql
AS $$ BEGIN RETURN QUERY EXECUTE 'EXPLAIN (ANALYZE, VERBOSE) ' || query; END $$;
SELECT source, bool_or(strpos(body, :'key_hex') > 0) AS shows_key
FROM (SELECT 'default', pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'orders'::regclass
      UNION ALL SELECT 'view', pg_get_viewdef('public_orders')
      UNION ALL SELECT 'functions', pg_get_functiondef(f) FROM unnest('{order_id, order_public_id}'::regproc[]) AS f
      UNION ALL SELECT 'view plan', pg_temp.plan('SELECT * FROM public_orders')
      UNION ALL SELECT 'look-up plan', pg_temp.plan('SELECT order_public_id(id) FROM orders WHERE id = order_id(1)')
      UNION ALL SELECT 'control: a literal key', pg_temp.plan(format('SELECT segid_scramble(id, %L) FROM orders', '\x' || :'key_hex'))
     ) AS s (source, body)
GROUP BY source ORDER BY source COLLATE "C";
DROP FUNCTION pg_temp.plan;

RESET ROLE;
DROP VIEW public_orders;
DROP FUNCTION order_public_id, order_id;
DROP TABLE orders, private.id_keys;
DROP SCHEMA private;
SELECT FROM segid_drop('scramble_pattern');
SELECT FROM segid_forget('scramble_pattern');
DROP ROLE regress_shop;
