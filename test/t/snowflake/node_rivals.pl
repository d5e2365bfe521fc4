# A database that gives out node numbers for a snowflake tag never issues it under one of them.

use strict;
use warnings;
use SegidTest;
use Test::More;

my @nodes = map { new_node($_) } qw(top middle bottom);
my ($top, $middle, $bottom) = map { session($_) } @nodes;

sub create
{
	my ($session, $tag, $upstream) = @_;
	return $session->query("SELECT segid_create_snowflake('$tag', upstream => " . ($upstream ? "'$upstream')" : 'NULL)'));
}

sub node_of
{
	my ($session, $tag) = @_;
	return $session->query("SELECT node FROM segid_decode('$tag', segid_next('$tag'))");
}

sub set_node
{
	my ($session, $number) = @_;

	$session->query("LOAD 'segid'; ALTER SYSTEM SET segid.node = $number; SELECT pg_reload_conf()");
	return poll_sql($session, 'SHOW segid.node', $number);
}

$middle->query(foreign_server('top', $nodes[0]));
$bottom->query(foreign_server('middle', $nodes[1]));

my $app = session($nodes[0]);
$app->query('SET segid.node = 0');
create($top, 'open');
node_of($app, 'open');
create($middle, 'open', 'top');
is(node_of($middle, 'open'), 0, q{one connection's own segid.node is not known to the authority});
fails_with($app, q{SELECT segid_next('open')}, '55000', qr/same node number/, 'so that connection stops');
$middle->query(q{INSERT INTO segid.nodes VALUES ('copied', 9, '{"open": "elsewhere"}')});
is(node_of($middle, 'open'), 0, q{a copy of the authority's rows does not stop a server that has its number});
$_->query(q{SELECT segid_drop('open'); DELETE FROM segid.nodes}) for $top, $middle;

set_node($top, 0);
create($top, 'own');
create($middle, 'own', 'top');
is(node_of($middle, 'own'), 1, q{the authority's own number is not given out});
is(node_of($top, 'own'), 0, 'so it issues the tag too');

set_node($top, 1);
fails_with($top, q{SELECT segid_next('own')}, '55000', qr/same node number here as on "middle"/, 'it does not issue under a number that it gave out');
is($top->query('SELECT state FROM segid.status'), 'no node', 'which its state shows');
create($top, 'late');
create($middle, 'late', 'top');
times_out($middle, q{SELECT segid_next('late')}, qr/is also this database's segid.node/, 'nor lend that number to another tag');
$middle->query(q{SELECT segid_drop('late')});
$top->query('\set node ' . $top->query(q{SELECT segid_register_node('top') FROM segid_register_node('spare')}));
mends($top, 'node_shared|critical|own', qr/"middle"/, 'a shared node number');

create($bottom, 'own', 'middle');
times_out($bottom, q{SELECT segid_next('own')}, qr/gets its node number from server "top" here/, 'authorities cannot form a chain');

create($bottom, 'early', 'middle');
is(node_of($bottom, 'early'), 0, 'a database without the tag can be an authority');
create($middle, 'early', 'top');
fails_with($middle, q{SELECT segid_next('early')}, '55000', qr/as on "bottom".*one authority/s, 'and then takes no number from another');
$bottom->query(q{SELECT segid_drop('early')});
mends($middle, 'node_shared|critical|early', qr/"bottom"/, 'a chain made from below');
is(node_of($middle, 'early'), 1, 'after which it issues');

done_testing();
