/*
 * row.c
 *		Building the rows that SQL functions return.
 *
 * During an upgrade, the library and a database's SQL declarations can be of different versions.
 * That works because a new version only ever adds columns at the end. An older declaration gets the
 * first columns of a row, and a newer one gets nulls for those that this library does not know.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "api/row.h"

/* Appends a text column. A NULL pointer gives a null. */
void
segid_row_add_text(SegidRow *row, const char *value)
{
	segid_row_add_if(row, value != NULL, value != NULL ? CStringGetTextDatum(value) : (Datum) 0);
}

/* Appends nulls until the row has every column that the SQL function declares. */
static void
pad_with_nulls(SegidRow *row, TupleDesc description)
{
	if (description->natts > SEGID_MAX_COLUMNS)
		elog(ERROR, "the extension declares %d columns, and the segid library returns at most %d",
			 description->natts, SEGID_MAX_COLUMNS);
	while (row->count < description->natts)
		segid_row_add_if(row, false, (Datum) 0);
}

/* Adds a row to the result of a function that has called InitMaterializedSRF. */
void
segid_row_emit(FunctionCallInfo fcinfo, SegidRow *row)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	pad_with_nulls(row, result->setDesc);
	tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
}

/* Returns a row as the result of a function. This uses fn_extra to keep the tuple descriptor. */
Datum
segid_row_result(FunctionCallInfo fcinfo, SegidRow *row)
{
	TupleDesc description = fcinfo->flinfo->fn_extra;

	if (description == NULL)
	{
		MemoryContext old_context = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		(void) get_call_result_type(fcinfo, NULL, &description);
		fcinfo->flinfo->fn_extra = BlessTupleDesc(description);
		MemoryContextSwitchTo(old_context);
	}
	pad_with_nulls(row, description);
	return HeapTupleGetDatum(heap_form_tuple(description, row->values, row->nulls));
}
