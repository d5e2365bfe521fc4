/*
 * numbered_column.c
 *		The triggers that fill a numbered column, and reading the numbers that it has.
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

/* What a trigger says, read once for a statement. */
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

static NullableDatum
value_in(TupleTableSlot *row, const SegidPart *part)
{
	NullableDatum value = {.isnull = true};

	if (AttributeNumberIsValid(part->number))
		value.value = slot_getattr(row, part->number, &value.isnull);
	return value;
}

static SegidParts
parts_in(TupleTableSlot *row, const SegidNumbering *numbering)
{
	return (SegidParts){value_in(row, &numbering->column), value_in(row, &numbering->scope),
						value_in(row, &numbering->time)};
}

static HeapTuple
with_value(const TriggerData *trigger, HeapTuple row, const SegidNumbering *numbering,
		   NullableDatum value)
{
	int column = numbering->column.number;

	return heap_modify_tuple_by_cols(row, RelationGetDescr(trigger->tg_relation), 1, &column,
									 &value.value, &value.isnull);
}

/* The value for a row that has no number: the next one, or a null until the commit. */
static NullableDatum
fill(const SegidNumbering *numbering, const SegidParts *parts)
{
	SegidCounter *counter = segid_counter_get(numbering->counter);
	SegidScopeState *state;
	SegidMoment moment;

	segid_cached_check_user(&counter->cached);
	state = segid_numbering_scope(numbering, counter, parts, &moment);
	if (!numbering->at_commit)
		return (NullableDatum){.value = segid_numbering_draw(numbering, counter, state, &moment)};
	state->expected = true;
	segid_gapless_expect(state);
	return (NullableDatum){.isnull = true};
}

/*
 * Keeps the counter above a number that a row brings with it. "before" is the row that an update
 * replaces. A restore may load the rows before the counter, whose own count then covers them.
 */
static void
accept(const SegidNumbering *numbering, const SegidParts *parts, const SegidParts *before)
{
	SegidCounter *counter = segid_counter_find(numbering->counter);
	SegidNumber number;
	SegidNumber old;
	bool has_number = counter != NULL && segid_numbering_parse(numbering, counter, parts, &number);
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

	/* The update at the commit comes here too, perhaps as another user. */
	known = segid_scope_find(&(SegidScope){numbering->counter, number.scope, number.period});
	if (known != NULL && known->expected && number.number == known->last_given)
		return;
	segid_cached_check_user(&counter->cached);
	segid_counts_lock_for_load(false);
	segid_counter_raise(counter, segid_counter_scope(counter, number.scope, number.period),
						number.number);
}

Datum
segid_number_row(PG_FUNCTION_ARGS)
{
	const SegidNumbering *numbering = numbering_of(fcinfo, true);
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	bool is_update = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event);
	HeapTuple row = is_update ? trigger->tg_newtuple : trigger->tg_trigtuple;
	SegidParts before = parts_in(trigger->tg_trigslot, numbering);
	SegidParts parts = is_update ? parts_in(trigger->tg_newslot, numbering) : before;

	/* An ORM that has not read the number back writes its blank again when it saves the row. */
	if (is_update && segid_numbering_is_blank(numbering, parts.column))
	{
		parts.column = before.column;
		row = with_value(trigger, row, numbering, parts.column);
	}
	if (segid_numbering_is_blank(numbering, parts.column))
		return PointerGetDatum(with_value(trigger, row, numbering, fill(numbering, &parts)));
	accept(numbering, &parts, is_update ? &before : NULL);
	return PointerGetDatum(row);
}

/* The row is read again, since the transaction may have changed or deleted it. */
Datum
segid_number_row_at_commit(PG_FUNCTION_ARGS)
{
	const SegidNumbering *numbering = numbering_of(fcinfo, false);
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	HeapTuple written =
		TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple : trigger->tg_trigtuple;
	TupleTableSlot *row = table_slot_create(trigger->tg_relation, NULL);

	segid_gapless_lock_expected();
	if (segid_row_fetch_latest(trigger->tg_relation, written->t_self, row) &&
		slot_attisnull(row, numbering->column.number))
	{
		SegidCounter *counter = segid_counter_get(numbering->counter);
		SegidParts parts = parts_in(row, numbering);
		SegidMoment moment;
		SegidScopeState *state = segid_numbering_scope(numbering, counter, &parts, &moment);

		if (!state->expected)
			segid_cached_check_user(&counter->cached);
		segid_row_update(trigger->tg_relation, row, numbering->column.number,
						 segid_numbering_draw(numbering, counter, state, &moment));
	}
	ExecDropSingleTupleTableSlot(row);
	return PointerGetDatum(NULL);
}

/* Reads a table's numbers into a function's result. */
typedef struct NumberReader
{
	SegidReader reader;
	SegidNumbering numbering;
	const SegidCounter *counter;
	FunctionCallInfo fcinfo;
	MemoryContext row_context;
} NumberReader;

static const char *
selected(const SegidPart *part)
{
	return AttributeNumberIsValid(part->number) ? quote_identifier(part->name) : "NULL";
}

static char *
numbers_query(const SegidReader *reader, Relation rel, const char *from)
{
	const SegidNumbering *numbering = &((const NumberReader *) reader)->numbering;

	return psprintf("SELECT %s, %s, %s FROM %s", selected(&numbering->column),
					selected(&numbering->scope), selected(&numbering->time), from);
}

static void
emit_number(SegidReader *reader, HeapTuple row, TupleDesc description)
{
	NumberReader *numbers = (NumberReader *) reader;
	MemoryContext old_context = MemoryContextSwitchTo(numbers->row_context);
	SegidRow result = {0};
	SegidParts parts;
	SegidNumber number;

	parts.column.value = heap_getattr(row, 1, description, &parts.column.isnull);
	parts.scope.value = heap_getattr(row, 2, description, &parts.scope.isnull);
	parts.time.value = heap_getattr(row, 3, description, &parts.time.isnull);
	if (segid_numbering_parse(&numbers->numbering, numbers->counter, &parts, &number))
	{
		segid_row_add_text(&result, number.scope);
		segid_row_add_text(&result, number.period);
		segid_row_add(&result, Int64GetDatum(number.number));
		segid_row_emit(numbers->fcinfo, &result);
	}
	MemoryContextSwitchTo(old_context);
	MemoryContextReset(numbers->row_context);
}

/* The trigger that fills a column, or an error. */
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

/* The numbers in a column of a table and its partitions, as the calling statement sees them. */
Datum
segid_column_numbers(PG_FUNCTION_ARGS)
{
	Relation rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	NumberReader numbers = {{numbers_query, emit_number}, .fcinfo = fcinfo};
	const SegidPart *parts[] = {&numbers.numbering.column, &numbers.numbering.scope,
								&numbers.numbering.time};
	List *columns = NIL;
	ListCell *cell;

	segid_numbering_read(rel, filling_trigger(rel, NameStr(*PG_GETARG_NAME(1))),
						 &numbers.numbering);
	for (size_t i = 0; i < lengthof(parts); i++)
		if (AttributeNumberIsValid(parts[i]->number))
			columns = lappend(columns, unconstify(char *, parts[i]->name));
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
