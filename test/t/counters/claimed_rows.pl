# A counter that is not gapless repeats no number, skips none for a refused row, and does not grow.

use strict;
use warnings;
use SegidTest;
use SegidTest::Counters qw(story gives);
use Test::More;

my $node = new_node('main');
my ($s, $other) = map { session($node) } 1, 2;
my $TABLE = q{CREATE TABLE t (n int CHECK (n < 10000), k int UNIQUE CHECK (k > 0)); SELECT segid_number_column('t', 'n', 'c')};
$s->query('CREATE ROLE clerk');

story($s, '', $TABLE);
fails_with($s, 'BEGIN; SAVEPOINT s; INSERT INTO t VALUES (50000); ROLLBACK TO s; COMMIT', '23514', 'a given number is rejected');
fails_with($s, 'INSERT INTO t VALUES (NULL, -1)', '23514', 'and a row that has drawn one');
gives($s, 'INSERT INTO t VALUES (NULL, 1), (NULL, 1), (NULL, 2) ON CONFLICT DO NOTHING RETURNING n', '1 2', 'neither moves the counter, nor does a conflict');

for my $rows (1, 50)
{
	story($s, '', "$TABLE; BEGIN; INSERT INTO t SELECT generate_series(1, $rows)");
	gives($other, 'INSERT INTO story.t VALUES (NULL) RETURNING n', $rows + 1, "$rows uncommitted numbers are not drawn by another session");
}

story($s, '', '');
gives($s, q{BEGIN; SELECT segid_alter('c', owner => 'clerk'); SELECT segid_number('c', 'x'); ROLLBACK; SELECT segid_number('c', 'x');
	BEGIN; SELECT segid_drop('c'); SELECT segid_create_counter('c'); SELECT segid_number('c', 'y'); ROLLBACK; SELECT segid_number('c', 'y')},
	'1 2 1 2', 'a definition that is rolled back repeats no number');
story($s, 'gapless => true', q{SELECT segid_number('c')});
gives($s, q{BEGIN; SELECT segid_drop('c'); SELECT segid_create_counter('c'); SELECT segid_number('c'); ROLLBACK; SELECT segid_number('c')},
	'2 2', 'and leaves no gap in a gapless one');

story($s, '', $TABLE . <<~'SQL');
	; SELECT segid_create_counter('g', gapless => true);
	CREATE TABLE late (n int);
	SELECT segid_number_column('late', 'n', 'g', at_commit => true);
	CREATE PROCEDURE repeat(statement text, INOUT grown numeric DEFAULT 0) LANGUAGE plpgsql AS $$
	BEGIN
		FOR i IN 1..600 LOOP
			EXECUTE statement USING i;
			COMMIT;
			IF i IN (100, 600) THEN grown := sum(used_bytes) - grown FROM pg_backend_memory_contexts; END IF;
		END LOOP;
	END$$
	SQL
cmp_ok($s->query('CALL repeat(' . literal($_) . ')'), '<', 50_000, "a procedure does not grow: $_")
  for 'INSERT INTO t VALUES ($1)', q{SELECT segid_number('g'), segid_number('g')}, 'INSERT INTO late VALUES (NULL)';

# Each claim leaves a row version that the open transaction keeps from being pruned.
story($s, '', "$TABLE; BEGIN");
my $before = $s->query('SELECT pg_current_xact_id()');
$s->query('INSERT INTO t VALUES (NULL);' x 2000 . 'COMMIT');
cmp_ok($s->query('SELECT pg_current_xact_id()') - $before, '<', 400, 'a long transaction needs few claims');
gives($s, q{SELECT max(n), count(DISTINCT n), segid_number('c') FROM t}, '2000|2000|2001', 'and leaves no gap');

done_testing();
