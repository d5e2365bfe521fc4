/*
 * counter_rows.c
 *		Rows of segid.counter_definitions and segid.counter_numbers.
 *
 * A counter numbers each of its scopes (a tenant, say) separately, and may start again in each
 * period, such as a year. segid.counter_definitions has one row for each counter.
 * segid.counter_numbers has one for each scope and period, with its count: the last number that was
 * given out.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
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
	NUMBERS_LAST
};

/*
 * The first three arguments of a statement on one row of segid.counter_numbers. An empty scope or
 * period is a real value, so these do not use segid_text, which would make it null.
 */
#define KEY_ARGUMENTS(key) \
	segid_text((key)->counter), segid_datum(CStringGetTextDatum((key)->scope)), \
		segid_datum(CStringGetTextDatum((key)->period))

const char *const segid_reset_names[] = {"never", "hour", "day", "month", "year", NULL};

/* Returns a text column as a C string, or null if the column is null. */
static char *
text_column(Relation rel, HeapTuple row, int number)
{
	Datum value = segid_table_column(rel, row, number);

	return value != (Datum) 0 ? TextDatumGetCString(value) : NULL;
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
		segid_text(counter),
		segid_text(owner),
		segid_datum(BoolGetDatum(definition->gapless)),
		segid_text(segid_reset_names[definition->calendar.reset]),
		segid_text(definition->time_zone),
		segid_datum(Int32GetDatum(definition->calendar.year_starts)),
		segid_datum(Int64GetDatum(definition->start)),
		segid_text(definition->format),
		segid_text(description),
	};

	return segid_statement_run(&statement, arguments, NULL, NULL) == 1;
}

/* The name of one of the periods in which a counter has counted, or null if there is none. */
char *
segid_counter_any_period(const char *counter)
{
	static SegidStatement statement = {
		"SELECT period FROM segid.counter_numbers WHERE counter = $1 LIMIT 1",
		{TEXTOID},
	};
	NullableDatum argument = segid_text(counter);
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
segid_scope_parse(Relation rel, HeapTuple row, SegidScope *scope, int64 *last)
{
	scope->counter = text_column(rel, row, NUMBERS_COUNTER);
	scope->scope = text_column(rel, row, NUMBERS_SCOPE);
	scope->period = text_column(rel, row, NUMBERS_PERIOD);
	*last = 0;
	if (!heap_attisnull(row, NUMBERS_LAST, RelationGetDescr(rel)))
		*last = DatumGetInt64(segid_table_column(rel, row, NUMBERS_LAST));
	return scope->counter != NULL && scope->scope != NULL && scope->period != NULL;
}

/*
 * Returns a scope's row and sets "last" to its count, or returns null if there is none. With a null
 * snapshot, it reads the row as it is committed now or as this transaction has changed it.
 */
static HeapTuple
fetch_scope_row(const SegidScope *scope, Snapshot snapshot, int64 *last)
{
	const char *const key[] = {scope->counter, scope->scope, scope->period};
	Relation rel = segid_table_open(SEGID_COUNTER_NUMBERS);
	List *rows = segid_table_search(rel, key, lengthof(key), snapshot);

	if (rows != NIL)
		*last = DatumGetInt64(segid_table_column(rel, linitial(rows), NUMBERS_LAST));
	segid_table_close(rel);
	return rows != NIL ? linitial(rows) : NULL;
}

/* Reads a scope's row as it is now, and takes no lock. False if there is none. */
bool
segid_scope_read(const SegidScope *scope, SegidScopeRow *row)
{
	HeapTuple found = fetch_scope_row(scope, NULL, &row->last);

	if (found != NULL)
	{
		row->version = (SegidRowVersion){HeapTupleHeaderGetRawXmin(found->t_data), found->t_self};
		row->mine = segid_row_locked_by_me(found);
	}
	return found != NULL;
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
	int64 last = 0;
	bool isnull;

	if (segid_statement_run(&statement, arguments, &row, &description) > 0)
		return DatumGetInt64(heap_getattr(row, 1, description, &isnull));

	/* The row is missing, locked or not yet committed. A dirty snapshot finds the last two. */
	InitDirtySnapshot(dirty);
	row = fetch_scope_row(scope, &dirty, &last);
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
 */
SegidScopeRow
segid_scope_add(const SegidScope *scope, int64 floor, int64 count)
{
	static SegidStatement statement = {
		"INSERT INTO segid.counter_numbers AS n VALUES ($1, $2, $3, $4 + $5)"
		" ON CONFLICT (counter, scope, period)"
		" DO UPDATE SET last_number = greatest(n.last_number, $4) + $5"
		" RETURNING last_number, ctid",
		{TEXTOID, TEXTOID, TEXTOID, INT8OID, INT8OID},
	};
	NullableDatum arguments[] = {KEY_ARGUMENTS(scope), segid_datum(Int64GetDatum(floor)),
								 segid_datum(Int64GetDatum(count))};
	TupleDesc description;
	HeapTuple row;
	Datum values[2];
	bool nulls[2];

	if (segid_statement_run(&statement, arguments, &row, &description) != 1)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not write the count of counter \"%s\"", scope->counter),
				errhint("Remove any trigger, rule or policy that was added to segid.counter_numbers."));
	heap_deform_tuple(row, description, values, nulls);
	return (SegidScopeRow){DatumGetInt64(values[0]),
						   {GetCurrentTransactionId(), *(ItemPointer) DatumGetPointer(values[1])},
						   true};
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
