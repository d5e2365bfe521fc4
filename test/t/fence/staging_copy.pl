# An intact fence makes the leap needless, and segid_leap frees a copy that lacks the fence.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $fence = scratch_dir();
my $node = new_node('main', extension => 0, conf => 'segid.node = 1');
my $admin = session($node);
my $ids = recorder();

$admin->query("CREATE DATABASE app; ALTER DATABASE app SET segid.fence_directory = '$fence'");
my $s = session($node, db => 'app');
$s->query(q{CREATE EXTENSION segid; SELECT segid_create('t', step => 10, max_step => 10), segid_create_snowflake('flake', '2020-01-01')});
is($s->try_query(q{SELECT segid_create('small', max_value => 100000)})->{stderr}, '', 'a narrow tag with a fence gets no notice');
$ids->add(draw($s, 't'));
$s->query(q{SELECT segid_next('small')});
is($s->query('SELECT DISTINCT after_restore FROM segid.status'), 'fence', 'segid.status shows the fence');
$s->quit;
$admin->query("CREATE DATABASE $_ TEMPLATE app") for qw(staging again);
$ids->add(draw(session($node, db => 'app'), 't', 100));

$admin->query("ALTER DATABASE again SET segid.fence_directory = '$fence'");
$s = session($node, db => 'again');
is_above($ids, draw($s, 't', 100), 'with its fence, a restored tag goes on');
cmp_ok(draw($s, $_), '<', 10_000, "and tag $_ neither leaps nor stops") for qw(t small);

$s = session($node, db => 'staging');
fails_with($s, draw_sql('t'), '55000', qr/without its fence.*HINT.*segid_leap\(\)/s, 'without it, the hint offers segid_leap');
fails_with($s, q{SELECT segid_advance('t', 1), segid_next('t')}, '55000', qr/without its fence/, 'an advance does not let go of the fence');
is($s->query('SELECT tag, action FROM segid_leap()'), "flake|leapt\nsmall|skipped\nt|leapt", 'segid_leap does, for the tags that can leap');
is_above($ids, draw($s, 't', 100), 'which go on above production');
like(draw($s, 'flake'), qr/\A[0-9]+\z/, 'or by the clock');

done_testing();
