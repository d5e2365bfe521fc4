# segid.serve_sequences serves every kind of draw with no change to the schema, keeps the server's checks of
# rights, and leaves alone what it should. twins.pl compares the values with those of a plain server.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => "shared_preload_libraries = segid\nsegid.serve_sequences = on\nautovacuum = off");
my ($s, $other) = map { session($node) } 1, 2;
my $file = scratch_dir() . '/rows';

write_file($file, "1\n" x 500);
$s->query(<<~'SQL');
	CREATE ROLE clerk LOGIN; CREATE SEQUENCE s; CREATE SEQUENCE cached CACHE 10;
	CREATE TABLE serial (id bigserial PRIMARY KEY, k integer UNIQUE);
	CREATE TABLE bulk (id bigserial, k integer);
	CREATE TABLE ident (id smallint GENERATED ALWAYS AS IDENTITY, k integer) PARTITION BY LIST (k);
	CREATE TABLE ident_rest PARTITION OF ident DEFAULT;
	CREATE FUNCTION inlined() RETURNS bigint LANGUAGE sql AS $$ SELECT nextval('s') $$;
	CREATE PROCEDURE store(bigint) LANGUAGE sql AS $$ INSERT INTO bulk VALUES ($1) $$;
	GRANT INSERT (k) ON serial, bulk, ident TO clerk;
	SQL

# How many values segid issues from the sequence while the SQL runs.
sub served
{
	my ($session, $sequence, $sql) = @_;
	my $issued = "SELECT issued FROM segid.sequence_state('$sequence')";
	my $before = $session->query($issued);

	$session->query($sql);
	return $session->query($issued) - $before;
}

is(served($s, $_->[0], $_->[1]), $_->[2], "served: $_->[1]")
  for [ s => 'SELECT inlined() FROM generate_series(1, 300)', 300 ],
  [ s => q{DO $$ DECLARE v bigint; BEGIN v := nextval('s'); END $$}, 1 ],
  [ s => q{WITH w AS (SELECT nextval('s') UNION ALL SELECT (SELECT nextval('s'))) SELECT FROM w, abs(nextval('s'))}, 3 ],
  [ serial_id_seq => 'INSERT INTO serial (k) VALUES (1), (2)', 2 ],
  [ serial_id_seq => 'INSERT INTO serial (k) VALUES (1) ON CONFLICT (k) DO UPDATE SET id = DEFAULT', 2 ],
  [ ident_id_seq => 'MERGE INTO ident USING serial ON false WHEN NOT MATCHED THEN INSERT (k) VALUES (1)', 2 ],
  [ ident_id_seq => 'UPDATE ident SET id = DEFAULT', 2 ],
  [ bulk_id_seq => "COPY bulk (k) FROM '$file'", 500 ],
  [ ident_id_seq => "COPY ident (k) FROM STDIN;\n1\n\\.\n", 1 ],
  [ bulk_id_seq => "COPY bulk (k) FROM '$file' WHERE k = 1", 0 ],
  [ cached => q{SELECT nextval('cached')}, 0 ];
is($s->query(q{SELECT string_agg(sequence || ' ' || served, ', ') FROM segid.sequences WHERE sequence::text IN ('s', 'cached')}),
	'cached false, s true', 'segid.sequences tells which are served');

$s->query(q{PREPARE draw AS SELECT nextval('s'); EXECUTE draw});
is(served($s, 's', 'SET segid.serve_sequences = off; EXECUTE draw'), 0, 'turning it off reaches a prepared statement');
is(served($s, 's', 'RESET segid.serve_sequences; EXECUTE draw'), 1, 'and so does turning it on');

$s->query(<<~'SQL');
	CREATE EXTENSION autoinc; CREATE SEQUENCE automatic START 700; CREATE TABLE triggered (id bigserial, k integer);
	CREATE TRIGGER fill BEFORE INSERT ON triggered FOR EACH ROW EXECUTE FUNCTION autoinc(k, automatic);
	SQL
is($s->query('INSERT INTO triggered (k) VALUES (NULL), (5); SELECT lastval()'), 2, 'lastval is right beside a trigger in C that draws');

