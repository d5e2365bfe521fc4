# segid_wait sleeps until the horizon rises, and no call or view fails beside DDL.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => 'autovacuum = off');
my ($s, $writer, $waiter) = map { session($node) } 1 .. 3;

$s->query(q{SELECT segid_create('e'); CREATE TABLE events (id bigint DEFAULT segid_next('e'));
	CREATE TABLE serials (id bigserial); SELECT FROM segid_attach('serials')});

sub sleeps
{
	my ($arguments) = @_;

	$waiter->start("SELECT segid_wait($arguments, '20 s')");
	return poll_wait($s, $waiter, 'Extension') || die 'segid_wait did not sleep';
}

is($s->query(q{SELECT segid_wait('e', 0, '0') IS NULL, segid_wait('e', 0, '10 ms') IS NULL, segid_wait('e', -1)}), 't|t|0', 'it is null at the timeout');
my $past = 0;
for my $end ('COMMIT', 'ROLLBACK', q{PREPARE TRANSACTION 'p'})
{
	$writer->query('BEGIN; INSERT INTO events DEFAULT VALUES');
	$s->query('INSERT INTO events DEFAULT VALUES');
	sleeps("'e', $past");
	$writer->query($end);
	$writer->query(q{COMMIT PREPARED 'p'}) if $end =~ /PREPARE/;
	$past += 2;
	is($waiter->finish->{stdout} + 0, $past, "it wakes after $end");
}

# Its timer would wake it only once a second, and so never this often.
$waiter->start(qq{DO \$\$DECLARE past bigint := $past; BEGIN WHILE past < $past + 400 LOOP
	past := segid_wait('e', past, '20 s'); INSERT INTO serials DEFAULT VALUES; COMMIT; END LOOP; END\$\$});
$writer->query(q{SET statement_timeout = '2 min'});
$writer->query(q{DO $$BEGIN FOR i IN 1..400 LOOP INSERT INTO events DEFAULT VALUES; COMMIT; PERFORM segid_wait('serials_id_seq', i - 1, '20 s'); END LOOP; END$$});
is($waiter->finish->{stderr}, '', 'two consumers wake each other 400 times');

sleeps(q{'serials_id_seq'::regclass, 400});
is($s->try_query(q{SET lock_timeout = '1 min'; ALTER SEQUENCE serials_id_seq CACHE 1; ALTER TABLE serials ADD k integer})->{stderr}, '', 'DDL does not wait for a sleeper');
$s->query('SELECT pg_cancel_backend(' . $waiter->pid . ')');
is($waiter->finish->{sqlstate}, '57014', 'it can be cancelled');
fails_with(session($node), q{SET statement_timeout = 20; SELECT segid_wait('e', 1000000, '20 s')}, '57014', 'and obeys statement_timeout');
$writer->query('BEGIN; ALTER SEQUENCE serials_id_seq CACHE 1');
is($s->query(q{SELECT segid_wait('serials_id_seq', 0, '10 ms') IS NULL}), 't', 'and its own timeout while DDL has locked the sequence');
$writer->query('COMMIT');

fails_with($s, "SELECT segid_wait($_)", '22023', "segid_wait($_) is refused") for q{NULL, 0}, q{'e', NULL}, q{'e', 0, NULL}, q{'e', 0, '-1 s'};
fails_with($s, q{SELECT segid_wait('none', 0)}, '42704', 'so is an unknown name');
fails_with(session($node), q{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT segid_wait('e', 0)}, '25000', 'and a transaction that could not see the rows');

$s->query(q{CREATE FUNCTION up_to(bigint) RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM events WHERE id <= $1); END';
	CREATE TABLE parts (id bigserial) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parts DEFAULT; SELECT segid_guard('parts', 'id')});
fails_with(session($node), $_, '25000', qr/beside a query/, "a statement cannot wait and then read with its old snapshot: $_")
  for q{WITH w AS (SELECT segid_wait('e', 0) AS horizon) SELECT id FROM events, w WHERE id <= horizon}, q{SELECT up_to(segid_wait('e', 0))},
  q{SELECT FROM segid_wait('parts_id_seq', -1) horizon LEFT JOIN parts ON id <= horizon},
  q{SELECT FROM segid_wait('parts_id_seq', -1) horizon LEFT JOIN part ON id <= horizon};
fails_with($s, q{SELECT FROM segid_wait('parts_id_seq', -1) horizon LEFT JOIN part ON id <= horizon}, '25000', 'nor in a session that has long had segid');
is($s->try_query(q{DO $$DECLARE horizon bigint; BEGIN FOR i IN 1..2 LOOP
	horizon := segid_wait('e', 0); ASSERT up_to(horizon) > 400; PERFORM FROM events; END LOOP; END$$})->{stderr}, '', 'but the next statement can, in the same transaction');

$s->query(q{TRUNCATE serials RESTART IDENTITY; SELECT segid_guard('serials', 'id')});
$writer->start(q{DO $$BEGIN FOR i IN 1..60 LOOP
	ALTER SEQUENCE serials_id_seq CACHE 1; COMMIT; TRUNCATE serials RESTART IDENTITY; COMMIT;
	CREATE TABLE brief (id bigserial); PERFORM segid_guard('brief', 'id'); COMMIT; DROP TABLE brief; COMMIT; END LOOP; END$$});
my $errors = '';
do
{
	$errors .= $s->try_query("SELECT $_")->{stderr}
	  for q{count(segid_horizon('serials_id_seq')), segid_wait('serials_id_seq', 0, '0')}, 'count(guarded) FROM segid.horizons',
	  'count(*) FROM segid.sequences', 'count(*) FROM segid.health';
} until $writer->is_done;
is($errors . $writer->finish->{stderr}, '', 'nothing fails beside ALTER SEQUENCE, TRUNCATE and DROP');

sleeps(q{'serials_id_seq', 1000});
$s->query('DROP TABLE serials');
is($waiter->finish->{sqlstate}, '42P01', 'a sleeper hears that its sequence is gone');

done_testing();
