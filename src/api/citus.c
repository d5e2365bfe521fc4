/*
 * citus.c
 *		Passing changes made on a Citus coordinator to the other nodes.
 *
 * Citus numbers its nodes by "group": 0 is the coordinator, and the workers come after. Each node
 * has its own copy of a distributed tag, with a range of IDs or a node number of its own. The rules
 * for what is sent where are in src/sql/code/85_citus.sql. This file calls them, and does the parts
 * that SQL cannot, with citus_commands.c. Nothing here links against Citus.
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
#include "store/citus.h"
#include "store/statement.h"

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
	if (strcmp(event, "forget") == 0)
		segid_citus_key_erased(name);
	segid_citus_choose_connections();
	arguments[0] = segid_text_or_null(name);
	arguments[1] = segid_text_or_null(event);
	arguments[2] = segid_text_or_null(value);
	arguments[3] = segid_datum(BoolGetDatum(superuser()));
	(void) segid_statement_run(&statement, arguments, NULL, NULL);
	segid_definition_changed(name);
}

/* Whether this is a worker, and the tag or prefix of that name comes from the coordinator. */
bool
segid_citus_follows_coordinator(const char *name)
{
	static SegidStatement statement = {"SELECT FROM segid.citus_tags WHERE tag = $1 AND shared"
									   " UNION ALL SELECT FROM segid.prefix_keys WHERE prefix = $1",
									   {TEXTOID}};
	NullableDatum argument = segid_text_or_null(name);

	return segid_citus_group() > 0 && segid_statement_run(&statement, &argument, NULL, NULL) > 0;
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
