# What the horizon costs writers and pollers, and how soon a row is delivered.

package Bench::Horizon;

use strict;
use warnings;

use Bench::PerId;
use Bench::Psql;
use Bench::Report;
use Bench::Samples;
use Bench::Statements;
use Time::HiRes qw(sleep time);

my $POLL = 'SELECT id FROM events WHERE id > (SELECT max(id) - 100 FROM events) AND id <= %s ORDER BY id';
my $BOUNDED = sprintf $POLL, q{segid_horizon('event')};
my $IDLE_CONNECTIONS = 500;
my $OPEN_SECONDS = 5;

# Polls a hundred times a second, until table stop has a row.
sub _start_poller
{
	my $poller = Bench::Psql->new;

	$poller->start("DO \$\$BEGIN WHILE NOT EXISTS (TABLE stop) LOOP PERFORM count(*) FROM ($BOUNDED) p; COMMIT; PERFORM pg_sleep(0.01); END LOOP; END\$\$");
	return $poller;
}

sub _writers
{
	my ($report, $db) = @_;
	my $poller = _start_poller();
	my ($polled, $unpolled) = ('a tag that is polled', 'a tag that is not');
	my $draws = Bench::Samples->measure(
		31,
		$unpolled => Bench::PerId::drawing(q{segid_next('t')}, 1_000_000, $db),
		$polled => Bench::PerId::drawing(q{segid_next('event')}, 1_000_000, $db));
	my $inserts = Bench::Statements::mixed(5, ['--time=2'], segid => 'INSERT INTO events DEFAULT VALUES', serial => 'INSERT INTO serial_events DEFAULT VALUES');

	$db->run('INSERT INTO stop DEFAULT VALUES');
	$poller->finish;
	$report->at_most('With a poller: time per ID against a tag without', $draws->ratio($polled, $unpolled), 1.03);
	$report->at_least('With a poller: single-row INSERT against `bigserial`', $inserts->ratio('serial', 'segid'), 0.95);
}

sub _polls
{
	my ($report, $name) = @_;
	my $samples = Bench::Statements::mixed(5, ['--time=1'], bounded => $BOUNDED, unbounded => sprintf $POLL, '9223372036854775807');

	$report->timings("A poll of 100 rows, $name", 'poll', $samples, 'unbounded');
	$report->at_least("A bounded poll against an unbounded one, $name", $samples->ratio('unbounded', 'bounded'), 0.9);
}

# The seconds from a row's commit until a condition lets it through.
sub _delay
{
	my ($db, $condition, $while_waiting) = @_;
	my $id = $db->run('INSERT INTO events DEFAULT VALUES RETURNING id');
	my $began = time;

	until ($db->run("SELECT count(*) FROM events WHERE id = $id AND $condition"))
	{
		$while_waiting->(time - $began);
		sleep 0.001;
	}
	return time - $began;
}

sub _delivery
{
	my ($report, $db) = @_;
	my $other = Bench::Psql->new;
	my @methods = ([ 'the horizon', q{id <= segid_horizon('event')} ], [ 'a transaction ID column', 'xid < pg_snapshot_xmin(pg_current_snapshot())' ]);

	$report->table('From commit to delivery', q{}, 'Alone', "Beside a transaction of $OPEN_SECONDS s");
	for my $method (@methods)
	{
		my ($name, $condition) = @{$method};
		my $ended = 0;
		my $median = sub {
			my ($while_waiting) = @_;
			return Bench::Samples::quantile(0.5, map { _delay($db, $condition, $while_waiting) } 1 .. ($condition =~ /xid/ ? 1 : 101));
		};
		my $alone = $median->(sub { });

		$other->run('BEGIN; INSERT INTO serial_events DEFAULT VALUES');
		my $beside = $median->(sub { $other->run('COMMIT') if $_[0] >= $OPEN_SECONDS && !$ended++ });
		$other->run('COMMIT') if !$ended;
		$report->row($name, map { Bench::Report::duration($_) } $alone, $beside);
	}
}

sub run
{
	my ($report) = @_;
	my $db = Bench::Psql->new;

	$db->run(<<~'SQL');
		SELECT segid_create('event');
		CREATE TABLE events (id bigint PRIMARY KEY DEFAULT segid_next('event'), xid xid8 DEFAULT pg_current_xact_id());
		CREATE TABLE serial_events (id bigserial PRIMARY KEY, xid xid8 DEFAULT pg_current_xact_id());
		CREATE TABLE stop ();
		INSERT INTO events SELECT FROM generate_series(1, 10000);
		ANALYZE events
		SQL
	_writers($report, $db);
	$db->run('VACUUM ANALYZE events');
	_polls($report, 'few connections');
	{
		my @idle = map { Bench::Psql->new } 1 .. $IDLE_CONNECTIONS;
		$_->run(q{SELECT segid_next('event')}) for @idle;
		_polls($report, "$IDLE_CONNECTIONS connections");
	}
	_delivery($report, $db);
}

1;
