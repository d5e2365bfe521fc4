# With no guard, the horizon refuses once it has seen an ID that no transaction is known to store,
# and only then.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => 'autovacuum = off');
my ($s, $other) = map { session($node) } 1, 2;

sub by_tag
{
	my ($name) = @_;
	return $s->query("SELECT segid_create('$name'); CREATE TABLE $name (id bigint DEFAULT segid_next('$name'), k integer UNIQUE)");
}

sub by_sequence
{
	my ($name) = @_;
	return $s->query("CREATE TABLE $name (id bigserial, k integer UNIQUE); SELECT FROM segid_attach('$name')");
}

sub horizon
{
	my ($name) = @_;
	return $s->query("SELECT segid_horizon('$name')");
}

sub refuses
{
	my ($name, $cause, $test) = @_;
	return fails_with($s, "SELECT segid_horizon('$name')", '55000', qr/$cause.*segid_guard/s, $test);
}

# A transaction from before the first poll would hold every horizon once it is prepared.
$s->query(q{SELECT segid_create('first'); SELECT segid_horizon('first')});

by_sequence('unseen');
$other->query(q{BEGIN; INSERT INTO unseen VALUES (nextval('unseen_id_seq'))});
$s->query('INSERT INTO unseen DEFAULT VALUES');
is(horizon('unseen_id_seq'), 0, 'a plain nextval from before segid saw the sequence holds the horizon');
is($s->query(q{SELECT pid FROM segid.horizons WHERE name = 'unseen_id_seq'}), $other->pid, 'the view names its process');
$other->query(q{PREPARE TRANSACTION 'p'});
is(horizon('unseen_id_seq'), 0, 'also once it is prepared');
my $old = session($node);
$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$other->query(q{COMMIT PREPARED 'p'});
is(horizon('unseen_id_seq'), 2, 'until it commits');
is($old->query(q{SELECT segid_horizon('unseen_id_seq'); COMMIT}), 0, 'but not for a snapshot that misses the commit');

$other->query(q{BEGIN; INSERT INTO unseen VALUES (nextval('unseen_id_seq'))});
refuses('unseen_id_seq', 'nextval', 'a later plain nextval is refused');
$other->query('COMMIT');
mends($s, 'horizon_refused|critical|public.unseen_id_seq', qr/nextval/, 'health reports the refusal');

by_sequence('hidden');
$s->query('INSERT INTO hidden DEFAULT VALUES');
$other->query(q{BEGIN; INSERT INTO hidden VALUES (nextval('hidden_id_seq'))});
$s->query(q{SELECT setval('hidden_id_seq', 100); INSERT INTO hidden DEFAULT VALUES});
is(horizon('hidden_id_seq'), 1, 'a plain nextval that a setval hides still holds the horizon');
$other->query('COMMIT');
is(horizon('hidden_id_seq'), 101, 'and a setval forward is no reason to refuse');
$s->query('ALTER SEQUENCE hidden_id_seq RESTART WITH 500; INSERT INTO hidden DEFAULT VALUES');
is(horizon('hidden_id_seq'), 500, 'nor is a restart');
$s->query('BEGIN; TRUNCATE hidden RESTART IDENTITY; INSERT INTO hidden DEFAULT VALUES; ROLLBACK');
is(horizon('hidden_id_seq'), 500, 'nor one that is rolled back');
$s->query('TRUNCATE hidden RESTART IDENTITY; INSERT INTO hidden SELECT FROM generate_series(1, 600)');
refuses('hidden_id_seq', 'set back.*HINT.*consumers back', 'a sequence that was set back is refused, also once it has risen again');
is($s->query(q{SELECT count(*) FROM segid.health WHERE advice LIKE '%segid_guard%hidden%'}), 0, 'health does not advise a guard, which alone would lose rows');
$s->query(q{SELECT segid_guard('hidden', 'id'); SELECT segid_unguard('hidden', 'id')});
is(horizon('hidden_id_seq'), 600, 'until a guard lets it start over');
$s->query('ALTER SEQUENCE hidden_id_seq INCREMENT 50; INSERT INTO hidden DEFAULT VALUES');
refuses('hidden_id_seq', 'INCREMENT', 'an INCREMENT above 1 is refused');

