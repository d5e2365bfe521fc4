# Parallel queries cannot take segid's last worker slot: preloaded, it has one from the start.

use strict;
use warnings;
use IPC::Run ();
use SegidTest;
use Test::More;

my $CONF = "max_worker_processes = 3\nmax_logical_replication_workers = 0\nautovacuum = off";

# Takes every free slot with a parallel query that sleeps. Returns those sessions.
sub hog_slots
{
	my ($node) = @_;
	my $admin = session($node);
	my $force = $admin->query(q{SELECT name FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query')});
	my @hogs = map { session($node)->start("SET $force = on; SELECT pg_sleep(600)") } 1 .. 3;

	poll_sql($admin, q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'}, 3);
	return @hogs;
}

sub parallel_workers
{
	my ($node) = @_;
	return $node->safe_psql('postgres', q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'});
}

sub end_hogs
{
	my ($node) = @_;

	$node->safe_psql('postgres', q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query LIKE '%pg_sleep(600)%' AND pid <> pg_backend_pid()});
	return poll('the slots', sub { parallel_workers($node) == 0 });
}

sub prepare
{
	my ($node) = @_;

	$node->safe_psql('template1', q{CREATE EXTENSION segid});
	$node->safe_psql('postgres', "CREATE DATABASE db$_ STRATEGY file_copy") for 1 .. 3;
	$node->safe_psql("db$_", q{SELECT segid_create('t', step => 1, max_step => 1)}) for 1 .. 3;
	return map { session($node, db => "db$_") } 1 .. 3;
}

my $node = new_node('preloaded', extension => 0, conf => "$CONF\nshared_preload_libraries = 'segid'\nrestart_after_crash = on");
my @clients = prepare($node);
my @hogs = hog_slots($node);
is(parallel_workers($node), 2, 'preloaded, parallel queries get every slot but one');
is(join(' ', map { draw_last($_, 't', 3) } @clients, @clients), '3 3 3 6 6 6', 'which serves each database in turn');
is(problems($clients[0]), '', 'health has nothing to say');
$_->quit for @clients[ 1, 2 ];
$node->safe_psql('postgres', 'DROP DATABASE db2; DROP DATABASE db3');
is(draw($clients[0], 't'), 7, 'and outlasts the database that it served');
crash_and_recover($node, pause_wal_writer($clients[0]));
cmp_ok($node->safe_psql('db1', draw_sql('t')), '>', 7, 'and a crash');
$node->stop;

$node = new_node('plain', extension => 0, conf => $CONF);
@clients = prepare($node);
@hogs = hog_slots($node);
times_out($clients[0], draw_sql('t'), qr/No background worker slot is free.*shared_preload_libraries/s, 'otherwise the first draw can find none');
end_hogs($node);
draw($clients[0], 't');
is(problems($clients[0]), 'not_preloaded|warning|', 'health then advises preloading');

@hogs = hog_slots($node);
is(parallel_workers($node), 2, 'once segid has a slot, it keeps it');
is(join(' ', map { draw_last($_, 't', 2) } @clients[ 1, 2, 1, 2 ]), '2 2 4 4', 'and hands it from database to database');
end_hogs($node);

$clients[0]->query(advice($clients[0]));
$node->restart;
is(session($node, db => 'db1')->query('SELECT slot_reserved FROM segid.shortages()'), 't', 'the advice reserves one');
$node->stop;

sub run_alone
{
	my ($sql) = @_;
	my $output;

	IPC::Run::run([ qw(postgres --single -D), $node->data_dir, '-c', 'segid.claim_timeout=1h', 'db1' ], '<', \"$sql\n", '>&', \$output, IPC::Run::timeout(60));
	return $output;
}
like(run_alone(draw_sql('t')), qr/cannot claim IDs in single-user mode/, 'single-user mode fails at once, with the cause');

$node->append_conf('postgresql.conf', "max_worker_processes = 0\nsegid.claim_timeout = '1h'");
$node->start;
fails_with(session($node, db => 'db1'), draw_sql('t'), '55P03', qr/max_worker_processes set to 0/, 'and so does a server with no slots');

done_testing();
