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
my $SLEEPERS = 100;
my $COPIED_ROWS = 200_000;

# Polls a hundred times a second, until table stop has a row.
sub _start_poller
{
	my $poller = Bench::Psql->new;

	$poller->start("DO \$\$BEGIN WHILE NOT EXISTS (TABLE stop) LOOP PERFORM count(*) FROM ($BOUNDED) p; PERFORM segid_horizon('drawn'); COMMIT; PERFORM pg_sleep(0.01); END LOOP; END\$\$");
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
		$polled => Bench::PerId::drawing(q{segid_next('drawn')}, 1_000_000, $db));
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

sub _guards
{
	my ($report, $db) = @_;
	my @tables = qw(unguarded guarded);

	$db->run("SELECT segid_create('$_'); CREATE TABLE $_ (id bigint PRIMARY KEY DEFAULT segid_next('$_'), n integer)") for @tables;
	$db->run(q{SELECT segid_guard('guarded', 'id')});
	my $inserts = Bench::Statements::mixed(5, ['--time=2'], map { $_ => "INSERT INTO $_ (n) VALUES (1)" } @tables);
	my $copies = Bench::Samples->measure(
		11,
		map {
			my $table = $_;
			($table => sub { $db->run("TRUNCATE $table"); $db->seconds("COPY $table (n) FROM PROGRAM 'seq $COPIED_ROWS'") })
		} @tables);

	$report->at_most('With a guard: time of a single-row INSERT against none', $inserts->ratio('guarded', 'unguarded'), 1.1);
	$report->at_most('With a guard: time of COPY with a primary key against none', $copies->ratio('guarded', 'unguarded'), 1.3);
}

# The median seconds from sending a commit until a consumer, which READ starts for an ID, has the row.
sub _time_to_consumer
{
	my ($db, $consumer, $read) = @_;
	my @seconds;

	for (1 .. 21)
	{
		$consumer->start($read->($db->run('BEGIN; INSERT INTO guarded (n) VALUES (1) RETURNING id')));
		sleep 0.002;
		my $began = time;
		$db->run('COMMIT');
		$consumer->finish;
		push @seconds, time - $began;
	}
	return Bench::Samples::quantile(0.5, @seconds);
}

sub _inserts_beside_sleepers
{
	my ($db, @sleepers) = @_;

	if (@sleepers)
	{
		my $past = $db->run(q{SELECT segid_horizon('guarded')});
		$_->start("SELECT segid_wait('guarded', $past, '1 min')") for @sleepers;
		sleep 0.01 while $db->run(q{SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Extension' AND query LIKE '%segid_wait%'}) < @sleepers;
	}
	my $seconds = $db->seconds('DO $$BEGIN FOR i IN 1..20000 LOOP INSERT INTO unguarded (n) VALUES (1); COMMIT; END LOOP; END$$');
	$db->run('INSERT INTO guarded (n) VALUES (1)');
	$_->finish for @sleepers;
	return $seconds;
}

sub _waiting
{
	my ($report, $db) = @_;
	my @sleepers = map { Bench::Psql->new } 1 .. $SLEEPERS;
	my $READ = q{FROM guarded WHERE id >= %1$d AND id <= segid_horizon('guarded')};
	my %consumers = (
		'`segid_wait`' => "SELECT segid_wait('guarded', %1\$d - 1); SELECT id $READ",
		'a busy poll' => "DO \$\$BEGIN WHILE NOT EXISTS (SELECT $READ) LOOP END LOOP; END\$\$");
	my $delays = Bench::Samples->measure(
		7,
		map {
			my $format = $consumers{$_};
			($_ => sub { _time_to_consumer($db, $sleepers[0], sub { sprintf $format, @_ }) })
		} sort keys %consumers);

	$db->run('SET synchronous_commit = off');
	my $writes = Bench::Samples->measure(11, alone => sub { _inserts_beside_sleepers($db) }, beside => sub { _inserts_beside_sleepers($db, @sleepers) });
	$db->run('RESET synchronous_commit');
	$report->at_most('From commit to delivery: `segid_wait` against a busy poll', $delays->ratio('`segid_wait`', 'a busy poll'), 2);
	$report->at_most("With $SLEEPERS sleeping consumers: time of another tag's INSERT against none", $writes->ratio('beside', 'alone'), 1.02);
}

sub run
{
	my ($report) = @_;
	my $db = Bench::Psql->new;

	$db->run(<<~'SQL');
		SELECT segid_create('event');
		CREATE TABLE events (id bigint PRIMARY KEY DEFAULT segid_next('event'), xid xid8 DEFAULT pg_current_xact_id());
		SELECT segid_create('drawn');
		CREATE TABLE drawn (id bigint DEFAULT segid_next('drawn'));
		SELECT segid_guard('drawn', 'id');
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
		$_->run(q{BEGIN; SELECT segid_next('event'); ROLLBACK}) for @idle;
		_polls($report, "$IDLE_CONNECTIONS connections");
	}
	_delivery($report, $db);
	_guards($report, $db);
	_waiting($report, $db);
}

1;
