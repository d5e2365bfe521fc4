-- The catalog's guards: a mark never goes down or away, and repeated rows merge.
\i sql/include/refusal.psql
SELECT FROM segid_create('g', step => 100, max_step => 100, cache => 'backend');
SELECT FROM segid_grant('g', 'public');
SELECT segid_next('g') FROM generate_series(1, 2);

SELECT pg_temp.refusal($$UPDATE segid.marks SET max_id = 99 WHERE tag = 'g'$$);
SELECT pg_temp.refusal($$UPDATE segid.marks SET tag = 'h' WHERE tag = 'g'$$);
SELECT pg_temp.refusal($$DELETE FROM segid.marks WHERE tag = 'g'$$);
SELECT pg_temp.refusal($$TRUNCATE segid.marks$$);
SET session_replication_role = replica;
SELECT pg_temp.refusal($$UPDATE segid.marks SET max_id = 99 WHERE tag = 'g'$$);
SELECT pg_temp.refusal($$DELETE FROM segid.marks WHERE tag = 'g'$$);
SELECT pg_temp.refusal($$TRUNCATE segid.marks$$);
RESET session_replication_role;
SELECT max_id, segid_next('g') FROM segid.marks WHERE tag = 'g';

-- Any other write ends the buffer and the slices, since rows with those IDs may come with it.
UPDATE segid.marks SET max_id = 1000 WHERE tag = 'g';
SELECT segid_next('g');
INSERT INTO segid.marks (tag, max_id) VALUES ('g', 5);
SELECT segid_next('g') > 1100;
COPY segid.marks (tag, max_id) FROM STDIN;
g	5000
g_loaded	70
g	4000
\.
SELECT segid_next('g');

-- A repeated definition or grant is skipped, and does not lose the rows beside it.
INSERT INTO segid.tags (tag, mode, owner, start, step, max_step, max_value, cache, nodes)
SELECT tag, 'segment', current_user, 1, 7, 7, 9999, 'none', 1 FROM unnest('{g, g_loaded, g_bare}'::text[]) tag;
INSERT INTO segid.grants VALUES ('g', 'public'), ('g_loaded', 'public');
SELECT tag, step, role FROM segid.tags LEFT JOIN segid.grants USING (tag) WHERE tag IN ('g', 'g_loaded') ORDER BY 1;
-- Its mark is from nowhere, and its range is too small to leap.
SELECT pg_temp.refusal($$SELECT segid_next('g_loaded')$$);
SELECT action FROM segid_resume('g_loaded', nothing_lost => true);
SELECT segid_next('g_loaded');

-- A definition with no mark issues nothing until someone vouches for a value.
SELECT pg_temp.refusal($$SELECT segid_next('g_bare')$$);
SELECT state FROM segid.status WHERE tag = 'g_bare';
SELECT FROM segid_advance('g_bare', 300);
SELECT segid_next('g_bare');

-- Edited definitions are checked, and take effect.
SELECT pg_temp.refusal($$UPDATE segid.tags SET step = 0 WHERE tag = 'g'$$);
SELECT pg_temp.refusal($$UPDATE segid.tags SET cache = 'other' WHERE tag = 'g'$$);
SELECT pg_temp.refusal($$INSERT INTO segid.marks (tag, max_id) VALUES ('g_negative', -1)$$);
UPDATE segid.tags SET max_value = 301 WHERE tag = 'g_bare';
SELECT pg_temp.refusal($$SELECT segid_next('g_bare')$$);
DELETE FROM segid.tags WHERE tag = 'g_bare';
SELECT pg_temp.refusal($$SELECT segid_next('g_bare')$$);
SELECT FROM segid_forget('g_bare');
BEGIN;
SELECT segid_next('g_loaded');
SELECT pg_temp.refusal('TRUNCATE segid.' || name) FROM unnest('{tags,grants,nodes}'::text[]) name;
ALTER TABLE segid.tags DISABLE TRIGGER guard_truncate;
TRUNCATE segid.tags;
SELECT pg_temp.refusal($$SELECT segid_next('g_loaded')$$);
ROLLBACK;

-- The guards write with the owner's rights, so no other table may use them.
CREATE TEMP TABLE lookalike (LIKE segid.marks INCLUDING DEFAULTS);
CREATE TRIGGER guard BEFORE INSERT ON lookalike FOR EACH ROW EXECUTE FUNCTION segid.guard_mark();
SELECT pg_temp.refusal($$INSERT INTO lookalike (tag, max_id) VALUES ('g', 9999)$$);

-- All three are logged, have a primary key, and are dumped.
SELECT relname, relpersistence, EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary),
	c.oid IN (SELECT unnest(extconfig) FROM pg_extension WHERE extname = 'segid')
FROM pg_class c WHERE relnamespace = 'segid'::regnamespace AND relname IN ('tags', 'marks', 'grants') ORDER BY 1;

SELECT count(segid_drop(tag)), count(segid_forget(tag)) FROM unnest('{g, g_loaded}'::text[]) tag;
