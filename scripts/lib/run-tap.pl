#!/usr/bin/perl
# Runs programs that print TAP through prove's harness, and writes
# "PASSED FAILED SKIPPED" to a file.  A program that dies or asserts nothing
# counts as a failure, and one that is skipped whole as one skip.  Each skip is
# also printed as "skipped: PROGRAM: REASON", which .ci/run reads.
#
# usage: run-tap.pl COUNTS_FILE JOBS PROGRAM...

use strict;
use warnings;

use TAP::Harness;

my ($counts_file, $jobs, @programs) = @ARGV;
my (%parser_of, %skips_of);

# The parser keeps the numbers of skipped tests, but not their reasons.
sub collect_skips
{
	my ($parser, $job) = @_;
	my $reasons = $skips_of{ $job->[0] } = [];

	$parser->callback(ALL => sub { push @{$reasons}, $_[0]->explanation if $_[0]->has_skip });
	return;
}

my $harness = TAP::Harness->new(
	{
		jobs => $jobs,
		timer => 1,
		failures => 1,
		verbosity => $ENV{VERBOSE} ? 1 : 0,
		exec => sub { return $_[1] =~ /[.]pl\z/ ? [ $^X, $_[1] ] : [ $_[1] ] },
		callbacks => { made_parser => \&collect_skips, after_test => sub { $parser_of{ $_[0][0] } = $_[1] } },
	});
eval { $harness->runtests(@programs); 1 } or print $@;

my ($passed, $failed, $skipped) = (0, 0, 0);
for my $program (@programs)
{
	my $parser = $parser_of{$program};
	if (!$parser || !($parser->tests_run || $parser->skip_all))
	{
		print "$program ran no test\n";
		$failed++;
		next;
	}
	$passed += $parser->passed - $parser->skipped;
	$failed += $parser->failed || ($parser->has_problems ? 1 : 0);
	$skipped += @{ $skips_of{$program} };
	print "skipped: $program: $_\n" for @{ $skips_of{$program} };
}

open my $counts, '>', $counts_file or die "could not open $counts_file: $!";
print {$counts} "$passed $failed $skipped\n";
close $counts or die "could not write $counts_file: $!";
