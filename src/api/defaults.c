/*
 * defaults.c
 *		SQL functions that tell which tags a default draws from, and which IDs fit a column.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "store/columns.h"
#include "store/tables.h"

PG_FUNCTION_INFO_V1(segid_tags_in);
PG_FUNCTION_INFO_V1(segid_names_in);
PG_FUNCTION_INFO_V1(segid_list_columns);
PG_FUNCTION_INFO_V1(segid_largest_id);
PG_FUNCTION_INFO_V1(segid_serial_name);

/* segid.tags_in: returns a row for each call of segid_next in a stored expression. */
Datum
segid_tags_in(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	const char *expression = TextDatumGetCString(PG_GETARG_DATUM(0));
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, segid_calls_in(expression, segid_function_oid("segid_next")))
	{
		const SegidCall *call = lfirst(cell);
		Datum values[] = {CStringGetTextDatum(call->tag), BoolGetDatum(call->direct)};
		bool nulls[] = {false, false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	PG_RETURN_VOID();
}

/* segid.names_in: the same for any function whose first argument is a name, with only the names. */
Datum
segid_names_in(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	foreach (cell, segid_calls_in(TextDatumGetCString(PG_GETARG_DATUM(0)), PG_GETARG_OID(1)))
	{
		Datum name = CStringGetTextDatum(((SegidCall *) lfirst(cell))->tag);
		bool isnull = false;

		tuplestore_putvalues(result->setResult, result->setDesc, &name, &isnull);
	}
	PG_RETURN_VOID();
}

/*
 * segid.columns_of: returns the rows of the view segid.columns for one tag. After a connection's
 * first call, its cost does not grow with the number of tables in the database.
 */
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

/*
 * segid.type_max: returns the largest ID that a type can store. The result is null unless the type
 * exists and is an integer type or numeric, or a domain over one.
 */
Datum
segid_largest_id(PG_FUNCTION_ARGS)
{
	Oid type = PG_GETARG_OID(0);
	int64 largest = get_typtype(type) != '\0' ? segid_type_max(type, PG_GETARG_INT32(1)) : -1;

	if (largest < 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(largest);
}

/*
 * segid.serial_name: returns the name that the server would give the sequence of a serial column.
 * Rails recognizes a serial by that name, so segid_release uses it.
 */
Datum
segid_serial_name(PG_FUNCTION_ARGS)
{
	Oid table = PG_GETARG_OID(0);
	const char *column = NameStr(*PG_GETARG_NAME(1));
	char *name = get_rel_name(table);
	char *sequence;

	if (name == NULL)
		PG_RETURN_NULL();
	sequence = ChooseRelationName(name, column, "seq", get_rel_namespace(table), false);
	PG_RETURN_TEXT_P(cstring_to_text(sequence));
}
