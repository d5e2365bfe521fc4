# A served sequence never gives a value twice: beside nextval, after a crash with the transaction open,
# or after a synchronous failover. A plain one does in the last two.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('primary', conf => "restart_after_crash = on\nmax_worker_processes = 0\nsession_preload_libraries = segid\nautovacuum = off");
my $s = session($node);
my %ids = map { $_ => recorder() } qw(mixed served single native by_setting);

sub values_sql
{
	my ($function, $sequence, $count) = @_;
	return "SET segid.serve_sequences = on; SELECT nextval('$sequence') FROM generate_series(1, $count); RESET segid.serve_sequences;"
	  if $sequence eq 'by_setting';
	return "SELECT $function('$sequence') FROM generate_series(1, $count);";
}

$s->query("CREATE SEQUENCE $_") for keys %ids;
my @clients = map { session($node)->start(values_sql($_, 'mixed', 300) x 40) } qw(segid_nextval segid_nextval nextval nextval);
my @drawn = map { [ $ids{mixed}->add($_->finish->{stdout}) ] } @clients;
$ids{mixed}->is_unique('concurrent nextval and segid_nextval never meet, and need no worker');
ok(rises(@$_), "each client's values rise") for @drawn;

my $before = $s->query(q{SELECT setval('mixed', 1000000); SELECT claims FROM segid.sequence_state('mixed')}) =~ s/.*\n//r;
is($s->query(q{SELECT max(nextval('mixed') + 0 * segid_nextval('mixed')) FROM generate_series(1, 2000)}), 1_003_999, 'drawn in turn, they waste no value');
cmp_ok($s->query(q{SELECT claims FROM segid.sequence_state('mixed')}) - $before, '<=', 10, 'and need few flushes');

my ($first, $second) = map { session($node) } 1, 2;
ok(rises(map { $ids{served}->add($_->query(values_sql('segid_nextval', 'served', 3))) } ($first, $second) x 20), 'values are in order across connections');

# A setval reaches a connection that is in the middle of a slice.
$s->query('SELECT pg_advisory_lock(1); CREATE SEQUENCE moved');
$first->start(q{SELECT max(v) FILTER (WHERE g = 5000), max(v) FILTER (WHERE g = 5001)
	FROM (SELECT g, CASE g WHEN 5001 THEN pg_advisory_xact_lock(1) END, segid_nextval('moved') FROM generate_series(1, 5001) g) d (g, l, v)});
poll_wait($s, $first, 'advisory') or die 'the draws did not pause';
$s->query(q{SELECT setval('moved', 7), pg_advisory_unlock(1)});
is($first->finish->{stdout}, '5000|8', 'a setval acts at once in every connection');

# A checkpoint voids the block that was logged before it. Sequence "single" is in mixed use.
sub draw_uncommitted
{
	my ($session) = @_;

	$session->query('BEGIN');
	$ids{$_}->add($session->query(values_sql('segid_nextval', $_, 500))) for qw(served single by_setting);
	return $ids{native}->add($session->query(values_sql('nextval', 'native', 500)));
}

sub goes_on_above
{
	my ($session, $fault) = @_;

	is_above($ids{$_}, $session->query(values_sql('segid_nextval', $_, 1)), "$fault: sequence $_ goes on above") for qw(served single by_setting);
	return ok(repeats($ids{native}, $session->query(values_sql('nextval', 'native', 500))), "$fault: nextval repeats");
}

my $TOUCH = q{SELECT segid_nextval('single'), nextval('single'), segid_nextval('single')};
$ids{$_}->add($s->query(values_sql('segid_nextval', $_, 20_000))) for qw(served by_setting);
$ids{single}->add($s->query("$TOUCH; CHECKPOINT"));
my $writer = pause_wal_writer($s);
draw_uncommitted($first);
crash_and_recover($node, $writer);
$s = session($node);
goes_on_above($s, 'after a crash');

$node->backup('base');
my $standby = from_backup('standby', $node, 'base', has_streaming => 1);
$standby->start;
make_synchronous($node);
fails_with($standby, values_sql('segid_nextval', 'served', 1), '25006', 'a standby refuses');
$ids{single}->add($s->query($TOUCH));
$ids{$_}->add($s->query(values_sql('segid_nextval', $_, 1))) for qw(served by_setting);

$standby->stop('immediate');
$s->query(q{SET synchronous_commit = off; SET segid.claim_timeout = '50ms'; BEGIN});
$ids{native}->add($s->query(values_sql('nextval', 'native', 500)));
for my $sequence (qw(served single by_setting))
{
	my $result;

	$s->query('SAVEPOINT a');
	for (1 .. 10_000)
	{
		$result = $s->try_query(values_sql('segid_nextval', $sequence, 100));
		last if $result->{sqlstate} ne '00000';
		$ids{$sequence}->add($result->{stdout});
	}
	like($result->{stderr}, qr/55P03.*synchronous standby/s, "with no standby, sequence $sequence stops at the end of its block");
	$s->query('ROLLBACK TO a');
}
$first = session($node)->start(q{SET segid.claim_timeout = '1h';} . values_sql('segid_nextval', 'served', 1));
ok(poll_wait($node, $first, 'SyncRep'), 'a caller waits for the standby');
$node->safe_psql('postgres', 'SELECT pg_cancel_backend(' . $first->pid . ')');
is($first->finish->{sqlstate}, '57014', 'and a cancelled wait gives no value');

$node->stop('immediate');
$standby->start;
$standby->promote;
$standby->safe_psql('postgres', q{ALTER SYSTEM SET synchronous_standby_names = ''; SELECT pg_reload_conf()});
goes_on_above(session($standby), 'after a synchronous failover');
$ids{$_}->is_unique("no value of $_ came twice") for qw(served single by_setting);

done_testing();
