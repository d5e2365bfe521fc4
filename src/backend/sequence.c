/*
 * sequence.c
 *		Drawing from an ordinary sequence.
 *
 * Per value, the only extra check is that the sequence's page has the LSN that it had at the carve.
 * Anything else goes through the page's lock.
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

static HTAB *sequences = NULL;
static uint64 relation_changes = 0;

/* ALTER SEQUENCE and TRUNCATE move a sequence to a new file, which the watch on the old one cannot see. */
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

	/* OIDs that name no sequence must not pile up. The server has the errors for them. */
	if (get_rel_relkind(oid) != RELKIND_SEQUENCE)
		(void) nextval_internal(oid, true);
	sequence = hash_search(sequences, &oid, HASH_ENTER, &found);
	*sequence = (SegidSequence){.oid = oid};
	return sequence;
}

/* Rises whenever a table, a sequence or a role may have changed. */
uint64
segid_sequence_changes(void)
{
	return relation_changes + segid_invalidation_count;
}

/* Opens a sequence for the views. Null if it is gone, locked or unreadable here, or the user may not know how far it has got. */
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

/* Whether the user may write a column that had the sequence as its identity, directly or through a view. */
static bool
writes_former_identity(Oid sequence)
{
	static SegidStatement through_views = {
		"SELECT FROM segid.writers($1) writer WHERE writer = 0 OR pg_has_role($2, writer, 'USAGE') LIMIT 1", {OIDOID, OIDOID}};
	SegidNextvals nextvals = segid_nextvals();
	AttrNumber column;
	Oid root = segid_sequence_table(sequence, &column);
	List *tables = OidIsValid(root) ? lcons_oid(root, segid_sequence_tables(sequence)) : NIL;
	Oid user = GetUserId();
	ListCell *table;
	ListCell *cell;

	foreach (table, tables)
		foreach (cell, segid_table_uses(lfirst_oid(table), &nextvals))
		{
			const SegidUse *use = lfirst(cell);
			NullableDatum arguments[] = {segid_datum(ObjectIdGetDatum(lfirst_oid(table))),
										 segid_datum(ObjectIdGetDatum(user))};

			if (use->sequence == sequence && use->served &&
				OidIsValid(segid_identity_root(lfirst_oid(table), use)) &&
				(pg_class_aclcheck(lfirst_oid(table), user, ACL_INSERT | ACL_UPDATE) ==
					 ACLCHECK_OK ||
				 pg_attribute_aclcheck(lfirst_oid(table), use->column, user, ACL_UPDATE) ==
					 ACLCHECK_OK ||
				 segid_statement_run(&through_views, arguments, NULL, NULL) > 0))
				return true;
		}
	return false;
}

/* Whether the user has one of those rights on a sequence, or needs none since it was a column's identity. */
bool
segid_sequence_may_use(SegidSequence *sequence, AclMode rights)
{
	uint64 changes = segid_sequence_changes();

	if (pg_class_aclcheck(sequence->oid, GetUserId(), rights) == ACLCHECK_OK ||
		(sequence->writer == GetUserId() && sequence->writer_as_of == changes))
		return true;
	if (!writes_former_identity(sequence->oid))
		return false;
	sequence->writer = GetUserId();
	sequence->writer_as_of = changes;
	return true;
}

/* Whether a sequence's definition leaves it to the server's own nextval. If not, fills "progression". */
static bool
is_native(Relation rel, SegidProgression *progression)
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

	/* The file of a sequence that this transaction has made or restarted may yet be rolled back. */
	return cycles || progression->increment < 0 || !RelationIsPermanent(rel) ||
		   rel->rd_createSubid != InvalidSubTransactionId ||
		   rel->rd_firstRelfilelocatorSubid != InvalidSubTransactionId;
}

/* Takes nextval's lock, which lasts for the whole transaction, and makes nextval's checks. */
static Relation
open_sequence(SegidSequence *sequence, bool for_identity)
{
	ResourceOwner owner = CurrentResourceOwner;
	Relation rel;

	CurrentResourceOwner = TopTransactionResourceOwner;
	LockRelationOid(sequence->oid, RowExclusiveLock);
	CurrentResourceOwner = owner;
	rel = relation_open(sequence->oid, NoLock);
	if (rel->rd_rel->relkind != RELKIND_SEQUENCE)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a sequence", RelationGetRelationName(rel)));

	if (for_identity
			? !segid_sequence_may_use(sequence, ACL_USAGE | ACL_UPDATE)
			: pg_class_aclcheck(sequence->oid, GetUserId(), ACL_USAGE | ACL_UPDATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, RelationGetRelationName(rel));
	if (!rel->rd_islocaltemp)
		PreventCommandIfReadOnly("nextval()");
	PreventCommandIfParallelMode("nextval()");
	return rel;
}

/* Waits until the WAL record that covers a value is durable. After an error the value is never used. */
static void
await_record(SegidSequence *sequence, Relation rel, XLogRecPtr lsn)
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

/* Gets a value through the buffer. False if the server's nextval must give it, or the error. Unlocks the page. */
static bool
draw_buffered(SegidSequence *sequence, SegidPage *page, const SegidProgression *progression,
			  int64 *value)
{
	SegidSlice *slice = &sequence->slice;
	SegidCarveStatus status = SEGID_STALE;
	XLogRecPtr needs = InvalidXLogRecPtr;
	SegidCarve carve;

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
		status = segid_sequence_carve(&sequence->handle, page, progression, &carve, &needs);
	}
	segid_page_watch(page, &sequence->watch);
	segid_page_unlock(page);
	if (status != SEGID_CARVED)
		return false;
	await_record(sequence, page->sequence, needs);
	*value = segid_slice_fill(slice, &sequence->handle, &carve, progression->increment, false);
	return true;
}

/* The next value, for a caller whom the fast path has turned away. */
int64
segid_sequence_draw(SegidSequence *sequence, bool for_identity)
{
	SegidProgression progression;
	Relation rel;
	SegidPage page;
	int64 value = 0;
	bool native;

	segid_slice_suspend(&sequence->slice);
	rel = open_sequence(sequence, for_identity);
	native = is_native(rel, &progression);
	segid_page_lock(&page, rel);

	/* The buffer has no room for zero or less. */
	if (native || page.position.last_value < (page.position.is_called ? 0 : 1))
	{
		SegidName name = segid_sequence_name(sequence->oid);

		/* Before the value exists, since the server's nextval tells nobody. */
		segid_slice_hold(&sequence->slice, segid_source_of(&name),
						 Max(page.position.last_value + (page.position.is_called &&
														 page.position.last_value < PG_INT64_MAX),
							 PG_INT64_MIN + 1));
		segid_page_unlock(&page);
		native = true;
	}
	if (native || !draw_buffered(sequence, &page, &progression, &value))
		value = segid_slice_record(&sequence->slice, nextval_internal(sequence->oid, false));
	relation_close(rel, NoLock);
	return value;
}
