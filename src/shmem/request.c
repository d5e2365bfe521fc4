/*
 * request.c
 *		A backend's side of a request to the worker: posting it, and waiting for the answer.
 *
 * To post a request is to write it into one of the entry's two mailboxes, where it stays pending
 * until it is answered or cancelled. To deliver it is to put the entry in the root's queue and wake
 * the worker. The queue only tells the worker where to look, and backends deliver again on a timer.
 * So a worker can die at any point without cleaning up. answer.c has the worker's side.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/launcher.h"
#include "shmem/layout.h"
#include "shmem/lease.h"

/* Draws deliver a pending prefetch again this often, in case the worker has died. */
#define REMIND_SECONDS 0.05

/* Writes a new request into a mailbox that has none pending. The caller holds the entry's lock. */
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

/* Chooses how many IDs to claim, and updates the estimate of the tag's rate. */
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

	/*
	 * After a failed claim, keep the step if it is within the limits. The tag may have had no IDs
	 * to issue, and its low rate would be mistaken for low demand.
	 */
	if (mailbox->failures == 0 || step < limits->min_step || step > limits->max_step)
		step = segid_step_choose(&entry->step, &step_limits, now, entry->consumed);
	return step;
}

/* Posts a claim for the next segment, plus any block that a caller waits for, or for a lease. */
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

/*
 * Posts a claim ahead of need, unless one is pending or it is too soon after a failure. Returns
 * whether the caller should deliver it, once it has released the entry's lock.
 */
bool
segid_request_prefetch(SegidEntry *entry, const SegidTerms *terms)
{
	SegidClaimState *state = segid_claim_state_ensure(entry);
	SegidMailbox *mailbox = state != NULL ? &state->mailboxes[SEGID_CLAIM_MAILBOX] : NULL;
	double now = segid_seconds();

	if (mailbox == NULL || now < mailbox->retry_at)
		return false;
	if (mailbox->pending)
		mailbox->retry_at = now + REMIND_SECONDS;
	else
		post_claim(entry, mailbox, terms, now);
	return true;
}

/*
 * Points a waiter at one of an entry's mailboxes, and clears what it saw last time. Returns the
 * mailbox, or null if there is no memory for one just now.
 */
static SegidMailbox *
watch_mailbox(SegidEntry *entry, SegidMailboxId mailbox_id, SegidWaiter *waiter)
{
	SegidClaimState *state = segid_claim_state_ensure(entry);

	if (waiter->entry != entry || waiter->incarnation != entry->incarnation)
		*waiter = (SegidWaiter){entry, entry->incarnation, mailbox_id, entry->last_request};
	waiter->pending = false;
	waiter->retry_at = 0;
	waiter->obstacle = SEGID_NO_OBSTACLE;
	return state != NULL ? &state->mailboxes[mailbox_id] : NULL;
}

/*
 * Whether a waiter may post now. It pauses only after the failure of a request that was posted
 * during its own call. A new caller tries at once, since the fault may have been mended.
 */
static bool
may_post(const SegidWaiter *waiter, const SegidMailbox *mailbox, double now)
{
	return !mailbox->pending && (mailbox->answered <= waiter->after || now >= mailbox->retry_at);
}

/*
 * Called when the buffer lacks the "needed" IDs. Posts a claim unless one is pending. If the worker
 * has refused a claim that was posted during this call, sets waiter->obstacle instead.
 */
void
segid_request_await_claim(SegidEntry *entry, const SegidTerms *terms, int64 needed,
						  SegidWaiter *waiter)
{
	SegidMailbox *mailbox = watch_mailbox(entry, SEGID_CLAIM_MAILBOX, waiter);
	double now = segid_seconds();

	if (mailbox == NULL)
		return;

	/* There may be enough for this call, though there was not for someone else's block. */
	if (mailbox->answered > waiter->after &&
		!(segid_block_was_too_large(mailbox->obstacle, mailbox->block) && mailbox->block > needed))
		waiter->obstacle = mailbox->obstacle;

	/* If this call fails, forget the wanted block. Other callers that need one will ask again. */
	if (waiter->obstacle != SEGID_NO_OBSTACLE)
		entry->buffer.wanted = 0;
	else if (may_post(waiter, mailbox, now))
		post_claim(entry, mailbox, terms, now);
	waiter->pending = mailbox->pending;
	waiter->retry_at = mailbox->retry_at;
}

/*
 * Posts a command, such as an advance or a freeze, if need be, and returns whether it has been
 * answered. Commands can be repeated safely, so one whose answer was overwritten by another
 * caller's is simply posted again.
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
		mailbox = watch_mailbox(entry, SEGID_COMMAND_MAILBOX, waiter);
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

/*
 * Returns the claim state of a waiter's entry, which the caller has locked, or null if it is gone.
 */
static SegidClaimState *
watched_claim_state(const SegidWaiter *waiter)
{
	if (waiter->entry->incarnation != waiter->incarnation)
		return NULL;
	return segid_claim_state(waiter->entry);
}

/* Cancels the command of a caller that has met an error. */
void
segid_request_withdraw(const SegidWaiter *waiter)
{
	SegidClaimState *state;

	/* If the error was raised under the entry's lock, taking that again would hang. */
	if (waiter->posted == 0 || LWLockHeldByMe(&waiter->entry->lock))
		return;
	LWLockAcquire(&waiter->entry->lock, LW_EXCLUSIVE);
	state = watched_claim_state(waiter);
	if (state != NULL && state->mailboxes[SEGID_COMMAND_MAILBOX].number == waiter->posted)
		state->mailboxes[SEGID_COMMAND_MAILBOX].pending = false;
	LWLockRelease(&waiter->entry->lock);
}

/*
 * Queues an entry for this database's worker, and wakes or starts the worker. "awaited" says that a
 * caller is waiting, which puts it ahead of prefetches.
 */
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

/*
 * Sleeps until one of the entry's requests ends, or the time is up. The first call only joins the
 * condition variable and returns, so that the caller checks again and misses no answer.
 */
void
segid_request_sleep(const SegidWaiter *waiter, long milliseconds, uint32 wait_event)
{
	(void) ConditionVariableTimedSleep(&waiter->entry->answered, milliseconds, wait_event);
}

/* Leaves the condition variable and, if the wait was for a claim, adds it to the statistics. */
void
segid_request_end_wait(const SegidWaiter *waiter, double seconds, bool timed_out)
{
	SegidClaimState *state;

	ConditionVariableCancelSleep();
	if (waiter->mailbox_id != SEGID_CLAIM_MAILBOX)
		return;
	LWLockAcquire(&waiter->entry->lock, LW_EXCLUSIVE);
	state = watched_claim_state(waiter);
	if (state != NULL)
	{
		state->counts.waits++;
		state->counts.wait_seconds += seconds;
		state->counts.timeouts += timed_out;
		state->mailboxes[SEGID_CLAIM_MAILBOX].timed_out |= timed_out;
	}
	LWLockRelease(&waiter->entry->lock);
}

/* Copies out why the last request in the waiter's mailbox failed. False if it did not. */
bool
segid_request_failure(const SegidWaiter *waiter, SegidFailure *failure)
{
	const SegidClaimState *state;
	bool failed;

	LWLockAcquire(&waiter->entry->lock, LW_SHARED);
	state = watched_claim_state(waiter);
	failed = state != NULL && state->mailboxes[waiter->mailbox_id].failures > 0 &&
			 DsaPointerIsValid(state->failure);
	if (failed)
		*failure = *(SegidFailure *) segid_at(state->failure);
	LWLockRelease(&waiter->entry->lock);
	return failed;
}
