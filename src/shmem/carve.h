/*
 * carve.h
 *		What a backend asks of a buffer, and what it gets.
 */
#ifndef SEGID_CARVE_H
#define SEGID_CARVE_H

#include "store/operation.h"

/* Which IDs a source may issue, and in what segments. */
typedef struct SegidLimits
{
	int64 start;
	int64 max_value;
	int64 min_step;
	int64 max_step;
	int64 residue; /* what its IDs leave when divided by the buffer's stride */
} SegidLimits;

/* All that shared memory needs to know of a tag's definition. */
typedef struct SegidTerms
{
	SegidLimits limits;
	int node;					 /* for a snowflake tag that has no upstream */
	bool ignores_clock_rollback; /* a snowflake tag goes on while the clock is behind */
	SegidOperation operation;	 /* what all its requests have in common */
} SegidTerms;

typedef enum SegidCarveStatus
{
	SEGID_CARVED,
	SEGID_STALE, /* the caller's generation has ended */
	SEGID_EMPTY,
	SEGID_AT_LIMIT,
	SEGID_CLOCK_WAIT,	  /* for "behind_ms", or for the next millisecond if that is zero */
	SEGID_CLOCK_TOO_LATE, /* behind by "behind_ms", which is too long to wait */
} SegidCarveStatus;

typedef struct SegidCarve
{
	int64 count;	/* at most this many IDs */
	bool block;		/* exactly this many, with no gap */
	bool hold;		/* it is the transaction's first of this source, and holds the horizon back */
	int64 previous; /* the last ID of the caller's slice before this one */

	int64 first;
	int64 last;
	bool noted; /* the entry has a note of this backend's slice, which it must take back */
	int64 behind_ms;
} SegidCarve;

#endif /* SEGID_CARVE_H */
