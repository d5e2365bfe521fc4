/*
 * numbered_table.c
 *		Whole tables with a numbered column: reading their rows, and covering their new children.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "api/admin.h"
#include "api/arguments.h"
#include "api/numbered_value.h"
#include "api/row.h"
#include "api/table_links.h"
#include "store/user_table.h"

/* How much of a table's end a bounded read looks at. */
#define TAIL_BLOCKS 128
#define INITIAL_SCOPES 64

PG_FUNCTION_INFO_V1(segid_column_numbers);
PG_FUNCTION_INFO_V1(segid_column_rows);
PG_FUNCTION_INFO_V1(segid_lock_numbered);
PG_FUNCTION_INFO_V1(segid_table_linked);

/* The state of a read. "reader" comes first, so that the callbacks can cast to this. */
typedef struct NumberReader
{
	SegidReader reader;
	SegidNumbering numbering; /* its columns are numbered as in the query */
	SegidCounter *counter;
	FunctionCallInfo fcinfo;
	bool in_full;	/* for segid_column_rows */
	bool tail_only; /* read only the end of each table */
	HTAB *counts;	/* of KnownCount, or NULL if the caller may learn nothing of the counts */
	MemoryContext row_context;
} NumberReader;

typedef struct KnownCount
{
	char key[SEGID_PERIOD_SIZE + SEGID_MAX_SCOPE_BYTES + 1];
	int64 last;
	int64 started_after;
} KnownCount;

static char *
numbers_query(const SegidReader *reader, Relation rel, const char *from)
{
	NumberReader *numbers = (NumberReader *) unconstify(SegidReader *, reader);
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	foreach (cell, segid_numbering_columns(&numbers->numbering))
		appendStringInfo(sql, "%s %s", sql->len == 0 ? "SELECT" : ",",
						 quote_identifier(((SegidNumberingColumn *) lfirst(cell))->name));
	appendStringInfo(sql, " FROM %s", from);
	if (numbers->tail_only && rel->rd_rel->relkind != RELKIND_RELATION)
		appendStringInfoString(sql, " WHERE false");
	else if (numbers->tail_only && RelationGetNumberOfBlocks(rel) > TAIL_BLOCKS)
		appendStringInfo(sql, " WHERE ctid >= '(%u,0)'",
						 RelationGetNumberOfBlocks(rel) - TAIL_BLOCKS);
	return sql->data;
}

static const KnownCount *
count_of(NumberReader *numbers, const char *scope_name, const char *period)
{
	SegidScope scope = {numbers->numbering.counter, scope_name, period};
	bool found;
	KnownCount *count =
		hash_search(numbers->counts, psprintf("%s|%s", period, scope_name), HASH_ENTER, &found);
	SegidScopeRow row;

	if (!found)
	{
		(void) segid_scope_read(&scope, &row);
		count->started_after = row.started_after;
		count->last = segid_counter_last(numbers->counter, &scope);
	}
	return count;
}

/* Adds a row to the result. "number" is NULL if the row has none that can be read. */
static void
emit(NumberReader *numbers, const SegidNumberedRow *row, const SegidStoredNumber *number)
{
	SegidRow result = {0};

	segid_row_add_text(&result, row->scope);
	segid_row_add_text(&result, number != NULL ? number->period : NULL);
	segid_row_add_if(&result, number != NULL, Int64GetDatum(number != NULL ? number->number : 0));
	if (numbers->in_full)
	{
		const KnownCount *count = number != NULL && numbers->counts != NULL
									  ? count_of(numbers, row->scope, number->period)
									  : NULL;

		segid_row_add_text(&result, number == NULL ? row->value : NULL);
		segid_row_add(&result, Int64GetDatum(count != NULL ? count->started_after : 0));
		segid_row_add(&result, BoolGetDatum(count != NULL && number->number > count->last));
	}
	segid_row_emit(numbers->fcinfo, &result);
}

/* Takes one row of numbers_query. */
static void
take_row(SegidReader *reader, HeapTuple tuple, TupleDesc description)
{
	NumberReader *numbers = (NumberReader *) reader;
	MemoryContext old_context = MemoryContextSwitchTo(numbers->row_context);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(description, &TTSOpsHeapTuple);
	SegidNumberedRow row =
		segid_numbered_row(&numbers->numbering, ExecStoreHeapTuple(tuple, slot, false));
	SegidStoredNumber number;

	if (segid_numbered_parse(&numbers->numbering, numbers->counter, &row, &number))
		emit(numbers, &row, &number);
	else if (numbers->in_full && (row.value != NULL || row.due))
		emit(numbers, &row, NULL);
	ExecDropSingleTupleTableSlot(slot);
	MemoryContextSwitchTo(old_context);
	MemoryContextReset(numbers->row_context);
}

