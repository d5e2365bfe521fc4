# A host name that takes for ever to look up holds up no other tag.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $resolver = scratch_dir() . '/resolver.so';
system_or_bail(qw(cc -shared -fPIC -o), $resolver, 'test/t/cluster/slow_resolver.c', '-ldl');

my $node = init_node('main', conf => q{listen_addresses = '127.0.0.1'});
{
	local $ENV{LD_PRELOAD} = $resolver;
	$node->start;
}
my $s = session($node);
$s->query(q{CREATE EXTENSION segid; CREATE DATABASE authority; SELECT segid_create('local', step => 1, max_step => 1)});
my %HOSTS = (slow => 'slow.invalid', unknown => 'unknown.invalid', named => 'loopback.invalid', third => 'slow.invalid,unknown.invalid,loopback.invalid');
$node->safe_psql('authority', 'CREATE EXTENSION segid; ' . join '', map { "SELECT segid_create('$_');" } keys %HOSTS);
$s->query(foreign_server($_, $node, host => $HOSTS{$_}, dbname => 'authority') . "SELECT segid_create('$_', upstream => '$_')") for keys %HOSTS;

my $waiter = session($node)->start(q{SET segid.claim_timeout = '1h'; } . draw_sql('slow'));
ok(poll_wait($s, $waiter, 'Extension'), 'a caller waits for the look-up');
is(draw_last($s, 'local', 20), 20, 'a local tag claims meanwhile');
is(draw($s, 'named'), 1, 'and so does one whose host is found');
times_out($s, draw_sql('unknown'), qr/could not translate host name "unknown[.]invalid"/, 'a name that does not exist is named');
is(draw($s, 'third'), 1, 'of several hosts, the one that is found is used');
ok(poll_sql($s, q{SELECT last_error ~ 'the look-up timed out' FROM segid.stats WHERE tag = 'slow'}), 'the slow look-up is given up on');

$s->query(q{SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE backend_type = 'segid worker'});
is(draw($s, 'local'), 21, 'a worker can exit with look-ups still running');

done_testing();
