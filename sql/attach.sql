-- segid_attach and segid_detach report each column, and refuse what they cannot convert.
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
CREATE SCHEMA shop;
SET search_path = shop, public;
CREATE VIEW defaults AS
SELECT attrelid::regclass, attname, attidentity, pg_get_expr(adbin, adrelid)
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE relnamespace = 'shop'::regnamespace AND relname IN ('orders', 'tickets', 'lines') AND (atthasdef OR attidentity <> '')
ORDER BY relname, attnum;

CREATE SEQUENCE shared;
CREATE SEQUENCE lonely;
CREATE SEQUENCE round CYCLE;
CREATE TABLE orders (id serial PRIMARY KEY, code text DEFAULT 'O-' || nextval('shared'), turn integer DEFAULT nextval('round'));
CREATE TABLE lines (id bigint DEFAULT nextval('shared'), late bigint DEFAULT nextval('lonely'::text));
CREATE TABLE tickets (id integer GENERATED ALWAYS AS IDENTITY, note text);
CREATE FUNCTION last_order() RETURNS bigint LANGUAGE sql AS $$ SELECT currval('orders_id_seq') $$;

SELECT * FROM segid_attach('orders', dry_run => true);
SELECT count(*) FROM defaults WHERE pg_get_expr ~ 'segid';
DROP FUNCTION last_order;
SELECT * FROM segid_attach(schema => 'shop');
SET client_min_messages = warning;
SELECT * FROM segid_attach('tickets', identity => true);
SELECT * FROM defaults;
SELECT sequence, attached, remaining, foreign_draws FROM segid.sequences WHERE sequence::text !~ '[.]';

-- The habits of a serial.
INSERT INTO orders DEFAULT VALUES RETURNING *;
SELECT segid_currval('orders_id_seq'), pg_get_serial_sequence('orders', 'id'), pg_get_serial_sequence('tickets', 'id');
SELECT currval('orders_id_seq');
SELECT setval(pg_get_serial_sequence('orders', 'id'), 500);
INSERT INTO orders DEFAULT VALUES RETURNING id;
TRUNCATE orders RESTART IDENTITY;
INSERT INTO orders DEFAULT VALUES RETURNING id;
SELECT segid_nextval('lonely'), setval('lonely', 10 * g), segid_nextval('lonely') FROM generate_series(3, 1, -1) g;
DO $$
BEGIN
	FOR i IN 1..2000 LOOP
		PERFORM segid_nextval('shared');
	END LOOP;
	ALTER SEQUENCE shared RESTART 7;
	RAISE WARNING 'after a restart in the same command: %', segid_nextval('shared');
END
$$;

-- An identity's column needs no grant on its sequence, and the sequence stays closed to others.
CREATE ROLE regress_clerk;
CREATE ROLE regress_viewer;
GRANT USAGE ON SCHEMA shop TO PUBLIC;
GRANT INSERT ON orders, tickets TO regress_clerk;
CREATE VIEW ticket_desk AS SELECT note FROM tickets;
SET ROLE regress_clerk;
INSERT INTO tickets DEFAULT VALUES;
COPY tickets (note) FROM STDIN;
copied
\.
INSERT INTO orders DEFAULT VALUES;
SELECT segid_nextval('tickets_id_seq');
SELECT segid_nextval('orders_id_seq', 'always');
SELECT action, detail ~ 'belongs to role' FROM segid_detach('tickets');
SET ROLE regress_viewer;
SELECT segid_nextval('tickets_id_seq', 'always');
RESET ROLE;
GRANT INSERT ON ticket_desk TO regress_viewer;
SET ROLE regress_viewer;
INSERT INTO ticket_desk VALUES ('through a view');
RESET ROLE;
SELECT * FROM tickets;

-- Health covers every sequence, attached or not.
CREATE TABLE plain (id smallserial);
SELECT setval('plain_id_seq', 32000);
ALTER TABLE tickets DROP COLUMN note CASCADE, ALTER id TYPE bigint;
SELECT count(nextval('lonely') + segid_nextval('lonely')) FROM generate_series(1, 100);
SELECT * FROM segid.health WHERE tag LIKE 'shop.%';
SELECT advice FROM segid.health WHERE tag LIKE 'shop.%' AND code <> 'mixed_use'
\gexec
SELECT code FROM segid.health WHERE tag LIKE 'shop.%';

SELECT segid_attach('orders_pkey');
SELECT segid_attach('orders', 'shop');
SELECT segid_attach(schema => 'nowhere');
\set VERBOSITY sqlstate
SELECT segid_nextval('orders');
\set VERBOSITY default
SELECT * FROM segid_detach(schema => 'shop');
SELECT * FROM defaults;

RESET search_path;
DROP SCHEMA shop CASCADE;
DROP ROLE regress_clerk, regress_viewer;
