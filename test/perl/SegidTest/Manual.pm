# Running the SQL examples of a page of the manual, and comparing their output with what the page shows.

package SegidTest::Manual;

use strict;
use warnings;

use Exporter qw(import);
use Test::More;

our @EXPORT_OK = qw(check_examples);

# The tables in psql's aligned output, without their padding.  Those with no value in them, as
# from a function that returns void, are left out.
sub tables
{
	my ($output) = @_;
	my @tables = grep { /^-[-+]*\n.*[^\s|]/ms } split /\n\n/, $output;

	return map { s/^-[-+]*\n//mr =~ s/ *[|] */|/gr =~ s/^ +| +$//mgr =~ s/\A\n+|\n+\z//gr } @tables;
}

# check_examples(SESSION, THE PAGE'S NAME, ITS TEXT)
sub check_examples
{
	my ($reader, $page, $text) = @_;
	my $number = 0;

	$reader->query('\pset format aligned \pset tuples_only off \pset footer off');
	while ($text =~ /^```sql\n(.*?)^```\n(?:\n?```(?:text)?\n(.*?)^```$)?/msg)
	{
		my ($example, $output) = ($1, $2 // '');
		my @shown = tables($output);
		my $name = 'example ' . ++$number . " of $page";
		my $result = $reader->try_query($example);
		my @printed = tables($result->{stdout});

		is($result->{sqlstate}, '00000', "$name runs") or diag($result->{stderr});
		is_deeply(\@printed, \@shown, "$name prints what the page shows") or diag($result->{stdout});
		like($result->{stderr}, qr/\Q$_\E/, "$name says: $_") for $output =~ /^(?:NOTICE|DETAIL): +(.*)/mg;
	}
	return cmp_ok($number, '>', 0, "$page has examples");
}

1;
