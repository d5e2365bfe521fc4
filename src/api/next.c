/*
 * next.c
 *		The functions that draw.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "funcapi.h"

#include "api/arguments.h"
#include "api/copy.h"
#include "backend/tag_draw.h"
#include "store/deadline.h"

PG_FUNCTION_INFO_V1(segid_next);
PG_FUNCTION_INFO_V1(segid_next_batched);
PG_FUNCTION_INFO_V1(segid_current);
PG_FUNCTION_INFO_V1(segid_reserve);

/* Not get_fn_expr_arg_stable: a PL/pgSQL variable counts as stable, and changes while fn_extra lives. */
static bool
tag_is_constant(const FmgrInfo *flinfo)
{
	const Node *call = flinfo->fn_expr;

	return call != NULL && IsA(call, FuncExpr) &&
		   IsA(linitial(((const FuncExpr *) call)->args), Const);
}

/* The tag that the first argument names. It is most often the one of the call before. */
static SegidTag *
find_tag(FunctionCallInfo fcinfo)
{
	static SegidTag *previous = NULL;
	const text *name = (const text *) PG_GETARG_POINTER(0);
	SegidTag *tag = NULL;

	if (!VARATT_IS_EXTERNAL(name) && !VARATT_IS_COMPRESSED(name) &&
		VARSIZE_ANY_EXHDR(name) <= SEGID_MAX_TAG_BYTES)
	{
		int length = (int) VARSIZE_ANY_EXHDR(name);

		if (previous != NULL && previous->length == length &&
			memcmp(previous->name, VARDATA_ANY(name), length) == 0)
			return previous;
		tag = segid_tag_find(VARDATA_ANY(name), length);
	}
	previous = tag != NULL ? tag : segid_tag_get(segid_tag_argument(fcinfo));
	return previous;
}

/* Kept out of line, so that the fast path saves no registers for it. */
static pg_noinline Datum
draw_slowly(FunctionCallInfo fcinfo)
{
	SegidTag *tag = fcinfo->flinfo->fn_extra;
	bool ready = false;
	int64 id;

	segid_deadline_begin();
	if (tag == NULL)
	{
		tag = find_tag(fcinfo);
		if (tag_is_constant(fcinfo->flinfo))
			fcinfo->flinfo->fn_extra = tag;
		ready = tag->loaded_at_count == segid_invalidation_count && !XactReadOnly &&
				segid_slice_ready(&tag->slice);
	}
	id = ready ? segid_slice_step(&tag->slice) : segid_tag_draw(tag);
	segid_deadline_end();
	PG_RETURN_INT64(id);
}

Datum
segid_next(PG_FUNCTION_ARGS)
{
	SegidTag *tag = fcinfo->flinfo->fn_extra;

	if (likely(tag != NULL && segid_slice_ready(&tag->slice)))
		PG_RETURN_INT64(segid_slice_step(&tag->slice));
	return draw_slowly(fcinfo);
}

/* What copy.c puts in the place of segid_next, whose OID is the second argument. */
Datum
segid_next_batched(PG_FUNCTION_ARGS)
{
	if (unlikely(fcinfo->flinfo->fn_extra == NULL))
		segid_check_original(fcinfo);
	return segid_next(fcinfo);
}

Datum
segid_current(PG_FUNCTION_ARGS)
{
	SegidTag *tag = find_tag(fcinfo);
	int64 id;

	segid_tag_refresh(tag);
	segid_tag_check_user(tag);
	if (!segid_slice_last_drawn(&tag->slice, &id))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this connection has not drawn from tag \"%s\" yet", tag->name),
				errhint("Call segid_next first. Behind a connection pooler, use INSERT ... RETURNING instead."));
	PG_RETURN_INT64(id);
}

Datum
segid_reserve(PG_FUNCTION_ARGS)
{
	FuncCallContext *call;
	TupleDesc description;
	Datum values[2];
	bool nulls[2] = {false, false};
	int64 count;

	if (!SRF_IS_FIRSTCALL())
	{
		call = SRF_PERCALL_SETUP();
		SRF_RETURN_DONE(call);
	}

	segid_require_argument(fcinfo, 0, "tag");
	segid_require_argument(fcinfo, 1, "count");
	count = PG_GETARG_INT64(1);
	segid_check_range("count", count, 1, SEGID_MAX_STEP);
	segid_deadline_begin();
	values[0] = Int64GetDatum(segid_tag_reserve(find_tag(fcinfo), count));
	segid_deadline_end();
	values[1] = Int64GetDatum(DatumGetInt64(values[0]) + (count - 1));

	call = SRF_FIRSTCALL_INIT();
	(void) get_call_result_type(fcinfo, NULL, &description);
	SRF_RETURN_NEXT(call,
					HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(description), values, nulls)));
}
