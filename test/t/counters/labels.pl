# Formats, dates, history, and mending mistakes.

use strict;
use warnings;
use SegidTest;
use SegidTest::Counters qw(story gives);
use Test::More;

my $node = new_node('main');
my $s = session($node);
my $GAPS = q{SELECT * FROM segid_gaps('t', 'n')};
my $DATED = q{SELECT segid_number_column('t', 'n', 'c', time_column => 'd');};
my $PLAIN = q{SELECT segid_number_column('t', 'n', 'c');};

story($s, q{reset => 'year', format => 'INV-{YYYY}-{id:4}'},
	q{CREATE TABLE t (d date, n text); INSERT INTO t VALUES ('2026-05-01', 'INV/2026/0007'), ('2026-05-01', 'inv-2026-0008' || convert_from('\xc2a0', 'UTF8'))});
fails_with($s, $DATED, '22P02', qr/cannot read 1 of.*'INV\/2026\/0007'/s, 'history that cannot be read is refused, with a sample');
gives($s, q{BEGIN; SELECT segid_number_column('t', 'n', 'c', scope_columns => '{}', time_column => 'd', keep_unreadable => true);
	INSERT INTO t VALUES ('2026-06-01') RETURNING n; ROLLBACK}, 'INV-2026-0009', 'unless it is to be kept; case and space do not matter');
gives($s, qq{INSERT INTO t VALUES ('2025-03-03', 'No. 41'); SELECT segid_alter_counter('c', old_formats => ARRAY['INV/{YYYY}/{id}', 'No. {id}']); $DATED
	INSERT INTO t VALUES ('2025-06-01') RETURNING n}, 'INV-2025-0042', 'old formats are read, with the period from the date if they lack it');

story($s, q{gapless => true, format => 'A-{id}'}, "CREATE TABLE t (n text); $PLAIN INSERT INTO t VALUES (NULL)");
gives($s, qq{SELECT segid_drop('c', force => true), segid_create_counter('c', gapless => true, format => 'B-{id}'); $GAPS}, '', 'a new counter reads the labels of the dropped one');
fails_with($s, q{UPDATE t SET n = 'changed'}, '55000', 'and guards them');
gives($s, qq{INSERT INTO t VALUES (NULL); SELECT segid_alter_counter('c', format => 'C-{id}', description => 'new'); INSERT INTO t VALUES (NULL); TABLE t; $GAPS;
	SELECT old_formats, description FROM segid.counter_definitions}, 'A-1 B-2 C-3 {"B-{id}","A-{id}"}|new', 'the format changes in the middle of a series');
fails_with($s, qq{SELECT segid_alter_counter('c', $_)}, '22023', "$_ is refused") for q{format => 'none'}, q{old_formats => '{x}'}, q{old_formats => '{NULL}'};
fails_with($s, q{SELECT segid_alter_counter('c', old_formats => ARRAY['A-{id}', 'Z-{id}'])}, '55000', qr/no longer read 1 of/, 'a format that is in use stays');
gives($s, q{SELECT segid_alter_counter('c', old_formats => ARRAY['A-{id}', 'B-{id:2}']); SELECT old_formats FROM segid.counter_definitions},
	'{"A-{id}","B-{id:2}"}', 'unless another reads its labels');

