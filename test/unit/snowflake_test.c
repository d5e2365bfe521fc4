/*
 * snowflake_test.c
 *		Properties of the snowflake algorithm, under seeded layouts and clocks.
 */
#include "algo/snowflake.h"

#include <stdlib.h>

#include "tap.h"

#define SEED 20260101
#define WALKS 2000
#define STEPS 500
#define IDS_PER_SHARD 400
#define MAX_SHARDS 256
#define START_MS INT64_C(31000000000)

typedef struct Tag
{
	SegidLayout layout;
	SegidTick tick;
	int64_t last;
	int node;
} Tag;

/* How often each property was broken, and each case was met. */
typedef struct Tally
{
	long not_rising;
	long wrong_bits;
	long wrong_time;
	long outran_clock;
	long needless_wait;
	long early_end;
	long outcomes[SEGID_FLAKE_ENDED + 1];
	long borrowed;
} Tally;

static const SegidLayout leaf = {INT64_C(1288834974657), 10, 12};
static unsigned short random_state[3] = {SEED & 0xFFFF, SEED >> 16, 0};

static int64_t
below(int64_t limit)
{
	return ((int64_t) nrand48(random_state) << 31 | nrand48(random_state)) % limit;
}

static SegidFlakeOutcome
draw(Tag *tag, int64_t clock_ms)
{
	int64_t id = -1;
	SegidFlakeOutcome outcome =
		segid_flake_next(&tag->layout, &tag->tick, tag->last, clock_ms, tag->node, &id);

	if (outcome == SEGID_FLAKE_OK)
	{
		segid_flake_issued(&tag->layout, &tag->tick, clock_ms, id);
		tag->last = id;
	}
	return outcome;
}

/*
 * Draws one ID, and tallies each property that it breaks. The fields are worked out by division
 * here, not with the code under test.
 */
static void
check_draw(Tag *tag, int64_t clock_ms, Tally *tally)
{
	int64_t sequences = INT64_C(1) << tag->layout.sequence_bits;
	int64_t nodes = INT64_C(1) << tag->layout.node_bits;
	int64_t end_ms = INT64_MAX / sequences / nodes;
	Tag before = *tag;
	int64_t last_ms = before.last / sequences / nodes;
	int64_t last_node = before.last / sequences % nodes;
	bool room = last_node < tag->node ||
				(last_node == tag->node && before.last % sequences < sequences - 1);
	SegidFlakeOutcome outcome = draw(tag, clock_ms);
	int64_t ms = tag->last / sequences / nodes;

	tally->outcomes[outcome]++;
	if (outcome == SEGID_FLAKE_FULL)
		tally->needless_wait +=
			room || clock_ms > last_ms || (clock_ms != last_ms && clock_ms != before.tick.clock_ms);
	else if (outcome == SEGID_FLAKE_ENDED)
		tally->early_end += clock_ms <= end_ms && (room || last_ms < end_ms);
	else
	{
		bool borrowed = ms > last_ms && ms > clock_ms;

		tally->not_rising += tag->last <= before.last;
		tally->wrong_bits += tag->last / sequences % nodes != tag->node ||
							 segid_flake_node(&tag->layout, tag->last) != tag->node ||
							 segid_flake_time(&tag->layout, tag->last) != ms ||
							 segid_flake_sequence(&tag->layout, tag->last) != tag->last % sequences;
		tally->wrong_time += clock_ms >= last_ms ? ms != clock_ms : ms != last_ms + !room;
		tally->outran_clock += borrowed && clock_ms == before.tick.clock_ms;
		tally->borrowed += borrowed;
	}
}

/* After a restart, a tag goes on from the end of its lease, a little past its last ID. */
static void
restart(Tag *tag)
{
	int64_t lease_end_ms = segid_flake_time(&tag->layout, tag->last) + below(5);

	tag->last = segid_flake_last_of(&tag->layout, lease_end_ms);
	tag->tick = (SegidTick){0, 0};
}

/*
 * Draws under a random layout and a clock that stalls, ticks and jumps both ways. In between, the
 * node changes, the server restarts, or a slice takes the rest of a millisecond.
 */
