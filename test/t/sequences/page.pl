# segid writes a sequence's page itself. Readers, plain draws and recovery must find it as they would on a plain server.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => "restart_after_crash = on\nautovacuum = off\nwal_consistency_checking = sequence");
my ($s, $other) = map { session($node) } 1, 2;

$s->query(<<~'SQL');
	CREATE EXTENSION pageinspect; CREATE SEQUENCE s; CREATE SEQUENCE done; CREATE SEQUENCE moving;
	CREATE FUNCTION load() RETURNS bigint LANGUAGE plpgsql AS $$
		BEGIN RETURN max(segid_nextval('s')) FROM generate_series(1, 3000); END $$;
	CREATE FUNCTION dawdle() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN FOR i IN 1 .. 200 LOOP END LOOP; RETURN true; END $$;
	SQL

is($node->safe_psql('postgres', q{SELECT load(), pg_sequence_last_value('s')}), '3000|3000', 'last_value is right in the statement that loads the library');
$s->query(q{SELECT segid_nextval('s')});    # the transaction that loads the library takes no slices
fails_with($s, q{SELECT segid_nextval('s'), CASE g WHEN 3000 THEN set_config('transaction_read_only', 'on', true) END FROM generate_series(1, 3001) g},
	'25006', 'a slice stops when the transaction turns read-only');

# A torn write is repaired only from a WAL record that is later than the checkpoint.
$other->query(q{SELECT setval('s', 1), pg_advisory_lock(1)});
$s->start(q{SELECT count(segid_nextval('s')), count(CASE g WHEN 3000 THEN pg_advisory_xact_lock(1) END) FROM generate_series(1, 3000) g});
poll_wait($other, $s, 'advisory') or die 'the draws did not pause';
$other->query('CHECKPOINT; SELECT pg_advisory_unlock(1)');
$s->finish;
is($s->query(q{SELECT last_value, lsn > redo_lsn FROM s, page_header(get_raw_page('s', 0)), pg_control_checkpoint()}),
	'3001|t', 'a tail that goes back after a checkpoint is logged');

# A scan reads the row with no lock. After each setval, a block is logged.
$other->start(<<~'SQL');
	DO $$ DECLARE seen bigint; BEGIN
		PERFORM pg_advisory_xact_lock(2);
		WHILE pg_sequence_last_value('done') IS NULL LOOP
			SELECT last_value INTO seen FROM moving WHERE dawdle();
			ASSERT seen <= coalesce(pg_sequence_last_value('moving'), 1);
		END LOOP;
	END $$
	SQL
poll('the reader', sub { $s->query(q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'}) });
$s->query(q{SELECT count(setval('moving', segid_nextval('moving'))) FROM generate_series(1, 50000)});
$s->query(q{SELECT nextval('done')});
is($other->finish->{stderr}, '', 'a reader never sees the end of a block that is being logged');

# The last served draw logs the next block early. That record is not flushed, so nextval must not rely on it.
my $ids = recorder();
$s->query('CREATE SEQUENCE mixed MAXVALUE 30000');
my $writer = pause_wal_writer($s);
$ids->add($s->query(q{SELECT segid_nextval('mixed') FROM generate_series(1, 30)}));
$ids->add($s->query(q{SELECT nextval('mixed') FROM generate_series(1, 20)}));
crash_and_recover($node, $writer);
is_above($ids, $node->safe_psql('postgres', q{SELECT nextval('mixed')}), 'a committed plain draw outlasts a crash, as on a plain server');

done_testing();
