/*
 * plans.c
 *		Putting segid's stand-ins for nextval and lastval into finished plans.
 *
 * This is how segid.serve_sequences serves a sequence with no change to any catalog. It works on
 * the planner's output and not on its input. So it finds the calls in inlined SQL functions, and
 * neither the planner nor an extension such as Citus sees anything but the user's query.
 *
 * A call in a place that is not visited here stays the server's own, and hooks.c sees it start.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "api/plans.h"
#include "store/stand_ins.h"

/* Returns the function that should replace a node, or InvalidOid. */
static Oid
stand_in_for(const Node *node)
{
	Oid function = IsA(node, FuncExpr) ? ((const FuncExpr *) node)->funcid : InvalidOid;

	if (function == F_NEXTVAL || IsA(node, NextValueExpr))
		return segid_serves_sequences() ? segid_stand_in(F_NEXTVAL) : InvalidOid;
	return function == F_LASTVAL ? segid_stand_in(F_LASTVAL) : InvalidOid;
}

static bool
needs_stand_in(Node *node, void *context)
{
	if (node == NULL || IsA(node, Var) || IsA(node, Const))
		return false;
	return OidIsValid(stand_in_for(node)) || expression_tree_walker(node, needs_stand_in, context);
}

/* Returns the call that replaces an identity column's draw, cast to the column's type. */
static Node *
identity_call(const NextValueExpr *draw, Oid stand_in)
{
	Const *sequence = makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid),
								ObjectIdGetDatum(draw->seqid), false, true);
	FuncExpr *call = makeFuncExpr(stand_in, INT8OID, list_make1(sequence), InvalidOid, InvalidOid,
								  SEGID_IDENTITY_FORM);

	if (draw->typeId == INT8OID)
		return (Node *) call;
	return (Node *) makeFuncExpr(draw->typeId == INT4OID ? F_INT4_INT8 : F_INT2_INT8, draw->typeId,
								 list_make1(call), InvalidOid, InvalidOid, COERCE_IMPLICIT_CAST);
}

static Node *
replace_calls(Node *node, void *context)
{
	Oid stand_in = node != NULL ? stand_in_for(node) : InvalidOid;

	if (OidIsValid(stand_in) && IsA(node, NextValueExpr))
		return identity_call((NextValueExpr *) node, stand_in);
	node = expression_tree_mutator(node, replace_calls, context);
	if (OidIsValid(stand_in))
		((FuncExpr *) node)->funcid = stand_in;
	return node;
}

/* Returns a planned expression itself if it needs no stand-in, and otherwise a changed copy. */
Node *
segid_with_stand_ins(Node *expression)
{
	return needs_stand_in(expression, NULL) ? replace_calls(expression, NULL) : expression;
}

static void
visit_expressions(List **expressions)
{
	if (*expressions != NIL)
		*expressions = (List *) segid_with_stand_ins((Node *) *expressions);
}

/* Visits the expressions that only some kinds of plan node have, and returns any further inputs. */
static List *
visit_special_fields(Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_ModifyTable:
			visit_expressions(&((ModifyTable *) plan)->onConflictSet);
			visit_expressions(&((ModifyTable *) plan)->mergeActionLists);
			visit_expressions(&((ModifyTable *) plan)->returningLists);
			return NIL;
		case T_Result:
			((Result *) plan)->resconstantqual =
				segid_with_stand_ins(((Result *) plan)->resconstantqual);
			return NIL;
		case T_ValuesScan:
			visit_expressions(&((ValuesScan *) plan)->values_lists);
			return NIL;
		case T_FunctionScan:
			visit_expressions(&((FunctionScan *) plan)->functions);
			return NIL;
		case T_NestLoop:
		case T_MergeJoin:
		case T_HashJoin:
			visit_expressions(&((Join *) plan)->joinqual);
			return NIL;
		case T_SubqueryScan:
			return list_make1(((SubqueryScan *) plan)->subplan);
		case T_Append:
			return ((Append *) plan)->appendplans;
		case T_MergeAppend:
			return ((MergeAppend *) plan)->mergeplans;
		case T_CustomScan:
			return ((CustomScan *) plan)->custom_plans;
		default:
			return NIL;
	}
}

static void
visit_plan(Plan *plan)
{
	List *inputs;
	ListCell *cell;

	if (plan == NULL)
		return;
	visit_expressions(&plan->targetlist);
	visit_expressions(&plan->qual);
	inputs = visit_special_fields(plan);
	foreach (cell, inputs)
		visit_plan(lfirst(cell));
	visit_plan(plan->lefttree);
	visit_plan(plan->righttree);
}

void
segid_plan_use_stand_ins(PlannedStmt *statement)
{
	ListCell *cell;

	visit_plan(statement->planTree);
	foreach (cell, statement->subplans)
		visit_plan(lfirst(cell));
}
