# With a guard, the horizon waits for a row whatever its ID came from, or the row is refused.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => 'autovacuum = off');
my ($s, $other) = map { session($node) } 1, 2;
$s->query('SET client_min_messages = warning');

sub horizon
{
	my ($name) = @_;
	return $s->query("SELECT segid_horizon('$name')");
}

sub too_old
{
	my ($sql, $name) = @_;
	return fails_with($s, $sql, '40001', qr/too old.*Retry/s, $name);
}

sub guarded
{
	my ($name) = @_;
	return $s->query("SELECT guarded FROM segid.horizons WHERE name = '$name'");
}

$s->query(q{SELECT segid_create('e'); CREATE TABLE events (id bigint PRIMARY KEY DEFAULT segid_next('e'), k integer);
	SELECT segid_guard('events', 'id', grace => '1 hour')});
is($s->query(q{SELECT segid_next('e')}), 1, 'an ID is drawn early');
$s->query(q{SELECT segid_reserve('e', 3)});
$s->query('INSERT INTO events DEFAULT VALUES');
is(horizon('e') . guarded('e'), '0t', 'the horizon waits for it');
$other->query('BEGIN; INSERT INTO events VALUES (2)');
$s->query(q{INSERT INTO events VALUES (1)});
$other->query(q{PREPARE TRANSACTION 'p'});
$other->query(q{COMMIT PREPARED 'p'});
$s->query(q{SELECT segid_guard('events', 'id', grace => '50 ms')});
$other->query('BEGIN; INSERT INTO events VALUES (4); INSERT INTO events VALUES (3)');
is($s->query(q{SELECT segid_wait('e', 0)}), 2, 'after the grace, it stays below the lowest row of an open transaction');
my $old = session($node);
$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$other->query('COMMIT');
is($old->query(q{SELECT segid_horizon('e'); COMMIT}) . horizon('e'), '25', 'until a snapshot sees the commit');

$s->query(q{SELECT segid_next('e')});
$s->query('BEGIN');
poll_sql($s, q{SELECT segid_horizon('e')}, 6);
$s->query('COMMIT');
too_old('INSERT INTO events VALUES (6)', 'a row that comes after the grace is refused');
too_old('INSERT INTO events VALUES (1000), (6)', 'also after a newer one');
too_old(q{COPY events (id) FROM PROGRAM 'echo 6'}, 'in COPY');
too_old('MERGE INTO events USING (SELECT) s ON false WHEN NOT MATCHED THEN INSERT VALUES (6)', 'in MERGE');
too_old('UPDATE events SET id = 6 WHERE id = 1', 'and in UPDATE');
$s->query(q{CREATE FUNCTION renumber() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := 6; RETURN NEW; END';
	CREATE TRIGGER zz BEFORE INSERT OR UPDATE ON events FOR EACH ROW EXECUTE FUNCTION renumber()});
too_old($_, "a trigger cannot slip it in: $_") for 'INSERT INTO events VALUES (1000)', 'UPDATE events SET k = 1 WHERE id = 1';
$s->query('DROP TRIGGER zz ON events');
is($s->query(q{INSERT INTO events VALUES (1) ON CONFLICT (id) DO UPDATE SET k = 7, id = excluded.id RETURNING k;
	INSERT INTO events VALUES (2) ON CONFLICT DO NOTHING; UPDATE events SET id = id WHERE id = 3 RETURNING id}),
	"7\n3", 'a row that an upsert or an update finds is not new');
$other->query('BEGIN; SAVEPOINT a');
$other->try_query('INSERT INTO events VALUES (-5)');
$other->query('ROLLBACK TO a; INSERT INTO events VALUES (8)');
$s->query('INSERT INTO events DEFAULT VALUES; SELECT segid_advance(\'e\', 20)');
is(horizon('e'), 7, 'an ID that was typed ahead holds the horizon, and a refused one does not');
$other->query('COMMIT');

