# IDs stay unique while nodes are added, drained, removed, cloned, lost and failed over.

use strict;
use warnings;
use SegidTest;
use SegidTest::Citus;
use Test::More;

my $cluster = SegidTest::Citus->new(0);
my $s = session($cluster->coordinator);
my $ids = recorder();
my $fence = scratch_dir();
my $PUSHED = 'INSERT INTO lines (tenant) SELECT tenant FROM source RETURNING id';

sub address
{
	my ($node) = @_;
	return SegidTest::Citus::address($node);
}

$s->query(q{CREATE EXTENSION segid; SELECT segid_create('t', step => 100, max_step => 100), segid_create('small', max_value => 1000)});
$s->query(q{SET segid.health_ignore = 'cannot_leap'});
$ids->add(draw($s, 't', 150));
my @workers = map { $cluster->add(SegidTest::Citus::spare_node("worker$_")) } 1, 2;
$s->query(q{
	CREATE TABLE source (tenant integer PRIMARY KEY); SELECT create_distributed_table('source', 'tenant'); INSERT INTO source SELECT generate_series(1, 200);
	CREATE TABLE lines (tenant integer, id bigint DEFAULT segid_next('t'), PRIMARY KEY (tenant, id)); SELECT create_distributed_table('lines', 'tenant')});
fails_with($s, $PUSHED, '42704', qr/segid_distribute/, 'a tag that is older than the cluster is missing on the workers');
mends($s, 'node_lacks_tag|critical|t', qr/lacks it/, 'health says so');
is($s->query('SELECT tag, action FROM segid_distribute()'), "small|skipped\nt|distributed", 'segid_distribute can be repeated');
$ids->add($s->query($PUSHED));

$s->query("ALTER DATABASE postgres SET segid.fence_directory = '$fence'");
$s = session($cluster->coordinator);
is($s->query(q{SELECT count(*) FROM segid_resume() WHERE (tag, action) = ('t', 'fenced')}), 3, 'segid_resume reaches every node');
$ids->add(draw(session($_), 't', 500)) for ($cluster->coordinator, @workers) x 2;
is(scalar(() = glob "$fence/t-*.fence"), 3, 'each has a file of its own in one fence folder');

# It has counted from 1 on its own before it joins.
my $late = SegidTest::Citus::spare_node('late');
my $alone = session($late);
$alone->query(q{CREATE EXTENSION segid; SELECT segid_create('t'); SELECT segid_next('t')});
$cluster->add($late);
fails_with($alone, draw_sql('t'), '55000', qr/not set up for this Citus node/, "a node's own tag stops when it joins, also in an open connection");
runbook('citus.md#Adding a node', q{'worker-3', 5432} => address($late))->sql($s);
$ids->add(draw($alone, 't', 10));

# Runs a command while two clients write through the coordinator and a worker.
sub under_load
{
	my ($sql, $name) = @_;
	my @clients = map { session($_) } $cluster->coordinator, $workers[0];
	my $errors = '';

	$s->start($sql);
	do
	{
		$_->start("$PUSHED; INSERT INTO lines VALUES (1), (2), (3) RETURNING id") for @clients;
		for my $result (map { $_->finish } @clients)
		{
			$ids->add($result->{stdout});

			# Citus itself fails a repartitioned INSERT whose shard moves.
			$errors .= $result->{stderr} if $result->{sqlstate} ne 'CIINF';
		}
	} while (!$s->is_done);
	return is($s->finish->{sqlstate} . $errors, '00000', $name);
}
under_load('SELECT rebalance_table_shards()', 'shards move to the new node under load');
$ids->add($s->query($PUSHED));
is($s->query('SELECT count(DISTINCT id >> 48) FROM lines'), 4, 'which then issues IDs too');
under_load('SELECT citus_drain_node(' . address($workers[1]) . ')', 'a node is drained under load');
$s->query('CALL citus_cleanup_orphaned_resources(); SELECT citus_remove_node(' . address($workers[1]) . ')');
my $result = try_sql($workers[1], draw_sql('t', 10));
$ids->add($result->{stdout});
like($result->{sqlstate}, qr/00000|55000/, 'a node that was removed stops, or keeps to its range');
$ids->add($s->query($PUSHED));

$late->stop;
isnt($s->try_query(q{SELECT segid_create('half')})->{sqlstate}, '00000', 'a tag cannot be created while a node is down');
like(problems($s), qr/node_unchecked/, 'and health names the node');
$late->start;
is(join('', map { session($_)->query(q{SELECT count(*) FROM segid.marks WHERE tag = 'half'}) } $cluster->coordinator, $workers[0], $late), '000', 'and no node has it');

# The standby lacks the last claims, which the fence has.
my $standby = SegidTest::Citus::copy_of($late, 'standby', has_streaming => 1);
$ids->add(draw(session($late), 't', 1000));
$late->stop('immediate');
$standby->start;
$standby->promote;
$s = session($cluster->coordinator);
$s->query("SELECT citus_update_node(nodeid, ${\ address($standby)}) FROM pg_dist_node WHERE nodeport = " . $late->port);
$ids->add($s->query($PUSHED), draw(session($standby), 't', 1000));
is(problems($s), '', "a worker's failover needs no step");

my $clone = SegidTest::Citus::copy_of($standby, 'clone');
$clone->start;
session($clone)->query('UPDATE pg_dist_local_group SET groupid = 9');
fails_with($clone, draw_sql('t'), '55000', qr/not set up for this Citus node/, 'a copy of a node that joins as another group does not use the same range');

$ids->is_unique('no ID came twice');
note('IDs recorded: ' . $ids->count);

done_testing();
