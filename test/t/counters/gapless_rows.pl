# Whatever happens to a row between its trigger and the commit, a gapless column has no gap, null or doubled number.

use strict;
use warnings;
use SegidTest;
use SegidTest::Counters qw(story gives trigger_sql);
use Test::More;

my $node = new_node('main');
my ($s, $other) = map { session($node) } 1, 2;
my $GAPLESS = 'gapless => true';
my $GAPS = q{SELECT * FROM segid_gaps('t', 'n')};
my $PARTITIONED = 'CREATE TABLE t (k int, n int) PARTITION BY LIST (k); CREATE TABLE p PARTITION OF t FOR VALUES IN (1);'
  . 'CREATE TABLE q (n int, k int); ALTER TABLE t ATTACH PARTITION q DEFAULT;';
$other->query('CREATE ROLE clerk; SET search_path = story, public');

for my $at_commit (qw(false true))
{
	my $number = qq{SELECT segid_number_column('t', 'n', 'c', at_commit => $at_commit);};
	my $drafts = qq{CREATE TABLE t (k int UNIQUE, posted bool, d date DEFAULT '2027-01-01', note text, n int UNIQUE);
		SELECT segid_number_column('t', 'n', 'c', scope_columns => '{}', time_column => 'd', when_column => 'posted', at_commit => $at_commit);};
	my $list = q{SELECT k || ':' || coalesce(n::text, '-') FROM t ORDER BY k};
	note "at_commit => $at_commit";

	story($s, $GAPLESS, $drafts);
	gives($s, "INSERT INTO t SELECT g, g % 2 = 1 FROM generate_series(1, 5) g; INSERT INTO t VALUES (6, true, NULL); $list",
		'1:1 2:- 3:2 4:- 5:3 6:-', 'drafts and undated rows use no number');
	gives($s, "UPDATE t SET d = '2027-02-02' WHERE k = 6; UPDATE t SET posted = NOT posted, n = 0 WHERE k <= 2; DELETE FROM t WHERE k = 4; $list",
		'1:1 2:5 3:2 5:3 6:4', 'a row is numbered when it becomes due, and keeps that when cancelled');
	gives($s, "INSERT INTO t VALUES (7, false), (8, false); COPY t (k, posted) FROM STDIN;\n9\tt\n10\tf\n\\.\n"
		  . 'MERGE INTO t USING (VALUES (7), (11)) v (k) ON t.k = v.k WHEN MATCHED THEN UPDATE SET posted = true WHEN NOT MATCHED THEN INSERT VALUES (v.k, true);'
		  . 'INSERT INTO t VALUES (3, true), (8, true), (12, true) ON CONFLICT (k) DO UPDATE SET posted = excluded.posted, n = excluded.n;'
		  . "$list OFFSET 2; $GAPS",
		'3:2 5:3 6:4 7:7 8:9 9:6 10:- 11:8 12:10', 'COPY, MERGE and upserts post rows');

	story($s, $GAPLESS, "$drafts INSERT INTO t VALUES (1, false); BEGIN; UPDATE t SET note = 'edited'");
	$other->start('UPDATE t SET posted = true');
	ok(poll_wait($node, $other, 'Lock'), 'posting waits for an edit');
	$s->query('COMMIT');
	$other->finish;
	gives($s, 'SELECT note, n FROM t; SELECT last_number FROM segid.counters', 'edited|1 1', 'and then draws once');

	for my $name (qw(early zzz_late))
	{
		story($s, $GAPLESS, $drafts . trigger_sql($name, 'BEFORE UPDATE OF note', 'NEW.posted = true; RETURN NEW'));
		gives($s, "INSERT INTO t VALUES (1, false); UPDATE t SET note = 'x'; $list", '1:1', "trigger $name can post a row");
		story($s, $GAPLESS, $drafts . trigger_sql($name, 'BEFORE INSERT', 'RETURN CASE WHEN NEW.k % 2 = 1 THEN NEW END'));
		gives($s, "INSERT INTO t SELECT g, true FROM generate_series(1, 4) g; $list; $GAPS", '1:1 3:2', 'or discard one');

		story($s, $GAPLESS, "CREATE TABLE t (note text, s int, n int); SELECT segid_number_column('t', 'n', 'c', 's', at_commit => $at_commit);"
			  . q{INSERT INTO t VALUES ('', 1);} . trigger_sql($name, 'BEFORE UPDATE', 'NEW.s = 2; NEW.n = 99; RETURN NEW'));
		fails_with($s, q{UPDATE t SET note = 'x'}, '55000', qr/cannot change a number/, 'but not change a number and its scope');
	}

	story($s, $GAPLESS, "CREATE TABLE t (k int UNIQUE, n int); $number");
	gives($s, "INSERT INTO t VALUES (1), (1), (2), (2) ON CONFLICT DO NOTHING; $list; $GAPS", '1:1 2:2', 'a conflict gives its number back');
	gives($s, "INSERT INTO t VALUES (1, 3) ON CONFLICT DO NOTHING; INSERT INTO t VALUES (3); $list", '1:1 2:2 3:3', 'a discarded row does not move the counter');

	story($s, $GAPLESS, "$PARTITIONED $number INSERT INTO t VALUES (1); GRANT UPDATE ON t TO clerk");
	gives($s, "SET ROLE clerk; UPDATE t SET k = 2; RESET ROLE; $list", '2:1', 'moving a row between partitions needs no grant');
	$s->query('BEGIN; UPDATE t SET k = 1');
	gives($other, q{SET lock_timeout = '10s'; INSERT INTO t VALUES (3); RESET lock_timeout; SELECT n FROM t WHERE k = 3}, '2', 'and locks no scope');
	gives($s, "INSERT INTO t VALUES (4); UPDATE t SET k = 1 WHERE k = 4; COMMIT; SELECT n FROM t ORDER BY n", '1 2 3', 'a new row can move too');
	$s->query(trigger_sql('renumber', 'BEFORE INSERT', 'NEW.n = NULL; RETURN NEW'));
	fails_with($s, 'UPDATE t SET k = 5 WHERE n = 1', '55000', qr/cannot change a number/, 'a row cannot lose its number on the way');

	story($s, $GAPLESS, "CREATE TABLE t (n int); CREATE TABLE child () INHERITS (t); $number CREATE TABLE later () INHERITS (child);");
	gives($s, 'INSERT INTO child VALUES (NULL); INSERT INTO later VALUES (NULL); CREATE TABLE old AS SELECT 3 AS n; ALTER TABLE old INHERIT t;'
		  . "INSERT INTO old VALUES (NULL); SELECT n FROM t ORDER BY n; $GAPS; SELECT table_name FROM segid.numbered_columns; TABLE segid.health",
		'1 2 3 4 t', 'inheritance children are covered');
	gives($s, q{SELECT segid_unnumber_column('t', 'n'); SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'zz_segid%'}, '0', 'and released');
}