$s->query(q{CREATE TEMP TABLE staging (LIKE events INCLUDING DEFAULTS); CREATE TABLE second (LIKE events INCLUDING DEFAULTS)});
fails_with($s, q{SELECT segid_horizon('e')}, '55000', qr/second[.]id/, 'every column needs its guard');
$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
mends($s, 'horizon_refused|critical|e', qr/every column/, 'a second table');
$s->query(q{SELECT segid_guard('second', 'id', grace => '0'); SELECT segid_wait('e', 19)});
is($old->query(q{SELECT segid_horizon('e'); COMMIT}), 0, 'a snapshot from before a guard has no horizon');
$s->query('DROP TABLE second, staging; CREATE TABLE child () INHERITS (events); ALTER TABLE child ALTER id DROP DEFAULT');
too_old('INSERT INTO child VALUES (6)', 'a new child table gets the guard');
$s->query('CREATE TABLE heir (LIKE child); CREATE TABLE grandchild () INHERITS (heir); INSERT INTO grandchild VALUES (6)');
fails_with($s, 'ALTER TABLE heir INHERIT child', '55000', qr/"heir".*ID 6/, 'a table cannot bring an old row in with INHERIT');
$s->query('TRUNCATE heir; ALTER TABLE heir INHERIT child');
too_old('INSERT INTO grandchild VALUES (6)', 'without it, it gets the guard, and so do its children');

$s->query(q{SELECT segid_create('tight'); CREATE TABLE tight (id bigint DEFAULT segid_next('tight')); SELECT segid_guard('tight', 'id');
	CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing; ALTER TABLE tight DISABLE TRIGGER USER});
fails_with($s, q{SELECT segid_horizon('tight')}, '55000', qr/tight[.]id.*disabled/, 'a disabled guard is refused though no ID is loose');
$s->query(q{ALTER TABLE tight ENABLE TRIGGER USER; CREATE FOREIGN TABLE far () INHERITS (tight) SERVER nowhere});
fails_with($s, q{SELECT segid_horizon('tight')}, '55000', qr/far[.]id.*foreign/, 'so is one with a foreign child');
$s->query(q{DROP TABLE tight, child CASCADE; SELECT segid_drop('tight')});

$s->query(q{CREATE TABLE parts (id integer GENERATED BY DEFAULT AS IDENTITY, k integer) PARTITION BY LIST (k);
	CREATE TABLE part1 PARTITION OF parts FOR VALUES IN (1); SELECT segid_guard('parts', 'id', grace => '1 hour');
	CREATE TABLE part2 (k integer, id integer NOT NULL); ALTER TABLE parts ATTACH PARTITION part2 FOR VALUES IN (2)});
$s->query(q{SELECT nextval('parts_id_seq')});
$s->query('INSERT INTO parts (k) VALUES (1), (2)');
is(horizon('parts_id_seq') . guarded('parts_id_seq'), '0t', 'a sequence that segid does not serve gets its grace');
$s->query(q{INSERT INTO parts VALUES (1, 2); SELECT segid_guard('parts', 'id', grace => '0')});
is(horizon('parts_id_seq'), 3, 'and then passes');
too_old('INSERT INTO part2 VALUES (2, 2)', 'a later partition is covered');
is($s->query('WITH moved AS (UPDATE parts SET k = 3 - k RETURNING id) SELECT count(*) FROM moved'), 3, 'rows may move between partitions');
too_old('UPDATE parts SET k = 3 - k, id = 0 WHERE id = 1', 'but not to another old ID');
too_old('DELETE FROM parts WHERE id = 1; INSERT INTO parts VALUES (1, 1)', 'and a row that is deleted and stored again is new');

