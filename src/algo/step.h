/*
 * step.h
 *		The step controller: how many IDs to claim, and when.
 *
 * It reads no clock and takes no lock; the caller guards the state.
 */
#ifndef SEGID_STEP_H
#define SEGID_STEP_H

#include <stdbool.h>
#include <stdint.h>

/* The next segment is requested, at the latest, when the IDs left would last this many claims. */
#define SEGID_STEP_CLAIM_MARGIN 2.0

/*
 * All zeroes is the cold state.  A "sample" is the consumption between two
 * claims; one is always open, and the last closed one gave the rate.
 */
typedef struct SegidStepState
{
	int64_t step;			 /* last chosen; 0 when cold */
	int64_t sample_consumed; /* the running total when the open sample began */
	double sample_start;	 /* when it began */
	double rate;			 /* IDs a second in the last closed sample */
	double rate_seconds;	 /* that sample's weight in segid_step_rate() */
	double grown_at;		 /* when demand last raised the step */
} SegidStepState;

typedef struct SegidStepLimits
{
	int64_t min_step; /* 1..1e9; wins over max_step and room */
	int64_t max_step; /* 1..1e9 */
	int64_t room;	  /* IDs left below max_value, up to INT64_MAX */
	double duration;  /* seconds a segment should last */
} SegidStepLimits;

/*
 * The size of the segment to claim.  Call it once when a claim is requested,
 * and not again for retries.  now is in monotonic seconds; consumed is the
 * running total of IDs taken from the buffer, which falls when unused IDs are
 * given back.  Limits may change between calls.
 *
 * The result is never below min_step, so it can exceed room: the claim itself
 * must stop at max_value.
 *
 * A burst of N IDs leaves at most 8 N and two min_steps unused, provided that
 * a slice asks for at most twice what the one before it was granted.
 */
extern int64_t segid_step_choose(SegidStepState *state, const SegidStepLimits *limits, double now,
								 int64_t consumed);

/* The recent rate in IDs a second, for display.  Falls toward 0 while the tag is idle. */
extern double segid_step_rate(const SegidStepState *state, double now, int64_t consumed);

/*
 * Whether to request the next segment, given the size of the current one and
 * what is left of it.  claim_seconds is the claims' 99th-percentile duration,
 * or 0 if unknown.  Always true when nothing is left.
 */
static inline bool
segid_step_wants_next(const SegidStepState *state, int64_t size, int64_t left, double prefetch_at,
					  double claim_seconds)
{
	return left <= 0 ||
		   (double) (size - left) >= prefetch_at * (double) size ||
		   (double) left <= SEGID_STEP_CLAIM_MARGIN * claim_seconds * state->rate;
}

#endif /* SEGID_STEP_H */
