# Databases share too few worker slots in turn.  With none, cached IDs flow and then the error says why.

use strict;
use warnings;
use PostgreSQL::Test::Utils qw(slurp_file);
use SegidTest;
use Test::More;

my @DATABASES = map { "db$_" } 1 .. 5;
my $WORKERS = q{FROM pg_stat_activity WHERE backend_type = 'segid worker'};

my $node = new_node('main', extension => 0, conf => <<~'CONF');
	max_worker_processes = 2
	max_logical_replication_workers = 0
	autovacuum = off
	segid.leap_after = never
	segid.claim_timeout = '60s'
	CONF
my $admin = session($node);
session($node, db => 'template1')->query(<<~'SQL');
	CREATE EXTENSION segid;
	SELECT segid_create('busy', step => 5, max_step => 5), segid_create('cached', step => 100, max_step => 100);
	SQL
$admin->query("CREATE DATABASE $_ STRATEGY file_copy") for @DATABASES;
my @clients = map { session($node, db => $_) } @DATABASES;
my $log_start = -s $node->logfile;

# Every database keeps drawing until all have had many segments, so none frees a slot by finishing.
sub all_are_served
{
	my ($name) = @_;
	my @watchers = map { session($node, db => $_) } @DATABASES;
	my $MARK = q{SELECT max_id FROM segid.marks WHERE tag = 'busy'};
	my @goals = map { $_->query($MARK) + 50 } @watchers;

	$_->start(q{DO 'BEGIN LOOP PERFORM segid_next(''busy''), pg_sleep(0.002); END LOOP; END'}) for @clients;
	poll("claims in $DATABASES[$_]", sub { $watchers[$_]->query($MARK) >= $goals[$_] }) for 0 .. $#DATABASES;
	$admin->query('SELECT pg_cancel_backend(' . $_->pid . ')') for @clients;
	return is_deeply([ map { $_->finish->{sqlstate} } @clients ], [ ('57014') x @clients ], $name);
}

all_are_served('two slots serve five busy databases');

my $s = $clients[0];
my $ids = recorder();
$ids->add($s->query(q{SELECT segid_next('cached')}));

# Parallel workers that sleep take both slots.
my $FORCE_PARALLEL = $admin->query(q{SELECT name FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query')});
my $PARALLEL = q{FROM pg_stat_activity WHERE backend_type = 'parallel worker'};

sub take_slot
{
	my $hog = session($node);
	my $pid = $hog->pid;

	# A query that finds no free slot sleeps in its leader instead, and is tried again.
	poll(
		'a parallel worker',
		sub {
			$admin->query("SELECT pg_terminate_backend(pid) $WORKERS");
			$hog->start("SET $FORCE_PARALLEL = on; SELECT pg_sleep(600)");
			poll_sql($admin, "SELECT count(*) > 0 FROM pg_stat_activity WHERE $pid IN (pid, leader_pid) AND wait_event = 'PgSleep'");
			return 1 if $admin->query("SELECT count(*) $PARALLEL AND leader_pid = $pid");
			$admin->query("SELECT pg_cancel_backend($pid)");
			$hog->finish;
			return 0;
		});
	return $hog;
}
my @hogs = map { take_slot() } 1 .. 2;

$s->query(q{SET segid.claim_timeout = '200ms'});
$ids->add($s->query(q{SELECT segid_next('cached') FROM generate_series(1, 99)}));
is($ids->max, 100, 'with no slot, the cached segment is used to its end');
fails_with(
	$s, q{SELECT segid_next('cached')},
	'55P03',
	qr/"cached" within 200 ms.*No background worker slot is free.*HINT: .*max_worker_processes/s,
	'then the error names the cause');
fails_with($s, q{SELECT segid_advance('cached', 5)}, '55P03', qr/No background worker slot/, 'as does that of an advance');

$s->start(q{RESET segid.claim_timeout; SELECT segid_next('cached')});
poll_wait($admin, $s, 'Extension') or die 'the call did not wait';
$admin->query('SELECT pg_cancel_backend(' . $hogs[0]->pid . ')');
is($s->finish->{stdout}, 101, 'a waiting caller is served once a slot frees up');
$admin->query('SELECT pg_cancel_backend(' . $hogs[1]->pid . ')');

$admin->query(q{LOAD 'segid'; ALTER SYSTEM SET segid.max_workers = 1; SELECT pg_reload_conf()});
poll_sql($_, 'SHOW segid.max_workers', 1) for @clients;
$_->query(q{SELECT segid_advance('busy', 0)}) for @clients;
ok(poll_sql($admin, "SELECT count(*) $WORKERS", 1), 'segid.max_workers = 1 leaves the second slot free');

# All that may be logged is what this test did: its copies, errors, cancels, terminations and reload.
my $OWN_DOING = qr/ERROR:|DETAIL:|HINT:|STATEMENT:|CONTEXT:|administrator command|exit code 1|SIGHUP|changed to|checkpoint|after a restore/;
is(join("\n", grep { /^\d/ && !/$OWN_DOING/ } split /\n/, slurp_file($node->logfile, $log_start)), '', 'taking turns logs nothing');

done_testing();
