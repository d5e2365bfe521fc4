# On the real clock, snowflake IDs are unique and in order across connections and an ordinary restart.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $CLIENTS = 3;
my $BULK = 20_000;

# The tolerance keeps a correction of the machine's clock from failing the test.
my $node = new_node('main', conf => "segid.node = 5\nsegid.clock_tolerance = '1s'");
my @clients = map { session($node) } 1 .. $CLIENTS;
my $s = $clients[0];

$s->query(q{SELECT segid_create_snowflake('t'), segid_create_snowflake('narrow', sequence_bits => 8)});

my $ids = recorder();
$ids->add($clients[ $_ % $CLIENTS ]->query(q{SELECT segid_next('t') FROM generate_series(0, } . ($_ % 7) . ')')) for 1 .. 200;
ok(rises($ids->ids), 'each command gets larger IDs than the one before, in any connection');

my $bulk = recorder();
$_->start("SELECT segid_next('narrow') FROM generate_series(1, $BULK)") for @clients;
ok(rises($bulk->add($_->finish->{stdout})), 'IDs rise within a command that competes for full milliseconds') for @clients;
is($bulk->count, $CLIENTS * $BULK, 'every command got all its IDs');
$bulk->is_unique('and none came twice');
is($s->query(q{SELECT issued_at <= clock_timestamp() FROM segid_decode('narrow', } . $bulk->max . ')'), 't', 'nor ran ahead of the clock');

is( $s->query(
		q{SELECT count(*) FROM (SELECT clock_timestamp() AS at, segid_next('t') AS id, pg_sleep(0.003) FROM generate_series(1, 20) OFFSET 0) drawn,
			segid_decode('t', id) WHERE issued_at < date_trunc('milliseconds', at)}),
	0,
	'a slow command puts the current time on each ID');

# A shard is 6.9 standard deviations or more from the limit.
my @slow = split /\n/, $s->query(q{SELECT segid_next('t') FROM generate_series(1, 400) n WHERE pg_sleep(0.001 + 0 * n) IS NOT NULL});
for my $shards (2, 3, 4)
{
	my @counts = (0) x $shards;
	$counts[ $_ % $shards ]++ for @slow;
	ok(!grep({ abs($_ - @slow / $shards) > 70 } @counts), "a slow tag fills $shards shards evenly") or diag "@counts";
}

$ids->add(@slow);
$node->restart;
$ids->add(session($node)->query(q{SET segid.clock_tolerance = '5ms'; SELECT segid_next('t')}));
ok(rises($ids->ids), 'an ordinary restart causes no error, and keeps the order');

done_testing();
