/*
 * step.c
 *		The step controller, which chooses how many IDs a tag claims at a time.
 *
 * It sizes each segment to last about segid.segment_duration (a "duration") at the rate seen since
 * the previous claim. That size is the "ideal" step. docs/performance.md states the whole rule.
 */
#include "algo/step.h"

#include <math.h>

/* Fewer IDs than this say nothing about a rate, however fast they went. */
#define MIN_SAMPLE_IDS 32

/*
 * A step grows to at most this many times the IDs in its sample.  A restart
 * loses two segments, so after a burst of N IDs it skips at most 8 N.
 */
#define MAX_GAIN 4.0

/*
 * The step stays as it is while it is within these ratios of the ideal. SHRINK_RATIO is below 2,
 * so that a steady rate settles within twice its ideal step. It is above 1.3 / 0.7, so that when
 * the rate wobbles by 30%, a step chosen at the top does not shrink at the bottom.
 */
#define GROW_RATIO 1.5
#define SHRINK_RATIO 1.95

/* A rise stops just short of the ideal, or noise on top of a wobble could make it fall again. */
#define GROW_SHARE 0.95

/* One quiet sample may be a pause in a bulk load, so it only halves the step. */
#define MAX_SHRINK 2.0

/* Durations after a rise during which the step does not fall. */
#define COOL_DOWN 2.0

/* Unless min_step is larger, a segment takes at most 1/ROOM_SHARES of the IDs that are left. */
#define ROOM_SHARES 100

/* The shortest time over which a handful of IDs is shown as a rate. */
#define MIN_DISPLAY_SECONDS 1.0

/* The length assumed for a sample that began and ended within one tick of the clock. */
#define MIN_SAMPLE_SECONDS 1e-6

static void
open_sample(SegidStepState *state, double now, int64_t consumed)
{
	state->sample_start = now;
	state->sample_consumed = consumed;
}

/*
 * The IDs consumed in the open sample. It subtracts as integers, since a double drops the low bits
 * of a large total.
 */
static double
sample_ids(const SegidStepState *state, int64_t consumed)
{
	if (consumed <= state->sample_consumed)
		return 0;
	return (double) ((uint64_t) consumed - (uint64_t) state->sample_consumed);
}

/*
 * Returns the step that demand calls for, before limits. If the open sample has enough IDs or time
 * to give a rate, it is closed and a new one begins; otherwise the step stays.
 */
static double
follow_demand(SegidStepState *state, double duration, double now, int64_t consumed)
{
	double step = (double) state->step;
	double ids = sample_ids(state, consumed);
	double seconds = fmax(now - state->sample_start, MIN_SAMPLE_SECONDS);
	double ideal;

	if (ids < MIN_SAMPLE_IDS && seconds < duration)
		return step;

	state->rate = ids / seconds;
	state->rate_seconds = fmin(seconds, duration);
	open_sample(state, now, consumed);

	ideal = state->rate * duration;
	if (ideal > step * GROW_RATIO)
	{
		state->grown_at = now;
		return fmax(step, fmin(ideal * GROW_SHARE, ids * MAX_GAIN));
	}

	/* Fall only halfway, by ratio: if the rate is wobbling, that step suits its next peak too. */
	if (ideal * SHRINK_RATIO < step && now - state->grown_at >= duration * COOL_DOWN)
		return fmax(sqrt(ideal * step), step / MAX_SHRINK);
	return step;
}

/* Caps a step by max_step and by the room left, and then raises it to min_step. */
static int64_t
apply_limits(double step, const SegidStepLimits *limits)
{
	int64_t ceiling = limits->room / ROOM_SHARES;
	int64_t limited;

	if (ceiling > limits->max_step)
		ceiling = limits->max_step;

	/* Compare before converting: a double out of range has no integer value. */
	limited = step < (double) ceiling ? (int64_t) step : ceiling;
	return limited > limits->min_step ? limited : limits->min_step;
}

int64_t
segid_step_choose(SegidStepState *state, const SegidStepLimits *limits, double now,
				  int64_t consumed)
{
	if (state->step == 0)
	{
		open_sample(state, now, consumed);
		state->step = limits->min_step;
	}
	else
		state->step = apply_limits(follow_demand(state, limits->duration, now, consumed), limits);

	return state->step;
}

double
segid_step_rate(const SegidStepState *state, double now, int64_t consumed)
{
	double ids;
	double seconds;

	if (state->step == 0)
		return 0;

	/* The open sample alone is too short to trust just after a claim. */
	ids = state->rate * state->rate_seconds + sample_ids(state, consumed);
	seconds = state->rate_seconds + fmax(now - state->sample_start, 0);

	return ids / fmax(seconds, ids < MIN_SAMPLE_IDS ? MIN_DISPLAY_SECONDS : MIN_SAMPLE_SECONDS);
}
