-- 1. Set up: no preload, no restart. A tag takes the place of a sequence.
CREATE EXTENSION segid;
SELECT segid_create('order_id');
CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('order_id'), item text);
INSERT INTO orders (item) VALUES ('tea'), ('rice'), ('salt') RETURNING *;
-- 2. Those IDs came from a first, small segment, held in shared memory.
SELECT tag, role, first_id, last_id, remaining FROM segid.segments;
-- 3. A rollback leaves a gap, never a repeat.
BEGIN;
INSERT INTO orders (item) VALUES ('never sold') RETURNING *;
ROLLBACK;
INSERT INTO orders (item) VALUES ('soap') RETURNING *;
-- 4. Load a million rows. The step grows with demand, so a few claims cover them all.
INSERT INTO orders (item) SELECT 'item ' || n FROM generate_series(1, 1000000) n;
SELECT count(*) AS orders, min(id), max(id) FROM orders;
SELECT first_id, last_id, last_id - first_id + 1 AS step, duration_ms FROM segid.claims;
-- 5. What remains in memory, and how long it would last at this rate.
SELECT tag, role, first_id, last_id, remaining FROM segid.segments;
SELECT tag, state, step, current_step, remaining, rate, time_left FROM segid.status;
-- 6. An existing table keeps its sequence, and segid serves it.
CREATE TABLE invoices (id bigserial PRIMARY KEY, tenant integer, number text);
SELECT table_name, column_name, action FROM segid_attach('invoices');
-- 7. Invoice numbers with no gaps, for each tenant and year. A rollback takes none.
SELECT segid_create_counter('invoice', gapless => true, reset => 'year', format => 'INV-{YYYY}-{id:4}'),
    segid_number_column('invoices', 'number', 'invoice', scope_column => 'tenant', at_commit => true);
BEGIN;
INSERT INTO invoices (tenant) VALUES (1);
ROLLBACK;
INSERT INTO invoices (tenant) VALUES (1), (2), (1);
-- 8. Public IDs hide the key, and are read back as people retype them.
SELECT segid_create_prefix('inv');
SELECT *, segid_public('inv', id), segid_parse('inv', upper(segid_public('inv', id))) FROM invoices;
-- 9. Row 5 commits after row 6. A poller that has seen row 4 reads row 6, and so misses row 5 for good.
BEGIN;
INSERT INTO invoices (tenant) VALUES (3);
PREPARE TRANSACTION 'late';
INSERT INTO invoices (tenant) VALUES (4);
SELECT id FROM invoices WHERE id > 4;
-- 10. With the horizon it gets nothing yet, and then both.
SELECT id FROM invoices WHERE id > 4 AND id <= segid_horizon('invoices_id_seq');
COMMIT PREPARED 'late';
SELECT id FROM invoices WHERE id > 4 AND id <= segid_horizon('invoices_id_seq') ORDER BY id;
