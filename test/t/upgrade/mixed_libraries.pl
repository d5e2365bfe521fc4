# Between an install and the restart, two releases can meet in one server.  A call then works or
# fails with an error.  None hangs, crashes or repeats an ID.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Prefix;
use Test::More;

my $RESTART = qr/upgraded while the server was running.*Restart the server/s;
my $SETUP = q{CREATE EXTENSION segid; SELECT segid_create('t', step => 10, max_step => 10)};
my ($prefix, $node, $ids);

# start(RELEASE, NAME, [CONF]): a new server, and a session that has made a tag there.
sub start
{
	my ($release, $name, $conf) = @_;

	$prefix = SegidTest::Prefix->new($release);
	$node = $prefix->node($name, conf => $conf // '');
	$ids = recorder();
	my $s = session($node);
	$s->query($SETUP);
	return $s;
}

sub restart
{
	my ($name) = @_;

	$node->restart;
	my $s = session($node);
	is_above($ids, draw($s, 't'), "$name: the restart mends it");
	return $s;
}

sub finish
{
	my ($name) = @_;

	$node->stop;
	$ids->is_unique("$name: no ID came twice");
	return unlike(slurp_file($node->logfile), qr/terminated by signal/, "$name: nothing crashed");
}

sub end_worker
{
	my ($s) = @_;
	return $s->query(q{SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE backend_type = 'segid worker'});
}

# meets(OLD SESSION, BUILD TO INSTALL, NAME)
sub meets
{
	my ($old, $build, $name) = @_;

	$ids->add(draw($old, 't', 5));
	$prefix->install($build);

	my $new = session($node);
	$new->query(q{SET statement_timeout = '20s'});
	fails_with($new, $_, '55000', $RESTART, "$name: a new connection refuses $_")
	  for draw_sql('t'), 'SELECT * FROM segid.status', q{SELECT segid_advance('t', 1)}, q{SELECT segid_create('u')};
	is_above($ids, draw($old, 't', 50), "$name: an old one goes on while the old worker runs");
	end_worker($old);
	return drain($old, 't', $ids);
}

my $s = start('1.0', 'from_1_0');
meets($s, 'today', '1.0');
times_out($s, draw_sql('t'), qr/could not claim/, '1.0: with a worker of the new release, the old connection times out');
restart('1.0');
$prefix->install_library('1.0');
fails_with($node, draw_sql('t'), 'XX000', qr/size is wrong/, "1.0 stops at once on today's memory");
finish('1.0');

# A connection of 1.1 loads the modules segid_more and segid_crypto when it first needs them.
$s = start('1.1', 'from_1_1');
$s->query(q{SELECT segid_create_prefix('ord')});
my $only_drew = session($node);
$ids->add(draw($only_drew, 't'));
meets($s, 'today', '1.1');
fails_with($only_drew, q{SELECT segid_create('u')}, '55000', qr/connect again/, '1.1: a connection that misses a module says so');
$s->query(q{SET segid.claim_timeout = '1h'});
fails_with($s, draw_sql('t'), '55000', $RESTART, '1.1: a worker of the new release stops the waiter at once');
fails_with($_, 'ALTER EXTENSION segid UPDATE', '55000', $RESTART, '1.1: the update waits for the restart') for $s, $node;
$s = restart('1.1');
$prefix->install_library('1.1');
fails_with($node, draw_sql('t'), '55000', $RESTART, "1.1 stops at once on today's memory");

$prefix->install_library('today');
meets($s, 'other-layout', 'two layouts');
$s->query(q{SET segid.claim_timeout = '1h'});
fails_with($s, draw_sql('t'), '55000', $RESTART, "a worker of another layout stops the waiter at once, attempt $_") for 1, 2;
$prefix->install_library('today');
is_above($ids, draw($s, 't'), 'putting the library back mends it too');
finish('1.1');

# update_under_load.pl has draws on preloaded servers.  Only segid_crypto is not preloaded with them.
$s = start('1.1', 'preloaded', q{shared_preload_libraries = 'segid'});
my $public = $s->query(q{SELECT FROM segid_create_prefix('ord'); SELECT segid_public('ord', 1)});
$ids->add(draw($s, 't', 5));
$prefix->install('today');
is($s->query(q{SELECT segid_public('ord', 1)}), $public, 'preloaded: a connection that has made a public ID still does');
fails_with($node, q{SELECT segid_public('ord', 1)}, '58P01', qr/segid_crypto/, 'preloaded: a new one names the module that has gone');
end_worker($s);
is_above($ids, draw(session($node), 't', 50), 'preloaded: a new worker claims');
is(restart('preloaded')->query(q{SELECT segid_public('ord', 1)}), $public, 'preloaded: and public IDs are back');
finish('preloaded');

done_testing();
