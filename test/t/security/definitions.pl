# Nobody draws through another role's user mapping, switches the fence off, or sees another client's last ID.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $fence = scratch_dir();
my $node = new_node('main', extension => 0);
my $admin = session($node);
$admin->query(qq{
	CREATE ROLE boss LOGIN; CREATE ROLE keeper SUPERUSER; CREATE ROLE heir LOGIN;
	CREATE DATABASE app OWNER boss; CREATE DATABASE authority; ALTER DATABASE app SET segid.fence_directory = '$fence'});
$node->safe_psql('authority', q{CREATE EXTENSION segid; SELECT segid_create('t')});
$admin = session($node, db => 'app');
$admin->query('CREATE EXTENSION segid; ' . foreign_server('far', $node, dbname => 'authority') . q{
	CREATE FUNCTION as_admin(tag text) RETURNS bigint SECURITY DEFINER RETURN segid_next(tag)});
my $superuser = $admin->query('SELECT current_user');
my $boss = session($node, db => 'app', user => 'boss');
my $CLAIMED = q{SELECT max_id FROM segid.marks WHERE tag = 't'};

$boss->query(q{SELECT segid_create('t', step => 1000000000)});
my $theft = "UPDATE segid.tags SET owner = '$superuser', upstream = 'far' RETURNING";
fails_with($boss, "$theft $_", '42501', "a definition is not used before its guard: $_")
  for 'segid_next(tag)', 'as_admin(tag)', '(SELECT first_id FROM segid_reserve(tag, 5))', q{segid_alter(tag, description => 'x'), segid_next(tag)};
is($node->safe_psql('authority', $CLAIMED), 0, 'and the authority was not asked');
fails_with($admin, "BEGIN; $theft tag; SELECT segid_next('t'); ROLLBACK", '55000', qr/Commit first/, 'one that has passed needs only its commit');

SKIP:
{
	skip 'SET FALSE needs PostgreSQL 16', 3 if $admin->query('SHOW server_version_num') < 160_000;
	$admin->query(q{GRANT keeper TO heir WITH INHERIT TRUE, SET FALSE; GRANT USAGE ON FOREIGN SERVER far TO heir;
		SELECT segid_create('mine', upstream => 'far'); SELECT segid_alter('mine', owner => 'heir'); GRANT UPDATE ON segid.tags TO heir});
	my $heir = session($node, db => 'app', user => 'heir');
	fails_with($heir, q{SELECT segid_alter('mine', owner => 'keeper')}, '42501', qr/SET ROLE/, 'a change of owner takes the right to become that role');
	fails_with($heir, q{UPDATE segid.tags SET owner = 'keeper' WHERE tag = 'mine'}, '42501', 'also by an UPDATE');
	$admin->query('GRANT keeper TO heir WITH SET TRUE');
	is(try_sql($heir, q{SELECT segid_alter('mine', owner => 'keeper')})->{sqlstate}, '00000', 'which is enough');
}

my $ids = recorder();
$ids->add($boss->query(q{SELECT FROM segid_create('fenced'); SELECT segid_next('fenced')}));
$admin->query(q{DROP EXTENSION segid CASCADE; CREATE EXTENSION segid});
my $RECREATE = q{BEGIN; SELECT FROM segid_create('fenced'); SELECT segid_next('fenced'); ROLLBACK};
for my $option ('segid.fence_directory=/x', 'segid.fence_directory=', 'segid.hold_after=never')
{
	local $ENV{PGOPTIONS} = "-c $option";
	fails_with(session($node, db => 'app', user => 'boss'), $RECREATE, '42501', qr/Connect without that option/, "a connection with -c $option gets no ID");
}
is_above($ids, session($node, db => 'app', user => 'boss')->query("SET segid.fence_directory = ''; $RECREATE"), 'a SET before the library is loaded changes nothing');

$admin->query(q{SELECT segid_create('plain'), segid_create('kept', cache => 'backend')});
for my $discard ('DISCARD ALL', 'DISCARD SEQUENCES')
{
	for my $tag (qw(plain kept))
	{
		draw($admin, $tag, 2);
		fails_with($admin, "$discard; SELECT segid_current('$tag')", '55000', "$discard forgets the last ID of $tag");
		my $id = draw($admin, $tag);
		is($admin->query("SELECT segid_current('$tag')"), $id, 'until the next draw');
	}
}

$admin->query(q{SELECT segid_create('narrow', max_value => 2147483647), segid_create('wide')});
like(try_sql($admin, q{SELECT segid_reserve('narrow', 1000000000)})->{stderr}, qr/WARNING.*uses up 47% of the IDs/, 'a large reserve warns');
is(try_sql($admin, q{SELECT segid_reserve('narrow', 100000), segid_advance('wide', 1000000000000)})->{stderr}, '', 'a small one does not');
like(try_sql($admin, q{SELECT segid_advance('wide', 9007199254740993)})->{stderr}, qr/WARNING.*too large for JavaScript/, 'a mistyped advance warns');

done_testing();
