/*
 * batch.c
 *		The worker's transactions: one durable commit for many pieces of work.
 *
 * A commit waits for the disk and perhaps for a standby, so the worker serves all pending requests
 * of one kind in a single transaction, called a batch. Each request is one piece of it. A piece is
 * written inside the transaction, and published, which means answered in shared memory, only after
 * the commit has returned. So nobody gets an ID that a crash could take back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "worker/batch.h"

typedef struct Batch
{
	const SegidBatchMethods *methods;
	List *pieces;
	void *running; /* the piece being written; null if an error would concern them all */
} Batch;

/*
 * Runs "body" in a transaction and commits it. Returns null, or the error after rolling back. What
 * "body" allocates goes into the caller's memory context.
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

/* The body of a batch's transaction. It records which piece to blame for an error. */
static void
write_all(void *argument)
{
	Batch *batch = argument;
	ListCell *cell;

	batch->running = NULL;
	batch->methods->begin();
	foreach (cell, batch->pieces)
	{
		batch->running = lfirst(cell);
		batch->methods->write(batch->running);
	}
	batch->running = NULL;
}

/*
 * Serves all pieces in one commit. A piece that raises an error fails alone, and the rest are run
 * again in a new transaction. An error in "begin" or in the commit fails them all.
 */
void
segid_batch_serve(const SegidBatchMethods *methods, List *pieces)
{
	Batch batch = {.methods = methods, .pieces = pieces};
	ListCell *cell;

	while (batch.pieces != NIL)
	{
		ErrorData *error = segid_worker_transaction(write_all, &batch);

		if (error == NULL)
			break;
		if (batch.running == NULL)
		{
			foreach (cell, batch.pieces)
				methods->fail(lfirst(cell), error);
			return;
		}
		methods->fail(batch.running, error);
		batch.pieces = list_delete_ptr(batch.pieces, batch.running);
	}

	foreach (cell, batch.pieces)
		methods->publish(lfirst(cell));
}
