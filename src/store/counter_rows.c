/*
 * counter_rows.c
 *		Rows of segid.counter_definitions and segid.counter_numbers.
 *
 * A counter numbers each of its scopes (a tenant, say) separately, and may start again in each
 * period, such as a year. segid.counter_definitions has one row for each counter.
 * segid.counter_numbers has one for each scope and period, with its count: the last number that was
 * given out.
 *
 * A database that is still at version 1.1 lacks the later columns of both tables.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "store/counter_rows.h"
#include "store/locks.h"
#include "store/statement.h"

enum DefinitionsColumn
{
	DEFINITIONS_OWNER = 2,
	DEFINITIONS_GAPLESS,
	DEFINITIONS_RESET,
	DEFINITIONS_TIME_ZONE,
	DEFINITIONS_YEAR_STARTS,
	DEFINITIONS_START,
	DEFINITIONS_FORMAT
};

enum NumbersColumn
{
	NUMBERS_COUNTER = 1,
	NUMBERS_SCOPE,
	NUMBERS_PERIOD,
	NUMBERS_LAST,
	NUMBERS_STARTED_AFTER,
	NUMBERS_CORRECTIONS,
	NUMBERS_FORMATS
};

/* The period of the row that keeps a dropped counter's formats. No calendar has this name. */
#define DROPPED "dropped"

#define ONE_MORE_CORRECTION "corrections = coalesce(n.corrections, 0) + 1"

/*
 * The first three arguments of a statement on one row of segid.counter_numbers. An empty scope or
 * period is a real value, so these do not use segid_text_or_null, which would make it null.
 */
#define KEY_ARGUMENTS(key) \
	segid_text_or_null((key)->counter), segid_datum(CStringGetTextDatum((key)->scope)), \
		segid_datum(CStringGetTextDatum((key)->period))

const char *const segid_reset_names[] = {"never", "hour", "day", "month",
										 "year", "week", "quarter", NULL};

/* Returns a text column as a C string, or null if the column is null. */
static char *
text_column(Relation rel, HeapTuple row, int number)
{
	Datum value = segid_table_column(rel, row, number);

	return value != (Datum) 0 ? TextDatumGetCString(value) : NULL;
}

/* Returns the elements of a text[] column as C strings, or NIL if the table lacks the column. */
static List *
texts_column(Relation rel, HeapTuple row, const char *name)
{
	int number = SPI_fnumber(RelationGetDescr(rel), name);
	Datum value = number > 0 ? segid_table_column(rel, row, number) : (Datum) 0;
	List *texts = NIL;
	ArrayIterator elements;
	bool isnull;

	if (value == (Datum) 0)
		return NIL;
	elements = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
	while (array_iterate(elements, &value, &isnull))
		if (!isnull)
			texts = lappend(texts, TextDatumGetCString(value));
	return texts;
}

/* Makes a text[] argument from C strings. An empty list gives a null. */
static NullableDatum
texts_argument(List *texts)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach (cell, texts)
		accumArrayResult(array, CStringGetTextDatum(lfirst(cell)), false, TEXTOID,
						 CurrentMemoryContext);
	return segid_datum_if(texts != NIL, makeArrayResult(array, CurrentMemoryContext));
}

/* Returns a bigint column, or zero if it is null or the table lacks it. */
static int64
number_column(Relation rel, HeapTuple row, int number)
{
	if (number > RelationGetNumberOfAttributes(rel) ||
		heap_attisnull(row, number, RelationGetDescr(rel)))
		return 0;
	return DatumGetInt64(segid_table_column(rel, row, number));
}

static bool
has_later_columns(void)
{
	return get_atttype(segid_table_oid(SEGID_COUNTER_NUMBERS), NUMBERS_FORMATS) == TEXTARRAYOID;
}

/*
 * Reads a counter's definition as it is committed now, or as this transaction has changed it.
 * Returns false if there is no such counter.
 */
