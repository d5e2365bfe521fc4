-- Adoption never starts silently inside a used range, and health sees every place that an ID must fit.
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
CREATE VIEW problems AS SELECT tag, code, problem, advice FROM segid.health WHERE tag LIKE 'e\_%';

-- An application fills the key from a sequence of its own, 50 at a time.
CREATE SEQUENCE e_pool INCREMENT 50;
CREATE TABLE e_pooled (id bigint PRIMARY KEY);
INSERT INTO e_pooled SELECT nextval('e_pool');
SELECT segid_adopt('e_pooled', 'id');
DROP SEQUENCE e_pool;

-- A key is widened, and a foreign key's column is not.
CREATE TABLE e_parent (id serial PRIMARY KEY);
CREATE TABLE e_child (parent integer UNIQUE REFERENCES e_parent);
CREATE TABLE e_grandchild (child integer REFERENCES e_child (parent));
SELECT setval('e_parent_id_seq', 2100000000), segid_adopt('e_parent', 'id');
SELECT * FROM problems;
SELECT advice FROM problems \gexec
SELECT * FROM problems;
ALTER TABLE e_child ALTER parent TYPE bigint;
SELECT * FROM problems;
ALTER TABLE e_grandchild ALTER child TYPE bigint;
SELECT * FROM problems;

-- A column is widened, and its tag is not.
CREATE TABLE e_widened (id serial);
SELECT segid_adopt('e_widened', 'id');
ALTER TABLE e_widened ALTER id TYPE bigint;
SELECT * FROM problems;
DROP TABLE e_widened;
CREATE TABLE e_widened (id bigserial);
SELECT segid_adopt('e_widened', 'id');
SELECT advice FROM problems \gexec
SELECT * FROM problems;

-- A snowflake tag's IDs do not fit an integer.
SELECT segid_create_snowflake('e_flake', node_bits => 0);
CREATE TABLE e_events (id bigint PRIMARY KEY DEFAULT segid_next('e_flake'));
CREATE TABLE e_notes (event integer REFERENCES e_events);
SELECT tag, code, problem FROM problems;
DROP TABLE e_notes;

-- A clone gets a tag of its own. One that has rows starts above the old tag.
INSERT INTO e_widened SELECT FROM generate_series(1, 5);
CREATE TABLE e_empty (LIKE e_widened INCLUDING ALL);
CREATE TABLE e_used (LIKE e_widened INCLUDING ALL);
INSERT INTO e_used SELECT FROM generate_series(1, 5);
DELETE FROM e_used WHERE id > 7;
SELECT segid_adopt('e_empty', 'id', 'e_empty_id');
SELECT segid_adopt('e_used', 'id', 'e_used_id');
INSERT INTO e_empty DEFAULT VALUES RETURNING id;
INSERT INTO e_used DEFAULT VALUES RETURNING id;
INSERT INTO e_widened DEFAULT VALUES RETURNING id;

-- A serial comes back as it was, with its grants.
CREATE ROLE regress_writer;
CREATE TABLE "E serial" ("Id" serial PRIMARY KEY);
GRANT INSERT, SELECT ON "E serial" TO regress_writer;
GRANT USAGE ON SEQUENCE "E serial_Id_seq" TO regress_writer;
SELECT segid_adopt('"E serial"', 'Id', 'e_serial');
SELECT segid_release('"E serial"', 'Id', 'rowid');
SELECT segid_release('"E serial"', 'Id', ' Serial ');
SELECT pg_get_serial_sequence('"E serial"', 'Id'), pg_get_expr(adbin, adrelid), seqtypid::regtype, seqmax
FROM pg_attrdef, pg_sequence WHERE adrelid = '"E serial"'::regclass AND seqrelid = '"E serial_Id_seq"'::regclass;
SET ROLE regress_writer;
INSERT INTO "E serial" DEFAULT VALUES RETURNING *;
RESET ROLE;

-- A partition that is added after a release gets IDs, on every server version.
CREATE TABLE e_parted (id bigserial, k integer) PARTITION BY LIST (k);
SELECT segid_adopt('e_parted', 'id');
SELECT segid_release('e_parted', 'id');
CREATE TABLE e_parted_1 PARTITION OF e_parted FOR VALUES IN (1);
INSERT INTO e_parted_1 (k) VALUES (1) RETURNING id;

-- Other generators' habits.
SELECT segid_create_snowflake('e_twitter', epoch => 1288834974657), segid_create_snowflake('e_dated', '2020-01-01 00:00+00');
SELECT tag, extract(epoch FROM epoch) FROM segid.tags WHERE tag IN ('e_twitter', 'e_dated') ORDER BY 1;
CREATE TABLE e_cosid (name varchar(100), last_max_id bigint, last_fetch_time bigint);
INSERT INTO e_cosid VALUES ('e_cosid.order', 4200, 1700000000);
SELECT * FROM segid_import('e_cosid');
SELECT segid_next('e_cosid.order');

DROP VIEW problems;
DROP TABLE e_pooled, e_parent, e_child, e_grandchild, e_widened, e_events, e_empty, e_used, "E serial", e_parted, e_cosid;
DROP ROLE regress_writer;
SELECT count(segid_drop(tag)) FROM segid.tags WHERE tag LIKE 'e\_%';
SELECT count(segid_forget(tag)) FROM segid.marks WHERE tag LIKE 'e\_%';
