/*
 * batch.c
 *		The worker's transactions: one durable commit for many pieces of work.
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
	void *running; /* to blame for an error; null if it concerns them all */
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

/* Serves all pieces in one commit. One that raises an error fails alone, and the rest are run again. */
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
