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
#include "tcop/pquery.h"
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

/* Whether this transaction has started a statement that writes rows. */
static bool has_written = false;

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

		/* This is the first draw or poll since the server started. */
		segid_watches_set_aside();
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
		bucket->unlisted_turns++;
		bucket->forgotten = FullTransactionIdFromU64(Max(bucket->forgotten.value, xid.value));
		LWLockRelease(&bucket->lock);
	}
	is_unlisted = change > 0;
}

/*
 * Called when this transaction starts a statement that writes rows. It need not write any: an
 * INSERT ... ON CONFLICT DO NOTHING drops its IDs, and does not keep them for later.
 */
void
segid_writers_note_write(void)
{
	has_written = true;
}

/* No hook has seen the statement that loaded this library, as an INSERT's trigger may. */
static void
note_loading_statement(void)
{
	CommandTag command = ActivePortal != NULL ? ActivePortal->commandTag : CMDTAG_UNKNOWN;

	has_written |= command == CMDTAG_INSERT || command == CMDTAG_MERGE || command == CMDTAG_UPDATE;
}

/* Adds a writer for this transaction. Returns NULL if the transaction is unlisted. */
static SegidOpenWriter *
add_writer(uint64 source, int64 lowest, bool drew)
{
	SegidWriterBucket *bucket = segid_bucket_of(source);
	dsa_pointer pointer = InvalidDsaPointer;
	SegidOpenWriter *writer;

	if (is_unlisted)
		return NULL;
	if (segid_writer_round == SEGID_FIRST_ROUND)
		note_loading_statement();
	(void) first_xid();
	if (own_count < MAX_OWN_WRITERS)
		pointer = segid_allocate(sizeof(SegidOpenWriter));
	if (!DsaPointerIsValid(pointer))
	{
		count_unlisted(1, InvalidFullTransactionId);
		return NULL;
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
		.drew = drew,
	};
	if (DsaPointerIsValid(bucket->open))
		writer_at(bucket->open)->previous = pointer;
	bucket->open = pointer;
	LWLockRelease(&bucket->lock);
	own_writers[own_count++] = pointer;
	return writer;
}

/*
 * Registers this transaction's lowest ID of a source. The caller holds a lock that keeps readers
 * from seeing that ID as issued before this returns.
 */
void
segid_writer_register(uint64 source, int64 lowest)
{
	(void) add_writer(source, lowest, true);
}

/* Returns this transaction's latest writer of a source, or NULL. */
static SegidOpenWriter *
own_writer(uint64 source)
{
	for (int i = own_count - 1; i >= 0; i--)
	{
		if (writer_at(own_writers[i])->source == source)
			return writer_at(own_writers[i]);
	}
	return NULL;
}

/* Like segid_writer_register, for IDs that are loose whatever the transaction goes on to do. */
void
segid_writer_register_loose(uint64 source, int64 lowest, SegidLoose cause)
{
	SegidWriterBucket *bucket = segid_bucket_of(source);
	SegidOpenWriter *writer = own_writer(source);

	if (writer == NULL)
		writer = add_writer(source, lowest, true);
	LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
	if (writer != NULL)
	{
		writer->lowest = Min(writer->lowest, lowest);
		writer->loose = cause;
	}
	segid_watch_add_loose(source, lowest, cause);
	LWLockRelease(&bucket->lock);
}

/* Like segid_writer_register, for draws that the server's nextval is about to make. */
void
segid_writer_register_native(uint64 source, int64 lowest)
{
	SegidOpenWriter *writer = add_writer(source, lowest, true);

	/* Only a process that has locked the sequence's page, as the caller has, reads this. */
	if (writer != NULL)
		writer->native = true;
}

/* Whether a writer may have drawn with the server's nextval since the last call with "excuse". */
bool
segid_writers_drew_natively(uint64 source, SegidExcuse *excuse)
{
	SegidWriterBucket *bucket = segid_bucket_of(source);
	bool excused;

	LWLockAcquire(&bucket->lock, LW_SHARED);
	excused = excuse->native || bucket->unlisted_writers > 0 ||
			  excuse->unlisted_turns != bucket->unlisted_turns;
	*excuse = (SegidExcuse){false, bucket->unlisted_turns};
	for (dsa_pointer at = bucket->open; DsaPointerIsValid(at); at = writer_at(at)->next)
	{
		const SegidOpenWriter *writer = writer_at(at);

		excuse->native |= writer->source == source && writer->native && writer->pid != 0;
	}
	LWLockRelease(&bucket->lock);
	return excused;
}

