/*
 * wait.c
 *		Waiting for the answer to a request, for a bounded time.
 */
#include "postgres.h"

#include "backend/errors.h"
#include "backend/private_tag.h"
#include "backend/wait.h"
#include "shmem/request.h"
#include "store/deadline.h"

/* How often a waiter reminds the worker, or tries to start it. */
#define POLL_MS 20

/* Looks at a lane, under the entry's lock. Returns whether this call may post to it now. */
bool
segid_wait_watch(SegidWait *wait, const SegidHandle *handle, const SegidMailbox *mailbox, double now)
{
	if (wait->handle.entry != handle->entry || wait->handle.incarnation != handle->incarnation)
	{
		wait->handle = *handle;
		wait->after = mailbox->number;
	}

	/* A new caller does not sit out the pause after someone else's failure: the fault may be mended. */
	return !mailbox->pending && (mailbox->answered <= wait->after || now >= mailbox->retry_at);
}

static void
count_wait(const SegidWait *wait, bool timed_out)
{
	SegidEntry *entry = wait->handle.entry;
	double seconds = segid_seconds() - wait->started;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	if (entry->incarnation == wait->handle.incarnation)
	{
		entry->stats.waits++;
		entry->stats.wait_seconds += seconds;
		entry->stats.timeouts += timed_out;
	}
	LWLockRelease(&entry->lock);
}

void
segid_wait_end(SegidWait *wait)
{
	if (wait->started == 0)
		return;
	ConditionVariableCancelSleep();
	count_wait(wait, false);
	wait->started = 0;
}

static void
time_out(const SegidTag *tag, const SegidWait *wait, SegidMailboxId mailbox_id)
{
	SegidEntry *entry = wait->handle.entry;
	SegidFailure failure;
	bool failed;

	if (mailbox_id == SEGID_CLAIM_MAILBOX)
		count_wait(wait, true);
	LWLockAcquire(&entry->lock, LW_SHARED);
	failed = entry->mailboxes[mailbox_id].failures > 0 && entry->incarnation == wait->handle.incarnation;
	if (failed)
		failure = *(SegidFailure *) dsa_get_address(segid_area(), entry->failure);
	LWLockRelease(&entry->lock);
	segid_report_timeout(tag, mailbox_id, failed ? &failure : NULL);
}

/* Has the lane's request served, and returns when it is worth looking again. */
void
segid_wait_for_answer(SegidTag *tag, SegidWait *wait, SegidMailboxId mailbox_id, bool pending, double now)
{
	static uint32 wait_event = 0;
	SegidEntry *entry = tag->handle.entry;
	double left_ms;

	if (tag->is_private)
	{
		segid_private_serve(entry);
		return;
	}
	if (wait->started == 0)
	{
		wait->started = now;
		wait->deadline = segid_deadline();
		segid_check_not_blocking_worker(tag);
	}
	if (pending)
		segid_request_deliver(entry);

	left_ms = (wait->deadline - now) * 1000;
	if (left_ms <= 0)
		time_out(tag, wait, mailbox_id);
	if (wait_event == 0)
		wait_event = WaitEventExtensionNew("SegidClaim");

	/* The first call only joins the list of sleepers, so no answer is missed in between. */
	(void) ConditionVariableTimedSleep(&entry->answered, (long) Min(left_ms + 1, POLL_MS), wait_event);
}
