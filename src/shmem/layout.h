/*
 * layout.h
 *		The structures in shared memory. Only this folder includes it.
 *
 * The root is the one fixed structure, and everything else is reached from it. Each source of IDs
 * (a tag or a served sequence) that is in use has an entry, which contains its buffer of claimed
 * IDs. The index is the hash table that finds an entry by its name.
 *
 * Lock order: the index's lock, then either an entry's lock or the root's, never both. A second
 * entry's lock is only ever tried. The lock of a bucket of writers comes last.
 */
#ifndef SEGID_LAYOUT_H
#define SEGID_LAYOUT_H

#include "access/transam.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "utils/dsa.h"

#include "algo/step.h"
#include "shmem/buffer.h"
#include "shmem/counter_request.h"
#include "shmem/entry.h"
#include "shmem/horizon.h"
#include "shmem/leftover.h"
#include "shmem/definition_cache.h"
#include "shmem/request.h"

/*
 * Raise this number when a field here moves or changes its meaning, so that two releases of the
 * library never read each other's memory.
 */
#ifndef SEGID_LAYOUT
#define SEGID_LAYOUT 3
#endif

/*
 * An entry and a claim state each take one "cell" of this size, so that the memory of an evicted
 * claim state can be used for an entry.
 */
#define SEGID_CELL_SIZE 384
#define SEGID_SHORT_KEY_SIZE 32
#define SEGID_TIMED_CLAIMS 32
#define SEGID_MAX_WAITING_DATABASES 1024
#define SEGID_LOGGED_CHANGES 1024
#define SEGID_LEFTOVERS 256
#define SEGID_CACHED_ROWS 256
#define SEGID_WRITER_BUCKETS 8
#define SEGID_FINISHED_WRITERS 1024
#define SEGID_FINISHED_BLOCK 32
#define SEGID_WATCH_CHAINS 64
#define SEGID_GRACES 8

/*
 * A mailbox has room for one request to the worker, and keeps the outcome of the last one that
 * ended. Times are from segid_seconds.
 */
typedef struct SegidMailbox
{
	uint64 number; /* of the latest request */
	SegidOperation operation;
	double posted_at;
	double retry_at; /* when to remind the worker, or to ask again after a failure */
	bool pending;
	bool timed_out; /* a caller gave up on it */

	/* The outcome of the last request that ended. */
	uint8 obstacle;	 /* a SegidObstacle */
	int failures;	 /* failures in a row; see SegidClaimState.failure */
	uint64 answered; /* that request's number */
	int64 block;	 /* the size of the block that it asked for, if any */
	int64 mark;		 /* the mark after it */
} SegidMailbox;

/*
 * The requests and the claim statistics of an entry. They are allocated apart from it, so that they
 * can be evicted without losing its buffered IDs. Guarded by the entry's lock.
 */
typedef struct SegidClaimState
{
	SegidMailbox mailboxes[SEGID_MAILBOXES];
	SegidClaimCounts counts;
	dsa_pointer failure; /* the latest SegidFailure, if any */
	float4 claim_seconds[SEGID_TIMED_CLAIMS];
} SegidClaimState;

/* What only a tag's entry has. */
typedef struct SegidTagState
{
	SegidShape shape;
	Oid upstream;		  /* the foreign server that the buffer came from */
	float4 slowest_claim; /* the longest time in SegidClaimState.claim_seconds */
	float4 column_max;	  /* the largest ID that fits all its columns; zero if unknown */
	uint32 column_max_at; /* when the worker found it, in segid_seconds */
} SegidTagState;

/* One of segid's WAL records for a sequence, and the last value that it covers. */
typedef struct SegidLoggedBlock
{
	XLogRecPtr lsn;
	int64 last;
} SegidLoggedBlock;

/* Whether a writer may have used the server's nextval since segid last asked. */
typedef struct SegidExcuse
{
	bool native;		   /* one of this source was open then, or has registered since */
	uint16 unlisted_turns; /* the bucket's count at that time */
} SegidExcuse;

/* A sequence as segid last saw it; see moves.c. */
typedef struct SegidSighting
{
	int64 last_issued;
	int64 doubt_after; /* the start of a doubt that no reader has opened yet */
	uint32 lsn;		   /* the low half of the page's */
	Oid file;		   /* invalid before the first sight */
	SegidExcuse excuse;
	bool doubted; /* whether there is such a doubt */
	bool called;  /* the page's is_called */
} SegidSighting;

/*
 * What only a sequence's entry has. A draw changes it while it has locked the sequence's page as
 * well. A "foreign draw" is one that did not go through segid.
 */
typedef struct SegidSequenceState
{
	SegidLoggedBlock latest;
	SegidLoggedBlock earlier; /* used while the latest is not yet durable */
	int64 claim_from;		  /* the value at which the next block is claimed */
	int64 increment;
	int64 left_at; /* last_value as segid left it */
	int64 foreign_draws;
	int64 wasted;
	SegidSighting seen;
} SegidSequenceState;

