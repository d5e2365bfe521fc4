# A tenant needs only its rights on the table, and can neither move nor learn another's count.

use strict;
use warnings;
use SegidTest;
use SegidTest::Counters qw(story gives);
use Test::More;

my $node = new_node('main');
my $s = session($node);
my $MAX = '9223372036854775807';
$s->query('CREATE ROLE clerk; CREATE ROLE app');

for my $kind ([qw(false false)], [qw(true false)], [qw(true true)])
{
	note "gapless => $kind->[0], at_commit => $kind->[1]";
	story($s, "gapless => $kind->[0]", qq{
		CREATE TABLE members AS SELECT 'clerk'::name AS member, 'x' AS tenant;
		CREATE TABLE t (s text, posted bool DEFAULT true, n bigint) PARTITION BY HASH (s);
		CREATE TABLE p (n bigint, posted bool, s text); ALTER TABLE t ATTACH PARTITION p FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		ALTER TABLE t OWNER TO app, ENABLE ROW LEVEL SECURITY; GRANT SELECT, INSERT, UPDATE ON t, members TO clerk;
		CREATE POLICY p ON t USING (EXISTS (SELECT FROM members WHERE member = user AND tenant = s));
		SELECT segid_grant('c', 'app'), segid_advance_counter('c', 41, 'y');
		SELECT segid_number_column('t', 'n', 'c', scope_columns => '{s}', when_column => 'posted', at_commit => $kind->[1]); SET ROLE clerk});
	gives($s, q{INSERT INTO t VALUES ('x', true), ('x', false); INSERT INTO t VALUES ('x', true, 2); SELECT n FROM t WHERE posted ORDER BY n}, '1 2',
		'inserting needs no grant');
	fails_with($s, $_, '42501', "refused: $_")
	  for q{SELECT segid_number('c', 'y')}, q{SELECT segid_peek('c', 'y')}, qq{INSERT INTO t VALUES ('x', true, $MAX)}, q{INSERT INTO t VALUES ('y')},
	  q{INSERT INTO t VALUES ('y', true, 42)}, q{UPDATE t SET s = 'y', posted = true WHERE NOT posted}, q{SELECT segid_gaps('t', 'n')},
	  q{CREATE TEMP TABLE own (s text, n int); CREATE TRIGGER own BEFORE INSERT OR UPDATE OF n, s ON own FOR EACH ROW}
	  . q{ EXECUTE FUNCTION segid.number_row('c', 'scope'); INSERT INTO own VALUES ('y')};
	gives($s, q{ALTER TABLE own DISABLE TRIGGER own; INSERT INTO own VALUES ('y', 99); SELECT started_after, ahead FROM segid.column_rows('own', 'n', false);
		SELECT count(*) FROM segid.counts('c'); SELECT segid.row_stored(1, 'p'::regclass, '(0,1)')}, '0|f 0 f', 'internal functions show nothing');
	unlike($s->query('SELECT segid_metrics()'), qr/counter_issued/, 'nor do the metrics');
	gives($s, q{RESET ROLE; SELECT scope, last_number FROM segid.counter_numbers ORDER BY 1}, 'x|2 y|41', 'no count has moved');
}

story($s, '', q{CREATE TABLE t (s text, n bigint); SELECT segid_number_column('t', 'n', 'c', 's'), segid_grant('c', 'clerk'); GRANT INSERT ON t TO clerk;
	ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (s = 'x'); SET ROLE clerk});
fails_with($s, $_, '42501', "a grantee exhausts no scope: $_")
  for "INSERT INTO t VALUES ('x', $MAX)", "BEGIN; SAVEPOINT s; INSERT INTO t VALUES ('y', $MAX); ROLLBACK TO s; COMMIT",
  qq{SELECT segid.start_above('c', '{z}', '{""}', '{$MAX}')}, q{SELECT segid_set_counter('c', 9)}, q{SELECT segid_forget_scope('c', 'x')},
  q{SELECT segid_alter_counter('c', format => '{id:2}')},
  qq{CREATE TEMP TABLE own AS SELECT 'z' AS s, $MAX AS n; SELECT segid_number_column('own', 'n', 'c', 's')};
