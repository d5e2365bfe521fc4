/*
 * numbered_column.c
 *		The triggers that fill a column from a counter.
 *
 * A row gets its number in a BEFORE trigger, so that constraints and RETURNING see it. But much can
 * still happen to the row: another trigger may change or discard it, it may conflict, move to
 * another partition, or be refused. So the BEFORE trigger only proposes. What counts is one check
 * of each row as it was stored, in the WHEN clause of an AFTER trigger, which the server evaluates
 * at once and for no other rows. That check
 *
 * - confirms a number that was drawn for the row. Any other is given back (counter_flight.c);
 * - refuses a change of a gapless number, whoever made it;
 * - raises the counter to a number that the row has brought with it;
 * - has the AFTER trigger number a row that is due and still blank.
 *
 * With at_commit, the BEFORE trigger leaves every row blank, and the AFTER trigger is deferred. A
 * gapless counter locks its scope from the first draw to the commit, so drawing late keeps other
 * writers waiting for less time.
 *
 * Until a database is updated from version 1.1, a column has only the first BEFORE trigger and,
 * with at_commit, the deferred one. Such a column is not "checked", nor is one with a disabled
 * trigger, and its BEFORE trigger must trust what it sees.
 *
 * numbering.c explains how the triggers name their counter and columns.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "api/numbered_rule.h"
#include "backend/counter_claimed.h"
#include "backend/counter_gapless.h"
#include "backend/counter_waiting.h"
#include "backend/errors.h"
#include "store/row_update.h"

/*
 * A statement tells the worker at once of so many numbers that rows bring. The rest go at its end.
 */
#define PROMPT_RAISES 8

PG_FUNCTION_INFO_V1(segid_number_row);
PG_FUNCTION_INFO_V1(segid_number_changed_row);
PG_FUNCTION_INFO_V1(segid_row_stored);
PG_FUNCTION_INFO_V1(segid_number_row_at_commit);
PG_FUNCTION_INFO_V1(segid_rows_written);
PG_FUNCTION_INFO_V1(segid_number_now);

/* What one trigger keeps in fn_extra, for one statement and one table. */
typedef struct Site
{
	Oid relation;
	bool found; /* there is a numbering, and it is enabled */
	SegidNumbering numbering;
	int raises;
	char proposed[SEGID_TEMPLATE_MAX_OUTPUT + 1]; /* what the latest new row has drawn, or empty */
	char *admitted_scope;						  /* row security lets the user write in this one */
} Site;

/* Returns a function's Site, made in "memory". "trigger" has the settings, or else "key" does. */
static Site *
site_of(FmgrInfo *function, MemoryContext memory, Relation rel, const Trigger *trigger, int key)
{
	Site *site = function->fn_extra;
	MemoryContext old_context;

	if (site != NULL && site->relation == RelationGetRelid(rel))
		return site;
	old_context = MemoryContextSwitchTo(memory);
	site = palloc0(sizeof(Site));
	site->relation = RelationGetRelid(rel);
	if (trigger != NULL)
		segid_numbering_read(rel, trigger, &site->numbering);
	site->found = trigger != NULL ||
				  (segid_numbering_by_key(rel, key, &site->numbering) && site->numbering.enabled);
	MemoryContextSwitchTo(old_context);
	function->fn_extra = site;
	return site;
}

/* Checks that the function was called as a row trigger with this timing, and returns its Site. */
static Site *
trigger_site(FunctionCallInfo fcinfo, bool before)
{
	const TriggerData *data = (TriggerData *) fcinfo->context;
	int key;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(data->tg_event) ||
		TRIGGER_FIRED_BY_DELETE(data->tg_event) ||
		!(before ? TRIGGER_FIRED_BEFORE(data->tg_event) : TRIGGER_FIRED_AFTER(data->tg_event)))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function is only for the triggers of segid_number_column"));
	if (fcinfo->flinfo->fn_extra != NULL)
		return fcinfo->flinfo->fn_extra;
	key = data->tg_trigger->tgnattr == 0 ? segid_trigger_key(data->tg_trigger) : 0;

	/*
	 * The slot's memory goes with the executor. A deferred trigger's fn_mcxt is that of whoever
	 * commits, and a procedure would keep a Site for each of its commits.
	 */
	return site_of(fcinfo->flinfo, data->tg_trigslot->tts_mcxt, data->tg_relation,
				   key == 0 ? data->tg_trigger : NULL, key);
}

static NullableDatum
stored_value(const SegidNumbering *numbering, TupleTableSlot *slot)
{
	NullableDatum value;

	value.value = slot_getattr(slot, numbering->column.number, &value.isnull);
	return value;
}

