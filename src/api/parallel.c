/*
 * parallel.c
 *		Letting a query that calls segid_next have a parallel plan.
 *
 * segid_next is PARALLEL RESTRICTED, so the leader draws. That is allowed in parallel mode because
 * a draw takes no transaction ID, starts no command and writes no row: the background worker makes
 * the claims. Three things could still make a draw fail that would succeed in a serial plan.
 *
 * - The query's own workers could take the server's last slots, and leave none for segid's worker.
 * - A mark that this transaction has restored is written by this backend when its tag leaps.
 * - A volatile function in SQL or a procedural language starts commands, which fails in parallel
 *   mode under CREATE TABLE AS. It may also call segid_next in a worker.
 *
 * Plans are cached, so all are looked for each time that a plan starts. If one cannot be ruled out,
 * the leader runs the plan alone.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "api/parallel.h"
#include "backend/private_tag.h"
#include "shmem/launcher.h"
#include "store/tables.h"

/* The OID of segid_next, once the planner has met it. */
static Oid drawing_function = InvalidOid;

/* The parallel query with a draw that the executor is setting up, if any. */
static QueryDesc *starting = NULL;

/*
 * Called when the planner meets a call of segid_next. It has judged the query by its functions'
 * labels before it inlined any. If a SQL function that is labelled PARALLEL SAFE has brought this
 * call in, it must look again at each expression before it gives that to a worker.
 */
void
segid_parallel_plan_draw(PlannerInfo *root, Oid function)
{
	drawing_function = function;
	if (root->glob != NULL && root->glob->maxParallelHazard == PROPARALLEL_SAFE)
		root->glob->maxParallelHazard = PROPARALLEL_RESTRICTED;
}

/* Whether a plan calls segid_next. It lists the functions that it depends on by their hashes. */
static bool
draws(const PlannedStmt *plan)
{
	uint32 hash = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(drawing_function));
	ListCell *cell;

	foreach (cell, plan->invalItems)
	{
		const PlanInvalItem *item = lfirst(cell);

		if (item->cacheId == PROCOID && item->hashValue == hash)
			return true;
	}
	return false;
}

/* Gets segid a background worker slot if it has none. It keeps its last one from then on. */
static bool
secure_slot(void)
{
	if (segid_launcher_slots().held == 0)
		segid_launcher_wake(false);
	return segid_launcher_slots().held > 0;
}

/* Has the leader run the whole plan, outside parallel mode. The plan may be cached, so copy it. */
static void
run_serially(QueryDesc *query)
{
	PlannedStmt *plan = MemoryContextAlloc(GetMemoryChunkContext(query), sizeof(PlannedStmt));

	*plan = *query->plannedstmt;
	plan->parallelModeNeeded = false;
	query->plannedstmt = plan;
}

static bool
starts_commands(Oid function, void *unused)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool result;

	if (!HeapTupleIsValid(row))
		return false;
	form = (Form_pg_proc) GETSTRUCT(row);
	result = form->provolatile == PROVOLATILE_VOLATILE && form->prolang != INTERNALlanguageId &&
			 form->prolang != ClanguageId;
	ReleaseSysCache(row);
	return result;
}

static bool
expression_starts_commands(Node *node, void *unused)
{
	return node != NULL && (check_functions_in_node(node, starts_commands, NULL) ||
							expression_tree_walker(node, expression_starts_commands, NULL));
}

/*
 * Whether the check of any domain in this database starts commands. A plan does not tell which
 * domains it will check: jsonb_populate_record, the input of an array or a row, and the body of a
 * function all set up their checks only when they run.
 */
static bool
some_domain_starts_commands(void)
{
	Relation rel = table_open(ConstraintRelationId, AccessShareLock);
	bool found = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_constraint_contypid, BTGreaterStrategyNumber, F_OIDGT,
				ObjectIdGetDatum(InvalidOid));
	scan = systable_beginscan(rel, ConstraintTypidIndexId, true, NULL, 1, &key);
	while (!found && HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Datum check = segid_table_column(rel, row, Anum_pg_constraint_conbin);

		if (check != (Datum) 0)
			found = expression_starts_commands(stringToNode(TextDatumGetCString(check)), NULL);
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return found;
}

/* Called when a call of any function is set up. The leader sets up the workers' calls too. */
void
segid_parallel_note_function(Oid function)
{
	if (starting != NULL && starting->plannedstmt->parallelModeNeeded &&
		starts_commands(function, NULL))
		run_serially(starting);
}

/*
 * Shows segid_parallel_note_function the calls in each VALUES list. The executor sets up a row's
 * calls only when it reaches the row, which is too late, unless the row has a subquery.
 */
static bool
set_up_values(PlanState *node, void *scratch)
{
	if (IsA(node, ValuesScanState))
	{
		const ValuesScanState *scan = (const ValuesScanState *) node;
		MemoryContext old_context = MemoryContextSwitchTo(scratch);

		for (int i = 0; i < scan->array_len; i++)
		{
			if (scan->exprstatelists[i] == NIL)
				(void) ExecInitExprList(scan->exprlists[i], NULL);
			MemoryContextReset(scratch);
		}
		MemoryContextSwitchTo(old_context);
	}
	return planstate_tree_walker(node, set_up_values, scratch);
}

/* Starts any query by calling "start". The executor enters parallel mode only when it runs one. */
void
segid_parallel_start(QueryDesc *query, int flags, ExecutorStart_hook_type start)
{
	QueryDesc *outer = starting;

	if (!query->plannedstmt->parallelModeNeeded || (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0 ||
		XactReadOnly || !draws(query->plannedstmt))
	{
		start(query, flags);
		return;
	}
	if (segid_private_may_leap() || some_domain_starts_commands() || !secure_slot())
		run_serially(query);
	starting = query;
	PG_TRY();
	{
		start(query, flags);
		(void) set_up_values(query->planstate,
							 GetPerTupleMemoryContext(query->estate));
	}
	PG_FINALLY();
	{
		starting = outer;
	}
	PG_END_TRY();
}
