/*
 * horizon.c
 *		Who holds the horizon back: the lowest ID that each open transaction has drawn.
 *
 * A transaction registers when it first draws from a source, and leaves once its commit is visible. A
 * reader's snapshot is older than its call, so a writer can be both gone and invisible to it. A ring
 * keeps those that left last. Holds are apart from the entries, which may be evicted at any time.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "shmem/horizon.h"
#include "shmem/layout.h"

/* A transaction that draws from more sources than this takes one blanket hold for the rest. */
#define MAX_HOLDS 1024

uint64 segid_writer_round = 1;

static dsa_pointer own_holds[MAX_HOLDS];
static int own_count = 0;
static bool has_blanket = false;

static SegidWriterBucket *
bucket_of(uint64 source)
{
	return &segid_root()->writers[source % SEGID_WRITER_BUCKETS];
}

static SegidOpenWriter *
hold_at(dsa_pointer pointer)
{
	return segid_at(pointer);
}

/* The first transaction that cannot have drawn before this server started, or was promoted. Not during recovery. */
static FullTransactionId
first_xid(void)
{
	pg_atomic_uint64 *first = &segid_root()->first_xid;
	uint64 unset = 0;

	if (pg_atomic_read_u64(first) == 0)
		(void) pg_atomic_compare_exchange_u64(first, &unset,
											  U64FromFullTransactionId(
												  ReadNextFullTransactionId()));
	return FullTransactionIdFromU64(pg_atomic_read_u64(first));
}

/* Starts or ends a hold on every source. "xid" is that of the transaction that ends one, if it has any. */
static void
change_blanket(int change, FullTransactionId xid)
{
	for (int i = 0; i < SEGID_WRITER_BUCKETS; i++)
	{
		SegidWriterBucket *bucket = &segid_root()->writers[i];

		LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
		bucket->unlisted_writers += change;
		bucket->forgotten = FullTransactionIdFromU64(Max(bucket->forgotten.value, xid.value));
		LWLockRelease(&bucket->lock);
	}
	has_blanket = change > 0;
}

/* Registers this transaction's lowest ID of a source. The caller keeps others from seeing that ID as issued until then. */
void
segid_writer_register(uint64 source, int64 lowest)
{
	SegidWriterBucket *bucket = bucket_of(source);
	dsa_pointer pointer;
	SegidOpenWriter *hold;

	if (has_blanket)
		return;
	(void) first_xid();
	pointer = own_count < MAX_HOLDS ? segid_allocate(sizeof(SegidOpenWriter)) : InvalidDsaPointer;
	if (!DsaPointerIsValid(pointer))
	{
		change_blanket(1, InvalidFullTransactionId);
		return;
	}

	hold = hold_at(pointer);
	LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
	*hold = (SegidOpenWriter){InvalidDsaPointer, bucket->open, source, lowest, GetCurrentStatementStartTimestamp(), MyProcPid};
	if (DsaPointerIsValid(bucket->open))
		hold_at(bucket->open)->previous = pointer;
	bucket->open = pointer;
	LWLockRelease(&bucket->lock);
	own_holds[own_count++] = pointer;
}

/* Takes a hold off its bucket's list, into the ring if "xid" is valid. The caller has locked the bucket, and frees it. */
static void
finish(SegidWriterBucket *bucket, const SegidOpenWriter *hold, FullTransactionId xid)
{
	if (DsaPointerIsValid(hold->next))
		hold_at(hold->next)->previous = hold->previous;
	*(DsaPointerIsValid(hold->previous) ? &hold_at(hold->previous)->next : &bucket->open) = hold->next;
	if (FullTransactionIdIsValid(xid))
	{
		SegidFinishedWriter *oldest =
			&bucket->finished[bucket->finished_count++ % SEGID_FINISHED_WRITERS];

		bucket->forgotten =
			FullTransactionIdFromU64(Max(bucket->forgotten.value, oldest->xid.value));
		*oldest = (SegidFinishedWriter){hold->source, hold->lowest, xid};
	}
}

/* A transaction ID of a live snapshot with its epoch. */
static FullTransactionId
widen(TransactionId xid, FullTransactionId next)
{
	return FullTransactionIdFromU64(next.value -
									(TransactionId) (XidFromFullTransactionId(next) - xid));
}

/* Nothing calls segid when a prepared transaction ends. So each one that is prepared clears away those that have. */
static void
finish_prepared(SegidWriterBucket *bucket)
{
	FullTransactionId oldest = widen(TransactionXmin, ReadNextFullTransactionId());

	for (dsa_pointer at = bucket->open; DsaPointerIsValid(at);)
	{
		const SegidOpenWriter *hold = hold_at(at);
		dsa_pointer next = hold->next;

		if (hold->pid == 0 &&
			(FullTransactionIdPrecedes(hold->prepared, oldest) ||
			 !TransactionIdIsInProgress(XidFromFullTransactionId(hold->prepared))))
		{
			finish(bucket, hold, hold->prepared);
			segid_free(at, sizeof(SegidOpenWriter));
		}
		at = next;
	}
}

