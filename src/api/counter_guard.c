/*
 * counter_guard.c
 *		The guard on segid.counter_numbers, for writes that are not segid's own.
 *
 * Such writes come from restores, from logical replication, and from people. None of them may take
 * a count down or away, unless it repeats a correction that segid made on the publisher. A person
 * gets an error. An error would stop a subscription, so a replicated write is skipped or undone.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"

#include "api/triggers.h"
#include "backend/counter_gapless.h"
#include "store/replication.h"
#include "store/statement.h"

PG_FUNCTION_INFO_V1(segid_guard_number);

static void
refuse_unless_replicated(const char *verb)
{
	if (!segid_write_is_replicated())
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot %s segid.counter_numbers", verb),
				errdetail("Numbers that were issued could be issued again."),
				errhint("Use segid_set_counter or segid_forget_scope. In a test, use segid_drop and segid_forget."));
}

/* A TRUNCATE cannot be skipped, so the rows are saved before it and put back after it. */
static void
guard_truncate(const TriggerData *trigger)
{
	static List *saved = NIL;
	ListCell *cell;

	refuse_unless_replicated("truncate");
	if (TRIGGER_FIRED_BEFORE(trigger->tg_event))
	{
		MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);

		saved = segid_table_rows(trigger->tg_relation, NULL);
		MemoryContextSwitchTo(old_context);
		return;
	}
	foreach (cell, saved)
		segid_scope_put_back(trigger->tg_relation, lfirst(cell));
	saved = NIL;
}

/* The insert of a scope that has a row, as by a restore, keeps the higher of the two counts. */
static bool
guard_insert(const TriggerData *trigger, const SegidScope *scope, const SegidScopeRow *incoming)
{
	SegidScopeRow stored;

	/* A parallel restore may be loading numbered rows, which raise the same counts. Take turns. */
	if (!segid_write_is_replicated())
		segid_counts_lock_for_load(true);
	if (!segid_scope_read(scope, &stored))
		return true;
	if (incoming->last >= stored.last && (incoming->started_after != stored.started_after ||
										  incoming->corrections > stored.corrections))
		segid_scope_put_back(trigger->tg_relation, trigger->tg_trigtuple);
	else if (incoming->last > stored.last)
		(void) segid_scope_add(scope, incoming->last, 0, 0);
	segid_gapless_row_written(scope, incoming->last);
	return false;
}

static bool
guard_update(const TriggerData *trigger, const SegidScope *scope, const SegidScopeRow *incoming)
{
	SegidScope old_scope;
	SegidScopeRow stored;

	(void) segid_scope_parse(trigger->tg_relation, trigger->tg_trigtuple, &old_scope, &stored);
	if (segid_scope_compare(scope, &old_scope) != 0)
	{
		refuse_unless_replicated("change a key in");
		return false;
	}
	if (incoming->last < stored.last)
		refuse_unless_replicated("lower a count in");
	return incoming->last > stored.last || incoming->corrections > stored.corrections;
}

/* The trigger on segid.counter_numbers. segid's own statements pass unchecked. */
Datum
segid_guard_number(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = segid_trigger_on(fcinfo, SEGID_ON(SEGID_COUNTER_NUMBERS));
	bool is_update = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event);
	HeapTuple row = is_update ? trigger->tg_newtuple : trigger->tg_trigtuple;
	SegidScope scope;
	SegidScopeRow count;

	if (segid_statement_is_running())
		return PointerGetDatum(row);
	if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
	{
		guard_truncate(trigger);
		return PointerGetDatum(NULL);
	}

	/* A row with a null in its key is left for the constraints to refuse. */
	if (!segid_scope_parse(trigger->tg_relation, row, &scope, &count))
		return PointerGetDatum(row);

	/* segid_forget_scope sets a count to zero before it deletes the row. */
	if (TRIGGER_FIRED_BY_DELETE(trigger->tg_event))
	{
		refuse_unless_replicated("delete from");
		return PointerGetDatum(count.last == 0 ? row : NULL);
	}
	if (!(is_update ? guard_update(trigger, &scope, &count)
					: guard_insert(trigger, &scope, &count)))
		return PointerGetDatum(NULL);
	segid_gapless_row_written(&scope, count.last);
	return PointerGetDatum(row);
}
