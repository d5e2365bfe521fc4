# Setting a fence, its files, and the IDs that it covers.

use strict;
use warnings;
use Digest::SHA qw(sha256_hex);
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $root = scratch_dir();
my $fence = "$root/app";
my $node = new_node('main', extension => 0);
my $admin = session($node);
$admin->query('CREATE DATABASE app; CREATE ROLE alice LOGIN; ALTER DATABASE app OWNER TO alice');

my $s = session($node, db => 'app');
my $ids = recorder();
$s->query(q{CREATE EXTENSION segid; SELECT segid_create('order_id')});
$ids->add(draw($s, 'order_id'));

sub file_of
{
	my ($tag) = @_;
	return "$fence/" . (substr($tag, 0, 40) =~ s/[^A-Za-z0-9]/_/gr) . '-' . sha256_hex($tag) . '.fence';
}

sub lose_the_marks
{
	return $s->query('DROP EXTENSION segid; CREATE EXTENSION segid');
}

fails_with($s, q{SET segid.fence_directory = 'fence'}, '22023', qr/absolute path/, 'a relative path is refused');
my $owner = session($node, db => 'app', user => 'alice');
$owner->query('SELECT FROM segid.status');
fails_with($owner, "$_ segid.fence_directory = '$root'", '42501', "only a superuser may $_ the fence") for 'SET', 'ALTER DATABASE app SET';

my $setup = runbook('Set up the fence', '/mnt/fence/app' => $fence);
ok(worker_pid($s), 'the worker is older than the setting');
$setup->shell($node);
$setup->sql($s) for 1 .. 2;
is($s->query('SELECT bool_and(fenced) FROM segid.marks'), 't', 'every tag is fenced after the set-up');
$setup->is_finished;
is(slurp_file(file_of('order_id')), runbook('File format')->text, 'the file is as documented');

$s = session($node, db => 'app');
$ids->add(draw($s, 'order_id', 10));
lose_the_marks();
$s->query(q{SELECT segid_create('order_id')});
is_above($ids, draw($s, 'order_id'), 'the fence covers IDs that were buffered before it was set, and outlives DROP EXTENSION');

my @odd = (
	'../escape', '/abs/path', '.', '..', 'a b', 'a_b', 'A_B', q{it's "%s" %n $x \\}, 'max_id 999999',
	"\xe8\xae\xa2\xe5\x8d\x95", 'x' x 255, 'x' x 254 . 'y');
my %odd_ids = map { $_ => recorder() } @odd;
for my $round (1 .. 2)
{
	lose_the_marks();
	$s->query(q{SELECT segid_create('} . s/'/''/gr . q{')}) for @odd;
	$odd_ids{$_}->add(draw($s, $_)) for @odd;
}
is_deeply([ map { [ $odd_ids{$_}->ids ] } @odd ], [ ([ 1, 1001 ]) x @odd ], 'odd names each have a fence of their own');
is_deeply([ sort glob "$fence/*.fence" ], [ sort map { file_of($_) } @odd, 'order_id' ], 'under the documented file names');
is_deeply([ grep { !/^[.]+\z/ } slurp_dir($root) ], ['app'], 'and nothing is written outside the folder');

my $migration = q{BEGIN; SELECT FROM segid_create('private'); SELECT segid_next('private') FROM generate_series(1, 1500)};
my $private = recorder();
$private->add($s->query("$migration; ROLLBACK"));
is_above($private, $s->query("$migration; COMMIT"), 'a tag created and drawn in one transaction obeys the fence, even after a rollback');
is_above($private, draw($s, 'private'), 'and the worker continues above it');
$s->query('DROP EXTENSION segid');
is_above($private, $s->query($migration =~ s/;/; CREATE EXTENSION segid;/r . '; COMMIT'), 'also when the extension is new in that transaction');

chmod oct 500, $fence;
fails_with($s, $migration =~ s/private/unfenced/gr, '42501', qr/could not use fence directory/, 'such a tag gives no ID that it cannot fence');
$s->query('ROLLBACK');
chmod oct 700, $fence;

$s->query(q{SELECT segid_drop('private')});
ok(-e file_of('private'), 'segid_drop keeps the file');
$s->query(q{SELECT segid_forget('private'); SELECT segid_create('private', step => 10, max_step => 10)});
is(draw($s, 'private'), 1, 'segid_forget removes it');

$admin->query(q{CREATE EXTENSION segid; SELECT segid_create('order_id')});
is(draw($admin, 'order_id'), 1, 'another database is not affected by the setting');

$admin->query("ALTER DATABASE postgres SET segid.fence_directory = '$fence'");
my $shared = recorder();
$_->query(q{SELECT segid_create('shared', step => 5, max_step => 5)}) for $s, $admin;
$_->start(q{SELECT segid_next('shared') FROM generate_series(1, 500)}) for $s, $admin;
$shared->add($_->finish->{stdout}) for $s, $admin;
is($shared->count, 1000, 'two databases can claim through one folder at once');
$shared->is_unique('and get disjoint segments');

$s->query(q{SELECT segid_create('off', step => 10, max_step => 10)});
my $off = recorder();
$off->add(draw($s, 'off'));
$admin->query('ALTER DATABASE app RESET segid.fence_directory');
times_out($s, q{SELECT segid_reserve('off', 100)}, qr/segid.fence_directory is not set/, 'a fenced tag stops when the setting is lost');
times_out($s, q{SELECT segid_advance('off', 0), segid_reserve('off', 100)}, qr/is not set/, 'an advance does not accept that');
$s = session($node, db => 'app');
$s->query(q{SELECT segid_resume('off', nothing_lost => true)});
is_above($off, draw($s, 'off', 100), 'segid_resume does');
is($s->query(q{SELECT fenced FROM segid.marks WHERE tag = 'off'}), 'f', 'and the tag goes on without a fence');

done_testing();
