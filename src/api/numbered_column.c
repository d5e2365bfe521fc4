/*
 * numbered_column.c
 *		The triggers that fill a column from a counter, and reading back the numbers in such a
 *		column.
 *
 * segid_number_column puts a BEFORE trigger on the table. It gives a row that has no number the
 * next one. If the row brings its own number, it raises the counter so that this one is never
 * issued.
 *
 * With at_commit, the BEFORE trigger leaves a null, and a deferred constraint trigger fills it in.
 * A gapless counter locks its scope from the first draw to the commit, so drawing late keeps other
 * writers waiting for less time.
 *
 * numbering.c explains how a trigger names its counter and columns, and converts the values.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "api/numbering.h"
#include "api/row.h"
#include "backend/counter_gapless.h"
#include "store/row_update.h"
#include "store/user_table.h"

PG_FUNCTION_INFO_V1(segid_number_row);
PG_FUNCTION_INFO_V1(segid_number_row_at_commit);
PG_FUNCTION_INFO_V1(segid_column_numbers);

/*
 * Checks that the function was called as the right kind of trigger: the BEFORE trigger, or else the
 * deferred one. Returns that trigger's settings, which are read once and kept in fn_extra.
 */
static const SegidNumbering *
numbering_of(FunctionCallInfo fcinfo, bool before)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
		TRIGGER_FIRED_BY_DELETE(trigger->tg_event) ||
		!(before ? TRIGGER_FIRED_BEFORE(trigger->tg_event)
				 : TRIGGER_FIRED_AFTER(trigger->tg_event) &&
					   OidIsValid(trigger->tg_trigger->tgconstraint)))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function is only for the triggers of segid_number_column"));
	if (fcinfo->flinfo->fn_extra == NULL)
	{
		MemoryContext old_context = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
		SegidNumbering *numbering = palloc(sizeof(SegidNumbering));

		segid_numbering_read(trigger->tg_relation, trigger->tg_trigger, numbering);
		fcinfo->flinfo->fn_extra = numbering;
		MemoryContextSwitchTo(old_context);
	}
	return fcinfo->flinfo->fn_extra;
}

/* Returns a row's value in a column, or a null if the numbering does not use that column. */
static NullableDatum
column_value(TupleTableSlot *row, const SegidNumberingColumn *column)
{
	NullableDatum value = {.isnull = true};

	if (AttributeNumberIsValid(column->number))
		value.value = slot_getattr(row, column->number, &value.isnull);
	return value;
}

static SegidNumberingValues
row_values(TupleTableSlot *row, const SegidNumbering *numbering)
{
	return (SegidNumberingValues){
		.column = column_value(row, &numbering->column),
		.scope = column_value(row, &numbering->scope),
		.time = column_value(row, &numbering->time),
	};
}

/* Returns a copy of a row with "value" in its numbered column. */
static HeapTuple
with_number(const TriggerData *trigger, HeapTuple row, const SegidNumbering *numbering,
			NullableDatum value)
{
	int column = numbering->column.number;

	return heap_modify_tuple_by_cols(row, RelationGetDescr(trigger->tg_relation), 1, &column,
									 &value.value, &value.isnull);
}

/*
 * Returns the value for a row that has no number. That is the next number, or with at_commit a
 * null. In that case the scope is marked as expected, which tells the deferred trigger that the
 * writer's right to draw has been checked.
 */
static NullableDatum
number_for_blank_row(const SegidNumbering *numbering, const SegidNumberingValues *values)
{
	SegidCounter *counter = segid_counter_get(numbering->counter);
	SegidScopeState *state;
	SegidMoment moment;

	segid_cached_check_user(&counter->cached);
	state = segid_numbering_scope(numbering, counter, values, &moment);
	if (!numbering->at_commit)
		return (NullableDatum){.value = segid_numbering_draw(numbering, counter, state, &moment)};
	state->expected = true;
	segid_gapless_expect(state);
	return (NullableDatum){.isnull = true};
}