my $ATTACH = 'ALTER TABLE parts ATTACH PARTITION part3 FOR VALUES IN (3)';
$s->query('CREATE TABLE part3 (k integer, id integer NOT NULL)');
$other->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$s->query('INSERT INTO part3 VALUES (3, 3), (3, 4)');
fails_with($other, $ATTACH, '55000', qr/"part3".*ID 3/, 'a partition cannot bring an old row, also one that the snapshot does not see');
$other->query('ROLLBACK');
my ($remedy) = $s->try_query("SET session_replication_role = replica; $ATTACH")->{stderr} =~ /HINT:.*?(BEGIN;.*COMMIT;)/;
$s->query('RESET session_replication_role');
is($s->query($remedy =~ s/[.][.][.]/$ATTACH;/r . 'SELECT count(*) FROM parts WHERE k = 3') + 0, 2, 'unless it follows the hint');
$s->query('ALTER TABLE parts DETACH PARTITION part3; DELETE FROM part3 WHERE id = 3');
$other->query("BEGIN; $ATTACH");
$s->query(q{SELECT nextval('parts_id_seq')});
is(horizon('parts_id_seq'), 3, 'a newer row that it brings holds the horizon');
$other->query('COMMIT');
is(horizon('parts_id_seq'), 4, 'until the commit');

# A query that waits for the default partition has listed the partitions already.
$s->query(q{CREATE TABLE days (id bigserial, k integer) PARTITION BY LIST (k); CREATE TABLE rest PARTITION OF days DEFAULT;
	SELECT segid_guard('days', 'id', grace => '0')});
my $DAYS = q{SELECT segid_horizon('days_id_seq'), (SELECT max(id) FROM days)};
for my $day (1 .. 3)
{
	my $reader = $day == 1 ? $s : session($node);

	$s->query("CREATE TABLE day$day (LIKE days); INSERT INTO day$day VALUES (nextval('days_id_seq'), $day)");
	$other->query('BEGIN; LOCK rest');
	$reader->start($DAYS);
	poll_wait($old, $reader, 'Lock');
	is($other->try_query("ALTER TABLE days ATTACH PARTITION day$day FOR VALUES IN ($day)")->{stderr}, '', 'ATTACH does not deadlock with a reader');
	$other->query($_) for $day == 3 ? (q{PREPARE TRANSACTION 'day'}, q{COMMIT PREPARED 'day'}) : 'COMMIT';
	like($reader->finish->{stdout}, qr/^0[|]/, "whose horizon stays below the partition that its plan lacks ($day)");
	is(session($node)->query($DAYS), "$day|$day", 'a later first poll has it');
}

# The lock that a prepared transaction keeps here covers the instant of any commit.
$other->query(q{CREATE TABLE day4 (LIKE days); BEGIN; ALTER TABLE days ATTACH PARTITION day4 FOR VALUES IN (4); PREPARE TRANSACTION 'day'});
is(horizon('days_id_seq'), 0, 'there is no horizon while an ATTACH commits');
$other->query(q{COMMIT PREPARED 'day'});
is(horizon('days_id_seq'), 3, 'but there is afterwards');
$s->query('DROP TABLE days');

# A new partition waits for no reader, whose plan may then lack it.
$s->query(q{TRUNCATE part3; ALTER TABLE parts DETACH PARTITION part3;
	PREPARE poll AS SELECT segid_horizon('parts_id_seq'), (SELECT max(id) FROM parts); BEGIN; EXECUTE poll});