my $clerk = session($node, user => 'clerk');
is($clerk->try_query("INSERT INTO ident (k) VALUES (1); COPY ident (k) FROM STDIN;\n1\n\\.\n")->{stderr}, '', 'an identity column needs no grant');
fails_with($clerk, $_, '42501', "refused: $_" =~ s/\n.*//sr)
  for 'INSERT INTO serial (k) VALUES (3)', "COPY bulk (k) FROM STDIN;\n1\n\\.\n", q{SELECT segid.served_nextval('ident_id_seq')},
  "COPY ident (k) FROM '$file'", "COPY ident (id, k) FROM STDIN;\n\\.\n", 'SET segid.serve_sequences = off',
  q{WITH i AS (INSERT INTO ident (k) SELECT generate_series(1, 100) RETURNING 1) SELECT nextval('ident_id_seq') FROM i};
fails_with($s, 'INSERT INTO ident VALUES (7)', '428C9', 'GENERATED ALWAYS still refuses a value');
$s->query('ALTER TABLE ident ENABLE ROW LEVEL SECURITY');
fails_with($clerk, "COPY ident (k) FROM STDIN;\n\\.\n", '0A000', 'COPY still refuses under row security');

$s->query('GRANT USAGE ON s TO clerk; REVOKE EXECUTE ON FUNCTION nextval FROM PUBLIC');
fails_with($clerk, q{SELECT nextval('s')}, '42501', 'a revoked nextval stays revoked');
mends($s, 'sequences_not_served|warning|', qr/not every role/, 'which health reports');

$s->query('CREATE DATABASE bare');
my $bare = session($node, db => 'bare');
$bare->query(q{CREATE SEQUENCE s; PREPARE draw AS SELECT nextval('s')});
is($bare->query(q{EXECUTE draw; SELECT log_cnt FROM s; EXPLAIN (VERBOSE, COSTS OFF) EXECUTE draw}), "1\n32\nResult\n  Output: nextval('s'::regclass)",
	'a database without the extension is not affected');
$bare->query('CREATE SCHEMA segid; CREATE AGGREGATE segid.served_nextval(regclass) (sfunc = oidlarger, stype = oid)');
unlike($bare->query(q{EXPLAIN (VERBOSE) SELECT nextval('s')}), qr/served_nextval/, 'nor by a function that only has the name of a stand-in');
$bare->query('DROP SCHEMA segid CASCADE; CREATE EXTENSION segid');
is(served($bare, 's', 'EXECUTE draw'), 1, 'it is served once it has the extension');
is($bare->query('DROP EXTENSION segid; EXECUTE draw'), 3, 'and goes on after a drop');

$bare->query(q{CREATE EXTENSION segid VERSION '1.1'; CREATE TABLE old (id bigserial); SET client_min_messages = error; SELECT FROM segid_attach('old')});
is($bare->query(q{INSERT INTO old SELECT FROM generate_series(1, 300); SELECT lastval(), last_value FROM old_id_seq; TABLE segid.health; EXECUTE draw}),
	"300|300\n4", 'a database that is still at version 1.1 works');
$bare->query('ALTER EXTENSION segid UPDATE');
is(served($bare, 's', 'EXECUTE draw'), 1, 'and is served from its update on');

# Returns what a second session's SQL gives while a statement is in the middle of a slice, and then last_value.
sub beside_slice
{
	my ($sql) = @_;

	$other->query(q{SELECT setval('s', 1), pg_advisory_lock(1)});
	$s->start(q{SELECT count(nextval('s')), count(CASE g WHEN 3000 THEN pg_advisory_xact_lock(1) END) FROM generate_series(1, 3000) g});
	poll_wait($other, $s, 'advisory') or die 'the draws did not pause';
	my $seen = $other->query($sql);
	$other->query('SELECT pg_advisory_unlock(1)');
	$s->finish;
	return ($seen, $s->query('SELECT last_value FROM s'));
}

is((beside_slice('SELECT 1'))[1], 3001, 'the tail of a slice goes back if nobody has looked');
for my $sql ('SELECT last_value FROM s', q{SELECT last_value FROM pg_sequences WHERE sequencename = 's'}, q{SELECT nextval('s')})
{
	my ($seen, $after) = beside_slice($sql);
	ok($seen > 3001 && $after >= $seen, "and stays after: $sql") or diag "$seen, then $after";
}

$other->query(q{SELECT segid_horizon('bulk_id_seq')});
for my $write ('INSERT INTO bulk (k) VALUES (1)', "COPY bulk (k) FROM '$file'", "COPY bulk (k) FROM '$file' WHERE k = 1", q{CALL store(nextval('bulk_id_seq'))})
{
	my $before = $other->query('SELECT last_value FROM bulk_id_seq');

	$s->query("BEGIN; $write");
	$other->query('INSERT INTO bulk (k) VALUES (2)');
	is($other->query(q{SELECT segid_horizon('bulk_id_seq')}), $write =~ /CALL/ ? 0 : $before, "the horizon waits for: $write");
	$s->query('COMMIT');
	is($other->query(q{SELECT segid_horizon('bulk_id_seq') = max(id) FROM bulk}), 't', 'and then passes it');
}

my $last = $s->query(q{SELECT max(nextval('s')) FROM generate_series(1, 5000)});
$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$node->restart;
$s = session($node);
is($s->query(q{SELECT nextval('s')}), $last + 1, 'a clean restart skips no value');
is(problems($s), 'sequences_not_served|warning|', 'without preloading, health says that the setting has no effect');
is(served($s, 's', q{SELECT nextval('s')}), 0, 'which is so');

done_testing();
