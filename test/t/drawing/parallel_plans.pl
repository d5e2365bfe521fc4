# A query that calls segid_next keeps its parallel plan, and its leader draws as a serial plan would.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $ROWS = 500;

# Two slots: a plan that asks for two workers would leave none for segid, which is not preloaded.
my $node = new_node('main', conf => <<~'CONF');
	max_worker_processes = 2
	max_logical_replication_workers = 0
	autovacuum = off
	parallel_setup_cost = 0
	parallel_tuple_cost = 0
	min_parallel_table_scan_size = 0
	parallel_leader_participation = off
	segid.node = 1
	CONF
my $authority = new_node('authority');
$authority->safe_psql('postgres', q{SELECT segid_create('upstream', start => 5000)});
$node->safe_psql('postgres', foreign_server('authority', $authority) . <<~"SQL");
	CREATE TABLE source AS SELECT n, repeat('x', 1000) AS filler FROM generate_series(1, 2 * $ROWS) n;
	ANALYZE source;
	SELECT segid_create('plain', step => 50, max_step => 50), segid_create('striped', nodes => 3),
		segid_create('uncached', cache => 'none'), segid_create('kept', cache => 'backend'),
		segid_create('upstream', step => 100, upstream => 'authority'), segid_create('small', max_value => 100),
		segid_create_snowflake('snowflake', date_trunc('year', now())), segid_create('polled');
	CREATE FUNCTION inlined(text) RETURNS bigint LANGUAGE sql PARALLEL SAFE AS 'SELECT segid_next(\$1)';
	CREATE FUNCTION restricted(text) RETURNS bigint LANGUAGE plpgsql PARALLEL RESTRICTED AS 'BEGIN RETURN segid_next(\$1); END';
	CREATE FUNCTION mislabelled(text) RETURNS bigint LANGUAGE plpgsql PARALLEL SAFE AS 'BEGIN RETURN segid_next(\$1); END';
	CREATE FUNCTION process(integer) RETURNS integer LANGUAGE plpgsql STABLE PARALLEL SAFE AS 'BEGIN RETURN pg_backend_pid(); END';
	CREATE ROLE stranger;
	GRANT SELECT ON source TO stranger;
	SQL
$node->restart;

# Returns no row unless workers scan.  The filler fills their queues, so they outlast the first draw.
sub by_workers
{
	my ($session, $call) = @_;
	return "SELECT $call AS id, filler FROM source WHERE n % 2 = 0 AND process(n) <> " . $session->pid;
}

# The workers of a query that failed may still be leaving.
sub await_slots
{
	return poll_sql($node, q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'parallel worker'});
}

# The IDs of a CREATE TABLE AS, in the order of their rows.
sub create_table
{
	my ($session, $call) = @_;
	await_slots();
	return split /\n/, $session->query('CREATE TABLE made AS ' . by_workers($session, $call) . '; SELECT id FROM made; DROP TABLE made');
}

sub draws_in_parallel
{
	my ($session, $call, $name) = @_;
	my $before = $session->query("SELECT $call");
	my @ids = create_table($session, $call);
	return ok(@ids == $ROWS && rises($before, @ids, $session->query("SELECT $call")), $name) || diag(scalar @ids, ' rows');
}

my $s = session($node);
$s->query('ALTER TABLE source SET (parallel_workers = 2)');
is(join(' ', create_table($s, q{segid_next('plain')})), join(' ', 1 .. $ROWS),
	'the first query after a start loads the library, leaves segid a slot, and waits for ten claims');
is($s->query(q{SELECT segid_current('plain')}), $ROWS, 'segid_current has its last ID');
is(draw(session($node), 'plain'), $ROWS + 1, 'the next command goes on from there');

for my $tag (qw(striped uncached kept upstream snowflake))
{
	my @first = create_table($s, "segid_next('$tag')");
	ok(@first == $ROWS && rises(@first, create_table($s, "segid_next('$tag')")), "tag $tag draws from its first claim on");
}
draws_in_parallel($s, q{segid_next((ARRAY['plain'])[1 + (random() * 0)::integer])}, 'the tag need not be a constant');
like($s->query('EXPLAIN CREATE MATERIALIZED VIEW v AS ' . by_workers($s, q{segid_next('plain')})), qr/Gather/, 'a materialized view is parallel');
is($s->query(q{SELECT count(*) FILTER (WHERE id <> first + n - 1) FROM
		(SELECT *, min(id) OVER () AS first FROM (SELECT segid_next('plain') AS id, n FROM source ORDER BY n) drawn) numbered}),
	0, 'IDs follow ORDER BY');

$s->query(q{BEGIN; SELECT segid_create('new', step => 50, max_step => 50); SAVEPOINT first});
my @undone = create_table($s, q{segid_next('new')});
$s->query('ROLLBACK TO first');
my @done = create_table($s, q{segid_next('new')});
$s->query('COMMIT');
is(join(' ', @undone, @done, draw(session($node), 'new')), join(' ', 1 .. 2 * $ROWS + 1), 'a tag of the same transaction repeats nothing');