/* Called when the transaction has ended and its slices are back, and after a commit has become visible. */
void
segid_writers_end(SegidOutcome outcome)
{
	FullTransactionId xid =
		outcome == SEGID_ROLLED_BACK ? InvalidFullTransactionId : GetTopFullTransactionIdIfAny();

	segid_writer_round++;
	while (own_count > 0)
	{
		dsa_pointer pointer = own_holds[--own_count];
		SegidOpenWriter *hold = hold_at(pointer);
		SegidWriterBucket *bucket = bucket_of(hold->source);

		LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
		if (outcome == SEGID_PREPARED)
		{
			finish_prepared(bucket);
			hold->pid = 0;
			hold->prepared = xid;
		}
		else
			finish(bucket, hold, xid);
		LWLockRelease(&bucket->lock);
		if (outcome != SEGID_PREPARED)
			segid_free(pointer, sizeof(SegidOpenWriter));
	}

	/* A prepared transaction with no holds to show is treated as one from before a restart. */
	if (has_blanket && outcome == SEGID_PREPARED)
	{
		pg_atomic_uint64 *first = &segid_root()->first_xid;
		uint64 seen = pg_atomic_read_u64(first);

		while (seen <= xid.value && !pg_atomic_compare_exchange_u64(first, &seen, xid.value + 1))
			continue;
	}
	if (has_blanket)
		change_blanket(-1, xid);
}

/* A snapshot, with its bounds widened. */
typedef struct View
{
	Snapshot snapshot;
	FullTransactionId next;
	FullTransactionId xmin;
} View;

static bool
has_ended_for(const View *view, FullTransactionId xid)
{
	return FullTransactionIdPrecedes(xid, view->xmin) ||
		   !XidInMVCCSnapshot(XidFromFullTransactionId(xid), view->snapshot);
}

/*
 * Whether the snapshot may miss the commit of a transaction that has no record here. Those are the ones
 * up to "forgotten" that have committed by now, and the ones from before the server started.
 */
static void
check_history(const View *view, FullTransactionId forgotten, SegidHorizon *horizon)
{
	Snapshot snapshot = view->snapshot;
	FullTransactionId xmax = widen(snapshot->xmax, view->next);
	FullTransactionId first = first_xid();

	horizon->unknown |=
		snapshot->takenDuringRecovery || FullTransactionIdFollowsOrEquals(forgotten, xmax);
	for (uint32 i = 0; i < snapshot->xcnt; i++)
	{
		TransactionId xid = snapshot->xip[i];

		/* One that has a process has had it from its start, and has registered what it drew. */
		if (FullTransactionIdPrecedes(widen(xid, view->next), first) && BackendXidGetPid(xid) == 0)
			horizon->unknown = horizon->old_prepared = true;
		else if (FullTransactionIdPrecedesOrEquals(widen(xid, view->next), forgotten) &&
				 TransactionIdDidCommit(xid))
			horizon->unknown = true;
	}
}

/*
 * Lowers a horizon below every ID of a source whose row the snapshot may fail to see. The caller keeps
 * the source from issuing IDs, and from taking any back, until it has returned.
 */
void
segid_writers_limit_horizon(uint64 source, Snapshot snapshot, SegidHorizon *horizon)
{
	SegidWriterBucket *bucket = bucket_of(source);
	FullTransactionId next = ReadNextFullTransactionId();
	View view = {snapshot, next, widen(snapshot->xmin, next)};
	FullTransactionId forgotten;

	LWLockAcquire(&bucket->lock, LW_SHARED);
	for (dsa_pointer at = bucket->open; DsaPointerIsValid(at); at = hold_at(at)->next)
	{
		const SegidOpenWriter *hold = hold_at(at);

		if (hold->source == source && hold->lowest <= horizon->value &&
			(hold->pid != 0 || !has_ended_for(&view, hold->prepared)))
		{
			horizon->value = hold->lowest - 1;
			horizon->since = hold->since;
			horizon->pid = hold->pid;
		}
	}
	for (uint64 i = 0; i < Min(bucket->finished_count, SEGID_FINISHED_WRITERS); i++)
	{
		const SegidFinishedWriter *hold = &bucket->finished[i];

		if (!FullTransactionIdPrecedes(hold->xid, view.xmin) && hold->source == source &&
			hold->lowest <= horizon->value && !has_ended_for(&view, hold->xid))
			horizon->value = hold->lowest - 1;
	}
	horizon->unknown |= bucket->unlisted_writers > 0;
	forgotten = bucket->forgotten;
	LWLockRelease(&bucket->lock);
	check_history(&view, forgotten, horizon);
}
