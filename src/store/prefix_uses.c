/*
 * prefix_uses.c
 *		The views, defaults and other stored expressions that name a prefix.
 *
 * The server records that an expression depends on segid_public or segid_parse, but to it the
 * prefix is only a string. So this file reads each such expression. It cannot see a prefix that is
 * computed, or that is in the text of a function's body.
 */
#include "postgres.h"

#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "store/expression.h"
#include "store/prefix_uses.h"
#include "store/statement.h"
#include "store/tables.h"

typedef struct Search
{
	Oid function;
	const char *prefix;
} Search;

/* A stored call keeps named arguments in the order in which they were written. */
static Node *
first_argument(const FuncExpr *call)
{
	Node *written_first = linitial(call->args);

	if (IsA(written_first, NamedArgExpr) && ((NamedArgExpr *) written_first)->argnumber != 0)
		return lsecond(call->args);
	return written_first;
}

static char *
as_string(const Const *constant)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(constant->consttype, &output, &is_varlena);
	return OidOutputFunctionCall(output, constant->constvalue);
}

/* An expression walker that stops at a call of the function with the prefix. */
static bool
names_prefix(Node *node, void *context)
{
	const Search *search = context;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, names_prefix, context, 0);
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == search->function)
	{
		const Const *name = (Const *) segid_without_casts(first_argument((FuncExpr *) node));

		if (IsA(name, Const) && !name->constisnull && strcmp(as_string(name), search->prefix) == 0)
			return true;
	}
	return expression_tree_walker(node, names_prefix, context);
}

/* Returns the description of a dependent object if it names the prefix, and otherwise NULL. */
static char *
describe_if_user(const FormData_pg_depend *dependent, Search *search)
{
	/* The object's expressions come back as the text of one list of nodes. */
	static SegidStatement statement = {
		"SELECT '(' || trees || ')', coalesce(view, pg_describe_object($1, $2, 0)) FROM ("
		" SELECT tableoid, oid, concat_ws(' ', ev_action, ev_qual), CASE ev_type WHEN '1'"
		"  THEN pg_describe_object('pg_class'::regclass, ev_class, 0) END FROM pg_rewrite"
		" UNION ALL SELECT tableoid, oid, adbin::text, NULL FROM pg_attrdef"
		" UNION ALL SELECT tableoid, oid, typdefaultbin::text, NULL FROM pg_type"
		" UNION ALL SELECT tableoid, oid, conbin::text, NULL FROM pg_constraint"
		" UNION ALL SELECT tableoid, oid, tgqual::text, NULL FROM pg_trigger"
		" UNION ALL SELECT tableoid, oid, concat_ws(' ', polqual, polwithcheck), NULL"
		"  FROM pg_policy"
		" UNION ALL SELECT tableoid, oid, concat_ws(' ', prosqlbody, proargdefaults), NULL"
		"  FROM pg_proc"
		") o (class, object, trees, view) WHERE class = $1 AND object = $2 AND trees <> ''",
		{OIDOID, OIDOID},
	};
	NullableDatum arguments[] = {segid_datum(ObjectIdGetDatum(dependent->classid)),
								 segid_datum(ObjectIdGetDatum(dependent->objid))};
	TupleDesc description;
	HeapTuple row;

	if (segid_statement_run(&statement, arguments, &row, &description) == 0 ||
		!names_prefix(stringToNode(SPI_getvalue(row, description, 1)), search))
		return NULL;
	return SPI_getvalue(row, description, 2);
}

/*
 * Refuses to drop a prefix that a stored expression names. The error names the object that sorts
 * first, so that it does not depend on the order of the catalog.
 */
void
segid_prefix_check_unused(const char *prefix)
{
	static const char *const functions[] = {"segid_public", "segid_parse"};
	const char *first = NULL;
	ListCell *cell;

	for (size_t i = 0; i < lengthof(functions); i++)
	{
		Search search = {segid_function_oid(functions[i]), prefix};

		foreach (cell, segid_dependents(ProcedureRelationId, search.function))
		{
			const char *user = describe_if_user(lfirst(cell), &search);

			if (user != NULL && (first == NULL || strcmp(user, first) < 0))
				first = user;
		}
	}
	if (first != NULL)
		ereport(ERROR,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop prefix \"%s\" because %s uses it", prefix, first),
				errhint("Change or drop that first, or pass force => true."));
}
