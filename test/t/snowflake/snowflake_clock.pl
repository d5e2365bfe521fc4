# A snowflake tag follows the clock, and neither repeats nor goes down whatever the clock does.
# Needs Debian packages: libfaketime

use strict;
use warnings;
use SegidTest;
use SegidTest::Clock qw(set_clock move_clock clock_ms start_on_clock waits_for_clock);
use Test::More;

my $LEAF_EPOCH_MS = 1_288_834_974_657;
my $HOUR_MS = 3_600_000;
my $DAY_MS = 24 * $HOUR_MS;
my $NODE = 677;

set_clock(1_900_000_000_123);
my $node = start_on_clock(init_node('main', conf => "segid.node = $NODE\ntimezone = UTC\nautovacuum = off"));
my $s = session($node);
my $watcher = session($node);
my %ids;

# Every tag here has Leaf's layout, so these need no help from the server.
sub time_of { my ($id) = @_; return ($id >> 22) + $LEAF_EPOCH_MS }
sub sequence_of { my ($id) = @_; return $id & 4095 }

sub create
{
	my ($tag, $options) = @_;

	$ids{$tag} = recorder();
	return $s->query("SELECT segid_create_snowflake('$tag', '2010-11-04 01:42:54.657+00'" . ($options ? ", $options)" : ')'));
}

sub start_draw
{
	my ($tag, $count) = @_;
	return $s->start(draw_sql($tag, $count));
}

sub finish_draw
{
	my ($tag) = @_;
	my $result = $s->finish;

	$result->{sqlstate} eq '00000' or die $result->{stderr};
	return $ids{$tag}->add($result->{stdout});
}

sub record
{
	my ($tag, $count) = @_;

	start_draw($tag, $count);
	return finish_draw($tag);
}

# Draws what is left of the millisecond of the tag's last ID.
sub fill
{
	my ($tag) = @_;
	return record($tag, 4095 - sequence_of($ids{$tag}->max));
}

$s->query('CREATE EXTENSION segid');
create('t');
my $id = record('t');
is($id, ((clock_ms() - $LEAF_EPOCH_MS) << 22) | ($NODE << 12) | sequence_of($id), 'the bits are those of Leaf');
is($s->query("SELECT * FROM segid_decode('t', $id)"), "2030-03-17 17:46:40.123+00|$NODE|" . sequence_of($id), 'and decode');

fill('t');
ok(waits_for_clock($watcher, start_draw('t', 4096)), 'a full millisecond waits');
move_clock(1);
my @run = finish_draw('t');
is_deeply([ map { time_of($_) } @run[ 0, -1 ] ], [ clock_ms(), clock_ms() ], 'for the next, which a busy tag has the whole of');

move_clock(1);
$id = record('t');
move_clock(-5);
ok(waits_for_clock($watcher, start_draw('t')), 'a step back within the tolerance is waited out');
move_clock(5);
is(scalar finish_draw('t'), $id + 1, 'and then the tag goes on');

move_clock(-6);
fails_with($s, q{SELECT segid_next('t')}, '55000', qr/clock is 6 ms behind.*\(5 ms\).*HINT/s, 'a step beyond it is an error');
$s->query(q{SET segid.clock_tolerance = '1s'});
ok(waits_for_clock($watcher, start_draw('t')), 'unless the tolerance is raised');
$watcher->query('SELECT pg_cancel_backend(' . $s->pid . ')');
is($s->finish->{sqlstate}, '57014', 'the wait can be cancelled');
$s->query('RESET segid.clock_tolerance');

move_clock($HOUR_MS);
is(time_of(scalar record('t')), clock_ms(), 'a jump forward is followed');
my $ahead_ms = clock_ms();
move_clock(-$HOUR_MS);
my $result = $s->try_query(q{SELECT segid_next('t')});
like($result->{stderr}, qr/55000: the clock is $HOUR_MS ms behind/, 'and the jump back is an error');
is($s->query(q{SELECT state, code, problem FROM segid.status JOIN segid.health USING (tag)}),
	'clock behind|clock_behind|the clock is 60 minutes behind its last ID, so it issues nothing', 'which the views show');
