/*
 * horizon.c
 *		The writers that a horizon must stay below.
 *
 * A source's horizon is the ID up to which a snapshot sees every row that will ever commit. A
 * writer is a transaction that has drawn from the source. It registers its lowest ID at its first
 * draw, and leaves the list of open writers once its commit is visible.
 *
 * A reader's snapshot is older than its call, so a writer may have left the list and still be
 * invisible to that snapshot. A ring therefore keeps the writers that finished last. Writers are
 * kept apart from the entries, which may be evicted at any time.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "shmem/horizon.h"
#include "shmem/layout.h"

/*
 * A transaction that draws from more sources than this, or finds no memory, becomes "unlisted". No
 * horizon of any source is known until it ends.
 */
#define MAX_OWN_WRITERS 1024

uint64 segid_writer_round = SEGID_FIRST_ROUND;

static dsa_pointer own_writers[MAX_OWN_WRITERS];
static int own_count = 0;
static bool is_unlisted = false;

static SegidWriterBucket *
bucket_of(uint64 source)
{
	return &segid_root()->writers[source % SEGID_WRITER_BUCKETS];
}

static SegidOpenWriter *
writer_at(dsa_pointer pointer)
{
	return segid_at(pointer);
}

/*
 * Returns the oldest transaction ID that is sure to have registered what it drew. An older one may
 * have been prepared before this server started or was promoted. Do not call it during recovery.
 */
static FullTransactionId
first_xid(void)
{
	pg_atomic_uint64 *first = &segid_root()->first_xid;
	uint64 unset = 0;

	if (pg_atomic_read_u64(first) == 0)
	{
		FullTransactionId next = ReadNextFullTransactionId();

		(void) pg_atomic_compare_exchange_u64(first, &unset, U64FromFullTransactionId(next));
	}
	return FullTransactionIdFromU64(pg_atomic_read_u64(first));
}

/*
 * Counts this transaction among the writers that found no room in the list ("change" is +1), or
 * takes it out of that count when it ends (-1). No horizon is known while there is such a writer.
 * If it committed, "xid" is its ID, and snapshots that do not see that commit get none either.
 */
static void
count_unlisted(int change, FullTransactionId xid)
{
	for (int i = 0; i < SEGID_WRITER_BUCKETS; i++)
	{
		SegidWriterBucket *bucket = &segid_root()->writers[i];

		LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
		bucket->unlisted_writers += change;
		bucket->forgotten = FullTransactionIdFromU64(Max(bucket->forgotten.value, xid.value));
		LWLockRelease(&bucket->lock);
	}
	is_unlisted = change > 0;
}

/*
 * Registers this transaction's lowest ID of a source. The caller holds a lock that keeps readers
 * from seeing that ID as issued before this returns.
 */
void
segid_writer_register(uint64 source, int64 lowest)
{
	SegidWriterBucket *bucket = bucket_of(source);
	dsa_pointer pointer = InvalidDsaPointer;
	SegidOpenWriter *writer;

	if (is_unlisted)
		return;
	(void) first_xid();
	if (own_count < MAX_OWN_WRITERS)
		pointer = segid_allocate(sizeof(SegidOpenWriter));
	if (!DsaPointerIsValid(pointer))
	{
		count_unlisted(1, InvalidFullTransactionId);
		return;
	}

	writer = writer_at(pointer);
	LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
	*writer = (SegidOpenWriter){
		.previous = InvalidDsaPointer,
		.next = bucket->open,
		.source = source,
		.lowest = lowest,
		.since = GetCurrentStatementStartTimestamp(),
		.pid = MyProcPid,
	};
	if (DsaPointerIsValid(bucket->open))
		writer_at(bucket->open)->previous = pointer;
	bucket->open = pointer;
	LWLockRelease(&bucket->lock);
	own_writers[own_count++] = pointer;
}

/*
 * Registers this transaction as one that may draw from any source, unseen. No horizon is known
 * until it ends.
 */
void
segid_writer_register_unlisted(void)
{
	if (is_unlisted)
		return;
	(void) first_xid();
	count_unlisted(1, InvalidFullTransactionId);
}

/*
 * Takes a writer off its bucket's open list and, if "xid" is valid, adds it to the ring. The caller
 * has locked the bucket, and frees the writer.
 */
static void
finish_writer(SegidWriterBucket *bucket, const SegidOpenWriter *writer, FullTransactionId xid)
{
	if (DsaPointerIsValid(writer->next))
		writer_at(writer->next)->previous = writer->previous;
	if (DsaPointerIsValid(writer->previous))
		writer_at(writer->previous)->next = writer->next;
	else
		bucket->open = writer->next;
	if (FullTransactionIdIsValid(xid))
	{
		SegidFinishedWriter *oldest =
			&bucket->finished[bucket->finished_count++ % SEGID_FINISHED_WRITERS];

		bucket->forgotten =
			FullTransactionIdFromU64(Max(bucket->forgotten.value, oldest->xid.value));
		*oldest = (SegidFinishedWriter){writer->source, writer->lowest, xid};
	}
}

/* Adds the epoch to a transaction ID from a live snapshot. "next" is the next ID to be assigned. */
static FullTransactionId
widen(TransactionId xid, FullTransactionId next)
{
	TransactionId age = XidFromFullTransactionId(next) - xid;

	return FullTransactionIdFromU64(next.value - age);
}

/*
 * Finishes the prepared writers whose transactions have ended. No callback tells segid when one
 * does, so each transaction that is being prepared cleans up after earlier ones.
 */