/*
 * Raises an error unless the caller may read the numbering's columns in every row. The table's
 * owner may, also under forced row security, which it could turn off. So may the counter's
 * administrators, to whom the owner has given the column.
 */
static void
check_may_read(Relation rel, NumberReader *numbers)
{
	List *names = NIL;
	ListCell *cell;

	if (has_privs_of_role(GetUserId(), rel->rd_rel->relowner) ||
		(rel->rd_rel->relkind != RELKIND_VIEW && segid_counter_is_administered(numbers->counter)))
		return;
	foreach (cell, segid_numbering_columns(&numbers->numbering))
		names = lappend(names, unconstify(char *, ((SegidNumberingColumn *) lfirst(cell))->name));
	relation_close(segid_user_table_open(RelationGetRelid(rel), names), NoLock);
}

/* Reads a table and its children, as the calling statement's snapshot sees them. */
static void
read_numbers(FunctionCallInfo fcinfo, bool in_full, bool tail_only)
{
	Relation rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	NumberReader numbers = {{numbers_query, take_row},
							.fcinfo = fcinfo,
							.in_full = in_full,
							.tail_only = tail_only};
	HASHCTL options = {.keysize = sizeof(((KnownCount *) NULL)->key),
					   .entrysize = sizeof(KnownCount),
					   .hcxt = CurrentMemoryContext};
	ListCell *cell;

	segid_numbering_by_column(rel, NameStr(*PG_GETARG_NAME(1)), &numbers.numbering);
	numbers.counter = segid_counter_get(numbers.numbering.counter);
	check_may_read(rel, &numbers);
	foreach (cell, segid_numbering_columns(&numbers.numbering))
		((SegidNumberingColumn *) lfirst(cell))->number =
			(AttrNumber) (foreach_current_index(cell) + 1);

	/* A trigger that a stranger has made by hand must not show it how far a scope has got. */
	if (segid_counter_is_administered(numbers.counter) ||
		segid_numbering_is_granted(rel, numbers.counter))
		numbers.counts = hash_create("segid counts", INITIAL_SCOPES, &options,
									 HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	numbers.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "segid row", ALLOCSET_DEFAULT_SIZES);

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, find_all_inheritors(RelationGetRelid(rel), NoLock, NULL))
		segid_user_table_read(lfirst_oid(cell), &numbers.reader);
	relation_close(rel, NoLock);
}

/* Lists the scope, period and number of each numbered row. */
Datum
segid_column_numbers(PG_FUNCTION_ARGS)
{
	read_numbers(fcinfo, false, false);
	return (Datum) 0;
}

/*
 * Like segid_column_numbers, but also lists the rows that have no number that can be read, apart
 * from drafts. It adds such a row's value, the scope's start, and whether the counter has yet to
 * issue the row's number.
 */
Datum
segid_column_rows(PG_FUNCTION_ARGS)
{
	read_numbers(fcinfo, true, PG_GETARG_BOOL(2));
	return (Datum) 0;
}

/*
 * Keeps writers out of a table with a numbered column, for an administrator of its counter, who may
 * have no right on the table.
 */
Datum
segid_lock_numbered(PG_FUNCTION_ARGS)
{
	Relation rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	SegidNumbering numbering;

	segid_numbering_by_column(rel, NameStr(*PG_GETARG_NAME(1)), &numbering);
	(void) segid_admin_check(numbering.counter);
	LockRelationOid(RelationGetRelid(rel), ShareLock);
	(void) find_all_inheritors(RelationGetRelid(rel), ShareLock, NULL);
	relation_close(rel, NoLock);
	PG_RETURN_VOID();
}

/* Has segid.cover_child deal with a table that a command has just made the child of another. */
static void
cover_child(Oid parent, Oid child)
{
	Relation rel = try_relation_open(parent, AccessShareLock);
	bool numbered = rel != NULL && segid_numbering_exists(rel);

	if (rel != NULL)
		relation_close(rel, NoLock);
	if (numbered)
		(void) OidFunctionCall2(segid_function_oid("cover_child"), ObjectIdGetDatum(parent),
								ObjectIdGetDatum(child));
}

/* The event trigger at the end of the commands that make or link tables. */
Datum
segid_table_linked(PG_FUNCTION_ARGS)
{
	segid_visit_links(segid_event_argument(fcinfo)->parsetree, cover_child);
	PG_RETURN_VOID();
}
