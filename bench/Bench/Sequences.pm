# Sequences that segid serves: the setting against a server without it, waits, mixed use, and many of them.

package Bench::Sequences;

use strict;
use warnings;

use Bench::PerId;
use Bench::Pgbench;
use Bench::Psql;
use Bench::Report;
use Bench::Samples;
use Cwd qw(getcwd);
use List::Util qw(sum);

my $WAITS = q{SELECT waits FROM segid.sequence_overview WHERE sequence = '%s'::regclass};

my ($ON, $OFF) = ('with the setting', 'a plain server');

# One connection to each of two databases. Only the first loads segid, and has the setting.
sub _both_ways
{
	my ($admin) = @_;

	$admin->run(q{CREATE DATABASE served; CREATE DATABASE plain;
		ALTER DATABASE served SET session_preload_libraries = segid; ALTER DATABASE served SET segid.serve_sequences = on});
	my %db = ($ON => Bench::Psql->new('--dbname=served'), $OFF => Bench::Psql->new('--dbname=plain'));
	$db{$ON}->run('CREATE EXTENSION segid');
	$_->run('CREATE SEQUENCE s; CREATE TABLE t (id bigserial PRIMARY KEY, n integer)') for values %db;
	return \%db;
}

# CONTENDER makes a contender from a connection and its database's name.
sub _compare
{
	my ($report, $db, $title, $unit, $target, $contender) = @_;
	my $samples = Bench::Samples->measure(11, $OFF => $contender->($db->{$OFF}, 'plain'), $ON => $contender->($db->{$ON}, 'served'));

	$report->timings("`segid.serve_sequences`: $title", $unit, $samples, $OFF);
	$report->at_least("`segid.serve_sequences`, $title: speed against a plain server", $samples->ratio($OFF, $ON), $target);
}

sub _copying
{
	my ($key, $file, $rows) = @_;
	return sub {
		my ($db) = @_;
		return sub {
			$db->run("CHECKPOINT; DROP TABLE IF EXISTS loaded; CREATE TABLE loaded (id $key, n integer)");
			return $db->seconds("COPY loaded (n) FROM '$file'") / $rows;
		};
	};
}

# Each load has a new sequence, so it includes the waits while the step grows.
sub _against_a_constant
{
	my ($report, $db, $file, $rows) = @_;
	my ($limit, @served) = ('a constant', '`bigserial`', 'identity');
	my %key = ($limit => 'bigint NOT NULL DEFAULT 1', '`bigserial`' => 'bigserial', identity => 'bigint GENERATED ALWAYS AS IDENTITY');
	my $samples = Bench::Samples->measure(15, map { ($_ => _copying($key{$_}, $file, $rows)->($db)) } $limit, @served);

	$report->timings('`segid.serve_sequences`: COPY against its limit', 'row', $samples, $limit);
	$report->at_most("`segid.serve_sequences`, COPY: time of $_ against $limit", $samples->ratio($_, $limit), 1.1) for @served;
}

sub _one_at_a_time
{
	my ($sql) = @_;
	return sub {
		my (undef, $database) = @_;
		return sub {
			local $ENV{PGDATABASE} = $database;
			my $latencies = Bench::Pgbench::latencies(['--time=1'], statement => $sql)->{statement};
			return sum(@{$latencies}) / @{$latencies};
		};
	};
}

sub setting
{
	my ($report) = @_;
	my $admin = Bench::Psql->new;
	my $db = _both_ways($admin);
	my ($file, $rows) = (getcwd() . '/rows.txt', 1_000_000);

	$admin->run("COPY (SELECT generate_series(1, $rows)) TO '$file'");
	_compare($report, $db, 'one ID', 'ID', 4.5, sub { Bench::PerId::drawing(q{nextval('s')}, $rows, $_[0]) });
	_compare($report, $db, 'COPY, `bigserial`', 'row', 1.8, _copying('bigserial', $file, $rows));
	_compare($report, $db, 'COPY, identity', 'row', 1.8, _copying('bigint GENERATED ALWAYS AS IDENTITY', $file, $rows));
	_against_a_constant($report, $db->{$ON}, $file, $rows);
	_compare($report, $db, "INSERT of $_", 'statement', 0.97, _one_at_a_time('INSERT INTO t (n) VALUES ' . join ', ', ('(1)') x $_)) for 1, 10, 100;
	_compare($report, $db, 'no sequence', 'statement', 0.98, _one_at_a_time('SELECT n FROM t WHERE id = 1'));
	undef $db;
	$admin->run("DROP DATABASE $_ WITH (FORCE)") for qw(served plain);
}

sub _steady
{
	my ($report, $db) = @_;
	my $draw = sub { Bench::Pgbench::latencies([ '--rate=4000', "--time=$_[0]" ], draw => q{SELECT segid_nextval('even')}) };
	local $ENV{PGOPTIONS} = '-c segid.segment_duration=1s';

	$draw->(3);
	my $before = $db->run(sprintf $WAITS, 'even');
	$draw->(10);
	$report->at_most('`segid_nextval` at a steady rate: calls that waited for a flush', $db->run(sprintf $WAITS, 'even') - $before, 0, '%d');
}

# One draw in a hundred goes through nextval.
sub _mixed
{
	my ($report, $db) = @_;
	my ($mixed, $plain) = ('`segid_nextval`, with one draw in 100 by `nextval`', '`nextval`');
	my $samples = Bench::Samples->measure(
		7,
		$plain => Bench::PerId::drawing(q{nextval('plain')}, 50_000, $db),
		$mixed => Bench::PerId::drawing(q{CASE n % 100 WHEN 0 THEN nextval('both') ELSE segid_nextval('both') END}, 50_000, $db));

	$report->timings('Mixed use of one sequence', 'ID', $samples, $plain);
	$report->at_least("Mixed use: speed against $plain", $samples->ratio($plain, $mixed), 1);
}

# Returns the seconds to attach so many sequences, and to draw once from each.
sub _many
{
	my ($admin, $count) = @_;

	$admin->run('CREATE DATABASE sequences');
	my $db = Bench::Psql->new('--dbname=sequences');
	$db->run(qq{CREATE EXTENSION segid; SET synchronous_commit = off;
		DO \$\$BEGIN FOR i IN 1..$count LOOP EXECUTE format('CREATE TABLE t%s (id bigserial)', i); IF i % 100 = 0 THEN COMMIT; END IF; END LOOP; END\$\$;
		ANALYZE pg_class, pg_depend, pg_attrdef, pg_attribute});
	my @seconds = map { $db->seconds($_) } 'SELECT count(*) FROM segid_attach()', 'SELECT max(segid_nextval(seqrelid)) FROM pg_sequence';
	undef $db;
	$admin->run('DROP DATABASE sequences WITH (FORCE)');
	return @seconds;
}

sub run
{
	my ($report) = @_;
	my $db = Bench::Psql->new;

	$db->run('CREATE SEQUENCE even; CREATE SEQUENCE "both"');
	_steady($report, $db);
	_mixed($report, $db);

	my @few = _many($db, 1000);
	my @many = _many($db, 10_000);
	$report->table('Many sequences', q{}, '1,000', '10,000');
	for my $work ([ 0, '`segid_attach`' ], [ 1, 'first draws' ])
	{
		my ($place, $name) = @{$work};
		$report->row($name, map { Bench::Report::duration($_->[$place]) } \@few, \@many);
		$report->at_most("10,000 sequences against 1,000: $name", $many[$place] / $few[$place], 12, '%.1fx');
	}
}

1;
