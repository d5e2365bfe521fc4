# No kind of restore renumbers a row, corrections reach a subscriber, and the columns of release 1.1 go on.

use strict;
use warnings;
use SegidTest;
use SegidTest::Counters qw(gives);
use Test::More;

my $node = new_node('main', conf => 'wal_level = logical');
my $s = session($node);
my $folder = scratch_dir();
my $STATE = q{SELECT * FROM t ORDER BY k; TABLE tickets; TABLE child; SELECT * FROM segid_gaps('t', 'n'); TABLE segid.counters ORDER BY 1, 2, 3; 
	SELECT * FROM segid.health WHERE tag IS NOT NULL};

$s->query(<<~'SQL');
	SELECT segid_create_counter('c', gapless => true, reset => 'year', format => '{YYYY}-{id}'), segid_create_counter('loose');
	CREATE TABLE t (k int PRIMARY KEY, s text, posted bool, d date DEFAULT '2027-01-01', n text) PARTITION BY RANGE (k);
	CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (3);
	CREATE TABLE high PARTITION OF t DEFAULT;
	CREATE TABLE tickets (n int);
	CREATE TABLE child () INHERITS (tickets);
	SELECT segid_number_column('tickets', 'n', 'loose');
	SQL
my $NUMBER = q{SELECT segid_number_column('t', 'n', 'c', scope_columns => '{s}', time_column => 'd', when_column => 'posted', at_commit => true)};
$s->query("BEGIN; $NUMBER; COMMIT");
runs($node, qw(pg_dump --file), "$folder/empty", 'postgres');
$s->query(<<~"SQL");
	SELECT segid_unnumber_column('t', 'n');
	INSERT INTO t VALUES (9, 'a', true, DEFAULT, '2026-4'), (0, 'b', true, DEFAULT, NULL), (8, 'b', false, DEFAULT, '');
	$NUMBER;
	SELECT segid_advance_counter('c', 500, 'a', DATE '2027-01-01'), segid_alter_counter('c', old_formats => '{"old {id}"}');
	INSERT INTO t VALUES (1, 'a', true), (2, 'a', false), (3, 'a', true), (4, 'b', true);
	UPDATE t SET posted = false WHERE k = 3;
	INSERT INTO tickets VALUES (NULL); INSERT INTO child VALUES (NULL);
	SQL
runs($node, qw(pg_dump --format=custom --file), "$folder/full", 'postgres');
my $state = $s->query($STATE);

my $number = 0;
for my $options ('--exit-on-error', '--single-transaction', '--jobs=2', map { "--data-only $_" } qw(--exit-on-error --single-transaction --disable-triggers --jobs=2))
{
	my $database = 'restored' . ++$number;

	$s->query("CREATE DATABASE $database");
	runs($node, qw(psql -Xq -v ON_ERROR_STOP=1 --output=/dev/null --file), "$folder/empty", $database) if $options =~ /data-only/;
	my $restored = session($node, db => $database);

	# With its triggers off, a restore cannot merge the definitions with those that are there.
	$restored->query('DELETE FROM segid.counter_definitions') if $options =~ /disable/;
	runs($node, 'pg_restore', split(/ /, $options), "--dbname=$database", "$folder/full");
	is($restored->query($STATE), $state, "pg_restore $options renumbers nothing");
	gives($restored, 'UPDATE t SET posted = true WHERE s = $$a$$; SELECT n FROM t WHERE k = 2; INSERT INTO child VALUES (NULL) RETURNING n', '2027-503 3', 'and the series go on');
}

my $seed = session($node, db => 'restored1');
gives($seed, q{SET search_path = ''; SET check_function_bodies = off; SET row_security = off; INSERT INTO public.tickets VALUES (NULL) RETURNING n},
	'4', 'an INSERT that follows a dump in its session is numbered');
fails_with($seed, q{RESET search_path; INSERT INTO t VALUES (7, 'a', true, DEFAULT, '2026-5')}, '55000', "without a dump's settings, labels are checked");

my $subscriber = new_node('subscriber');
my $to = session($subscriber);
my $COUNTS = q{SELECT string_agg(scope || '=' || last_number, ' ' ORDER BY scope) FROM segid.counter_numbers WHERE counter = 'p'};
$s->query(q{SELECT segid_create_counter('p', gapless => true); CREATE TABLE u (s text UNIQUE, n int); SELECT segid_number_column('u', 'n', 'p');
	SELECT segid_advance_counter('p', 900, s) FROM unnest('{typo,gone}'::text[]) s; CREATE PUBLICATION counts FOR TABLE segid.counter_numbers});
