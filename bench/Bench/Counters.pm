# Counters, beside a hand-written locked counter row.

package Bench::Counters;

use strict;
use warnings;

use Bench::Pgbench;
use Bench::Psql;
use Bench::Report;
use Bench::Samples;

my $SECONDS = 3;
my $LOCKED = 'a locked row';
my %INSERTS = (
	$LOCKED => 'WITH n AS (UPDATE by_hand SET last = last + 1 RETURNING last) INSERT INTO plain_documents SELECT last FROM n',
	'gapless, at commit' => 'INSERT INTO gapless_documents DEFAULT VALUES',
	'not gapless' => 'INSERT INTO loose_documents DEFAULT VALUES');

sub _throughput
{
	my ($report) = @_;
	my $samples = Bench::Samples->measure(
		3,
		map {
			my $script = "BEGIN;\n$INSERTS{$_};\n\\sleep 5 ms\nCOMMIT";
			($_ => sub { $SECONDS / @{ Bench::Pgbench::latencies([ '--client=16', "--time=$SECONDS" ], run => $script)->{run} } })
		} sort keys %INSERTS);

	$report->timings('16 clients on one scope, with 5 ms of other work', 'transaction', $samples, $LOCKED);
	$report->at_least("Counter, $_: speed against $LOCKED", $samples->ratio($LOCKED, $_), 6) for grep { $_ ne $LOCKED } $samples->names;
}

sub _loads
{
	my ($report, $db) = @_;

	$report->table('One statement that numbers many rows', q{}, '100,000', '1,000,000');
	for my $table (qw(gapless_documents immediate_documents loose_documents))
	{
		my $samples = Bench::Samples->measure(
			7,
			map {
				my $rows = $_;
				($rows => sub { $db->run("TRUNCATE $table"); $db->seconds("INSERT INTO $table SELECT FROM generate_series(1, $rows)") })
			} 100_000, 1_000_000);
		my $name = { gapless_documents => 'gapless, at commit', immediate_documents => 'gapless', loose_documents => 'not gapless' }->{$table};

		$report->row($name, map { Bench::Report::duration($samples->seconds($_)) } $samples->names);
		$report->at_most("A million rows against 100,000: $name", $samples->ratio(1_000_000, 100_000), 12, '%.1fx');
	}
}

# The two sizes are two databases, so that each has an index of its own size.
sub _scopes
{
	my ($report, $admin) = @_;
	my @sizes = (1000, 1_000_000);

	for my $size (@sizes)
	{
		$admin->run("CREATE DATABASE scopes$size");
		Bench::Psql->new("--dbname=scopes$size")->run(qq{CREATE EXTENSION segid; SELECT segid_create_counter('gapless', true), segid_create_counter('loose');
			INSERT INTO segid.counter_numbers SELECT c, g, '', 1 FROM unnest('{gapless,loose}'::text[]) c, generate_series(1, $size) g});
	}
	$admin->run('CHECKPOINT');
	for my $counter (qw(gapless loose))
	{
		my $samples = Bench::Samples->measure(
			5,
			map {
				my ($size, $script) = ($_, "\\set scope random(1, $_)\nSELECT segid_number('$counter', :scope::bigint)");
				($size => sub { Bench::Samples::quantile(0.5, @{ Bench::Pgbench::latencies([ '--time=1', "scopes$size" ], run => $script)->{run} }) })
			} @sizes);

		$report->at_most("A draw among a million scopes against a thousand: $counter", $samples->ratio(reverse @sizes), 2);
	}
	$admin->run("DROP DATABASE scopes$_ WITH (FORCE)") for @sizes;
}

sub run
{
	my ($report) = @_;
	my $db = Bench::Psql->new;

	$db->run(<<~'SQL');
		SELECT segid_create_counter('gapless', gapless => true), segid_create_counter('loose');
		CREATE TABLE by_hand AS SELECT 0::bigint AS last;
		CREATE TABLE plain_documents (number bigint);
		CREATE TABLE gapless_documents (number bigint);
		CREATE TABLE immediate_documents (number bigint);
		CREATE TABLE loose_documents (number bigint);
		SELECT segid_number_column('gapless_documents', 'number', 'gapless', at_commit => true),
			segid_number_column('immediate_documents', 'number', 'gapless'), segid_number_column('loose_documents', 'number', 'loose')
		SQL
	_throughput($report);
	_loads($report, $db);
	_scopes($report, $db);
}

1;
