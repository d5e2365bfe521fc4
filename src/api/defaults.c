/*
 * defaults.c
 *		What SQL asks about column defaults: which tags they draw from, and what their columns hold.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "store/columns.h"
#include "store/tables.h"

PG_FUNCTION_INFO_V1(segid_tags_in);
PG_FUNCTION_INFO_V1(segid_list_columns);
PG_FUNCTION_INFO_V1(segid_largest_id);
PG_FUNCTION_INFO_V1(segid_serial_name);

Datum
segid_tags_in(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, segid_calls_in(TextDatumGetCString(PG_GETARG_DATUM(0)),
								  segid_function_oid("segid_next")))
	{
		const SegidCall *call = lfirst(cell);
		Datum values[] = {CStringGetTextDatum(call->tag), BoolGetDatum(call->direct)};
		bool nulls[] = {false, false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	PG_RETURN_VOID();
}

/* segid.columns_of. It gives what segid.columns does, for one tag and at a cost that does not grow with the tables. */
Datum
segid_list_columns(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, segid_columns_of(TextDatumGetCString(PG_GETARG_DATUM(0))))
	{
		SegidColumn *column = lfirst(cell);
		Datum values[] = {CStringGetTextDatum(column->tag), ObjectIdGetDatum(column->table),
						  NameGetDatum(&column->name), Int64GetDatum(column->type_max)};
		bool nulls[] = {false, false, false, column->type_max < 0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	PG_RETURN_VOID();
}

/* segid.type_max. Null also for a type that does not exist. */
Datum
segid_largest_id(PG_FUNCTION_ARGS)
{
	int64 largest = get_typtype(PG_GETARG_OID(0)) != '\0'
						? segid_type_max(PG_GETARG_OID(0), PG_GETARG_INT32(1))
						: -1;

	if (largest < 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(largest);
}

/* The name that the server would give the sequence of a serial column. Rails tells a serial by it. */
Datum
segid_serial_name(PG_FUNCTION_ARGS)
{
	Oid table = PG_GETARG_OID(0);
	char *name = get_rel_name(table);

	if (name == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(ChooseRelationName(name, NameStr(*PG_GETARG_NAME(1)), "seq",
														get_rel_namespace(table), false)));
}
