# Marks follow logical replication, a subscriber issues nothing, and freeze and thaw move a tag.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $INSERT = 'INSERT INTO orders SELECT FROM generate_series(1, 50) RETURNING id';
my $NEXT = q{SELECT segid_next('order_id')};
my $DEFINITIONS = 'TABLE segid.tags ORDER BY 1; TABLE segid.grants ORDER BY 1, 2; SELECT name, node FROM segid.nodes';

my $publisher = new_node('old', conf => "wal_level = logical\nsegid.node = 1");
my $subscriber = new_node('new', extension => 0, conf => "wal_retrieve_retry_interval = 10ms\nsegid.hold_after = 'restore'\nsegid.node = 1");
my $old = session($publisher);
my $new = session($subscriber);

# The nodes are copies of one cluster, so only the OIDs can tell them apart.
$new->query('SELECT lo_unlink(lo_create(0))');
my %ids = map { $_ => recorder() } qw(order_id flake kept striped ahead native);

my $TAGS = q{
	SELECT segid_create('order_id', step => 20, max_step => 20), segid_create('ahead', step => 20, max_step => 20);
	SELECT segid_grant('order_id', 'public'), segid_register_node('a')};
$old->query(qq{
	$TAGS;
	SELECT segid_create('kept', cache => 'backend'), segid_create_snowflake('flake', node_bits => 0), segid_create('striped', nodes => 4);
	CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('order_id'));
	CREATE SEQUENCE native});

sub work
{
	$ids{order_id}->add($old->query("$INSERT; BEGIN; $INSERT; ROLLBACK"));
	$ids{$_}->add(draw($old, $_, 50)) for qw(flake kept striped);
	$ids{native}->add($old->query(q{SELECT nextval('native')}));
	return;
}

sub await_apply
{
	my $lsn = $old->query(q{SELECT pg_logical_emit_message(true, 'test', '')});
	my $applied = "SELECT replay_lsn >= '$lsn' FROM pg_stat_replication WHERE application_name = 'cutover'";

	return poll_sql($old, $applied);
}

work();
local $ENV{OLD} = $publisher->connstr('postgres');
local $ENV{NEW} = $subscriber->connstr('postgres');
my $cutover = runbook('Cutover', 'host=old dbname=app' => $ENV{OLD} =~ s/'/''/gr);
$cutover->shell($subscriber);

# The subscriber has been migrated and tried out: one tag is behind with a warm buffer, and one is ahead.
$new->query("$TAGS; $NEXT; SELECT segid_advance('ahead', 1000000)");
$ids{ahead}->add(draw($new, 'ahead'));

my $hold = $cutover->text =~ s/DATABASE app/DATABASE postgres/r;
$new->query($hold);
$cutover->sql($old);
$cutover->sql($new);
fails_with($new, $NEXT, '55000', qr/on a subscriber.*segid_freeze/s, 'a subscriber refuses at once, though its buffer is warm');
poll_sql($new, $cutover->text);
await_apply();
is($new->query($DEFINITIONS), $old->query($DEFINITIONS), 'the initial sync merges definitions, grants and node numbers');
cmp_ok(mark_of($new, $_), '>=', $ids{$_}->max, "and keeps the greater mark of $_") for qw(order_id ahead flake);

work();
draw($old, 'ahead', 100);
$old->query(q{
	SELECT segid_alter('order_id', description => 'changed'), segid_revoke('order_id', 'public'), segid_register_node('b');
	BEGIN; SELECT segid_create('reborn'); SELECT segid_next('reborn'); COMMIT;
	SELECT segid_advance('reborn', 5000), segid_drop('reborn'); SELECT segid_forget('reborn'); SELECT segid_create('reborn');
	SELECT segid_next('reborn')});
await_apply();
cmp_ok(mark_of($new, $_), '>=', $ids{$_}->max, "the mark of $_ follows claims") for qw(order_id flake);
cmp_ok(mark_of($new, 'ahead'), '>=', $ids{ahead}->max, 'a lower mark is not applied');
cmp_ok(mark_of($new, 'reborn'), '>=', 5000, 'nor is segid_forget');
is($new->query($DEFINITIONS), $old->query($DEFINITIONS), 'changed definitions and grants follow');
is($new->query('SELECT apply_error_count + sync_error_count FROM pg_stat_subscription_stats'), 0, 'none of it raised an error in apply');

fails_with($new, $_, '55000', qr/on a subscriber/, "a subscriber refuses $_")
  for 'INSERT INTO orders DEFAULT VALUES', q{SELECT segid_reserve('order_id', 5)}, q{SELECT segid_next('flake')};
fails_with($new, q{SELECT segid_release('orders', 'id')}, '0A000', qr/Other servers may issue/, 'nor will it turn the tag into a sequence');
$new->query('ALTER SUBSCRIPTION cutover DISABLE');
fails_with($new, $NEXT, '55000', qr/is held/, 'with the subscription disabled, segid.hold_after still stops it');
poll_sql($old, 'SELECT NOT bool_or(active) FROM pg_replication_slots');

my $straggler = session($publisher);
$straggler->query('BEGIN');
$ids{kept}->add(draw($straggler, 'kept', 10));
work();

my %frozen_at = $cutover->sql($old) =~ /^(.*)[|]frozen[|](\d+)[|]$/mg;
cmp_ok($frozen_at{$_}, '>=', $ids{$_}->max, "segid_freeze returns a mark that covers $_") for qw(order_id flake kept);
fails_with($old, $INSERT, '55000', qr/is frozen/, 'the old server issues no more');
fails_with($straggler, q{SELECT segid_next('kept')}, '55000', qr/is frozen/, 'not even from a slice kept in an open transaction');

my $arrived = $cutover->text;
is($old->query($arrived), 'f', 'the runbook does not go on while the subscriber lags');
$new->query('ALTER SUBSCRIPTION cutover ENABLE');
poll_sql($old, $arrived);
is($new->query('SELECT count(*) FROM orders'), $old->query('SELECT count(*) FROM orders'), 'the rows arrive before the freeze');
$cutover->sql($new) for 1 .. 2;
$cutover->is_finished;

is_above($ids{order_id}, $new->query($INSERT), 'the new server continues above the old one, rolled-back IDs included');
is_above($ids{$_}, draw($new, $_, 50), "so does tag $_") for qw(flake kept striped ahead);
ok(repeats($ids{native}, $new->query(q{SELECT nextval('native')})), 'a native sequence starts over');

$publisher->stop('immediate');
$publisher->start;
$old = session($publisher);
fails_with($old, $NEXT, '55000', qr/is frozen/, 'the old server stays frozen after a crash');

my $mark = $new->query(q{SELECT segid_freeze('order_id')});
$old->query("SELECT segid_resume('order_id', past => $mark, nothing_lost => true)");
is_above($ids{order_id}, $old->query($INSERT), 'a tag can be moved back');

$ids{$_}->is_unique("no ID of $_ came twice") for qw(order_id flake kept striped ahead);
done_testing();
