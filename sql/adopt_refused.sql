-- What segid_adopt refuses, and that a refusal changes nothing.
\set SHOW_CONTEXT never
CREATE SEQUENCE down INCREMENT -1;
CREATE SEQUENCE round MAXVALUE 9 CYCLE;
CREATE SEQUENCE pooled INCREMENT 50;
CREATE TABLE t (
	down bigint DEFAULT nextval('down'), round bigint DEFAULT nextval('round'), pooled bigint DEFAULT nextval('pooled'),
	viewed serial, wrapped serial, full_up smallserial, fine serial,
	words text, fixed integer DEFAULT 7, derived integer GENERATED ALWAYS AS (fixed * 2) STORED, taken bigint DEFAULT segid_next('other'));
CREATE VIEW v AS SELECT last_value FROM t_viewed_seq;
CREATE TABLE wrapper (code text DEFAULT 'W' || nextval('t_wrapped_seq'));
SELECT segid_create('other'), segid_create('small', max_value => 50), segid_create('large', start => 3000000000), segid_create('frozen');
SELECT segid_freeze('frozen');
INSERT INTO t (full_up, fine, taken) VALUES (32767, 50, 1);

CREATE FUNCTION refusal(relation regclass, attribute name, tag text DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	detail text;
BEGIN
	RETURN 'adopted as ' || segid_adopt(relation, attribute, tag);
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
	RETURN SQLSTATE || ' ' || coalesce(nullif(detail, ''), SQLERRM);
END
$$;
\pset format unaligned
\pset tuples_only on
SELECT c, refusal('t', c) FROM unnest('{down,round,pooled,viewed,wrapped,full_up,words,fixed,derived,FINE,ctid,NULL}'::text[]) c;
SELECT refusal(r, 'id') FROM unnest('{v,down,0,NULL}'::regclass[]) r;
SELECT refusal('t', 'fine', tag) FROM unnest(ARRAY['small', 'large', 'frozen', '', ' padded', repeat('x', 256)]) tag;

-- A tag is not advanced on behalf of a column that is then refused.
SELECT setval('t_viewed_seq', 5000);
SELECT refusal('t', 'viewed', 'other'), segid_next('other');

-- A default name that another table has is not shared by accident.
CREATE TABLE a_b (c serial);
CREATE TABLE a (b_c serial);
SELECT refusal('a_b', 'c'), refusal('a', 'b_c');

-- Nor is a missing tag created below another table's IDs.
SELECT segid_drop('a_b_c', force => true);
SELECT refusal('a', 'b_c', 'a_b_c');

-- Where a sequence is in use, the hint must not lead to a tag that starts above the rows alone.
CREATE SEQUENCE legacy;
CREATE TABLE by_hand (exact numeric DEFAULT nextval('legacy'), by_name integer DEFAULT nextval('legacy'::text), plain serial);
SELECT segid_adopt('by_hand', 'exact');
SELECT segid_adopt('by_hand', 'by_name');
SET quote_all_identifiers = on;
SELECT segid_adopt('by_hand', 'plain');
RESET quote_all_identifiers;
DROP TABLE by_hand;
DROP SEQUENCE legacy;

BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT segid_adopt('t', 'fine');
ROLLBACK;

SELECT tag, column_name FROM segid.columns WHERE table_name = 't'::regclass;

-- Only the server's nextval, with no cast but one to the column's type, is a plain default.
CREATE SEQUENCE narrowed;
CREATE TABLE indirect (narrowed bigint DEFAULT nextval('narrowed')::smallint, attached bigserial);
ALTER TABLE indirect ALTER attached SET DEFAULT segid_nextval('indirect_attached_seq');
SELECT segid_adopt('indirect', 'narrowed');
SELECT segid_adopt('indirect', 'attached');
DROP TABLE indirect;
DROP SEQUENCE narrowed;

DROP VIEW v;
DROP TABLE wrapper, t, a_b, a;
DROP SEQUENCE down, round, pooled;
DROP FUNCTION refusal;
SELECT count(segid_drop(tag)) FROM segid.tags \gset
SELECT count(segid_forget(tag)) FROM segid.marks \gset
