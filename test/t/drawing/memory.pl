# Memory stays flat over many draws, many claims and many short-lived tags.

use strict;
use warnings;
use PostgreSQL::Test::Utils qw(slurp_file);
use SegidTest;
use Test::More;

my $SLACK_BYTES = 16 * 1024;
my $DAYS = 200;
my $KEPT_DAYS = 3;

my $node = new_node('main', conf => 'autovacuum = off');
my $s = session($node);
$s->query(<<~'SQL');
	SELECT segid_create('bulk'), segid_create('single', cache => 'none'), segid_create('tiny', step => 1, max_step => 1);
	CREATE FUNCTION used() RETURNS numeric LANGUAGE plpgsql
		AS $$ BEGIN RETURN (SELECT sum(used_bytes) FROM pg_backend_memory_contexts); END $$;
	SELECT used(), used();
	SQL

# Measures inside one statement, since its end would free what each draw had leaked.
sub stays_flat
{
	my ($draw, $count) = @_;
	my $early = $count / 10;
	my $growth = $s->query(<<~"SQL");
		SELECT max(used) FILTER (WHERE g = $count) - max(used) FILTER (WHERE g = $early)
		FROM (SELECT g, $draw, CASE WHEN g IN (1, $early, $count) THEN used() END AS used FROM (SELECT generate_series(1, $count) g) g) s
		SQL
	return cmp_ok($growth, '<', $SLACK_BYTES, "$count times $draw");
}

stays_flat(q{segid_next('bulk')}, 2_000_000);
stays_flat(q{segid_next('single')}, 200_000);
stays_flat(q{segid_next(CASE WHEN g % 2 = 0 THEN 'bulk' ELSE 'single' END)}, 200_000);
stays_flat(q{(SELECT last_id FROM segid_reserve('bulk', 1 + g % 2))}, 20_000);

# The worker reports its memory in the log.
sub worker_bytes
{
	my $offset = -s $node->logfile;
	my $worker = worker_pid($s);

	poll_sql($s, "SELECT state = 'idle' FROM pg_stat_activity WHERE pid = $worker");
	$s->query("SELECT pg_log_backend_memory_contexts($worker)");
	return poll('the report', sub { (slurp_file($node->logfile, $offset) =~ /Grand total: .*; (\d+) used/)[0] });
}

$s->query(q{SELECT max(segid_next('tiny')) FROM generate_series(1, 100)});
my $before = worker_bytes();
stays_flat(q{segid_next('tiny')}, 2000);
cmp_ok(worker_bytes() - $before, '<', 4 * $SLACK_BYTES, 'and so does the worker over those claims');

# One tag per day, the old ones dropped.  Returns how many entries shared memory has ever needed.
sub pass_days
{
	my ($first, $final) = @_;

	$s->query(<<~"SQL");
		DO \$\$
		BEGIN
			FOR day IN $first..$final LOOP
				PERFORM segid_create('day ' || day), segid_drop('day ' || day - $KEPT_DAYS, if_exists => true);
				COMMIT;
				PERFORM segid_next('day ' || day);
			END LOOP;
		END \$\$
		SQL
	poll_sql($s, 'SELECT entries = (SELECT count(*) FROM segid.tags) FROM segid.memory()');
	return $s->query('SELECT entries + free_entries FROM segid.memory()');
}

# Dropped tags are reclaimed about once a second, so the days pass in batches.
my $BATCH = $DAYS / 2;
pass_days(1, $BATCH);
cmp_ok(pass_days($BATCH + 1, $DAYS), '<=', $BATCH + $KEPT_DAYS + 3, 'new tags reuse the shared memory of dropped ones');

done_testing();
