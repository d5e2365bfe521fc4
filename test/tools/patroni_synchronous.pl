# Under Patroni with synchronous replication, tags need no step, unless someone promotes a member that lags.

use strict;
use warnings;
use SegidTest;
use SegidTest::Patroni;
use Test::More;

my $COUNT = 600;
my $ROLLED_BACK = "BEGIN; SELECT nextval('native') FROM generate_series(1, $COUNT); ROLLBACK";
my $cluster = SegidTest::Patroni->new('sync', 3);
my $leader = $cluster->leader;
my %ids = map { $_ => recorder() } qw(app fenced control);
my $native = recorder();

my $admin = session($leader);
$admin->query("CREATE DATABASE $_") for keys %ids;
my $book = runbook('Patroni', '/mnt/fence/app' => scratch_dir());
$admin->query($book->text =~ s/DATABASE app/DATABASE fenced/gr);
$cluster->control($book->text);
$book->sql($admin);
$book->is_finished;
$admin->query(q{CREATE SEQUENCE native; ALTER DATABASE control SET segid.leap_after = 'restore'});
session($leader, db => $_)->query(q{CREATE EXTENSION segid; SELECT segid_create('t', step => 100, max_step => 100)}) for keys %ids;

sub settle
{
	$leader = $cluster->settle;
	return $cluster->standby('sync');
}

sub draw_everywhere
{
	$ids{$_}->add(draw(session($leader, db => $_), 't', $COUNT)) for keys %ids;
	return;
}

sub needs_no_step
{
	my ($name, @databases) = @_;

	$leader = $cluster->leader;
	$cluster->standby('sync');
	for my $database (@databases)
	{
		my $s = session($leader, db => $database);

		is(problems($s), '', "$name: health is empty in database $database");
		is_above($ids{$database}, draw($s, 't', $COUNT), "$name: and its IDs go on above all earlier ones");
	}
	return;
}

my $synchronous = settle();
draw_everywhere();
my $client = session($leader, db => 'app')->start(draw_sql('t', 10) . ' \watch 0.02');
$cluster->control('patronictl switchover sync --force --candidate ' . $synchronous->name);
$ids{app}->add(grep { /\A[0-9]+\z/ } split /\n/, $client->finish->{stdout});
needs_no_step('switchover', qw(app fenced));

# The leader goes on for as long as it can with no standby, and is then lost.
settle();
draw_everywhere();
hang($leader, split /\n/, session($leader)->query('SELECT pid FROM pg_stat_replication'));
drain(session($leader, db => $_), 't', $ids{$_}) for qw(app fenced);
$native->add(session($leader)->query($ROLLED_BACK));
$leader->lose;
needs_no_step('failover', qw(app fenced));
ok(repeats($native, session($leader)->query($ROLLED_BACK)), 'a sequence repeats IDs in that failover');

settle();
my $lagging = $cluster->standby('async');
hang($leader, session($leader)->query('SELECT pid FROM pg_stat_replication WHERE application_name = ' . literal($lagging->name)));
draw_everywhere();
$leader->lose;
$cluster->force_failover($lagging);
is($cluster->leader->name, $lagging->name, 'a forced failover promotes a member that was not synchronous');
needs_no_step('forced failover', 'fenced');
ok(repeats($ids{control}, draw(session($leader, db => 'control'), 't', $COUNT)), 'with segid.leap_after = restore and no step, that repeats IDs');

my $s = session($leader, db => 'app');
$book = runbook('Restore without a leap');
$book->sql($s) for 1 .. 2;
is_above($ids{app}, draw($s, 't', $COUNT), 'after the runbook, it does not');

$ids{$_}->is_unique("no ID came twice in database $_") for qw(app fenced);
done_testing();