bool
segid_counter_read(const char *counter, SegidRole *owner, SegidCounterDefinition *definition)
{
	Relation rel = segid_table_open(SEGID_COUNTERS);
	HeapTuple row = segid_table_fetch(rel, counter);

	if (row != NULL)
	{
		const char *format = text_column(rel, row, DEFINITIONS_FORMAT);

		segid_role_read(rel, row, owner);
		definition->gapless = DatumGetBool(segid_table_column(rel, row, DEFINITIONS_GAPLESS));
		definition->calendar.reset =
			segid_table_option(rel, row, DEFINITIONS_RESET, segid_reset_names);
		definition->calendar.year_starts =
			DatumGetInt32(segid_table_column(rel, row, DEFINITIONS_YEAR_STARTS));
		definition->start = DatumGetInt64(segid_table_column(rel, row, DEFINITIONS_START));
		strlcpy(definition->time_zone, text_column(rel, row, DEFINITIONS_TIME_ZONE),
				sizeof(definition->time_zone));
		strlcpy(definition->format, format != NULL ? format : "", sizeof(definition->format));
		definition->old_formats = texts_column(rel, row, "old_formats");
		definition->uncommitted =
			TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
	}
	segid_table_close(rel);
	return row != NULL;
}

/* Inserts a counter's definition. Returns false if the counter already exists. */
bool
segid_counter_insert(const char *counter, const char *owner,
					 const SegidCounterDefinition *definition, const char *description)
{
	static SegidStatement statement = {
		"INSERT INTO segid.counter_definitions VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
		" ON CONFLICT DO NOTHING",
		{TEXTOID, TEXTOID, BOOLOID, TEXTOID, TEXTOID, INT4OID, INT8OID, TEXTOID, TEXTOID},
	};
	NullableDatum arguments[] = {
		segid_text_or_null(counter),
		segid_text_or_null(owner),
		segid_datum(BoolGetDatum(definition->gapless)),
		segid_text_or_null(segid_reset_names[definition->calendar.reset]),
		segid_text_or_null(definition->time_zone),
		segid_datum(Int32GetDatum(definition->calendar.year_starts)),
		segid_datum(Int64GetDatum(definition->start)),
		segid_text_or_null(definition->format),
		segid_text_or_null(description),
	};

	return segid_statement_run(&statement, arguments, NULL, NULL) == 1;
}

/* Sets a counter's formats, and its description unless that is null. */
void
segid_counter_update(const char *counter, const char *format, List *old_formats,
					 const char *description)
{
	static SegidStatement statement = {
		"UPDATE segid.counter_definitions"
		" SET format = $2, old_formats = $3, description = nullif(coalesce($4, description), '')"
		" WHERE counter = $1",
		{TEXTOID, TEXTOID, TEXTARRAYOID, TEXTOID},
	};
	NullableDatum arguments[] = {
		segid_text_or_null(counter),
		segid_text_or_null(format),
		texts_argument(old_formats),
		description != NULL ? segid_datum(CStringGetTextDatum(description))
							: segid_text_or_null(NULL),
	};

	(void) segid_statement_run(&statement, arguments, NULL, NULL);
}

/*
 * Whether the open transaction has changed or dropped a committed definition of this name, which a
 * rollback would bring back. If so, sets whether that one is gapless.
 */
bool
segid_counter_replaces(const char *counter, bool *gapless)
{
	Relation rel = segid_table_open(SEGID_COUNTERS);
	bool found = false;
	ListCell *cell;

	foreach (cell, segid_table_scan(rel, counter, SnapshotAny))
	{
		HeapTuple row = lfirst(cell);

		if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)) &&
			TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row->t_data)))
		{
			*gapless = DatumGetBool(segid_table_column(rel, row, DEFINITIONS_GAPLESS));
			found = true;
		}
	}
	segid_table_close(rel);
	return found;
}