/*
 * Raises the counter to a number that a row brings with it. For an UPDATE, "before" has the old
 * values, and changing a gapless number is refused because that would leave a gap.
 *
 * A missing counter is no error. A restore may load the rows before the counter, and the restored
 * counts then cover them.
 */
static void
accept_given_number(const SegidNumbering *numbering, const SegidNumberingValues *values,
					const SegidNumberingValues *before)
{
	SegidCounter *counter = segid_counter_find(numbering->counter);
	SegidStoredNumber number;
	SegidStoredNumber old;
	bool has_number = counter != NULL && segid_numbering_parse(numbering, counter, values, &number);
	bool had_number = counter != NULL && before != NULL &&
					  segid_numbering_parse(numbering, counter, before, &old);
	const SegidScopeState *known;

	if (had_number && has_number && old.number == number.number &&
		strcmp(old.scope, number.scope) == 0 && strcmp(old.period, number.period) == 0)
		return;
	if (had_number && counter->definition.gapless)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot change a number of gapless counter \"%s\", or move it to another scope or period",
					   numbering->counter),
				errdetail("Number %lld would be missing.", (long long) old.number),
				errhint("Cancel the document, and issue another."));
	if (!has_number)
		return;

	/*
	 * The deferred trigger's own UPDATE comes here too, with the number that it has just drawn. Let
	 * that through with no check of rights, since the current user may have changed by the commit.
	 */
	known = segid_scope_find(&(SegidScope){numbering->counter, number.scope, number.period});
	if (known != NULL && known->expected && number.number == known->last_given)
		return;
	segid_cached_check_user(&counter->cached);

	/* A parallel restore may be loading the counts at the same time. Take turns, or deadlock. */
	segid_counts_lock_for_load(false);
	segid_counter_raise(counter, segid_counter_scope(counter, number.scope, number.period),
						number.number);
}

/* The BEFORE INSERT OR UPDATE trigger of a numbered column. */
Datum
segid_number_row(PG_FUNCTION_ARGS)
{
	const SegidNumbering *numbering = numbering_of(fcinfo, true);
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	bool is_update = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event);
	HeapTuple row = is_update ? trigger->tg_newtuple : trigger->tg_trigtuple;
	SegidNumberingValues before = row_values(trigger->tg_trigslot, numbering);
	SegidNumberingValues values = is_update ? row_values(trigger->tg_newslot, numbering) : before;

	/*
	 * An ORM that has not read the number back writes its blank value again when it saves the row.
	 * Keep the number that the row has.
	 */
	if (is_update && segid_numbering_is_blank(numbering, values.column))
	{
		values.column = before.column;
		row = with_number(trigger, row, numbering, values.column);
	}
	if (segid_numbering_is_blank(numbering, values.column))
		row = with_number(trigger, row, numbering, number_for_blank_row(numbering, &values));
	else
		accept_given_number(numbering, &values, is_update ? &before : NULL);
	return PointerGetDatum(row);
}

/*
 * The deferred trigger, which numbers a row that is still null. It reads the latest version of the
 * row, because the transaction may have changed or deleted it since the event was queued.
 */
Datum
segid_number_row_at_commit(PG_FUNCTION_ARGS)
{
	const SegidNumbering *numbering = numbering_of(fcinfo, false);
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	HeapTuple written =
		TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple : trigger->tg_trigtuple;
	TupleTableSlot *row = table_slot_create(trigger->tg_relation, NULL);

	/* Lock all the scopes that this commit needs in a fixed order, so that it cannot deadlock. */
	segid_gapless_lock_expected();
	if (segid_row_fetch_latest(trigger->tg_relation, written->t_self, row) &&
		slot_attisnull(row, numbering->column.number))
	{
		SegidCounter *counter = segid_counter_get(numbering->counter);
		SegidNumberingValues values = row_values(row, numbering);
		SegidMoment moment;
		SegidScopeState *state = segid_numbering_scope(numbering, counter, &values, &moment);

		if (!state->expected)
			segid_cached_check_user(&counter->cached);
		segid_row_update(trigger->tg_relation, row, numbering->column.number,
						 segid_numbering_draw(numbering, counter, state, &moment));
	}
	ExecDropSingleTupleTableSlot(row);
	return PointerGetDatum(NULL);
}

