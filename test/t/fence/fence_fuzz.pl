# No damaged fence file is believed.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Fuzz qw(rounds damaged);
use Test::More;

my $fence = scratch_dir();
my $node = new_node('main', conf => "segid.fence_directory = '$fence'");
my $s = session($node);
my $PROBLEMS = q{SELECT count(*) FROM segid.status WHERE state NOT IN ('ready', 'idle')};

$s->query(q{SELECT segid_create('order_id'); SELECT segid_next('order_id')});
my ($file) = glob "$fence/*.fence";
my $sound = slurp_file($file);

my @believed = grep { write_file($file, $_); $s->query($PROBLEMS) == 0 } map { damaged($sound) } rounds(500);
is_deeply(\@believed, [], 'each damaged file is reported');
write_file($file, $sound);
is($s->query($PROBLEMS), 0, 'and the sound one is not');

done_testing();