my $reader = session($node);
$s->query('CREATE TABLE events (id bigint); BEGIN');
$s->query('INSERT INTO events VALUES ' . join ',', map { "($_)" } create_table($s, q{segid_next('polled')}));
$reader->query(q{INSERT INTO events SELECT segid_next('polled')});
is($reader->query(q{SELECT segid_horizon('polled')}), 0, 'the horizon stays below a parallel query, also once its workers have ended');
$s->query('COMMIT');
is($reader->query(q{SELECT segid_horizon('polled')}), $ROWS + 1, 'until the commit');

fails_with($s, by_workers($s, q{segid_next('small')}), '2200H', 'an exhausted tag gives its usual error');
fails_with($s, by_workers($s, q{segid_next('missing')}), '42704', 'and so does a missing one');
$s->query('SET ROLE stranger');
fails_with($s, by_workers($s, q{segid_next('plain')}), '42501', 'and one that the user may not use');
$s->query('RESET ROLE; SET default_transaction_read_only = on');
fails_with($s, by_workers($s, q{segid_next('plain')}), '25006', 'and a read-only transaction');
$s->query('RESET default_transaction_read_only');

draws_in_parallel($s, q{inlined('plain')}, 'an inlined function draws in the leader, whatever its label');
await_slots();
fails_with($s, by_workers($s, q{mislabelled('plain')}), '25000', qr/in a parallel worker.*RESTRICTED/s, 'a worker refuses to draw');
is($s->query(q{CREATE TABLE pairs AS SELECT segid_next('plain') AS a, mislabelled('plain') AS b FROM source;
		SELECT count(*) FROM (SELECT a FROM pairs UNION SELECT b FROM pairs) ids}),
	4 * $ROWS, 'a query that draws beside a volatile function works, as its serial plan does');
for my $item (q{restricted('plain')}, q{mislabelled('plain')})
{
	is($s->query(qq{CREATE TABLE listed AS SELECT segid_next('plain') AS id, item FROM source, (VALUES ($item), ($item)) list (item);
			SELECT count(DISTINCT id) FROM listed; DROP TABLE listed}),
		4 * $ROWS, "and so does one with $item in a VALUES list");
}

$s->query(q{CREATE FUNCTION checked(integer) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN PERFORM; RETURN true; END';
	CREATE DOMAIN amount AS integer NOT NULL CHECK (VALUE > 0 AND checked(VALUE));
	CREATE TYPE payment AS (paid amount)});
for my $item ('n::amount', q{(jsonb_populate_record(NULL::payment, jsonb_build_object('paid', n))).paid}, q{('{' || n || '}')::amount[]})
{
	is($s->query(qq{CREATE TABLE paid AS SELECT segid_next('plain') AS id, $item AS item FROM source; SELECT count(DISTINCT id) FROM paid; DROP TABLE paid}),
		2 * $ROWS, "and one that reaches a domain's volatile check through $item");
}
$s->query('ALTER FUNCTION checked IMMUTABLE');
draws_in_parallel($s, q{segid_next('plain')}, 'any other domain leaves a plan parallel');

my $fresh = session($node);
await_slots();
is($fresh->query('SELECT count(DISTINCT id), min(id % 3), max(id % 3) FROM (' . by_workers($fresh, q{restricted('striped')}) . ') drawn'),
	"$ROWS|1|1", 'a restricted function draws, and keeps segid.node though it loads the library in parallel mode');

my $dump = scratch_dir('dump') . '/dump.sql';
$s->query(q{SELECT segid_drop('upstream')});
runs($node, qw(pg_dump --no-sync -d postgres -f), $dump);
$s->query('CREATE DATABASE restored');
my $restored = session($node, db => 'restored');
$restored->query("BEGIN;\n\\o /dev/null\n\\i $dump\n\\o\nRESET search_path; ANALYZE source; SAVEPOINT loaded");
fails_with($restored, q{SELECT restricted('plain') FROM source}, '25000', qr/Commit the restore/, 'a function cannot leap a tag that is being restored');
$restored->query('ROLLBACK TO loaded');
cmp_ok($restored->query(q{SELECT min(segid_next('plain')) FROM source}), '>', 1e12, 'a query can, by running in its leader alone');
$restored->query('COMMIT');
$_->quit for $s, $reader, $fresh, $restored;

$node->restart;
$node->safe_psql('template1', 'CREATE DATABASE copy TEMPLATE postgres');
my @leapt = create_table(session($node, db => 'copy'), q{segid_next('uncached')});
ok(@leapt == $ROWS && $leapt[0] > 1e12 && rises(@leapt), 'after a committed restore a tag leaps under a parallel plan');

done_testing();
