# A striped tag draws on both sides of two-way logical replication.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $ROUNDS = 20;
my $ROWS = 50;

my @nodes = map { new_node("node$_", conf => "wal_level = logical\nsegid.node = $_") } 0, 1;
my @sides = map { session($_) } @nodes;
my $ids = recorder();
my $marks = 'SELECT tag, max_id, xmin FROM segid.marks ORDER BY tag';

# The row filter keeps orders from coming back.  Nothing does that for the marks: before
# PostgreSQL 16 a subscription cannot ask for local changes only.
for my $i (0, 1)
{
	$sides[$i]->query(<<~"SQL");
		SELECT segid_create('t', step => 10, max_step => 10, nodes => 2);
		SELECT segid_create('unused', nodes => 2);
		SELECT segid_create('plain');
		INSERT INTO segid.marks (tag, max_id, shape, system_id, timeline, database_oid, table_oid) VALUES ('restored', 5, 'segment', 1, 1, 1, 1);
		CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('t'));
		CREATE TABLE beats (side integer);
		CREATE PUBLICATION p FOR TABLE orders WHERE (id % 2 = $i), beats WHERE (side = $i), segid.marks, segid.tags;
		SQL
}
for my $i (0, 1)
{
	my $peer = $nodes[ 1 - $i ]->connstr('postgres');

	$sides[$i]->query("CREATE SUBSCRIPTION s CONNECTION \$\$$peer\$\$ PUBLICATION p");
}
poll_sql($_, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel}) for @sides;

# Returns once all that was committed has gone there and back.
sub round_trip
{
	for my $i (0, 1, 0)
	{
		my $beats = $sides[$i]->query("INSERT INTO beats VALUES ($i); SELECT count(*) FROM beats");

		poll_sql($sides[ 1 - $i ], 'SELECT count(*) FROM beats', $beats);
	}
	return;
}

sub comes_to_rest
{
	my ($name) = @_;

	round_trip() for 1, 2;
	my @before = map { $_->query($marks) } @sides;
	round_trip();
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply([ map { $_->query($marks) } @sides ], \@before, $name);
}

$_->start("INSERT INTO orders SELECT FROM generate_series(1, $ROWS) RETURNING id;" x $ROUNDS) for @sides;
$ids->add($_->finish->{stdout}) for @sides;
is($ids->count, 2 * $ROUNDS * $ROWS, 'both sides draw at once');
$ids->is_unique('no ID came twice');

poll_sql($_, q{SELECT next_ready OR remaining > 9 FROM segid.status WHERE tag = 't'}) for @sides;
comes_to_rest('the marks are not sent back and forth');
is($_->query('SELECT count(*) FROM orders'), $ids->count, 'every row arrives') for @sides;
cmp_ok($_->query(q{SELECT max_id FROM segid.marks WHERE tag = 't'}), '>=', $ids->max, q{a mark covers the peer's IDs}) for @sides;
is($_->query('SELECT count(*) FROM segid.overview WHERE restored IS NOT NULL AND tag = $$t$$'), 0, q{a peer's mark is not taken for a restore})
  for @sides;

$sides[0]->query(q{SELECT segid_advance('unused', 500); SELECT segid_advance('plain', 500)});
comes_to_rest('nor are those of tags that were advanced before any draw');
is($sides[1]->query(q{SELECT segid_next('unused')}), 501, 'the advance reached the peer');
$sides[0]->query(q{SELECT segid_freeze('plain'); SELECT segid_thaw('plain')});
comes_to_rest('nor a freeze and a thaw');
is($_->query(q{SELECT frozen FROM segid.marks WHERE tag = 'plain'}), 'f', 'the thaw stands') for @sides;

$sides[0]->query(q{SELECT segid_create('late', nodes => 2)});
comes_to_rest('nor a new tag');
is(join(' ', map { $_->query(q{SELECT segid_next('late') % 2}) } @sides), '0 1', 'which both sides can draw from');

my $migration = session($nodes[1]);
$migration->query(q{BEGIN; SELECT segid_create('both', nodes => 2)});
$sides[0]->query(q{SELECT segid_create('both', nodes => 2)});
poll_sql($sides[1], q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'transactionid'});
$migration->query('COMMIT');
comes_to_rest('a tag can be created on both sides at once');

fails_with($_, q{SELECT segid_next('plain')}, '55000', qr/subscriber/, 'a plain tag draws on neither side') for @sides;
is($_->query('SELECT apply_error_count + sync_error_count FROM pg_stat_subscription_stats'), 0, 'replication never stalled')
  for @sides;

done_testing();
