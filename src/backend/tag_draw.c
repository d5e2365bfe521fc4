/*
 * tag_draw.c
 *		Drawing from a tag, with every check, and waiting when it has no IDs.
 */
#include "postgres.h"

#include "backend/errors.h"
#include "backend/private_tag.h"
#include "backend/tag_draw.h"
#include "backend/wait.h"
#include "shmem/area.h"
#include "shmem/launcher.h"
#include "store/deadline.h"

/* The clock may be set right at any moment. */
#define CLOCK_POLL_MS 20

void
segid_wait_end(SegidWait *wait)
{
	if (wait->started != 0)
		segid_request_end_wait(&wait->waiter, segid_seconds() - wait->started, false);
	wait->started = 0;
}

static void
time_out(const SegidTag *tag, const SegidWait *wait, double now)
{
	SegidFailure failure;

	segid_request_end_wait(&wait->waiter, now - wait->started, true);
	segid_report_timeout(psprintf("%s tag \"%s\"",
								  wait->waiter.mailbox_id == SEGID_CLAIM_MAILBOX
									  ? "claim a segment for"
									  : "write the mark of",
								  tag->name),
						 NameStr(tag->definition.upstream),
						 segid_request_failure(&wait->waiter, &failure) ? &failure : NULL);
}

/* Has the request that the waiter has just looked at served, and returns when it is worth looking again. */
void
segid_wait_for_answer(SegidTag *tag, SegidWait *wait)
{
	const SegidWaiter *waiter = &wait->waiter;
	double now = segid_seconds();
	double until;

	if (tag->is_private)
	{
		segid_private_serve(tag->name);
		return;
	}
	if (wait->started == 0)
	{
		*wait = (SegidWait){*waiter, now, segid_deadline(), segid_launcher_refusals()};
		segid_check_worker_can_run();
		segid_check_not_blocking_worker(tag);
	}
	if (segid_launcher_refusals() != wait->refusals)
		segid_report_other_release();
	if (waiter->pending)
		segid_request_deliver(waiter->entry, true);
	if (now >= wait->deadline)
		time_out(tag, wait, now);

	until = !waiter->pending && waiter->retry_at > now ? Min(waiter->retry_at, wait->deadline)
													   : wait->deadline;
	segid_request_sleep(waiter,
						Min((long) ((until - now) * 1000) + 1,
							segid_wait_poll_ms(now - wait->started)),
						segid_wait_event());
}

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
