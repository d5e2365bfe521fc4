/*
 * freeze.c
 *		Freezing and thawing a tag or a counter, and resuming a counter.
 *
 * For a tag the worker does this, at once. For a counter it is a change of the definition, so it
 * takes effect at the commit, and a rollback undoes it. store/counter_state.c has the rules.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "api/admin.h"
#include "api/arguments.h"
#include "api/row.h"
#include "api/triggers.h"
#include "backend/changes.h"
#include "backend/errors.h"
#include "store/counter_state.h"
#include "store/deadline.h"
#include "store/replication.h"
#include "store/statement.h"

PG_FUNCTION_INFO_V1(segid_freeze);
PG_FUNCTION_INFO_V1(segid_thaw);
PG_FUNCTION_INFO_V1(segid_counter_standing);
PG_FUNCTION_INFO_V1(segid_resume_counter);
PG_FUNCTION_INFO_V1(segid_counter_arriving);
PG_FUNCTION_INFO_V1(segid_this_lineage);

/*
 * Freezes or thaws a counter. Returns false, and does nothing, if the name is not a counter's or
 * the database has yet to be updated to version 1.2.
 */
static bool
freeze_if_counter(const char *name, bool frozen)
{
	SegidCounterState state;
	SegidObject object;

	if (!segid_object_find(name, &object) || object.kind != SEGID_COUNTER ||
		!segid_counter_state_read(name, &state) || !state.tracked)
		return false;
	segid_check_writable(frozen ? "segid_freeze()" : "segid_thaw()");
	(void) segid_admin_check(name);

	/*
	 * Wait for the transactions that have taken gapless numbers. Otherwise their counts could reach
	 * a subscriber after the freeze, when it has taken over.
	 */
	if (frozen)
	{
		Oid numbers = segid_table_oid(SEGID_COUNTER_NUMBERS);

		LockRelationOid(numbers, ExclusiveLock);
		UnlockRelationOid(numbers, ExclusiveLock);
	}
	(void) segid_admin_lock_object(name);
	segid_counter_set_frozen(name, frozen);
	segid_definition_changed(name);
	return true;
}

Datum
segid_freeze(PG_FUNCTION_ARGS)
{
	int64 mark = 0;

	segid_deadline_begin();
	fcinfo->isnull = freeze_if_counter(segid_tag_argument(fcinfo), true);
	if (!fcinfo->isnull)
		mark = segid_admin_command(fcinfo, "segid_freeze()", SEGID_FREEZE);
	segid_deadline_end();
	PG_RETURN_INT64(mark);
}

Datum
segid_thaw(PG_FUNCTION_ARGS)
{
	segid_deadline_begin();
	if (!freeze_if_counter(segid_tag_argument(fcinfo), false))
		(void) segid_admin_command(fcinfo, "segid_thaw()", SEGID_THAW);
	segid_deadline_end();
	PG_RETURN_VOID();
}

/*
 * segid.resume_counter: ends a counter's hold and its freeze, and clears the report of a restore.
 */
Datum
segid_resume_counter(PG_FUNCTION_ARGS)
{
	char *name = segid_tag_argument(fcinfo);

	if (!freeze_if_counter(name, false))
		segid_object_report_missing(name, SEGID_COUNTER);
	segid_counter_settle(name);
	PG_RETURN_VOID();
}

/* segid.counter_standing: whether a counter is frozen, restored, held, and a subscriber's copy. */
Datum
segid_counter_standing(PG_FUNCTION_ARGS)
{
	SegidCounterState state;
	SegidRow row = {0};

	(void) segid_counter_state_read(segid_tag_argument(fcinfo), &state);
	segid_row_add(&row, BoolGetDatum(state.frozen));
	segid_row_add_text(&row, segid_lineage_change_name(segid_counter_event(&state)));
	segid_row_add(&row, BoolGetDatum(segid_counter_is_held(&state)));
	segid_row_add(&row, BoolGetDatum(segid_origin_exists(state.origin) ||
									 segid_table_subscribed(SEGID_COUNTER_NUMBERS)));
	return segid_row_result(fcinfo, &row);
}

/*
 * A BEFORE trigger on segid.counter_definitions. It runs before the one that skips the insert of a
 * counter that exists, so that the state which such a row brings is not lost with it.
 */
Datum
segid_counter_arriving(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = segid_trigger_on(fcinfo, SEGID_ON(SEGID_COUNTERS));
	TupleDesc description = RelationGetDescr(trigger->tg_relation);
	HeapTuple row;
	SegidCounterState local;
	char *name;

	if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
		return PointerGetDatum(segid_statement_is_running()
								   ? trigger->tg_newtuple
								   : segid_counter_state_stamp(trigger->tg_newtuple, description));
	row = segid_counter_state_stamp(trigger->tg_trigtuple, description);
	name = SPI_getvalue(row, description, 1);
	if (!segid_statement_is_running() && name != NULL && strlen(name) <= SEGID_MAX_TAG_BYTES &&
		segid_counter_state_read(name, &local))
	{
		segid_counter_state_merge(name, row, description);
		segid_definition_changed(name);
	}
	return PointerGetDatum(row);
}

Datum
segid_this_lineage(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(segid_lineage_text()));
}