$to->query('CREATE SUBSCRIPTION counts CONNECTION ' . literal($node->connstr('postgres')) . ' PUBLICATION counts');
poll_sql($to, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
$s->query(q{INSERT INTO u VALUES ('a'); INSERT INTO u VALUES ('a') ON CONFLICT DO NOTHING; SELECT segid_set_counter('p', 9, 'typo'), segid_forget_scope('p', 'gone')});
$node->wait_for_catchup('counts');
is($to->query($COUNTS), '=1 typo=9', 'a number given back, a lower count and a forgotten scope reach a subscriber');
$s->query(q{ALTER TABLE segid.counter_numbers DISABLE TRIGGER USER; UPDATE segid.counter_numbers SET last_number = 2 WHERE scope = 'typo';
	DELETE FROM segid.counter_numbers WHERE scope = ''; TRUNCATE segid.counter_numbers});
$node->wait_for_catchup('counts');
is($to->query($COUNTS), '=1 typo=9', 'an UPDATE, DELETE or TRUNCATE by hand does not');

$s->query('CREATE DATABASE old; CREATE ROLE clerk');
my $old = session($node, db => 'old');
$old->query(<<~'SQL');
	CREATE EXTENSION segid VERSION '1.1';
	SELECT segid_create_counter('c', gapless => true, reset => 'year', format => '{YY}{id:3}'), segid_create_counter('loose');
	CREATE TABLE t (k int UNIQUE, d date DEFAULT '2027-01-01', n int, late text, ticket int CHECK (ticket < 1000));
	SELECT segid_number_column('t', 'n', 'c', time_column => 'd'), segid_number_column('t', 'ticket', 'loose');
	SELECT segid_create_counter('late', gapless => true), segid_number_column('t', 'late', 'late', at_commit => true);
	CREATE TABLE parts (k int, n text) PARTITION BY LIST (k); SELECT segid_number_column('parts', 'n', 'loose');
	GRANT INSERT ON t TO clerk
	SQL
my $row = 0;
for my $step ('SELECT', 'ALTER EXTENSION segid UPDATE')
{
	$row++;
	$old->try_query("$step; BEGIN; SAVEPOINT s; INSERT INTO t (ticket) VALUES (5000); ROLLBACK TO s; COMMIT");
	gives($old, "SET ROLE clerk; INSERT INTO t VALUES ($row); RESET ROLE; SELECT n, late, ticket FROM t WHERE k = $row; SELECT * FROM segid_gaps('t', 'n')",
		"$row|$row|$row", "a column of 1.1 goes on after $step");
	fails_with($old, q{UPDATE t SET d = '2028-01-01'}, '55000', 'and is guarded');
}
gives($old, q{CREATE TABLE part AS SELECT 1 AS k, 'legacy' AS n; ALTER TABLE parts ATTACH PARTITION part DEFAULT; SELECT n FROM parts; DROP TABLE parts},
	'legacy', 'and keeps any value that is attached');
gives($old, q{SELECT count(*) FROM segid.health WHERE code = 'unchecked_column'}, '0', 'the update leaves no column unchecked');
gives($old, q{CREATE TABLE heir () INHERITS (t); INSERT INTO heir VALUES (3) RETURNING n}, '3', 'a new child has bare numbers too');
gives($old, q{SELECT segid_number_column('t', 'n', 'c', time_column => 'd'); INSERT INTO t VALUES (4); INSERT INTO heir VALUES (5);
	SELECT n FROM t WHERE k > 3 ORDER BY k; SELECT * FROM segid_gaps('t', 'n')}, '27004 27005', 'set up again, both have labels');

$s->query("CREATE DATABASE $_") for qw(updated_1_1 restored_1_1);
session($node, db => 'updated_1_1')->query(<<~'SQL');
	CREATE EXTENSION segid VERSION '1.1';
	SELECT segid_create_counter(c, gapless => true, format => '9{id:3}') FROM unnest('{c,late,other}'::text[]) c;
	CREATE TABLE t (k int UNIQUE, n int, late int) PARTITION BY RANGE (k);
	CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20);
	SELECT segid_number_column('t', 'n', 'c'), segid_number_column('t', 'late', 'late', at_commit => true);
	CREATE TABLE parent (n int); CREATE TABLE child () INHERITS (parent);
	SELECT segid_number_column('parent', 'n', 'other'), segid_number_column('child', 'n', 'other');
	ALTER TABLE parent DISABLE TRIGGER zz_segid_number_1; INSERT INTO t VALUES (1)
	SQL
my $dump = PostgreSQL::Test::Utils::tempdir() . '/1.1.dump';
runs($node, qw(pg_dump --format=custom --file), $dump, 'updated_1_1');
runs($node, qw(pg_restore --exit-on-error --jobs=2 --dbname=restored_1_1), $dump);
session($node, db => 'updated_1_1')->query('ALTER EXTENSION segid UPDATE');
for my $database (qw(updated_1_1 restored_1_1))
{
	my $db = session($node, db => $database);

	gives($db, q{INSERT INTO t VALUES (1), (2) ON CONFLICT DO NOTHING; BEGIN; INSERT INTO t VALUES (3); UPDATE t SET k = 13 WHERE k = 3; COMMIT;
		TABLE t ORDER BY k}, '1|1|1 2|2|2 13|3|3', "$database: a conflict and a move leave no gap and no null");
	gives($db, q{INSERT INTO parent VALUES (NULL); INSERT INTO child VALUES (NULL); SELECT coalesce(n, 0) FROM parent ORDER BY 1;
		SELECT * FROM segid_gaps('child', 'n')}, '0 1', "$database: a disabled trigger stays so, and a child keeps its own numbering");
	gives($db, q{ALTER TABLE t ENABLE TRIGGER ALL; INSERT INTO t VALUES (5); TABLE t ORDER BY n DESC LIMIT 1}, '5|4|4', "$database: enabling all triggers does no harm");
	$db->query(q{CREATE FUNCTION change() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n := NULL; RETURN NEW; END';
		CREATE TRIGGER zzz BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION change()});
	fails_with($db, 'INSERT INTO t VALUES (4)', '27000', "$database: a trigger cannot take the number away");
}

done_testing();
