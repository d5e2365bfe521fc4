# Without preloading, two releases can meet in one server. Each such meeting is an error that
# names the restart, and none repeats an ID.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Prefix;
use Test::More;

my $RESTART = qr/upgraded while the server was running.*Restart the server/s;
my $ids = recorder();
my $prefix = SegidTest::Prefix->new('1.0');
my $node = $prefix->node('main');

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
	$prefix->install_library($build);

	my $new = session($node);
	$new->query(q{SET statement_timeout = '20s'});
	fails_with($new, $_, '55000', $RESTART, "$name: a new connection refuses $_")
	  for draw_sql('t'), 'SELECT * FROM segid.status', q{SELECT segid_advance('t', 1)}, q{SELECT segid_create('u')};
	is_above($ids, draw($old, 't', 50), "$name: an old one goes on while the old worker runs");
	end_worker($old);
	return drain($old, 't', $ids);
}

my $s = session($node);
$s->query(q{CREATE EXTENSION segid; SELECT segid_create('t', step => 10, max_step => 10)});
meets($s, 'today', '1.0 and today');
times_out($s, draw_sql('t'), $RESTART, 'with a worker of the new release, it too is told to restart');

$node->restart;
$s = session($node);
is_above($ids, draw($s, 't'), 'the restart mends it');

meets($s, 'other-layout', 'two layouts');
$s->query(q{SET segid.claim_timeout = '1h'});
fails_with($s, draw_sql('t'), '55000', $RESTART, "a worker of another layout stops the waiter at once, attempt $_") for 1, 2;

$prefix->install_library('1.0');
fails_with($node, draw_sql('t'), 'XX000', qr/size is wrong/, "1.0 stops at once on today's memory");
$prefix->install_library('today');
is_above($ids, draw($s, 't'), 'putting the library back mends it too');

$ids->is_unique('no ID came twice');
unlike(slurp_file($node->logfile), qr/terminated by signal/, 'nothing crashed');

done_testing();
