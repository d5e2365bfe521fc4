/*
 * supply.c
 *		Getting IDs out of a tag's entry, and waiting for the worker when it has none.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "backend/errors.h"
#include "backend/supply.h"
#include "backend/wait.h"
#include "shmem/lease.h"
#include "shmem/request.h"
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
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, (long) Min(behind_ms - 1, CLOCK_POLL_MS), wait_event);
		ResetLatch(MyLatch);
		return;
	}

	/* A latch sleeps whole milliseconds, and would sleep through part of the next one. */
	pgstat_report_wait_start(wait_event);
	pg_usleep(1000 - (GetCurrentTimestamp() % 1000 + 1000) % 1000);
	pgstat_report_wait_end();
}

/* Under the entry's lock. */
static SegidCarveStatus
carve_locked(SegidTag *tag, SegidCarve *carve)
{
	SegidEntry *entry = tag->handle.entry;
	const SegidDefinition *definition = &tag->definition;
	SegidCarveStatus status;

	if (!segid_handle_is_current(&tag->handle))
		return SEGID_STALE;
	if (segid_kind_of(&definition->shape)->uses_clock)
		status = segid_lease_carve(entry, definition, definition->shape.layout.node_bits > 0 ? tag->node : 0, carve);
	else
		status = segid_buffer_carve(entry, definition, tag->node, carve);
	if (status == SEGID_CARVED)
	{
		entry->stats.consumed += carve->count;
		entry->stats.issued += carve->block ? carve->count : 1;
	}
	return status;
}

/* Called with the entry's lock, which it releases. */
static void
await_claim(SegidTag *tag, const SegidCarve *carve, SegidWait *wait)
{
	SegidEntry *entry = tag->handle.entry;
	SegidMailbox *mailbox = &entry->mailboxes[SEGID_CLAIM_MAILBOX];
	double now = segid_seconds();
	bool may_post = segid_wait_watch(wait, &tag->handle, mailbox, now);
	SegidObstacle obstacle = mailbox->answered > wait->after ? mailbox->obstacle : SEGID_NO_OBSTACLE;
	bool pending;

	/* An authority that cannot give someone else's block may still have enough for this call. */
	if (obstacle == SEGID_UPSTREAM_EXHAUSTED && mailbox->block > (carve->block ? carve->count : 1))
		obstacle = SEGID_NO_OBSTACLE;

	/* Other callers that wait for a block say so again when they next look. */
	if (obstacle != SEGID_NO_OBSTACLE)
		entry->buffer.wanted = 0;
	else if (may_post)
		segid_request_claim(entry, &tag->definition, &tag->operation, now);
	pending = mailbox->pending;
	LWLockRelease(&entry->lock);

	if (obstacle != SEGID_NO_OBSTACLE)
		segid_report_obstacle(tag->name, obstacle);
	segid_wait_for_answer(tag, wait, SEGID_CLAIM_MAILBOX, pending, now);
}

/*
 * Carves from a tag that was just refreshed and checked, or raises an error. The tag may have been
 * read again on return. The first ID, or the whole of a block, counts as issued.
 */
void
segid_supply(SegidTag *tag, SegidCarve *carve)
{
	SegidWait wait = {0};
	bool deliver = false;

	for (;;)
	{
		SegidEntry *entry = tag->handle.entry;
		SegidCarveStatus status;

		LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
		status = carve_locked(tag, carve);
		if (status == SEGID_CARVED && carve->running_low && !tag->is_private)
			deliver = segid_request_prefetch(entry, &tag->definition, &tag->operation);
		if (status == SEGID_EMPTY)
			await_claim(tag, carve, &wait);
		else
			LWLockRelease(&entry->lock);

		if (status == SEGID_CARVED)
			break;
		if (status == SEGID_EXHAUSTED)
			segid_report_exhausted(tag, carve);
		if (status == SEGID_CLOCK_BEHIND)
			segid_report_clock(tag, carve->behind_ms);
		if (status == SEGID_CLOCK_WAIT)
		{
			/* The clock has its own bound, so this time is not charged to segid.claim_timeout. */
			segid_wait_end(&wait);
			wait_for_clock(carve->behind_ms);
			segid_deadline_begin();
		}

		CHECK_FOR_INTERRUPTS();
		segid_tag_refresh(tag);
		segid_tag_check_draw(tag);
		if (carve->block)
			segid_check_contiguous(tag);
	}

	if (deliver)
		segid_request_deliver(tag->handle.entry);
	segid_wait_end(&wait);
}
