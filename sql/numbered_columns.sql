-- segid_number_column and segid_gaps.
\i sql/include/refusal.psql
\set SHOW_CONTEXT never
SET TimeZone = 'UTC';
SELECT segid_create_counter('invoice', gapless => true, reset => 'year', format => 'INV-{YYYY}-{id:4}');
SELECT segid_create_counter('position', reset => 'day');

-- It starts above the labels that are there, as people have typed them, in each scope and period.
CREATE TABLE invoices (id integer PRIMARY KEY, tenant integer, issued date, number varchar(13), size integer GENERATED ALWAYS AS (length(number)) STORED,
	UNIQUE (tenant, number));
INSERT INTO invoices VALUES (1, 1, '2025-05-05', 'INV-2025-0002'), (2, 1, '2026-01-01', 'inv-2026-7 '), (3, 2, '2026-01-01', 'legacy 99'),
	(4, 1, '2025-05-06', 'INV-2025-02');
SELECT pg_temp.refusal($$SELECT segid_number_column('invoices', 'number', 'invoice', 'tenant', 'issued', at_commit => true)$$);
SELECT segid_number_column('invoices', 'number', 'invoice', scope_columns => '{tenant}', time_column => 'issued', at_commit => true, keep_unreadable => true);
SELECT segid_number_column('invoices', 'number', 'invoice', scope_columns => '{tenant}', time_column => 'issued', at_commit => true, keep_unreadable => true);
SELECT * FROM segid.numbered_columns;
SELECT * FROM segid_gaps('invoices', 'number');

-- Rows get their numbers at the commit, so one that is discarded takes none. Inserting is the only right needed.
CREATE ROLE regress_clerk;
GRANT INSERT ON invoices TO regress_clerk;
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE '% gets % as %', NEW.id, NEW.number, current_user; RETURN NULL; END$$;
CREATE TRIGGER tell AFTER UPDATE OF number ON invoices FOR EACH ROW EXECUTE FUNCTION tell();
SET ROLE regress_clerk;
INSERT INTO invoices VALUES (1, 1, '2025-12-31', NULL), (5, 1, '2025-12-31', '') ON CONFLICT DO NOTHING;
RESET ROLE;
DROP TRIGGER tell ON invoices;
BEGIN;
INSERT INTO invoices SELECT g, 2, '2026-02-02' FROM generate_series(6, 9) g RETURNING id, number;
DELETE FROM invoices WHERE id = 6;
UPDATE invoices SET tenant = 1 WHERE id = 7;
SAVEPOINT a;
INSERT INTO invoices VALUES (10, 2, '2026-02-02');
SET CONSTRAINTS ALL IMMEDIATE;
ROLLBACK TO a;
COMMIT;
COPY invoices (id, tenant, issued, number) FROM STDIN;
11	3	2026-03-03	\N
12	4	2026-03-03	INV-2026-0050
13	4	2026-03-03	\N
\.
-- An ORM saves the blank that it still holds.
UPDATE invoices SET number = NULL, issued = '2026-03-04' WHERE id = 11;
SELECT * FROM invoices WHERE id > 4 ORDER BY id;
SELECT id FROM invoices WHERE (tenant, number) = (4, 'INV-2026-0051');
SELECT pg_temp.refusal(command) FROM unnest(ARRAY[
	$$UPDATE invoices SET number = 'INV-2026-0009' WHERE id = 11$$,
	$$UPDATE invoices SET tenant = 9 WHERE id = 11$$,
	$$INSERT INTO invoices VALUES (20, NULL, '2026-01-01')$$,
	$$INSERT INTO invoices VALUES (20, 1, 'infinity')$$,
	$$SELECT segid_advance_counter('invoice', 9999, 5, '2026-01-01'); INSERT INTO invoices VALUES (20, 5, '2026-01-01'); SET CONSTRAINTS ALL IMMEDIATE$$,
	$$SELECT segid_drop('invoice')$$]) command;
