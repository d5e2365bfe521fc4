/*
 * horizon.c
 *		The horizon: the ID up to which a statement sees every row that will ever commit.
 *
 * Transactions do not commit in the order of their IDs, so a reader that polls for rows above the
 * last ID it saw can miss some. It misses none if it stops at the horizon. Each transaction that
 * draws is registered as a writer, with its lowest ID, and shmem/horizon.c keeps the horizon below
 * the IDs of every writer whose commit a given snapshot cannot see.
 *
 * This file is the reader's side. It chooses the snapshot, refuses the tags and sequences that
 * cannot have a horizon, and gives a statement the same answer each time it asks. When no safe
 * value can be worked out, the answer is a value below every ID. That poll reads nothing, and a
 * later one catches up.
 *
 * "polling" is true when an application asks for the horizon, and false when a monitoring view
 * does.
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
#include "backend/sequence_position.h"
#include "store/sequence_uses.h"
#include "store/stand_ins.h"

/* Stale answers are dropped each time the list is about to reach a multiple of this length. */
#define ANSWERS_PER_CLEANUP 256

/*
 * A horizon that was returned for a snapshot. The snapshot is identified by its xmax and its number
 * of running transactions. While xmax stays the same, transactions can only leave that set, so two
 * snapshots that agree in both see the same commits.
 */
typedef struct Answer
{
	const SegidTag *tag; /* NULL for a sequence */
	Oid sequence;
	TransactionId xmax;
	uint32 running; /* the snapshot's xcnt */
	int64 value;
} Answer;

static List *answers = NIL; /* oldest first, in TopTransactionContext */

/*
 * Appends the snapshots at a node of the server's heap, at its later siblings, and below them all.
 */
static List *
add_snapshots(List *snapshots, pairingheap_node *node, bool include_idle)
{
	for (; node != NULL; node = node->next_sibling)
	{
		Snapshot snapshot = pairingheap_container(SnapshotData, ph_node, node);

		snapshots = add_snapshots(snapshots, node->first_child, include_idle);
		if (include_idle || snapshot->active_count > 0)
			snapshots = lappend(snapshots, snapshot);
	}
	return snapshots;
}

/*
 * Returns the snapshots of the queries that are running now. There can be several, because a
 * VOLATILE function runs with a newer snapshot than the query that calls it. With "include_idle",
 * it also returns those that are registered but not active, such as those of open cursors.
 *
 * The server keeps registered snapshots in a pairing heap that is private to snapmgr.c. To reach
 * it, register the active snapshot, and follow the links from that node up to the root.
 */
static List *
snapshots_in_use(bool include_idle)
{
	Snapshot active = RegisterSnapshot(GetActiveSnapshot());
	pairingheap_node *top = &active->ph_node;
	List *snapshots;

	while (top->prev_or_parent != NULL)
		top = top->prev_or_parent;
	snapshots = add_snapshots(NIL, top, include_idle);
	UnregisterSnapshot(active);
	return snapshots;
}

/* Returns the snapshot that sees the fewest commits. */
static Snapshot
oldest_snapshot(List *snapshots)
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
answer_matches_snapshot(const Answer *answer, Snapshot snapshot)
{
	return answer->xmax == snapshot->xmax && answer->running == snapshot->xcnt;
}

/*
 * Drops the answers for snapshots that are gone, so that a long transaction does not pile them up.
 */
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
			live |= answer_matches_snapshot(answer, lfirst(snapshot));
		if (!live)
		{
			answers = foreach_delete_current(answers, cell);
			pfree(answer);
		}
	}
}

static void
report_no_horizon(const char *name, const char *detail, const char *hint)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("\"%s\" has no horizon", name),
			errdetail("%s", detail),
			errhint("%s", hint));
}

/*
 * Works out a tag's horizon, from its buffer in shared memory if it has one, and otherwise from its
 * mark, the highest ID claimed. The value is zero if the horizon is unknown.
 */
