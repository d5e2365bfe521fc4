/*
 * sequence.c
 *		Drawing from an ordinary sequence.
 *
 * A command's first draw opens the sequence: it makes the checks of nextval, and pins the page.
 * The first draws take one value each from the page (shmem/sequence.c). A command that goes on
 * drawing takes slices, which are runs of values for its own use. A slice is stored where the
 * server keeps a session's cached values (store/sequence_session.c), so it acts like a CACHE that
 * lasts for one command, and currval is always the server's own.
 *
 * While a slice is in use, last_value is at its end. The unused tail is given back when the command
 * ends, and before this session reads last_value or runs a utility statement. That is skipped if
 * another session has looked at the sequence meanwhile, since it may have acted on what it saw.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_sequence.h"
#include "commands/sequence.h"
#include "storage/lmgr.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "backend/sequence.h"
#include "backend/slice.h"
#include "base/invalidation.h"
#include "shmem/moves.h"
#include "shmem/wal.h"

#define INITIAL_SEQUENCES 16

/* Each open sequence pins a buffer, so a command that draws from more closes them all. */
#define MAX_OPEN 8

/*
 * A tail that cannot be given back is a gap. So an ordinary statement takes no slice, and in a
 * larger one a slice is a small share of what was taken before it.
 */
#define SINGLE_DRAWS 64
#define SLICE_SHARES 8
#define MAX_SLICE 4096

static HTAB *sequences = NULL;		/* SegidSequence by OID */
static uint64 relation_changes = 0; /* counts relcache invalidations */

static SegidSequence *open_sequences[MAX_OPEN];
static int open_count = 0;

/* segid_writer_round of the last transaction that could read last_value. It takes no slices. */
static uint64 reading_round = 0;

/* Sends the next draw from a sequence through the slow path. */
static void
suspend(const SegidSequence *sequence)
{
	if (segid_last_source == sequence)
		segid_last_source = NULL;
}

/* The relcache callback; an invalid OID means every relation. */
static void
relation_changed(Oid relation)
{
	relation_changes++;
	for (int i = 0; i < open_count; i++)
	{
		if (!OidIsValid(relation) || open_sequences[i]->oid == relation)
		{
			open_sequences[i]->is_stale = true;
			suspend(open_sequences[i]);
		}
	}
}

/* Called when the server frees its records. */
static void
records_discarded(void)
{
	SegidSequence *sequence;
	HASH_SEQ_STATUS scan;

	hash_seq_init(&scan, sequences);
	while ((sequence = hash_seq_search(&scan)) != NULL)
	{
		sequence->record = NULL;
		sequence->is_stale = true;
		suspend(sequence);
	}
}

/* Returns this backend's state for a sequence, and creates it at the first use. */
SegidSequence *
segid_sequence_get(Oid oid)
{
	SegidSequence *sequence;
	bool found;

	if (sequences == NULL)
	{
		HASHCTL options = {.keysize = sizeof(Oid), .entrysize = sizeof(SegidSequence)};

		sequences =
			hash_create("segid sequences", INITIAL_SEQUENCES, &options, HASH_ELEM | HASH_BLOBS);
		segid_watch_relations(relation_changed);
		segid_session_on_discard(records_discarded);
	}
	sequence = hash_search(sequences, &oid, HASH_FIND, NULL);
	if (sequence != NULL)
		return sequence;

	/*
	 * Nothing is ever removed from the table, so add only sequences. For any other OID, let the
	 * server's nextval raise its usual error.
	 */
	if (get_rel_relkind(oid) != RELKIND_SEQUENCE)
		(void) nextval_internal(oid, true);
	sequence = hash_search(sequences, &oid, HASH_ENTER, &found);
	*sequence = (SegidSequence){.oid = oid};
	return sequence;
}

/* Returns a counter that rises whenever a table, a sequence or a role may have changed. */
uint64
segid_sequence_change_count(void)
{
	return relation_changes + segid_invalidation_count;
}

