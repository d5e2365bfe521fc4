/*
 * horizon.c
 *		The ID up to which a statement sees every row that will ever commit.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_sequence.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "backend/horizon.h"
#include "backend/private_tag.h"
#include "backend/sequence.h"
#include "store/sequence_uses.h"

/* More answers than this are for statements that have ended, unless so many cursors are open. */
#define KEPT_ANSWERS 256

/* The horizon that a snapshot was given. Two snapshots with these two fields alike see the same commits. */
typedef struct Answer
{
	const SegidTag *tag;
	Oid sequence;
	TransactionId xmax;
	uint32 running;
	int64 value;
} Answer;

static List *answers = NIL; /* oldest first, in the top transaction's memory */

static List *
add_snapshots(List *snapshots, pairingheap_node *node, bool idle_too)
{
	for (; node != NULL; node = node->next_sibling)
	{
		Snapshot snapshot = pairingheap_container(SnapshotData, ph_node, node);

		snapshots = add_snapshots(snapshots, node->first_child, idle_too);
		if (idle_too || snapshot->active_count > 0)
			snapshots = lappend(snapshots, snapshot);
	}
	return snapshots;
}

/*
 * The snapshots of the queries that are running now, and with "idle_too" those of open cursors. A VOLATILE
 * function runs with a newer one than its caller's. The server keeps them all in a heap that it does not
 * export, but each one that is in it leads to the rest.
 */
static List *
snapshots_in_use(bool idle_too)
{
	Snapshot active = RegisterSnapshot(GetActiveSnapshot());
	pairingheap_node *top = &active->ph_node;
	List *snapshots;

	while (top->prev_or_parent != NULL)
		top = top->prev_or_parent;
	snapshots = add_snapshots(NIL, top, idle_too);
	UnregisterSnapshot(active);
	return snapshots;
}

static Snapshot
oldest_of(List *snapshots)
{
	Snapshot oldest = linitial(snapshots);
	ListCell *cell;

	foreach (cell, snapshots)
	{
		Snapshot other = lfirst(cell);

		if (other->xmax == oldest->xmax ? other->xcnt > oldest->xcnt
										: TransactionIdPrecedes(other->xmax, oldest->xmax))
			oldest = other;
	}
	return oldest;
}

static bool
is_for(const Answer *answer, Snapshot snapshot)
{
	return answer->xmax == snapshot->xmax && answer->running == snapshot->xcnt;
}

/* Makes room by dropping the answers for snapshots that are gone. */
static void
drop_stale_answers(void)
{
	List *snapshots = snapshots_in_use(true);
	ListCell *cell;
	ListCell *snapshot;

	foreach (cell, answers)
	{
		Answer *answer = lfirst(cell);
		bool live = false;

		foreach (snapshot, snapshots)
			live |= is_for(answer, lfirst(snapshot));
		if (!live)
		{
			answers = foreach_delete_current(answers, cell);
			pfree(answer);
		}
	}
}

static void
refuse(const char *name, const char *detail, const char *hint)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("\"%s\" has no horizon", name),
			errdetail("%s", detail),
			errhint("%s", hint));
}

static SegidHorizon
tag_horizon(const char *tag, Snapshot snapshot, bool polling)
{
	SegidName name = segid_tag_name(tag);
	SegidHorizon horizon = {.unknown = true};
	SegidMark mark = {0};

	/* Only this transaction has IDs of a private tag, and none of their rows has committed. */
	if (segid_private_entry(tag) == NULL &&
		!segid_draw_horizon(&name, NULL, snapshot, polling, &horizon))
	{
		/* A mark that this transaction has raised may be rolled back. */
		if (segid_mark_locked_by_me(tag) || !segid_mark_read(tag, &mark))
			mark.max_id = 0;
		(void) segid_draw_horizon(&name, &mark.max_id, snapshot, polling, &horizon);
	}
	if (horizon.unknown)
		horizon.value = 0;
	return horizon;
}

/* A column that draws from a sequence with the server's own nextval, which tells segid nothing. Null if there is none. */
static char *
unserved_column(Oid sequence)
{
	SegidNextvals nextvals = segid_nextvals();
	ListCell *table;
	ListCell *cell;

	foreach (table, segid_sequence_tables(sequence))
		foreach (cell, segid_table_uses(lfirst_oid(table), &nextvals))
		{
			const SegidUse *use = lfirst(cell);

			if (use->sequence == sequence && !use->served)
				return psprintf("%s.%s", get_rel_name(lfirst_oid(table)),
								get_attname(lfirst_oid(table), use->column, true));
		}
	return NULL;
}

/* Why a sequence has no horizon, or null. Sets "hint", and "floor" to a value below all of the sequence's. */
static const char *
sequence_obstacle(Relation rel, const char **hint, int64 *floor)
{
	SegidSequence *sequence = segid_sequence_get(RelationGetRelid(rel));
	HeapTuple row = SearchSysCacheCopy1(SEQRELID, ObjectIdGetDatum(sequence->oid));
	Form_pg_sequence options = (Form_pg_sequence) GETSTRUCT(row);
	uint64 changes = segid_sequence_changes();
	const char *column;

	*floor = Max(options->seqmin, PG_INT64_MIN + 1) - 1;
	*hint = "Change it with ALTER SEQUENCE.";
	if (options->seqincrement < 0 || options->seqcycle)
		return "Its values do not always rise: it descends or cycles.";
	if (options->seqcache > 1 && (!RelationIsPermanent(rel) || options->seqmin < 1))
		return "The server's nextval serves it, and with CACHE above 1 that gives values out of order.";

	column = sequence->all_served_as_of == changes ? NULL : unserved_column(sequence->oid);
	*hint = "Run segid_attach on the sequence, with identity => true if that is an identity column.";
	if (column != NULL)
		return psprintf("Column %s draws from it without segid.", column);
	sequence->all_served_as_of = changes;
	return NULL;
}

