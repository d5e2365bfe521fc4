/*
 * sequence_position.c
 *		Reading and advancing a sequence's position without drawing from it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_sequence.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "backend/sequence.h"
#include "backend/sequence_position.h"

/*
 * Opens a sequence for the monitoring views, without waiting. Returns NULL if it is gone or locked,
 * if the user may not know how far it has got, or if its page cannot be read here: it is another
 * session's temporary sequence, or an unlogged one on a standby.
 */
Relation
segid_sequence_peek(Oid oid)
{
	Relation rel;

	segid_sequences_close();
	if (!ConditionalLockRelationOid(oid, SEGID_SEQUENCE_LOCK))
		return NULL;
	rel = try_relation_open(oid, NoLock);
	if (rel != NULL && rel->rd_rel->relkind == RELKIND_SEQUENCE && !RELATION_IS_OTHER_TEMP(rel) &&
		(RelationIsPermanent(rel) || !RecoveryInProgress()) &&
		(pg_class_aclcheck(oid, GetUserId(), ACL_SELECT | ACL_USAGE) == ACLCHECK_OK ||
		 has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS)))
		return rel;
	if (rel != NULL)
		relation_close(rel, NoLock);
	UnlockRelationOid(oid, SEGID_SEQUENCE_LOCK);
	return NULL;
}

static Form_pg_sequence
options_of(Relation rel)
{
	HeapTuple row = SearchSysCacheCopy1(SEQRELID, ObjectIdGetDatum(RelationGetRelid(rel)));

	return HeapTupleIsValid(row) ? (Form_pg_sequence) GETSTRUCT(row) : NULL;
}

/* Returns the increment of a sequence that the user may set, and that can be advanced to "past". */
static int64
check_advance(Relation rel, int64 past)
{
	Form_pg_sequence options = options_of(rel);

	if (pg_class_aclcheck(RelationGetRelid(rel), GetUserId(), ACL_UPDATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, RelationGetRelationName(rel));
	PreventCommandIfReadOnly("segid_sync()");
	if (options == NULL || options->seqincrement < 0 || past > options->seqmax)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a sequence that can rise to %lld",
					   RelationGetRelationName(rel), (long long) past),
				errhint("Use setval."));
	return options->seqincrement;
}

/*
 * Moves a sequence by whole steps, so that its next value is above "past". Returns false if it is
 * already. setval would not do: it would lower a sequence that others have drawn further meanwhile.
 */
static bool
move_past(Relation rel, uint64 increment, int64 past)
{
	SegidSequencePage page;
	int64 last;
	bool behind;

	segid_sequences_close();
	segid_page_pin(&page, rel);
	segid_page_lock(&page);
	last = page.position.last_value;
	behind = past >= last;
	if (behind)
	{
		last = past - (int64) (((uint64) past - (uint64) last) % increment);
		behind = last > page.position.last_value || !page.position.is_called;
	}
	if (behind)
	{
		(void) segid_page_begin_change(&page);
		if (RelationNeedsWAL(rel))
			segid_page_log(&page, last);
		segid_page_move(&page, last, 0);
	}
	segid_page_unlock(&page);
	segid_page_unpin(&page);
	return behind;
}

/* Does move_past for a user who may set the sequence. */
bool
segid_sequence_advance(Oid oid, int64 past)
{
	Relation rel = relation_open(oid, SEGID_SEQUENCE_LOCK);
	uint64 increment = (uint64) check_advance(rel, past);
	bool behind;

	/* With a transaction ID, the commit flushes the record and waits for any standby. */
	(void) GetTopTransactionId();
	behind = move_past(rel, increment, past);
	relation_close(rel, behind ? NoLock : SEGID_SEQUENCE_LOCK);
	return behind;
}

/* Moves a sequence to where it stood, or if that is not known, by whole steps past "passed". */
static bool
move_back_up(Relation rel, Form_pg_sequence options, int64 passed, SegidPosition before)
{
	if (before.last_issued < passed)
		return move_past(rel, (uint64) options->seqincrement, Min(passed, options->seqmax));

	/* A value that was about to be issued is skipped if only that keeps the sequence in step. */
	if (!before.called && options->seqincrement > 1)
		before.last_issued++;
	return move_past(rel, 1, Min(before.last_issued, options->seqmax));
}

/*
 * Undoes the fall of a sequence that stands below "passed", on segid's own behalf. The record is
 * flushed here, since the transaction may be read-only or about to fail.
 */
bool
segid_sequence_put_back(Oid oid, int64 passed, SegidPosition before)
{
	Relation rel = relation_open(oid, SEGID_SEQUENCE_LOCK);
	Form_pg_sequence options = options_of(rel);
	bool behind = options != NULL && options->seqincrement > 0 && !options->seqcycle &&
				  segid_sequence_last_issued(oid) < passed &&
				  move_back_up(rel, options, passed, before);

	if (behind)
		XLogFlush(XactLastRecEnd);
	relation_close(rel, SEGID_SEQUENCE_LOCK);
	return behind;
}

/* Returns the highest value that a sequence may have issued. The caller has locked it. */
int64
segid_sequence_last_issued(Oid oid)
{
	Relation rel = relation_open(oid, NoLock);
	SegidSequencePage page;

	segid_page_pin(&page, rel);
	segid_page_lock(&page);
	segid_page_unlock(&page);
	segid_page_unpin(&page);
	relation_close(rel, NoLock);
	return segid_page_last_issued(&page);
}
