# Draws, segid.status, segid.health and the metrics agree on whether a tag can issue.
#
# Needs Debian packages: libfaketime

use strict;
use warnings;
use SegidTest;
use SegidTest::Clock qw(move_clock set_clock start_on_clock);
use Test::More;

set_clock(1_800_000_000_000);
my $fence = scratch_dir();
my $node = start_on_clock(init_node('main'));
$node->safe_psql('postgres', "ALTER DATABASE postgres SET segid.fence_directory = '$fence'");
my $s = session($node);
$s->query('CREATE EXTENSION segid; CREATE DATABASE authority; CREATE ROLE gone SUPERUSER');
$node->safe_psql('authority', q{CREATE EXTENSION segid; SELECT segid_create('t')});

my $SERVER = foreign_server('far', $node, dbname => 'authority');
my $UPSTREAM = qq{$SERVER SELECT segid_create('t', upstream => 'far')};

# Name, set-up, what breaks it, and then the SQLSTATE, the state and the code in segid.health.
my @cases = (
	[ 'frozen', q{SELECT segid_create('t')}, q{SELECT segid_freeze('t')}, '55000', 'frozen', 'frozen' ],
	[ 'exhausted', q{SELECT segid_create('t', max_value => 1)}, '', '2200H', 'exhausted', 'running_out' ],
	[ 'no node', q{SET segid.node = 1; SELECT segid_create('t', nodes => 2)}, 'RESET segid.node', '55000', 'no node', 'no_node' ],
	[ 'wrong shape', q{SET segid.node = 1; SELECT segid_create('t', nodes => 2)}, 'UPDATE segid.tags SET nodes = 3', '55000', 'failing', 'wrong_shape' ],
	[ 'dropped server', $UPSTREAM, 'DROP SERVER far CASCADE', '55000', 'failing', 'missing_upstream' ],
	[ 'dropped owner', $UPSTREAM, q{SELECT segid_alter('t', owner => 'gone'); DROP ROLE gone}, '55000', 'failing', 'missing_owner' ],
	[ 'clock 2 s behind', q{SELECT segid_create_snowflake('t', node_bits => 0)}, sub { move_clock(-2000) }, '55000', 'clock behind', 'clock_behind' ]);

sub shows
{
	my ($name, $state, $code) = @_;

	is($s->query('SELECT state FROM segid.status'), $state, "$name: status");
	is($s->query('SELECT code FROM segid.health'), $code, "$name: health");
	return like($s->query('SELECT segid_metrics()'), qr/code="$code".*state="$state"/s, "$name: metrics");
}

for my $case (@cases)
{
	my ($name, $setup, $break, $sqlstate, @shown) = @$case;

	$s->query("$setup; SELECT segid_next('t')");
	ref $break ? $break->() : $s->query($break);
	shows($name, @shown);
	fails_with($s, draw_sql('t'), $sqlstate, "$name: the draw fails");
	$s->query(q{SELECT segid_drop('t'); SELECT segid_forget('t'); DROP SERVER IF EXISTS far CASCADE});
}

$s->query(q{SELECT segid_create('t'); SELECT segid_next('t')});
is($s->query('SELECT state FROM segid.status'), 'ready', 'a sound tag is ready');
unlink glob "$fence/*.fence";
shows('a lost fence file, with IDs in the buffer', 'failing', 'fence_lost');
is(draw($s, 't'), 2, 'and those still come');

$s->query(q{SET segid.health_ignore = 'Frozen, fence_lost'});
is(problems($s), '', 'segid.health_ignore silences a code');
unlike($s->query('SELECT segid_metrics()'), qr/fence_lost/, 'in the metrics too');
fails_with($s, q{SET segid.health_ignore = 'a;b'}, '22023', 'and takes nothing but codes');

done_testing();
