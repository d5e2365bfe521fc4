# Many databases that share the workers, and many tags in one.

package Bench::Databases;

use strict;
use warnings;

use Bench::Psql;
use Bench::Report;
use Bench::Samples;
use Bench::Scale;
use Bench::Server;
use List::Util qw(max sum0);
use Time::HiRes qw(sleep time);

my $MOST = 500;
my $LEAD_SECONDS = 1;

# Runs SQL at a moment, and returns how long after that it ended; -1 if it failed.
my $FUNCTIONS = <<~'SQL';
	CREATE FUNCTION timed(at float8, query text) RETURNS float8 LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_sleep_until(to_timestamp(at));
		EXECUTE query;
		RETURN extract(epoch FROM clock_timestamp()) - at;
	EXCEPTION WHEN lock_not_available THEN
		RETURN -1;
	END $$
	SQL

sub _start_at
{
	my ($client, $at, $sql) = @_;
	$client->start("SELECT timed($at, \$\$$sql\$\$)");
}

sub _at_once
{
	my ($sql, @clients) = @_;
	my $at = time + $LEAD_SECONDS;

	_start_at($_, $at, $sql) for @clients;
	return map { $_->finish } @clients;
}

sub _restart_and_connect
{
	my ($count) = @_;

	Bench::Server::restart();
	return map { Bench::Psql->new("--dbname=db$_") } 1 .. $count;
}

# Each measurement has a newly started server, and new connections.
sub _first_draws
{
	my ($report) = @_;

	$report->table('The slowest first draw, when all databases draw at once', q{}, '`nextval`', '`segid_next`', 'Failures');
	for my $count (200, $MOST)
	{
		my $failures = 0;
		my $slowest = sub {
			my @seconds = _at_once($_[0], _restart_and_connect($count));
			$failures += grep { $_ < 0 } @seconds;
			return max @seconds;
		};
		my $samples = Bench::Samples->measure($count < $MOST ? 7 : 1,
			native => sub { $slowest->(q{SELECT nextval('plain')}) },
			segid => sub { $slowest->(q{SELECT segid_next('first')}) });

		$report->row("$count databases", (map { Bench::Report::duration($samples->seconds($_)) } $samples->names), $failures);
		$report->at_most("$count databases draw at once: the slowest", $samples->seconds('segid'), 2, '%.2f s') if $count < $MOST;
		$report->at_most("$count databases draw at once: failures", $failures, 0, '%d');
	}
}

# Each round's caller is in a database that has had no worker for a while.
sub _behind_prefetches
{
	my ($report, $busy, $quiet) = @_;
	my $first_draw = sub {
		my (@others) = @_;
		my ($caller, $at) = (shift @{$quiet}, time + $LEAD_SECONDS);

		_start_at($_, $at, q{SELECT max(segid_next('small')) FROM generate_series(1, 100)}) for @others;
		_start_at($caller, $at + 0.1, q{SELECT segid_next('small')});
		$_->finish for @others;
		my $seconds = $caller->finish;
		sleep 0.1 while sum0 map { $_->run(q{SELECT (NOT next_ready)::integer FROM segid.status WHERE tag = 'small'}) } @others;
		return $seconds < 0 ? 10 : $seconds;
	};

	$_->run(q{SELECT max(segid_next('small')) FROM generate_series(1, 50)}) for @{$busy};
	my $samples = Bench::Samples->measure(7, alone => sub { $first_draw->() }, 'behind 100 prefetches' => sub { $first_draw->(@{$busy}) });
	$report->timings("A database's first draw", 'ID', $samples, 'alone');
	$report->at_most('A first draw behind 100 prefetches, against one alone', $samples->ratio('behind 100 prefetches', 'alone'), 5);
}

# Each database draws twice a second, for ten seconds.
sub _snowflakes
{
	my ($report, @clients) = @_;
	my %tail;

	for my $call (q{nextval('plain')}, q{segid_next('flake')})
	{
		my $at = time + $LEAD_SECONDS;

		$clients[$_]->start("SELECT timed(greatest($at + $_ / 200.0 + g / 2.0, extract(epoch FROM clock_timestamp())), \$\$SELECT $call\$\$) FROM generate_series(0, 19) g")
		  for keys @clients;
		$tail{ $call =~ s/[(].*//r } = Bench::Samples::quantile(0.99, map { $_ < 0 ? 10 : $_ } map { split /\n/, $_->finish } @clients);
	}
	$report->table('Snowflake tags in 100 databases', q{}, '99th percentile');
	$report->row("`$_`", Bench::Report::duration($tail{$_})) for sort keys %tail;
	$report->at_most('Snowflake tags in 100 databases: 99th percentile', $tail{segid_next}, 0.3, '%.3f s');
}

sub run
{
	my ($report) = @_;

	Bench::Server::restart(fsync => 'off');
	my $admin = Bench::Psql->new;
	$admin->run('CREATE DATABASE pattern');
	Bench::Psql->new('--dbname=pattern')->run(qq{CREATE EXTENSION segid; CREATE SEQUENCE plain; $FUNCTIONS;
		SELECT segid_create('first'), segid_create('small', step => 100, max_step => 100), segid_create_snowflake('flake')});
	$admin->run("CREATE DATABASE db$_ TEMPLATE pattern STRATEGY file_copy") for 1 .. $MOST;

	# A copy's tags would leap, and their first claims would then wait for the line.
	$admin->run("ALTER DATABASE db$_ SET segid.leap_after = 'never'") for 1 .. $MOST;
	undef $admin;
	system('sync') == 0 or die "sync failed\n";
	_first_draws($report);

	my @clients = _restart_and_connect(200);
	$_->run(q{SELECT segid_next('first')}) for @clients;
	_behind_prefetches($report, [ @clients[ 0 .. 99 ] ], [ @clients[ 100 .. 199 ] ]);
	_snowflakes($report, @clients[ 0 .. 99 ]);
}

# A claim, just after another connection has created a tag.
sub claims
{
	my ($report) = @_;
	my $admin = Bench::Psql->new;
	my @contenders;

	for my $count (100, 100_000)
	{
		$admin->run("CREATE DATABASE tags$count");
		my ($db, $creator) = map { Bench::Psql->new("--dbname=tags$count") } 1, 2;
		my $created = 0;

		$db->run(qq{CREATE EXTENSION segid; SELECT segid_create('claimed', step => 1, max_step => 1), count(segid_create('tag_' || n)) FROM generate_series(1, $count) n});
		$creator->run("SELECT max(segid_next('tag_' || n)) FROM generate_series(1, $count) n");
		push @contenders, "$count tags" => sub {
			$creator->run("SELECT segid_create('new_${\ ++$created}')");
			return sum0(map { sleep 0.01; $db->seconds(q{SELECT segid_reserve('claimed', 10)}) } 1 .. 50) / 50;
		};
	}
	my $samples = Bench::Samples->measure(11, @contenders);
	$report->timings('A claim while tags are created', 'claim', $samples, '100 tags');
	$report->at_most('A claim among 100,000 tags against 100', $samples->ratio('100000 tags', '100 tags'), 2);

	my $db = Bench::Psql->new('--dbname=tags100000');
	$report->at_least('Of 100,000 tags, those that keep their ranges', $db->run(q{SELECT count(*) FROM segid.status WHERE remaining > 0 AND tag ~ '^tag'}), 100_000, '%d');
	$report->at_most('Their shared memory', Bench::Scale::shared_bytes($db) / 2**20, 64, '%.0f MB');
	@contenders = ();
	undef $db;
	$admin->run("DROP DATABASE tags$_ WITH (FORCE)") for 100, 100_000;
}

1;
