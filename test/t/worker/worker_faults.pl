# A worker that is killed, slow or failing costs a bounded wait and never a wrong ID.

use strict;
use warnings;
use PostgreSQL::Test::Utils qw(slurp_file);
use SegidTest;
use Test::More;

my $node = new_node('main', conf => q{segid.claim_timeout = '60s'});
my $admin = session($node);
my $s = session($node);

# A trigger holds each claim before its commit while $admin has the advisory lock, and fails it for the tags in "broken".
$admin->query(<<~'SQL');
	CREATE TABLE broken (tag text);
	CREATE FUNCTION before_commit() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock(1);
		IF NEW.tag IN (SELECT tag FROM public.broken) THEN
			RAISE 'the disk is full';
		END IF;
		RETURN NULL;
	END $$;
	CREATE TRIGGER before_commit AFTER UPDATE ON segid.marks FOR EACH ROW EXECUTE FUNCTION before_commit();
	SELECT segid_create(tag, step => 100, max_step => 100) FROM unnest('{idle, held, late, full}'::text[]) tag;
	SQL
my $HOLD = 'SELECT pg_advisory_lock(1)';
my $RELEASE = 'SELECT pg_advisory_unlock(1)';

sub held_worker
{
	my ($not) = @_;
	my $sql = q{SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND pid <> } . ($not // 0);
	return poll('a held claim', sub { $admin->query($sql) });
}

draw_last($s, 'idle', 1);
for my $signal (qw(terminate cancel))
{
	my $worker = worker_pid($admin);
	my $before = draw_last($s, 'idle', 1);

	# A prefetch that dies just after its commit does leave a gap.  An advance waits for it.
	$admin->query(q{SELECT segid_advance('idle', 0)});
	$admin->query("SELECT pg_${signal}_backend($worker)");
	poll('the worker to exit', sub { worker_pid($admin) ne $worker });
	is(draw_last($s, 'idle', 500), $before + 500, "after pg_${signal}_backend, IDs go on with no gap");
}

draw_last($s, 'held', 1);
$admin->query($HOLD);
is(draw_last($s, 'held', 99), 100, 'cached IDs flow while the prefetch is stuck');
my $worker = held_worker();
fails_with($s, q{BEGIN; SET LOCAL segid.claim_timeout = 300; SELECT segid_next('held'); ROLLBACK},
	'55P03', qr/"held" within 300 ms.*process $worker\b/s, 'no ID of an uncommitted claim is returned');
fails_with($s, q{BEGIN; SET LOCAL statement_timeout = 50; SELECT segid_next('held'); ROLLBACK}, '57014', 'the wait can be cancelled');

$s->start(q{SELECT segid_next('held')});
$admin->query("SELECT pg_terminate_backend($worker)");
held_worker($worker);
$admin->query($RELEASE);
is($s->finish->{stdout}, 101, 'a new worker takes over the claim of one that was killed');

draw_last($s, 'late', 1);
$admin->query($HOLD);
draw_last($s, 'late', 50);
held_worker();
$s->query(q{SELECT segid_drop('late'); SELECT segid_create('late', start => 5000, step => 100, max_step => 100)});
$s->start(q{SELECT segid_next('late') FROM generate_series(1, 300)});
$admin->query($RELEASE);
is($s->finish->{stdout}, join("\n", 5000 .. 5299), 'a slow prefetch that was overtaken is dropped');

my $log_start = -s $node->logfile;
$admin->query(q{INSERT INTO broken VALUES ('full')});
$s->start(q{SELECT segid_next('full')});
poll_sql($admin, q{SELECT claim_failures >= 5 FROM segid.stats WHERE tag = 'full'});
is($admin->query(q{SELECT state FROM segid.status WHERE tag = 'full'}), 'failing', 'a claim that fails shows in segid.status');
fails_with($node, q{SET segid.claim_timeout = 300; SELECT segid_next('full')}, '55P03', qr/the disk is full/, 'and in the error');
is($admin->query(q{SELECT count(segid_next('idle')) FROM generate_series(1, 1000)}), 1000, 'other tags are served meanwhile');
$admin->query('DELETE FROM broken');
is($s->finish->{stdout}, 1, 'service resumes by itself');
my @reports = slurp_file($node->logfile, $log_start) =~ /LOG: .*the disk is full/g;
ok(@reports >= 1 && @reports < 5, 'repeated failures share a log line');

done_testing();