static SegidHorizon
tag_horizon(const char *tag, Snapshot snapshot, bool polling)
{
	SegidName name = segid_tag_name(tag);
	SegidHorizon horizon = {.unknown = true};
	SegidMark mark = {0};

	/*
	 * A tag whose mark this transaction inserted is private. No row with one of its IDs has
	 * committed, so its horizon is left unknown.
	 */
	if (segid_private_entry(tag) == NULL &&
		!segid_draw_horizon(&name, NULL, snapshot, polling, &horizon))
	{
		/* Do not trust a mark that this transaction may have raised, since it may roll back. */
		if (segid_mark_locked_by_me(tag) || !segid_mark_read(tag, &mark))
			mark.max_id = 0;
		(void) segid_draw_horizon(&name, &mark.max_id, snapshot, polling, &horizon);
	}
	if (horizon.unknown)
		horizon.value = 0;
	return horizon;
}

/*
 * Returns the name of a column that draws from the sequence with the server's own nextval, or NULL
 * if there is none. Transactions that draw that way are not registered as writers.
 */
static char *
column_bypassing_segid(Oid sequence)
{
	SegidNextvals nextvals = segid_nextvals();
	ListCell *table_cell;

	foreach (table_cell, segid_sequence_tables(sequence))
	{
		Oid table = lfirst_oid(table_cell);
		ListCell *cell;

		foreach (cell, segid_table_uses(table, &nextvals))
		{
			const SegidUse *use = lfirst(cell);

			if (use->sequence == sequence && !use->served)
				return psprintf("%s.%s", get_rel_name(table),
								get_attname(table, use->column, true));
		}
	}
	return NULL;
}

/*
 * Returns the reason why a sequence has no horizon, and sets "hint" to the remedy. Returns NULL if
 * it has one. Either way, sets "floor" to the value to give for an unknown horizon, which is just
 * below the sequence's minimum.
 */
static const char *
why_no_horizon(Relation rel, const char **hint, int64 *floor)
{
	SegidSequence *sequence = segid_sequence_get(RelationGetRelid(rel));
	HeapTuple row = SearchSysCacheCopy1(SEQRELID, ObjectIdGetDatum(sequence->oid));
	Form_pg_sequence options = (Form_pg_sequence) GETSTRUCT(row);
	uint64 changes = segid_sequence_change_count();
	const char *column;

	*floor = Max(options->seqmin, PG_INT64_MIN + 1) - 1;
	*hint = "Change it with ALTER SEQUENCE.";
	if (options->seqincrement < 0 || options->seqcycle)
		return "Its values do not always rise: it descends or cycles.";
	if (options->seqcache > 1 && (!RelationIsPermanent(rel) || options->seqmin < 1))
		return "The server's nextval serves it, and with CACHE above 1 that gives values out of order.";

	if (segid_serves_sequences() && options->seqcache == 1)
		return NULL;

	/* Finding the columns takes catalog scans, so repeat it only after a change. */
	if (sequence->all_served_as_of == changes)
		return NULL;
	column = column_bypassing_segid(sequence->oid);
	if (segid_serves_sequences())
		*hint = "Set its CACHE to 1 with ALTER SEQUENCE, so that segid serves it.";
	else
		*hint = "Turn on segid.serve_sequences, or run segid_attach on the sequence.";
	if (column != NULL)
		return psprintf("Column %s draws from it without segid.", column);
	sequence->all_served_as_of = changes;
	return NULL;
}

/*
 * Works out a sequence's horizon. If the sequence cannot have one, raises an error when "polling",
 * and otherwise returns false.
 */
static bool
sequence_horizon(Relation rel, Snapshot snapshot, bool polling, SegidHorizon *horizon)
{
	const char *hint;
	int64 floor;
	const char *reason = why_no_horizon(rel, &hint, &floor);
	SegidSequencePage page;

	if (reason != NULL && polling)
		report_no_horizon(RelationGetRelationName(rel), reason, hint);
	if (reason != NULL)
		return false;
	segid_page_pin(&page, rel);
	segid_page_lock(&page);
	*horizon = segid_sequence_horizon(&page, snapshot, polling);
	segid_page_unlock(&page);
	segid_page_unpin(&page);
	if (horizon->unknown)
		horizon->value = floor;
	return true;
}

/*
 * Whether the current user may know how far a sequence has got. That takes a right on the sequence,
 * or the right to read the column that owns it.
 */
