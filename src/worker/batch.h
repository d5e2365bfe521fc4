/*
 * batch.h
 *		The worker's transactions: one durable commit for many pieces of work.
 */
#ifndef SEGID_BATCH_H
#define SEGID_BATCH_H

#include "nodes/pg_list.h"

/* How to serve one kind of work. Each function but "begin" gets one piece. */
typedef struct SegidBatchMethods
{
	/* Runs in the transaction, before the first piece. */
	void (*begin)(void);

	/* Runs in the transaction. It runs again if another piece makes that roll back. */
	void (*write)(void *piece);

	/* Runs once the commit is durable. */
	void (*publish)(void *piece);

	/* Runs in place of "publish", after the rollback. */
	void (*fail)(void *piece, const ErrorData *error);
} SegidBatchMethods;

extern ErrorData *segid_worker_transaction(void (*body)(void *), void *argument);
extern void segid_batch_serve(const SegidBatchMethods *methods, List *pieces);

#endif /* SEGID_BATCH_H */