my $advice = $s->query('SELECT advice FROM segid.health');
is($s->query("BEGIN; $advice\n SELECT count(*) FROM segid.health; ROLLBACK"), "\n0", 'with advice that mends it');
$s->query('SELECT ' . ($result->{stderr} =~ /run (segid_alter.*)\.$/m)[0]);
is(time_of(scalar record('t')), $ahead_ms, q{after the hint's 'continue', the tag carries on from its own last time});
fill('t');
move_clock(1);
is(time_of(scalar record('t', 4096)), $ahead_ms + 1, 'into the next millisecond');
ok(waits_for_clock($watcher, start_draw('t')), 'but no faster than the clock runs');
move_clock(1);
is(time_of(scalar finish_draw('t')), $ahead_ms + 2, 'one tick for another');
move_clock(2 * $HOUR_MS);
is(time_of(scalar record('t')), clock_ms(), 'until the clock has caught up');

create('early', q{on_clock_rollback => 'continue'});
create('strict');
my $back_ms = clock_ms();
set_clock($LEAF_EPOCH_MS - $DAY_MS);
fails_with($s, q{SELECT segid_next('strict')}, '55000', qr/clock is $DAY_MS ms behind/, 'a clock before the epoch is an error');
cmp_ok(scalar record('early'), '>', 0, q{and gives no negative ID with 'continue'});
set_clock($back_ms);

# The lease
my $MARK = q{SELECT max_id FROM segid.marks WHERE tag = 'strict'};
record('strict');
is($s->query($MARK), ((clock_ms() + 3001 - $LEAF_EPOCH_MS) << 22) - 1, 'the mark is the last ID of any node 3 s from now');
move_clock(1001);
record('strict');
ok(poll('a renewal', sub { time_of($s->query($MARK)) == clock_ms() + 3000 }), 'it is renewed after a second');
$watcher->query('BEGIN; LOCK segid.marks IN SHARE MODE');
move_clock(3000);
is(time_of(scalar record('strict')), clock_ms(), 'IDs flow to its end while it cannot be written');
move_clock(1);
fails_with($s, q{SET segid.claim_timeout = '100ms'; SELECT segid_next('strict'); RESET segid.claim_timeout}, '55P03', 'and no further');
$watcher->query('COMMIT');
is(time_of(scalar record('strict')), clock_ms(), 'until it can');

my $past = ((clock_ms() + 2000 - $LEAF_EPOCH_MS) << 22) + (1000 << 12);
$watcher->query("SELECT segid_advance('strict', $past)");
ok(waits_for_clock($watcher, start_draw('strict')), 'an advance into the lease is waited out');
move_clock(2001);
cmp_ok(scalar finish_draw('strict'), '>', $past, 'and passed');

my $mark = $watcher->query(q{SELECT segid_freeze('strict')});
fails_with($s, q{SELECT segid_next('strict')}, '55000', qr/frozen/, 'a freeze stops the tag inside its lease');
cmp_ok($mark, '>=', $ids{strict}->max, 'and returns a mark that covers every ID');
$watcher->query(q{SELECT segid_thaw('strict')});
ok(waits_for_clock($watcher, start_draw('strict')), 'after a thaw the tag waits for the clock to reach that mark');
is($watcher->query(q{SELECT count(*) FROM segid.health WHERE tag = 'strict'}), 0, 'which is no problem');
set_clock(time_of($mark) + 1);
cmp_ok(scalar finish_draw('strict'), '>', $mark, 'and goes on above it');

# A tag made in the open transaction has a lease of its own.
$s->query('BEGIN');
create('new');
$id = record('new');
move_clock(-$HOUR_MS);
fails_with($s, q{SAVEPOINT a; SELECT segid_next('new'); ROLLBACK TO a}, '55000', 'a tag made in this transaction minds the clock too');
move_clock($HOUR_MS + 10_000);
is(time_of(scalar record('new')), clock_ms(), 'and outlasts its first lease');
$s->query('COMMIT');
move_clock(-$HOUR_MS);
fails_with($watcher, q{SELECT segid_next('new')}, '55000', qr/$HOUR_MS ms behind/, 'its commit records its last ID');
move_clock($HOUR_MS + 1);
is(time_of(scalar record('new')), clock_ms(), 'and leaves no lease to wait for');

# The epoch's end
my $end_ms = $LEAF_EPOCH_MS + (1 << 41) - 1;
my $HEALTH = q{SELECT severity, problem FROM segid.health WHERE tag = 'strict'};
set_clock($end_ms - 800 * $DAY_MS);
is($s->query($HEALTH), '', 'health is silent while the epoch has years left');
set_clock($end_ms - 700 * $DAY_MS);
like($s->query($HEALTH), qr/^warning\|its epoch has 700 days left/, 'it warns two years ahead');
set_clock($end_ms - 2000);
like($s->query($HEALTH), qr/^critical\|its epoch has 2 s left/, 'and is critical near the end');
is(time_of(scalar record('strict')), clock_ms(), 'when IDs still flow');
set_clock($end_ms);
is(time_of(scalar record($_)), $end_ms, "tag $_ issues in the last millisecond") for qw(strict t);
fill('t');
move_clock(-$HOUR_MS);
fails_with($s, q{SELECT segid_next('t')}, '2200H', q{'continue' does not run over the end});
set_clock($end_ms + 1);
fails_with($s, q{SELECT segid_next('strict')}, '2200H', qr/epoch of tag "strict" has run out/, 'nor does the clock');
like($s->query($HEALTH), qr/^critical\|it has no IDs left/, 'health says so');
is($s->query(q{SELECT state, used_percent FROM segid.status WHERE tag = 'strict'}), 'exhausted|100.00', 'and status');

for my $tag (sort keys %ids)
{
	my @ids = (0, $ids{$tag}->ids);
	ok(@ids > 1 && !grep({ $ids[$_] <= $ids[ $_ - 1 ] } 1 .. $#ids), "every ID of tag $tag was above the one before");
}

done_testing();