/* Checks an ID against the horizons returned so far, and if it is above them, lowers the writer. */
static SegidAdmission
try_to_admit(uint64 source, SegidOpenWriter *writer, int64 id, bool from_dump)
{
	SegidWriterBucket *bucket = segid_bucket_of(source);
	SegidAdmission admission = writer != NULL && writer->drew ? SEGID_DRAWN_HERE : SEGID_ADMITTED;
	SegidWatch *watch;

	LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
	watch = segid_watch_get(source, true);
	if (watch == NULL)
		ereport(ERROR,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("segid has no shared memory left"),
				errhint("Raise segid.max_memory."));

	/* The horizon has been held below what this transaction drew ever since it was issued. */
	if (admission == SEGID_DRAWN_HERE)
		watch->state.assumed = Min(watch->state.assumed, writer->lowest - 1);
	from_dump &= watch->state.restoring;
	if (id <= watch->state.passed && !from_dump)
		admission = SEGID_PASSED;
	else if (id <= watch->state.assumed && !from_dump)
		admission = SEGID_MAYBE_PASSED;
	else if (writer != NULL)
		writer->lowest = Min(writer->lowest, id);
	LWLockRelease(&bucket->lock);
	return admission;
}

/*
 * Holds the horizon below the ID of a row that this transaction has stored, unless a horizon may
 * have passed it. A reader can come while a new writer is being added, so that checks twice.
 * A row "from_dump" is never too old while no consumer has polled since a dump made the guard.
 */
