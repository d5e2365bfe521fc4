# Loading a million rows into a logged table whose key is a default.

package Bench::Loading;

use strict;
use warnings;

use Bench::Psql;
use Bench::Samples;
use Cwd qw(getcwd);
use List::Util qw(pairs);

my $ROWS = 1_000_000;
my ($SEGID, $SERIAL, $CACHED) = ('`segid_next`', '`bigserial`', '`nextval`, `CACHE 1000000`');
my $SERVED = '`segid_nextval`';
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
	my $samples = _measure($db, 15, _copy_statement($db), q{}, {}, @INTEGERS);

	$report->timings('COPY of a million rows, no index', 'row', $samples, $SERIAL);
	$report->chart('Time per row, COPY with no index', $samples, $samples->names);
	$report->at_least("COPY, no index: speed against $SERIAL", $samples->ratio($SERIAL, $SEGID), 1.6);
	$report->at_least('COPY, no index: speed against `CACHE 1000000`', $samples->ratio($CACHED, $SEGID), 1.2);
	$report->at_least("COPY, no index: speed of $SERVED against $SERIAL", $samples->ratio($SERIAL, $SERVED), 1.8);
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

1;
