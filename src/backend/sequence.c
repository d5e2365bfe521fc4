/*
 * sequence.c
 *		Drawing from an ordinary sequence through segid's buffer.
 *
 * segid claims a block of values at a time by advancing the sequence itself, and buffers the block
 * in shared memory (shmem/sequence.c). A backend carves a slice, a run of values for its own use,
 * from that buffer, and then draws from the slice with no lock.
 *
 * Anyone else who moves the sequence, as with setval, changes the LSN of its page. So the fast
 * path, segid_sequence_ready, checks that the LSN is still the one that was seen under the page's
 * lock. This file is the slow path. It makes the same checks as nextval, and leaves to the server's
 * own nextval the sequences that the buffer cannot serve.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type.h"
#include "commands/sequence.h"
#include "storage/lmgr.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "backend/sequence.h"
#include "base/invalidation.h"
#include "shmem/wal.h"
#include "store/sequence_uses.h"
#include "store/statement.h"

#define INITIAL_SEQUENCES 16

static HTAB *sequences = NULL;		/* SegidSequence by OID */
static uint64 relation_changes = 0; /* counts relcache invalidations */

/*
 * The relcache callback; an invalid OID means every relation. ALTER SEQUENCE and TRUNCATE can move
 * a sequence to a new file and leave the old page's LSN as it was, so send the next draw through
 * the slow path.
 */
static void
relation_changed(Oid relation)
{
	SegidSequence *sequence;
	HASH_SEQ_STATUS scan;

	relation_changes++;
	if (OidIsValid(relation))
	{
		sequence = hash_search(sequences, &relation, HASH_FIND, NULL);
		if (sequence != NULL)
			segid_slice_suspend(&sequence->slice);
		return;
	}
	hash_seq_init(&scan, sequences);
	while ((sequence = hash_seq_search(&scan)) != NULL)
		segid_slice_suspend(&sequence->slice);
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

/*
 * Opens a sequence for the monitoring views, without waiting. Returns NULL if it is gone or locked,
 * if the user may not know how far it has got, or if its page cannot be read here: it is another
 * session's temporary sequence, or an unlogged one on a standby.
 */
Relation
segid_sequence_peek(Oid oid)
{
	Relation rel;

	if (!ConditionalLockRelationOid(oid, AccessShareLock))
		return NULL;
	rel = try_relation_open(oid, NoLock);
	if (rel != NULL && rel->rd_rel->relkind == RELKIND_SEQUENCE && !RELATION_IS_OTHER_TEMP(rel) &&
		(RelationIsPermanent(rel) || !RecoveryInProgress()) &&
		(pg_class_aclcheck(oid, GetUserId(), ACL_SELECT | ACL_USAGE) == ACLCHECK_OK ||
		 has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS)))
		return rel;
	if (rel != NULL)
		relation_close(rel, NoLock);
	UnlockRelationOid(oid, AccessShareLock);
	return NULL;
}

/*
 * Whether the current user may write a column, directly or by inserting through a view or a rule.
 */
static bool
may_write_column(Oid table, AttrNumber column)
{
	static SegidStatement through_views = {
		"SELECT FROM segid.writers($1) writer"
		" WHERE writer = 0 OR pg_has_role($2, writer, 'USAGE') LIMIT 1",
		{OIDOID, OIDOID},
	};
	Oid user = GetUserId();
	NullableDatum arguments[] = {
		segid_datum(ObjectIdGetDatum(table)),
		segid_datum(ObjectIdGetDatum(user)),
	};

	return pg_class_aclcheck(table, user, ACL_INSERT | ACL_UPDATE) == ACLCHECK_OK ||
		   pg_attribute_aclcheck(table, column, user, ACL_UPDATE) == ACLCHECK_OK ||
		   segid_statement_run(&through_views, arguments, NULL, NULL) > 0;
}

/* Whether the current user may write a column that had the sequence as its identity. */
static bool
writes_former_identity(Oid sequence)
{
	SegidNextvals nextvals = segid_nextvals();
	AttrNumber column;
	Oid root = segid_sequence_table(sequence, &column);
	List *tables = OidIsValid(root) ? lcons_oid(root, segid_sequence_tables(sequence)) : NIL;
	ListCell *table_cell;

	foreach (table_cell, tables)
	{
		Oid table = lfirst_oid(table_cell);
		ListCell *cell;

		foreach (cell, segid_table_uses(table, &nextvals))
		{
			const SegidUse *use = lfirst(cell);

			if (use->sequence == sequence && use->served &&
				OidIsValid(segid_identity_root(table, use)) && may_write_column(table, use->column))
				return true;
		}
	}
	return false;
}

/*
 * Whether the current user has one of "rights" on a sequence, or needs none. An identity column
 * needs no right on its sequence, and that must stay true after segid_attach has turned the
 * identity into a default. So the right to write such a column is enough.
 */
bool
segid_sequence_may_use(SegidSequence *sequence, AclMode rights)
{
	uint64 changes = segid_sequence_change_count();

	if (pg_class_aclcheck(sequence->oid, GetUserId(), rights) == ACLCHECK_OK ||
		(sequence->identity_user == GetUserId() && sequence->identity_user_as_of == changes))
		return true;
	if (!writes_former_identity(sequence->oid))
		return false;
	sequence->identity_user = GetUserId();
	sequence->identity_user_as_of = changes;
	return true;
}

/*
 * Whether the buffer cannot serve a sequence, because it cycles, descends, is not WAL-logged, or
 * has a file that is not committed yet. Also fills in "progression".
 */
