/*
 * request.c
 *		A backend's side of a request: posting it, and waiting for the answer.
 *
 * The request in the entry is the truth, and stays pending until it is answered or cancelled. The
 * queue only tells the worker where to look, and backends deliver again on a timer. So a worker
 * can die at any point without cleaning up.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/launcher.h"
#include "shmem/layout.h"
#include "shmem/lease.h"

#define REMIND_SECONDS 0.05

void
segid_request_post(SegidEntry *entry, SegidMailbox *mailbox, const SegidOperation *operation,
				   double now)
{
	Assert(!mailbox->pending);
	mailbox->number = ++entry->last_request;
	mailbox->pending = true;
	mailbox->timed_out = false;
	mailbox->operation = *operation;
	mailbox->posted_at = now;
	mailbox->retry_at = now + REMIND_SECONDS;
}

/* How many IDs to claim. It also keeps the tag's rate. */
static int64
choose_step(SegidEntry *entry, const SegidMailbox *mailbox, const SegidLimits *limits, double now)
{
	SegidStepLimits step_limits = {
		.min_step = limits->min_step,
		.max_step = limits->max_step,
		.room = Max(limits->max_value - Max(entry->buffer.highest, limits->start - 1), 0) /
				entry->tag.shape.nodes,
		.duration = segid_segment_duration_ms / 1000.0,
	};
	int64 step = entry->step.step;

	/* A tag that is starved of IDs consumes none, which says nothing about its demand. */
	if (mailbox->failures == 0 || step < limits->min_step || step > limits->max_step)
		step = segid_step_choose(&entry->step, &step_limits, now, entry->consumed);
	return step;
}

static void
post_claim(SegidEntry *entry, SegidMailbox *mailbox, const SegidTerms *terms, double now)
{
	SegidBuffer *buffer = &entry->buffer;
	SegidOperation operation = terms->operation;
	int64 step = choose_step(entry, mailbox, &terms->limits, now);

	operation.action = SEGID_CLAIM;
	operation.block = buffer->wanted;
	if (segid_buffer_is_lease(buffer))
		operation.amount = segid_lease_end(buffer, &entry->tag.shape, &terms->limits);
	else
		operation.amount = Min(step + buffer->wanted, SEGID_MAX_STEP) * buffer->stride;
	buffer->wanted = 0;
	segid_request_post(entry, mailbox, &operation, now);
}

/* Asks for a claim that nobody waits for yet. Returns whether to deliver it. */
bool
segid_request_prefetch(SegidEntry *entry, const SegidTerms *terms)
{
	SegidClaimState *details = segid_claim_state_ensure(entry);
	SegidMailbox *mailbox = details != NULL ? &details->mailboxes[SEGID_CLAIM_MAILBOX] : NULL;
	double now = segid_seconds();

	if (mailbox == NULL || now < mailbox->retry_at)
		return false;
	if (mailbox->pending)
		mailbox->retry_at = now + REMIND_SECONDS;
	else
		post_claim(entry, mailbox, terms, now);
	return true;
}

/* Starts a waiter's look at a mailbox. Null if there is no memory for one just now. */
static SegidMailbox *
look(SegidEntry *entry, SegidMailboxId mailbox_id, SegidWaiter *waiter)
{
	SegidClaimState *details = segid_claim_state_ensure(entry);

	if (waiter->entry != entry || waiter->incarnation != entry->incarnation)
		*waiter = (SegidWaiter){entry, entry->incarnation, mailbox_id, entry->last_request};
	waiter->pending = false;
	waiter->retry_at = 0;
	waiter->obstacle = SEGID_NO_OBSTACLE;
	return details != NULL ? &details->mailboxes[mailbox_id] : NULL;
}

/* A new caller does not sit out the pause after someone else's failure: the fault may be mended. */
static bool
may_post(const SegidWaiter *waiter, const SegidMailbox *mailbox, double now)
{
	return !mailbox->pending && (mailbox->answered <= waiter->after || now >= mailbox->retry_at);
}

/* For a caller that needs so many IDs in one piece, and found too few. Posts a claim unless one was refused. */
void
segid_request_await_claim(SegidEntry *entry, const SegidTerms *terms, int64 needed,
						  SegidWaiter *waiter)
{
	SegidMailbox *mailbox = look(entry, SEGID_CLAIM_MAILBOX, waiter);
	double now = segid_seconds();

	if (mailbox == NULL)
		return;

	/* An authority that cannot give someone else's block may still have enough for this call. */
	if (mailbox->answered > waiter->after &&
		!(mailbox->obstacle == SEGID_UPSTREAM_EXHAUSTED && mailbox->block > needed))
		waiter->obstacle = mailbox->obstacle;

	/* Other callers that wait for a block say so again when they next look. */
	if (waiter->obstacle != SEGID_NO_OBSTACLE)
		entry->buffer.wanted = 0;
	else if (may_post(waiter, mailbox, now))
		post_claim(entry, mailbox, terms, now);
	waiter->pending = mailbox->pending;
	waiter->retry_at = mailbox->retry_at;
}

