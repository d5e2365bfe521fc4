# Loading a million rows into a logged table whose key is a default, and CREATE TABLE AS in parallel.

package Bench::Loading;

use strict;
use warnings;

use Bench::Psql;
use Bench::Samples;
use Cwd qw(getcwd);
use List::Util qw(pairs);

my $ROWS = 1_000_000;
my ($SEGID, $SERIAL, $CACHED) = ('`segid_next`', '`bigserial`', '`nextval`, `CACHE 1000000`');
my ($SERVED, $LIMIT) = ('`segid_nextval`', 'a constant');
my @INTEGERS = (
	$SEGID => q{bigint NOT NULL DEFAULT segid_next('t')},
	$SERVED => q{bigint NOT NULL DEFAULT segid_nextval('served')},
	$CACHED => q{bigint NOT NULL DEFAULT nextval('cached')},
	$SERIAL => 'bigserial');

sub _copy_statement
{
	my ($db) = @_;
	my $file = getcwd() . '/rows.txt';
	$db->run("COPY (SELECT generate_series(1, $ROWS)) TO '$file'");
	return "COPY loaded (n) FROM '$file'";
}

# Also notes each contender's index size in SIZES.
sub _measure
{
	my ($db, $rounds, $statement, $constraint, $sizes, @keys) = @_;
	return Bench::Samples->measure(
		$rounds,
		map {
			my ($name, $key) = @{$_};
			($name => sub {
				# Dropped last, so that the load reuses its memory: in a virtual machine, fresh pages can cost more than the rows.
				$db->run("CHECKPOINT; DROP TABLE IF EXISTS loaded; CREATE TABLE loaded (id $key $constraint, n integer)");
				my $seconds = $db->seconds($statement);
				$sizes->{$name} = $db->run(q{SELECT pg_size_pretty(pg_indexes_size('loaded'))});
				return $seconds / $ROWS;
			})
		} pairs @keys);
}

sub without_index
{
	my ($report) = @_;
	my $db = Bench::Psql->new;
	my $samples = _measure($db, 15, _copy_statement($db), q{}, {}, $LIMIT => 'bigint NOT NULL DEFAULT 1', @INTEGERS);

	$report->timings('COPY of a million rows, no index', 'row', $samples, $SERIAL);
	$report->chart('Time per row, COPY with no index', $samples, $samples->names);
	$report->at_least("COPY, no index: speed against $SERIAL", $samples->ratio($SERIAL, $SEGID), 1.6);
	$report->at_least('COPY, no index: speed against `CACHE 1000000`', $samples->ratio($CACHED, $SEGID), 1.2);
	$report->at_least("COPY, no index: speed of $SERVED against $SERIAL", $samples->ratio($SERIAL, $SERVED), 1.8);
	$report->at_most("COPY, no index: time of $_ against $LIMIT", $samples->ratio($_, $LIMIT), 1.1) for $SEGID, $SERVED;
}

sub with_primary_key
{
	my ($report) = @_;
	my $db = Bench::Psql->new;
	my @uuids = map { ("`$_`" => "uuid DEFAULT $_()") }
	  grep { $db->run("SELECT to_regprocedure('$_()') IS NOT NULL") eq 't' } qw(uuidv7 gen_random_uuid);
	my @two_keys = ('`segid_next`, and a unique `uuid`' => q{bigint DEFAULT segid_next('t') UNIQUE, public uuid DEFAULT gen_random_uuid()});
	my %sizes;
	my $copy = _measure($db, 7, _copy_statement($db), 'PRIMARY KEY', \%sizes, @INTEGERS, @uuids, @two_keys);
	my $insert = _measure($db, 7, "INSERT INTO loaded (n) SELECT generate_series(1, $ROWS)", 'PRIMARY KEY', {}, @INTEGERS);

	$report->timings('COPY of a million rows, with a primary key', 'row', $copy, $SERIAL, 'Index size' => \%sizes);
	$report->timings('INSERT ... SELECT of a million rows, with a primary key', 'row', $insert, $SERIAL);
	$report->chart('Time per row, COPY with a primary key', $copy, grep { !/unique/ } $copy->names);
	$report->at_least("COPY, primary key: speed against $SERIAL", $copy->ratio($SERIAL, $SEGID), 1.1);
	$report->at_least("INSERT ... SELECT, primary key: speed against $SERIAL", $insert->ratio($SERIAL, $SEGID), 1.1);
}

# The scan keeps one row in a hundred. nextval makes the plan serial, and segid_next does not.
sub in_parallel
{
	my ($report) = @_;
	my $db = Bench::Psql->new;
	my $NEXTVAL = '`nextval`';
	my $scanned = 3 * $ROWS;
	my $creating = sub {
		my ($call) = @_;
		return sub {
			$db->run('DROP TABLE IF EXISTS loaded');
			return $db->seconds("CREATE TABLE loaded AS SELECT $call AS id, n FROM scanned WHERE label LIKE '%00'") / $scanned;
		};
	};

	$db->run("CREATE TABLE scanned AS SELECT n, 'customer number ' || n AS label FROM generate_series(1, $scanned) n; VACUUM ANALYZE scanned; CHECKPOINT");
	my $samples = Bench::Samples->measure(11, $SEGID => $creating->(q{segid_next('t')}), $NEXTVAL => $creating->(q{nextval('plain')}));
	$db->run('DROP TABLE scanned');

	$report->timings('CREATE TABLE AS over a scan that keeps one row in a hundred', 'scanned row', $samples, $NEXTVAL);
	$report->at_least("CREATE TABLE AS: speed against $NEXTVAL", $samples->ratio($NEXTVAL, $SEGID), 1.5);
}

1;