/* False if it has none, unless "polling": that raises the error. */
static bool
sequence_horizon(Relation rel, Snapshot snapshot, bool polling, SegidHorizon *horizon)
{
	const char *hint;
	int64 floor;
	const char *obstacle = sequence_obstacle(rel, &hint, &floor);
	SegidPage page;

	if (obstacle != NULL && polling)
		refuse(RelationGetRelationName(rel), obstacle, hint);
	if (obstacle != NULL)
		return false;
	segid_page_lock(&page, rel);
	*horizon = segid_sequence_horizon(&page, snapshot, polling);
	segid_page_unlock(&page);
	if (horizon->unknown)
		horizon->value = floor;
	return true;
}

/* Whoever may read a sequence, or the column that it fills, may know how far it has got. */
static bool
may_read(Oid sequence)
{
	AttrNumber column;
	Oid table;

	if (pg_class_aclcheck(sequence, GetUserId(), ACL_SELECT | ACL_USAGE | ACL_UPDATE) ==
		ACLCHECK_OK)
		return true;
	table = segid_sequence_table(sequence, &column);
	return OidIsValid(table) &&
		   (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
			pg_attribute_aclcheck(table, column, GetUserId(), ACL_SELECT) == ACLCHECK_OK);
}

static int64
work_out(SegidTag *tag, Oid sequence, Snapshot snapshot)
{
	SegidHorizon horizon;
	Relation rel;

	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION), errmsg("cannot execute segid_horizon() on a standby"),
				errdetail("Only the primary knows which transactions hold IDs."), errhint("Connect to the primary."));
	if (segid_citus_has_workers())
		refuse(tag != NULL ? tag->name : get_rel_name(sequence),
			   "In a Citus cluster, rows commit on other nodes, and no snapshot spans them.",
			   "Use logical decoding.");
	if (tag != NULL)
	{
		segid_tag_refresh(tag);
		if (tag->definition.cache == SEGID_CACHE_BACKEND)
			refuse(tag->name,
				   "With cache => 'backend', an idle connection keeps IDs for as long as it likes.",
				   "Set cache => 'statement' with segid_alter.");
		return tag_horizon(tag->name, snapshot, true).value;
	}

	rel = relation_open(sequence, AccessShareLock);
	if (rel->rd_rel->relkind != RELKIND_SEQUENCE || RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not a sequence", RelationGetRelationName(rel)),
				errhint("Name a tag or a sequence. pg_get_serial_sequence finds a column's."));
	(void) sequence_horizon(rel, snapshot, true, &horizon);
	relation_close(rel, AccessShareLock);
	return horizon.value;
}

/*
 * The horizon of a tag, or of a sequence if that is null. A statement keeps getting the same value: one
 * that rose during a scan would admit a row above one that the scan had passed over.
 */
int64
segid_horizon_of(SegidTag *tag, Oid sequence)
{
	List *snapshots = snapshots_in_use(false);
	Snapshot oldest = oldest_of(snapshots);
	MemoryContext old_context;
	Answer *answer;
	int64 value;

	if (tag == NULL && get_rel_relkind(sequence) == RELKIND_SEQUENCE && !may_read(sequence))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(sequence));
	list_free(snapshots);
	for (int i = list_length(answers) - 1; i >= 0; i--)
	{
		answer = list_nth(answers, i);
		if (answer->tag == tag && answer->sequence == sequence && is_for(answer, oldest))
			return answer->value;
	}

	value = work_out(tag, sequence, oldest);
	if (list_length(answers) % KEPT_ANSWERS == KEPT_ANSWERS - 1)
		drop_stale_answers();
	old_context = MemoryContextSwitchTo(TopTransactionContext);
	answer = palloc(sizeof(Answer));
	*answer = (Answer){tag, sequence, oldest->xmax, oldest->xcnt, value};
	answers = lappend(answers, answer);
	MemoryContextSwitchTo(old_context);
	return value;
}

/* The same for the views: false if there is none to show. It never waits for a sequence's lock. */
bool
segid_horizon_peek(const char *tag, Oid sequence, SegidHorizon *horizon)
{
	SegidDefinition definition;
	Relation rel;
	bool found;

	if (RecoveryInProgress() || segid_citus_has_workers())
		return false;
	if (tag != NULL)
	{
		found = segid_definition_read(tag, &definition) && definition.cache != SEGID_CACHE_BACKEND;
		if (found)
			*horizon = tag_horizon(tag, GetActiveSnapshot(), false);
		return found;
	}

	rel = segid_sequence_peek(sequence);
	if (rel == NULL)
		return false;
	found = sequence_horizon(rel, GetActiveSnapshot(), false, horizon);
	relation_close(rel, AccessShareLock);
	return found;
}

/* The transaction is over. */
void
segid_horizons_forget(void)
{
	answers = NIL;
}