story($s, $GAPLESS, q{CREATE TABLE t (k int UNIQUE, n int) PARTITION BY LIST (k); CREATE TABLE p PARTITION OF t DEFAULT; SELECT segid_number_column('t', 'n', 'c')});
gives($s, 'BEGIN; INSERT INTO p VALUES (1), (1) ON CONFLICT DO NOTHING; SAVEPOINT s; INSERT INTO t VALUES (2); ROLLBACK TO s; INSERT INTO p VALUES (3), (3)'
	  . "ON CONFLICT DO NOTHING; COMMIT; SELECT n FROM t; $GAPS", '1 2', 'a statement that names a partition gives numbers back too');

story($s, $GAPLESS, q{CREATE TABLE t (k int, n int); SELECT segid_number_column('t', 'n', 'c');}
	  . trigger_sql('zzz', 'BEFORE INSERT', 'IF NEW.k < 3 THEN INSERT INTO t VALUES (3); END IF; NEW.n = NEW.n + (NEW.k = 4)::int; RETURN CASE WHEN NEW.k <> 1 THEN NEW END'));
fails_with($s, 'INSERT INTO t VALUES (1)', '55000', qr/would leave a gap.*at_commit/s, 'a row cannot be discarded after a later number is stored');
fails_with($s, 'INSERT INTO t VALUES (4)', '27000', qr/not stored with the number/, 'a later trigger cannot change a new number');
gives($s, 'INSERT INTO t VALUES (2); TABLE t ORDER BY k', '2|1 3|2', 'but it can insert a row of its own');