static void
walk(Tally *tally)
{
	Tag tag = {.layout = {0, (int) below(17), 1 + (int) below(20)}};
	int64_t end_ms = segid_flake_time(&tag.layout, INT64_MAX);
	int64_t starts[] = {below(100) - 50, below(end_ms), end_ms - below(100)};
	int64_t clock_ms = starts[below(3)];

	for (int step = 0; step < STEPS; step++)
	{
		int64_t event = step == 0 ? 0 : below(100);

		if (event == 0)
			tag.node = (int) below(INT64_C(1) << tag.layout.node_bits);
		else if (event == 1)
			restart(&tag);
		else if (event < 5)
			clock_ms += below(101) - 50;
		else if (event < 30)
			clock_ms++;
		else if (event < 50)
			tag.last = segid_flake_run_end(&tag.layout, tag.last);
		check_draw(&tag, clock_ms, tally);
	}
}

static void
test_any_clock(void)
{
	Tally tally = {0};

	for (int i = 0; i < WALKS; i++)
		walk(&tally);
	ok(tally.outcomes[SEGID_FLAKE_OK] > WALKS && tally.outcomes[SEGID_FLAKE_FULL] > WALKS &&
		   tally.outcomes[SEGID_FLAKE_ENDED] > WALKS && tally.borrowed > WALKS,
	   "seed %d meets every case", SEED);
	ok(tally.not_rising == 0, "each ID is positive and above the last");
	ok(tally.wrong_bits == 0, "each has its node, and reads back");
	ok(tally.wrong_time == 0, "each has the clock's time, or the earliest that is left");
	ok(tally.outran_clock == 0,
	   "a tag ahead of the clock takes a new millisecond only when the clock has moved");
	ok(tally.needless_wait == 0, "only a full millisecond waits");
	ok(tally.early_end == 0, "the epoch ends only when nothing is left");
}

static void
test_lease_ends(void)
{
	int64_t end_ms = (INT64_C(1) << 41) - 1;

	ok(segid_flake_last_of(&leaf, 5) == 6 * 4194304 - 1,
	   "a millisecond ends with the last node's last ID");
	ok(segid_flake_last_of(&leaf, -1) == 0, "nothing comes before the epoch");
	ok(segid_flake_last_of(&leaf, end_ms - 1) == INT64_MAX - 4194304 &&
		   segid_flake_last_of(&leaf, end_ms) == INT64_MAX &&
		   segid_flake_last_of(&leaf, end_ms + 3000) == INT64_MAX,
	   "a lease stops at the end of a bigint");
}

static void
test_ceiling(void)
{
	int short_runs = 0;

	for (int trial = 0; trial < 100; trial++)
	{
		Tag tag = {.layout = leaf, .node = 3};
		int64_t start_ms = below(START_MS) + 1;

		for (int ms = 0; ms < 8; ms++)
		{
			int count = 0;

			while (draw(&tag, start_ms + ms) == SEGID_FLAKE_OK)
				count++;
			short_runs += ms >= 4 && count != 4096;
		}
	}
	ok(short_runs == 0, "after its first few milliseconds, a busy tag gets all 4096 of each");
}

/* Whether every shard gets its share, within a third, of "batch" IDs drawn every "period_ms". */
static bool
spreads_evenly(const SegidLayout *layout, int shards, int period_ms, int batch)
{
	Tag tag = {.layout = *layout, .node = 1};
	int counts[MAX_SHARDS] = {0};
	int64_t clock_ms = START_MS;

	for (int i = 0; i < shards * IDS_PER_SHARD; i++)
	{
		clock_ms += i % batch == 0 ? period_ms : 0;
		while (draw(&tag, clock_ms) != SEGID_FLAKE_OK)
			clock_ms++;
		counts[tag.last % shards]++;
	}
	for (int shard = 0; shard < shards; shard++)
		if (abs(counts[shard] - IDS_PER_SHARD) > IDS_PER_SHARD / 3)
			return false;
	return true;
}

static void
test_spread(void)
{
	static const SegidLayout narrow = {0, 4, 8};
	static const int shard_counts[] = {2, 3, 4, 5, 7, 10, 16, 100, MAX_SHARDS};
	static const int periods_ms[] = {1, 2, 3, 20, 500, 1000, 1024, 60000};

	for (size_t i = 0; i < sizeof(shard_counts) / sizeof(int); i++)
	{
		bool even = true;

		for (size_t j = 0; j < sizeof(periods_ms) / sizeof(int); j++)
			even = even && spreads_evenly(&leaf, shard_counts[i], periods_ms[j], 1);
		ok(even, "a slow tag spreads evenly under id %% %d, at any steady pace", shard_counts[i]);
	}
	ok(spreads_evenly(&narrow, 32, 1000, 20),
	   "and so do batches that are smaller than the number of shards");
}

int
main(void)
{
	test_any_clock();
	test_lease_ends();
	test_ceiling();
	test_spread();
	return done_testing();
}
