/*
 * snowflake.h
 *		The bits of a snowflake ID, and which ID follows which.
 */
#ifndef SEGID_SNOWFLAKE_H
#define SEGID_SNOWFLAKE_H

#include <stdbool.h>
#include <stdint.h>

/* An ID's bits, from the highest: a zero, milliseconds since the epoch, the node, the sequence. */
typedef struct SegidLayout
{
	int64_t epoch_ms; /* since 1970 */
	int node_bits;
	int sequence_bits;
} SegidLayout;

/* What is remembered of the latest millisecond. All zeroes at first. */
typedef struct SegidTick
{
	int64_t first_id; /* the first ID issued in it */
	int64_t clock_ms; /* what the clock read then */
} SegidTick;

typedef enum SegidFlakeOutcome
{
	SEGID_FLAKE_OK,
	SEGID_FLAKE_FULL, /* wait for the clock's next millisecond */
	SEGID_FLAKE_ENDED /* the time no longer fits */
} SegidFlakeOutcome;

static inline int64_t
segid_flake_time(const SegidLayout *layout, int64_t id)
{
	return id >> (layout->node_bits + layout->sequence_bits);
}

static inline int
segid_flake_node(const SegidLayout *layout, int64_t id)
{
	return (int) ((id >> layout->sequence_bits) & ((INT64_C(1) << layout->node_bits) - 1));
}

static inline int
segid_flake_sequence(const SegidLayout *layout, int64_t id)
{
	return (int) (id & ((INT64_C(1) << layout->sequence_bits) - 1));
}

/* The last ID of the same millisecond and node. */
static inline int64_t
segid_flake_run_end(const SegidLayout *layout, int64_t id)
{
	return id | ((INT64_C(1) << layout->sequence_bits) - 1);
}

extern int64_t segid_flake_last_of(const SegidLayout *layout, int64_t ms);
extern SegidFlakeOutcome segid_flake_next(const SegidLayout *layout, const SegidTick *tick,
										  int64_t last, int64_t clock_ms, int node, int64_t *id);
extern void segid_flake_issued(const SegidLayout *layout, SegidTick *tick, int64_t clock_ms,
							   int64_t id);

#endif /* SEGID_SNOWFLAKE_H */
