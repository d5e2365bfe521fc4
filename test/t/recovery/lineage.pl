# A mark that was last raised elsewhere is reported, held by segid.hold_after, and lifted by a fence.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $NEXT = q{SELECT segid_next('order_id')};
my $dir = scratch_dir();
my $fence = scratch_dir();
my $node = new_node('main', extension => 0);
my $admin = session($node);
my $ids = recorder();
my $s;

sub set_for_app
{
	my ($setting) = @_;

	$admin->query("ALTER DATABASE app $setting");
	$s = session($node, db => 'app');
	return;
}

sub restore
{
	return runs($node, qw(pg_restore --clean --if-exists -d app), "$dir/app.dump");
}

sub dump_and_go_on
{
	$ids->add(draw($s, 'order_id', 100));
	runs($node, qw(pg_dump --no-sync -Fc -d app -f), "$dir/app.dump");
	$ids->add(draw($s, 'order_id', 100));
	return;
}

sub warnings_of
{
	my ($session) = @_;
	return $session->query(q{SELECT count(*) FROM segid.health WHERE tag = 'order_id' AND problem ~* 'restore'});
}

$admin->query('CREATE DATABASE app');
set_for_app(q{SET segid.hold_after = 'recovery'});
$s->query(q{CREATE EXTENSION segid; SELECT segid_create('order_id', step => 10, max_step => 10)});
$ids->add(draw($s, 'order_id'));
$s->query('VACUUM FULL segid.marks');
$node->stop('immediate');
$node->start;
$admin = session($node);
set_for_app(q{SET segid.hold_after = 'recovery'});
is_above($ids, draw($s, 'order_id'), 'neither a crash nor a rewrite of the table is a restore');
is(warnings_of($s), 0, 'and segid.health does not say so');

dump_and_go_on();
restore();
for my $level (qw(recovery restore))
{
	set_for_app("SET segid.hold_after = '$level'");
	fails_with($s, $NEXT, '55000', qr/is held after a restore.*segid_resume/s, "hold_after = $level holds a reloaded dump");
}
fails_with($s, q{SELECT segid_reserve('order_id', 5)}, '55000', qr/is held/, 'a reservation is held too');
is($s->query('SELECT state FROM segid.status'), 'held', 'segid.status shows the hold');
ok(warnings_of($s), 'and so does segid.health');
$s->query(q{SELECT segid_freeze('order_id'), segid_thaw('order_id'), segid_drop('order_id')});
$s->query(q{SELECT segid_create('order_id', step => 10, max_step => 10)});
fails_with($s, $NEXT, '55000', qr/is held/, 'neither a thaw nor creating the tag again ends it');
fails_with($s, "SELECT segid_advance('order_id', 5); $NEXT", '55000', qr/is held/, 'nor does an advance');
$s->query("SELECT segid_resume('order_id', ${\ $ids->max})");
is_above($ids, draw($s, 'order_id'), 'segid_resume does');
is(warnings_of($s), 0, 'and clears the warning');

runs($node, qw(pg_restore --clean --if-exists -f), "$dir/app.sql", "$dir/app.dump");
fails_with(session($node, db => 'app'), "BEGIN;\n\\i $dir/app.sql\nSELECT public.segid_next('order_id'); ROLLBACK",
	'55000', qr/is held/, 'the restoring transaction itself is held');

$s->quit;
$admin->query(q{CREATE DATABASE copy TEMPLATE app; ALTER DATABASE copy SET segid.hold_after = 'restore'});
my $copy = session($node, db => 'copy');
fails_with($copy, $NEXT, '55000', qr/is held/, 'a template copy is held');

my $log_start = -s $node->logfile;
$admin->query('ALTER DATABASE copy RESET segid.hold_after');
is_above($ids, draw($copy, 'order_id', 50), 'by default it leaps');
is(scalar(() = slurp_file($node->logfile, $log_start) =~ /segid leaps after a restore/g), 1, 'which is logged once');
ok(warnings_of($copy), 'and stays in segid.health');

set_for_app('RESET segid.hold_after');
set_for_app("SET segid.fence_directory = '$fence'");
$s->query("SELECT segid_resume('order_id', ${\ $ids->max})");
dump_and_go_on();
restore();
cmp_ok($s->query(q{SELECT segid_freeze('order_id')}), '>=', $ids->max, 'a restored tag is frozen at its fence, not at its old mark');
$s->query(q{SELECT segid_thaw('order_id')});
is_above($ids, draw($s, 'order_id'), 'with a fence, pg_restore --clean continues above the IDs issued since the dump');

runs($node, qw(pg_restore --clean -d copy), "$dir/app.dump");
fails_with($copy, $NEXT, '55000', qr/held after a restore without its fence/, 'a fenced tag that is restored without its fence is held');

$admin->query('DROP DATABASE app WITH (FORCE)');
my $book = runbook('Restore with a fence', '/mnt/fence/app' => $fence);
$admin->query('CREATE DATABASE app');
runs($node, qw(pg_restore -d app), "$dir/app.dump");
$book->sql($admin);
$s = session($node, db => 'app');
is_above($ids, draw($s, 'order_id'), 'the runbook restores it above the fence');
ok(warnings_of($s), 'with a warning');
$book->sql($s);
is(warnings_of($s), 0, 'which its last step clears');
$book->is_finished;

$ids->is_unique('no ID came twice');
done_testing();
