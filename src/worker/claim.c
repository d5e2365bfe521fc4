/*
 * claim.c
 *		Serving requests: one durable transaction, and then the answers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "shmem/activity.h"
#include "store/locks.h"
#include "store/tables.h"
#include "worker/claim.h"
#include "worker/retry.h"

#define LOG_FAILURE_SECONDS 10.0

typedef struct Batch
{
	List *tasks;
	SegidTask *running; /* to blame for an error; null if it concerns them all */
} Batch;

/*
 * Runs "body" in a transaction and commits it. Returns the error, if that failed. What "body"
 * allocates goes into the caller's memory context.
 */
ErrorData *
segid_worker_transaction(void (*body)(void *), void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		MemoryContextSwitchTo(context);
		PushActiveSnapshot(GetTransactionSnapshot());
		body(argument);
		PopActiveSnapshot();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);

	/*
	 * A cancelled wait for the standby returns as if acknowledged, so die before anything is
	 * published. The postmaster's death cancels it too, but sets only ProcDiePending.
	 */
	if (ProcDiePending)
		InterruptPending = true;
	CHECK_FOR_INTERRUPTS();
	return error;
}

/* Tells the waiters, and now and then the log. Unless "refusal" is SEGID_NO_OBSTACLE, waiters give up at once. */
void
segid_claim_fail(const SegidRequest *request, SegidObstacle obstacle, const char *message, const char *hint)
{
	static double logged_at = -LOG_FAILURE_SECONDS;
	static int unlogged = 0;
	double now = segid_seconds();
	int failures = segid_request_fail(request, obstacle, message, hint);

	if (failures > 0 && request->operation.action == SEGID_CLAIM)
		segid_retry_later(request, failures);
	if (now - logged_at < LOG_FAILURE_SECONDS)
	{
		unlogged++;
		return;
	}
	ereport(LOG,
			errmsg("segid could not raise the mark of tag \"%s\": %s", request->name.tag, message),
			unlogged > 0 ? errdetail("%d failures since the last report were not logged.", unlogged) : 0,
			hint != NULL ? errhint("%s", hint) : 0);
	logged_at = now;
	unlogged = 0;
}

static void
write_marks(void *argument)
{
	Batch *batch = argument;
	Oid marks = InvalidOid;
	ListCell *cell;

	batch->running = NULL;
	if (segid_tables_exist())
	{
		marks = segid_table_oid(SEGID_MARKS);
		segid_lock_relation(marks, RowExclusiveLock);
		if (!segid_tables_exist() || segid_table_oid(SEGID_MARKS) != marks)
			marks = InvalidOid;
	}

	foreach (cell, batch->tasks)
	{
		SegidTask *task = lfirst(cell);
		const SegidRequest *request = &task->request;
		SegidMark mark;

		batch->running = task;
		if (request->name.marks != marks || !segid_mark_lock(request->name.tag, false, &mark))
			task->answer = (SegidAnswer){.obstacle = SEGID_NO_MARK};
		else if (segid_operation_apply(&request->operation, &request->shape, &task->offer, &mark, &task->answer))
			segid_mark_write(&mark);
	}
	batch->running = NULL;
}

static void
publish(const SegidTask *task)
{
	const SegidRequest *request = &task->request;
	const SegidAnswer *answer = &task->answer;
	SegidClaimNote note = {request->name, GetCurrentTimestamp(), answer->range, segid_seconds() - request->posted_at};

	/* Recorded first, so that whoever has an ID can find its claim. */
	if (answer->change != SEGID_LINEAGE_SAME)
		ereport(LOG,
				errmsg("segid tag \"%s\" continues after a %s", request->name.tag, segid_lineage_change_name(answer->change)),
				errdetail("Its mark was last raised in another cluster, database or timeline."),
				errhint("If that one issued IDs above %lld, call segid_advance.", (long long) answer->range.after));
	if (answer->obstacle == SEGID_NO_OBSTACLE && request->operation.action == SEGID_CLAIM && answer->range.last > answer->range.after)
	{
		segid_activity_note_claim(&note);
		if (segid_log_claims)
			ereport(LOG,
					errmsg("segid claimed %lld to %lld for tag \"%s\" in %.3f ms",
						   (long long) answer->range.after + 1, (long long) answer->range.last, request->name.tag, note.seconds * 1000));
	}
	segid_request_answer(request, answer);
}

/* Serves all tasks in one commit. One that fails is answered alone, and the rest are run again. */
void
segid_claim_serve(List *tasks)
{
	Batch batch = {.tasks = tasks};
	ListCell *cell;

	while (batch.tasks != NIL)
	{
		ErrorData *error = segid_worker_transaction(write_marks, &batch);

		if (error == NULL)
			break;
		if (batch.running == NULL)
		{
			foreach (cell, batch.tasks)
				segid_claim_fail(&((SegidTask *) lfirst(cell))->request, SEGID_NO_OBSTACLE, error->message, error->hint);
			return;
		}
		segid_claim_fail(&batch.running->request, SEGID_NO_OBSTACLE, error->message, error->hint);
		batch.tasks = list_delete_ptr(batch.tasks, batch.running);
	}

	foreach (cell, batch.tasks)
		publish(lfirst(cell));
}