/* The shared state of one source of IDs. */
struct SegidEntry
{
	/*
	 * A backend may use its slice only while this has the value that it had at the carve. So
	 * raising it, under "lock", ends every slice at once. Every draw reads it, so its cache line
	 * has only fields that seldom change.
	 */
	pg_atomic_uint64 generation;

	/*
	 * The source's name; see SegidName. Changing it takes "lock" and the index's lock. The database
	 * is invalid while the entry is free. A key that does not fit in "short_key" is stored whole in
	 * "long_key".
	 */
	Oid database;
	Oid relation;
	char short_key[SEGID_SHORT_KEY_SIZE];
	dsa_pointer long_key;

	/*
	 * The list of all entries ever allocated, and this entry's own address. Neither changes. Both
	 * are invalid for an entry in local memory.
	 */
	dsa_pointer next_allocated;
	dsa_pointer self;

	dsa_pointer next_in_bucket; /* or in the free list; guarded by the index's lock */

	/* The entry's place in the queue for the workers. Guarded by the root's lock. */
	dsa_pointer next_queued;
	Oid queued_for; /* the database, while it is in the queue */
	bool awaited;	/* a caller waits for one of its requests */

	LWLock lock;				/* guards the rest */
	ConditionVariable answered; /* signalled when a request ends or is cancelled */
	uint32 incarnation;			/* raised when the entry is freed */
	uint32 used_tick;			/* the root's "allocations" at the last use; read with no lock */
	uint32 used_at;				/* the same moment, in seconds since 2000 */
	uint64 database_identity;	/* tells apart two databases that had the same OID */
	union
	{
		struct /* if it has a key */
		{
			SegidTagState tag;
			SegidBuffer buffer;
		};
		SegidSequenceState sequence;
	};
	SegidStepState step;
	int64 consumed; /* IDs taken from the buffer and not given back */
	int64 issued;
	uint64 last_request;	   /* the number of the latest, in either mailbox */
	dsa_pointer claim_state;   /* a SegidClaimState; eviction reads it with no lock */
	dsa_pointer slice_records; /* the first SegidSliceRecord */
};

/*
 * The record of a slice that a backend is drawing from, so that others can tell which IDs may still
 * be issued. The backend frees it. Guarded by the entry's lock.
 */
typedef struct SegidSliceRecord
{
	dsa_pointer next;
	int pid;
	uint64 generation; /* the slice has ended if this is not the entry's */
	int64 first;
	int64 last;
	int64 remaining;
} SegidSliceRecord;

/*
 * A writer is a transaction that has drawn from a source, or has stored one of its IDs under a
 * guard. The horizon stays below its lowest ID.
 */
typedef struct SegidOpenWriter
{
	dsa_pointer previous;
	dsa_pointer next;
	uint64 source;
	int64 lowest;
	TimestampTz since;
	int pid;					/* zero once it is prepared */
	bool drew;					/* false if only a guard has registered it */
	bool native;				/* it draws with the server's nextval */
	uint8 loose;				/* a SegidLoose, if its IDs are loose whatever it writes */
	FullTransactionId prepared; /* its transaction ID, once it is prepared */
} SegidOpenWriter;

/* A writer that has committed, kept for readers whose snapshots are older than its commit. */
typedef struct SegidFinishedWriter
{
	uint64 source;
	int64 lowest;
	FullTransactionId xid;
} SegidFinishedWriter;

/* The loose IDs of one span of time. */
typedef struct SegidGrace
{
	int64 lowest;
	double at; /* of the latest, from segid_seconds; zero if there is none */
} SegidGrace;

/* The values above "after" may have been drawn by any of the "lockers", with no writer's record. */
typedef struct SegidDoubt
{
	bool open;
	int64 after;
	uint64 number;
	TimestampTz since;
	SegidLockers lockers;
} SegidDoubt;

/* The doubts that have closed. A snapshot may still be too old to see what their lockers stored. */
typedef struct SegidSettled
{
	int64 after;			   /* as in the last one */
	FullTransactionId xid;	   /* the newest transaction that had ended when it closed */
	FullTransactionId earlier; /* the same for the one before */
} SegidSettled;

typedef struct SegidWatchState
{
	uint64 source;
	double used_at;
	bool polled;			   /* an application has asked for its horizon */
	SegidLoose loose;		   /* the cause of its first loose ID */
	int64 passed;			   /* the highest horizon that has been returned */
	int64 assumed;			   /* no higher one was returned before this watch was made */
	bool set_back;			   /* its sequence has fallen below "passed" */
	Oid left_file;			   /* the sequence's file before that, if the fall gave it a new one */
	bool restoring;			   /* a dump has made one of its guards since the last poll */
	SegidPosition before_fall; /* where the sequence stood before it fell below "passed" */
	TimestampTz linked_at;	   /* when one of its tables last got a child; see backend/links.c */
	double grace_seconds;
	int latest_grace;
	SegidGrace graces[SEGID_GRACES];
	SegidDoubt doubt;
	SegidSettled settled;
} SegidWatchState;

