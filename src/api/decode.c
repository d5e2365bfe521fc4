/*
 * decode.c
 *		segid_decode, which splits a snowflake ID into its time, node number and sequence number.
 *
 * The tag's layout gives the width of each part, and the epoch from which the time is counted.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/int.h"
#include "funcapi.h"

#include "api/arguments.h"
#include "backend/tag_cache.h"

PG_FUNCTION_INFO_V1(segid_decode);

/* Returns the time in an ID. With narrow node and sequence fields, it can overflow a timestamp. */
static TimestampTz
issued_at(const SegidLayout *layout, int64 id)
{
	int64 ms = segid_flake_time(layout, id) + layout->epoch_ms - SEGID_UNIX_TO_POSTGRES_MS;
	int64 time;

	if (pg_mul_s64_overflow(ms, 1000, &time) || !IS_VALID_TIMESTAMP(time))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("id is %lld, and its time is beyond the range of a timestamp",
					   (long long) id),
				errhint("Check that the ID comes from this tag."));
	return time;
}

/* This checks no rights, because anyone may read the layout in segid.tags. */
Datum
segid_decode(PG_FUNCTION_ARGS)
{
	SegidTag *tag = segid_tag_get(segid_tag_argument(fcinfo));
	const SegidLayout *layout = &tag->definition.shape.layout;
	int64 id = PG_GETARG_INT64(1);
	TupleDesc description;
	Datum values[3];
	bool nulls[3] = {false, false, false};

	segid_tag_refresh(tag);
	if (!segid_kind_of(&tag->definition.shape)->uses_clock)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("tag \"%s\" is not a snowflake tag", tag->name),
				errhint("Its IDs carry no time or node."));
	segid_check_range("id", id, 0, PG_INT64_MAX);

	values[0] = TimestampTzGetDatum(issued_at(layout, id));
	values[1] = Int32GetDatum(segid_flake_node(layout, id));
	values[2] = Int32GetDatum(segid_flake_sequence(layout, id));
	(void) get_call_result_type(fcinfo, NULL, &description);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(description), values, nulls));
}
