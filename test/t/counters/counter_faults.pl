# Counters through prepared transactions, restarts, crashes, a lost worker and a failover.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('primary', conf => "restart_after_crash = on\nsynchronous_commit = off");
my $s = session($node);
my $loose = recorder();
my $NUMBER = q{SELECT segid_number('loose')};
my $GAPS = q{SELECT count(*) FROM segid_gaps('invoices', 'number')};

is($s->query(q{BEGIN; SELECT FROM segid_create_counter('loose'); SELECT segid_number('loose'), segid_number('loose'); COMMIT}), '1|2',
	'the first counter counts in the transaction that creates it');
$loose->add(1, 2);
$s->query(q{SELECT segid_create_counter('dense', gapless => true); CREATE TABLE invoices (id integer UNIQUE, tenant integer, number integer);
	SELECT segid_number_column('invoices', 'number', 'dense', 'tenant', at_commit => true)});

my $WRITE = q{DO $$BEGIN FOR i IN 1..150 LOOP
	INSERT INTO invoices SELECT pg_backend_pid() % 10000 * 10000 + random() * 300, random() * 3 FROM generate_series(1, 4) ON CONFLICT DO NOTHING;
	BEGIN INSERT INTO invoices VALUES (NULL, 1); PERFORM 1 / (i % 3); EXCEPTION WHEN division_by_zero THEN END;
	IF i % 5 = 0 THEN ROLLBACK; ELSE COMMIT; END IF; END LOOP; END$$};
my @writers = map { session($node)->start($WRITE) } 1 .. 4;
my @drawers = map { session($node)->start("$NUMBER;" x 50 . "$NUMBER FROM generate_series(1, 500);" x 5) } 1 .. 3;
is(join('', map { $_->finish->{stderr} } @writers), '', 'writers of several scopes in any order do not deadlock');
ok(rises($loose->add($_->finish->{stdout})), "a connection's numbers rise") for @drawers;
is($s->query("$GAPS; SELECT count(*) > 1000, count(*) = count(number) FROM invoices"), "0\nt|t", 'every row has a number, and none is missing');

$s->query(q{BEGIN; INSERT INTO invoices VALUES (NULL, 7), (NULL, 7); PREPARE TRANSACTION 'kept'});
$s->query(q{BEGIN; INSERT INTO invoices VALUES (NULL, 8), (NULL, 8); PREPARE TRANSACTION 'undone'});
$s->query(q{SELECT segid_number('loose', 'single')}) for 1 .. 5;
$node->restart;
$s = session($node);
is($s->query(q{SELECT segid_number('loose', 'single')}), 6, 'a restart after single draws skips nothing');
$s->query(q{COMMIT PREPARED 'kept'; ROLLBACK PREPARED 'undone'; INSERT INTO invoices VALUES (NULL, 7), (NULL, 8)});
is($s->query('SELECT tenant, array_agg(number ORDER BY number) FROM invoices WHERE tenant > 6 GROUP BY 1 ORDER BY 1'), "7|{1,2,3}\n8|{1}",
	'prepared transactions keep their numbers, or give them back');

my $writer = pause_wal_writer($s);
$loose->add($s->query("BEGIN; $NUMBER FROM generate_series(1, 20); ROLLBACK"));
$s->query('INSERT INTO invoices SELECT NULL, 7 FROM generate_series(1, 5)');
crash_and_recover($node, $writer);
$s = session($node);
is_above($loose, $s->query($NUMBER), 'a crash repeats no number');
is($s->query("INSERT INTO invoices VALUES (NULL, 7); $GAPS"), 0, 'and leaves no gap in a gapless scope');

my $other = session($node);
my $worker = pause_worker($s);
$other->start($NUMBER);
ok(poll_wait($s, $other, 'Extension'), 'a caller waits for the worker');
kill 'TERM', $worker;
resume();
is_above($loose, $other->finish->{stdout}, 'and its successor answers');

$other->query(q{BEGIN; SELECT FROM segid.counter_numbers WHERE (counter, scope) = ('loose', '') FOR UPDATE});
times_out($s, $NUMBER, qr/row in segid.counter_numbers is locked by process ${\ $other->pid}/, 'a row that someone has locked is a bounded error');
is($s->query(q{SELECT segid_number('loose', 'single')}), 7, 'for its scope alone');
fails_with($other, $NUMBER, '55P03', qr/This transaction holds a lock/, 'and its holder is told at once');
$other->query('ROLLBACK');

my $memory = $s->query('SELECT used_bytes FROM segid.shortages()');
$s->query(q{SELECT count(segid_number('loose', g % 300)) FROM generate_series(1, 1500) g});
is($s->query('SELECT used_bytes FROM segid.shortages()'), $memory, 'idle scopes hold no shared memory');

$node->backup('base');
my $standby = from_backup('standby', $node, 'base', has_streaming => 1);
$standby->start;
make_synchronous($node);
fails_with($standby, $NUMBER, '25006', 'a standby refuses');
$loose->add($s->query($NUMBER));
$standby->stop;
times_out($s, $NUMBER, qr/waiting for a synchronous standby/, 'no number is given that the standby lacks');
$s->query('INSERT INTO invoices VALUES (NULL, 7)');
$node->stop('immediate');
$standby->start;
$standby->promote;
$s = session($standby);
is_above($loose, $s->query($NUMBER), 'a failover repeats no number');
is($s->query("INSERT INTO invoices VALUES (NULL, 7); $GAPS"), 0, 'and leaves no gap');
$loose->is_unique('no number came twice');

done_testing();
