# Sequences that segid serves: waits, mixed use, and many of them.

package Bench::Sequences;

use strict;
use warnings;

use Bench::PerId;
use Bench::Pgbench;
use Bench::Psql;
use Bench::Report;
use Bench::Samples;

my $WAITS = q{SELECT waits FROM segid.sequence_overview WHERE sequence = '%s'::regclass};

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
	my ($waits, $foreign) = split /[|]/, $db->run(q{SELECT waits, foreign_draws FROM segid.sequence_overview WHERE sequence = 'both'::regclass});

	$report->timings('Mixed use of one sequence', 'ID', $samples, $plain);
	$report->at_most('Mixed use: flushes for each foreign draw', $waits / $foreign, 1, '%.2f');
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
