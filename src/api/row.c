/*
 * row.c
 *		Building the rows that functions return.
 *
 * Columns are only ever appended. So an older version of the SQL gets the first few of a row, and a
 * newer one gets nulls for those that this library does not know.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "api/row.h"

/* Null for a null pointer. */
void
segid_row_add_text(SegidRow *row, const char *value)
{
	segid_row_add_if(row, value != NULL, value != NULL ? CStringGetTextDatum(value) : (Datum) 0);
}

static void
pad(SegidRow *row, TupleDesc description)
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

	pad(row, result->setDesc);
	tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
}

/* The result of a function that returns one row. */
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
	pad(row, description);
	return HeapTupleGetDatum(heap_form_tuple(description, row->values, row->nulls));
}