/*
 * Copies the formats of a counter that is about to be dropped into a row beside its counts. Its
 * labels stay in users' tables, so a new counter of that name must still be able to read them.
 */
void
segid_counter_keep_formats(const char *counter)
{
	static SegidStatement statement = {
		"INSERT INTO segid.counter_numbers AS n (counter, scope, period, last_number, formats)"
		" SELECT counter, '', '" DROPPED "', 0, coalesce(format, '{id}') || old_formats"
		" FROM segid.counter_definitions d WHERE counter = $1"
		" AND EXISTS (SELECT FROM segid.counter_numbers WHERE counter = $1)"
		" ON CONFLICT (counter, scope, period)"
		" DO UPDATE SET formats = excluded.formats, " ONE_MORE_CORRECTION,
		{TEXTOID},
	};
	NullableDatum argument = segid_text_or_null(counter);

	if (has_later_columns())
		(void) segid_statement_run(&statement, &argument, NULL, NULL);
}

/* Returns the formats that segid_counter_keep_formats has kept, as C strings. */
List *
segid_counter_kept_formats(const char *counter)
{
	const char *const key[] = {counter, "", DROPPED};
	Relation rel = segid_table_open(SEGID_COUNTER_NUMBERS);
	List *rows = segid_table_search(rel, key, lengthof(key), NULL);
	List *formats = rows != NIL ? texts_column(rel, linitial(rows), "formats") : NIL;

	segid_table_close(rel);
	return formats;
}

/* The name of one of the periods in which a counter has counted, or null if there is none. */
char *
segid_counter_any_period(const char *counter)
{
	static SegidStatement statement = {
		"SELECT period FROM segid.counter_numbers WHERE counter = $1"
		" AND period <> '" DROPPED "' LIMIT 1",
		{TEXTOID},
	};
	NullableDatum argument = segid_text_or_null(counter);
	TupleDesc description;
	HeapTuple row;

	if (segid_statement_run(&statement, &argument, &row, &description) == 0)
		return NULL;
	return SPI_getvalue(row, description, 1);
}

/*
 * Reads the key and the count from a row of segid.counter_numbers that the table's constraints may
 * not have checked yet. Returns false if part of the key is null, which they will refuse.
 */
bool
segid_scope_parse(Relation rel, HeapTuple tuple, SegidScope *scope, SegidScopeRow *row)
{
	scope->counter = text_column(rel, tuple, NUMBERS_COUNTER);
	scope->scope = text_column(rel, tuple, NUMBERS_SCOPE);
	scope->period = text_column(rel, tuple, NUMBERS_PERIOD);
	*row = (SegidScopeRow){
		.last = number_column(rel, tuple, NUMBERS_LAST),
		.started_after = number_column(rel, tuple, NUMBERS_STARTED_AFTER),
		.corrections = number_column(rel, tuple, NUMBERS_CORRECTIONS),
		.version = {HeapTupleHeaderGetRawXmin(tuple->t_data), tuple->t_self},
	};
	return scope->counter != NULL && scope->scope != NULL && scope->period != NULL;
}

/*
 * Returns a scope's row and fills in *row, or returns null if there is none. With a null snapshot,
 * it reads the row as it is committed now or as this transaction has changed it.
 */
static HeapTuple
fetch_scope_row(const SegidScope *scope, Snapshot snapshot, SegidScopeRow *row)
{
	const char *const key[] = {scope->counter, scope->scope, scope->period};
	Relation rel = segid_table_open(SEGID_COUNTER_NUMBERS);
	List *rows = segid_table_search(rel, key, lengthof(key), snapshot);
	SegidScope found;

	*row = (SegidScopeRow){0};
	if (rows != NIL)
		(void) segid_scope_parse(rel, linitial(rows), &found, row);
	segid_table_close(rel);
	return rows != NIL ? linitial(rows) : NULL;
}