$s->query(q{CREATE DATABASE cased TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C.UTF-8'});
gives(session($node, db => 'cased'), qq{CREATE EXTENSION segid; SELECT segid_create_counter('c', format => U&'\\0421\\0447-{id}');
	CREATE TABLE t AS SELECT U&'\\0441\\0427-8' AS n; $PLAIN SELECT segid_number('c')}, '9', 'letter case does not matter outside ASCII either');

my $DRAFTS = q{SELECT segid_number_column('t', 'n', 'c', scope_columns => '{}', when_column => 'posted'};
story($s, q{gapless => true, format => 'A-{id}'}, "CREATE TABLE t (posted bool, n text DEFAULT '0'); $DRAFTS); INSERT INTO t VALUES (false, '/')");
fails_with($s, $_, '22P02', qr/cannot read/, "a placeholder is no number: $_") for 'UPDATE t SET posted = true', q{INSERT INTO t VALUES (true, 'A 1')};
gives($s, 'BEGIN; UPDATE t SET posted = true, n = NULL RETURNING n; ROLLBACK', 'A-1', 'and can be cleared');
gives($s, 'INSERT INTO t VALUES (true) RETURNING n', 'A-1', 'a zero is blank in text too');
gives($s, "$DRAFTS, keep_unreadable => true); UPDATE t SET posted = true RETURNING n", '/ A-1', 'values outside the series can be allowed');

story($s, q{gapless => true, reset => 'year', format => '{YYYY}-{id}'}, "CREATE TABLE t (d date, n text); $DATED INSERT INTO t VALUES ('2026-06-01')");
fails_with($s, $_, '55000', qr/row's date/, "a label and its date cannot disagree: $_")
  for q{UPDATE t SET d = '2027-06-01'}, 'UPDATE t SET d = NULL', q{INSERT INTO t VALUES ('2026-06-01', '2025-1')};
gives($s, q{UPDATE t SET d = '2026-12-31' RETURNING n}, '2026-1', 'the date can change within the period');

story($s, q{reset => 'year', time_zone => 'America/Lima', format => '{YYYY}-{id}'}, q{SET TimeZone = 'Asia/Tokyo'});
gives($s, q{SELECT segid_label('c', at => DATE '2027-01-01'), segid_label('c', '', TIMESTAMP '2027-01-01 00:00'), segid_label('c', at => '2027-01-01');
	SELECT segid_advance_counter('c', 500, at => DATE '2027-01-01'), segid_set_counter('c', 7, 5, DATE '2027-01-01');
	SELECT segid_peek('c', at => DATE '2027-01-01'), segid_peek('c', 5, DATE '2027-01-01'), segid_number('c', 5, DATE '2027-12-31')},
	'2027-1|2027-2|2026-1 2027-501|2027-8|8', "dates do not shift with the session's zone, and a peek draws nothing");

story($s, q{reset => 'year', time_zone => 'Europe/Berlin', format => '{YYYY}-{id}'}, 'CREATE TABLE t (d timestamp, n text)');
fails_with($s, $DATED, '22023', qr/time_zone/, 'a timestamp column needs its zone');
fails_with($s, q{SELECT segid_number_column('t', 'n', 'c', scope_columns => '{}', time_column => 'd', time_zone => 'UTC+8')}, '22023', 'by name');
gives($s, q{SELECT segid_number_column('t', 'n', 'c', scope_columns => '{}', time_column => 'd', time_zone => 'UTC');
	INSERT INTO t VALUES ('2026-12-31 23:30'), ('2026-12-31 22:30') RETURNING n}, '2027-1 2026-1', 'and is then converted');

for my $case ([ '{YY}{id:3}', '27001 27002 27004' ], [ '{MM}{YY}{id:3}', '627001 627002 627004' ], [ 'A{YY}{id}', '1 2 4' ],
	[ '00{MM}{YY}{id:3}', '627001 627002 627004' ])
{
	story($s, qq{gapless => true, reset => 'year', format => '$case->[0]'}, "CREATE TABLE t (d date DEFAULT '2027-06-01', n int); $DATED");
	gives($s, "INSERT INTO t (n) VALUES (NULL), (0); INSERT INTO t (n) SELECT max(n) + 1 FROM t; INSERT INTO t DEFAULT VALUES;
		DELETE FROM t WHERE n % 10 = 3; SELECT n FROM t; $GAPS", "$case->[1] |2027|missing|3|3", "an integer column with $case->[0]");
}
story($s, q{gapless => true, format => '{scope:3}{id:3}'}, q{CREATE TABLE t (s int, n int); SELECT segid_number_column('t', 'n', 'c', 's', at_commit => true)});
$s->query('INSERT INTO t VALUES (7), (7)');
gives($s, "SELECT n FROM t; $GAPS", '7001 7002', 'a padded scope loses its zeros in an integer');
story($s, q{gapless => true, reset => 'year', format => '{YY}{id:3}'}, "CREATE TABLE t AS SELECT DATE '2027-06-01' AS d, generate_series(1, 1500) AS n; $DATED");
gives($s, "SELECT period, last_number FROM segid.counters; $GAPS", '2027|1500', 'bare numbers are not taken for labels of other years');
story($s, q{gapless => true, reset => 'year', format => '{YYYY}{id:2}'}, "CREATE TABLE t (d date, n smallint); $DATED");
fails_with($s, q{INSERT INTO t VALUES ('2027-06-01')}, '2200H', 'a label that does not fit is an error');

story($s, q{gapless => true, reset => 'quarter', year_starts => 4, format => '{scope2}/{scope1:3}/{FY:2}-{FYEND:2}Q{FQ}/{id}'},
	q{CREATE TYPE state AS ENUM ('draft', 'posted', 'paid'); CREATE TABLE t (company int, kind text, d date, state state DEFAULT 'paid', n text);
	SELECT segid_number_column('t', 'n', 'c', scope_columns => '{company,kind}', time_column => 'd', when_column => 'state', when_values => '{posted,paid}')});
gives($s, qq{INSERT INTO t VALUES (7, 'A', '2027-03-31'), (7, 'A', '2027-01-01'), (7, 'A', '2027-04-01'), (7, 'x,"y', '2027-04-01') RETURNING n; $GAPS;
	SELECT scope, period FROM segid.counters ORDER BY 1, 2; SELECT segid_peek('c', '{7,A}', DATE '2027-05-05')},
	'A/007/26-27Q4/1 A/007/26-27Q4/2 A/007/27-28Q1/1 x,"y/007/27-28Q1/1 {7,"x,\"y"}|2027-04/Q1 {7,A}|2026-04/Q4 {7,A}|2027-04/Q1 A/007/27-28Q1/2',
	'several scope columns, fiscal labels and quarters');
gives($s, q{SELECT segid_advance_counter('c', 40, '{9, "A"}', DATE '2027-05-05'); INSERT INTO t VALUES (9, 'A', '2027-05-05') RETURNING n;
	SELECT segid_peek('c', '{ 9,A }', DATE '2027-05-05')}, 'A/009/27-28Q1/41 A/009/27-28Q1/42', 'a scope can be written like any array');
fails_with($s, q{INSERT INTO t VALUES (8, 'A', '2027-03-31', 'paid', 'A/007/26-27Q4/3')}, '55000', qr/row's scope/, 'a label and its scope cannot disagree');
fails_with($s, q{INSERT INTO t VALUES (8, NULL, '2027-03-31')}, '22023', 'a due row needs its whole scope');
fails_with($s, q{SELECT segid_label('c', 'one part')}, '22023', qr/cannot show scope/, 'and so does the format');
fails_with($s, q{ALTER TYPE state RENAME VALUE 'paid' TO 'done'; INSERT INTO t VALUES (7, 'A', '2027-03-31')}, '22P02', 'a renamed state is no draft');

story($s, q{reset => 'week', format => '{IYYY}W{IW}-{scope}-{id}'}, '');
gives($s, q{SELECT segid_label('c', 'x', d) FROM unnest('{2026-12-28,2027-01-03,2027-01-04}'::date[]) d}, '2026W53-x-1 2026W53-x-2 2027W01-x-1', 'ISO weeks');
gives($s, q{SELECT segid_number('c', s) FROM unnest(ARRAY['{a,b}', '{a, b}', '{"a": 1}']) s}, '1 1 1', 'with no scope columns, a scope is plain text');
fails_with($s, q{SELECT segid_create_counter('w', reset => 'week', format => '{YYYY}{IW}{id}')}, '22023', qr/IYYY/, 'need their own year');
fails_with($s, q{SELECT segid_format(1, '{scope}{id}')}, '22023', 'only a counter has a scope');

for my $gapless (qw(true false))
{
	story($s, "gapless => $gapless", "CREATE TABLE t (n int); $PLAIN INSERT INTO t VALUES (NULL), (20000)");
	fails_with($s, q{SELECT segid_set_counter('c', 1)}, '55000', qr/holds number 20000/, 'a count does not go below a stored number');
	gives($s, qq{DELETE FROM t WHERE n = 20000; SELECT segid_set_counter('c', 1); INSERT INTO t VALUES (NULL) RETURNING n; $GAPS}, '2', 'a typo can be mended');

	story($s, "gapless => $gapless", q{CREATE TABLE t (s text, n int); SELECT segid_number_column('t', 'n', 'c', 's');
		SELECT segid_advance_counter('c', 5000, 'moved'), segid_advance_counter('c', 70, 'idle'); INSERT INTO t VALUES ('moved'), ('moved'), ('gone')});
	fails_with($s, q{SELECT segid_forget_scope('c', 'gone')}, '55000', 'a scope with rows is not forgotten');
	gives($s, "DELETE FROM t WHERE s = 'gone' OR n = 5001; $GAPS", 'gone||missing|1|1 moved||missing|5001|5001', 'a deliberate start is no gap');
	gives($s, q{BEGIN; SELECT segid_forget_scope('c', 'gone'); SELECT count(*) FROM segid.counter_numbers; SELECT segid_number('c', 'gone'); COMMIT}, '2 1',
		'a scope is erased');
}

story($s, 'gapless => true', "CREATE TABLE t (n int); CREATE TABLE u (n int); $PLAIN SELECT segid_number_column('u', 'n', 'c')");
gives($s, "INSERT INTO t VALUES (NULL); INSERT INTO u VALUES (NULL); $GAPS", '', "another table's numbers are not missing");
gives($s, "INSERT INTO u VALUES (1); $GAPS", '||doubled|1|1', 'and can be doubled');
my $writer = session($node);
$writer->query('BEGIN; INSERT INTO story.u VALUES (NULL)');
$s->start(q{SELECT segid_set_counter('c', 2)});
ok(poll_wait($node, $s, 'Lock'), 'lowering a count waits for writers');
$writer->query('COMMIT');
is($s->finish->{sqlstate}, '55000', 'and sees their rows');

story($s, 'gapless => true', q{CREATE TABLE t (id int PRIMARY KEY, d date, note text, n int);
	INSERT INTO t VALUES (1, '2027-02-02', 'a'), (3, '2027-01-01', 'b'), (2, '2027-01-01', 'c'), (4, NULL, 'd')});
like($s->try_query(q{SELECT segid_number_column('t', 'n', 'c', time_column => 'd', at_commit => true)})->{stderr},
	qr/NOTICE.*no number: 3.*segid_number_rows/s, 'rows with no number are reported');
gives($s, 'UPDATE t SET note = upper(note); SELECT count(n) FROM t', '0', 'an unrelated update leaves them');
gives($s, q{BEGIN; SELECT segid_number_rows('t', 'n', order_by => 'note'); SELECT id FROM t ORDER BY n; ROLLBACK}, '3 1 3 2 4', 'they are numbered in a given order');
gives($s, q{SELECT segid_number_rows('t', 'n'); SELECT id FROM t ORDER BY n; SELECT segid_number_rows('t', 'n')}, '3 2 3 1 4 0', 'or by time and key');

story($s, q{gapless => true, format => 'A-{id}'},
	"CREATE TABLE t (n text); $PLAIN SET session_replication_role = replica; INSERT INTO t VALUES ('A-1'); RESET session_replication_role");
mends($s, 'behind_data|critical|c', qr/t[.]n holds numbers/, 'labels loaded in replica mode');
gives($s, 'INSERT INTO t VALUES (NULL) RETURNING n', 'A-2', 'are not doubled');
is_deeply([ map { s/datname="postgres",//r } $s->query('SELECT segid_metrics()') =~ /^segid_counter_(?:kind|issued|scopes).*/mg ],
	[ 'segid_counter_issued_total{counter="c"} 2', 'segid_counter_kind_info{counter="c",gapless="true",reset="never"} 1', 'segid_counter_scopes{counter="c"} 1' ],
	'a counter has metrics');

story($s, 'gapless => true', "CREATE TABLE t (k int UNIQUE, n int) PARTITION BY LIST (k); CREATE TABLE p PARTITION OF t DEFAULT; $PLAIN");
gives($s, "BEGIN; INSERT INTO p VALUES (1), (1) ON CONFLICT DO NOTHING; $_->[0]; ROLLBACK", $_->[1], "a row that a partition discarded does not count: $_->[0]")
  for [ $GAPS, '' ], [ q{SELECT segid_peek('c')}, '2' ];

story($s, '', "CREATE TABLE t (n int); CREATE TABLE other (); INSERT INTO other DEFAULT VALUES; $PLAIN");
gives($s, 'CREATE SCHEMA more CREATE TABLE child () INHERITS (story.t); INSERT INTO more.child VALUES (NULL) RETURNING n', '1', 'a child that comes with its schema');
gives($s, 'CREATE TEMP TABLE t () INHERITS (t); INSERT INTO pg_temp.t VALUES (NULL) RETURNING n; DROP TABLE pg_temp.t', '2', 'a child that hides its parent');
gives($s, 'CREATE TABLE IF NOT EXISTS other () INHERITS (t)', '', 'a table that was not created is no child');

done_testing();
