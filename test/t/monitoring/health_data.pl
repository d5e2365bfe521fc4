# segid.health compares tags with their columns, reading little, waiting for nothing and showing only what the caller may read.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => "segid.node = 1\nautovacuum = off\nsegid.health_ignore = 'cannot_leap'");
my $s = session($node);

$s->query(q{CREATE TABLE t (id bigint PRIMARY KEY DEFAULT segid_next('t')); CREATE TABLE u (LIKE t INCLUDING ALL)});
mends($s, 'missing_tag|critical|t', qr/default of public.t.id and 1 more/, 'a default that names no tag');

$s->query('INSERT INTO t SELECT FROM generate_series(1, 10)');
is(problems($s), '', 'a tag that has reached its data is not behind');
$s->query('INSERT INTO u VALUES (11)');
mends($s, 'behind_data|critical|t', qr/reached 10, and public.u.id already holds 11/, 'an ID inside the buffered segment');

$s->query(
	q{CREATE TABLE parent (id integer DEFAULT segid_next('t'), kind text) PARTITION BY LIST (kind);
	CREATE TABLE "No default" (kind text, id integer);
	ALTER TABLE parent ATTACH PARTITION "No default" DEFAULT;
	INSERT INTO parent VALUES (5000)});
mends($s, 'behind_data|critical|t', qr/"No default".id already holds 5000/, 'a partition with no default and no index');

# Other servers' IDs
$s->query(
	q{CREATE FOREIGN DATA WRAPPER bare; CREATE SERVER far FOREIGN DATA WRAPPER bare;
	SELECT segid_create('striped', nodes => 4), segid_create('up', upstream => 'far'), segid_create_snowflake('flake');
	SELECT segid_create('capped', max_value => 1000);
	CREATE TABLE shared (
		striped bigint UNIQUE DEFAULT segid_next('striped'), up bigint DEFAULT segid_next('up'),
		flake bigint DEFAULT segid_next('flake'), capped bigint DEFAULT segid_next('capped'), twice bigint DEFAULT 2 * segid_next('t'));
	INSERT INTO shared SELECT 4000 + n, 4000, 9e18, 1001, 900000 FROM unnest('{0,2,3}'::integer[]) n;
	CREATE FOREIGN TABLE remote (id bigint DEFAULT segid_next('t')) SERVER far});
is(problems($s), '', 'IDs that this server will never issue raise no alarm');
$s->query('INSERT INTO shared VALUES (4001, 0, 0, 0, 0)');
mends($s, 'behind_data|critical|striped', qr/already holds 4001/, 'an ID in this server\'s stripe');
$s->query('DROP FOREIGN TABLE remote');

my $other = session($node);
$other->query(q{CREATE TEMPORARY TABLE mine (id bigint DEFAULT segid_next('t')); INSERT INTO mine VALUES (900000)});
is(problems($s), '', 'another connection\'s temporary table is left alone');
$other->query('DROP TABLE mine');

# Privileges
$s->query(
	q{CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE SCHEMA hidden;
	CREATE TABLE hidden.secret (id bigint PRIMARY KEY DEFAULT segid_next('t'), other text); INSERT INTO hidden.secret VALUES (31337)});
my $watcher = session($node, user => 'watcher');
is(problems($watcher), '', 'a table that the caller cannot read shows nothing');
$s->query('GRANT SELECT (id) ON hidden.secret TO watcher');
is(problems($watcher), '', 'nor one in a schema that it cannot use');
$s->query('GRANT USAGE ON SCHEMA hidden TO watcher');
is(problems($watcher), 'behind_data|critical|t', 'a grant on the column is enough');
$s->query('ALTER TABLE hidden.secret ENABLE ROW LEVEL SECURITY');
is(problems($watcher), '', 'rows that a policy hides stay hidden');
$s->query('DROP SCHEMA hidden CASCADE');

# Locks
$s->query(q{INSERT INTO u VALUES (7000); CREATE PUBLICATION everything FOR ALL TABLES});
$other->query('BEGIN; LOCK parent, shared; REINDEX TABLE t');
is(problems($s), 'behind_data|critical|t', 'locked tables and indexes are passed over');
$other->query('ROLLBACK');
is( $s->query(
		q{BEGIN; SELECT count(*) FROM segid.health;
		SELECT count(*) FROM pg_locks JOIN pg_class c ON c.oid = relation WHERE relnamespace = 'public'::regnamespace;
		SHOW lock_timeout; COMMIT}),
	"1\n0\n0",
	'no lock or setting is left behind');
$s->query(advice($s));

# About 450 blocks each. The indexes of "heap" cannot find its largest ID.
$s->query(
	q{CREATE TABLE indexed (id bigint DEFAULT segid_next('t'), n integer) WITH (fillfactor = 10);
	CREATE TABLE stripes (id bigint PRIMARY KEY DEFAULT segid_next('striped')) WITH (fillfactor = 10);
	CREATE TABLE heap (LIKE indexed INCLUDING DEFAULTS) WITH (fillfactor = 10);
	CREATE INDEX ON indexed (id DESC);
	CREATE INDEX ON heap (n, id); CREATE INDEX ON heap (id) WHERE n > 0; CREATE INDEX ON heap (id NULLS FIRST);
	CREATE INDEX ON heap USING hash (id);
	INSERT INTO indexed SELECT 100000 - n FROM generate_series(0, 8000) n;
	INSERT INTO stripes SELECT 100000 + 4 * n FROM generate_series(0, 8000) n;
	INSERT INTO heap SELECT 80000 + n FROM generate_series(0, 8000) n});
my ($problem, @rows) = split /\n/, session($node)->query(
	q{BEGIN; SELECT problem FROM segid.health;
	SELECT pg_stat_get_xact_blocks_fetched(r) FROM unnest('{indexed,heap}'::regclass[]) r;
	SELECT pg_stat_get_xact_tuples_returned('stripes'::regclass) + pg_stat_get_xact_tuples_returned('stripes_pkey'::regclass); COMMIT});
like($problem, qr/indexed.id already holds 100000/, 'an index finds an ID anywhere in a large table');
cmp_ok($rows[0], '<', 10, 'in a few blocks');
ok($rows[1] > 0 && $rows[1] <= 130, "without one, only the table's end is read") or diag($rows[1]);
ok($rows[2] > 0 && $rows[2] <= 1010, 'and other nodes\' IDs are not read to their end') or diag($rows[2]);

done_testing();