/* Reads a scope's row as it is now, and takes no lock. If there is none, zeroes it: false. */
bool
segid_scope_read(const SegidScope *scope, SegidScopeRow *row)
{
	HeapTuple found = fetch_scope_row(scope, NULL, row);

	row->mine = found != NULL && segid_row_locked_by_me(found);
	return found != NULL;
}

/* Returns the names of the periods in which a scope has a row, as C strings. */
List *
segid_scope_periods(const char *counter, const char *scope)
{
	const char *const key[] = {counter, scope};
	Relation rel = segid_table_open(SEGID_COUNTER_NUMBERS);
	List *periods = NIL;
	ListCell *cell;

	foreach (cell, segid_table_search(rel, key, lengthof(key), NULL))
	{
		char *period = text_column(rel, lfirst(cell), NUMBERS_PERIOD);

		if (strcmp(period, DROPPED) != 0)
			periods = lappend(periods, period);
	}
	segid_table_close(rel);
	return periods;
}

/*
 * Locks a scope's row without waiting and returns its count, or zero if there is no row. Raises an
 * error if another transaction has locked the row or is inserting it.
 */
int64
segid_scope_lock_nowait(const SegidScope *scope)
{
	static SegidStatement statement = {
		"SELECT last_number FROM segid.counter_numbers"
		" WHERE (counter, scope, period) = ($1, $2, $3)"
		" FOR NO KEY UPDATE SKIP LOCKED",
		{TEXTOID, TEXTOID, TEXTOID},
	};
	NullableDatum arguments[] = {KEY_ARGUMENTS(scope)};
	TupleDesc description;
	SnapshotData dirty;
	HeapTuple row;
	SegidScopeRow unused;
	bool isnull;

	if (segid_statement_run(&statement, arguments, &row, &description) > 0)
		return DatumGetInt64(heap_getattr(row, 1, description, &isnull));

	/* The row is missing, locked or not yet committed. A dirty snapshot finds the last two. */
	InitDirtySnapshot(dirty);
	row = fetch_scope_row(scope, &dirty, &unused);
	if (row != NULL)
		ereport(ERROR,
				errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the scope's row in segid.counter_numbers is locked by %s",
					   segid_row_locker(row)),
				errhint("Wait for that transaction to end, or end it."));
	return 0;
}

/*
 * Raises a scope's count to at least "floor", and then adds "count". This locks the row, and
 * creates it if need be. An upsert takes no predicate lock, so two scopes do not conflict even
 * under SERIALIZABLE.
 *
 * If the scope has issued no number yet, "start" is recorded as the point after which it starts.
 */
SegidScopeRow
segid_scope_add(const SegidScope *scope, int64 floor, int64 count, int64 start)
{
	static SegidStatement plain = {
		"INSERT INTO segid.counter_numbers AS n VALUES ($1, $2, $3, $4 + $5)"
		" ON CONFLICT (counter, scope, period)"
		" DO UPDATE SET last_number = greatest(n.last_number, $4) + $5"
		" RETURNING last_number, ctid",
		{TEXTOID, TEXTOID, TEXTOID, INT8OID, INT8OID},
	};
	static SegidStatement starting = {
		"INSERT INTO segid.counter_numbers AS n VALUES ($1, $2, $3, $4 + $5, $6)"
		" ON CONFLICT (counter, scope, period)"
		" DO UPDATE SET last_number = greatest(n.last_number, $4) + $5, started_after ="
		" greatest(n.started_after,"
		" CASE WHEN n.last_number = coalesce(n.started_after, 0) THEN $6 END)"
		" RETURNING last_number, ctid",
		{TEXTOID, TEXTOID, TEXTOID, INT8OID, INT8OID, INT8OID},
	};
	SegidStatement *statement = start > 0 && has_later_columns() ? &starting : &plain;
	NullableDatum arguments[] = {KEY_ARGUMENTS(scope), segid_datum(Int64GetDatum(floor)),
								 segid_datum(Int64GetDatum(count)),
								 segid_datum(Int64GetDatum(start))};
	TupleDesc description;
	HeapTuple row;
	Datum values[2];
	bool nulls[2];

	if (segid_statement_run(statement, arguments, &row, &description) != 1)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not write the count of counter \"%s\"", scope->counter),
				errhint("Remove any trigger, rule or policy that was added to segid.counter_numbers."));
	heap_deform_tuple(row, description, values, nulls);
	return (SegidScopeRow){
		.last = DatumGetInt64(values[0]),
		.version = {GetCurrentTransactionId(), *(ItemPointer) DatumGetPointer(values[1])},
		.mine = true,
	};
}

