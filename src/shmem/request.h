/*
 * request.h
 *		Asking the worker to change a tag's mark, and its answer.
 *
 * request.c has the backend's side, and answer.c the worker's.
 */
#ifndef SEGID_REQUEST_H
#define SEGID_REQUEST_H

#include "nodes/pg_list.h"

#include "shmem/carve.h"
#include "shmem/entry.h"

#define SEGID_MESSAGE_SIZE 640
#define SEGID_HINT_SIZE 256

typedef enum SegidMailboxId
{
	SEGID_COMMAND_MAILBOX, /* every SegidAction but a claim */
	SEGID_CLAIM_MAILBOX,
	SEGID_MAILBOXES
} SegidMailboxId;

/* Why a request failed. */
typedef struct SegidFailure
{
	TimestampTz at;
	int blocking_pid; /* the process whose lock was in the way, if any */
	char message[SEGID_MESSAGE_SIZE];
	char hint[SEGID_HINT_SIZE];
} SegidFailure;

typedef struct SegidClaimCounts
{
	int64 claims;
	int64 claim_failures;
	int64 waits;
	int64 timeouts;
	double wait_seconds;
} SegidClaimCounts;

/* The state of one call that waits for the worker's answer. It starts as all zeroes. */
typedef struct SegidWaiter
{
	SegidEntry *entry;
	uint32 incarnation;
	SegidMailboxId mailbox_id;
	uint64 after;  /* requests with a higher number were posted during this call */
	uint64 posted; /* the number of its own command */

	/* What the mailbox showed when the waiter last looked. */
	bool pending;
	double retry_at;
	SegidObstacle obstacle;
	int64 mark;
} SegidWaiter;

/* The worker's copy of a request, with room for the result. */
typedef struct SegidRequest
{
	SegidEntry *entry;
	uint32 incarnation;
	uint64 generation;
	SegidMailboxId mailbox_id;
	uint64 number;
	SegidName name;
	SegidShape shape;
	SegidOperation operation;
	double posted_at;
	bool repeated;	   /* the request before it failed */
	double column_max; /* the largest ID that fits all its columns; zero if unknown */

	bool column_max_is_new;
	SegidOffer offer; /* for an upstream tag's claim */
	SegidAnswer answer;
} SegidRequest;

/* Whether a claim may have been refused only for the size of the block that it asked for. */
static inline bool
segid_block_was_too_large(SegidObstacle obstacle, int64 block)
{
	return obstacle == SEGID_UPSTREAM_EXHAUSTED || (obstacle == SEGID_AT_LINE && block > 1);
}

/* For backends. */
extern bool segid_request_command(const SegidHandle *handle, const SegidOperation *operation,
								  SegidWaiter *waiter);
extern void segid_request_withdraw(const SegidWaiter *waiter);
extern void segid_request_deliver(SegidEntry *entry, bool awaited);
extern void segid_request_sleep(const SegidWaiter *waiter, long milliseconds, uint32 wait_event);
extern void segid_request_end_wait(const SegidWaiter *waiter, double seconds, bool timed_out);
extern bool segid_request_failure(const SegidWaiter *waiter, SegidFailure *failure);

/* For the worker, and for a backend that serves its own private tag. */
extern List *segid_request_collect(void);
extern List *segid_request_take(SegidEntry *entry, List *requests);
extern bool segid_request_is_wanted(const SegidRequest *request);
extern void segid_request_answer(const SegidRequest *request);
extern int segid_request_fail(const SegidRequest *request, SegidObstacle obstacle,
							  const SegidFailure *failure);
extern SegidFailure segid_failure_of(const char *message, const char *hint);
extern void segid_request_repeat(const SegidRequest *request);

#endif /* SEGID_REQUEST_H */
