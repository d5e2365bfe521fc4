# With the clock set back, no snowflake ID comes again after a restart, a crash, a failover or a fenced restore.
# Needs Debian packages: libfaketime

use strict;
use warnings;
use SegidTest;
use SegidTest::Clock qw(set_clock move_clock clock_ms start_on_clock waits_for_clock);
use Test::More;

my $HOUR_MS = 3_600_000;
my $LEASE_MS = 3000;
my $fence = scratch_dir();
my %ids = map { $_ => recorder() } qw(wait continue fenced);

# Returns whether the ID is above every earlier one.
sub draws_higher
{
	my ($s, $tag) = @_;
	my $highest = $ids{$tag}->max // 0;
	my $id = $ids{$tag}->add(draw($s, $tag));

	return $id > $highest;
}

# Draws over several leases, and leaves the clock at the last ID.
sub work
{
	my ($s) = @_;

	for (1 .. 3)
	{
		move_clock($LEASE_MS + 1);
		draws_higher($s, $_) or die "tag $_ went down" for qw(wait continue);
	}
	return;
}

# The clock stands at the last ID drawn before FAULT, which returns the node that runs after it.
sub survives
{
	my ($name, $fault) = @_;
	my $last_ms = clock_ms();

	move_clock(-$HOUR_MS);
	my $node = $fault->();
	my $s = session($node);

	fails_with($s, q{SELECT segid_next('wait')}, '55000', qr/clock is [0-9]+ ms behind/, "$name: the default is an error");
	ok(draws_higher($s, 'continue'), "$name: 'continue' goes on above every ID");
	set_clock($last_ms);
	ok(waits_for_clock(session($node), $s->start(q{SELECT segid_next('wait')})), "$name: with the clock right, the old lease is waited out");
	move_clock($LEASE_MS + 1);
	my $highest = $ids{wait}->max;
	cmp_ok(scalar $ids{wait}->add($s->finish->{stdout}), '>', $highest, "$name: and then IDs are above every earlier one");
	move_clock($HOUR_MS);
	return $s;
}

set_clock(1_900_000_000_000);
my $primary = start_on_clock(init_node('primary', conf => <<~'CONF'));
	segid.node = 1
	synchronous_commit = off
	restart_after_crash = on
	autovacuum = off
	bgwriter_lru_maxpages = 0
	CONF
my $s = session($primary);
$s->query('CREATE EXTENSION segid; CREATE TABLE canary (n int)');
$s->query("SELECT segid_create_snowflake('$_', on_clock_rollback => '$_')") for qw(wait continue);

work($s);
$s = survives('restart', sub { $primary->stop; start_on_clock($primary) });

my $writer = pause_wal_writer($s);
work($s);
$s->query('INSERT INTO canary VALUES (1)');
$s = survives('crash', sub { crash_and_recover($primary, $writer); $primary });
is($s->query('SELECT count(*) FROM canary'), 0, 'the crash lost an ordinary commit');

$s->query(qq{CREATE DATABASE fenced; ALTER DATABASE fenced SET segid.fence_directory = '$fence'});
my $fenced = session($primary, db => 'fenced');
$fenced->query(q{CREATE EXTENSION segid; SELECT segid_create_snowflake('fenced')});
$primary->backup('old');
draws_higher($fenced, 'fenced');
my $fenced_ms = clock_ms();

my $standby = from_backup('standby', $primary, 'old', has_streaming => 1);
start_on_clock($standby);
make_synchronous($primary);
work($s);
is(session($standby)->query(q{SELECT node FROM segid_decode('wait', } . $ids{wait}->max . ')'), 1, 'a standby decodes');
fails_with($standby, q{SELECT segid_next('wait')}, '25006', 'and does not draw');

# Without its standby the primary must not issue past the lease that the standby knows.
$standby->stop;
move_clock($LEASE_MS + 1);
fails_with($s, q{SET segid.claim_timeout = '200ms'; SELECT segid_next('wait')}, '55P03', 'a lease that no standby has acknowledged is not used');
move_clock(-$LEASE_MS - 1);
$primary->stop('immediate');
$s = survives('failover', sub { start_on_clock($standby)->promote; $standby });
work($s);
$standby->stop;

my $restored = from_backup('restored', $primary, 'old');
set_clock($fenced_ms - $HOUR_MS);
$s = session(start_on_clock($restored), db => 'fenced');
is($s->query('SELECT max_id FROM segid.marks'), 0, 'the backup knows of no ID');
fails_with($s, q{SELECT segid_next('fenced')}, '55000', qr/clock is [0-9]+ ms behind/, 'but the fence does');
$s->query(q{SELECT segid_alter('fenced', on_clock_rollback => 'continue')});
ok(draws_higher($s, 'fenced'), q{and 'continue' goes on above it});

$ids{$_}->is_unique("no ID of tag $_ came twice") for sort keys %ids;

done_testing();
