/*
 * row_update.c
 *		Setting one column of a row that this transaction has written.
 *
 * A numbered column's trigger uses this to store a number in a row that has already been inserted.
 * It goes through the executor as logical replication does, with indexes, constraints and row
 * triggers.
 *
 * An UPDATE statement would need a right that whoever inserted the row may lack. Running one as the
 * table's owner would run the table's triggers as that role, under the caller's search_path.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "parser/parse_relation.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "store/row_update.h"

/*
 * Follows the updates of the row at "place", and reads its latest version into "slot". Returns
 * false if the row was deleted, or has moved to another partition.
 */
bool
segid_row_fetch_latest(Relation rel, ItemPointerData place, TupleTableSlot *slot)
{
	TableScanDesc scan = table_beginscan_tid(rel, SnapshotSelf);

	table_tuple_get_latest_tid(scan, &place);
	table_endscan(scan);
	return table_tuple_fetch_row_version(rel, &place, SnapshotSelf, slot);
}

/*
 * Sets up the executor for an UPDATE of one column. The column must be named, since it decides
 * which triggers fire and which generated columns are computed.
 */
static EState *
begin_update(Relation rel, AttrNumber column, ResultRelInfo *target)
{
	EState *executor = CreateExecutorState();
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	entry->rtekind = RTE_RELATION;
	entry->relid = RelationGetRelid(rel);
	entry->relkind = rel->rd_rel->relkind;
	entry->rellockmode = RowExclusiveLock;
	segid_init_range_table(executor, entry,
						   bms_make_singleton(column - FirstLowInvalidHeapAttributeNumber));
	InitResultRelInfo(target, rel, 1, NULL, 0);
	executor->es_opened_result_relations = list_make1(target);
	executor->es_output_cid = GetCurrentCommandId(true);
	executor->es_snapshot = GetActiveSnapshot();
	ExecOpenIndices(target, false);
	return executor;
}

/* Sets one column of a row that segid_row_fetch_latest has read, as a command of its own. */
void
segid_row_update(Relation rel, TupleTableSlot *row, AttrNumber column, Datum value)
{
	ResultRelInfo *target = makeNode(ResultRelInfo);
	TupleDesc description = RelationGetDescr(rel);
	TupleTableSlot *changed;
	EState *executor;
	EPQState recheck;

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	executor = begin_update(rel, column, target);
	changed = ExecInitExtraTupleSlot(executor, description, &TTSOpsVirtual);
	slot_getallattrs(row);
	memcpy(changed->tts_values, row->tts_values, description->natts * sizeof(Datum));
	memcpy(changed->tts_isnull, row->tts_isnull, description->natts * sizeof(bool));
	changed->tts_values[column - 1] = value;
	changed->tts_isnull[column - 1] = false;
	ExecStoreVirtualTuple(changed);

	AfterTriggerBeginQuery();
	EvalPlanQualInit(&recheck, executor, NULL, NIL, -1, NIL);
	EvalPlanQualSetSlot(&recheck, changed);
	ExecSimpleRelationUpdate(target, executor, &recheck, row, changed);
	EvalPlanQualEnd(&recheck);
	AfterTriggerEndQuery(executor);

	ExecCloseResultRelations(executor);
	ExecResetTupleTable(executor->es_tupleTable, false);
	FreeExecutorState(executor);
	PopActiveSnapshot();
	CommandCounterIncrement();
}