/*
 * Lowers the count in a row that this transaction has written. Raising "corrections" makes a
 * subscriber take the lower count, which it would otherwise ignore. This is an upsert for the same
 * reason as in segid_scope_add.
 */
void
segid_scope_set(const SegidScope *scope, int64 last)
{
	static SegidStatement statement = {
		"INSERT INTO segid.counter_numbers AS n VALUES ($1, $2, $3, $4)"
		" ON CONFLICT (counter, scope, period) DO UPDATE SET last_number = $4,"
		" started_after = least(coalesce(n.started_after, 0), $4), " ONE_MORE_CORRECTION,
		{TEXTOID, TEXTOID, TEXTOID, INT8OID},
	};
	NullableDatum arguments[] = {KEY_ARGUMENTS(scope), segid_datum(Int64GetDatum(last))};

	(void) segid_statement_run(&statement, arguments, NULL, NULL);
}

void
segid_scope_delete(const SegidScope *scope)
{
	static SegidStatement statement = {
		"DELETE FROM segid.counter_numbers WHERE (counter, scope, period) = ($1, $2, $3)",
		{TEXTOID, TEXTOID, TEXTOID},
	};
	NullableDatum arguments[] = {KEY_ARGUMENTS(scope)};

	(void) segid_statement_run(&statement, arguments, NULL, NULL);
}

/* Stores a copy of a row of segid.counter_numbers, in place of any row with its key. */
void
segid_scope_put_back(Relation rel, HeapTuple row)
{
	static SegidStatement statement = {
		"INSERT INTO segid.counter_numbers AS n VALUES ($1, $2, $3, $4, $5, $6, $7)"
		" ON CONFLICT (counter, scope, period) DO UPDATE"
		" SET last_number = greatest(n.last_number, $4), started_after = $5,"
		" corrections = greatest(n.corrections, $6), formats = $7",
		{TEXTOID, TEXTOID, TEXTOID, INT8OID, INT8OID, INT8OID, TEXTARRAYOID},
	};
	NullableDatum arguments[NUMBERS_FORMATS];

	for (int i = 0; i < NUMBERS_FORMATS; i++)
		arguments[i].value = heap_getattr(row, i + 1, RelationGetDescr(rel), &arguments[i].isnull);
	(void) segid_statement_run(&statement, arguments, NULL, NULL);
}

/*
 * Keeps a load of segid.counter_numbers ("of_counts") from running beside loads of users' numbered
 * rows. A parallel restore runs both at once, and they raise the same counts in different orders,
 * which could deadlock. This is an object lock and not the table's own lock, so no draw waits for
 * it.
 */
void
segid_counts_lock_for_load(bool of_counts)
{
	LockDatabaseObject(RelationRelationId, segid_table_oid(SEGID_COUNTER_NUMBERS), 0,
					   of_counts ? ExclusiveLock : ShareLock);
}

/* Compares two scopes by counter, scope and period, with a result like that of strcmp. */
int
segid_scope_compare(const SegidScope *a, const SegidScope *b)
{
	int order = strcmp(a->counter, b->counter);

	order = order != 0 ? order : strcmp(a->scope, b->scope);
	return order != 0 ? order : strcmp(a->period, b->period);
}
