# With no fence and no step, a node that has lost its last claims leaps, and stays within its own range.

use strict;
use warnings;
use SegidTest;
use SegidTest::Citus;
use Test::More;

my $cluster = SegidTest::Citus->new(2);
my ($lost, $other) = $cluster->workers;
my $s = session($cluster->coordinator);
my $ids = recorder();
my $PUSHED = 'INSERT INTO lines (tenant) SELECT tenant FROM source RETURNING id';

$s->query(q{CREATE EXTENSION segid; SELECT segid_create('t', step => 100, max_step => 100)});
$s->query(q{
	CREATE TABLE source (tenant integer); SELECT create_distributed_table('source', 'tenant'); INSERT INTO source SELECT generate_series(1, 200);
	CREATE TABLE lines (tenant integer, id bigint DEFAULT segid_next('t')); SELECT create_distributed_table('lines', 'tenant')});
$ids->add($s->query($PUSHED), draw($s, 't'));
is(join(' ', map { session($_)->query('SELECT after_restore FROM segid.status') } $cluster->coordinator, $lost, $other), 'leap leap leap', "each node's range has room to leap");

# Draws on a node, and returns the group in whose range the ID is and whether it is far into that range.
sub place
{
	my ($node) = @_;
	my $id = draw(session($node), 't');

	$ids->add($id);
	return $s->query("SELECT $id >> 48, $id % (1::bigint << 48) > 1e9");
}

# Replaces a node with a copy that lacks its last claims.
sub lose_claims
{
	my ($node, $name, @options) = @_;
	my $copy = SegidTest::Citus::copy_of($node, $name, @options);

	$ids->add(draw(session($node), 't', 1000));
	$node->stop('immediate');
	$copy->start;
	$copy->promote if @options;
	return $copy;
}

my $standby = lose_claims($lost, 'standby', has_streaming => 1);
$s = session($cluster->coordinator);
$s->query("SELECT citus_update_node(nodeid, ${\ SegidTest::Citus::address($standby)}) FROM pg_dist_node WHERE nodeport = " . $lost->port);
$ids->add($s->query($PUSHED));
is(place($standby), '1|t', 'after a failover a worker leaps within its range');
is(place($other) . ' ' . place($cluster->coordinator), '2|f 0|f', 'and the other nodes do not');

is($s->query(q{SELECT action FROM segid_leap('t', dry_run => true)}), join("\n", ('would leap') x 3), 'a dry run reaches every node');
is(place($other), '2|f', 'and moves none');
$s->query(q{SELECT segid_alter('t', step => 50); SELECT segid_distribute(); SELECT segid_sync()});
is(place($standby), '1|t', 'a change from the coordinator does not undo the leap');

my $coordinator = lose_claims($cluster->coordinator, 'restored');
$s = session($coordinator);
is(place($coordinator), '0|t', 'a coordinator that is restored from its files leaps below the range of the first worker');
is($s->query(q{SELECT action FROM segid_leap('t')}), join("\n", ('leapt') x 3), 'segid_leap reaches every node');
is(place($other), '2|t', 'each in its own range');
$ids->add($s->query($PUSHED));
$ids->is_unique('no ID came twice');

done_testing();
