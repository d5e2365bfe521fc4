/*
 * hooks.c
 *		The server's hooks that segid uses.
 *
 * They have two jobs. Under segid.serve_sequences they send draws to segid: see plans.c and
 * copy_from.c. And whenever the library is loaded, they tell backend/sequence.c and
 * backend/lastval.c what the session is about to do with sequences that segid would not see.
 * They also show parallel.c and backend/horizon.c each query that starts.
 *
 * An expression that has been set up can run at any time until its transaction ends, as in a cursor
 * or a PL/pgSQL function. So what the hooks see holds for the rest of the transaction.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "optimizer/planner.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "api/copy_from.h"
#include "api/hooks.h"
#include "api/parallel.h"
#include "api/plans.h"
#include "backend/guard.h"
#include "backend/horizon.h"
#include "backend/sequence.h"
#include "backend/slice.h"
#include "store/stand_ins.h"

static planner_hook_type next_planner = NULL;
static ExecutorStart_hook_type next_executor_start = NULL;
static object_access_hook_type next_object_access = NULL;
static ProcessUtility_hook_type next_utility = NULL;
static needs_fmgr_hook_type next_function_lookup = NULL;

/* The twin that copy.c last put into an expression, and the function that was last set up. */
static Oid latest_twin = InvalidOid;
static Oid previous_function = InvalidOid;

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	planner_hook_type plan = next_planner != NULL ? next_planner : standard_planner;
	PlannedStmt *statement = plan(query, text, options, parameters);

	segid_plan_use_stand_ins(statement);
	return statement;
}

/*
 * Called when this transaction may draw with the server's nextval, from a sequence that is not
 * known. Under the setting a reader takes every draw for served, so no horizon may pass this one.
 */
static void
expect_unserved_draw(void)
{
	segid_lastval_expect_native_draws();

	/* Neither a standby nor a parallel worker can draw, or has writers to end. */
	if (!RecoveryInProgress() && !IsParallelWorker() && segid_serves_sequences())
		segid_writer_register_unlisted();
}

static bool
has_identity(Relation table)
{
	for (int i = 0; i < RelationGetDescr(table)->natts; i++)
	{
		if (TupleDescAttr(RelationGetDescr(table), i)->attidentity != '\0')
			return true;
	}
	return false;
}

/*
 * Notes that a statement writes a table. No hook sees an identity column's draw being set up, so
 * expect one unless it has been replaced. Another extension's plan may hide it from plans.c.
 */
static void
note_write(const PlannedStmt *statement, Oid oid)
{
	Relation table;

	segid_note_written_table(oid);
	segid_writers_note_write();
	if (segid_serves_sequences() && !IsA(statement->planTree, CustomScan))
		return;
	table = RelationIdGetRelation(oid);
	if (!RelationIsValid(table))
		return;
	if (has_identity(table))
		segid_lastval_expect_native_draws();
	RelationClose(table);
}

/* Makes up for the planner hook, in a plan whose own planning may have loaded this library. */
static void
complete_early_plan(PlannedStmt *statement)
{
	MemoryContext old_context = MemoryContextSwitchTo(GetMemoryChunkContext(statement));

	segid_plan_use_stand_ins(statement);
	MemoryContextSwitchTo(old_context);
}

static void
start_executor(QueryDesc *query, int flags)
{
	ExecutorStart_hook_type start =
		next_executor_start != NULL ? next_executor_start : standard_ExecutorStart;
	ListCell *cell;

	segid_lastval_begin_statement();
	if (segid_writer_round == SEGID_FIRST_ROUND)
		complete_early_plan(query->plannedstmt);
	segid_parallel_start(query, flags, start);
	if (segid_first_wait_round != 0)
		segid_horizon_check_query(query->estate);

	foreach (cell, query->plannedstmt->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind != RTE_RELATION)
			continue;
		if (entry->relkind == RELKIND_SEQUENCE)
			segid_sequences_expect_read();
		else if (entry->rellockmode == RowExclusiveLock)
			note_write(query->plannedstmt, entry->relid);
	}
}

/* The call of nextval that copy.c puts directly after a twin never runs, and is ignored. */
void
segid_hooks_note_twin(Oid twin)
{
	latest_twin = twin;
}

static void
note_nextval(void)
{
	if (OidIsValid(latest_twin) && previous_function == latest_twin)
		return;
	if (segid_copy_known_calls > 0)
		segid_copy_known_calls--;
	else
		expect_unserved_draw();
}

/* Called, among other things, when a call of a function is set up. */
static void
access_object(ObjectAccessType access, Oid class, Oid object, int part, void *argument)
{
	if (next_object_access != NULL)
		next_object_access(access, class, object, part, argument);
	if (access != OAT_FUNCTION_EXECUTE)
		return;

	segid_parallel_note_function(object);
	if (object == F_NEXTVAL)
		note_nextval();
	else if (object == F_LASTVAL)
		segid_lastval_check_ahead();
	else if (object == F_SETVAL_REGCLASS_INT8 || object == F_SETVAL_REGCLASS_INT8_BOOL)
	{
		segid_lastval_expect_setval();
		segid_guards_expect_setval();
	}
	else if (SEGID_READS_LAST_VALUE(object))
		segid_sequences_expect_read();
	previous_function = object;
}

