# A table moves to segid, is synced and moves back while clients insert.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $WRITERS = 3;
my $ROWS_PER_STAGE = 60;

my $node = new_node('main');
my $admin = session($node);
my $ids = recorder();

# No primary key, so that a repeat is seen and not just refused.
$admin->query(q{
	CREATE TABLE t (id bigserial, part integer) PARTITION BY HASH (part);
	CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	ALTER SEQUENCE t_id_seq CACHE 20;
	SELECT pg_advisory_lock(1)});
my $files = q{SELECT pg_relation_filenode('t0'), pg_relation_filenode('t1')};
my $files_before = $admin->query($files);

my @writers = map { session($node) } 1 .. $WRITERS;
$_->start(<<~'SQL') for @writers;
	DO $$
	DECLARE
		got bigint[] := '{}';
		one bigint;
	BEGIN
		WHILE NOT pg_try_advisory_xact_lock_shared(1) LOOP
			INSERT INTO t (part) VALUES (cardinality(got)) RETURNING id INTO one;
			got := got || one;
			COMMIT;
			PERFORM pg_sleep(0.001);
		END LOOP;
		RAISE NOTICE 'got %', got;
	END $$
	SQL

sub let_writers_run
{
	my $rows = $admin->query('SELECT count(*) FROM t') + $ROWS_PER_STAGE;
	return poll_sql($admin, "SELECT count(*) >= $rows FROM t");
}

for my $step ((q{segid_adopt('t', 'id')}, 'segid_sync()', q{segid_release('t', 'id')}) x 2)
{
	let_writers_run();
	$admin->query("SELECT $step");
}
let_writers_run();
$admin->query('SELECT pg_advisory_unlock(1)');

my $count = 0;
for my $writer (@writers)
{
	my $result = $writer->finish;
	my @got = split /,/, ($result->{stderr} =~ /got \{(.*)\}/)[0] // '';

	is($result->{sqlstate}, '00000', 'no insert failed') or diag $result->{stderr};
	$ids->add(join "\n", @got);
	$count += @got;
}
$ids->is_unique('no ID came twice');
is($admin->query('SELECT count(DISTINCT id) FROM t'), $count, 'the table has every ID');
is($admin->query($files), $files_before, 'no partition was rewritten');

done_testing();