$other->query("SET lock_timeout = '1 min'; $ATTACH; INSERT INTO parts (k) VALUES (3)");
my ($horizon, $highest) = split /[|]/, $s->query('EXECUTE poll');
cmp_ok($horizon, '<=', $highest, 'the horizon does not pass the row of a partition that the plan lacks');
is($s->query('EXECUTE poll; EXECUTE poll; COMMIT') =~ s/.*\n//r, '5|5', 'and soon catches up');
$s->query('DROP TABLE part3; CREATE FOREIGN TABLE far PARTITION OF parts DEFAULT SERVER nowhere');
fails_with($_, q{SELECT segid_horizon('parts_id_seq')}, '55000', qr/far[.]id.*foreign/, 'a foreign partition is refused') for $s, session($node);
like($s->query('SELECT problem FROM segid.health'), qr/far[.]id.*foreign/, 'and health says so');
$s->query('DROP FOREIGN TABLE far');

$s->query('ALTER TABLE part2 DISABLE TRIGGER USER');
fails_with($_, q{SELECT segid_horizon('parts_id_seq')}, '55000', qr/part2.*disabled/, 'a disabled trigger of one partition is noticed')
  for $s, session($node);
mends($s, 'guard_bypassed|warning|public.parts_id_seq', qr/disabled/, 'a disabled trigger');
$s->query('CREATE ROLE loader; ALTER ROLE loader SET session_replication_role = replica');
mends($s, "guard_bypassed|warning|e\nguard_bypassed|warning|public.parts_id_seq", qr/replica/, 'replica mode');

my $RESTART = 'TRUNCATE parts RESTART IDENTITY';
fails_with($s, $_, '55000', qr/cannot set.*back.*consumers/s, "a polled sequence refuses $_")
  for $RESTART, 'ALTER SEQUENCE parts_id_seq RESTART 5', 'ALTER TABLE parts ALTER id RESTART';
is($s->query('ALTER SEQUENCE parts_id_seq RESTART 6; TRUNCATE parts; INSERT INTO parts (k) VALUES (1) RETURNING id'), 6, 'but may go on, and be emptied');
my $START_OVER = qq{SELECT segid_unguard('parts', 'id'); $RESTART; SELECT segid_guard('parts', 'id', grace => '0')};
for my $undone ("BEGIN; $START_OVER; ROLLBACK", "BEGIN; SAVEPOINT a; $START_OVER; ROLLBACK TO a; COMMIT")
{
	$s->query($undone);
	too_old('INSERT INTO parts VALUES (2, 1)', 'a new start that is rolled back lets no old ID in');
}
$s->query(q{SELECT segid_unguard('parts', 'id')});
is($s->query(q{SELECT count(*) FROM pg_trigger WHERE tgrelid::regclass::text LIKE 'part%'}), 0, 'segid_unguard leaves no trigger');
$s->query(qq{$RESTART; SELECT segid_guard('parts', 'id', grace => '0')});
is($s->query('INSERT INTO parts (k) VALUES (1) RETURNING id'), 1, 'and a new guard lets the sequence start over');
is($s->query("$RESTART; INSERT INTO parts (k) VALUES (1), (1) RETURNING id"), "1\n2", 'one with no consumer may restart at any time');

$s->query(q{CREATE UNLOGGED TABLE brief (id bigserial)});
fails_with($s, q{SELECT segid_guard('brief', 'id')}, '55000', qr/unlogged/, 'a sequence that a crash would set back gets no guard');
$s->query(q{ALTER SEQUENCE brief_id_seq SET LOGGED; SELECT segid_guard('brief', 'id'); ALTER SEQUENCE brief_id_seq SET UNLOGGED});
fails_with($s, q{SELECT segid_horizon('brief_id_seq')}, '55000', qr/unlogged/, 'and loses its horizon if it had one');
$s->query('DROP TABLE brief');

for my $case ([ 1, 'SELECT nextval($$ahead$$)', 4 ], [ 10, 'SELECT nextval($$ahead$$)', 31 ], [ 1, 'ALTER SEQUENCE ahead RESTART 70', 70 ])
{
	my ($increment, $move, $next) = @$case;

	$s->query(qq{CREATE SEQUENCE ahead INCREMENT $increment; CREATE TABLE behind (id bigint); SELECT segid_guard('behind', 'id', 'ahead', '0');
		SELECT nextval('ahead'), nextval('ahead'); SELECT segid_horizon('ahead')});
	$s->query($move);
	fails_with($s, q{SELECT setval('ahead', 2, false)}, '55000', 'a setval below the horizon is refused');
	is($s->query(q{SELECT nextval('ahead'); DROP TABLE behind; DROP SEQUENCE ahead}), $next, 'and the sequence goes on from where it stood');
}

$s->query(q{CREATE TABLE fixture (id bigserial); SELECT segid_guard('fixture', 'id', grace => '0'); INSERT INTO fixture SELECT FROM generate_series(1, 3);
	SELECT segid_horizon('fixture_id_seq')});
like($s->try_query(q{BEGIN; SELECT setval('fixture_id_seq', 1); ROLLBACK})->{stderr}, qr/WARNING.*set back/, 'a ROLLBACK undoes such a setval');
is($s->query(q{SELECT nextval('fixture_id_seq'); DROP TABLE fixture}), 4, 'before any poll');

# Each is named for where segid sees a setval.
my @SET_BACK = qw(by_poll by_row by_commit);
$s->query("CREATE TABLE $_ (id bigserial); SELECT segid_guard('$_', 'id', grace => '0'); INSERT INTO $_ SELECT FROM generate_series(1, 5);
	SELECT segid_horizon('${_}_id_seq'); DELETE FROM $_") for @SET_BACK;

$s->query(q{CREATE SEQUENCE pooled INCREMENT 50; CREATE TABLE "Odd ""one" ("I d" bigint, note text); CREATE SEQUENCE down INCREMENT -1;
	SELECT segid_guard('"Odd ""one"', 'I d', 'pooled', '1 hour')});
$s->query(q{SELECT segid_nextval('pooled'), segid_nextval('pooled'); INSERT INTO "Odd ""one" VALUES (1)});
is(horizon('pooled'), 0, 'a named sequence with an INCREMENT gets its grace though its transaction wrote');
fails_with($s, "SELECT segid_guard($_->[1])", $_->[0], "segid_guard($_->[1]) is refused")
  for [ '22023', q{'events', 'k'} ], [ '22023', q{'events', 'id', grace => '-1 s'} ], [ '22023', q{'events', 'id', grace => NULL} ],
  [ '22023', q{NULL, 'id'} ], [ '42703', q{'events', 'none'} ], [ '42704', q{'events', 'k', 'none'} ], [ '42809', q{'part1', 'id'} ],
  [ '42804', q{'"Odd ""one"', 'note', 'e'} ], [ '55000', q{'events', 'k', 'down'} ];
fails_with($s, q{SELECT segid_unguard('events', 'k')}, '55000', 'only a guarded column can be unguarded');
$s->query(q{CREATE ROLE stranger; GRANT INSERT ON parts TO stranger; SET ROLE stranger; CREATE TEMP TABLE own (id bigint); INSERT INTO parts (k) VALUES (1)});
fails_with($s, "SELECT $_", '42501', "a stranger may not call $_")
  for q{segid_guard('events', 'id')}, q{segid_unguard('events', 'id')}, q{segid_guard('own', 'id', 'e')}, q{segid_guard('own', 'id', 'pooled')},
  q{segid.admit_row('pooled'::regclass, 1, 'parts'::regclass)};
$s->query(q{RESET ROLE; DROP TABLE own; SELECT segid_guard('parts', 'id', grace => '1 hour')});

$s->query(q{CREATE DATABASE more});
my $more = session($node, db => 'more');
$more->query(q{CREATE EXTENSION segid; SELECT segid_create('slow'); CREATE TABLE slow (id smallint DEFAULT segid_next('slow'));
	SELECT segid_guard('slow', 'id', grace => '0')});
$more->query($_) for q{SELECT segid_horizon('slow')}, q{SELECT segid_guard('slow', 'id', grace => '1 hour')}, (q{SELECT segid_next('slow')}) x 20;
is($more->query(q{SELECT segid_horizon('slow')}), 0, 'IDs keep a grace that no poll has yet seen');

$more->query(q{CREATE TABLE narrow (id smallserial); SELECT segid_guard('narrow', 'id', grace => '3 s');
	SELECT setval('narrow_id_seq', 30000), segid_advance('slow', 30000)});
like($more->query('SELECT string_agg(code, $$ $$ ORDER BY code) FROM segid.health'), qr/running_out sequence_running_out/, 'guarded columns run out');
$more->query($_) for split /\n/, $more->query(q{SELECT advice FROM segid.health WHERE code LIKE '%running_out'});
is($more->query(q{SELECT table_name, atttypid::regtype, grace_seconds, works FROM segid.guarded_columns
	JOIN pg_attribute ON (attrelid, attname) = (table_name, column_name) ORDER BY 3}),
	"narrow|bigint|3|t\nslow|bigint|3600|t", 'the advice widens them and keeps their guards');

$more->query(q{CREATE TABLE whole (LIKE narrow INCLUDING DEFAULTS) PARTITION BY RANGE (id); ALTER TABLE whole ATTACH PARTITION narrow DEFAULT});
is($more->try_query(q{SELECT segid_guard('whole', 'id')})->{stderr}, '', 'a table can be guarded once a guarded one has become its partition');
$more->query('ALTER TABLE whole DETACH PARTITION narrow');
fails_with($more, q{SELECT segid_horizon('narrow_id_seq')}, '55000', qr/narrow[.]id.*default/s, 'the refusal names a detached partition');

# After each event, an ID from before it may have been passed, and a new one cannot have been.
sub still_guards
{
	my ($event, $early, $early_value) = @_;

	is($s->try_query(q{COPY parts (k) FROM PROGRAM 'yes 1 | head -100'})->{stderr}, '', "after $event, new values of a plain sequence are stored");
	too_old("INSERT INTO parts VALUES ($early_value, 1)", 'and old ones are refused');
	my $pooled = $s->query(q{SELECT nextval('pooled')});
	is(session($node)->try_query(qq{INSERT INTO "Odd ""one" VALUES ($pooled - 49)})->{stderr}, '', 'a client that draws first gets no error') if $event ne 'a restore';
	too_old("INSERT INTO events VALUES ($early)", 'an old ID of a tag is refused');
	return is(guarded('e') . guarded('parts_id_seq'), 'tt', 'the view shows the guards');
}

sub set_back
{
	$node->safe_psql('postgres', q{SELECT setval('by_poll_id_seq', 1), setval('by_row_id_seq', 1)});
	fails_with($s, q{SELECT setval('by_commit_id_seq', 1)}, '55000', qr/cannot set.*back/, 'a session that has loaded segid refuses a setval');
	like($s->try_query(q{SELECT segid_horizon('by_poll_id_seq')})->{stderr}, qr/WARNING.*set back/, 'a poll undoes that of any other');
	return too_old('INSERT INTO by_row DEFAULT VALUES', 'and a repeated value is refused');
}

sub stays_ahead
{
	my ($event, $next) = @_;

	fails_with($s, 'ALTER SEQUENCE by_poll_id_seq RESTART', '55000', "after $event, a sequence that may have consumers cannot restart");
	fails_with($s, 'TRUNCATE by_row RESTART IDENTITY', '55000', 'nor with TRUNCATE');
	fails_with($s, q{SELECT setval('by_commit_id_seq', 1)}, '55000', 'nor be set back');
	is($s->query("INSERT INTO $_ DEFAULT VALUES RETURNING id; SELECT segid_horizon('${_}_id_seq')"), "$next\n$next", "$_ is still past its consumers")
	  for @SET_BACK;
	return;
}

my $EARLY = q{SELECT segid_next('e'), nextval('parts_id_seq')};
my @early = split /[|]/, $s->query($EARLY);
set_back();
$node->restart;
$s = session($node);
stays_ahead('a restart', 6);
still_guards('a restart', @early);

@early = split /[|]/, $s->query($EARLY);
$s->query('INSERT INTO events DEFAULT VALUES');
$node->backup('base');
my $standby = from_backup('standby', $node, 'base', has_streaming => 1);
$standby->start;
fails_with($standby, q{SELECT segid_wait('e', 0)}, '25006', 'a standby refuses to wait');
set_back();
$node->stop;
$standby->promote;
$node = $standby;
$s = session($node);
stays_ahead('a failover', 7);
still_guards('a failover', @early);
my $block = $s->query(q{SELECT first_id FROM segid_reserve('e', 10)});
is($s->query("INSERT INTO events VALUES ($block) RETURNING id"), $block, 'a new block is stored');

@early = split /[|]/, $s->query($EARLY);
my $dump = $node->basedir . '/dump';
my $rows = $s->query('SELECT count(*) FROM events');
$s->query('CREATE DATABASE copy');
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'guarded tables are dumped');
$node->command_ok([ 'pg_restore', '--exit-on-error', '-j2', '-d', 'copy', $dump ], 'and restored');
$s = session($node, db => 'copy');
is($s->query('SELECT count(*) FROM events'), $rows, 'with their rows');
still_guards('a restore', @early);

# A restore of the schema and then of the data may load a tag before its rows.
$s->query('CREATE DATABASE staged');
$node->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'staged', @$_, $dump ], "a restore goes in stages: @$_")
  for ['--schema-only'], [qw(--data-only --schema=segid)], [qw(--data-only --exclude-schema=segid)];
