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
	$report->at_least("Counter, $_: speed against $LOCKED", $samples->ratio($LOCKED, $_), /at commit/ ? 12 : 6) for grep { $_ ne $LOCKED } $samples->names;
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

# Each transaction writes a row and changes it, so the two differ only in which statement numbers it.
sub _posting
{
	my ($report, $db) = @_;
	my %steps = ('at insert' => [qw(true false)], 'when posted' => [qw(false true)]);

	$db->run(<<~'SQL');
		CREATE TABLE drafts (id bigserial PRIMARY KEY, posted boolean, number bigint UNIQUE);
		SELECT segid_number_column('drafts', 'number', 'gapless', scope_columns => '{}', when_column => 'posted')
		SQL
	my @scripts = map {
		($_ => "BEGIN;\nINSERT INTO drafts (posted) VALUES ($steps{$_}[0]) RETURNING id \\gset\nUPDATE drafts SET posted = $steps{$_}[1] WHERE id = :id;\nCOMMIT")
	} sort keys %steps;
	my $latencies = Bench::Pgbench::latencies(["--time=$SECONDS"], @scripts);
	my %median = map { $_ => Bench::Samples::quantile(0.5, @{ $latencies->{$_} }) } keys %steps;

	$report->at_most('Posting a draft against numbering at insert', $median{'when posted'} / $median{'at insert'}, 1.2);
}

sub _long_transactions
{
	my ($report, $db) = @_;

	for my $table (qw(immediate_documents loose_documents))
	{
		my $samples = Bench::Samples->measure(
			3,
			map {
				my $script = "BEGIN;\nSELECT 'INSERT INTO $table DEFAULT VALUES' FROM generate_series(1, $_) \\gexec\nCOMMIT";
				($_ => sub { $db->run("TRUNCATE $table"); $db->seconds($script) })
			} 2000, 20_000);

		$report->at_most("20,000 statements in a transaction against 2,000: $table", $samples->ratio(20_000, 2000), 12, '%.1fx');
	}
}

sub _procedures
{
	my ($report, $db) = @_;
	my %statements = (
		'given numbers' => q{INSERT INTO loose_documents VALUES (segid_peek('loose')::bigint)},
		'gapless draws' => q{SELECT segid_number('gapless'), segid_number('gapless')},
		'at commit' => 'INSERT INTO gapless_documents DEFAULT VALUES');

	$db->run(<<~'SQL');
		CREATE PROCEDURE commits(statement text, INOUT grown numeric DEFAULT 0) LANGUAGE plpgsql AS $$
		BEGIN
			FOR i IN 1..2100 LOOP
				EXECUTE statement;
				COMMIT;
				IF i IN (100, 2100) THEN grown := sum(used_bytes) - grown FROM pg_backend_memory_contexts; END IF;
			END LOOP;
		END$$
		SQL
	$report->at_most("A procedure's growth in 2,000 commits: $_", $db->run("CALL commits(\$\$$statements{$_}\$\$)") / 1000, 200, '%.0f kB')
	  for sort keys %statements;
}

# The median time of a draw, while a client in each of these databases keeps drawing.
sub _median_draw
{
	my (@clients) = @_;

	$_->start("CALL draw_for('$SECONDS s')") for @clients;
	return Bench::Samples::quantile(0.5, map { split /,/, $_->finish =~ tr/{}//dr } @clients);
}

sub _databases
{
	my ($report, $admin) = @_;
	my @names = map { "busy$_" } 1 .. 8;

	$admin->run("CREATE DATABASE $_") for @names;
	my @clients = map { Bench::Psql->new("--dbname=$_") } @names;
	$_->run(<<~'SQL') for @clients;
		CREATE EXTENSION segid;
		SELECT segid_create_counter('loose');
		CREATE PROCEDURE draw_for(duration interval, INOUT seconds float8[] DEFAULT '{}') LANGUAGE plpgsql AS $$
		DECLARE
			began timestamptz;
		BEGIN
			WHILE clock_timestamp() < statement_timestamp() + duration LOOP
				began := clock_timestamp();
				PERFORM segid_number('loose');
				seconds := seconds || extract(epoch FROM clock_timestamp() - began)::float8;
				COMMIT;
			END LOOP;
		END$$
		SQL
	my $samples = Bench::Samples->measure(3, map { my @busy = @clients[ 0 .. $_ - 1 ]; ($_ => sub { _median_draw(@busy) }) } 4, 8);

	$report->at_most('A draw that is not gapless, in eight busy databases against four', $samples->ratio(8, 4), 3);
	$admin->run("DROP DATABASE $_ WITH (FORCE)") for @names;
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
	_posting($report, $db);
	_long_transactions($report, $db);
	_procedures($report, $db);
	_scopes($report, $db);
	_databases($report, $db);
}

1;
