# The commands of one section of the manual, run in the order they are printed.

package SegidTest::Runbook;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(runbook);

my $DOCS = dirname(__FILE__) . '/../../../docs';

# runbook(HEADING, EXAMPLE => ACTUAL, ...): the pairs replace the page's example paths and names.
# A heading that is not in runbooks.md is written as "PAGE.md#HEADING".
sub runbook
{
	my ($place, %actual) = @_;
	my ($page, $heading) = $place =~ /\A(.+[.]md)\#(.+)/ ? ($1, $2) : ('runbooks.md', $place);
	my ($section) = slurp_file("$DOCS/$page") =~ /^\#+[ ]\Q$heading\E\n(.*?)(?=^\#|\z)/msx or croak "no runbook \"$heading\"";
	my $examples = join '|', map { quotemeta } keys %actual;
	my @blocks;

	$section =~ s/($examples)/$actual{$1}/g if %actual;
	while ($section =~ /^[ ]*```(\w+)\n(.*?)^[ ]*```$/msgx)
	{
		my ($language, $block) = ($1, $2);

		# A block of text after a command shows what that command prints.
		push @blocks, $block if $language ne 'text' || !@blocks;
	}
	return bless { heading => $heading, blocks => \@blocks }, __PACKAGE__;
}

# Takes the next block, for a test that runs it itself.
sub text
{
	my ($self) = @_;
	return shift @{ $self->{blocks} } // croak "runbook \"$self->{heading}\" has no more commands";
}

# Runs the next block in a session, and returns its output.
sub sql
{
	my ($self, $session) = @_;
	return $session->query($self->text);
}

# Runs the next block in a shell whose programs connect to a node.
sub shell
{
	my ($self, $node) = @_;
	my $commands = $self->text;

	$node->run_log([ qw(bash -e -o pipefail -c), $commands ]) or croak "failed: $commands";
	return;
}

# How many blocks are left.
sub count
{
	my ($self) = @_;
	return scalar @{ $self->{blocks} };
}

sub is_finished
{
	my ($self) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply($self->{blocks}, [], "every command of \"$self->{heading}\" was run");
}

1;
