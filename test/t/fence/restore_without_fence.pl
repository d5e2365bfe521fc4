# A dump carries the marks but not segid.fence_directory.  A fenced tag must
# neither issue nor freeze as if its restored mark were the whole truth.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main');
my $fence = scratch_dir();
my $dump = scratch_dir() . '/dump.sql';
my $ids = recorder();
my $draw = q{SELECT segid_next('t') FROM generate_series(1, 5000)};

$node->safe_psql('postgres', "ALTER DATABASE postgres SET segid.fence_directory = '$fence'");
$node->safe_psql('postgres', q{SELECT segid_create('t', step => 100, max_step => 100), segid_create('unused')});
$ids->add($node->safe_psql('postgres', q{SELECT segid_next('t')}));
runs($node, 'pg_dump', '--file', $dump, $node->connstr('postgres'));
$ids->add($node->safe_psql('postgres', $draw));
my $unused = recorder();
$unused->add($node->safe_psql('postgres', q{SELECT segid_next('unused')}));

for my $copy (qw(resumed frozen vouched))
{
	$node->safe_psql('postgres', "CREATE DATABASE $copy");
	$node->safe_psql($copy, slurp_file($dump));
}

fails_with(session($node, db => 'resumed'), $draw, '55000', qr/without its fence/, 'without the setting, the tag stops');
fails_with(session($node, db => 'resumed'), q{SELECT segid_next('unused')}, '55000', qr/without its fence/, 'so does one that first drew after the dump');
is($node->safe_psql('resumed', 'SELECT state FROM segid.status'), "held\nheld", 'they show as held');
$node->safe_psql('postgres', "ALTER DATABASE resumed SET segid.fence_directory = '$fence'");
$ids->add($node->safe_psql('resumed', $draw));
$unused->add($node->safe_psql('resumed', q{SELECT segid_next('unused')}));
$unused->is_unique('with the setting, the unused tag continues above its fence');

$node->safe_psql('postgres', "ALTER DATABASE frozen SET segid.fence_directory = '$fence'");
my $mark = $node->safe_psql('frozen', q{SELECT segid_freeze('t')});
cmp_ok($mark, '>=', $node->safe_psql('resumed', q{SELECT last_taken FROM segid.buffers() WHERE tag = 't'}), 'a frozen mark covers the fence');

$node->safe_psql('vouched', "SELECT segid_resume('t', $mark)");
$ids->add($node->safe_psql('vouched', $draw));
$ids->is_unique('no ID came twice');

done_testing();