/* Drops what is left of a slice, and gives it back to the sequence if nobody can tell. */
static void
end_slice(SegidSequence *sequence)
{
	SegidSessionRecord *record = sequence->record;
	SegidSequencePage *page = &sequence->page;
	XLogRecPtr lsn = page->position.lsn;
	int64 end = sequence->slice_end;
	int64 unused;

	/* This session's own setval or nextval may have ended the slice already. */
	sequence->slice_end = 0;
	if (end == 0 || record == NULL || record->cached != end || record->current == end)
		return;
	unused = (end - record->current) / record->increment;
	record->cached = record->current;

	segid_page_lock(page);
	segid_sequence_settle(&sequence->handle, page, record->current, unused,
						  sequence->unread && !segid_page_had_readers(page) &&
							  page->position.lsn == lsn && page->position.last_value == end);
	segid_page_unlock(page);
}

/* Closes every open sequence. It reads no catalog, so it can run while a transaction ends. */
void
segid_sequences_close(void)
{
	ResourceOwner owner = CurrentResourceOwner;

	while (open_count > 0)
	{
		SegidSequence *sequence = open_sequences[--open_count];

		suspend(sequence);
		sequence->is_open = false;
		sequence->user = InvalidOid;
		if (sequence->native)
			continue;
		end_slice(sequence);
		CurrentResourceOwner = TopTransactionResourceOwner;
		segid_page_unpin(&sequence->page);
		CurrentResourceOwner = owner;
	}
}

/* Called when the rest of this transaction may read a sequence's last_value. */
void
segid_sequences_expect_read(void)
{
	reading_round = segid_writer_round;
	segid_sequences_close();
}

/* Raises the error that nextval would, unless the current user may draw in this way. */
static void
check_rights(SegidSequence *sequence, SegidCaller caller)
{
	AclMode rights = ACL_USAGE | ACL_UPDATE;
	bool allowed = true;

	if (caller == SEGID_ATTACHED_IDENTITY)
		allowed = segid_may_use_identity(sequence->oid, rights, &sequence->identity_right,
										 segid_sequence_change_count());
	else if (caller != SEGID_IDENTITY)
		allowed = pg_class_aclcheck(sequence->oid, GetUserId(), rights) == ACLCHECK_OK;
	if (!allowed)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(sequence->oid));
}

/*
 * Reads a sequence's definition. Returns false if segid cannot serve it, because it cycles,
 * descends, is not WAL-logged, or has a file that a rollback would remove.
 */
static bool
read_definition(SegidSequence *sequence, Relation rel)
{
	HeapTuple row = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence->oid));
	Form_pg_sequence options;
	bool rises;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for sequence %u", sequence->oid);
	options = (Form_pg_sequence) GETSTRUCT(row);
	sequence->progression =
		(SegidProgression){options->seqincrement, options->seqmax, options->seqcache};
	sequence->has_cache = options->seqcache > 1;
	rises = !options->seqcycle && options->seqincrement > 0;
	ReleaseSysCache(row);

	return rises && RelationIsPermanent(rel) && rel->rd_createSubid == InvalidSubTransactionId &&
		   rel->rd_firstRelfilelocatorSubid == InvalidSubTransactionId;
}

/* Takes nextval's lock. As there, a rollback to a savepoint does not release it. */
static Relation
lock_sequence(Oid oid)
{
	ResourceOwner owner = CurrentResourceOwner;
	Relation rel;

	CurrentResourceOwner = TopTransactionResourceOwner;
	LockRelationOid(oid, RowExclusiveLock);
	CurrentResourceOwner = owner;
	rel = relation_open(oid, NoLock);
	if (rel->rd_rel->relkind != RELKIND_SEQUENCE)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a sequence", RelationGetRelationName(rel)));
	return rel;
}

