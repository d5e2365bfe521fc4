# The views are exact, fit a terminal, and answer for any role, on a standby and while the worker is stuck.

use strict;
use warnings;
use List::Util qw(max);
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $TERMINAL_COLUMNS = 120;
my $EVERYTHING = join ';', (map { "SELECT * FROM segid.$_" } qw(status segments stats claims columns health)), 'SELECT segid_metrics()';

my $node = new_node('main', conf => 'segid.node = 2');
my $s = session($node);
my $other = session($node);

$s->query('CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE ROLE anyone LOGIN');
my $watcher = session($node, user => 'watcher');

sub issued
{
	my ($tag) = @_;
	return $watcher->query("SELECT issued FROM segid.stats WHERE tag = '$tag'");
}

sub segments
{
	my ($tag) = @_;
	return $watcher->query("SELECT role, pid, first_id, last_id, remaining FROM segid.segments WHERE tag = '$tag'");
}

my %kinds = (
	statement => q{segid_create('statement', step => 7)},
	backend => q{segid_create('backend', cache => 'backend')},
	none => q{segid_create('none', cache => 'none')},
	striped => q{segid_create('striped', nodes => 5, step => 7)},
	snowflake => q{segid_create_snowflake('snowflake')});
for my $tag (sort keys %kinds)
{
	my $draw = "SELECT count(segid_next('$tag')) FROM generate_series";

	$s->query("BEGIN; SELECT $kinds{$tag}; $draw(1, 5); COMMIT; $draw(1, 1000); BEGIN; $draw(1, 20); ROLLBACK");
	$s->try_query("SELECT segid_next('$tag') + 0 / (50 - n) FROM generate_series(1, 100) n");
	$s->query("CREATE TABLE $tag\_rows (id bigint DEFAULT segid_next('$tag'), n integer);
		COPY $tag\_rows (n) FROM PROGRAM 'seq 300'");
	$other->query("BEGIN; $draw(1, 4000)");
	is(issued($tag), 5 + 1000 + 20 + 50 + 300 + 4000, "$tag: issued counts a migration, a rollback, an error, COPY and an open transaction");
	$other->query('COMMIT');
}
$s->query(q{SELECT segid_reserve('statement', 10000)});
is(issued('statement'), 15375, 'and a reserved block');

# One tag from its first claim on.
$s->query(q{SELECT segid_create('order_id', start => 48000001, max_step => 1000, max_value => 48010000)});
my $status = q{SELECT mode, state, max_id, step, current_step, remaining, next_ready, used_percent FROM segid.status WHERE tag = 'order_id'};
is($watcher->query($status), 'segment|idle|48000000|1000||0|f|0.00', 'status before the first claim');
$s->query(q{SELECT count(segid_next('order_id')) FROM generate_series(1, 250)});
poll_sql($watcher, q{SELECT next_ready FROM segid.status WHERE tag = 'order_id'});
is($watcher->query($status), 'segment|ready|48002000|1000|1000|1750|t|2.50', 'and after the prefetch');
is(segments('order_id'), "current||48000001|48001000|750\nnext||48001001|48002000|1000", 'both segments');
is( $watcher->query(q{SELECT first_id, last_id, duration_ms > 0, claimed_at <= now() FROM segid.claims WHERE tag = 'order_id'}),
	"48000001|48001000|t|t\n48001001|48002000|t|t",
	'both claims');
is( $watcher->query(q{SELECT abs(extract(epoch FROM time_left) - remaining / rate) < 1 + remaining / rate / 10 FROM segid.status WHERE tag = 'order_id'}),
	't', 'time_left is how long the buffer lasts');
is( $watcher->query(q{SELECT claims, claim_failures, waits, wait_ms > 0, claim_p50_ms <= claim_p99_ms, last_error FROM segid.stats WHERE tag = 'order_id'}),
	'2|0|1|t|t|', 'only the first call waited');
$s->query(q{SELECT segid_advance('order_id', 48000300)});
is($watcher->query(q{SELECT wasted FROM segid.stats WHERE tag = 'order_id'}), 50, 'skipped IDs are wasted');

sub width
{
	my ($format, $sql) = @_;
	my $table = $watcher->query("\\pset format aligned\n\\pset border $format\n\\t off\n$sql;\n\\pset format unaligned\n\\t on");
	return max(map { length } split /\n/, $table);
}

# One draw, so that the rate has no more digits on a fast machine.
$s->query(q{SELECT segid_create('order_no', start => 48000001); SELECT segid_next('order_no')});
my $summary = 'SELECT ' . $s->query(q{SELECT string_agg(attname, ', ') FROM pg_attribute WHERE attrelid = 'segid.status'::regclass AND attname NOT IN ('last_issued', 'after_restore')});
cmp_ok(width(1, "$summary FROM segid.status WHERE tag = 'order_no'"), '<=', $TERMINAL_COLUMNS, 'status fits with eight-digit IDs, up to last_issued');
is($s->query(q{SELECT last_issued FROM segid.status WHERE tag = 'order_no'}), 48_000_001, 'which is the last ID drawn');
cmp_ok(width(0, "$summary FROM segid.status"), '<=', $TERMINAL_COLUMNS, 'and with snowflake IDs if it has no borders');

# Slices of 1, 2, 4 and 8 IDs make the last one 8 to 15.
$s->query(q{SELECT segid_create('busy'), segid_create('kept', cache => 'backend'), pg_advisory_lock(1)});
$other->start(q{DO $$ BEGIN PERFORM segid_next('busy') FROM generate_series(1, 10); PERFORM pg_advisory_xact_lock(1); END $$});
poll_sql($s, 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
my $pid = $other->pid;
like(segments('busy'), qr/^backend\|$pid\|8\|15\|\d\ncurrent\|\|1\|1000\|985$/, 'the slice of a running command');
$s->query('SELECT pg_advisory_unlock(1)');
$other->finish;
is(segments('busy'), 'current||1|1000|990', 'goes back when the command ends');
$other->query(q{SELECT segid_next('kept') FROM generate_series(1, 10)});
is(segments('kept'), "backend|$pid|8|15|5\ncurrent||1|1000|985", 'a slice that is kept between commands');
$other->quit;
ok(poll('the slice to go', sub { segments('kept') eq 'current||1|1000|990' }), 'goes back when its connection ends');

unlike(slurp_file($node->logfile), qr/segid claimed/, 'claims are not logged by default');
$s->query(q{ALTER SYSTEM SET segid.log_claims = on; SELECT pg_reload_conf(), segid_create('logged', start => 11, step => 90)});
poll_sql($node, q{SELECT current_setting('segid.log_claims', true)}, 'on');
$s->query(q{SELECT segid_next('logged')});
like(slurp_file($node->logfile), qr/LOG:  segid claimed 11 to 100 for tag "logged" in [\d.]+ ms/, 'with segid.log_claims, before the first ID is out');

$s->query('CREATE DATABASE elsewhere');
is( $node->safe_psql(
		'elsewhere', q{CREATE EXTENSION segid; DO $$ BEGIN PERFORM segid_create('busy'); END $$;
		SELECT issued FROM segid.stats; SELECT * FROM segid.claims; SELECT * FROM segid.segments}),
	0,
	'a database sees only its own tags');

# Wait events
my $named = $s->query('SHOW server_version_num') >= 170_000;

sub waits_in
{
	my ($process, $event, $name) = @_;
	my $sql = "SELECT wait_event FROM pg_stat_activity WHERE pid = $process AND wait_event_type = 'Extension'";

	return is(poll($event, sub { $watcher->query($sql) }), $named ? $event : 'Extension', $name);
}

waits_in(worker_pid($s), 'SegidWorkerIdle', 'an idle worker has a wait event');

$s->query(q{SELECT segid_create('cold'); BEGIN; LOCK segid.tags});
$other = session($node)->start(q{SET segid.claim_timeout = '10min'; SELECT segid_next('busy')});
waits_in($other->pid, 'SegidCatalogLock', 'so has a wait for the catalog');
$s->query('COMMIT');
$other->finish;

$s->query(q{SELECT segid_create_snowflake('ahead', '2020-01-01', 0, 1)});
$other->start(q{SELECT count(segid_next('ahead')) FROM (SELECT generate_series(1, 1000000)) g});
ok( poll_sql($watcher, 'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $other->pid, $named ? 'SegidClock' : 'Extension'),
	'a wait for the clock');
$s->query('SELECT pg_cancel_backend(' . $other->pid . ')');
$other->finish;

$node->backup('base');

pause_worker($s);
$other->start(q{SELECT segid_next('cold')});
waits_in($other->pid, 'SegidClaim', 'and a wait for a claim');
is($watcher->try_query($EVERYTHING)->{stderr}, '', 'every view answers pg_monitor while the worker is stopped');
is(session($node, user => 'anyone')->try_query($EVERYTHING)->{stderr}, '', 'and a role with no rights');
$watcher->query(q{SET segid.claim_timeout = '1ms'});
ok(poll_sql($watcher, q{SELECT state FROM segid.status WHERE tag = 'cold'}, 'failing'), 'and status shows the claim that is overdue');
ok(!$other->is_done, 'which is still waiting');
resume();
is($other->finish->{stdout}, 1, 'until the worker goes on');

my $standby = from_backup('standby', $node, 'base', has_streaming => 1);
$standby->start;
$s->query(q{CREATE UNLOGGED TABLE unlogged (id bigint DEFAULT segid_next('cold'))});
$node->wait_for_catchup($standby, 'replay', $node->lsn('write'));
my $reader = session($standby);
is(session($standby, user => 'watcher')->try_query($EVERYTHING)->{stderr}, '', 'every view answers on a standby');
is($reader->query($status), 'segment|standby|48002000|1000||0|f|20.00', 'which has the mark and no buffer');
is($reader->query(q{SELECT * FROM segid.health WHERE code <> 'cannot_leap'}), '', 'and is healthy');

done_testing();