static bool
needs_server_nextval(Relation rel, SegidProgression *progression)
{
	HeapTuple row = SearchSysCache1(SEQRELID, ObjectIdGetDatum(RelationGetRelid(rel)));
	Form_pg_sequence options;
	bool cycles;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for sequence %u", RelationGetRelid(rel));
	options = (Form_pg_sequence) GETSTRUCT(row);
	*progression = (SegidProgression){options->seqincrement, options->seqmax, options->seqcache};
	cycles = options->seqcycle;
	ReleaseSysCache(row);

	/*
	 * If this transaction made the sequence's file, a rollback would undo the claim while its
	 * values stayed in the buffer.
	 */
	return cycles || progression->increment < 0 || !RelationIsPermanent(rel) ||
		   rel->rd_createSubid != InvalidSubTransactionId ||
		   rel->rd_firstRelfilelocatorSubid != InvalidSubTransactionId;
}

/*
 * Opens a sequence with the lock and the checks of nextval. As there, the lock belongs to the top
 * transaction, so a rollback to a savepoint does not release it. "for_identity" says that the call
 * is the default of a former identity column.
 */
static Relation
open_sequence(SegidSequence *sequence, bool for_identity)
{
	ResourceOwner owner = CurrentResourceOwner;
	AclMode rights = ACL_USAGE | ACL_UPDATE;
	Relation rel;
	bool allowed;

	CurrentResourceOwner = TopTransactionResourceOwner;
	LockRelationOid(sequence->oid, RowExclusiveLock);
	CurrentResourceOwner = owner;
	rel = relation_open(sequence->oid, NoLock);
	if (rel->rd_rel->relkind != RELKIND_SEQUENCE)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a sequence", RelationGetRelationName(rel)));

	if (for_identity)
		allowed = segid_sequence_may_use(sequence, rights);
	else
		allowed = pg_class_aclcheck(sequence->oid, GetUserId(), rights) == ACLCHECK_OK;
	if (!allowed)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, RelationGetRelationName(rel));
	if (!rel->rd_islocaltemp)
		PreventCommandIfReadOnly("nextval()");
	PreventCommandIfParallelMode("nextval()");
	return rel;
}

/*
 * Waits until the WAL record that claimed a value is flushed, and confirmed by any synchronous
 * standby. Otherwise a crash or a failover could issue the value again. If this raises an error,
 * the value is skipped.
 */
static void
await_wal_record(SegidSequence *sequence, Relation rel, XLogRecPtr lsn)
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
					   RelationGetRelationName(rel), segid_claim_timeout_ms),
				errdetail("The claim is waiting for a synchronous standby."),
				errhint("Bring back a standby that synchronous_standby_names lists."));
}

/*
 * Draws a value from this backend's slice, or carves a new slice from the shared buffer. The page
 * must be locked, and is unlocked on return. Returns false if the sequence is at its limit, where
 * the server's nextval must give the value or raise the error.
 */
static bool
draw_buffered(SegidSequence *sequence, SegidSequencePage *page, const SegidProgression *progression,
			  int64 *value)
{
	SegidSlice *slice = &sequence->slice;
	SegidCarveStatus status = SEGID_STALE;
	XLogRecPtr wal_needed = InvalidXLogRecPtr;
	SegidCarve carve;

	/* Continue with the current slice if nobody else has moved the sequence. */
	if (sequence->handle.entry != NULL && segid_slice_has_more(slice) &&
		segid_sequence_is_in_step(&sequence->handle, page) &&
		segid_slice_resume(slice, &sequence->handle))
	{
		segid_page_watch(page, &sequence->watch);
		segid_page_unlock(page);
		*value = segid_slice_step(slice);
		return true;
	}

	carve = segid_slice_renew(slice, true);
	while (status == SEGID_STALE)
	{
		if (sequence->handle.entry == NULL || !segid_handle_is_current(&sequence->handle))
			sequence->handle = segid_entry_attach_sequence(sequence->oid);
		status = segid_sequence_carve(&sequence->handle, page, progression, &carve, &wal_needed);
	}
	segid_page_watch(page, &sequence->watch);
	segid_page_unlock(page);
	if (status != SEGID_CARVED)
		return false;
	await_wal_record(sequence, page->sequence, wal_needed);
	*value = segid_slice_fill(slice, &sequence->handle, &carve, progression->increment, false);
	return true;
}

/* Returns the next value when segid_sequence_ready is false. */
int64
segid_sequence_draw(SegidSequence *sequence, bool for_identity)
{
	SegidProgression progression;
	Relation rel;
	SegidSequencePage page;
	int64 value = 0;
	bool use_nextval;

	segid_slice_suspend(&sequence->slice);
	rel = open_sequence(sequence, for_identity);
	use_nextval = needs_server_nextval(rel, &progression);
	segid_page_lock(&page, rel);

	/* The buffer stores only positive values, so the server's nextval gives those below 1. */
	if (use_nextval || page.position.last_value < (page.position.is_called ? 0 : 1))
	{
		SegidName name = segid_sequence_name(sequence->oid);
		int64 lowest = page.position.last_value;

		if (page.position.is_called && lowest < PG_INT64_MAX)
			lowest++;

		/*
		 * The server's nextval does not register this transaction as a writer for the horizon. Do
		 * that now, under the page's lock, before anyone can see that the value is issued.
		 */
		segid_slice_register_writer(&sequence->slice, segid_source_of(&name),
									Max(lowest, PG_INT64_MIN + 1));
		segid_page_unlock(&page);
		use_nextval = true;
	}
	if (use_nextval || !draw_buffered(sequence, &page, &progression, &value))
		value =
			segid_slice_set_last_drawn(&sequence->slice, nextval_internal(sequence->oid, false));
	relation_close(rel, NoLock);
	return value;
}