/*
 * The state of segid_column_numbers. "reader" comes first, so that the callbacks can cast to this.
 */
typedef struct NumberReader
{
	SegidReader reader;
	SegidNumbering numbering;
	const SegidCounter *counter;
	FunctionCallInfo fcinfo;
	MemoryContext row_context;
} NumberReader;

/* Returns the select-list item for a column: its name, or NULL if the numbering does not use it. */
static const char *
select_item(const SegidNumberingColumn *column)
{
	return AttributeNumberIsValid(column->number) ? quote_identifier(column->name) : "NULL";
}

static char *
numbers_query(const SegidReader *reader, Relation rel, const char *from)
{
	const SegidNumbering *numbering = &((const NumberReader *) reader)->numbering;

	return psprintf("SELECT %s, %s, %s FROM %s", select_item(&numbering->column),
					select_item(&numbering->scope), select_item(&numbering->time), from);
}

/* Takes one row of numbers_query, and adds its scope, period and number to the result. */
static void
emit_number(SegidReader *reader, HeapTuple row, TupleDesc description)
{
	NumberReader *numbers = (NumberReader *) reader;
	MemoryContext old_context = MemoryContextSwitchTo(numbers->row_context);
	SegidRow result = {0};
	SegidNumberingValues values;
	SegidStoredNumber number;

	values.column.value = heap_getattr(row, 1, description, &values.column.isnull);
	values.scope.value = heap_getattr(row, 2, description, &values.scope.isnull);
	values.time.value = heap_getattr(row, 3, description, &values.time.isnull);
	if (segid_numbering_parse(&numbers->numbering, numbers->counter, &values, &number))
	{
		segid_row_add_text(&result, number.scope);
		segid_row_add_text(&result, number.period);
		segid_row_add(&result, Int64GetDatum(number.number));
		segid_row_emit(numbers->fcinfo, &result);
	}
	MemoryContextSwitchTo(old_context);
	MemoryContextReset(numbers->row_context);
}

/* Returns the BEFORE trigger that numbers a column, and raises an error if there is none. */
static const Trigger *
filling_trigger(Relation rel, const char *column)
{
	Oid function = segid_function_oid("number_row");
	AttrNumber number = get_attnum(RelationGetRelid(rel), column);

	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		if (trigger->tgfoid == function && trigger->tgnattr > 0 && trigger->tgattr[0] == number)
			return trigger;
	}
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("column \"%s\" is not numbered by a counter", column));
	return NULL;
}

/*
 * Lists the scope, period and number of each numbered row in a table and its partitions, as the
 * calling statement's snapshot sees them.
 */
Datum
segid_column_numbers(PG_FUNCTION_ARGS)
{
	Relation rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	NumberReader numbers = {{numbers_query, emit_number}, .fcinfo = fcinfo};
	const SegidNumberingColumn *used[] = {&numbers.numbering.column, &numbers.numbering.scope,
										  &numbers.numbering.time};
	List *columns = NIL;
	ListCell *cell;

	segid_numbering_read(rel, filling_trigger(rel, NameStr(*PG_GETARG_NAME(1))),
						 &numbers.numbering);
	for (size_t i = 0; i < lengthof(used); i++)
		if (AttributeNumberIsValid(used[i]->number))
			columns = lappend(columns, unconstify(char *, used[i]->name));

	/*
	 * The table is opened here only to check that the caller may read those columns of every row.
	 */
	relation_close(segid_user_table_open(RelationGetRelid(rel), columns), NoLock);
	numbers.counter = segid_counter_get(numbers.numbering.counter);
	numbers.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "segid row", ALLOCSET_SMALL_SIZES);

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, find_all_inheritors(RelationGetRelid(rel), NoLock, NULL))
		segid_user_table_read(lfirst_oid(cell), &numbers.reader);
	relation_close(rel, NoLock);
	return (Datum) 0;
}