/* Returns a copy of a trigger's new row with "value" in its numbered column. */
static HeapTuple
with_value(const TriggerData *data, const SegidNumbering *numbering, NullableDatum value)
{
	int column = numbering->column.number;

	return heap_modify_tuple_by_cols(
		TRIGGER_FIRED_BY_UPDATE(data->tg_event) ? data->tg_newtuple : data->tg_trigtuple,
		RelationGetDescr(data->tg_relation), 1, &column, &value.value, &value.isnull);
}

/*
 * Notes that a due row will be numbered by the AFTER trigger. Marking its scope as expected tells
 * that trigger that the writer's right has been checked.
 */
static void
number_later(Relation rel, const SegidNumbering *numbering, const SegidNumberedRow *row)
{
	SegidCounter *counter = segid_counter_get(numbering->counter);
	SegidScopeState *state;
	SegidMoment moment;

	if (!OidIsValid(numbering->late_trigger))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the trigger that numbers column \"%s\" at commit is missing or disabled",
					   numbering->column.name),
				errhint("Call segid_number_column again."));
	segid_rule_check_writer(rel, numbering, counter);
	state = segid_numbered_scope(numbering, counter, row, &moment);
	state->expected = true;
	segid_gapless_expect(state);
	segid_waiting_add(RelationGetRelid(rel), numbering->column.number, numbering->late_trigger);
}

/* Whether row security will let a row in, as far as its scope goes. A success is remembered. */
static bool
is_admitted(Site *site, const TriggerData *data, SegidCounter *counter, const char *scope)
{
	bool is_update = TRIGGER_FIRED_BY_UPDATE(data->tg_event);

	if (scope == NULL || (site->admitted_scope != NULL && strcmp(site->admitted_scope, scope) == 0))
		return true;
	if (segid_rule_is_refused(data->tg_relation, &site->numbering, counter,
							  is_update ? data->tg_newslot : data->tg_trigslot, is_update))
		return false;
	if (site->admitted_scope != NULL)
		pfree(site->admitted_scope);
	site->admitted_scope = MemoryContextStrdup(GetMemoryChunkContext(site), scope);
	return true;
}

/* Returns the value for a blank row that is due: the next number, or a null if that must wait. */
static NullableDatum
value_for_due_row(Site *site, const TriggerData *data, const SegidNumberedRow *row,
				  SegidFlight *flight)
{
	const SegidNumbering *numbering = &site->numbering;
	NullableDatum value = {.isnull = true};
	SegidCounter *counter;
	SegidScopeState *state;
	SegidMoment moment;

	if (numbering->at_commit && !numbering->checked)
		number_later(data->tg_relation, numbering, row);
	if (numbering->at_commit)
		return value;
	segid_flights_end_finished();
	counter = segid_counter_get(numbering->counter);
	segid_rule_check_writer(data->tg_relation, numbering, counter);
	if (numbering->checked && !is_admitted(site, data, counter, row->scope))
		return value;
	state = segid_numbered_scope(numbering, counter, row, &moment);
	value = (NullableDatum){segid_numbered_draw(numbering, counter, state, &moment, flight), false};
	strlcpy(site->proposed, segid_numbered_text(numbering, value), sizeof(site->proposed));
	if (flight != NULL)
		flight->value = MemoryContextStrdup(TopTransactionContext, site->proposed);
	return value;
}

/*
 * Returns the new row of a BEFORE trigger, which is blank, with what it should have instead. A
 * draft gets a null if the column allows that, so that drafts do not collide in a unique index.
 */
static HeapTuple
fill_blank(Site *site, const TriggerData *data, const SegidNumberedRow *row, SegidFlight *flight)
{
	const SegidNumbering *numbering = &site->numbering;
	TupleDesc description = RelationGetDescr(data->tg_relation);

	if (row->due)
		return with_value(data, numbering, value_for_due_row(site, data, row, flight));
	if (!TupleDescAttr(description, numbering->column.number - 1)->attnotnull &&
		numbering->column.type == numbering->column.base_type)
		return with_value(data, numbering, (NullableDatum){.isnull = true});
	return TRIGGER_FIRED_BY_UPDATE(data->tg_event) ? data->tg_newtuple : data->tg_trigtuple;
}

