/*
 * row_update.c
 *		Setting one column of a row that this transaction has written.
 *
 * A numbered column's trigger uses this to store a number in a row that has already been inserted.
 * It goes through the executor as logical replication does, with indexes, constraints and row
 * triggers. That way fires no statement triggers and fills no transition tables, so for a table
 * that has those it plans an UPDATE, which is slower.
 *
 * Neither way needs the right to update, which whoever inserted the row may lack, and neither
 * applies rules or row security. The table's triggers run as the current user. As the table's owner
 * they would run under the caller's search_path.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "parser/parse_relation.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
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

static void
update_directly(Relation rel, TupleTableSlot *row, AttrNumber column, Datum value)
{
	ResultRelInfo *target = makeNode(ResultRelInfo);
	TupleDesc description = RelationGetDescr(rel);
	TupleTableSlot *changed;
	EState *executor;
	EPQState recheck;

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
}

/* Plans the UPDATE of a row in "rel" through "root", its partitioned table or itself. */
static QueryDesc *
plan_update(Relation root, Relation rel, TupleTableSlot *row, AttrNumber column, Datum value)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), column - 1);
	const char *sql = psprintf(
		"UPDATE %s%s SET %s = $1 WHERE tableoid OPERATOR(pg_catalog.=) $2"
		" AND ctid OPERATOR(pg_catalog.=) $3",
		rel->rd_rel->relispartition ? "" : "ONLY ",
		quote_qualified_identifier(get_namespace_name(RelationGetNamespace(root)),
								   RelationGetRelationName(root)),
		quote_identifier(NameStr(attribute->attname)));
	Oid types[] = {attribute->atttypid, OIDOID, TIDOID};
	Datum values[] = {value, ObjectIdGetDatum(RelationGetRelid(rel)),
					  PointerGetDatum(&row->tts_tid)};
	ParamListInfo parameters = makeParamList(lengthof(types));
	RawStmt *parsed = linitial_node(RawStmt, pg_parse_query(sql));
	Query *query = parse_analyze_fixedparams(parsed, sql, types, lengthof(types), NULL);

	if (linitial_node(RangeTblEntry, query->rtable)->relid != RelationGetRelid(root))
		ereport(ERROR,
				errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the schema of \"%s\" was renamed while a row was being numbered",
					   RelationGetRelationName(root)),
				errhint("Try again."));
	for (size_t i = 0; i < lengthof(types); i++)
		parameters->params[i] = (ParamExternData){values[i], false, PARAM_FLAG_CONST, types[i]};
	return CreateQueryDesc(pg_plan_query(query, sql, 0, parameters), sql, GetActiveSnapshot(),
						   InvalidSnapshot, None_Receiver, parameters, NULL, 0);
}

/* Rights are checked when the executor starts, so the table's owner takes it that far. */
static void
update_by_statement(Relation root, Relation rel, TupleTableSlot *row, AttrNumber column,
					Datum value)
{
	int nest_level = NewGUCNestLevel();
	QueryDesc *query;
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(root->rd_rel->relowner,
						   security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
	query = plan_update(root, rel, row, column, value);
	ExecutorStart(query, 0);
	AtEOXact_GUC(false, nest_level);
	SetUserIdAndSecContext(user, security);

	segid_executor_run(query);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

/* Whether a table has triggers that only a statement serves. segid's own do not count. */
static bool
needs_statement(Relation rel)
{
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		if (TRIGGER_FOR_UPDATE(trigger->tgtype) &&
			(trigger->tgoldtable != NULL || trigger->tgnewtable != NULL ||
			 (!TRIGGER_FOR_ROW(trigger->tgtype) &&
			  strncmp(trigger->tgname, SEGID_TRIGGER_PREFIX, strlen(SEGID_TRIGGER_PREFIX)) != 0)))
			return true;
	}
	return false;
}

/* Sets one column of a row that segid_row_fetch_latest has read, as a command of its own. */
void
segid_row_update(Relation rel, TupleTableSlot *row, AttrNumber column, Datum value)
{
	Oid relation = RelationGetRelid(rel);
	List *ancestors = rel->rd_rel->relispartition ? get_partition_ancestors(relation) : NIL;
	Relation root = table_open(ancestors != NIL ? llast_oid(ancestors) : relation, AccessShareLock);

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	if (needs_statement(root))
		update_by_statement(root, rel, row, column, value);
	else
		update_directly(rel, row, column, value);
	PopActiveSnapshot();
	CommandCounterIncrement();
	table_close(root, NoLock);
}