story($s, $GAPLESS, q{CREATE TABLE t (k int UNIQUE, a int, b int); SELECT segid_number_column('t', 'a', 'c'), segid_number_column('t', 'b', 'c')});
gives($s, 'INSERT INTO t VALUES (1), (1), (2) ON CONFLICT DO NOTHING RETURNING a, b', '1|2 3|4', 'two columns of one row give back together');

story($s, $GAPLESS, q{CREATE TABLE t (k int UNIQUE, n int); SELECT segid_number_column('t', 'n', 'c'); CREATE VIEW v AS TABLE t;
	CREATE TABLE inbox (k int); CREATE RULE copy AS ON INSERT TO inbox DO ALSO INSERT INTO t VALUES (NEW.k)});
gives($s, 'INSERT INTO v VALUES (1), (1) ON CONFLICT DO NOTHING; INSERT INTO inbox VALUES (2);'
	  . 'WITH a AS (INSERT INTO t VALUES (2), (3), (3) ON CONFLICT DO NOTHING RETURNING k) INSERT INTO t SELECT k + 1 FROM a;'
	  . q{DO $$BEGIN INSERT INTO t VALUES (5), (1); EXCEPTION WHEN unique_violation THEN INSERT INTO t VALUES (5); END$$;}
	  . "SELECT count(*) FILTER (WHERE k = n) FROM t; $GAPS", '5', 'views, rules, WITH and exception blocks');
gives($s, 'ALTER TABLE t DROP n CASCADE; INSERT INTO t VALUES (6); UPDATE t SET k = 7 WHERE k = 6 RETURNING k', '7', 'the table outlives its numbered column');

story($s, $GAPLESS, q{CREATE TABLE t (k int UNIQUE, n int); SELECT segid_number_column('t', 'n', 'c'); CREATE TABLE u (k int UNIQUE, n int);
	SELECT segid_number_column('u', 'n', 'c');} . trigger_sql('log', 'AFTER INSERT', 'INSERT INTO u VALUES (NEW.k); RETURN NULL'));
gives($s, "INSERT INTO t VALUES (1), (1) ON CONFLICT DO NOTHING; TABLE u; $GAPS", '1|2', "a trigger takes the number of the statement's discarded last row");
gives($s, 'ALTER TABLE t ENABLE ALWAYS TRIGGER zz_segid_number_1; SET session_replication_role = replica; INSERT INTO t VALUES (2), (3) RETURNING n',
	'3 4', 'with only some triggers firing, no stored row is taken for discarded');

my $LATE = q{SELECT segid_number_column('t', 'n', 'c', at_commit => true);};
story($s, $GAPLESS, "CREATE TABLE t (n int); $LATE");
gives($s, 'BEGIN; INSERT INTO t VALUES (NULL); SAVEPOINT s; SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK TO s; INSERT INTO t VALUES (1); COMMIT; TABLE t ORDER BY n',
	'1 2', 'early numbering that is rolled back doubles nothing');
gives($s, q{BEGIN; INSERT INTO t VALUES (NULL); SELECT segid_number('c'), segid_number('c'); SET TRANSACTION READ ONLY; COMMIT; SELECT max(n) FROM t},
	'3|4 5', 'a transaction that became read only commits');