/* What the horizon remembers of a source; see watch.c. Guarded by its bucket's lock. */
typedef struct SegidWatch
{
	dsa_pointer next;
	ConditionVariable changed; /* signalled when a writer ends */
	uint64 changes;			   /* rises then */
	SegidWatchState state;
} SegidWatch;

/* The writers of all sources whose hash selects this bucket. */
typedef struct SegidWriterBucket
{
	LWLock lock;
	dsa_pointer open;

	/* The open transactions that could not be listed. While there is one, no horizon is known. */
	int unlisted_writers;
	uint16 unlisted_turns; /* rises when one of them starts or ends */

	bool lost_polled_watch; /* one has been reused, and with it what its horizon had passed */
	uint32 watch_count;
	dsa_pointer watches[SEGID_WATCH_CHAINS];

	/* The newest finished transaction that is not in the ring below. */
	FullTransactionId forgotten;

	uint64 finished_count;
	SegidFinishedWriter finished[SEGID_FINISHED_WRITERS];

	/* The newest transaction in each block of the ring, so that a poll can skip the old blocks. */
	FullTransactionId block_newest[SEGID_FINISHED_WRITERS / SEGID_FINISHED_BLOCK];
} SegidWriterBucket;

/* A backend's request for counters' rows. The backend frees it. Guarded by the root's lock. */
typedef struct SegidPostedCounts
{
	dsa_pointer next;
	Oid database;
	Oid table;
	uint64 number;
	Latch *latch;
	SegidCountsState state;
	SegidFailure failure;
	int count;
	SegidCountChange changes[FLEXIBLE_ARRAY_MEMBER];
} SegidPostedCounts;

typedef enum SegidSlotState
{
	SEGID_SLOT_FREE,
	SEGID_SLOT_STARTING, /* registered with the postmaster */
	SEGID_SLOT_PARKED,	 /* running, with no database yet */
	SEGID_SLOT_SERVING,
	SEGID_SLOT_LEAVING /* about to exit, and to start a successor if one is needed */
} SegidSlotState;

/* One of the server's background worker slots, as segid uses it. */
typedef struct SegidSlot
{
	SegidSlotState state;

	/* Rises with each registration, so that a worker that was given up on cannot take the slot. */
	uint32 ticket;

	double since; /* when it entered this state */
	SegidWorkerHandle handle;
	Oid database;
	int pid;
	Latch *latch;
	bool has_work; /* a request was delivered since the worker last looked */
} SegidSlot;

/* A database in the line for a worker. */
typedef struct SegidWaitingDatabase
{
	Oid database;
	bool wanted;  /* false after a worker could not connect, until someone asks again */
	bool awaited; /* a caller waits, as opposed to a prefetch */
	double since;
	double not_before; /* the end of the pause after a worker that could not connect */
} SegidWaitingDatabase;

typedef struct SegidRoot
{
	/* How much of the dynamic memory is in use; see memory.c. */
	pg_atomic_uint64 used_bytes;
	pg_atomic_uint32 limit_kb; /* the segid.max_memory that the area was last given */
	pg_atomic_uint32 allocations;
	pg_atomic_uint32 claim_state_count;
	pg_atomic_uint64 eviction_hand; /* where the search for cold memory goes on */

	LWLock index_lock; /* guards the fields up to the next lock */
	dsa_pointer buckets;
	uint32 bucket_count;
	dsa_pointer last_allocated;
	dsa_pointer free_entries;
	int64 entry_count;
	int64 free_count;
	int64 evicted_in_use;
	TimestampTz evicted_in_use_at;

	LWLock lock;			/* guards the rest */
	dsa_pointer queue;		/* entries that may have a request for a worker */
	dsa_pointer history;	/* the ring of recent claims; see activity.c */
	bool has_reserved_slot; /* the first slot was registered at start-up, and is never given up */
	uint32 refusals_seen;	/* segid_area_refusals when the launcher last looked */
	double no_slot_until;	/* the end of the pause after the server had no free slot */
	TimestampTz slot_awaited_at;
	SegidSlot slots[SEGID_MAX_WORKERS];
	int line_length;
	SegidWaitingDatabase line[SEGID_MAX_WAITING_DATABASES]; /* in the order of arrival */
	uint32 logged_change_count;
	uint64 logged_changes[SEGID_LOGGED_CHANGES];
	dsa_pointer posted_counts;
	uint64 last_posted_counts; /* the number of the latest */
	SegidLeftover leftovers[SEGID_LEFTOVERS];
	SegidCachedRow cached_rows[SEGID_CACHED_ROWS];

	/* Every transaction from this one on has registered as a writer if it drew. */
	pg_atomic_uint64 first_xid;

	SegidWriterBucket writers[SEGID_WRITER_BUCKETS];
} SegidRoot;

