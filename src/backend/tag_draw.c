/*
 * tag_draw.c
 *		The slow path of a draw from a tag: the checks, the carve, and any wait.
 *
 * segid_tag_draw runs when the backend's slice, its own run of IDs, cannot be used as it is. It
 * brings the tag up to date, checks that the user may draw, and carves a new slice from the buffer
 * in shared memory. If the buffer is empty it waits for the worker to claim more, for at most
 * segid.claim_timeout. A snowflake tag may have to wait for the clock instead.
 */
#include "postgres.h"

#include "backend/errors.h"
#include "backend/private_tag.h"
#include "backend/tag_draw.h"
#include "backend/wait.h"
#include "shmem/activity.h"
#include "shmem/area.h"
#include "shmem/launcher.h"
#include "store/deadline.h"
#include "store/leap.h"

/* How often a wait for the clock looks again, since the clock may be corrected at any moment. */
#define CLOCK_POLL_MS 20

/* Ends a wait for the worker, if one was started. */
void
segid_wait_end(SegidWait *wait)
{
	if (wait->started != 0)
		segid_request_end_wait(&wait->waiter, segid_seconds() - wait->started, false);
	wait->started = 0;
}

/* Raises the error for segid.claim_timeout, with the worker's last failure if there is one. */
static void
time_out(const SegidTag *tag, const SegidWait *wait, double now)
{
	bool is_claim = wait->waiter.mailbox_id == SEGID_CLAIM_MAILBOX;
	const char *task = is_claim ? "claim a segment for" : "write the mark of";
	SegidFailure failure;

	segid_request_end_wait(&wait->waiter, now - wait->started, true);
	segid_report_timeout(psprintf("%s tag \"%s\"", task, tag->name),
						 NameStr(tag->definition.upstream),
						 segid_request_failure(&wait->waiter, &failure) ? &failure : NULL);
}

/*
 * Delivers the waiter's request to the worker, and sleeps until it is worth looking again. The
 * caller loops until it has its answer. Raises an error when time is up, or if the worker cannot
 * answer. The worker cannot see a tag that this transaction created, so that one is served here.
 */
void
segid_wait_for_answer(SegidTag *tag, SegidWait *wait)
{
	const SegidWaiter *waiter = &wait->waiter;
	double now = segid_seconds();
	double until;
	long pause_ms;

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

	/* After a failed request nothing will wake us, so sleep only until it may be posted again. */
	until = wait->deadline;
	if (!waiter->pending && waiter->retry_at > now)
		until = Min(waiter->retry_at, until);
	pause_ms = Min((long) ((until - now) * 1000) + 1, segid_wait_poll_ms(now - wait->started));
	segid_request_sleep(waiter, pause_ms, segid_wait_event());
}

/* Sleeps for a while on behalf of a tag whose next ID is ahead of the clock. */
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

/*
 * Waits until a tag's line has risen enough for the carve. The line lets a tag that has just leapt
 * issue only so many IDs a second (see algo/line.c). Fails at once if that would take too long.
 */
static void
wait_for_line(SegidTag *tag, const SegidCarve *carve, SegidWait *wait)
{
	const SegidDefinition *definition = &tag->definition;
	int64 needed = carve->block ? carve->count : 1;
	double deadline = wait->deadline != 0 ? wait->deadline : segid_deadline();
	SegidEntryView view;
	SegidMark mark;
	SegidLine line;
	int64 ready_ms;

	segid_wait_end(wait);
	*wait = (SegidWait){.deadline = deadline};
	if (!segid_mark_read(tag->name, &mark))
		return;
	line = segid_mark_line(&mark, &definition->shape, definition->max_value);

	/* A private tag's claims are not in its mark yet. */
	if (segid_activity_entry(segid_private_entry(tag->name), NULL, &view))
		mark.max_id = Max(mark.max_id, view.highest);
	ready_ms = segid_line_reaches(&line, mark.max_id + Min(needed, PG_INT64_MAX - mark.max_id));
	do
	{
		int64 left_ms = Max(ready_ms - segid_line_now(), 1);

		if (segid_seconds() + (double) left_ms / 1000 > deadline)
			segid_report_line(tag, needed, line.rate, ready_ms);
		wait_for_clock(left_ms);
		CHECK_FOR_INTERRUPTS();
	} while (segid_line_now() < ready_ms);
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
			if (wait->waiter.obstacle == SEGID_AT_LINE)
				wait_for_line(tag, carve, wait);
			else if (wait->waiter.obstacle != SEGID_NO_OBSTACLE)
				segid_report_obstacle(tag->name, &tag->definition, wait->waiter.obstacle);
			else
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

/*
 * Carves from a tag that was just refreshed and checked, waiting as needed, or raises an error. The
 * tag may change during a wait, so it is refreshed and checked again after each.
 */
static void
carve_or_wait(SegidTag *tag, SegidCarve *carve)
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

/* Returns a tag's next ID, and leaves its slice ready for the fast path. */
int64
segid_tag_draw(SegidTag *tag)
{
	const SegidDefinition *definition = &tag->definition;
	SegidSlice *slice = &tag->slice;
	SegidCarve carve;

	segid_check_process_may_draw();
	segid_slice_suspend(slice);
	segid_tag_refresh(tag);
	segid_tag_check_draw(tag);
	if (segid_slice_resume(slice, &tag->handle))
		return segid_slice_step(slice);

	carve = segid_slice_renew(slice, definition->cache != SEGID_CACHE_NONE);
	carve_or_wait(tag, &carve);
	return segid_slice_fill(slice, &tag->handle, &carve, definition->shape.nodes,
							definition->cache == SEGID_CACHE_BACKEND && !tag->is_private);
}

/* Takes "count" consecutive IDs, and returns the first. */
int64
segid_tag_reserve(SegidTag *tag, int64 count)
{
	SegidCarve carve = {.count = count, .block = true};

	segid_check_writable("segid_reserve()");
	segid_tag_refresh(tag);
	segid_tag_check_reserver(tag);
	segid_check_contiguous(tag);
	segid_tag_check_draw(tag);

	/* Close the slice, so that this connection's later IDs are above the block. */
	segid_slice_close(&tag->slice);
	carve_or_wait(tag, &carve);
	segid_warn_of_large_jump(tag->name, &tag->definition, carve.first - 1, carve.last);
	return carve.first;
}