$s->query(trigger_sql('skip', 'BEFORE UPDATE', 'RETURN NULL'));
fails_with($s, 'INSERT INTO t VALUES (NULL)', '27000', 'a trigger that skips the update fails the commit');
$s->query('DROP TRIGGER skip ON t; ALTER TABLE t DISABLE TRIGGER zz_segid_number_1_at_commit');
fails_with($s, 'INSERT INTO t VALUES (NULL)', '55000', qr/missing or disabled/, 'so does a disabled trigger');
mends($s, 'unchecked_column|warning|c', qr/lacks triggers/, 'a disabled trigger');

story($s, $GAPLESS, "$PARTITIONED $LATE");
fails_with($s, 'BEGIN; INSERT INTO t VALUES (1); ALTER TABLE t DETACH PARTITION p; COMMIT', '55000', qr/with no number/, 'a detached partition commits no null');
gives($s, 'BEGIN; INSERT INTO t VALUES (1); SET CONSTRAINTS ALL IMMEDIATE; ALTER TABLE t DETACH PARTITION p; COMMIT; SELECT n FROM p', '1', 'the hint helps');
gives($s, 'INSERT INTO p VALUES (1, 2); ALTER TABLE t ATTACH PARTITION p FOR VALUES IN (1); INSERT INTO t VALUES (2); SELECT n FROM t ORDER BY n',
	'1 2 3', 'attached rows move the counter');

for my $table ('CREATE TABLE t (k int, n int);', $PARTITIONED)
{
	my $rows = $table eq $PARTITIONED ? '' : 'CREATE TRIGGER b AFTER UPDATE ON t REFERENCING NEW TABLE changed FOR EACH ROW EXECUTE FUNCTION f();';

	story($s, $GAPLESS, "$table $LATE GRANT INSERT ON t TO clerk; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t FOR INSERT WITH CHECK (true);"
		  . q{CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE '% sees % as %', TG_NAME, (SELECT max(n) FROM changed), user; RETURN NULL; END$$;}
		  . "CREATE TRIGGER a AFTER UPDATE ON t REFERENCING NEW TABLE changed EXECUTE FUNCTION f(); $rows");
	is(join(' ', sort $s->try_query('SET ROLE clerk; INSERT INTO t VALUES (2)')->{stderr} =~ /(?:NOTICE|ERROR): +\w+: (.*)/g),
		'a sees 1 as clerk' . ($rows ? ' b sees 1 as clerk' : ''), 'statement triggers and transition tables see the numbering');
}

story($s, $GAPLESS, 'CREATE TABLE t (n int); CREATE PUBLICATION p FOR TABLE t');
fails_with($s, $LATE, '55000', qr/no replica identity/, 'a published table that cannot be updated is refused');
gives($s, "ALTER TABLE t REPLICA IDENTITY FULL; $LATE INSERT INTO t VALUES (NULL); TABLE t", '1', 'until it can');

story($s, 'gapless => true', q{CREATE TABLE t (k int, n int) PARTITION BY LIST (k); CREATE TABLE p PARTITION OF t FOR VALUES IN (1);
	CREATE TABLE q PARTITION OF t DEFAULT; SELECT segid_number_column('t', 'n', 'c'); INSERT INTO t VALUES (1), (1);}
	  . trigger_sql('picky', 'BEFORE INSERT', 'RETURN CASE WHEN NEW.k < 3 THEN NEW END') . trigger_sql('zzz', 'BEFORE UPDATE', 'RETURN CASE WHEN NEW.k > 0 THEN NEW END'));
fails_with($s, "UPDATE t SET k = $_", '27000', qr/was lost/, "a numbered row is not discarded between partitions: $_") for '3', '4 - n';
gives($s, 'BEGIN; UPDATE t SET k = 2; UPDATE q SET k = 0; SELECT count(*) FROM q; TRUNCATE t; COMMIT', '2', 'a skipped UPDATE loses nothing');

done_testing();
