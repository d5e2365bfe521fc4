/*
 * lease.c
 *		Taking IDs from a snowflake tag's lease.
 *
 * A snowflake ID starts with a time. The tag's lease is the range of all IDs up to a moment a few
 * seconds ahead, which the worker has stored as the tag's mark. It is a range like any segment: the
 * cursor only moves up within it, and its end is durable. That alone makes IDs unique. The clock
 * only chooses where the cursor moves to.
 */
#include "postgres.h"

#include "shmem/lease.h"

#define RENEW_WITH_MS_LEFT 2000

/* A slice's IDs all carry the time of its first, so it is kept short. */
#define MAX_SLICE 128

/* Where a lease claimed now should end. */
int64
segid_lease_end(const SegidBuffer *buffer, const SegidShape *shape, const SegidLimits *limits)
{
	const SegidLayout *layout = &shape->layout;
	int64 from_ms = Max(segid_shape_clock(shape), segid_flake_time(layout, buffer->cursor));

	return Min(segid_flake_last_of(layout, from_ms + SEGID_LEASE_MS), limits->max_value);
}

/*
 * Decides what to do when the clock is "behind_ms" behind the cursor. Returns SEGID_CARVED if the
 * carve may go ahead.
 */
static SegidCarveStatus
check_clock(const SegidBuffer *buffer, const SegidTerms *terms, int64 behind_ms)
{
	/*
	 * After a restart the cursor is the end of the old lease. Even a correct clock may not have
	 * reached that yet, so allow for the length of a lease.
	 */
	int64 patience_ms = segid_clock_tolerance_ms + (buffer->cursor_issued ? 0 : SEGID_LEASE_MS);

	if (behind_ms == 0)
		return SEGID_CARVED;
	if (behind_ms <= patience_ms)
		return SEGID_CLOCK_WAIT;
	return terms->ignores_clock_rollback ? SEGID_CARVED : SEGID_CLOCK_TOO_LATE;
}

/* Takes up to carve->count consecutive IDs, with the time of the clock if the cursor allows. */
SegidCarveStatus
segid_lease_carve(SegidBuffer *buffer, const SegidShape *shape, const SegidTerms *terms,
				  SegidCarve *carve)
{
	const SegidLayout *layout = &shape->layout;
	int64 max_value = terms->limits.max_value;

	/*
	 * Read the clock only now, under the entry's lock. An earlier reading could be older than
	 * another backend's carve, and would look as if the clock had gone back.
	 */
	int64 clock_ms = segid_shape_clock(shape);
	SegidCarveStatus status;
	SegidFlakeOutcome outcome;
	int64_t first = 0;
	int64 limit;
	int node;

	if (clock_ms > segid_flake_time(layout, max_value))
		return SEGID_AT_LIMIT;
	if (!segid_buffer_is_primed(buffer))
		return SEGID_EMPTY;
	carve->behind_ms = Max(segid_flake_time(layout, buffer->cursor) - clock_ms, 0);
	status = check_clock(buffer, terms, carve->behind_ms);
	if (status != SEGID_CARVED)
		return status;

	node = segid_kind_of(shape)->has_upstream ? buffer->node : terms->node;
	outcome = segid_flake_next(layout, &buffer->tick, buffer->cursor, clock_ms, node, &first);
	carve->behind_ms = 0;
	if (outcome == SEGID_FLAKE_FULL)
		return SEGID_CLOCK_WAIT;
	if (outcome == SEGID_FLAKE_ENDED || first > max_value)
		return SEGID_AT_LIMIT;
	if (first > buffer->current.last)
		return SEGID_EMPTY;
	Assert(first > buffer->cursor);

	/*
	 * If the caller's last ID is over a millisecond old, it draws too slowly for a slice: the later
	 * IDs would carry a stale time.
	 */
	if (segid_flake_time(layout, first) - segid_flake_time(layout, carve->previous) > 1)
		carve->count = 1;
	limit = Min(Min(segid_flake_run_end(layout, first), buffer->current.last), max_value);
	carve->count = Min(Min(carve->count, MAX_SLICE), limit - first + 1);
	carve->first = first;
	carve->last = first + (carve->count - 1);

	segid_flake_issued(layout, &buffer->tick, clock_ms, first);
	buffer->cursor = carve->last;
	buffer->cursor_issued = true;
	return SEGID_CARVED;
}

/* Whether it is time to renew, just after a carve. */
bool
segid_lease_runs_low(const SegidBuffer *buffer, const SegidShape *shape, const SegidLimits *limits)
{
	const SegidLayout *layout = &shape->layout;
	int64 end_ms = segid_flake_time(layout, buffer->current.last);
	int64 cursor_ms = segid_flake_time(layout, buffer->cursor);

	return buffer->current.last < limits->max_value && end_ms - cursor_ms < RENEW_WITH_MS_LEFT;
}
