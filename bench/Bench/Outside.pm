# IDs that leave the database: public IDs, and blocks for applications.

package Bench::Outside;

use strict;
use warnings;

use Bench::PerId;
use Bench::Psql;
use Bench::Samples;
use Bench::Statements;
use Carp qw(croak);

my $IDS = 200_000;

# One row by its public ID.  Both statements return the same columns.
sub _look_ups
{
	my ($report, $db) = @_;
	my ($parse, $view) = ('`id = segid_parse(...)`', '`public_id = ...` in a view');

	$db->run(q{CREATE TABLE looked_up (id bigint PRIMARY KEY, item text);
		INSERT INTO looked_up SELECT n, 'item ' || n FROM generate_series(1, 1000000) n;
		CREATE VIEW shown AS SELECT segid_public('ord', id) AS public_id, item FROM looked_up});
	$db->run('VACUUM ANALYZE looked_up');
	my $wanted = $db->run(q{SELECT segid_public('ord', 654321)});
	for my $protocol (qw(prepared extended))
	{
		my $samples = Bench::Statements::mixed(
			5, [ '--time=1', "--protocol=$protocol", "--define=wanted=$wanted" ],
			$parse => q{SELECT segid_public('ord', id), item FROM looked_up WHERE id = segid_parse('ord', :wanted)},
			$view => 'SELECT public_id, item FROM shown WHERE public_id = :wanted');
		my $kind = $protocol eq 'prepared' ? 'prepared' : 'planned each time';

		$report->timings("A look-up among a million rows, $kind", 'statement', $samples, $parse);
		$report->at_most("A look-up through a view, $kind: time against `segid_parse`", $samples->ratio($view, $parse), 1.3);
	}
	$db->run('DROP TABLE looked_up CASCADE');
}

sub public_ids
{
	my ($report) = @_;
	my $db = Bench::Psql->new;
	my ($scramble, @directions) = ('`segid_scramble`', '`segid_public`', '`segid_parse`');

	$db->run(qq{SELECT segid_create_prefix('ord');
		CREATE TEMP TABLE ids AS SELECT n::bigint, segid_public('ord', n) AS text FROM generate_series(1, $IDS) n});
	my $samples = Bench::Samples->measure(
		21,
		$scramble => Bench::PerId::running(q{SELECT count(segid_scramble(n, '\x2B7E151628AED2A6ABF7158809CF4F3C')) FROM ids}, $IDS, $db),
		$directions[0] => Bench::PerId::running(q{SELECT count(segid_public('ord', n)) FROM ids}, $IDS, $db),
		$directions[1] => Bench::PerId::running(q{SELECT count(segid_parse('ord', text)) FROM ids}, $IDS, $db));

	$report->timings('Public IDs', 'ID', $samples, $scramble);
	$report->at_least("$_: speed against $scramble", $samples->ratio($scramble, $_), 0.8) for @directions;
	_look_ups($report, $db);
}

sub _python
{
	my ($way) = @_;
	local $ENV{PYTHONPATH} = 'clients/python/src';

	open my $run, '-|', '/usr/bin/python3', 'bench/allocator.py', $way or croak "python3: $!";
	my $seconds = <$run>;
	close $run or croak 'bench/allocator.py failed';
	return $seconds;
}

sub allocator
{
	my ($report) = @_;
	my ($select, $blocks) = ('one `SELECT segid_next` each', 'the Python allocator');
	my $samples = Bench::Samples->measure(5, $select => sub { _python('select') }, $blocks => sub { _python('blocks') });

	$report->timings('IDs in a Python program', 'ID', $samples, $select);
	$report->at_least("The Python allocator: speed against $select", $samples->ratio($select, $blocks), 50, '%.0fx');
}

1;