DELETE FROM invoices WHERE id = 13;
SELECT * FROM segid_gaps('invoices', 'number') WHERE scope <> '1';

-- Integers, partitions with columns in another order, renames, and a column that runs out.
CREATE TABLE lines (shop char(3), at timestamptz DEFAULT '2026-05-05 12:00', place smallint NOT NULL DEFAULT 0) PARTITION BY LIST (shop);
CREATE TABLE lines_a PARTITION OF lines FOR VALUES IN ('a');
CREATE TABLE lines_b (place smallint NOT NULL, at timestamptz, shop char(3));
ALTER TABLE lines ATTACH PARTITION lines_b DEFAULT;
INSERT INTO lines VALUES ('a', DEFAULT, 5), ('b', DEFAULT, 32766), ('b', '2026-05-04', 1);
SELECT segid_number_column('lines', 'place', 'position', scope_column => 'shop', time_column => 'at');
ALTER TABLE lines RENAME place TO "Place";
INSERT INTO lines VALUES ('a', DEFAULT), ('b', DEFAULT), ('b', '2026-05-04 23:59'), ('c', DEFAULT) RETURNING shop, "Place";
SELECT pg_temp.refusal($$INSERT INTO lines VALUES ('b')$$);
INSERT INTO lines VALUES ('c', DEFAULT, 70);
SELECT segid_number('position', 'b', '2026-05-05'), segid_number('position', 'c', '2026-05-05');
SELECT * FROM segid_gaps('lines', 'Place') WHERE scope = 'c';
SELECT segid_unnumber_column('lines', 'Place');
INSERT INTO lines VALUES ('a') RETURNING "Place";

CREATE TABLE odd (id serial, n integer NOT NULL, price numeric, doc jsonb, day integer);
SELECT pg_temp.refusal('SELECT ' || call) FROM unnest(ARRAY[
	$$segid_number_column('odd', 'id', 'position')$$,
	$$segid_number_column('odd', 'price', 'position')$$,
	$$segid_number_column('odd', 'n', 'position', 'doc')$$,
	$$segid_number_column('odd', 'n', 'position', time_column => 'day')$$,
	$$segid_number_column('odd', 'n', 'position', 'n')$$,
	$$segid_number_column('odd', 'n', 'position', at_commit => true)$$,
	$$segid_number_column('odd', 'n', 'position', scope_columns => '{day,day}')$$,
	$$segid_number_column('odd', 'n', 'position', scope_columns => '{NULL}')$$,
	$$segid_number_column('odd', 'n', 'position', scope_columns => '{}', when_column => 'day')$$,
	$$segid_number_column('odd', 'n', 'position', scope_columns => '{}', when_column => 'day', when_values => '{x}')$$,
	$$segid_number_column('odd', 'n', 'position', scope_columns => '{}', when_values => '{1}')$$,
	$$segid_number_column('odd', 'n', 'position', scope_columns => '{}', time_zone => 'UTC')$$,
	$$segid_number_rows('odd', 'n')$$,
	$$segid_number_rows('invoices', 'number', 'id; --')$$,
	$$segid_number_column('odd', 'N', 'position')$$,
	$$segid_number_column('odd', 'n', 'nothing')$$,
	$$segid_number_column('lines_a', 'Place', 'position')$$,
	$$segid_number_column('invoices', 'number', 'position')$$,
	$$segid_number_column('odd', 'n', 'position'); SELECT segid_gaps('odd', 'n')$$,
	$$segid_gaps('odd', 'n')$$]) call;

SELECT segid_drop('invoice', force => true);
SELECT tag, code FROM segid.health WHERE tag = 'invoice';
DROP TABLE invoices, lines, odd;
DROP FUNCTION tell;
DROP ROLE regress_clerk;
SELECT segid_drop('position'), segid_forget('position'), segid_forget('invoice');
GRANT SELECT ON segid.counter_numbers TO PUBLIC;
