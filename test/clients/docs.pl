# The recipes in docs/orms.md are the code that these tests run:
# each block is taken from the file that the line above it links to.

use strict;
use warnings;

use Test::More;

sub contents
{
	my ($path) = @_;
	open my $file, '<', $path or die "could not open $path: $!";
	my $text = do { local $/ = undef; <$file> };
	close $file or die "could not read $path: $!";
	return $text;
}

my $tested = contents('docs/orms.md');
my $blocks;
my @strays;
while ($tested =~ /^([^\n]*)\n\n```\w+\n(.*?)^```$/msg)
{
	my ($introduction, $code) = ($1, $2);
	my ($path) = $introduction =~ m{\]\(\.\./(test/clients/[^)]+)\)};
	push @strays, $introduction if !$path || index(contents($path), $code) < 0;
	$blocks++;
}
is($blocks, scalar(() = $tested =~ /^```/mg) / 2, 'every code block was read');
is_deeply(\@strays, [], 'and is in the file that it links to');
done_testing();