static HeapTuple
before_insert(Site *site, const TriggerData *data)
{
	const SegidNumbering *numbering = &site->numbering;
	SegidFlight *flight = NULL;
	SegidNumberedRow row;

	site->proposed[0] = '\0';
	if (numbering->checked)
	{
		if (segid_flight_follow_move(site->relation, numbering->key))
			return data->tg_trigtuple;
		flight = segid_flight_begin(site->relation, numbering->key);
		flight->sealed = numbering->fires_last;
		flight->restored = segid_rule_is_restored(numbering, flight);
		if (flight->restored)
			return data->tg_trigtuple;
	}
	row = segid_numbered_row(numbering, data->tg_trigslot);
	if (row.value == NULL)
		return fill_blank(site, data, &row, flight);
	if (!numbering->checked)
		(void) segid_rule_take_value(data->tg_relation, numbering, &row, NULL);
	return data->tg_trigtuple;
}

/* Whether saving a blank over a row keeps what it had. A draft's placeholder can be cleared. */
static bool
keeps_value(const SegidNumbering *numbering, const SegidNumberedRow *old)
{
	SegidStoredNumber number;

	return old->value == NULL || old->due || !AttributeNumberIsValid(numbering->when.number) ||
		   segid_numbered_parse(numbering, segid_counter_get(numbering->counter), old, &number);
}

/*
 * The first BEFORE trigger, which fires for an INSERT and for an UPDATE that names one of the
 * numbering's columns.
 *
 * An UPDATE keeps the row's number in two cases where it names another value. An ORM that has not
 * read the number back writes its blank again when it saves the row. And an upsert may copy the
 * number that was proposed for its discarded row, from EXCLUDED.
 */
Datum
segid_number_row(PG_FUNCTION_ARGS)
{
	Site *site = trigger_site(fcinfo, true);
	const SegidNumbering *numbering = &site->numbering;
	const TriggerData *data = (TriggerData *) fcinfo->context;
	HeapTuple result = data->tg_newtuple;
	SegidNumberedRow row;
	SegidNumberedRow old;

	if (!site->found)
		return PointerGetDatum(result != NULL ? result : data->tg_trigtuple);
	if (TRIGGER_FIRED_BY_INSERT(data->tg_event))
		return PointerGetDatum(before_insert(site, data));
	row = segid_numbered_row(numbering, data->tg_newslot);
	old = segid_numbered_row(numbering, data->tg_trigslot);
	if (row.value == NULL ? keeps_value(numbering, &old)
						  : numbering->checked && strcmp(row.value, site->proposed) == 0)
	{
		row.value = old.value;
		result = with_value(data, numbering, stored_value(numbering, data->tg_trigslot));
	}
	if (numbering->checked)
		return PointerGetDatum(result);
	if (row.value == NULL)
		return PointerGetDatum(fill_blank(site, data, &row, NULL));
	(void) segid_rule_take_value(data->tg_relation, numbering, &row, &old);
	return PointerGetDatum(result);
}

/* Whether an UPDATE names one of the numbering's columns. */
static bool
names_column(const TriggerData *data, SegidNumbering *numbering)
{
	ListCell *cell;

	foreach (cell, segid_numbering_columns(numbering))
		if (bms_is_member(((SegidNumberingColumn *) lfirst(cell))->number -
							  FirstLowInvalidHeapAttributeNumber,
						  data->tg_updatedcols))
			return true;
	return false;
}

static bool
holds_gapless_number(const SegidNumbering *numbering, TupleTableSlot *row)
{
	const SegidCounter *counter = segid_numbered_text(numbering, stored_value(numbering, row))
									  ? segid_counter_find(numbering->counter)
									  : NULL;

	return counter != NULL && counter->definition.gapless;
}

/*
 * The second BEFORE trigger, which fires for every UPDATE, since another trigger can change columns
 * that the statement does not name.
 *
 * A row that was due and blank before is from the time when the column was not numbered. It waits
 * for segid_number_rows, so that an unrelated UPDATE does not decide its place in the series.
 */
Datum
segid_number_changed_row(PG_FUNCTION_ARGS)
{
	Site *site = trigger_site(fcinfo, true);
	const TriggerData *data = (TriggerData *) fcinfo->context;
	SegidNumberedRow row;
	SegidFlight *flight;

	if (TRIGGER_FIRED_BY_INSERT(data->tg_event))
		return PointerGetDatum(data->tg_trigtuple);
	if (!site->found || !site->numbering.checked)
		return PointerGetDatum(data->tg_newtuple);
	flight = segid_flight_begin(site->relation, site->numbering.key);
	flight->old_relation = site->relation;
	flight->old_place = data->tg_trigslot->tts_tid;
	flight->named = names_column(data, &site->numbering);
	flight->must_land = data->tg_relation->rd_rel->relispartition &&
						holds_gapless_number(&site->numbering, data->tg_trigslot);
	if (segid_numbered_text(&site->numbering, stored_value(&site->numbering, data->tg_newslot)))
		return PointerGetDatum(data->tg_newtuple);

	row = segid_numbered_row(&site->numbering, data->tg_trigslot);
	if (row.value != NULL && keeps_value(&site->numbering, &row))
		return PointerGetDatum(
			with_value(data, &site->numbering, stored_value(&site->numbering, data->tg_trigslot)));
	if (row.due && !flight->named)
		return PointerGetDatum(data->tg_newtuple);
	row = segid_numbered_row(&site->numbering, data->tg_newslot);
	return PointerGetDatum(fill_blank(site, data, &row, flight));
}

