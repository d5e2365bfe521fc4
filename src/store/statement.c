/*
 * statement.c
 *		Running a statement on the catalog tables, through SPI and as their owner.
 *
 * The catalog tables are segid's own, in the schema segid, and users have no right to write them.
 * So an admin function checks the caller's rights itself, and then writes through this file. The
 * statement runs as a restricted operation with a fixed search_path, so that the caller cannot get
 * its own code run as the owner.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "store/statement.h"
#include "store/tables.h"

static bool running = false;

static Oid
tables_owner(void)
{
	Oid marks = segid_table_oid(SEGID_MARKS);
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(marks));
	Oid owner;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", marks);
	owner = ((Form_pg_class) GETSTRUCT(row))->relowner;
	ReleaseSysCache(row);
	return owner;
}

/* Changes a setting until segid_statement_run leaves its GUC nest level. */
static void
set_for_statement(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
							 false);
}

/* Runs a statement in the open SPI connection. The first run prepares it and keeps the plan. */
static void
execute(SegidStatement *statement, const NullableDatum *arguments)
{
	Datum values[SEGID_MAX_PARAMETERS];
	char nulls[SEGID_MAX_PARAMETERS];
	int count = 0;
	int status;

	for (; count < SEGID_MAX_PARAMETERS && OidIsValid(statement->types[count]); count++)
	{
		values[count] = arguments[count].value;
		nulls[count] = arguments[count].isnull ? 'n' : ' ';
	}
	if (statement->plan == NULL)
	{
		SPIPlanPtr plan =
			SPI_prepare_cursor(statement->sql, count, statement->types, CURSOR_OPT_GENERIC_PLAN);

		if (plan == NULL || SPI_keepplan(plan) != 0)
			elog(ERROR, "could not prepare \"%s\"", statement->sql);
		statement->plan = plan;
	}
	status = SPI_execute_plan(statement->plan, values, nulls, false, 0);
	if (status < 0)
		elog(ERROR, "could not run \"%s\": %s", statement->sql, SPI_result_code_string(status));
}

/*
 * Runs a statement as the tables' owner, and returns the number of rows that it processed. If
 * "first_row" is not null and there is a row, copies it and its description into the caller's
 * memory context.
 *
 * The triggers that guard the tables let these writes through unchecked, so the caller must do
 * whatever they would have done.
 */
uint64
segid_statement_run(SegidStatement *statement, const NullableDatum *arguments, HeapTuple *first_row,
					TupleDesc *description)
{
	MemoryContext caller_context = CurrentMemoryContext;
	bool was_running = running;
	Oid user;
	int security;
	int nest_level;
	uint64 rows;

	/* An error restores the user, the settings and the snapshots as the transaction aborts. */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(tables_owner(),
						   security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	nest_level = NewGUCNestLevel();
	set_for_statement("search_path", "pg_catalog, pg_temp");
	/* The plan is kept, so it must use the index even if the table is tiny now. */
	set_for_statement("enable_seqscan", "off");
	set_for_statement("jit", "off");
	PushActiveSnapshot(GetTransactionSnapshot());
	SPI_connect();

	running = true;
	PG_TRY();
	{
		execute(statement, arguments);
	}
	PG_FINALLY();
	{
		running = was_running;
	}
	PG_END_TRY();

	rows = SPI_processed;
	if (first_row != NULL && rows > 0)
	{
		MemoryContext spi_context = MemoryContextSwitchTo(caller_context);

		*first_row = heap_copytuple(SPI_tuptable->vals[0]);
		*description = CreateTupleDescCopy(SPI_tuptable->tupdesc);
		MemoryContextSwitchTo(spi_context);
	}

	SPI_finish();
	PopActiveSnapshot();
	AtEOXact_GUC(true, nest_level);
	SetUserIdAndSecContext(user, security);
	return rows;
}

/* Whether the running trigger was fired by segid_statement_run. */
bool
segid_statement_is_running(void)
{
	return running;
}

/* Makes a text argument, which is null for a null or empty string. */
NullableDatum
segid_text_or_null(const char *value)
{
	if (value == NULL || value[0] == '\0')
		return segid_datum_if(false, (Datum) 0);
	return segid_datum(CStringGetTextDatum(value));
}
