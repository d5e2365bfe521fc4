/*
 * public_lookup.c
 *		Letting the planner use an index to find a row by its public ID.
 *
 * A view shows segid_public('ord', id) as public_id, and its users ask for WHERE public_id = $1. No
 * index can serve that, so this file turns the condition round:
 *
 *		segid_public('ord', id) = $1			id = segid.public_inverse('ord', $1)
 *		segid_public('ord', id) = ANY ($1)		id = ANY (segid.public_inverses('ord', $1))
 *
 * Unlike segid_parse, the inverse accepts only the very text that segid_public writes, so the same
 * rows match. For any other text the new condition is null where the old one was false. It is
 * therefore used only where those mean the same: in WHERE and ON, under nothing but AND and OR.
 *
 * A planner support function sees its own call, but not the comparison around it. So the one of
 * segid_public only installs two hooks. The planner calls it, loading this library if need be, as
 * it simplifies a query's expressions, and reaches the hooks later in the same query.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_index.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "api/public.h"
#include "base/compat.h"

PG_FUNCTION_INFO_V1(segid_public_support);

/* The OID of segid_public, as the support function last saw it. */
static Oid public_function = InvalidOid;

static get_relation_info_hook_type next_relation_hook = NULL;
static set_rel_pathlist_hook_type next_paths_hook = NULL;

