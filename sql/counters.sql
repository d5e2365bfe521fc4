-- Counters: scopes, periods, rollbacks, bad input and rights.
\i sql/include/refusal.psql
\set SHOW_CONTEXT never
SET TimeZone = 'America/Lima';

-- The first counter closes the counts to everyone else.
SELECT has_table_privilege('public', 'segid.counter_numbers', 'SELECT');
SELECT segid_create_counter('invoice', gapless => true, reset => ' Year', format => 'INV-{YYYY}-{id:6}');
SELECT has_table_privilege('public', 'segid.counter_numbers', 'SELECT');
SELECT segid_create_counter('ticket', start => 100);
SELECT segid_create_counter('ticket', if_not_exists => true);

SELECT c, segid_number(c, 7), segid_number(c, '7'), segid_number(c, 7::smallint), segid_number(c), segid_number(c, ''),
	segid_number(c, 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid), segid_number(c, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11')
FROM unnest('{invoice,ticket}'::text[]) c;
SELECT segid_label('invoice', 'acme', at) FROM unnest('{2025-06-01,2024-12-31 23:59:59+00,2025-01-01 00:00+00,2024-01-01}'::timestamptz[]) at;
SELECT segid_label('ticket');

-- A gapless counter takes its numbers back, and the other kind does not.
PREPARE both_kinds AS SELECT segid_number('invoice', 'undo', '2025-01-02'), segid_number('ticket', 'undo');
BEGIN;
SAVEPOINT a;
EXECUTE both_kinds;
ROLLBACK TO a;
EXECUTE both_kinds;
SAVEPOINT b;
EXECUTE both_kinds;
SAVEPOINT c;
EXECUTE both_kinds;
RELEASE c;
EXECUTE both_kinds;
ROLLBACK TO b;
EXECUTE both_kinds;
SELECT * FROM segid.counters WHERE scope = 'undo' ORDER BY 1;
COMMIT;
BEGIN;
EXECUTE both_kinds;
ROLLBACK;
EXECUTE both_kinds;

-- The next command goes on where a load has stopped.
SELECT min(n), max(n), count(DISTINCT n) FROM (SELECT segid_number('ticket', 'load') FROM generate_series(1, 1500)) drawn (n);
SELECT last_number FROM segid.counters WHERE scope = 'load';
SELECT segid_number('ticket', 'load');
SELECT segid_advance_counter('ticket', 1700, 'load'), segid_advance_counter('ticket', 5, 'load'), segid_advance_counter('invoice', 41, 9, '2020-02-02');
SELECT segid_number('ticket', 'load') > 1700, segid_number('invoice', 9, '2020-12-12');

-- A new counter counts in its own transaction, and goes with it.
BEGIN;
SELECT segid_create_counter('fresh');
SAVEPOINT a;
SELECT segid_number('fresh'), segid_number('fresh');
ROLLBACK TO a;
SELECT segid_number('fresh');
ROLLBACK;
SELECT count(*) FROM segid.counter_numbers WHERE counter = 'fresh';

-- Days of 23 and 25 hours, the repeated hour, and fiscal years.
SELECT segid_create_counter('daily', reset => 'day', time_zone => 'europe/berlin', format => '{YYMMDD}-{id:2}');
SELECT segid_create_counter('hourly', reset => 'hour', time_zone => 'Europe/Berlin', gapless => true, format => '{YYYY}{DDD}T{HH24}.{id}');
SELECT segid_create_counter('fiscal', reset => 'year', year_starts => 4, time_zone => 'Asia/Kolkata', format => 'FY{FY}/{id}');
SELECT count(segid_number('daily', at => at)) FROM unnest('{2026-03-28 23:00+00,2026-10-24 22:00+00}'::timestamptz[]) midnight,
	generate_series(midnight, midnight + '25 hours', '1 hour') at;
SELECT period, last_number FROM segid.counters WHERE counter = 'daily' ORDER BY 1;
SELECT segid_label('hourly', at => at) FROM generate_series(timestamptz '2026-10-24 23:30+00', '2026-10-25 02:30+00', '1 hour') at;
SELECT segid_label('fiscal', at => at) FROM unnest('{2026-03-31 18:29+00,2026-03-31 18:30+00,2027-01-15,2025-04-02}'::timestamptz[]) at;
SELECT period, last_number FROM segid.counters WHERE counter = 'fiscal' ORDER BY 1;

SELECT pg_temp.refusal('SELECT ' || call) FROM unnest(ARRAY[
	$$segid_create_counter('x', reset => 'day', format => '{YYYY}{MM}-{id}')$$,
	$$segid_create_counter('x', reset => 'year', year_starts => 4, format => '{YYYY}-{id}')$$,
	$$segid_create_counter('x', format => 'no number')$$,
	$$segid_create_counter('x', reset => 'decade')$$,
	$$segid_create_counter('x', time_zone => 'UTC+8')$$,
	$$segid_create_counter('x', year_starts => 13)$$,
	$$segid_create_counter('x', start => 0)$$,
	$$segid_create_counter('x ')$$,
	$$segid_create_counter('ticket')$$,
	$$segid_create('ticket')$$,
	$$segid_create_prefix('ticket')$$,
	$$segid_number('Ticket')$$,
	$$segid_number(NULL)$$,
	$$segid_number('ticket', NULL::text)$$,
	$$segid_number('ticket', repeat('x', 256))$$,
	$$segid_number('ticket', at => 'infinity')$$,
	$$segid_number('ticket', at => NULL)$$,
	$$segid_advance_counter('ticket', -1)$$,
	$$segid_next('ticket')$$,
	$$segid_forget('ticket')$$]) call;
SELECT DISTINCT pg_temp.refusal('SELECT ' || call) FROM unnest(ARRAY[
	$$segid_leap('ticket')$$, $$segid_advance('ticket', 1)$$, $$segid_horizon('ticket')$$,
	$$segid_reserve('ticket', 2)$$, $$segid_alter('ticket', step => 5)$$]) call;
SELECT pg_temp.refusal(command) FROM unnest(ARRAY[
	'UPDATE segid.counter_numbers SET last_number = 1', $$UPDATE segid.counter_numbers SET scope = scope || 'x'$$,
	'DELETE FROM segid.counter_numbers', 'TRUNCATE segid.counter_numbers', 'TRUNCATE segid.counter_definitions']) command;
SELECT segid_number('ticket');

SELECT segid_advance_counter(c, 9223372036854775806, 'end'), segid_number(c, 'end') FROM unnest('{ticket,invoice}'::text[]) c;
SELECT split_part(pg_temp.refusal(format('SELECT segid_number(%L, %L)', c, 'end')), ',', 1) FROM unnest('{ticket,invoice}'::text[]) c;

-- A grantee draws, and sees nobody's volume.
CREATE ROLE regress_tenant;
SET ROLE regress_tenant;
SELECT pg_temp.refusal($$SELECT segid_number('ticket')$$);
SELECT pg_temp.refusal($$SELECT segid_create_counter('mine')$$);
RESET ROLE;
SELECT segid_grant('ticket', 'regress_tenant');
SET ROLE regress_tenant;
SELECT segid_number('ticket'), (SELECT count(*) FROM segid.counters);
SELECT left(pg_temp.refusal(command), 5) FROM unnest(ARRAY[
	'TABLE segid.counter_numbers', $$SELECT segid_advance_counter('ticket', 999)$$, $$SELECT segid_drop('ticket')$$,
	$$SELECT segid.keep_secret('segid.prefix_keys')$$]) command;
RESET ROLE;
SELECT segid_revoke('ticket', 'regress_tenant'), segid_alter('fiscal', owner => 'regress_tenant');
SET ROLE regress_tenant;
SELECT left(pg_temp.refusal($$SELECT segid_number('ticket')$$), 5);
SELECT DISTINCT counter FROM segid.counters;
RESET ROLE;
DROP ROLE regress_tenant;
SELECT tag, code FROM segid.health WHERE tag = 'fiscal';

-- A dropped counter keeps its counts, until they are forgotten.
SELECT segid_drop('ticket');
SELECT pg_temp.refusal($$SELECT segid_create_counter('ticket', reset => 'day')$$);
SELECT segid_create_counter('ticket');
SELECT segid_number('ticket');
BEGIN;
SELECT segid_number('invoice', 'undo', '2025-01-02');
SELECT segid_drop('invoice'), segid_forget('invoice'), segid_create_counter('invoice', gapless => true, reset => 'year');
SELECT segid_number('invoice', 'undo', '2025-01-02');
COMMIT;
SELECT * FROM segid.counters WHERE counter = 'invoice';

SELECT count(segid_drop(counter)), count(segid_forget(counter)) FROM segid.counter_definitions;
GRANT SELECT ON segid.counter_numbers TO PUBLIC;
