-- Moving in and out beside old marks, less durable tables and other servers' IDs.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on

-- A sequence that others depend on must outlast a crash and a disconnection.
SELECT segid_create('w');
CREATE TABLE w (id bigint NOT NULL DEFAULT segid_next('w'));
CREATE UNLOGGED TABLE w_unlogged (LIKE w INCLUDING DEFAULTS);
CREATE TEMPORARY TABLE w_temporary (LIKE w INCLUDING DEFAULTS);
SELECT segid_release('w_unlogged', 'id');
DO $$
BEGIN
	PERFORM segid_release('w_temporary', 'id');
EXCEPTION WHEN object_not_in_prerequisite_state THEN
	RAISE NOTICE 'refused';
END
$$;
DROP TABLE w, w_temporary;
SELECT segid_release('w_unlogged', 'id');
SELECT relpersistence FROM pg_class WHERE oid = pg_get_serial_sequence('w_unlogged', 'id')::regclass;
DROP TABLE w_unlogged;

-- A tag that is created over a lower mark raises it.
CREATE TABLE s (id serial);
SELECT segid_adopt('s', 'id');
SELECT segid_release('s', 'id');
INSERT INTO s SELECT FROM generate_series(1, 5000);
SELECT segid_adopt('s', 'id');
CREATE VIEW mark AS SELECT max_id FROM segid.marks WHERE tag = 's_id';
TABLE mark;
SELECT segid_drop('s_id', force => true);
INSERT INTO s VALUES (6000);
SELECT * FROM segid_sync(tag => 's_id');
TABLE mark;
SELECT segid_drop('s_id', force => true);
CREATE TABLE leaf (biz_tag text, max_id bigint, step integer);
INSERT INTO leaf VALUES ('s_id', 7000, 10), ('z', -1, 10);
SELECT * FROM segid_import('leaf');
TABLE mark;
DELETE FROM leaf WHERE biz_tag = 'z';
SELECT * FROM segid_import('leaf');
TABLE mark;

-- Also when the same transaction has released it, and so locks the mark.
BEGIN;
SELECT segid_release('s', 'id');
INSERT INTO s SELECT FROM generate_series(1, 1000);
SELECT segid_adopt('s', 'id');
COMMIT;
TABLE mark;

-- An import and an adoption vouch for nothing, so the warning of a restore stays.
UPDATE segid.marks SET restored = 'restore' WHERE tag = 's_id';
UPDATE leaf SET max_id = 9000;
SELECT * FROM segid_import('leaf');
UPDATE segid.marks SET restored = 'recovery' WHERE tag = 's_id';
CREATE TABLE joins (id bigint);
INSERT INTO joins VALUES (10000);
SELECT segid_adopt('joins', 'id', 's_id');
SELECT restored FROM segid.marks WHERE tag = 's_id';
DROP VIEW mark;
DROP TABLE s, joins, leaf;

-- Rows from another server's range, above max_value or the sequence's MAXVALUE, are passed over.
SELECT segid_create('region', max_value => 999999);
CREATE TABLE region (id bigint PRIMARY KEY DEFAULT segid_next('region'));
INSERT INTO region VALUES (7), (1000000);
SELECT segid_release('region', 'id');
INSERT INTO region DEFAULT VALUES RETURNING id;
SELECT segid_adopt('region', 'id', 'region');
CREATE TABLE joins (id bigint);
INSERT INTO joins VALUES (20), (1000001);
SELECT segid_adopt('joins', 'id', 'region');
INSERT INTO region DEFAULT VALUES RETURNING id;
SELECT max_value FROM segid.tags WHERE tag = 'region';
DROP TABLE region, joins;

-- With no limit to tell them by, there is a warning.
CREATE TABLE offsets (id bigserial);
INSERT INTO offsets VALUES (DEFAULT), (1000000000);
SELECT segid_adopt('offsets', 'id');
ALTER SEQUENCE offsets_id_seq MAXVALUE 999999999;
SELECT segid_next(segid_adopt('offsets', 'id'));
DROP TABLE offsets;

-- Only this server's mark can be advanced from here.
CREATE FOREIGN DATA WRAPPER bare;
CREATE SERVER far FOREIGN DATA WRAPPER bare;
SELECT segid_create('striped', nodes => 2), segid_create('up', upstream => 'far');
CREATE TABLE shards (a bigint, b bigint);
INSERT INTO shards VALUES (50, 60);
SELECT segid_adopt('shards', 'a', 'striped'), segid_adopt('shards', 'b', 'up');
DROP TABLE shards;

SELECT count(segid_drop(tag)) FROM segid.tags \gset
SELECT count(segid_forget(tag)) FROM segid.marks \gset
DROP SERVER far;
DROP FOREIGN DATA WRAPPER bare;