/* Strips the casts that change no bits, as from varchar to text or from a domain to its base. */
static Expr *
without_relabeling(Expr *expression)
{
	while (IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	return expression;
}

/* Returns the expression as a call of segid_public with one prefix for all rows, or NULL. */
static FuncExpr *
as_public_call(Expr *expression)
{
	FuncExpr *call = (FuncExpr *) without_relabeling(expression);

	if (!IsA(call, FuncExpr) || call->funcid != public_function ||
		contain_var_clause(linitial(call->args)))
		return NULL;
	return call;
}

/* Returns the ID in a call of segid_public, without the cast that widens it to bigint. */
static Expr *
id_of(const FuncExpr *call)
{
	FuncExpr *id = lsecond(call->args);

	if (IsA(id, FuncExpr) && (id->funcid == F_INT8_INT4 || id->funcid == F_INT8_INT2))
		return linitial(id->args);
	return (Expr *) id;
}

static bool
index_has_key(Oid index, AttrNumber column)
{
	HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	const FormData_pg_index *form;
	bool found = false;

	if (!HeapTupleIsValid(row))
		return false;
	form = (Form_pg_index) GETSTRUCT(row);
	for (int i = 0; i < form->indnkeyatts; i++)
		found |= form->indkey.values[i] == column;
	ReleaseSysCache(row);
	return found;
}

/* Whether the expression is a table's column that is a key of one of its indexes. */
static bool
is_indexed(PlannerInfo *root, Expr *expression)
{
	const Var *column = (Var *) without_relabeling(expression);
	bool found = false;
	ListCell *cell;
	Relation table;

	if (!IsA(column, Var) || planner_rt_fetch(column->varno, root)->rtekind != RTE_RELATION)
		return false;
	table = table_open(planner_rt_fetch(column->varno, root)->relid, NoLock);
	foreach (cell, RelationGetIndexList(table))
		found |= index_has_key(lfirst_oid(cell), column->varattno);
	table_close(table, NoLock);
	return found;
}

/* If PUBLIC may not call the function, this also ties the plan to the current user. */
static bool
may_execute(PlannerInfo *root, Oid function)
{
	if (!OidIsValid(function))
		return false;
	record_plan_function_dependency(root, function);
	if (object_aclcheck(ProcedureRelationId, function, ACL_ID_PUBLIC, ACL_EXECUTE) == ACLCHECK_OK)
		return true;
	root->glob->dependsOnRole = true;
	return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
}

/*
 * Whether a comparison may be turned round. Under a collation that is not deterministic, several
 * texts equal one public ID. And a user must neither gain nor lose by a REVOKE on a function.
 */
static bool
may_invert(PlannerInfo *root, Node *comparison)
{
	const SegidPublicFunctions *functions = segid_public_functions();
	Oid collation = exprInputCollation(comparison);

	return OidIsValid(collation) && get_collation_isdeterministic(collation) &&
		   !contain_volatile_functions(comparison) && functions->write == public_function &&
		   may_execute(root, functions->write) && may_execute(root, functions->parse) &&
		   may_execute(root, functions->inverse) && may_execute(root, functions->inverses);
}

static Oid
integer_equality(Expr *left, Oid right_type)
{
	return get_opfamily_member(INTEGER_BTREE_FAM_OID, getBaseType(exprType((Node *) left)),
							   getBaseType(right_type), BTEqualStrategyNumber);
}

static Expr *
make_inverse(Oid function, Oid type, const FuncExpr *call, Expr *value)
{
	return (Expr *) makeFuncExpr(function, type, list_make2(linitial(call->args), value),
								 InvalidOid, call->inputcollid, COERCE_EXPLICIT_CALL);
}

static Node *
make_equality(Expr *left, Expr *right)
{
	OpExpr *result = (OpExpr *) make_opclause(integer_equality(left, exprType((Node *) right)),
											  BOOLOID, false, left, right, InvalidOid, InvalidOid);

	set_opfuncid(result);
	return (Node *) result;
}

/* Turns "side = value" round, if "side" is the public ID of an indexed column. Otherwise NULL. */
static Node *
invert_equality(PlannerInfo *root, Node *comparison, Expr *side, Expr *value)
{
	const FuncExpr *call = as_public_call(side);
	const FuncExpr *other = as_public_call(value);

	/* If the value is itself in an index, the condition may be of more use as it stands. */
	if (call == NULL || !is_indexed(root, id_of(call)) || is_indexed(root, value) ||
		!may_invert(root, comparison))
		return NULL;

	/* Two views that are joined by the public IDs of one prefix can be joined by the IDs. */
	if (other != NULL && IsA(linitial(call->args), Const) &&
		equal(linitial(call->args), linitial(other->args)))
		return make_equality(id_of(call), id_of(other));
	return make_equality(id_of(call),
						 make_inverse(segid_public_functions()->inverse, INT8OID, call, value));
}

/* The same for IN and "= ANY". */
static Node *
invert_list(PlannerInfo *root, ScalarArrayOpExpr *comparison)
{
	const FuncExpr *call = as_public_call(linitial(comparison->args));
	ScalarArrayOpExpr *result;

	if (call == NULL || !comparison->useOr || !is_indexed(root, id_of(call)) ||
		!may_invert(root, (Node *) comparison))
		return NULL;
	result = makeNode(ScalarArrayOpExpr);
	result->opno = integer_equality(id_of(call), INT8OID);
	result->opfuncid = get_opcode(result->opno);
	result->useOr = true;
	result->location = -1;
	result->args =
		list_make2(id_of(call), make_inverse(segid_public_functions()->inverses, INT8ARRAYOID, call,
											 lsecond(comparison->args)));
	return (Node *) result;
}

static Node *invert(PlannerInfo *root, Node *condition);

/* Returns a copy of a list of conditions with some of them turned round, or NIL if none can be. */
static List *
invert_each(PlannerInfo *root, List *conditions)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, conditions)
	{
		Node *inverted = invert(root, lfirst(cell));

		if (inverted != NULL && result == NIL)
			result = list_copy(conditions);
		if (inverted != NULL)
			lfirst(list_nth_cell(result, foreach_current_index(cell))) = inverted;
	}
	return result;
}

