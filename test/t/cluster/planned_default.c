/*
 * planned_default.c
 *		Shows a table's first default as COPY and Citus plan it, which SQL cannot.
 */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(planned_default);

/* Says whether the default is a function call, is volatile, and lets COPY insert in batches. */
Datum
planned_default(PG_FUNCTION_ARGS)
{
	Relation table = table_open(PG_GETARG_OID(0), AccessShareLock);
	Expr *planned = expression_planner((Expr *) build_column_default(table, 1));
	bool is_volatile = contain_volatile_functions((Node *) planned);
	bool stops_batching = contain_volatile_functions_not_nextval((Node *) planned);
	char *words = psprintf("%s %s %s", IsA(planned, FuncExpr) ? "call" : "other",
						   is_volatile ? "volatile" : "stable",
						   stops_batching ? "unbatched" : "batched");

	table_close(table, NoLock);
	PG_RETURN_TEXT_P(cstring_to_text(words));
}
