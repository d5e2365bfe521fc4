/*
 * snowflake.c
 *		Which snowflake ID follows which.
 *
 * Times are milliseconds since the layout's epoch.
 */
#include "algo/snowflake.h"

/* A millisecond was busy if it used more than 1/BUSY_DIVISOR of its sequence numbers. */
#define BUSY_DIVISOR 16

/*
 * How long a tag counts as busy after such a millisecond. This is longer than the scheduler keeps
 * a busy backend off the CPU, and shorter than a usual pause between two batches.
 */
#define BUSY_FOR_MS 10

static int64_t
compose(const SegidLayout *layout, int64_t ms, int node, int sequence)
{
	return (((ms << layout->node_bits) | node) << layout->sequence_bits) | sequence;
}

/* The largest ID that any node can issue in a millisecond, kept within 0 and INT64_MAX. */
int64_t
segid_flake_last_of(const SegidLayout *layout, int64_t ms)
{
	if (ms < 0)
		return 0;
	if (ms >= segid_flake_time(layout, INT64_MAX))
		return INT64_MAX;
	return compose(layout, ms + 1, 0, 0) - 1;
}

/* The finalizer of SplitMix64: evenly spaced inputs give results with no pattern. */
static uint64_t
scatter(uint64_t x)
{
	x = (x ^ (x >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
	x = (x ^ (x >> 27)) * UINT64_C(0x94D049BB133111EB);
	return x ^ (x >> 31);
}

/*
 * Chooses the sequence number at which a new millisecond starts. A busy tag starts at 0, because it
 * needs them all. A slow tag starts at a scattered number, or nearly all its IDs would end in zero
 * bits and land on one shard. Counting on from the last ID would not do: with one ID every 500 ms,
 * all would be equal modulo 3, and any two would show how many were issued between them.
 */
static int
first_sequence(const SegidLayout *layout, const SegidTick *tick, int64_t last, int64_t ms)
{
	int64_t capacity = INT64_C(1) << layout->sequence_bits;

	if (last - tick->first_id > capacity / BUSY_DIVISOR &&
		ms - segid_flake_time(layout, last) <= BUSY_FOR_MS)
		return 0;
	return (int) (scatter((uint64_t) ms) % (uint64_t) capacity);
}

/*
 * Finds the ID to issue after "last", which is always a larger one. If the clock is behind the time
 * in "last", IDs carry on from that time, no faster than the clock runs. A caller that would rather
 * wait for the clock must check for that first.
 */
SegidFlakeOutcome
segid_flake_next(const SegidLayout *layout, const SegidTick *tick, int64_t last, int64_t clock_ms,
				 int node, int64_t *id)
{
	int64_t last_ms = segid_flake_time(layout, last);
	int last_node = segid_flake_node(layout, last);
	int64_t ms = last_ms;
	int sequence = 0;

	if (clock_ms > last_ms)
	{
		ms = clock_ms;
		sequence = first_sequence(layout, tick, last, ms);
	}
	else if (last_node == node && last < segid_flake_run_end(layout, last))
		sequence = segid_flake_sequence(layout, last) + 1;
	else if (last_node >= node)
	{
		/*
		 * That millisecond has no larger ID for this node. With the clock behind, move on to the
		 * next one, but only once for each tick of the clock.
		 */
		if (clock_ms == last_ms || clock_ms == tick->clock_ms)
			return SEGID_FLAKE_FULL;
		ms = last_ms + 1;
	}

	if (ms > segid_flake_time(layout, INT64_MAX))
		return SEGID_FLAKE_ENDED;
	*id = compose(layout, ms, node, sequence);
	return SEGID_FLAKE_OK;
}

/* Records that the ID from segid_flake_next was issued. */
void
segid_flake_issued(const SegidLayout *layout, SegidTick *tick, int64_t clock_ms, int64_t id)
{
	if (segid_flake_time(layout, id) != segid_flake_time(layout, tick->first_id))
	{
		tick->first_id = id;
		tick->clock_ms = clock_ms;
	}
}
