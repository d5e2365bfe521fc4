/*
 * citus.c
 *		Passing changes made on a Citus coordinator to the other nodes.
 *
 * Citus numbers its nodes by "group": 0 is the coordinator, and the workers come after. Each node
 * has its own copy of a distributed tag, with a range of IDs or a node number of its own. The rules
 * for what is sent where are in src/sql/code/85_citus.sql. This file calls them, and does the parts
 * that SQL cannot. Nothing here links against Citus.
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
#include "store/prefix.h"
#include "store/statement.h"

PG_FUNCTION_INFO_V1(segid_citus_run);
PG_FUNCTION_INFO_V1(segid_citus_send_key);
PG_FUNCTION_INFO_V1(segid_citus_state);

/*
 * Reports an action on a tag, counter or prefix to segid.citus_event, which lists the events and
 * may pass the action on or refuse it. That function runs as the extension's owner, so the caller's
 * rights must have been checked already. "value" may be NULL. Without Citus this does nothing.
 */
void
segid_citus_report_event(const char *name, const char *event, const char *value)
{
	static SegidStatement statement = {"SELECT segid.citus_event($1, $2, $3, $4)",
									   {TEXTOID, TEXTOID, TEXTOID, BOOLOID}};
	NullableDatum arguments[4];

	if (segid_citus_group() == SEGID_NO_GROUP || !segid_table_exists(SEGID_CITUS_TAGS))
		return;
	arguments[0] = segid_text_or_null(name);
	arguments[1] = segid_text_or_null(event);
	arguments[2] = segid_text_or_null(value);
	arguments[3] = segid_datum(BoolGetDatum(superuser()));
	(void) segid_statement_run(&statement, arguments, NULL, NULL);
	segid_definition_changed(name);
}

static void
check_may_send(void)
{
	if (!superuser() || segid_citus_group() != 0)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("this function is only for segid itself, on a Citus coordinator"));
}

/*
 * Runs a command on every other node, as part of the current distributed transaction.
 *
 * It calls a C function of Citus that has no SQL name. The public run_command_on_workers will not
 * do: it commits at once, and cannot see an extension that this transaction has created.
 *
 * Citus has separate connections for each role, and the command needs a superuser's. If the session
 * is one's, use those, so that its later statements see what the command has done.
 */
static void
run_on_other_nodes(const char *command)
{
	const char *const symbol = "execute_command_on_remote_nodes_as_user";
	PGFunction run = (PGFunction) load_external_function("$libdir/citus", symbol, true, NULL);
	Oid user = superuser_arg(GetSessionUserId()) ? GetSessionUserId() : GetUserId();

	(void) DirectFunctionCall2(run, CStringGetTextDatum(command),
							   CStringGetTextDatum(GetUserNameFromId(user, false)));
}

Datum
segid_citus_run(PG_FUNCTION_ARGS)
{
	check_may_send();
	run_on_other_nodes(TextDatumGetCString(PG_GETARG_DATUM(0)));
	PG_RETURN_VOID();
}

/*
 * Gives the other nodes a prefix's key. This is in C so that the key is no value in a statement
 * here, where a printed plan would show it. There it is part of a command's text, so that node logs
 * nothing and sends no notice while it runs, whichever setting or module would have.
 */
Datum
segid_citus_send_key(PG_FUNCTION_ARGS)
{
	const char *prefix = TextDatumGetCString(PG_GETARG_DATUM(0));
	const bytea *key;
	const char *spelled;

	check_may_send();
	key = segid_prefix_read_key(prefix);
	if (key == NULL)
		PG_RETURN_VOID();
	spelled = DatumGetCString(DirectFunctionCall1(byteaout, PointerGetDatum(key)));
	run_on_other_nodes("SET LOCAL log_min_messages = panic; SET LOCAL client_min_messages = error;"
					   " SET LOCAL track_activities = off;"
					   " SET LOCAL pg_stat_statements.track = none");
	run_on_other_nodes(psprintf("INSERT INTO segid.prefix_keys VALUES (%s, %s)",
								quote_literal_cstr(prefix), quote_literal_cstr(spelled)));
	run_on_other_nodes("SET LOCAL log_min_messages TO DEFAULT;"
					   " SET LOCAL client_min_messages TO DEFAULT;"
					   " SET LOCAL track_activities TO DEFAULT;"
					   " SET LOCAL pg_stat_statements.track TO DEFAULT");
	PG_RETURN_VOID();
}

/* Returns this node's group, or null unless it is in a Citus cluster that has workers. */
Datum
segid_citus_state(PG_FUNCTION_ARGS)
{
	if (!segid_citus_has_workers())
		PG_RETURN_NULL();
	PG_RETURN_INT32(segid_citus_group());
}

/* Returns true if the running statement has written the column's pg_attribute row. */
static bool
is_new_column(ObjectAddress column)
{
	HeapTuple row = SearchSysCacheCopyAttNum(column.objectId, (int16) column.objectSubId);

	return HeapTupleIsValid(row) &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)) &&
		   HeapTupleHeaderGetCmin(row->t_data) >= GetActiveSnapshot()->curcid;
}

/*
 * Refuses ADD COLUMN with a default that draws IDs, on a table of which Citus keeps several copies.
 * Each copy would fill the column with different IDs.
 *
 * This is called whenever a default that calls "function" is planned, and is not told for which
 * column. So it looks at every default that depends on the function, for a column that the running
 * statement has written.
 */
void
segid_citus_check_new_default(Oid function)
{
	static SegidStatement statement = {"SELECT segid.citus_check_single_copy($1)", {OIDOID}};
	ListCell *cell;

	/*
	 * ADD COLUMN advances the command counter before it plans the default. If the counter has not
	 * moved since the snapshot, there is no new column to look for.
	 */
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
