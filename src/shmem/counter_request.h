/*
 * counter_request.h
 *		Asking the worker to raise counters' rows, and its answer.
 */
#ifndef SEGID_COUNTER_REQUEST_H
#define SEGID_COUNTER_REQUEST_H

#include "shmem/request.h"
#include "store/counter_rows.h"

#define SEGID_MAX_COUNT_CHANGES 128

/* What to do to one scope, and then what came of it. */
typedef struct SegidCountChange
{
	char counter[SEGID_TAG_SIZE];
	char scope[SEGID_MAX_SCOPE_BYTES + 1];
	char period[SEGID_PERIOD_SIZE];
	int64 floor; /* raise the count to this, */
	int64 count; /* and claim so many numbers, */
	int64 limit; /* but none above this */
	int64 start; /* see segid_scope_add */

	SegidRange claimed;
	SegidRowVersion version;
} SegidCountChange;

typedef enum SegidCountsState
{
	SEGID_COUNTS_PENDING,
	SEGID_COUNTS_FAILED,
	SEGID_COUNTS_ANSWERED
} SegidCountsState;

/* A request as the worker took it. */
typedef struct SegidCountsRequest
{
	uint64 number;
	Oid table;
	int count;
	SegidCountChange changes[FLEXIBLE_ARRAY_MEMBER];
} SegidCountsRequest;

/* For a backend, which has at most one request. */
extern bool segid_counts_post(const SegidCountChange *changes, int count);
extern SegidCountsState segid_counts_look(SegidCountChange *changes, SegidFailure *failure);
extern void segid_counts_withdraw(void);

/* For the worker. */
extern List *segid_counts_collect(void);
extern void segid_counts_answer(const SegidCountsRequest *request, const SegidFailure *failure);

#endif /* SEGID_COUNTER_REQUEST_H */
