/*
 * tag_draw.c
 *		Drawing from a tag, with every check, and waiting when it has no IDs.
 */
#include "postgres.h"

#include "backend/errors.h"
#include "backend/tag_draw.h"
#include "backend/wait.h"
#include "store/deadline.h"

/* The clock may be set right at any moment. */
#define CLOCK_POLL_MS 20

static void
wait_for_clock(int64 behind_ms)
{
	static uint32 wait_event = 0;

	if (wait_event == 0)
		wait_event = WaitEventExtensionNew("SegidClock");
	if (behind_ms > 1)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 (long) Min(behind_ms - 1, CLOCK_POLL_MS), wait_event);
		ResetLatch(MyLatch);
		return;
	}

	/* A latch sleeps whole milliseconds, and would sleep through part of the next one. */
	pgstat_report_wait_start(wait_event);
	pg_usleep(1000 - (GetCurrentTimestamp() % 1000 + 1000) % 1000);
	pgstat_report_wait_end();
}

/* Waits for whatever a carve lacked, or raises its error. */
static void
wait_or_raise(SegidTag *tag, SegidCarveStatus status, const SegidCarve *carve, SegidWait *wait)
{
	switch (status)
	{
		case SEGID_CARVED:
		case SEGID_STALE:
			break;
		case SEGID_EMPTY:
			if (wait->waiter.obstacle != SEGID_NO_OBSTACLE)
				segid_report_obstacle(tag->name, &tag->definition, wait->waiter.obstacle);
			segid_wait_for_answer(tag, wait);
			break;
		case SEGID_AT_LIMIT:
			segid_report_exhausted(tag, carve);
			break;
		case SEGID_CLOCK_TOO_LATE:
			segid_report_clock(tag, carve->behind_ms);
			break;
		case SEGID_CLOCK_WAIT:
			/* The clock has its own bound, so this time is not charged to segid.claim_timeout. */
			segid_wait_end(wait);
			wait_for_clock(carve->behind_ms);
			segid_deadline_begin();
			break;
	}
}

/* Carves from a tag that was just refreshed and checked, or raises an error. The tag may have been read again on return. */
static void
supply(SegidTag *tag, SegidCarve *carve)
{
	SegidWait wait = {0};
	SegidCarveStatus status;

	while ((status = segid_draw(&tag->handle, &tag->terms, carve, &wait.waiter)) != SEGID_CARVED)
	{
		wait_or_raise(tag, status, carve, &wait);
		CHECK_FOR_INTERRUPTS();
		segid_tag_refresh(tag);
		segid_tag_check_draw(tag);
		if (carve->block)
			segid_check_contiguous(tag);
	}
	segid_wait_end(&wait);
}

/* The next ID, for a caller whom the fast path has turned away. */
int64
segid_tag_draw(SegidTag *tag)
{
	const SegidDefinition *definition = &tag->definition;
	SegidSlice *slice = &tag->slice;
	SegidCarve carve;

	segid_check_writable("segid_next()");
	segid_slice_suspend(slice);
	segid_tag_refresh(tag);
	segid_tag_check_draw(tag);
	if (segid_slice_resume(slice, &tag->handle))
		return segid_slice_step(slice);

	carve = segid_slice_renew(slice, definition->cache != SEGID_CACHE_NONE);
	supply(tag, &carve);
	return segid_slice_fill(slice, &tag->handle, &carve, definition->shape.nodes,
							definition->cache == SEGID_CACHE_BACKEND && !tag->is_private);
}

/* Returns the first ID of a block. */
int64
segid_tag_reserve(SegidTag *tag, int64 count)
{
	SegidCarve carve = {.count = count, .block = true};

	segid_check_writable("segid_reserve()");
	segid_tag_refresh(tag);
	segid_tag_check_user(tag);
	segid_check_contiguous(tag);
	segid_tag_check_draw(tag);

	/* So that this connection's later IDs are above the block. */
	segid_slice_close(&tag->slice);
	supply(tag, &carve);
	segid_warn_of_leap(tag->name, &tag->definition, carve.first - 1, carve.last);
	return carve.first;
}