static bool
may_read_sequence(Oid sequence)
{
	Oid user = GetUserId();
	AttrNumber column;
	Oid table;

	if (pg_class_aclcheck(sequence, user, ACL_SELECT | ACL_USAGE | ACL_UPDATE) == ACLCHECK_OK)
		return true;
	table = segid_sequence_table(sequence, &column);
	return OidIsValid(table) &&
		   (pg_class_aclcheck(table, user, ACL_SELECT) == ACLCHECK_OK ||
			pg_attribute_aclcheck(table, column, user, ACL_SELECT) == ACLCHECK_OK);
}

/*
 * Works out the horizon of "tag", or of "sequence" if "tag" is NULL. Raises an error if it has
 * none.
 */
static int64
compute_horizon(SegidTag *tag, Oid sequence, Snapshot snapshot)
{
	SegidHorizon horizon;
	Relation rel;

	if (RecoveryInProgress())
		ereport(ERROR,
				errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot execute segid_horizon() on a standby"),
				errdetail("Only the primary knows which transactions hold IDs."),
				errhint("Connect to the primary."));
	if (segid_citus_has_workers())
		report_no_horizon(tag != NULL ? tag->name : get_rel_name(sequence),
						  "In a Citus cluster, rows commit on other nodes, and no snapshot spans them.",
						  "Use logical decoding.");
	if (tag != NULL)
	{
		segid_tag_refresh(tag);
		if (tag->definition.cache == SEGID_CACHE_BACKEND)
			report_no_horizon(tag->name,
							  "With cache => 'backend', an idle connection keeps IDs for as long as it likes.",
							  "Set cache => 'statement' with segid_alter.");
		return tag_horizon(tag->name, snapshot, true).value;
	}

	rel = relation_open(sequence, SEGID_SEQUENCE_LOCK);
	if (rel->rd_rel->relkind != RELKIND_SEQUENCE || RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a sequence", RelationGetRelationName(rel)),
				errhint("Name a tag or a sequence. pg_get_serial_sequence finds a column's."));
	(void) sequence_horizon(rel, snapshot, true, &horizon);
	relation_close(rel, SEGID_SEQUENCE_LOCK);
	return horizon.value;
}

/*
 * Returns the horizon of "tag", or of "sequence" if "tag" is NULL, for the oldest snapshot that a
 * running query uses.
 *
 * A statement gets the same value each time. If the value rose during a scan, the scan could return
 * a row with a higher ID than one that it had skipped, and the reader would never see the skipped
 * row.
 */
int64
segid_horizon_of(SegidTag *tag, Oid sequence)
{
	List *snapshots = snapshots_in_use(false);
	Snapshot oldest = oldest_snapshot(snapshots);
	MemoryContext old_context;
	Answer *answer;
	int64 value;

	if (tag == NULL && get_rel_relkind(sequence) == RELKIND_SEQUENCE &&
		!may_read_sequence(sequence))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(sequence));
	list_free(snapshots);
	for (int i = list_length(answers) - 1; i >= 0; i--)
	{
		answer = list_nth(answers, i);
		if (answer->tag == tag && answer->sequence == sequence &&
			answer_matches_snapshot(answer, oldest))
			return answer->value;
	}

	value = compute_horizon(tag, sequence, oldest);
	if (list_length(answers) % ANSWERS_PER_CLEANUP == ANSWERS_PER_CLEANUP - 1)
		drop_stale_answers();
	old_context = MemoryContextSwitchTo(TopTransactionContext);
	answer = palloc(sizeof(Answer));
	*answer = (Answer){tag, sequence, oldest->xmax, oldest->xcnt, value};
	answers = lappend(answers, answer);
	MemoryContextSwitchTo(old_context);
	return value;
}

/*
 * Works out a horizon for the monitoring views. Unlike segid_horizon_of, it returns false if there
 * is none, does not wait for a sequence's relation lock, and does not remember the answer.
 */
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
	relation_close(rel, SEGID_SEQUENCE_LOCK);
	return found;
}

/* Called when the transaction has ended. The answers are freed with its memory. */
void
segid_horizons_forget(void)
{
	answers = NIL;
}
