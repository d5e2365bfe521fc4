-- segid_import, from Leaf's table and from tinyid's.
\set SHOW_CONTEXT never
CREATE TABLE leaf_alloc ("BIZ_TAG" varchar(128), "Max_Id" bigint, step integer, description varchar(256), update_time timestamp);
INSERT INTO leaf_alloc VALUES ('order', 2001, 2000, 'Orders'), ('it''s 订单', 1, 20000000, NULL);
SELECT * FROM segid_import('leaf_alloc');
SELECT tag, step, description, segid_next(tag) FROM segid.tags ORDER BY tag;

-- A repeat never lowers a mark, and follows a source that has moved on.
SELECT * FROM segid_import('leaf_alloc');
UPDATE leaf_alloc SET "Max_Id" = CASE "BIZ_TAG" WHEN 'order' THEN 5 ELSE 700 END;
SELECT * FROM segid_import('leaf_alloc');
SELECT tag, segid_next(tag) FROM segid.tags ORDER BY tag;

-- A bad row is named, and neither a tag before it is created nor an old one advanced.
CREATE TABLE loose (biz_tag text, max_id text, step numeric);
CREATE FUNCTION with_row(tag text, max_id text, step numeric) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO loose VALUES ('new', '10', 10), ('order', ' 900000 ', 10.0), (tag, max_id, step);
	PERFORM segid_import('loose');
	RETURN 'imported';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;
SELECT segid_create('z capped', max_value => 100), segid_create('z striped', nodes => 2);
\pset format unaligned
\pset tuples_only on
SELECT with_row(tag, max_id, step) FROM (VALUES
	('z', '-1', 1), ('z', 'ten', 1), ('z', NULL, 1), ('z', '9223372036854775807', 1), ('z', repeat('9', 200000), 1),
	('z', '1', 0), ('z', '1', 1.5), ('z', '1', 1000000001), ('z', '1', NULL),
	(NULL, '33', 1), ('', '1', 1), ('z ', '1', 1), (E'z\n', '1', 1), ('order', '1', 1), ('z capped', '100', 1), ('z striped', '1', 1)
) v (tag, max_id, step);
SELECT segid_next('order'), count(*) FROM segid.marks WHERE tag IN ('new', 'z');
\pset format aligned
\pset tuples_only off

-- tinyid: delta and remainder become this server's stripe.
CREATE TABLE tiny_id_info (id bigint, biz_type char(20), begin_id bigint, max_id bigint, step integer, delta integer, remainder integer, version bigint);
INSERT INTO tiny_id_info VALUES (1, 'plain', 500, 1, 100000, 1, 0), (2, 'odd', 1, 1000, 100000, 2, 1);
SELECT * FROM segid_import('tiny_id_info');
SET segid.node = 0;
SELECT * FROM segid_import('tiny_id_info');
SET segid.node = 1;
SELECT * FROM segid_import('tiny_id_info');
SELECT segid_next('plain'), segid_next('odd') FROM generate_series(1, 2);
SELECT * FROM segid_import('tiny_id_info');
UPDATE tiny_id_info SET remainder = 2;
SELECT * FROM segid_import('tiny_id_info');

-- A dropped tag continues above the greater of its mark and the row.
SELECT segid_drop('order');
CREATE VIEW renamed AS SELECT 'order' AS biz_tag, 800000 AS max_id, 5 AS step;
SELECT * FROM segid_import('renamed');
SELECT segid_next('order');

-- Empty rows are skipped.
CREATE TABLE sparse (biz_tag text, max_id text, step integer, update_time date DEFAULT now());
INSERT INTO sparse VALUES (NULL, NULL, NULL), ('coupon', 4001, 2000), ('', ' ', NULL);
SELECT * FROM segid_import('sparse');
DROP TABLE sparse;

-- Sources of the wrong shape.
ALTER TABLE loose ADD "STEP" integer;
SELECT * FROM segid_import('loose');
SELECT * FROM segid_import('pg_class');
SELECT * FROM segid_import(NULL);

DROP VIEW renamed;
DROP TABLE leaf_alloc, loose, tiny_id_info;
DROP FUNCTION with_row;
SELECT count(segid_drop(tag)) FROM segid.tags \gset
SELECT count(segid_forget(tag)) FROM segid.marks \gset