/*
 * Returns whether the waiter's command has been answered, and posts it if need be. Commands can be
 * repeated safely, so one whose answer was overwritten is simply posted again.
 */
bool
segid_request_command(const SegidHandle *handle, const SegidOperation *operation,
					  SegidWaiter *waiter)
{
	SegidEntry *entry = handle->entry;
	double now = segid_seconds();
	SegidMailbox *mailbox = NULL;
	bool answered = false;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	if (entry->incarnation == handle->incarnation)
		mailbox = look(entry, SEGID_COMMAND_MAILBOX, waiter);
	else
		*waiter = (SegidWaiter){entry, handle->incarnation, SEGID_COMMAND_MAILBOX};
	if (mailbox != NULL)
	{
		answered =
			waiter->posted != 0 && mailbox->answered == waiter->posted && mailbox->failures == 0;
		if (answered)
		{
			waiter->obstacle = mailbox->obstacle;
			waiter->mark = mailbox->mark;
		}
		else if (may_post(waiter, mailbox, now))
		{
			segid_request_post(entry, mailbox, operation, now);
			waiter->posted = mailbox->number;
		}
		waiter->pending = mailbox->pending;
		waiter->retry_at = mailbox->retry_at;
	}
	LWLockRelease(&entry->lock);
	return answered;
}

/* The details of a waiter's entry, which the caller has locked, or null if they are gone. */
static SegidClaimState *
watched_details(const SegidWaiter *waiter)
{
	return waiter->entry->incarnation == waiter->incarnation ? segid_claim_state(waiter->entry)
															 : NULL;
}

/* Cancels the command of a caller that has met an error. */
void
segid_request_withdraw(const SegidWaiter *waiter)
{
	SegidClaimState *details;

	/* An error while the lock was held has not released it yet. */
	if (waiter->posted == 0 || LWLockHeldByMe(&waiter->entry->lock))
		return;
	LWLockAcquire(&waiter->entry->lock, LW_EXCLUSIVE);
	details = watched_details(waiter);
	if (details != NULL && details->mailboxes[SEGID_COMMAND_MAILBOX].number == waiter->posted)
		details->mailboxes[SEGID_COMMAND_MAILBOX].pending = false;
	LWLockRelease(&waiter->entry->lock);
}

/* Points this database's worker to an entry, and starts the worker if need be. */
void
segid_request_deliver(SegidEntry *entry, bool awaited)
{
	SegidRoot *root = segid_root();

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	if (!OidIsValid(entry->queued_for))
	{
		entry->next_queued = root->queue;
		entry->awaited = false;
		root->queue = entry->self;
	}
	entry->queued_for = MyDatabaseId;
	entry->awaited |= awaited;
	LWLockRelease(&root->lock);
	segid_launcher_wake(awaited);
}

/* Sleeps until a request ends. The first call only joins the sleepers, so no answer is missed in between. */
void
segid_request_sleep(const SegidWaiter *waiter, long milliseconds, uint32 wait_event)
{
	(void) ConditionVariableTimedSleep(&waiter->entry->answered, milliseconds, wait_event);
}

/* Stops sleeping, and counts a wait for a claim. */
void
segid_request_end_wait(const SegidWaiter *waiter, double seconds, bool timed_out)
{
	SegidClaimState *details;

	ConditionVariableCancelSleep();
	if (waiter->mailbox_id != SEGID_CLAIM_MAILBOX)
		return;
	LWLockAcquire(&waiter->entry->lock, LW_EXCLUSIVE);
	details = watched_details(waiter);
	if (details != NULL)
	{
		details->counts.waits++;
		details->counts.wait_seconds += seconds;
		details->counts.timeouts += timed_out;
		details->mailboxes[SEGID_CLAIM_MAILBOX].timed_out |= timed_out;
	}
	LWLockRelease(&waiter->entry->lock);
}

/* Copies out why the last request in the waiter's mailbox failed. False if it did not. */
bool
segid_request_failure(const SegidWaiter *waiter, SegidFailure *failure)
{
	const SegidClaimState *details;
	bool failed;

	LWLockAcquire(&waiter->entry->lock, LW_SHARED);
	details = watched_details(waiter);
	failed = details != NULL && details->mailboxes[waiter->mailbox_id].failures > 0 &&
			 DsaPointerIsValid(details->failure);
	if (failed)
		*failure = *(SegidFailure *) segid_at(details->failure);
	LWLockRelease(&waiter->entry->lock);
	return failed;
}