static void
finish_prepared(SegidWriterBucket *bucket)
{
	FullTransactionId oldest = widen(TransactionXmin, ReadNextFullTransactionId());

	for (dsa_pointer at = bucket->open; DsaPointerIsValid(at);)
	{
		const SegidOpenWriter *writer = writer_at(at);
		dsa_pointer next = writer->next;

		if (writer->pid == 0 &&
			(FullTransactionIdPrecedes(writer->prepared, oldest) ||
			 !TransactionIdIsInProgress(XidFromFullTransactionId(writer->prepared))))
		{
			finish_writer(bucket, writer, writer->prepared);
			segid_free(at, sizeof(SegidOpenWriter));
		}
		at = next;
	}
}

/*
 * Ends this transaction's writers, or marks them as prepared. It must be called after the slices
 * have been given back, and after a commit has become visible.
 */
void
segid_writers_end(SegidOutcome outcome)
{
	FullTransactionId xid =
		outcome == SEGID_ROLLED_BACK ? InvalidFullTransactionId : GetTopFullTransactionIdIfAny();

	segid_writer_round++;
	while (own_count > 0)
	{
		dsa_pointer pointer = own_writers[--own_count];
		SegidOpenWriter *writer = writer_at(pointer);
		SegidWriterBucket *bucket = bucket_of(writer->source);

		LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
		if (outcome == SEGID_PREPARED)
		{
			finish_prepared(bucket);
			writer->pid = 0;
			writer->prepared = xid;
		}
		else
			finish_writer(bucket, writer, xid);
		LWLockRelease(&bucket->lock);
		if (outcome != SEGID_PREPARED)
			segid_free(pointer, sizeof(SegidOpenWriter));
	}

	/*
	 * An unlisted transaction has no record that could outlast PREPARE. Raise first_xid past it, so
	 * that readers treat it like one that was prepared before a restart.
	 */
	if (is_unlisted && outcome == SEGID_PREPARED)
	{
		pg_atomic_uint64 *first = &segid_root()->first_xid;
		uint64 seen = pg_atomic_read_u64(first);

		while (seen <= xid.value && !pg_atomic_compare_exchange_u64(first, &seen, xid.value + 1))
			continue;
	}
	if (is_unlisted)
		count_unlisted(-1, xid);
}

/* A snapshot, with the full transaction IDs that are needed to compare against it. */
typedef struct WideSnapshot
{
	Snapshot snapshot;
	FullTransactionId next;
	FullTransactionId xmin;
} WideSnapshot;

/* Whether a transaction had ended when the snapshot was taken. */
static bool
has_ended_for(const WideSnapshot *view, FullTransactionId xid)
{
	return FullTransactionIdPrecedes(xid, view->xmin) ||
		   !XidInMVCCSnapshot(XidFromFullTransactionId(xid), view->snapshot);
}

/*
 * Marks the horizon as unknown if the snapshot may miss the commit of a writer that has no record.
 * That is a transaction up to "forgotten" that has committed since the snapshot was taken, or a
 * prepared one that is older than first_xid.
 */
static void
check_history(const WideSnapshot *view, FullTransactionId forgotten, SegidHorizon *horizon)
{
	Snapshot snapshot = view->snapshot;
	FullTransactionId xmax = widen(snapshot->xmax, view->next);
	FullTransactionId first = first_xid();

	horizon->unknown |=
		snapshot->takenDuringRecovery || FullTransactionIdFollowsOrEquals(forgotten, xmax);
	for (uint32 i = 0; i < snapshot->xcnt; i++)
	{
		TransactionId xid = snapshot->xip[i];

		/* An old transaction that still has a process is not prepared, and has registered. */
		if (FullTransactionIdPrecedes(widen(xid, view->next), first) && BackendXidGetPid(xid) == 0)
			horizon->unknown = horizon->old_prepared = true;
		else if (FullTransactionIdPrecedesOrEquals(widen(xid, view->next), forgotten) &&
				 TransactionIdDidCommit(xid))
			horizon->unknown = true;
	}
}

/*
 * Lowers a horizon below every ID of a source whose row the snapshot may fail to see. The caller
 * keeps the source from issuing IDs, and from taking any back, until this has returned.
 */
void
segid_writers_limit_horizon(uint64 source, Snapshot snapshot, SegidHorizon *horizon)
{
	SegidWriterBucket *bucket = bucket_of(source);
	FullTransactionId next = ReadNextFullTransactionId();
	WideSnapshot view = {snapshot, next, widen(snapshot->xmin, next)};
	FullTransactionId forgotten;

	LWLockAcquire(&bucket->lock, LW_SHARED);
	for (dsa_pointer at = bucket->open; DsaPointerIsValid(at); at = writer_at(at)->next)
	{
		const SegidOpenWriter *writer = writer_at(at);

		if (writer->source == source && writer->lowest <= horizon->value &&
			(writer->pid != 0 || !has_ended_for(&view, writer->prepared)))
		{
			horizon->value = writer->lowest - 1;
			horizon->since = writer->since;
			horizon->pid = writer->pid;
		}
	}
	for (uint64 i = 0; i < Min(bucket->finished_count, SEGID_FINISHED_WRITERS); i++)
	{
		const SegidFinishedWriter *writer = &bucket->finished[i];

		if (!FullTransactionIdPrecedes(writer->xid, view.xmin) && writer->source == source &&
			writer->lowest <= horizon->value && !has_ended_for(&view, writer->xid))
			horizon->value = writer->lowest - 1;
	}
	horizon->unknown |= bucket->unlisted_writers > 0;
	forgotten = bucket->forgotten;
	LWLockRelease(&bucket->lock);
	check_history(&view, forgotten, horizon);
}