static bool
is_trigger_in_c(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool result;

	if (!HeapTupleIsValid(row))
		return false;
	form = (Form_pg_proc) GETSTRUCT(row);
	result = form->prolang == ClanguageId && form->prorettype == TRIGGEROID;
	ReleaseSysCache(row);
	return result;
}

/*
 * Called when a function that is not built in is looked up. No other hook sees a trigger being set
 * up, and one in C may call nextval directly, as contrib's autoinc does.
 */
static bool
look_up_function(Oid function)
{
	if (function != previous_function && is_trigger_in_c(function))
		segid_lastval_expect_native_draws();
	return next_function_lookup != NULL && next_function_lookup(function);
}

/*
 * Runs a COPY FROM and returns true, or else prepares for the server to run it. segid runs it only
 * if that skips no other extension's hook.
 */
static bool
try_copy(const CopyStmt *statement, const char *text, QueryEnvironment *environment,
		 QueryCompletion *completion)
{
	Relation table = NULL;
	bool serves = segid_serves_sequences();
	bool runs;

	/* A standby refuses the lock, and the server has a better error for that. */
	if (!RecoveryInProgress())
		table = relation_openrv_extended(statement->relation, RowExclusiveLock, true);
	if (table == NULL)
		return false;
	runs = serves && next_utility == NULL && segid_copy_can_serve(statement, table);
	if (runs)
	{
		ParseState *parser = make_parsestate(NULL);
		uint64 rows;

		parser->p_sourcetext = text;
		parser->p_queryEnv = environment;
		rows = segid_copy_serve(parser, copyObject(statement), table);
		if (completion != NULL)
			SetQueryCompletion(completion, CMDTAG_COPY, rows);
		free_parsestate(parser);
	}
	else if (serves)
		segid_copy_register_writer(statement, table);
	if (!runs && (has_identity(table) || segid_copy_known_calls > 0))
		segid_lastval_expect_native_draws();
	relation_close(table, NoLock);
	if (runs)
		CommandCounterIncrement();
	return runs;
}

static bool
discards_sequences(const Node *statement)
{
	const DiscardStmt *discard = (const DiscardStmt *) statement;

	return IsA(statement, DiscardStmt) &&
		   (discard->target == DISCARD_ALL || discard->target == DISCARD_SEQUENCES);
}

static void
run_utility(PlannedStmt *plan, const char *text, bool read_only_tree, ProcessUtilityContext context,
			ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
			QueryCompletion *completion)
{
	ProcessUtility_hook_type run = next_utility != NULL ? next_utility : standard_ProcessUtility;
	Node *statement = plan->utilityStmt;
	bool discards = discards_sequences(statement);
	bool copies = IsA(statement, CopyStmt) && ((CopyStmt *) statement)->is_from;

	/* The statement may copy a sequence's page, drop it, or change who may draw from it. */
	segid_sequences_close();
	segid_lastval_begin_statement();

	if (copies || IsA(statement, AlterTableStmt) || IsA(statement, CreateTableAsStmt))
		segid_writers_note_write();

	if (IsA(statement, TransactionStmt) &&
		((TransactionStmt *) statement)->kind == TRANS_STMT_ROLLBACK)
		segid_guards_before_rollback();

	/* Adding an identity column draws for the rows that the table has. */
	if (IsA(statement, AlterTableStmt))
		segid_lastval_expect_native_draws();

	PG_TRY();
	{
		if (!copies || !try_copy((CopyStmt *) statement, text, environment, completion))
			run(plan, text, read_only_tree, context, parameters, environment, destination,
				completion);
	}
	PG_FINALLY();
	{
		segid_copy_known_calls = 0;
	}
	PG_END_TRY();

	if (discards)
		segid_slices_discard();
}

/* Whether a query may have been set up already. A COPY FROM is none. */
static bool
query_is_under_way(void)
{
	const PlannedStmt *plan = ActivePortal != NULL ? PortalGetPrimaryStmt(ActivePortal) : NULL;
	const Node *utility = plan != NULL ? plan->utilityStmt : NULL;
	bool copies = utility != NULL && IsA(utility, CopyStmt) && ((CopyStmt *) utility)->is_from;

	/* Portals do not exist until a backend has begun its first transaction. */
	return IsTransactionState() && ((plan != NULL && !copies) || !ThereAreNoReadyPortals());
}

void
segid_hooks_init(void)
{
	/* No hook saw whether that query reads last_value. */
	if (query_is_under_way())
		segid_sequences_expect_read();

	next_function_lookup = needs_fmgr_hook;
	needs_fmgr_hook = look_up_function;
	next_planner = planner_hook;
	planner_hook = plan_query;
	next_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	next_object_access = object_access_hook;
	object_access_hook = access_object;
	next_utility = ProcessUtility_hook;
	ProcessUtility_hook = run_utility;
}
