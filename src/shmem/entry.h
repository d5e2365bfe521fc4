/*
 * entry.h
 *		One tag's shared state, and the table of them.
 *
 * An entry's memory is reused for other tags but never freed, and its counters only go up. So a
 * pointer to one is always safe to follow, and "generation" or "incarnation" tells if it is stale.
 */
#ifndef SEGID_ENTRY_H
#define SEGID_ENTRY_H

#include "nodes/pg_list.h"
#include "port/atomics.h"
#include "storage/condition_variable.h"

#include "algo/step.h"
#include "shmem/area.h"
#include "store/operation.h"

#define SEGID_TIMED_CLAIMS 32
#define SEGID_MESSAGE_SIZE 640
#define SEGID_HINT_SIZE 256

typedef struct SegidName
{
	Oid database;
	Oid marks;
	char tag[SEGID_TAG_SIZE];
} SegidName;

/* A range whose "last" is zero is absent. A snowflake tag has its lease in "current". */
typedef struct SegidBuffer
{
	int64 cursor; /* the last ID taken, within "current" */
	SegidRange current;
	SegidRange next;
	int64 highest; /* the highest ID ever published or advanced past; it outlasts a discard */
	int64 wanted;  /* the size of a block that a caller is waiting for */

	/* Snowflake tags only. */
	SegidTick tick;
	int node;			/* from the authority */
	bool cursor_issued; /* the cursor is an ID that was issued, not a mark ahead of the clock */
} SegidBuffer;

typedef enum SegidMailboxId
{
	SEGID_COMMAND_MAILBOX, /* advance, freeze, thaw */
	SEGID_CLAIM_MAILBOX,
	SEGID_MAILBOXES
} SegidMailboxId;

/* The one request of a lane, and how the last one ended. Times are from segid_seconds. */
typedef struct SegidMailbox
{
	uint64 number; /* of the latest request */
	bool pending;
	SegidOperation operation;
	double posted_at;
	double retry_at; /* when to remind the worker, or to ask again after a failure */

	uint64 answered; /* the number that the rest belongs to */
	SegidObstacle obstacle;
	int failures; /* in a row; the cause is in the entry's "failure" */
	int64 block;  /* of its order */
	int64 mark;
} SegidMailbox;

typedef struct SegidFailure
{
	TimestampTz at;
	char message[SEGID_MESSAGE_SIZE];
	char hint[SEGID_HINT_SIZE];
} SegidFailure;

typedef struct SegidStats
{
	int64 consumed; /* taken from the buffer and not given back */
	int64 issued;
	int64 wasted;
	int64 claims;
	int64 claim_failures;
	int64 waits;
	int64 timeouts;
	double wait_seconds;
	float4 slowest_claim; /* of those in "claim_seconds" */
	float4 claim_seconds[SEGID_TIMED_CLAIMS];
	bool has_failure;
} SegidStats;

typedef struct SegidEntry
{
	/*
	 * Raised, under "lock", whenever slices already carved must not be used any more. Every draw
	 * reads it, so the name keeps it off the cache lines that a carve writes.
	 */
	pg_atomic_uint64 generation;
	SegidName name; /* written under "lock" while the entry is not in the table */
	dsa_pointer self;

	LWLock lock;				/* guards everything from here to the links */
	ConditionVariable answered; /* a request has ended, or was cancelled */
	uint32 incarnation;			/* raised when the entry is freed */
	TransactionId database_xmin;
	SegidShape shape;
	SegidBuffer buffer;
	SegidStepState step;
	SegidMailbox mailboxes[SEGID_MAILBOXES];
	SegidStats stats;
	dsa_pointer failure; /* a SegidFailure, allocated when first needed */

	/* Links, guarded by the root's lock. */
	dsa_pointer next_free;
	dsa_pointer next_queued;
	Oid queued_for; /* the database, while it is in the queue */
} SegidEntry;

/* A backend's view of an entry. */
typedef struct SegidHandle
{
	SegidEntry *entry;
	uint64 generation;
	uint32 incarnation;
} SegidHandle;

static inline bool
segid_handle_is_current(const SegidHandle *handle)
{
	return pg_atomic_read_u64(&handle->entry->generation) == handle->generation;
}

extern void segid_entry_init(SegidEntry *entry);
extern SegidName segid_entry_name(const char *tag);
extern SegidEntry *segid_entry_at(dsa_pointer pointer);
extern SegidEntry *segid_entry_find(const char *tag);
extern SegidHandle segid_entry_attach(const char *tag, const SegidShape *shape, const SegidHandle *earlier);
extern SegidHandle segid_entry_open(SegidEntry *entry, const SegidShape *shape);
extern List *segid_entry_list(void);
extern void segid_entry_remove(const SegidName *name);

extern void segid_entry_end_slices(SegidEntry *entry);
extern void segid_entry_discard(SegidEntry *entry);
extern void segid_entry_discard_locked(SegidEntry *entry);

#endif /* SEGID_ENTRY_H */
