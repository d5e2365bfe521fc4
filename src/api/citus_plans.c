/*
 * citus_plans.c
 *		Keeping a draw on the Citus coordinator when the workers cannot make it.
 *
 * Citus sends a SELECT's expressions to the workers, and that includes the defaults of an INSERT
 * ... SELECT. Two kinds of draw would fail there:
 *
 * - Citus gives a worker no share of a sequence that is narrower than bigint.
 * - A tag that the open transaction has created is visible over one connection to each worker, and
 *   Citus may use others.
 *
 * Citus keeps an expression on the coordinator only if it calls nextval. So a planner hook, which
 * runs before Citus's own, turns such a draw into +COALESCE(draw, nextval(0)). The second call
 * never runs. The plus sign stops Citus from evaluating the arguments one by one.
 *
 * Citus plans the SELECT of an INSERT separately, after a first pass that loads this library. So
 * this also works in a connection's first query.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "api/citus.h"
#include "store/citus.h"
#include "store/expression.h"

static planner_hook_type next_planner_hook = NULL;

static bool
is_narrow_sequence(Oid sequence)
{
	HeapTuple row = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence));
	bool narrow;

	if (!HeapTupleIsValid(row))
		return false;
	narrow = ((Form_pg_sequence) GETSTRUCT(row))->seqtypid != INT8OID;
	ReleaseSysCache(row);
	return narrow;
}

static bool
is_new_tag(const char *tag)
{
	bool uncommitted;

	return segid_citus_tag_group(tag, &uncommitted) == 0 && uncommitted;
}

/* Whether the node is a draw that only the coordinator can make. */
static bool
is_coordinators_draw(Node *node)
{
	const FuncExpr *call = (FuncExpr *) node;
	const Const *source;
	const char *name;

	if (!IsA(node, FuncExpr) || call->funcid < FirstNormalObjectId ||
		call->funcresulttype != INT8OID || call->args == NIL)
		return false;
	source = (Const *) segid_without_casts(linitial(call->args));
	name = get_func_name(call->funcid);
	if (!IsA(source, Const) || source->constisnull || name == NULL)
		return false;
	if (source->consttype == REGCLASSOID && strcmp(name, "segid_nextval") == 0)
		return is_narrow_sequence(DatumGetObjectId(source->constvalue));
	return source->consttype == TEXTOID && strcmp(name, "segid_next") == 0 &&
		   is_new_tag(TextDatumGetCString(source->constvalue));
}

/* An expression walker that stops at such a draw. */
static bool
has_coordinators_draw(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_coordinators_draw, context, 0);
	return is_coordinators_draw(node) ||
		   expression_tree_walker(node, has_coordinators_draw, context);
}

static Node *
with_unused_nextval(Node *draw)
{
	Datum none = ObjectIdGetDatum(InvalidOid);
	Const *no_sequence = makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid), none, false, true);
	CoalesceExpr *either = makeNode(CoalesceExpr);

	either->coalescetype = INT8OID;
	either->location = -1;
	either->args = list_make2(draw, makeFuncExpr(F_NEXTVAL, INT8OID, list_make1(no_sequence),
												 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
	return (Node *) makeFuncExpr(F_INT8UP, INT8OID, list_make1(either), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

/* An expression mutator that marks each such draw. */
static Node *
mark_draws(Node *node, void *context)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, mark_draws, context, 0);
	if (is_coordinators_draw(node))
		return with_unused_nextval(node);
	return expression_tree_mutator(node, mark_draws, context);
}

static PlannedStmt *
plan_query(Query *query, const char *source, int options, ParamListInfo parameters)
{
	planner_hook_type plan = next_planner_hook != NULL ? next_planner_hook : standard_planner;

	if (query->commandType == CMD_SELECT && has_coordinators_draw((Node *) query, NULL) &&
		segid_citus_group() == 0 && segid_citus_has_workers())
		query = (Query *) mark_draws((Node *) query, NULL);
	return plan(query, source, options, parameters);
}

/* Installs the hook if the server has loaded Citus, which insists on being the first library. */
void
segid_citus_plans_init(void)
{
	if (GetConfigOption("citus.version", true, false) == NULL)
		return;
	next_planner_hook = planner_hook;
	planner_hook = plan_query;
}
