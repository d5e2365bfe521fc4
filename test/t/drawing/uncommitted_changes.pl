# What an open transaction has changed costs other connections no IDs, and
# leaves nothing behind when it rolls back.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main');
my ($changer, $other) = (session($node), session($node));
my $draw = q{SELECT segid_next('t')};

$other->query(q{SELECT segid_create('t')});
$_->query($draw) for $changer, $other;

$changer->query('BEGIN; GRANT TEMPORARY ON DATABASE postgres TO pg_monitor');
is(join(q{,}, map { $_->query($draw) } ($changer, $other) x 3), '3,4,5,6,7,8', 'an open GRANT on the database leaves the buffer alone');
$changer->query('ROLLBACK');

$changer->query(q{BEGIN; SELECT segid_drop('t'); SELECT segid_create_snowflake('t', node_bits => 0)});
fails_with($changer, $draw, '55000', qr/Commit first/, 'a change of mode must commit before it issues');
$changer->query('ROLLBACK');
is($other->query(q{SELECT count(DISTINCT segid_next('t')) FROM generate_series(1, 5000)}), 5000, 'so the old tag still claims after a rollback');

$changer->query(q{BEGIN; SAVEPOINT s; SELECT segid_alter('t', max_value => 5)});
fails_with($changer, $draw, '2200H', 'a transaction sees its own change');
is(try_sql($changer, "ROLLBACK TO s; $draw; COMMIT")->{sqlstate}, '00000', 'until it rolls back to a savepoint');

$other->query(q{SELECT segid_drop('t'); SELECT segid_create('t', start => 900000000)});
is($other->query(q{SELECT segid_freeze('t')}), 899999999, 'a frozen mark covers the start of a re-created tag');

$node->safe_psql('postgres', 'CREATE DATABASE migrated');
is( try_sql(session($node, db => 'migrated'),
		"BEGIN; CREATE EXTENSION segid; SELECT segid_create('t'); $draw; DROP EXTENSION segid; COMMIT")->{sqlstate},
	'00000',
	'a migration can go up and down in one transaction');

done_testing();
