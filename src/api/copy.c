/*
 * copy.c
 *		Keeping COPY's row batching for defaults that draw through segid.
 *
 * COPY inserts row by row if a default calls any volatile function but nextval. It plans defaults
 * with no PlannerInfo, and there a planner support function turns segid_next(tag) into
 *
 *		+COALESCE(segid.next_batched(tag, <internal>), nextval(0))
 *
 * The first call is to a "twin" of segid_next that does the same but is labelled STABLE, which
 * satisfies COPY. The second never runs, but every other check for volatility sees it. Without it,
 * ADD COLUMN would give every row the same ID. The plus sign is for Citus, which would evaluate
 * each argument of a bare COALESCE.
 *
 * The twin's second argument is the OID of the function that it replaces. Its type is "internal",
 * so that nobody can call the twin from SQL. segid_nextval has a twin too.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/supportnodes.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "api/citus.h"
#include "api/copy.h"
#include "api/hooks.h"
#include "api/parallel.h"
#include "backend/lastval.h"
#include "store/tables.h"

PG_FUNCTION_INFO_V1(segid_next_support);
PG_FUNCTION_INFO_V1(segid_nextval_support);

static Const *
oid_constant(Oid type, int length, Oid value)
{
	return makeConst(type, -1, InvalidOid, length, ObjectIdGetDatum(value), false, true);
}

static bool
may_execute(Oid function)
{
	return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
}

/*
 * Answers a request to the support function with the expression shown at the top of this file, or
 * with NULL to leave the call as it is. "twin_name" is the twin's name in schema segid.
 */
static Expr *
hide_volatility(const SupportRequestSimplify *request, const char *twin_name)
{
	const FuncExpr *call;
	Const *source;
	Oid twin;
	Const *original;
	Const *no_sequence;
	FuncExpr *twin_call;
	FuncExpr *nextval_call;
	CoalesceExpr *result;

	if (!IsA(request, SupportRequestSimplify) || request->root != NULL)
		return NULL;
	call = request->fcall;
	segid_citus_check_new_default(call->funcid);
	source = linitial(call->args);
	if (!IsA(source, Const) || source->constisnull || !IsA(llast(call->args), Const) ||
		((Const *) llast(call->args))->constisnull)
		return NULL;

	/*
	 * The executor checks EXECUTE on each function in the new expression. If the user lacks one of
	 * those rights, give up the batching so that the statement still works.
	 */
	twin = segid_function_oid(twin_name);
	if (!may_execute(twin) || !may_execute(F_NEXTVAL) || !may_execute(F_INT8UP))
		return NULL;

	segid_hooks_note_twin(twin);
	original = oid_constant(INTERNALOID, sizeof(Datum), call->funcid);
	no_sequence = oid_constant(REGCLASSOID, sizeof(Oid), InvalidOid);
	twin_call = makeFuncExpr(twin, INT8OID, list_make2(source, original), InvalidOid,
							 call->inputcollid, COERCE_EXPLICIT_CALL);
	nextval_call = makeFuncExpr(F_NEXTVAL, INT8OID, list_make1(no_sequence), InvalidOid,
								InvalidOid, COERCE_EXPLICIT_CALL);

	result = makeNode(CoalesceExpr);
	result->coalescetype = INT8OID;
	result->location = -1;
	result->args = list_make2(twin_call, nextval_call);
	return (Expr *) makeFuncExpr(F_INT8UP, INT8OID, list_make1(result), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

Datum
segid_next_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSimplify) && request->root != NULL)
		segid_parallel_plan_draw(request->root, request->fcall->funcid);
	else if (IsA(request, SupportRequestSimplify))
		segid_lastval_expect_unplanned_draw();
	PG_RETURN_POINTER(hide_volatility(request, "next_batched"));
}

Datum
segid_nextval_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);

	PG_RETURN_POINTER(hide_volatility(request, "nextval_batched"));
}

/*
 * Called by a twin, to check EXECUTE on the function that it replaces. The executor has checked
 * only the right to call the twin, so a REVOKE on the original would otherwise not stop COPY.
 */
void
segid_check_replaced_function(FunctionCallInfo fcinfo)
{
	if (!may_execute(PG_GETARG_OID(1)))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(PG_GETARG_OID(1)));
}
