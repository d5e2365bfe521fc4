/*
 * next.c
 *		The SQL functions that draw from a tag: segid_next, segid_current and segid_reserve.
 *
 * segid_next has a fast path. If its tag is a constant, the call site remembers the tag in
 * fn_extra. While the backend's slice (its own run of that tag's IDs) lasts, a draw is then three
 * comparisons and an addition. Everything else goes to backend/tag_draw.c.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "funcapi.h"

#include "api/arguments.h"
#include "api/copy.h"
#include "backend/command.h"
#include "backend/lastval.h"
#include "backend/tag_draw.h"
#include "store/deadline.h"

PG_FUNCTION_INFO_V1(segid_next);
PG_FUNCTION_INFO_V1(segid_next_batched);
PG_FUNCTION_INFO_V1(segid_current);
PG_FUNCTION_INFO_V1(segid_reserve);

/*
 * Whether this call site always passes the same tag. get_fn_expr_arg_stable would not do: it counts
 * a PL/pgSQL variable as stable, though that can change while fn_extra lives.
 */
static bool
tag_is_constant(const FmgrInfo *flinfo)
{
	const Node *call = flinfo->fn_expr;

	return call != NULL && IsA(call, FuncExpr) &&
		   IsA(linitial(((const FuncExpr *) call)->args), Const);
}

/*
 * Returns the tag that the first argument names. It is most often the same as in the last call, so
 * that one is compared first.
 */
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

/*
 * Draws when the fast path cannot: at a call site's first call, when the tag is not a constant, or
 * when the slice is not ready. It is kept out of line, so that the fast path saves no registers.
 */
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
		/*
		 * An earlier statement may have left the slice open. Use it only if no catalog has changed
		 * since, and the transaction has not become read-only.
		 */
		ready = tag->loaded_at_count == segid_invalidation_count && !XactReadOnly &&
				segid_slice_ready(&tag->slice);
	}
	id = ready ? segid_slice_step(&tag->slice) : segid_tag_draw(tag);
	segid_deadline_end();
	segid_lastval_note_tag();
	segid_lastval_watch();
	PG_RETURN_INT64(id);
}

Datum
segid_next(PG_FUNCTION_ARGS)
{
	SegidTag *tag = fcinfo->flinfo->fn_extra;

	if (unlikely(tag == NULL || !segid_slice_ready(&tag->slice)))
		return draw_slowly(fcinfo);
	segid_lastval_note_tag();
	PG_RETURN_INT64(segid_slice_step(&tag->slice));
}

/*
 * Stands in for segid_next in a COPY, so that rows are still inserted in batches; see copy.c. The
 * second argument is the OID of the function that it replaces.
 */
Datum
segid_next_batched(PG_FUNCTION_ARGS)
{
	if (unlikely(fcinfo->flinfo->fn_extra == NULL))
		segid_check_replaced_function(fcinfo);
	return segid_next(fcinfo);
}

/* Returns the last ID that this connection drew from a tag. */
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

/* Takes a block of consecutive IDs, and returns one row with the first and the last. */
Datum
segid_reserve(PG_FUNCTION_ARGS)
{
	FuncCallContext *call;
	TupleDesc description;
	Datum values[2];
	bool nulls[2] = {false, false};
	int64 count;
	HeapTuple row;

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
	segid_command_note_reserve(find_tag(fcinfo));
	segid_deadline_end();
	values[1] = Int64GetDatum(DatumGetInt64(values[0]) + (count - 1));

	call = SRF_FIRSTCALL_INIT();
	(void) get_call_result_type(fcinfo, NULL, &description);
	row = heap_form_tuple(BlessTupleDesc(description), values, nulls);
	SRF_RETURN_NEXT(call, HeapTupleGetDatum(row));
}