/* Opens a sequence for this command, with the checks of nextval. */
static void
open_sequence(SegidSequence *sequence, SegidCaller caller)
{
	ResourceOwner owner = CurrentResourceOwner;
	Relation rel = lock_sequence(sequence->oid);

	check_rights(sequence, caller);
	if (!rel->rd_islocaltemp)
		PreventCommandIfReadOnly("nextval()");
	PreventCommandIfParallelMode("nextval()");
	if (sequence->is_open || open_count == MAX_OPEN)
		segid_sequences_close();

	sequence->native = !read_definition(sequence, rel);
	if (!sequence->native && sequence->record == NULL)
		sequence->record = segid_session_record(rel);
	sequence->native |= sequence->record == NULL;
	if (!sequence->native)
	{
		/* The server drops its cached values when it sees a new file. It must not drop a slice. */
		if (sequence->record->file != rel->rd_rel->relfilenode)
			sequence->record->cached = sequence->record->current;
		sequence->record->file = rel->rd_rel->relfilenode;
		CurrentResourceOwner = TopTransactionResourceOwner;
		segid_page_pin(&sequence->page, rel);
		CurrentResourceOwner = owner;
	}
	open_sequences[open_count++] = sequence;
	sequence->is_open = true;
	sequence->is_stale = false;
	sequence->taken = 0;
	segid_at_command_end(segid_sequences_close);
	relation_close(rel, NoLock);
}

/*
 * Waits until the WAL record that claimed a value is flushed, and confirmed by any synchronous
 * standby. Otherwise a crash or a failover could issue the value again. If this raises an error,
 * the value is skipped.
 */
static void
await_wal_record(SegidSequence *sequence, XLogRecPtr lsn)
{
	double started;
	bool durable;

	if (segid_wal_is_durable(lsn))
		return;
	started = segid_seconds();
	durable = segid_wal_await(lsn);
	segid_sequence_count_wait(&sequence->handle, segid_seconds() - started, !durable);
	if (!durable)
		ereport(ERROR,
				errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("could not claim values of sequence \"%s\" within %d ms",
					   get_rel_name(sequence->oid), segid_claim_timeout_ms),
				errdetail("The claim is waiting for a synchronous standby."),
				errhint("Bring back a standby that synchronous_standby_names lists."));
}

/* Returns how many values to take next. */
static int64
slice_size(const SegidSequence *sequence)
{
	if (sequence->taken < SINGLE_DRAWS || reading_round == segid_writer_round)
		return 1;
	return Min(sequence->taken / SLICE_SHARES, MAX_SLICE);
}

static void
attach_if_stale(SegidSequence *sequence)
{
	if (sequence->handle.entry == NULL || !segid_handle_is_current(&sequence->handle))
		sequence->handle = segid_entry_attach_sequence(sequence->oid);
}

/* Takes the next values from the page. Returns false if the server's nextval has to answer. */
static bool
carve_values(SegidSequence *sequence, SegidCarve *carve)
{
	SegidSequencePage *page = &sequence->page;
	SegidCarveStatus status = SEGID_STALE;
	XLogRecPtr needed = InvalidXLogRecPtr;

	while (status == SEGID_STALE)
	{
		attach_if_stale(sequence);
		segid_page_lock(page);
		status =
			segid_sequence_carve(&sequence->handle, page, &sequence->progression, carve, &needed);
		if (status == SEGID_CARVED && carve->count > 1)
			sequence->unread = segid_page_watch_readers(page);
		segid_page_unlock(page);
	}
	if (status != SEGID_CARVED)
		return false;
	sequence->writer_round = segid_writer_round;
	sequence->taken += carve->count;
	await_wal_record(sequence, needed);
	return true;
}

/*
 * Puts new values into the session's record, with currval just before the first. The caller must
 * issue that one at once. Returns false if the server's nextval has to answer.
 */
static bool
refill(SegidSequence *sequence)
{
	SegidSessionRecord *record = sequence->record;
	SegidCarve carve = {.count = slice_size(sequence),
						.register_writer = sequence->writer_round != segid_writer_round};

	/* Values that the server has cached are dropped too, since they would come out of order. */
	end_slice(sequence);
	record->cached = record->current;
	if (!carve_values(sequence, &carve))
		return false;
	record->increment = sequence->progression.increment;
	record->current = carve.first - record->increment;
	record->cached = carve.last;
	record->has_current = true;
	sequence->slice_end = carve.count > 1 ? carve.last : 0;
	return true;
}

