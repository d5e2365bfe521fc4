/*
 * carve.h
 *		What a backend asks of a buffer, and what it gets.
 *
 * To carve is to take a run of IDs from a source's buffer in shared memory. The run becomes the
 * backend's slice, from which it draws with no lock, or is returned whole by segid_reserve.
 */
#ifndef SEGID_CARVE_H
#define SEGID_CARVE_H

#include "store/operation.h"

/* Which IDs a source may issue, and how many one claim may take (its step). */
typedef struct SegidLimits
{
	int64 start;
	int64 max_value;
	int64 min_step;
	int64 max_step;
	int64 residue; /* the remainder of each ID when divided by the buffer's stride */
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
	SEGID_STALE,		  /* the entry has changed, so the caller must attach to it again */
	SEGID_EMPTY,		  /* a claim is needed */
	SEGID_AT_LIMIT,		  /* the IDs would pass max_value */
	SEGID_CLOCK_WAIT,	  /* wait "behind_ms", or for the next millisecond if that is zero */
	SEGID_CLOCK_TOO_LATE, /* the clock is "behind_ms" behind, which is too long to wait */
} SegidCarveStatus;

typedef struct SegidCarve
{
	/* What the caller asks for. A carve lowers "count" to the number that it took. */
	int64 count;		  /* at most this many IDs */
	bool block;			  /* exactly this many, with no gap */
	bool register_writer; /* it is the transaction's first carve from this source */
	int64 previous;		  /* the last ID of the caller's slice before this one */

	/* What it gets. */
	int64 first;
	int64 last;
	bool recorded; /* the entry has a record of the slice, which the backend must remove */
	int64 behind_ms;
} SegidCarve;

#endif /* SEGID_CARVE_H */
