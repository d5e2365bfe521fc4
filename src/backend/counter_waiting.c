/*
 * counter_waiting.c
 *		The tables whose rows wait for the commit to be numbered.
 *
 * A deferred trigger numbers such rows. If that trigger is dropped first, as when a partition is
 * detached, the server skips its events in silence. So the commit checks every table whose trigger
 * had rows to number and has not fired since.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "backend/counter_scope.h"
#include "backend/counter_waiting.h"

typedef struct Waiting
{
	Oid relation;
	AttrNumber column;
	Oid trigger;
	SubTransactionId served_in; /* where the trigger has fired since the last row, or invalid */
} Waiting;

/* In TopTransactionContext. */
static List *tables = NIL;

static Waiting *
find_table(Oid trigger)
{
	for (int i = list_length(tables) - 1; i >= 0; i--)
		if (((Waiting *) list_nth(tables, i))->trigger == trigger)
			return list_nth(tables, i);
	return NULL;
}

/* Notes that a row needs the deferred trigger with this OID to fill a column. */
void
segid_waiting_add(Oid relation, AttrNumber column, Oid trigger)
{
	Waiting *table = find_table(trigger);

	if (table == NULL)
	{
		table = MemoryContextAlloc(TopTransactionContext, sizeof(Waiting));
		tables = segid_scopes_append(tables, table);
	}
	*table = (Waiting){relation, column, trigger, InvalidSubTransactionId};
}

/* Notes that a deferred trigger fires. It then fires for all the rows that wait for it. */
void
segid_waiting_served(Oid trigger)
{
	Waiting *table = find_table(trigger);

	if (table != NULL)
		table->served_in = GetCurrentSubTransactionId();
}

static bool
has_trigger(Relation rel, Oid trigger)
{
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
		if (rel->trigdesc->triggers[i].tgoid == trigger)
			return true;
	return false;
}

/* Whether this transaction has left a row with a null in the column. */
static bool
has_own_null(Relation rel, AttrNumber column)
{
	TableScanDesc scan = table_beginscan(rel, SnapshotSelf, 0, NULL);
	TupleTableSlot *row = table_slot_create(rel, NULL);
	bool found = false;
	bool isnull;

	while (!found && table_scan_getnextslot(scan, ForwardScanDirection, row))
		found = slot_attisnull(row, column) &&
				TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
					slot_getsysattr(row, MinTransactionIdAttributeNumber, &isnull)));
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	return found;
}

/* Refuses to commit rows that were never numbered. Deferred triggers have all fired by now. */
void
segid_waiting_before_commit(void)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		const Waiting *table = lfirst(cell);
		Relation rel = table->served_in == InvalidSubTransactionId
						   ? try_table_open(table->relation, AccessShareLock)
						   : NULL;

		if (rel == NULL)
			continue;
		if (!has_trigger(rel, table->trigger) &&
			table->column <= RelationGetNumberOfAttributes(rel) &&
			!TupleDescAttr(RelationGetDescr(rel), table->column - 1)->attisdropped &&
			has_own_null(rel, table->column))
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("rows of \"%s\" would be committed with no number",
						   RelationGetRelationName(rel)),
					errdetail("The table was detached, or lost its trigger, while they waited for the commit."),
					errhint("Run SET CONSTRAINTS ALL IMMEDIATE before changing the table."));
		table_close(rel, NoLock);
	}
}

/* Called when a subtransaction aborts, which queues the events that it fired again. */
void
segid_waiting_roll_back(SubTransactionId subtransaction)
{
	ListCell *cell;

	foreach (cell, tables)
		if (((Waiting *) lfirst(cell))->served_in >= subtransaction)
			((Waiting *) lfirst(cell))->served_in = InvalidSubTransactionId;
}

/* Called when the transaction has ended. The list is freed with its memory. */
void
segid_waiting_end(void)
{
	tables = NIL;
}