fails_with(session($node, db => 'staged'), "INSERT INTO $_", '40001', "and then refuses an old ID in $_")
  for "events VALUES ($early[0])", "parts VALUES ($early[1], 1)", 'by_poll VALUES (2)';

# A parallel restore may come to a partition's rows last, when its table has the guard.
my @partition = ('pg_restore', '--data-only', '--table=part1', '-d', 'copy', $dump);
$s->query('TRUNCATE part1');
$node->command_ok(\@partition, 'a partition is restored after its guard');
$s->query(q{TRUNCATE part1; SELECT segid_guard('parts', 'id', grace => '0')});
$s->query(q{SELECT segid_horizon('parts_id_seq')});
$node->command_fails_like(\@partition, qr/too old/, 'but not below a horizon that a consumer has had');
fails_with(session($node, db => 'copy'), q{SELECT set_config('search_path', '', false); SET check_function_bodies = off; SET row_security = off;
	BEGIN; TRUNCATE public.part1; INSERT INTO public.part1 VALUES (2, 1); COMMIT}, '40001', 'also if the restore has emptied it');
$node->append_conf('postgresql.conf', 'wal_level = logical');
$node->restart;
$node->command_fails_like(\@partition, qr/too old/, 'or the server has restarted since');

# A subscription applies rows in replica mode, however old their IDs.
$s = session($node, db => 'copy');
horizon('e');
$node->safe_psql('postgres', $_) for 'CREATE PUBLICATION events FOR TABLE events', q{SELECT pg_create_logical_replication_slot('events', 'pgoutput')};
$s->query('TRUNCATE events');
$s->query('CREATE SUBSCRIPTION events CONNECTION ' . literal($node->connstr('postgres')) . ' PUBLICATION events WITH (create_slot = false)');
poll_sql($s, 'SELECT count(*) FROM events', $rows);
like(problems($s), qr/^guard_bypassed\|warning\|e$/m, 'a subscription fills a guarded table, and health says so');
fails_with($s, q{SELECT segid_horizon('e')}, '55000', qr/subscription/, 'the subscriber has no horizon');
$s->query('ALTER SUBSCRIPTION events DISABLE');
is($s->try_query(q{SELECT segid_horizon('e')})->{stderr}, '', 'until the subscription ends');

done_testing();