static void
report_interference(const SegidNumbering *numbering)
{
	ereport(ERROR,
			errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
			errmsg("a row was not stored with the number that counter \"%s\" gave it",
				   numbering->counter),
			errdetail("Another trigger skipped the change of column \"%s\", or changed the number, the scope or the period.",
					  numbering->column.name),
			errhint("Have that trigger let the number through, and give it a name that sorts before \"zz_segid\"."));
}

/*
 * Reads one version of a row. *own says whether this transaction wrote it. A version that does not
 * exist is read as a blank draft.
 */
static SegidNumberedRow
read_version(Relation rel, const SegidNumbering *numbering, ItemPointer place, bool *own)
{
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	SegidNumberedRow row = {.time.isnull = true};
	bool isnull;

	*own = false;
	if (table_tuple_fetch_row_version(rel, place, SnapshotAny, slot))
	{
		*own = TransactionIdIsCurrentTransactionId(
			DatumGetTransactionId(slot_getsysattr(slot, MinTransactionIdAttributeNumber, &isnull)));
		row = segid_numbered_row(numbering, slot);
	}
	ExecDropSingleTupleTableSlot(slot);
	return row;
}

/*
 * Reads the row that an UPDATE has replaced, which may be in another partition. Sets *leave if the
 * new row may stay blank: see segid_number_changed_row. A row that waits for the commit may, since
 * its event follows it, but not into another partition.
 */
static SegidNumberedRow
read_old_row(Relation rel, const SegidNumbering *numbering, SegidFlight *flight, bool *leave)
{
	bool moved = flight->old_relation != RelationGetRelid(rel);
	Relation source = moved ? table_open(flight->old_relation, NoLock) : rel;
	SegidNumbering of_source;
	SegidNumberedRow old;
	bool own;

	if (moved && !segid_numbering_by_key(source, flight->key, &of_source))
		report_interference(numbering);
	old = read_version(source, moved ? &of_source : numbering, &flight->old_place, &own);
	*leave = old.value == NULL && old.due && !flight->named && !(moved && own);
	if (moved)
		table_close(source, NoLock);
	return old;
}

/* Checks a row that has just been stored. Returns whether the AFTER trigger must number it. */
static bool
check_stored_row(Site *site, Relation rel, const SegidNumberedRow *row)
{
	const SegidNumbering *numbering = &site->numbering;
	SegidFlight *flight = segid_flight_find(site->relation, numbering->key);
	bool is_update = flight != NULL && OidIsValid(flight->old_relation);
	bool leave = flight != NULL && flight->restored;
	SegidNumberedRow old;

	if (flight == NULL ||
		(flight->state != NULL &&
		 !segid_numbered_is_as_drawn(numbering, segid_counter_get(numbering->counter), row,
									 flight->state, flight->value)))
		report_interference(numbering);
	else if (flight->state != NULL)
	{
		segid_flight_land(flight);
		return false;
	}
	if (is_update)
		old = read_old_row(rel, numbering, flight, &leave);
	segid_flight_land(flight);
	if (segid_rule_take_value(rel, numbering, row, is_update ? &old : NULL) &&
		site->raises++ < PROMPT_RAISES)
		segid_claimed_write_raises();
	if (row->value != NULL || !row->due || leave)
		return false;
	number_later(rel, numbering, row);
	return true;
}

/*
 * The WHEN clause of the AFTER trigger. Its arguments are the numbering's key, and the row's table
 * and place. Anyone can call it, so it reads the row itself, and only one that this transaction has
 * written.
 */
