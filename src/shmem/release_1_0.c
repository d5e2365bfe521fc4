/*
 * release_1_0.c
 *		Telling the backends of release 1.0 that the server needs a restart.
 *
 * Such a backend may start a worker after a later release was installed, and the worker then runs the
 * new library. It does not serve the old memory. It fails each request there with a hint, which the
 * backend reports. The structures are 1.0's, with only the fields that this needs spelled out.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "postmaster/bgworker.h"
#include "storage/condition_variable.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/dsa.h"

#include "base/clock.h"
#include "shmem/area.h"

#define OLD_WORKERS 128
#define OLD_MAILBOXES 2
#define RETRY_SECONDS 1.0

typedef struct OldWorker
{
	int state; /* zero when free */
	Oid database;
	uint32 ticket;
	int pid;
	void *latch;
	bool no_slot;
	double times[4];
} OldWorker;

typedef struct OldRoot
{
	int tranche;
	dsa_handle area;
	dsa_pointer tables[2];
	LWLock lock;
	dsa_pointer free_entries;
	int64 counts[2];
	dsa_pointer queue;
	dsa_pointer history;
	OldWorker workers[OLD_WORKERS];
} OldRoot;

typedef struct OldMailbox
{
	uint64 number;
	bool pending;
	int64 operation[6];
	double posted_at;
	double retry_at;
	uint64 answered;
	int obstacle;
	int failures;
	int64 results[2];
} OldMailbox;

typedef struct OldFailure
{
	TimestampTz at;
	char message[640];
	char hint[256];
} OldFailure;

typedef struct OldEntry
{
	pg_atomic_uint64 generation;
	char name[264];
	dsa_pointer self;
	LWLock lock;
	ConditionVariable answered;
	uint32 identity[2];
	int64 shape_buffer_and_step[3 + 10 + 6];
	OldMailbox mailboxes[OLD_MAILBOXES];
	struct
	{
		int64 counts[8];
		float4 seconds[33];
		bool has_failure;
	} stats;
	dsa_pointer failure;
	dsa_pointer next_free;
	dsa_pointer next_queued;
	Oid queued_for;
} OldEntry;

extern PGDLLEXPORT void segid_worker_main(Datum argument);

static void
fail_requests(dsa_area *area, OldEntry *entry)
{
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	if (!DsaPointerIsValid(entry->failure))
		entry->failure = dsa_allocate(area, sizeof(OldFailure));
	*(OldFailure *) dsa_get_address(area, entry->failure) =
		(OldFailure){GetCurrentTimestamp(), "segid was upgraded while the server was running", SEGID_RESTART_HINT};
	entry->stats.has_failure = true;
	for (int i = 0; i < OLD_MAILBOXES; i++)
	{
		OldMailbox *mailbox = &entry->mailboxes[i];

		if (mailbox->pending)
			*mailbox = (OldMailbox){.number = mailbox->number, .answered = mailbox->number, .failures = 1, .retry_at = segid_seconds() + RETRY_SECONDS};
	}
	LWLockRelease(&entry->lock);
	ConditionVariableBroadcast(&entry->answered);
}

/* The function that a backend of release 1.0 starts as its worker. */
void
segid_worker_main(Datum argument)
{
	bool found;
	OldRoot *root = ShmemInitStruct("segid", sizeof(OldRoot), &found);
	OldWorker *worker = &root->workers[DatumGetInt32(argument)];
	dsa_area *area = dsa_attach(root->area);
	List *entries = NIL;
	uint32 ticket;
	ListCell *cell;

	memcpy(&ticket, MyBgworkerEntry->bgw_extra, sizeof(ticket));
	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	for (dsa_pointer at = root->queue; DsaPointerIsValid(at);)
	{
		OldEntry *entry = dsa_get_address(area, at);

		if (entry->queued_for == worker->database)
			entries = lappend(entries, entry);
		at = entry->next_queued;
	}
	if (worker->ticket == ticket)
		worker->state = 0;
	LWLockRelease(&root->lock);

	foreach (cell, entries)
		fail_requests(area, lfirst(cell));
	ereport(LOG, errmsg("segid was upgraded while the server was running"), errdetail(SEGID_RESTART_DETAIL), errhint(SEGID_RESTART_HINT));
}
