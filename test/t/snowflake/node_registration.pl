# A snowflake tag with an upstream gets its node number from the authority.

use strict;
use warnings;
use SegidTest;
use Sys::Hostname qw(hostname);
use Test::More;

my $authority = new_node('authority');
my $named = new_node('east', conf => 'segid.node = 9');
my $unnamed = new_node('unnamed');
my ($auth, $east) = map { session($_) } $authority, $named;
my $other = restart_as($unnamed, '');
my $ids = recorder();
my $next = q{SELECT segid_next('f')};

sub node_of
{
	my ($session) = @_;
	my $id = $ids->add(draw($session, 'f', 500));

	return $session->query("SELECT node FROM segid_decode('f', $id)");
}

sub restart_as
{
	my ($node, $name) = @_;

	$node->stop;

	# A node passes its name as cluster_name on the command line, which no file can override.
	local $node->{_name} = $name;
	$node->start;
	return session($node);
}

$_->query(foreign_server('authority', $authority)
	  . q{SELECT segid_create_snowflake('f', node_bits => 1, on_clock_rollback => 'continue', upstream => 'authority')})
  for $east, $other;
is(node_of($east), 0, 'the first server gets node 0, whatever segid.node says');
is(node_of($other), 1, 'and the second node 1');
is( $auth->query('SELECT name FROM segid.nodes ORDER BY node'),
	"east\n" . hostname() . ':' . $unnamed->port,
	'they are known by cluster_name, or else by host and port');
is($auth->query(q{SELECT segid_register_node('east')}), 0, 'a name gets the same number each time');

$authority->stop;
$east = restart_as($named, 'east');
is(node_of($east), 0, 'the number survives a restart while the authority is down');
$other->query(q{SELECT segid_freeze('f'); SELECT segid_thaw('f')});
is(node_of($other), 1, 'and a new lease needs no authority');

$named->backup('b');
$named->stop;
my $standby = from_backup('standby', $named, 'b', has_streaming => 1);
$standby->start;
$standby->promote;
is(node_of(restart_as($standby, 'east')), 0, 'nor does a standby of the same name that takes over');

my $copy = from_backup('copy', $named, 'b');
$copy->start;
my $twin = restart_as($copy, 'east');
times_out($twin, $next, qr/server "authority": connection/, 'a copy that was never a standby must ask again');
times_out($twin, "SELECT segid_resume(); $next", qr/server "authority": connection/, 'also after segid_resume');
$copy->stop;

# Test nodes are copies of one data directory, like servers made from one machine image.
$other = restart_as($unnamed, 'east');
times_out($other, $next, qr/server "authority": connection/, 'a renamed server does not keep its number');
$authority->start;
$auth = session($authority);
times_out($other, $next, qr/another database issues tag "f" under the name "east".*cluster_name/s,
	'two servers with one name are refused');

$other = restart_as($unnamed, 'west');
fails_with($other, $next, '55000', qr/no node number.*segid\.nodes/s, 'running out of numbers is an error');
is($auth->query('SELECT count(*) FROM segid.nodes'), 2, 'that registers nothing');

# A call that waited for the lock would outlive its connection, and each retry would add another.
my $holder = session($authority);
$holder->query('BEGIN; DELETE FROM segid.nodes WHERE node = 1');
times_out($other, $next, qr/lock timeout/, 'a registration does not queue up behind a lock');
$holder->query('COMMIT');
is(node_of($other), 1, q{a retired server's number is given out again});
$ids->is_unique('no ID came twice');

# The commit waits for a standby that does not exist, and a cancel makes that look like success.
$other->query(q{SELECT segid_create_snowflake('g', upstream => 'authority')});
$authority->append_conf('postgresql.conf', q{synchronous_standby_names = 'absent'});
$authority->restart;
$auth = session($authority);
poll_sql($auth, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'CheckpointerMain'});
$other->start(q{SET segid.claim_timeout = '3min'; SELECT segid_next('g')});
poll(
	'a cancelled registration',
	sub {
		$auth->query(q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'});
		$other->is_done || try_sql($unnamed, q{SELECT last_error FROM segid.stats WHERE tag = 'g'})->{stdout} =~ /its standby/;
	});
ok(!$other->is_done, q{a number that the authority's standby may not know is not used});
$authority->append_conf('postgresql.conf', q{synchronous_standby_names = ''});
$authority->reload;
is($other->finish->{sqlstate}, '00000', 'until its commit goes through');

my @racers = map { session($authority) } 1 .. 3;
for my $i (0 .. $#racers)
{
	$racers[$i]->start(join '', map { "SELECT segid_register_node('racer $i.$_');" } 1 .. 20);
}
is_deeply([ sort { $a <=> $b } map { split /\n/, $_->finish->{stdout} } @racers ], [ 2 .. 61 ], 'concurrent names get distinct numbers');

fails_with($auth, "SELECT segid_register_node($_)", '22023', "segid_register_node($_) is refused")
  for q{''}, 'NULL', q{repeat('x', 256)}, q{'a', 0}, q{'a', 17};
$auth->query('CREATE ROLE guest LOGIN');
fails_with(session($authority, user => 'guest'), q{SELECT segid_register_node('a')}, '42501', 'registering needs a grant');

$_->quit for $auth, $holder, @racers;
$authority->stop;
$authority->set_standby_mode;
$authority->start;
$authority->promote;
$auth = session($authority);
fails_with($auth, q{SELECT segid_register_node('east'); SELECT segid_register_node('late')},
	'55000', qr/may have lost.*lineage = DEFAULT/s, 'an authority that may have lost registrations gives out no new number');
is($auth->query(q{SELECT segid_register_node('east')}), 0, 'though it repeats the old ones');
is($auth->query(q{INSERT INTO segid.nodes VALUES ('lost', 62); UPDATE segid.nodes SET lineage = DEFAULT; SELECT segid_register_node('late')}),
	63, 'until the lost rows are back');

# A dump of version 1.0 or 1.1 has no lineage.
$auth->query("DELETE FROM segid.nodes; COPY segid.nodes (name, node) FROM STDIN;\neast\t0\nwest\t1\n\\.\n");
fails_with($auth, q{DELETE FROM segid.nodes WHERE node = 0; SELECT segid_register_node('late')}, '55000', qr/may have lost/, 'nor does one that was restored from an old dump');
is($auth->query(q{UPDATE segid.nodes SET lineage = DEFAULT; SELECT segid_register_node('late')}), 0, 'until its list is confirmed');

done_testing();
