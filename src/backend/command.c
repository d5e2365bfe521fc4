/*
 * command.c
 *		Having the worker advance, freeze or thaw a tag.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"

#include "backend/command.h"
#include "backend/errors.h"
#include "backend/wait.h"
#include "shmem/request.h"

/* A command that is being waited for. It is static because an error must be able to withdraw it. */
static struct
{
	SegidEntry *entry;
	uint64 number;
} posted;

static void
withdraw_command(int code, Datum arg)
{
	SegidMailbox *mailbox;

	if (posted.entry == NULL)
		return;
	mailbox = &posted.entry->mailboxes[SEGID_COMMAND_MAILBOX];

	/* An error while the lock was held has not released it yet. */
	if (LWLockHeldByMe(&posted.entry->lock))
		return;
	LWLockAcquire(&posted.entry->lock, LW_EXCLUSIVE);
	if (mailbox->number == posted.number)
		mailbox->pending = false;
	LWLockRelease(&posted.entry->lock);
	posted.entry = NULL;
}

/* Commands can be repeated safely, so one whose answer was overwritten is simply posted again. */
static SegidMailbox
run_command(SegidTag *tag, SegidAction action, int64 past)
{
	SegidWait wait = {0};

	for (;;)
	{
		SegidEntry *entry;
		SegidMailbox *mailbox;
		SegidMailbox seen;
		double now = segid_seconds();

		CHECK_FOR_INTERRUPTS();
		segid_tag_refresh(tag);
		entry = tag->handle.entry;
		mailbox = &entry->mailboxes[SEGID_COMMAND_MAILBOX];

		LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
		seen = *mailbox;
		if (entry->incarnation != tag->handle.incarnation)
		{
			LWLockRelease(&entry->lock);
			continue;
		}
		if (posted.entry == entry && seen.answered == posted.number && seen.failures == 0)
		{
			LWLockRelease(&entry->lock);
			return seen;
		}
		if (segid_wait_watch(&wait, &tag->handle, mailbox, now))
		{
			SegidOperation operation = {.action = action, .floor = tag->operation.floor, .amount = past};

			segid_request_post(entry, SEGID_COMMAND_MAILBOX, &operation, now);
			posted.entry = entry;
			posted.number = mailbox->number;
		}
		seen = *mailbox;
		LWLockRelease(&entry->lock);
		segid_wait_for_answer(tag, &wait, SEGID_COMMAND_MAILBOX, seen.pending, now);
	}
}

/* Advances, freezes or thaws a tag, outside the caller's transaction. Returns its mark. */
int64
segid_command(SegidTag *tag, SegidAction action, int64 past)
{
	SegidMailbox answer;

	posted.entry = NULL;
	PG_ENSURE_ERROR_CLEANUP(withdraw_command, (Datum) 0);
	{
		answer = run_command(tag, action, past);
	}
	PG_END_ENSURE_ERROR_CLEANUP(withdraw_command, (Datum) 0);
	ConditionVariableCancelSleep();

	if (answer.obstacle != SEGID_NO_OBSTACLE)
		segid_report_obstacle(tag->name, answer.obstacle);
	return answer.mark;
}