SegidAdmission
segid_writer_admit(uint64 source, int64 id, bool from_dump)
{
	SegidOpenWriter *writer = own_writer(source);
	SegidAdmission admission = try_to_admit(source, writer, id, from_dump);

	has_written = true;
	if (writer != NULL || admission != SEGID_ADMITTED)
		return admission;
	return try_to_admit(source, add_writer(source, id, false), id, from_dump);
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
		uint64 at = bucket->finished_count++ % SEGID_FINISHED_WRITERS;
		SegidFinishedWriter *oldest = &bucket->finished[at];
		FullTransactionId *newest = &bucket->block_newest[at / SEGID_FINISHED_BLOCK];

		newest->value = Max(newest->value, xid.value);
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
 * Why the IDs that a writer drew are loose, now that its transaction ends. A transaction ID is no
 * proof of a write after the server's nextval or PREPARE, which both take one.
 */
static SegidLoose
looseness(const SegidOpenWriter *writer, SegidOutcome outcome, FullTransactionId xid)
{
	if (writer->loose != SEGID_NOT_LOOSE || outcome == SEGID_ROLLED_BACK || has_written ||
		(outcome == SEGID_COMMITTED && FullTransactionIdIsValid(xid) && !writer->native))
		return writer->loose;
	return SEGID_LOOSE_UNSTORED;
}

/* Ends one writer of this transaction, or marks it as prepared, and wakes those who wait. */
static void
end_writer(dsa_pointer pointer, SegidOutcome outcome, FullTransactionId xid)
{
	SegidOpenWriter *writer = writer_at(pointer);
	SegidWriterBucket *bucket = segid_bucket_of(writer->source);
	SegidLoose loose = looseness(writer, outcome, xid);
	SegidWatch *watch;

	LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
	if (loose != SEGID_NOT_LOOSE)
		segid_watch_add_loose(writer->source, writer->lowest, loose);
	watch = segid_watch_find(writer->source);
	if (watch != NULL)
		watch->changes++;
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
	if (watch != NULL)
		ConditionVariableBroadcast(&watch->changed);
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
		end_writer(own_writers[--own_count], outcome, xid);
	has_written = false;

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

static WideSnapshot
widen_snapshot(Snapshot snapshot)
{
	FullTransactionId next = ReadNextFullTransactionId();

	return (WideSnapshot){snapshot, next, widen(snapshot->xmin, next)};
}

bool
segid_snapshot_sees_end(Snapshot snapshot, FullTransactionId xid)
{
	WideSnapshot view = widen_snapshot(snapshot);

	return has_ended_for(&view, xid);
}

/* Whether a transaction up to "newest" may have committed since the snapshot was taken. */
static bool
may_miss_commit(const WideSnapshot *view, FullTransactionId newest)
{
	Snapshot snapshot = view->snapshot;

	if (FullTransactionIdPrecedes(newest, view->xmin))
		return false;
	if (FullTransactionIdFollowsOrEquals(newest, widen(snapshot->xmax, view->next)))
		return true;
	for (uint32 i = 0; i < snapshot->xcnt; i++)
	{
		if (FullTransactionIdPrecedesOrEquals(widen(snapshot->xip[i], view->next), newest) &&
			TransactionIdDidCommit(snapshot->xip[i]))
			return true;
	}
	return false;
}

/* Whether the snapshot lacks a transaction that was prepared with no record of what it drew. */
static bool
misses_old_prepared(const WideSnapshot *view)
{
	FullTransactionId first = first_xid();

	/* An old transaction that still has a process is not prepared, and has registered. */
	for (uint32 i = 0; i < view->snapshot->xcnt; i++)
	{
		TransactionId xid = view->snapshot->xip[i];

		if (FullTransactionIdPrecedes(widen(xid, view->next), first) && BackendXidGetPid(xid) == 0)
			return true;
	}
	return false;
}

/* Like limit_to_writers, for one block of the ring. A place that is unused has the oldest xid. */
static void
limit_to_finished(const SegidFinishedWriter *block, uint64 source, const WideSnapshot *view,
				  SegidHorizon *horizon)
{
	for (const SegidFinishedWriter *writer = block; writer < block + SEGID_FINISHED_BLOCK; writer++)
	{
		if (writer->source == source && writer->lowest <= horizon->value &&
			!has_ended_for(view, writer->xid))
		{
			horizon->value = writer->lowest - 1;
			horizon->rises_unseen = true;
		}
	}
}

/* Lowers a horizon below the writers whose commits the snapshot does not see. */
static void
limit_to_writers(const SegidWriterBucket *bucket, uint64 source, const WideSnapshot *view,
				 SegidHorizon *horizon)
{
	for (dsa_pointer at = bucket->open; DsaPointerIsValid(at); at = writer_at(at)->next)
	{
		const SegidOpenWriter *writer = writer_at(at);

		if (writer->source == source && writer->lowest <= horizon->value &&
			(writer->pid != 0 || !has_ended_for(view, writer->prepared)))
		{
			horizon->value = writer->lowest - 1;
			horizon->since = writer->since;
			horizon->pid = writer->pid;
			horizon->rises_unseen = writer->pid == 0;
		}
	}
	for (size_t i = 0; i < lengthof(bucket->block_newest); i++)
	{
		if (!FullTransactionIdPrecedes(bucket->block_newest[i], view->xmin))
			limit_to_finished(&bucket->finished[i * SEGID_FINISHED_BLOCK], source, view, horizon);
	}
}

/*
 * Lowers a horizon below every ID of a source whose row the snapshot may fail to see. The caller
 * keeps the source from issuing IDs, and from taking any back, until this has returned.
 */
void
segid_writers_limit_horizon(const SegidPoll *poll, SegidHorizon *horizon)
{
	SegidWriterBucket *bucket = segid_bucket_of(poll->source);
	WideSnapshot view = widen_snapshot(poll->snapshot);
	SegidSettled settled = {0};
	FullTransactionId forgotten;
	SegidWatch *watch;

	horizon->loose = poll->loose;
	horizon->old_prepared = !poll->snapshot->takenDuringRecovery && misses_old_prepared(&view);
	horizon->unknown |=
		horizon->old_prepared || poll->snapshot->takenDuringRecovery || poll->too_early;

	LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
	limit_to_writers(bucket, poll->source, &view, horizon);
	watch = poll->polling ? segid_watch_get(poll->source, true) : segid_watch_find(poll->source);
	horizon->unknown |= bucket->unlisted_writers > 0 || (poll->polling && watch == NULL);
	if (watch != NULL)
	{
		segid_watch_limit_horizon(&watch->state, poll, horizon);
		settled = watch->state.settled;
	}
	forgotten = bucket->forgotten;
	LWLockRelease(&bucket->lock);

	/* Some transactions have ended with no record in the ring. The snapshot must see them all. */
	horizon->unknown |= may_miss_commit(&view, forgotten);
	horizon->unknown |= may_miss_commit(&view, settled.earlier);
	if (may_miss_commit(&view, settled.xid))
	{
		horizon->value = Min(horizon->value, settled.after);
		horizon->rises_unseen = true;
	}
}
