/*
 * citus.c
 *		Carrying what is done on a Citus coordinator to the other nodes.
 *
 * The rules are in src/sql/code/85_citus.sql. Nothing here links against Citus.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "api/citus.h"
#include "backend/changes.h"
#include "backend/errors.h"
#include "store/expression.h"
#include "store/statement.h"

PG_FUNCTION_INFO_V1(segid_citus_run);
PG_FUNCTION_INFO_V1(segid_citus_state);

/* Follows a change that the caller was allowed to make. segid.citus_event lists the events. "value" may be null. */
void
segid_citus_tell(const char *name, const char *event, const char *value)
{
	static SegidStatement statement = {"SELECT segid.citus_event($1, $2, $3, $4)",
									   {TEXTOID, TEXTOID, TEXTOID, BOOLOID}};
	NullableDatum arguments[4];

	if (segid_citus_group() == SEGID_NO_GROUP || !segid_table_exists(SEGID_CITUS_TAGS))
		return;
	arguments[0] = segid_text(name);
	arguments[1] = segid_text(event);
	arguments[2] = segid_text(value);
	arguments[3] = segid_datum(BoolGetDatum(superuser()));
	(void) segid_statement_run(&statement, arguments, NULL, NULL);
	segid_definition_changed(name);
}

/*
 * Runs a command on every other node, in this distributed transaction, for a superuser. Citus has no SQL
 * function for that: run_command_on_workers commits at once, and cannot see an extension that is new.
 */
Datum
segid_citus_run(PG_FUNCTION_ARGS)
{
	PGFunction run;

	if (!superuser() || segid_citus_group() != 0)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("this function is only for segid itself, on a Citus coordinator"));
	run =
		(PGFunction) load_external_function("$libdir/citus",
											"execute_command_on_remote_nodes_as_user", true, NULL);
	return DirectFunctionCall2(run, PG_GETARG_DATUM(0),
							   CStringGetTextDatum(GetUserNameFromId(GetUserId(), false)));
}

/* This node's group, or null unless it is in a cluster that has workers. */
Datum
segid_citus_state(PG_FUNCTION_ARGS)
{
	if (!segid_citus_has_workers())
		PG_RETURN_NULL();
	PG_RETURN_INT32(segid_citus_group());
}

/* Whether the running command has made or changed a column. */
static bool
is_new_column(ObjectAddress column)
{
	HeapTuple row = SearchSysCacheCopyAttNum(column.objectId, (int16) column.objectSubId);

	return HeapTupleIsValid(row) &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)) &&
		   HeapTupleHeaderGetCmin(row->t_data) >= GetActiveSnapshot()->curcid;
}

/*
 * Called when a default that calls "function" is planned. Refuses ADD COLUMN on a table of which Citus
 * keeps copies, since each copy would fill the column with IDs of its own.
 */
void
segid_citus_check_new_default(Oid function)
{
	static SegidStatement statement = {"SELECT segid.citus_check_single_copy($1)", {OIDOID}};
	ListCell *cell;

	if (!ActiveSnapshotSet() || GetCurrentCommandId(false) == GetActiveSnapshot()->curcid ||
		!segid_citus_has_workers() || !segid_table_exists(SEGID_CITUS_TAGS))
		return;
	foreach (cell, segid_dependents(ProcedureRelationId, function))
	{
		const FormData_pg_depend *user = lfirst(cell);
		ObjectAddress column = user->classid == AttrDefaultRelationId
								   ? GetAttrDefaultColumnAddress(user->objid)
								   : InvalidObjectAddress;
		NullableDatum argument = segid_datum(ObjectIdGetDatum(column.objectId));

		if (OidIsValid(column.objectId) && is_new_column(column))
			(void) segid_statement_run(&statement, &argument, NULL, NULL);
	}
}
