# The update script leaves users' rights, settings and readers alone, in any schema.
use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main');
$node->safe_psql('postgres', 'CREATE DATABASE old; CREATE ROLE app');
my $s = session($node, db => 'old');
my $reader = session($node, db => 'old');
my $update = 'ALTER EXTENSION segid UPDATE';

$s->query(q{CREATE SCHEMA "My IDs"; CREATE EXTENSION segid VERSION '1.0' SCHEMA "My IDs"});
$s->query(q{SELECT "My IDs".segid_create('t'); CREATE VIEW mine AS SELECT * FROM segid.stats});
$s->query(q{GRANT EXECUTE ON FUNCTION "My IDs".segid_create TO app; GRANT INSERT ON segid.tags TO app});
$s->query('DROP TRIGGER written ON segid.grants');

$s->query('CREATE TABLE segid.planted (); ALTER TABLE segid.planted OWNER TO app');
fails_with($s, $update, '42501', qr/Move other roles' objects/, "another role's object in schema segid stops the update");
$s->query('DROP TABLE segid.planted');

$reader->query('BEGIN; SELECT FROM segid.room');
fails_with($s, $update, '55P03', qr/lock timeout/, 'the update gives up on a lock');
$reader->query('COMMIT');

# The update needs the tables that gain columns to itself, but lets the others be read.
$node->safe_psql('postgres', 'CREATE DATABASE newer');
my $beside = session($node, db => 'newer');
$beside->query(q{CREATE EXTENSION segid VERSION '1.1'; BEGIN; LOCK segid.citus_tags IN ACCESS SHARE MODE});
is(session($node, db => 'newer')->try_query($update)->{sqlstate}, '00000', 'it does not wait for a reader of another table');
$beside->quit;

$s->query('ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app; ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC');
$s->query("BEGIN; SET LOCAL lock_timeout = '7s'; $update");
is($s->query('SHOW lock_timeout'), '7s', "the caller's lock_timeout is back");
$s->query('COMMIT');

is($s->query(q{SELECT "My IDs".segid_next('t')}), 1, 'the tag issues');
is($s->query('SELECT code FROM segid.health'), 'guard_missing', 'a trigger that was dropped before is still missed');
is($s->query(q{SELECT has_table_privilege('app', 'segid.capacity', 'TRIGGER'), has_function_privilege('app', 'segid.samples()', 'EXECUTE')}),
	'f|t', 'default privileges do not reach new objects');

my ($dump) = PostgreSQL::Test::Utils::run_command([ 'pg_dump', $node->connstr('old') ]);
like($dump, qr/^GRANT ALL ON FUNCTION "My IDs"\.segid_create\(.* TO app;/m, "a user's grant on a function is still dumped");
like($dump, qr/^GRANT INSERT ON TABLE segid\.tags TO app;/m, 'and one on a table');

$s->query(
	q{CREATE FUNCTION segid.check_added() RETURNS SETOF segid.problem LANGUAGE sql AS $$ SELECT NULL, 'warning', 'p', 'a', 'added' $$});
is($s->query(q{SELECT count(*) FROM segid.health WHERE code = 'added'}), 0, 'segid.health runs no check from outside the extension');
$s->query('ALTER EXTENSION segid ADD FUNCTION segid.check_added()');
is($s->query(q{SELECT count(*) FROM segid.health WHERE code = 'added'}), 1, 'and finds a member by itself');

$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$s->query('ALTER EXTENSION segid DROP FUNCTION segid.check_added(); DROP FUNCTION segid.check_added()');
is($reader->query('SELECT code FROM segid.health'), 'guard_missing', 'a snapshot from before a check was dropped still reads the view');

done_testing();
