/*
 * guard_events.c
 *		The event triggers of guards, for the commands that could get rows past their triggers.
 *
 * Those are the commands that give a guarded table a child, and those that restart its sequence.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "api/arguments.h"
#include "api/table_links.h"
#include "backend/guard.h"
#include "backend/horizon_source.h"
#include "backend/links.h"
#include "backend/set_back.h"
#include "base/restore.h"
#include "store/tables.h"
#include "store/user_table.h"

PG_FUNCTION_INFO_V1(segid_guard_event);

/* A reader that keeps the lowest ID of a column. */
typedef struct LowestReader
{
	SegidReader reader;
	const char *column;
	bool found;
	int64 lowest;
} LowestReader;

/* A guarded column has an integer or numeric type, or a domain over one. */
static char *
lowest_query(const SegidReader *reader, Relation rel, const char *from)
{
	return psprintf("SELECT min(%s)::bigint FROM %s",
					quote_identifier(((const LowestReader *) reader)->column), from);
}

static void
keep_lowest(SegidReader *reader, HeapTuple row, TupleDesc description)
{
	LowestReader *ids = (LowestReader *) reader;
	bool isnull;
	Datum value = SPI_getbinval(row, description, 1, &isnull);

	if (isnull)
		return;
	ids->lowest = Min(ids->lowest, DatumGetInt64(value));
	ids->found = true;
}

/*
 * Finds the lowest ID in a table and its children, at any isolation level. Returns false if there
 * is none. A foreign table is not read, since its parent has no horizon anyway.
 */
static bool
find_lowest(Oid table, const char *column, int64 *lowest)
{
	LowestReader ids = {{lowest_query, keep_lowest}, column, false, PG_INT64_MAX};
	List *tables = find_all_inheritors(table, ShareLock, NULL);
	ListCell *cell;

	PushActiveSnapshot(GetLatestSnapshot());
	foreach (cell, tables)
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
			segid_user_table_read(lfirst_oid(cell), &ids.reader);
	}
	PopActiveSnapshot();
	*lowest = ids.lowest;
	return ids.found;
}

/* Returns the text of a transaction that runs a command with a column's guard off. */
static char *
without_guard(Oid table, const char *column)
{
	NameData name;

	namestrcpy(&name, column);
	return TextDatumGetCString(OidFunctionCall3(segid_function_oid("without_guard"),
												ObjectIdGetDatum(table), NameGetDatum(&name),
												CStringGetTextDatum("...")));
}

/* Treats the rows that a child brings to a guarded table as new ones. */
static void
admit_rows(const SegidGuard *guard, Oid child)
{
	const char *column = get_attname(guard->table, guard->column, false);
	const char *remedy;
	int64 lowest;

	segid_links_note(segid_source_number(guard->source));
	if (!find_lowest(child, column, &lowest) ||
		segid_guard_admit_table(guard->source, child, lowest))
		return;
	remedy = without_guard(guard->table, column);
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table \"%s\" has a row with ID %lld, which is too old for table \"%s\"",
				   get_rel_name(child), (long long) lowest, get_rel_name(guard->table)),
			errdetail("The horizon of \"%s\" may have passed it, so a consumer would never read the row.",
					  segid_source_name(guard->source)),
			errhint("Give its rows new IDs. If no consumer needs them, put this command in place of the dots: %s",
					remedy));
}

/* A temporary child's rows are seen by no other session. */
static void
guard_child(Oid parent, Oid child)
{
	List *guards = segid_table_guards(parent);
	ListCell *cell;

	if (guards == NIL || get_rel_persistence(child) == RELPERSISTENCE_TEMP)
		return;
	if (!get_rel_relispartition(child))
		(void) OidFunctionCall2(segid_function_oid("guard_child"), ObjectIdGetDatum(parent),
								ObjectIdGetDatum(child));
	foreach (cell, guards)
		admit_rows(lfirst(cell), child);
}

static bool
has_restart(List *options)
{
	ListCell *cell;

	foreach (cell, options)
	{
		if (strcmp(((DefElem *) lfirst(cell))->defname, "restart") == 0)
			return true;
	}
	return false;
}

/* Lists the sequences that a command may restart. */
static List *
restarted_sequences(const Node *command)
{
	const AlterSeqStmt *sequence = (const AlterSeqStmt *) command;
	const AlterTableStmt *table = (const AlterTableStmt *) command;
	ListCell *cell;

	if (IsA(command, AlterSeqStmt) && has_restart(sequence->options))
		return list_make1_oid(RangeVarGetRelid(sequence->sequence, NoLock, true));
	foreach (cell, IsA(command, AlterTableStmt) ? table->cmds : NIL)
	{
		const AlterTableCmd *step = lfirst(cell);

		if (step->subtype == AT_SetIdentity && has_restart((List *) step->def))
			return getOwnedSequences(RangeVarGetRelid(table->relation, NoLock, true));
	}
	return NIL;
}

/* Before a command, notes where the guarded sequences that it restarts stand. After it, checks. */
static void
watch_restarts(const Node *command, bool has_ended)
{
	ListCell *cell;

	foreach (cell, restarted_sequences(command))
	{
		SegidSource source = {NULL, lfirst_oid(cell)};

		if (get_rel_relkind(source.sequence) != RELKIND_SEQUENCE ||
			segid_guarded_tables(source) == NIL)
			continue;
		if (has_ended)
			segid_set_back_check(source.sequence);
		else
			segid_guard_prepare(source);
	}
}

/* See is_being_restored in backend/guard.c. */
static void
note_restored_guard(const CreateTrigStmt *command)
{
	ListCell *cell;

	if (!segid_session_is_restoring() ||
		strcmp(strVal(llast(command->funcname)), "horizon_guard") != 0)
		return;
	foreach (cell, segid_table_guards(RangeVarGetRelid(command->relation, NoLock, true)))
		segid_watch_note_restore(segid_source_number(((SegidGuard *) lfirst(cell))->source));
}

Datum
segid_guard_event(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = segid_event_argument(fcinfo);
	bool has_ended;

	has_ended = strcmp(event->event, "ddl_command_end") == 0;
	watch_restarts(event->parsetree, has_ended);
	if (has_ended && IsA(event->parsetree, CreateTrigStmt))
		note_restored_guard((const CreateTrigStmt *) event->parsetree);
	else if (has_ended)
		segid_visit_links(event->parsetree, guard_child);
	PG_RETURN_VOID();
}
