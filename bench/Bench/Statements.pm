# One ID per statement: throughput, latency, and the first ID.

package Bench::Statements;

use strict;
use warnings;

use Bench::Pgbench;
use Bench::Psql;
use Bench::Report;
use Bench::Samples;
use Bench::Server;
use List::Util qw(pairkeys sum);

my ($SEGID, $SERVED, $ONE, $PLAIN, $SERIAL) = ('`segid_next`', '`segid_nextval`', '`SELECT 1`', '`nextval`', '`bigserial`');

# Each round is one pgbench run of all contenders, and gives each its mean latency.
sub mixed
{
	my ($rounds, $options, @contenders) = @_;
	my @runs = map { Bench::Pgbench::latencies($options, @contenders) } 1 .. $rounds;
	return Bench::Samples->measure(
		$rounds,
		map {
			my $name = $_;
			my @means = map { sum(@{ $_->{$name} }) / @{ $_->{$name} } } @runs;
			($name => sub { shift @means })
		} pairkeys @contenders);
}

sub throughput
{
	my ($report) = @_;
	my $db = Bench::Psql->new;
	my $selects = mixed(
		7, ['--time=2'],
		$ONE => 'SELECT 1',
		'a function that does nothing' => q{SELECT floor_next('t')},
		$SEGID => q{SELECT segid_next('t')},
		'`segid_reserve` of 100' => q{SELECT * FROM segid_reserve('t', 100)},
		$PLAIN => q{SELECT nextval('plain')});

	$report->timings('One SELECT at a time', 'statement', $selects, $ONE);
	$report->at_least("`SELECT segid_next`: speed against $ONE", $selects->ratio($ONE, $SEGID), 0.9);

	$db->run(<<~'SQL');
		CREATE TABLE by_segid (id bigint PRIMARY KEY DEFAULT segid_next('t'), n integer);
		CREATE TABLE by_served (id bigint PRIMARY KEY DEFAULT segid_nextval('served'), n integer);
		CREATE TABLE by_serial (id bigserial PRIMARY KEY, n integer);
		SQL
	for my $commit (qw(on off))
	{
		local $ENV{PGOPTIONS} = "-c synchronous_commit=$commit";
		my $inserts = mixed(7, ['--time=2'],
			$SEGID => 'INSERT INTO by_segid (n) VALUES (1)',
			$SERVED => 'INSERT INTO by_served (n) VALUES (1)',
			$SERIAL => 'INSERT INTO by_serial (n) VALUES (1)');

		$report->timings("One INSERT at a time, `synchronous_commit = $commit`", 'statement', $inserts, $SERIAL);
		$report->at_least("Single-row INSERT, `synchronous_commit = $commit`: speed against $SERIAL", $inserts->ratio($SERIAL, $SEGID), 1);
		$report->at_least("The same with $SERVED", $inserts->ratio($SERIAL, $SERVED), 0.95);
	}
}

# Draws from TAG at a steady rate, with segments of one second.  Returns the latencies, and the claims and waits.
sub steady
{
	my ($db, $tag, $seconds) = @_;
	my @contenders = ($ONE => 'SELECT 1', $SEGID => "SELECT segid_next('$tag')");
	my $counters = "SELECT claims, waits FROM segid.stats WHERE tag = '$tag'";
	local $ENV{PGOPTIONS} = '-c segid.segment_duration=1s';

	# The first claim after start-up is waited for by design, and is measured in first_id.
	Bench::Pgbench::latencies([qw(--rate=8000 --time=3)], @contenders);
	my @before = split /[|]/, $db->run($counters);
	my $latencies = Bench::Pgbench::latencies([ '--rate=8000', "--time=$seconds" ], @contenders);
	my @after = split /[|]/, $db->run($counters);
	return ($latencies, map { $after[$_] - $before[$_] } 0, 1);
}

sub latency
{
	my ($report) = @_;
	my $db = Bench::Psql->new;
	$db->run(q{SELECT segid_create('steady')});
	my ($latencies, $claims, $waits) = steady($db, 'steady', 40);
	my %tail;

	$report->table("Latency at 4,000 IDs a second, across $claims claims", q{}, 'Median', '99th percentile', '99.9th percentile');
	for my $name ($ONE, $SEGID)
	{
		my @quantiles = map { Bench::Samples::quantile($_, @{ $latencies->{$name} }) } 0.5, 0.99, 0.999;
		$tail{$name} = $quantiles[-1];
		$report->row($name, map { Bench::Report::duration($_) } @quantiles);
	}
	$report->at_most('Steady rate: calls that waited for a claim', $waits, 0, '%d');
	$report->at_most("Steady rate: 99.9th percentile against $ONE", $tail{$SEGID} / $tail{$ONE}, 1.2);
}

sub first_id
{
	my ($report) = @_;
	my @statements = ($PLAIN => q{SELECT nextval('plain')}, $SEGID => q{SELECT segid_next('t')}, 'a function that does nothing' => q{SELECT floor_next('t')});
	my %sql = @statements;
	my $first = sub {
		my ($before) = @_;
		return map {
			my $name = $_;
			($name => sub { $before->(); Bench::Psql->new->seconds($sql{$name}) })
		} pairkeys @statements;
	};

	for my $case ([ 'not preloaded', q{} ], [ 'preloaded', 'segid' ])
	{
		my ($name, $libraries) = @{$case};

		Bench::Server::restart($libraries ? (shared_preload_libraries => $libraries) : ());
		Bench::Psql->new->run($_) for values %sql;
		my $samples = Bench::Samples->measure(501, $first->(sub { }));
		$report->timings("A new connection's first ID, $name", 'ID', $samples, $PLAIN);
	}
	$report->timings('The first ID after start-up', 'ID', Bench::Samples->measure(7, $first->(\&Bench::Server::restart)), $PLAIN);
}

1;
