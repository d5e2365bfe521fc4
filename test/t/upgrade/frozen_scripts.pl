# The committed scripts of each release are, byte for byte, those that its own commit builds.

use strict;
use warnings;
use File::Basename qw(basename);
use PostgreSQL::Test::Utils;
use SegidTest::Prefix;
use Test::More;

my %SCRIPTS = ('1.0' => ['segid--1.0.sql'], '1.1' => [qw(segid--1.0--1.1.sql segid--1.0.sql segid--1.1.sql)]);
my $prefix = SegidTest::Prefix->new('today');

for my $release (@SegidTest::Prefix::RELEASES)
{
	my @built = sort glob $prefix->build_folder($release) . '/segid--*.sql';

	is_deeply([ map { basename($_) } @built ], $SCRIPTS{$release}, "the scripts that $release builds");
	ok(slurp_file(basename($_)) eq slurp_file($_), basename($_) . " is as $release builds it") for @built;
}

done_testing();
