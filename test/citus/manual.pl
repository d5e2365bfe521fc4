# The examples of the manual's page on Citus run, and print what it shows.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Citus;
use SegidTest::Manual qw(check_examples);
use Test::More;

my $cluster = SegidTest::Citus->new(2);
my $reader = session($cluster->coordinator);
my %actual = (
	q{'worker-3', 5432} => SegidTest::Citus::address(SegidTest::Citus::spare_node('worker3')),
	q{host 'coordinator', dbname 'app'} => "host '127.0.0.1', port '${\ $cluster->coordinator->port}', dbname 'postgres'",
	q{user 'segid'} => "user '${\ $reader->query('SELECT current_user')}'");
my $text = slurp_file('docs/citus.md');

$text =~ s/\Q$_\E/$actual{$_}/ or die "the page lacks $_" for keys %actual;
check_examples($reader, 'docs/citus.md', $text);

done_testing();