/*
 * Registers this transaction as a writer of a sequence, for draws that the server's nextval is
 * about to make. That is done under the page's lock, before anyone can see such a value as issued.
 */
void
segid_sequence_register_writer(Oid oid)
{
	SegidSequence *sequence = segid_sequence_get(oid);
	SegidSequencePage page;
	Relation rel;

	if (sequence->native_round == segid_writer_round)
		return;
	rel = lock_sequence(oid);
	(void) read_definition(sequence, rel);
	segid_page_pin(&page, rel);
	while (sequence->native_round != segid_writer_round)
	{
		attach_if_stale(sequence);
		segid_page_lock(&page);
		if (segid_moves_expect_native(&sequence->handle, &page, &sequence->progression))
			sequence->native_round = sequence->writer_round = segid_writer_round;
		segid_page_unlock(&page);
	}
	segid_page_unpin(&page);
	relation_close(rel, NoLock);
}

/* Leaves a draw to the server's nextval. */
static int64
draw_natively(SegidSequence *sequence)
{
	int64 value;

	suspend(sequence);
	if (sequence->native_round != segid_writer_round)
		segid_sequence_register_writer(sequence->oid);
	value = nextval_internal(sequence->oid, false);
	segid_lastval_note_sequence(NULL);
	return value;
}

/* Issues the next value in the session's record through the server, so that lastval follows. */
static int64
step_through_server(SegidSequence *sequence)
{
	int64 expected = sequence->record->current + sequence->record->increment;
	int64 value;

	/* After a refill, a cancel would leave currval at a value that this session never drew. */
	HOLD_INTERRUPTS();
	value = nextval_internal(sequence->oid, false);
	RESUME_INTERRUPTS();
	if (value != expected || sequence->record->current != expected)
	{
		/* Whatever segid has written there, the server must not issue values from it. */
		ResetSequenceCaches();
		elog(ERROR, "the server's record of sequence %u is not as segid expects", sequence->oid);
	}
	segid_lastval_note_sequence(sequence->is_stale ? NULL : sequence);
	return value;
}

/* Returns the next value. It makes every check that segid_sequence_ready leaves out. */
static pg_noinline int64
check_and_draw(SegidSequence *sequence, SegidCaller caller)
{
	bool is_new = sequence->user != GetUserId() || sequence->caller < caller;
	bool has_slice;

	if (sequence->is_open && is_new)
		check_rights(sequence, caller);
	if (!sequence->is_open || sequence->is_stale || XactReadOnly || IsInParallelMode())
		open_sequence(sequence, caller);
	if (is_new || sequence->taken == 0)
		sequence->caller = caller;
	sequence->user = GetUserId();

	/* Under the setting, a sequence with a CACHE keeps the values that it would have natively. */
	if (sequence->native ||
		(sequence->has_cache && (caller == SEGID_IDENTITY || caller == SEGID_NEXTVAL)))
		return draw_natively(sequence);

	/* A new LSN may be another session's setval, which must take effect at once. */
	has_slice = sequence->slice_end != 0 && sequence->record->cached == sequence->slice_end &&
				sequence->record->current != sequence->slice_end &&
				segid_page_is_unchanged(&sequence->page);
	if (!has_slice && !refill(sequence))
		return draw_natively(sequence);
	if (segid_last_source == sequence)
		return segid_sequence_step(sequence);
	return step_through_server(sequence);
}

/*
 * Returns the next value when the fast path cannot. That path is closed while the server may draw
 * unseen, as in the transaction that loads this library. But if the session knows no other
 * sequence, lastval has stayed with this one since its slice began.
 */
int64
segid_sequence_draw(SegidSequence *sequence, SegidCaller caller)
{
	if (segid_last_source == NULL && sequence->slice_end != 0 && !sequence->is_stale &&
		sequence->record->cached == sequence->slice_end &&
		segid_sequence_has_value(sequence, caller) && segid_session_has_one_record())
		return segid_sequence_step(sequence);
	return check_and_draw(sequence, caller);
}
