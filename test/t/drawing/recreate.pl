# A re-created tag, extension or database never sees the buffer of its predecessor.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node();
my $admin = session($node);
my $holder = session($node);
my $CREATE = q{SELECT FROM segid_create('t', cache => 'backend');};
my $DRAW = q{SELECT segid_next('t') FROM generate_series(1, 10);};

my $ids = recorder();
$admin->query($CREATE);
for my $recreate ("SELECT FROM segid_drop('t'); $CREATE", "BEGIN; SELECT FROM segid_drop('t'); $CREATE COMMIT")
{
	$ids->add($holder->query($DRAW));
	my $mark = mark_of($admin, 't');
	$admin->query($recreate);
	my ($first) = $ids->add($holder->query($DRAW));
	cmp_ok($first, '>', $mark, 'a re-created tag continues above its mark');
}
$ids->add($admin->query("BEGIN; SELECT FROM segid_drop('t'); $CREATE $DRAW ROLLBACK; $DRAW"), $holder->query($DRAW));
$ids->add($admin->query("BEGIN; DROP EXTENSION segid; ROLLBACK; $DRAW"), $holder->query($DRAW));
$ids->is_unique('no ID came twice, also when a drop was rolled back');

$admin->query("SELECT FROM segid_drop('t'); SELECT FROM segid_forget('t'); $CREATE");
is($holder->query(q{SELECT segid_next('t')}), 1, 'a forgotten tag starts again');

$holder->query($DRAW);
$admin->query(q{DROP EXTENSION segid; CREATE EXTENSION segid});
fails_with($holder, $DRAW, '42704', 'a new extension has no tags');
$admin->query($CREATE);
is($holder->query(q{SELECT segid_next('t')}), 1, 'and its tag starts at 1, not in the old slice');
is(mark_of($admin, 't'), 1000, 'under a mark of its own');

$holder->query($DRAW);
$admin->query('DROP EXTENSION segid');
ok(poll('the worker to leave', sub { worker_pid($admin) eq '' }), 'the worker leaves with the extension');

# Copies of one template have the same table OID, so the whole key of the buffer recurs.  No other
# worker runs, which could reclaim the buffer first.
$admin->query('CREATE DATABASE model STRATEGY file_copy');
session($node, db => 'model')->query("CREATE EXTENSION segid; $CREATE");
my $COPY = 'CREATE DATABASE twin TEMPLATE model OID 50000 STRATEGY file_copy';
$admin->query($COPY);
session($node, db => 'twin')->query($DRAW);
$admin->query("DROP DATABASE twin; $COPY");

$ids = recorder();
my $twin = session($node, db => 'twin');
$ids->add($twin->query($DRAW));
cmp_ok($ids->max, '<=', mark_of($twin, 't'), 'a database with a recycled OID issues only what its own mark covers');
$_->quit for $admin, $holder, $twin;
$node->restart;
$ids->add(session($node, db => 'twin')->query(q{SELECT segid_next('t') FROM generate_series(1, 3000)}));
$ids->is_unique('so nothing repeats after a restart');

done_testing();
