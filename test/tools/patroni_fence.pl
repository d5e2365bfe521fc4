# Under Patroni with asynchronous replication, a leap or a fence takes tags through every change of leader with no step.

use strict;
use warnings;
use SegidTest;
use SegidTest::Patroni;
use Test::More;

my $COUNT = 600;
my $cluster = SegidTest::Patroni->new('fence', 2);
my $leader = $cluster->leader;
my %ids = map { $_ => recorder() } qw(app held plain control);

my $admin = session($leader);
$admin->query("CREATE DATABASE $_") for keys %ids;
runbook('Patroni', '/mnt/fence/app' => scratch_dir())->sql($admin);
$admin->query(q{ALTER DATABASE held SET segid.hold_after = 'recovery'; ALTER DATABASE control SET segid.leap_after = 'never'});
session($leader, db => $_)->query(q{CREATE EXTENSION segid; SELECT segid_create(t, step => 100, max_step => 100) FROM unnest('{t,unused}'::text[]) t})
  for keys %ids;

sub draw_everywhere
{
	$ids{$_}->add(draw(session($leader, db => $_), 't', $COUNT)) for keys %ids;
	return;
}

# Runs CHANGE while a client draws, and checks the leader that follows. Returns the control's repeats.
sub survives
{
	my ($name, $change) = @_;
	my $client = session($leader, db => 'app')->start(draw_sql('t', 10) . ' \watch 0.02');

	$change->();
	$ids{app}->add(grep { /\A[0-9]+\z/ } split /\n/, $client->finish->{stdout});
	$leader = $cluster->leader;

	my %s = map { $_ => session($leader, db => $_) } keys %ids;
	is(problems($s{app}), '', "$name: with a fence, health is empty");
	is_above($ids{app}, draw($s{app}, 't', $COUNT), "$name: and IDs go on above all earlier ones");

	is_above($ids{plain}, draw($s{plain}, 't', $COUNT), "$name: with default settings, they leap above them");

	fails_with($s{held}, draw_sql('t'), '55000', qr/is held.*segid_resume/s, "$name: without one, segid.hold_after stops the tag");
	is(problems($s{held}), 'held|critical|', "$name: with one alert");
	$s{held}->query('SELECT segid_resume(margin => 1000000)');
	is_above($ids{held}, draw($s{held}, 't', $COUNT), "$name: and one call");

	my $drawn = draw($s{control}, 't', $COUNT);
	my $repeats = repeats($ids{control}, $drawn);
	$ids{control}->add($drawn);
	return $repeats;
}

draw_everywhere();
$cluster->settle;
survives('switchover', sub { $cluster->control('patronictl switchover fence --force --candidate ' . $cluster->standby('async')->name) });

$cluster->settle;
survives('failover', sub { $leader->lose });

$cluster->settle;
my $lagging = $cluster->standby('async');
hang($leader, session($leader)->query('SELECT pid FROM pg_stat_replication'));
draw_everywhere();
my $repeats = survives('forced failover to a lagging member',
	sub { $leader->lose; $cluster->control('patronictl failover fence --force --candidate ' . $lagging->name) });
ok($repeats, "with the leap switched off, that repeats IDs: $repeats");

survives('crash', sub { $leader->crash_server });

$ids{$_}->is_unique("no ID came twice in database $_") for qw(app held plain);
done_testing();
