# 10,000 tags against 1,000.

package Bench::Scale;

use strict;
use warnings;

use Bench::Psql;
use Bench::Report;
use Bench::Samples;
use Carp qw(croak);
use List::Util qw(min pairkeys pairs sum0);

my ($FEW, $MANY) = (1000, 10_000);
my $ROUNDS = 5;
my $READS = 3;

# In order; N stands for the number of tags.
my @WORK = (
	'creation' => q{SELECT count(segid_create('tag_' || n)) FROM generate_series(1, N) n},
	'first draws' => q{SELECT max(segid_next('tag_' || n)) FROM generate_series(1, N) n},
	(map { ("`segid.$_`" => "SELECT count(v::text) FROM segid.$_ v") } qw(status segments stats health)),
	'`segid_metrics()`' => 'SELECT length(segid_metrics())');

# The dynamic shared memory that a connection has mapped, whether in use or not.
sub shared_bytes
{
	my ($db) = @_;
	my $path = '/proc/' . $db->run('SELECT pg_backend_pid()') . '/maps';
	open my $maps, '<', $path or croak "$path: $!";
	my @lines = <$maps>;
	close $maps;
	return sum0 map { m{^(\w+)-(\w+) .*/PostgreSQL[.]\d+} ? _address($2) - _address($1) : 0 } @lines;
}

sub _address
{
	my ($digits) = @_;
	return unpack 'Q>', pack 'H*', sprintf '%016s', $digits;
}

# Returns the seconds for each kind of work in a new database, and the memory that the tags took.
sub _in_new_database
{
	my ($admin, $tags) = @_;
	my %result;

	$admin->run('CREATE DATABASE many');
	my $db = Bench::Psql->new('--dbname=many');
	$db->run('CREATE EXTENSION segid; SELECT segid.memory(), count(*) FROM segid.status');
	my $before = shared_bytes($db);
	for my $work (pairs @WORK)
	{
		my $sql = $work->value =~ s/\bN\b/$tags/r;
		$result{ $work->key } = min map { $db->seconds($sql) } 1 .. ($sql eq $work->value ? $READS : 1);
	}
	$result{bytes} = (shared_bytes($db) - $before) / $tags;
	$admin->run('DROP DATABASE many WITH (FORCE)');
	return \%result;
}

sub run
{
	my ($report) = @_;
	my $admin = Bench::Psql->new;
	my @rounds = map {
		{ $MANY => _in_new_database($admin, $MANY), $FEW => _in_new_database($admin, $FEW) }
	} 1 .. $ROUNDS;

	$report->table('Many tags', q{}, '1,000 tags', '10,000 tags');
	for my $name (pairkeys @WORK)
	{
		my $samples = Bench::Samples->measure(
			$ROUNDS,
			map {
				my $tags = $_;
				my @seconds = map { $_->{$tags}{$name} } @rounds;
				($tags => sub { shift @seconds })
			} $FEW, $MANY);
		$report->row($name, map { Bench::Report::duration($samples->seconds($_)) } $FEW, $MANY);
		$report->at_most("10,000 tags against 1,000: $name", $samples->ratio($MANY, $FEW), 12, '%.1fx');
	}

	# Later rounds reuse the first one's memory.
	$report->at_most('Shared memory per tag', $rounds[0]{$MANY}{bytes}, 2048, '%d bytes');
}

1;
