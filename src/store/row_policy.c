/*
 * row_policy.c
 *		Foreseeing whether row security will refuse a row.
 *
 * The server checks a new row against its table's policies only after the BEFORE triggers. By then
 * the row would have drawn from its scope, and a tenant could move another tenant's count with rows
 * that are refused. So the trigger first evaluates the policies itself.
 *
 * The answer only decides when to draw. It is still the server that accepts or refuses the row.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "rewrite/rowsecurity.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "store/row_policy.h"

/* The row whose values take the place of a policy's columns. */
typedef struct Substitution
{
	Oid table;
	TupleTableSlot *row;
	AttrNumber unknown;
	bool undecided; /* the policy needs a value that the row does not have yet */
} Substitution;

/* Returns the table, or partitioned table above it, whose policies bind the user; or InvalidOid. */
Oid
segid_policy_table(Relation rel)
{
	Oid relation = RelationGetRelid(rel);
	List *ancestors = rel->rd_rel->relispartition ? get_partition_ancestors(relation) : NIL;

	for (int i = list_length(ancestors) - 1; i >= 0; i--)
		if (check_enable_rls(list_nth_oid(ancestors, i), InvalidOid, true) == RLS_ENABLED)
			return list_nth_oid(ancestors, i);
	if (rel->rd_rel->relrowsecurity && check_enable_rls(relation, InvalidOid, true) == RLS_ENABLED)
		return relation;
	return InvalidOid;
}

/* Returns a column's value, or a null. A partition may have its columns in another order. */
static Node *
column_value(Substitution *substitution, const Var *column)
{
	TupleDesc description = substitution->row->tts_tupleDescriptor;
	int place = 0;
	Const *value = makeNullConst(column->vartype, column->vartypmod, column->varcollid);

	if (column->varattno > 0)
		place = SPI_fnumber(description, get_attname(substitution->table, column->varattno, false));
	if (place <= 0 || place == substitution->unknown ||
		TupleDescAttr(description, place - 1)->attgenerated != '\0')
		substitution->undecided = true;
	else
		value->constvalue = slot_getattr(substitution->row, place, &value->constisnull);
	return (Node *) value;
}

/*
 * Returns the whole row, with nulls for the values that it does not have yet. That leaves no policy
 * undecided, since one that passes the row to a function would otherwise never be foreseen.
 */
static Node *
row_value(Substitution substitution, Oid type)
{
	TupleDesc description = lookup_rowtype_tupdesc_copy(type, -1);
	RowExpr *row = makeNode(RowExpr);

	row->row_typeid = type;
	row->row_format = COERCE_EXPLICIT_CAST;
	row->location = -1;
	for (int i = 0; i < description->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(description, i);
		Var *var = makeVar(1, column->attnum, column->atttypid, column->atttypmod,
						   column->attcollation, 0);
		Node *value = (Node *) makeNullConst(INT4OID, -1, InvalidOid);

		if (!column->attisdropped)
			value = column_value(&substitution, var);
		row->args = lappend(row->args, value);
	}
	return (Node *) row;
}

/* Replaces a policy's reference to a column, or to the whole row, by its value. */
static Node *
value_of_column(Var *column, replace_rte_variables_context *context)
{
	Substitution *substitution = context->callback_arg;

	if (column->varattno == InvalidAttrNumber)
		return row_value(*substitution, get_rel_type_id(substitution->table));
	return column_value(substitution, column);
}

static bool
applies_to_user(const RowSecurityPolicy *policy)
{
	const Oid *roles = (const Oid *) ARR_DATA_PTR(policy->roles);

	for (int i = 0; i < ARR_DIMS(policy->roles)[0]; i++)
		if (roles[i] == ACL_ID_PUBLIC || has_privs_of_role(GetUserId(), roles[i]))
			return true;
	return false;
}

/* Returns the condition that the row must meet. A policy that cannot be decided yet is met. */
static Expr *
condition_for(Relation rel, Substitution *substitution, char command)
{
	List *any = list_make1(makeBoolConst(false, false));
	List *all = NIL;
	ListCell *cell;

	foreach (cell, rel->rd_rsdesc != NULL ? rel->rd_rsdesc->policies : NIL)
	{
		const RowSecurityPolicy *policy = lfirst(cell);
		Node *check =
			(Node *) (policy->with_check_qual != NULL ? policy->with_check_qual : policy->qual);
		bool has_subquery = true;

		if (check == NULL || (policy->polcmd != '*' && policy->polcmd != command) ||
			!applies_to_user(policy))
			continue;
		substitution->undecided = false;
		check = replace_rte_variables(copyObject(check), 1, 0, value_of_column, substitution,
									  &has_subquery);
		if (substitution->undecided)
			check = makeBoolConst(true, false);
		if (policy->permissive)
			any = lappend(any, check);
		else
			all = lappend(all, check);
	}
	return make_ands_explicit(lappend(all, make_orclause(any)));
}

/* Runs SELECT WHERE condition, as the current user. */
static bool
holds(Expr *condition)
{
	const char *sql = "row security policy";
	Query *query = makeNode(Query);
	QueryDesc *running;
	bool found;

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, (Node *) condition);
	query->hasSubLinks = checkExprHasSubLink((Node *) condition);
	AcquireRewriteLocks(query, true, false);
	query = linitial_node(Query, QueryRewrite(query));
	running = CreateQueryDesc(pg_plan_query(query, sql, 0, NULL), sql, GetActiveSnapshot(),
							  InvalidSnapshot, None_Receiver, NULL, NULL, 0);
	ExecutorStart(running, 0);
	segid_executor_run(running);
	found = running->estate->es_processed > 0;
	ExecutorFinish(running);
	ExecutorEnd(running);
	FreeQueryDesc(running);
	return found;
}

/*
 * Whether the policies of "table", which segid_policy_table has returned, refuse a new row. The
 * row's column "unknown" has yet to be filled.
 */
bool
segid_policy_refuses(Oid table, TupleTableSlot *row, AttrNumber unknown, bool is_update)
{
	Relation rel = table_open(table, AccessShareLock);
	Substitution substitution = {table, row, unknown};
	Expr *condition =
		condition_for(rel, &substitution, is_update ? ACL_UPDATE_CHR : ACL_INSERT_CHR);

	table_close(rel, NoLock);
	return !holds(condition);
}
