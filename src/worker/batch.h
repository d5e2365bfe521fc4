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
	void (*begin)(void);							   /* in the transaction, before the first piece */
	void (*write)(void *piece);						   /* in the transaction; it may run again */
	void (*publish)(void *piece);					   /* once the commit is durable */
	void (*fail)(void *piece, const ErrorData *error); /* in place of "publish" */
} SegidBatchMethods;

extern ErrorData *segid_worker_transaction(void (*body)(void *), void *argument);
extern void segid_batch_serve(const SegidBatchMethods *methods, List *pieces);

#endif /* SEGID_BATCH_H */
