/*
 * copy.c
 *		Keeping COPY's row batching for defaults that draw through segid.
 *
 * COPY inserts row by row if a default calls any volatile function but nextval. It plans defaults
 * with no PlannerInfo, and there segid_next(tag) becomes
 *
 *		+COALESCE(segid.next_batched(tag, <internal>), nextval(0))
 *
 * The first call is labelled STABLE, which satisfies COPY. The second never runs, but every other
 * check for volatility sees it. Without it, ADD COLUMN would give every row the same ID. The plus
 * sign is for Citus, which would evaluate each argument of a bare COALESCE. segid_nextval gets the same.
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

/* Answers a request to the support function. "twin_name" is the STABLE function that stands in. */
static Expr *
hide_volatility(const SupportRequestSimplify *request, const char *twin_name)
{
	const FuncExpr *call;
	Const *source;
	Oid twin;
	CoalesceExpr *result;

	if (!IsA(request, SupportRequestSimplify) || request->root != NULL)
		return NULL;
	call = request->fcall;
	segid_citus_check_new_default(call->funcid);
	source = linitial(call->args);
	if (!IsA(source, Const) || source->constisnull || !IsA(llast(call->args), Const) ||
		((Const *) llast(call->args))->constisnull)
		return NULL;

	/* Batching must not cost a user who may call the function the right to do so. */
	twin = segid_function_oid(twin_name);
	if (!may_execute(twin) || !may_execute(F_NEXTVAL) || !may_execute(F_INT8UP))
		return NULL;

	result = makeNode(CoalesceExpr);
	result->coalescetype = INT8OID;
	result->location = -1;
	result->args =
		list_make2(makeFuncExpr(twin, INT8OID,
								list_make2(source,
										   oid_constant(INTERNALOID, sizeof(Datum), call->funcid)),
								InvalidOid, call->inputcollid, COERCE_EXPLICIT_CALL),
				   makeFuncExpr(F_NEXTVAL, INT8OID,
								list_make1(oid_constant(REGCLASSOID, sizeof(Oid), InvalidOid)),
								InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
	return (Expr *) makeFuncExpr(F_INT8UP, INT8OID, list_make1(result), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

Datum
segid_next_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(
		hide_volatility((SupportRequestSimplify *) PG_GETARG_POINTER(0), "next_batched"));
}

Datum
segid_nextval_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(
		hide_volatility((SupportRequestSimplify *) PG_GETARG_POINTER(0), "nextval_batched"));
}

/* For a twin: the executor has checked the right to call it, and not the function that it stands for. */
void
segid_check_original(FunctionCallInfo fcinfo)
{
	if (!may_execute(PG_GETARG_OID(1)))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(PG_GETARG_OID(1)));
}