/* Returns a condition that passes the same rows and can use an index, or NULL if there is none. */
static Node *
invert(PlannerInfo *root, Node *condition)
{
	check_stack_depth();
	if (IsA(condition, List))
		return (Node *) invert_each(root, (List *) condition);
	if (is_andclause(condition) || is_orclause(condition))
	{
		List *arms = invert_each(root, ((BoolExpr *) condition)->args);

		return arms != NIL ? (Node *) makeBoolExpr(((BoolExpr *) condition)->boolop, arms, -1)
						   : NULL;
	}
	if (IsA(condition, OpExpr) && ((OpExpr *) condition)->opno == TextEqualOperator)
	{
		Expr *left = linitial(((OpExpr *) condition)->args);
		Expr *right = lsecond(((OpExpr *) condition)->args);
		Node *inverted = invert_equality(root, condition, left, right);

		return inverted != NULL ? inverted : invert_equality(root, condition, right, left);
	}
	if (IsA(condition, ScalarArrayOpExpr) &&
		((ScalarArrayOpExpr *) condition)->opno == TextEqualOperator)
		return invert_list(root, (ScalarArrayOpExpr *) condition);
	return NULL;
}

static void
invert_in_place(PlannerInfo *root, Node **conditions)
{
	Node *inverted = *conditions != NULL ? invert(root, *conditions) : NULL;

	if (inverted != NULL)
		*conditions = inverted;
}

/* Goes through the WHERE and ON clauses of one level of a query. */
static void
invert_join_tree(PlannerInfo *root, Node *tree)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(tree, FromExpr))
	{
		foreach (cell, ((FromExpr *) tree)->fromlist)
			invert_join_tree(root, lfirst(cell));
		invert_in_place(root, &((FromExpr *) tree)->quals);
	}
	else if (IsA(tree, JoinExpr))
	{
		invert_join_tree(root, ((JoinExpr *) tree)->larg);
		invert_join_tree(root, ((JoinExpr *) tree)->rarg);
		invert_in_place(root, &((JoinExpr *) tree)->quals);
	}
}

/*
 * This hook runs when views have been merged into the query, and its conditions have not yet been
 * handed out to the tables. So the new ones count for estimates, joins and partition pruning.
 */
static void
before_conditions_are_placed(PlannerInfo *root, Oid table, bool has_children, RelOptInfo *rel)
{
	if (next_relation_hook != NULL)
		next_relation_hook(root, table, has_children, rel);
	if (rel->reloptkind == RELOPT_BASEREL && root->parse->jointree != NULL)
		invert_join_tree(root, (Node *) root->parse->jointree);
}

/* Turns a table's own conditions round. Returns whether any has changed. */
static bool
invert_restrictions(PlannerInfo *root, RelOptInfo *rel)
{
	bool changed = false;
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
	{
		RestrictInfo *old = lfirst(cell);
		RestrictInfo *new;
		Node *inverted;

		/* The arms of a new OR would lack its security level, and could run before a policy. */
		if (old->security_level > 0 && restriction_is_or_clause(old))
			continue;
		inverted = invert(root, (Node *) old->clause);
		if (inverted == NULL)
			continue;
		new = make_simple_restrictinfo(root, (Expr *) inverted);
		new->security_level = old->security_level;
		new->leakproof = !contain_leaked_vars(inverted);
		lfirst(cell) = new;
		changed = true;
	}
	return changed;
}

/*
 * This hook is for the conditions that appear later: in a branch of UNION ALL, on a partition with
 * an index of its own, in a policy, or by deduction from other equalities.
 */
static void
after_paths_are_made(PlannerInfo *root, RelOptInfo *rel, Index place, RangeTblEntry *entry)
{
	if (rel->indexlist != NIL && !entry->inh && entry->tablesample == NULL && !IS_DUMMY_REL(rel) &&
		invert_restrictions(root, rel))
	{
		check_index_predicates(root, rel);
		create_index_paths(root, rel);
	}
	if (next_paths_hook != NULL)
		next_paths_hook(root, rel, place, entry);
}

/* The planner support function of segid_public. It always leaves the call as it is. */
Datum
segid_public_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);
	if (!OidIsValid(public_function))
	{
		next_relation_hook = get_relation_info_hook;
		get_relation_info_hook = before_conditions_are_placed;
		next_paths_hook = set_rel_pathlist_hook;
		set_rel_pathlist_hook = after_paths_are_made;
	}
	public_function = request->fcall->funcid;
	PG_RETURN_POINTER(NULL);
}