gives($s, qq{CREATE TABLE mine (s text, n bigint); SELECT segid_number_column('mine', 'n', 'c', 's'); ALTER TABLE mine DISABLE TRIGGER USER;
	INSERT INTO mine VALUES ('z', $MAX); RESET ROLE; SELECT action FROM segid_sync()}, 'skipped', 'not through segid_sync either');
gives($s, q{DROP TABLE mine; SET ROLE app; CREATE TABLE made AS SELECT 'z' AS s, 1 AS n;
	CREATE TRIGGER made BEFORE INSERT OR UPDATE OF n, s ON made FOR EACH ROW EXECUTE FUNCTION segid.number_row('c', 'scope');
	RESET ROLE; SELECT action FROM segid_sync()}, 'skipped', 'which moves no count at all for a role with no grant');
gives($s, q{SELECT segid_number('c', s) FROM unnest('{x,y,z}'::text[]) s}, '1 1 1', 'all scopes are as they were');

story($s, '', q{SELECT segid_advance_counter('c', 41, 'x'); SET ROLE clerk});
my @plans = map { $s->query("EXPLAIN (ANALYZE, BUFFERS OFF, TIMING OFF, SUMMARY OFF) SELECT * FROM segid.counters WHERE scope = 'x' AND last_number > $_") =~ s/> $_\b//gr } 40, 41;
is($plans[0], $plans[1], 'EXPLAIN ANALYZE reveals no count');
gives($s, q{RESET ROLE; SELECT segid_create_counter('mine'), segid_alter('mine', owner => 'clerk'); SELECT max(segid_number('c')) FROM generate_series(1, 5);
	SET ROLE clerk; SELECT segid_number('mine'); SELECT * FROM segid.counters WHERE last_number > 0}, '5 1 mine|||1', 'an owner can filter the counts');

story($s, '', q{CREATE TABLE t AS SELECT NULL::int AS n; SELECT segid_grant('c', 'clerk');
	ALTER TABLE t OWNER TO clerk, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (n > 1); SET ROLE clerk});
gives($s, q{SELECT segid_number_column('t', 'n', 'c'); SELECT segid_number_rows('t', 'n'); INSERT INTO t VALUES (NULL); TABLE t; SELECT * FROM segid_gaps('t', 'n')},
	'1 2', 'forced row security does not lock out the owner');

story($s, 'gapless => true', q{CREATE TABLE t (n int); SELECT segid_number_column('t', 'n', 'c'); INSERT INTO t VALUES (5); INSERT INTO t VALUES (1);
	SET ROLE app; CREATE TABLE made AS SELECT generate_series(1, 5) AS n;
	CREATE TRIGGER made BEFORE INSERT OR UPDATE OF n ON made FOR EACH ROW EXECUTE FUNCTION segid.number_row('c'); RESET ROLE});
gives($s, q{SELECT problem, first_number, last_number FROM segid_gaps('t', 'n')}, 'missing|2|4', "a stranger's table neither hides a gap nor doubles a number");

story($s, '', q{CREATE TABLE t (gone int, s text, n bigint NOT NULL); ALTER TABLE t DROP gone, ENABLE ROW LEVEL SECURITY; GRANT SELECT, INSERT ON t TO clerk;
	CREATE FUNCTION is_mine(r t) RETURNS bool LANGUAGE plpgsql AS $$BEGIN RETURN r.s = 'x'; END$$; CREATE POLICY p ON t USING (is_mine(t));
	SELECT segid_number_column('t', 'n', 'c', 's'), segid_advance_counter('c', 41, 'y'); SET ROLE clerk});
fails_with($s, q{INSERT INTO t VALUES ('y')}, '42501', 'a policy on the whole row refuses');
gives($s, q{INSERT INTO t VALUES ('x'); RESET ROLE; SELECT scope, last_number FROM segid.counter_numbers ORDER BY 1}, 'x|1 y|41', 'and no other count moves');

done_testing();
