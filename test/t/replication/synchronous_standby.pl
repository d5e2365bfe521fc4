# No ID leaves a segment that the synchronous standby has not acknowledged.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $STEP = 20;
my @tags = qw(buffered cancelled terminated);
my %ids = map { $_ => recorder() } @tags, 'native';

# The callers' own commits do not wait, which must not rub off on claims.
my $primary = new_node('primary', conf => 'synchronous_commit = off');
my $s = session($primary);
$s->query("SELECT segid_create('$_', step => $STEP, max_step => $STEP)") for @tags;
$s->query('CREATE SEQUENCE native');
$s->query(q{ALTER SYSTEM SET synchronous_standby_names = 'standby'});
$primary->backup('base');
my $standby = from_backup('standby', $primary, 'base', has_streaming => 1);
$standby->start;
$primary->reload;
poll_sql($s, q{SELECT sync_state FROM pg_stat_replication}, 'sync');

sub waiting_worker
{
	my ($other_than) = @_;
	my $sql = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'segid worker' AND wait_event = 'SyncRep' AND pid <> $other_than";

	return poll('a worker that waits for the standby', sub { $s->query($sql) });
}

my $buffered = fill_buffer($s, 'buffered', $ids{buffered});
$standby->stop;
is(drain($s, 'buffered', $ids{buffered}), $buffered, 'with the standby down, exactly the buffered IDs are served');
times_out($s, q{SELECT segid_next('buffered')}, qr/waiting for a synchronous standby/, 'then the error names the cause');
times_out($s, q{SELECT segid_reserve('buffered', 5)}, qr/waiting for a synchronous standby/, 'a reservation waits too');
times_out($s, q{SELECT segid_advance('buffered', 1000)}, qr/waiting for a synchronous standby/, 'and so does an advance');

like($s->query(q{SET segid.claim_timeout = '1ms'; SELECT problem FROM segid.health; RESET segid.claim_timeout}),
	qr/waits for a synchronous standby/, 'health names it too');

my $caller = session($primary);
$caller->query(q{SET segid.claim_timeout = '10min'});
$caller->start(q{SELECT segid_next('buffered')});
$standby->start;
is_above($ids{buffered}, $caller->finish->{stdout}, 'a waiting caller is served when the standby is back');

fill_buffer($s, 'buffered', $ids{buffered});
$standby->stop;
for my $case ([ cancelled => 'pg_cancel_backend' ], [ terminated => 'pg_terminate_backend' ])
{
	my ($tag, $signal) = @$case;
	my $mark = "SELECT max_id > 0 FROM segid.marks WHERE tag = '$tag'";
	my $worker = 0;

	# Ending the wait makes the claim visible on the primary, though the standby lacks it.
	$caller->start("SELECT segid_next('$tag')");
	poll(
		"an unacknowledged claim of $tag",
		sub {
			$s->query("SELECT $signal($worker)") if $worker;
			return 1 if $caller->is_done || $s->query($mark) eq 't';
			$worker = waiting_worker($worker);
			return 0;
		});
	$s->query('SELECT pg_cancel_backend(' . $caller->pid . ')');
	my $result = $caller->finish;
	$ids{$tag}->add($result->{stdout});
	is($result->{sqlstate}, '57014', "the caller keeps waiting when the worker is $tag");
	is(drain($s, $tag, $ids{$tag}), 0, 'and nobody else gets an ID from that segment');
}

$caller->query(q{BEGIN; SELECT segid_create('new'); SELECT segid_next('new')});
$caller->start('COMMIT');
ok(poll_wait($s, $caller, 'SyncRep'),
	'a transaction that drew from a tag it created waits for the standby, whatever its synchronous_commit');

drain($s, 'buffered', $ids{buffered});
$ids{native}->add($s->query(q{SELECT nextval('native') FROM generate_series(1, 100)}));
$primary->stop('immediate');

$standby->start;
my $promoted = session($standby);
my $failover = runbook('Synchronous failover');
is($promoted->query('SELECT pg_promote()'), 't', 'the standby is promoted');
times_out($promoted, q{SELECT segid_next('buffered')}, qr/waiting for a synchronous standby/, 'it waits for a standby of its own');
$failover->sql($promoted);
is(problems($promoted), 'restored|warning|', 'all tags give one warning');
$failover->sql($promoted);
is(problems($promoted), '', 'which one call clears');
$failover->is_finished;

for my $tag (@tags)
{
	$ids{$tag}->add(draw($promoted, $tag, 10 * $STEP));
	$ids{$tag}->is_unique("no ID of tag $tag came twice across the failover");
}
is(repeats($ids{native}, $promoted->query(q{SELECT nextval('native') FROM generate_series(1, 100)})),
	100, 'a native sequence repeats what it issued while the standby was down');

done_testing();