by_tag('reserved');
$other->query(q{BEGIN; INSERT INTO reserved SELECT first_id FROM segid_reserve('reserved', 1)});
$s->query('INSERT INTO reserved DEFAULT VALUES');
refuses('reserved', 'segid_reserve', 'a reserve is refused');
$other->query('ROLLBACK');
$s->query(q{BEGIN; SELECT segid_create('private'); SELECT segid_reserve('private', 5); COMMIT});
refuses('private', 'segid_reserve', 'also in the transaction that creates the tag');

by_tag('early');
$s->query(q{SELECT segid_next('early')});
refuses('early', 'without writing', 'an ID from a transaction with no write is refused');
fails_with($s, q{SELECT segid_wait('early', 0)}, '55000', 'by segid_wait too');
is($s->query(q{SELECT horizon IS NULL, guarded FROM segid.horizons WHERE name = 'early'}), 't|f', 'and the view has no horizon');
$s->query(q{DROP TABLE early; SELECT segid_drop('early'), segid_forget('early')});
by_tag('early');
is(horizon('early'), 0, 'a new tag of that name starts afresh');
$s->query(q{BEGIN; SELECT segid_next('early'); PREPARE TRANSACTION 'p'});
refuses('early', 'without writing', 'the transaction ID that PREPARE takes is no write');
$s->query(q{COMMIT PREPARED 'p'});

by_tag('fine');
$s->query(q{INSERT INTO fine (k) VALUES (1)});
$s->query(q{INSERT INTO fine (k) VALUES (1) ON CONFLICT DO NOTHING});
$s->query(q{BEGIN; SELECT segid_next('fine'); ROLLBACK});
$s->query(q{BEGIN; SELECT segid_next('fine'); INSERT INTO fine VALUES (segid_current('fine')); COMMIT});
$s->query(q{CREATE TABLE triggered (id bigint, k integer UNIQUE); INSERT INTO triggered VALUES (0, 1);
	CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := segid_next(''fine''); RETURN NEW; END';
	CREATE TRIGGER fill BEFORE INSERT ON triggered FOR EACH ROW EXECUTE FUNCTION fill()});
$node->safe_psql('postgres', 'INSERT INTO triggered (k) VALUES (1) ON CONFLICT DO NOTHING');
is(horizon('fine'), 5, 'conflicts, rollbacks and a draw in the storing transaction need no guard');

$s->query(q{CREATE ROLE tenant; CREATE TABLE orders (id bigserial); SELECT FROM segid_attach('orders');
	INSERT INTO orders SELECT FROM generate_series(1, 42); ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
	GRANT SELECT ON orders TO tenant; SET ROLE tenant});
fails_with($s, "SELECT $_", '42501', "row security hides $_") for q{segid_horizon('orders_id_seq')}, q{segid_wait('orders_id_seq', 0)};
is($s->query(q{SELECT count(*) FROM segid.horizons WHERE name = 'orders_id_seq'}), 0, 'and the row of the view');
$s->query('RESET ROLE; GRANT SELECT ON orders_id_seq TO tenant; SET ROLE tenant');
is(horizon('orders_id_seq'), 42, 'unless the role has a right on the sequence');

$s->query(q{RESET ROLE; CREATE TABLE kept (id bigint); SELECT segid_create('kept'); SELECT segid_guard('kept', 'id', 'kept');
	INSERT INTO kept SELECT segid_next('kept') FROM generate_series(1, 5)});
my $POSITION = q{SELECT h.horizon, h.last_issued, s.last_issued, s.remaining > 0, g.remaining > 0, t.issued > 0, s.max_id > 0
	FROM segid.horizons h, segid.status s JOIN segid.segments g USING (tag) JOIN segid.stats t USING (tag)
	WHERE h.name = s.tag AND g.role = 'current' AND s.tag = };
