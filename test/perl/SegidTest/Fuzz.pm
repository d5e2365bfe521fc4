# Seeded damage to text.  FUZZ_SEED chooses other damage, and FUZZ_SCALE multiplies the rounds.

package SegidTest::Fuzz;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(rounds damaged);

my @SPLINTERS = ('', "\0", "\n", ' ', '-', '0', '1', '9' x 19, '9223372036854775807', "\xff", '%s%n', 'x' x 3000);

srand($ENV{FUZZ_SEED} // 1);

sub rounds
{
	my ($count) = @_;
	return 1 .. $count * ($ENV{FUZZ_SCALE} // 1);
}

# A text that differs from the given one.
sub damaged
{
	my ($original) = @_;
	my $text = $original;

	while ($text eq $original || rand() < 0.3)
	{
		substr $text, rand(1 + length $text), rand() < 0.1 ? rand length $text : rand 2, rand() < 0.3 ? chr rand 256 : $SPLINTERS[ rand @SPLINTERS ];
	}
	return $text;
}

1;