StaticAssertDecl(sizeof(SegidEntry) <= SEGID_CELL_SIZE, "SegidEntry has outgrown its cell");
StaticAssertDecl(sizeof(SegidClaimState) <= SEGID_CELL_SIZE,
				 "SegidClaimState has outgrown its cell");

/*
 * The rest is what the files of this folder offer only to each other. Calls go one way: a file
 * calls only those before it in this list.
 *
 * area, wal, buffer, lease, memory, index, entry, launcher, watch, horizon, request, answer,
 * draw, moves, sequence, and then activity, counter_request, definition_cache and leftover.
 */

/* area.c */
extern SegidRoot *segid_root(void);
extern dsa_area *segid_area(void);
extern int segid_tranche(void);
extern bool segid_area_refuses_worker(void);
extern uint32 segid_area_refusals(void);

static inline void *
segid_at(dsa_pointer pointer)
{
	return dsa_get_address(segid_area(), pointer);
}

static inline bool
segid_entry_is_tag(const SegidEntry *entry)
{
	return entry->short_key[0] != '\0';
}

/* An entry in one backend's own memory, for a tag that its open transaction has created. */
typedef struct SegidLocalEntry
{
	SegidEntry entry;
	SegidClaimState claim_state;
	char key[SEGID_TAG_SIZE];
} SegidLocalEntry;

static inline bool
segid_entry_is_local(const SegidEntry *entry)
{
	return !DsaPointerIsValid(entry->self);
}

/* The whole key of an entry: its tag, or an empty string for a sequence. */
static inline const char *
segid_entry_key(const SegidEntry *entry)
{
	if (segid_entry_is_local(entry))
		return ((const SegidLocalEntry *) entry)->key;
	return DsaPointerIsValid(entry->long_key) ? segid_at(entry->long_key) : entry->short_key;
}

/* memory.c */
extern dsa_pointer segid_allocate(size_t size);
extern void segid_count_as_fixed(size_t size);
extern void segid_free(dsa_pointer pointer, size_t size);
extern dsa_pointer segid_allocate_entry(void);
extern dsa_pointer segid_allocate_key(void);
extern dsa_pointer segid_allocate_key_anyway(void);
extern SegidEntry *segid_coldest_entry(bool with_long_key);
extern SegidClaimState *segid_claim_state(const SegidEntry *entry);
extern SegidClaimState *segid_claim_state_ensure(SegidEntry *entry);
extern void segid_claim_state_free(SegidEntry *entry);
extern void segid_entry_touch(SegidEntry *entry);

/* entry.c. For all but the first, the caller holds the entry's lock. */
extern SegidEntry *segid_entry_lock(const SegidName *name);
extern void segid_entry_copy_name(const SegidEntry *entry, SegidName *name);
extern void segid_entry_discard_locked(SegidEntry *entry);

/* watch.c */
extern SegidWriterBucket *segid_bucket_of(uint64 source);
extern void segid_watches_set_aside(void);
extern SegidWatch *segid_watch_find(uint64 source);
extern SegidWatch *segid_watch_get(uint64 source, bool needed);
extern SegidWatchState segid_watch_read(uint64 source);
extern void segid_watch_add_loose(uint64 source, int64 lowest, SegidLoose cause);
extern void segid_watch_note_fall(uint64 source, SegidPosition from, int64 last_issued,
								  Oid left_file);
extern void segid_watch_note_file(uint64 source, Oid file);
extern bool segid_watch_open_doubt(uint64 source, int64 after);
extern void segid_watch_limit_horizon(SegidWatchState *state, const SegidPoll *poll,
									  SegidHorizon *horizon);

/* horizon.c */
extern void segid_writer_register_native(uint64 source, int64 lowest);
extern bool segid_writers_drew_natively(uint64 source, SegidExcuse *excuse);

/* draw.c. The caller holds the entry's lock. */
extern void segid_draw_record(const SegidHandle *handle, SegidCarve *carve);

/* request.c. The caller holds the entry's lock. */
extern bool segid_request_prefetch(SegidEntry *entry, const SegidTerms *terms);
extern void segid_request_await_claim(SegidEntry *entry, const SegidTerms *terms, int64 needed,
									  SegidWaiter *waiter);
extern void segid_request_post(SegidEntry *entry, SegidMailbox *mailbox,
							   const SegidOperation *operation, double now);

#endif /* SEGID_LAYOUT_H */