for my $case ([ 'fine', q{SELECT segid_grant('fine', 'tenant')} ], [ 'kept', 'GRANT pg_monitor TO tenant' ])
{
	my ($tag, $grant) = @$case;

	$s->query('SET ROLE tenant');
	is(horizon($tag), 5, "anyone gets the horizon of tag $tag");
	$other->query("ALTER TABLE $tag ENABLE ROW LEVEL SECURITY");
	fails_with($s, "SELECT $_", '42501', qr/row security/i, "but row security hides $_") for "segid_horizon('$tag')", "segid_wait('$tag', 0)";
	is($s->query("$POSITION '$tag'"), '|||||f|t', 'and the position in the views');
	is($s->query("SELECT b.last_taken, b.issued, b.current_remaining, o.last_issued, o.remaining, o.reached = o.max_id
		FROM segid.buffers() b JOIN segid.overview o USING (tag) WHERE tag = '$tag'"), '|||||t', 'and in what they are made from');
	my $metrics = join "\n", grep { /tag="$tag"/ } split /\n/, $s->query('SELECT segid_metrics()');
	like($metrics, qr/claims_total/, 'the tag has metrics');
	unlike($metrics, qr/issued|remaining|buffered| 9223372036854775802$/m, 'but none that tells its position');
	is($s->query("SELECT count(*) FROM segid.health WHERE tag = '$tag'"), 0, 'which is no problem for health');
	$other->query($grant);
	is(horizon($tag) . ' ' . $s->query("$POSITION '$tag'"), '5 5|5|5|t|t|t|t', "until $grant");
}

# Only what a poll reads of the catalogs could grow with the partitions.
$s->query(q{RESET ROLE; CREATE TABLE parts (id bigserial, k integer) PARTITION BY LIST (k);
	DO $$BEGIN FOR i IN 1..100 LOOP EXECUTE format('CREATE TABLE part%s PARTITION OF parts FOR VALUES IN (%1$s)', i); END LOOP; END$$;
	SELECT FROM segid_attach('parts'); SELECT segid_horizon('parts_id_seq')});
my $SCANS = q{SELECT sum(pg_stat_get_xact_numscans(oid)) FROM pg_class WHERE relnamespace = 'pg_catalog'::regnamespace};
$s->query("BEGIN; $SCANS");
$other->query('CREATE TABLE unrelated (); ANALYZE part1');
my @scans = split /\n/, $s->query("$SCANS; SELECT segid_horizon('parts_id_seq'); $SCANS; COMMIT");
cmp_ok($scans[2] - $scans[0], '<', 50, 'after other DDL, a poll does not read every partition');
$other->query(q{ALTER TABLE part7 ALTER id SET DEFAULT nextval('parts_id_seq')});
refuses('parts_id_seq', 'part7[.]id', 'but it notices a change to one');

$node->append_conf('postgresql.conf', "session_preload_libraries = 'segid'\nsegid.serve_sequences = on");
$node->stop('immediate');
$node->start;
$s = session($node);
refuses('reserved', 'segid_reserve', 'a reserve is remembered after a crash, though it was rolled back');

$s->query(q{CREATE TABLE served (id bigserial, k integer); CREATE UNLOGGED TABLE native (id bigserial); CREATE PROCEDURE store(bigint) LANGUAGE sql AS 'INSERT INTO served VALUES ($1)'});
$s->query($_) for q{BEGIN; SELECT nextval('served_id_seq'); INSERT INTO served VALUES (lastval()); COMMIT},
  q{BEGIN; INSERT INTO served DEFAULT VALUES; COPY served (k) FROM PROGRAM 'seq 3' WHERE k > 0; COMMIT},
  q{CALL store(nextval('served_id_seq'))}, ('INSERT INTO native DEFAULT VALUES') x 2;
is(horizon('served_id_seq') . ' ' . horizon('native_id_seq'), '6 2', 'under the setting, no way to draw in the storing transaction needs a guard');
$s->query(q{SELECT nextval('served_id_seq')});
refuses('served_id_seq', 'without writing', 'but a nextval on its own does');
$s->query(q{SET segid.serve_sequences = off});
$s->query(q{INSERT INTO native DEFAULT VALUES; SET segid.serve_sequences = on});
refuses('native_id_seq', 'nextval', 'and so does a session that is not served');

# Version 1.1 has no guard to offer, so it goes on until the update.
$s->query('CREATE DATABASE old');
$s = session($node, db => 'old');
$s->query(q{CREATE EXTENSION segid VERSION '1.1'});
by_tag('old');
by_sequence('older');
$s->query(q{SELECT segid_next('old'); SELECT segid_reserve('old', 2); INSERT INTO older DEFAULT VALUES});
is(horizon('old') . horizon('older_id_seq') . $s->query('SELECT sum(horizon) FROM segid.horizons'), '314', 'version 1.1 keeps its horizons');
$s->query('ALTER EXTENSION segid UPDATE');
refuses('old', 'without writing', 'until the update');

done_testing();