Datum
segid_row_stored(PG_FUNCTION_ARGS)
{
	bool needs_number = false;
	Relation rel;

	/* After a move between partitions, the server asks again for the partitioned table. */
	if (!OidIsValid(PG_GETARG_OID(1)))
		PG_RETURN_BOOL(false);
	rel = table_open(PG_GETARG_OID(1), AccessShareLock);
	if (rel->rd_rel->relkind == RELKIND_RELATION &&
		CheckRelationLockedByMe(rel, RowExclusiveLock, true))
	{
		Site *site =
			site_of(fcinfo->flinfo, fcinfo->flinfo->fn_mcxt, rel, NULL, PG_GETARG_INT32(0));
		ItemPointerData place = *(ItemPointer) PG_GETARG_POINTER(2);
		SegidNumberedRow row;
		bool own = false;

		if (site->found && ItemPointerIsValid(&place))
			row = read_version(rel, &site->numbering, &place, &own);
		if (own)
			needs_number = site->numbering.checked ? check_stored_row(site, rel, &row)
												   : row.value == NULL && row.due;
	}
	table_close(rel, AccessShareLock);
	PG_RETURN_BOOL(needs_number);
}

/* Numbers the stored row in "slot", and makes sure that the table's triggers have let that be. */
static void
number_stored_row(Relation rel, const SegidNumbering *numbering, TupleTableSlot *slot,
				  const SegidNumberedRow *row)
{
	SegidCounter *counter = segid_counter_get(numbering->counter);
	SegidMoment moment;
	SegidScopeState *state = segid_numbered_scope(numbering, counter, row, &moment);
	NullableDatum value = {0};
	SegidNumberedRow result;

	if (!state->expected)
		segid_rule_check_writer(rel, numbering, counter);
	value.value = segid_numbered_draw(numbering, counter, state, &moment, NULL);
	segid_row_update(rel, slot, numbering->column.number, value.value);
	if (!segid_row_fetch_latest(rel, slot->tts_tid, slot))
		report_interference(numbering);
	result = segid_numbered_row(numbering, slot);
	if (!segid_numbered_is_as_drawn(numbering, counter, &result, state,
									segid_numbered_text(numbering, value)))
		report_interference(numbering);
}

/*
 * Numbers the latest version of a row if that is due and blank, and returns whether it did. The
 * transaction may have changed or deleted the row since "place" was taken.
 */
static bool
number_if_due(Relation rel, const SegidNumbering *numbering, ItemPointerData place)
{
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	SegidNumberedRow row = {0};

	if (segid_row_fetch_latest(rel, place, slot))
		row = segid_numbered_row(numbering, slot);
	if (row.value == NULL && row.due)
		number_stored_row(rel, numbering, slot, &row);
	ExecDropSingleTupleTableSlot(slot);
	return row.value == NULL && row.due;
}

/* The AFTER trigger, which numbers a row that was stored blank. With at_commit it is deferred. */
Datum
segid_number_row_at_commit(PG_FUNCTION_ARGS)
{
	const Site *site = trigger_site(fcinfo, false);
	const TriggerData *data = (TriggerData *) fcinfo->context;
	HeapTuple written =
		TRIGGER_FIRED_BY_UPDATE(data->tg_event) ? data->tg_newtuple : data->tg_trigtuple;

	if (!site->found)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a column of \"%s\" lost its trigger while rows waited for their numbers",
					   RelationGetRelationName(data->tg_relation)),
				errhint("Run SET CONSTRAINTS ALL IMMEDIATE before changing the table."));
	segid_flights_end_statement();
	segid_waiting_served(data->tg_trigger->tgoid);

	/* Lock all the scopes that this commit needs in a fixed order, so that it cannot deadlock. */
	if (site->numbering.at_commit)
		segid_gapless_lock_expected();
	(void) number_if_due(data->tg_relation, &site->numbering, written->t_self);
	return PointerGetDatum(NULL);
}

/*
 * The statement's AFTER trigger. It does early what the commit would do otherwise, as it does for a
 * statement that names a partition.
 */
Datum
segid_rows_written(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function is only for the triggers of segid_number_column"));
	segid_flights_end_statement();
	segid_claimed_write_raises();
	return PointerGetDatum(NULL);
}

/*
 * Numbers one row for segid_number_rows, which has locked out other writers. The arguments are the
 * table or partition that holds the row, the column and the row's place.
 */
Datum
segid_number_now(PG_FUNCTION_ARGS)
{
	Relation rel = table_open(PG_GETARG_OID(0), AccessShareLock);
	SegidNumbering numbering;
	bool numbered;

	segid_check_writable("segid_number_rows()");
	if (rel->rd_rel->relkind != RELKIND_RELATION ||
		!has_privs_of_role(GetUserId(), rel->rd_rel->relowner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, RelationGetRelationName(rel));
	LockRelation(rel, ShareRowExclusiveLock);
	segid_numbering_by_column(rel, NameStr(*PG_GETARG_NAME(1)), &numbering);
	numbered = number_if_due(rel, &numbering, *(ItemPointer) PG_GETARG_POINTER(2));
	table_close(rel, NoLock);
	PG_RETURN_BOOL(numbered);
}
