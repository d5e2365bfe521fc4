/*
 * guard.c
 *		The functions in a guard's triggers, and those that segid_guard and the views need.
 *
 * A guard works in the WHEN clause of AFTER triggers. That clause runs at once, only for a row that
 * was really stored, and does not keep COPY from batching. It is always false, so no trigger event
 * is queued. backend/guard.c has the rules.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "api/row.h"
#include "backend/guard.h"
#include "backend/set_back.h"
#include "shmem/horizon.h"

PG_FUNCTION_INFO_V1(segid_admit_to_tag);
PG_FUNCTION_INFO_V1(segid_admit_to_sequence);
PG_FUNCTION_INFO_V1(segid_remove_from_tag);
PG_FUNCTION_INFO_V1(segid_remove_from_sequence);
PG_FUNCTION_INFO_V1(segid_horizon_guard);
PG_FUNCTION_INFO_V1(segid_guards_of_table);
PG_FUNCTION_INFO_V1(segid_guard_changed);

/* What a call site remembers: in this transaction, the horizon is held below "lowest". */
typedef struct Held
{
	uint64 round;
	int64 lowest;
} Held;

/* The statement triggers that have run in this connection. */
static List *started = NIL;

static SegidSource
source_argument(FunctionCallInfo fcinfo, bool is_tag)
{
	if (is_tag)
		return (SegidSource){text_to_cstring(PG_GETARG_TEXT_PP(0)), InvalidOid};
	return (SegidSource){NULL, PG_GETARG_OID(0)};
}

static pg_noinline void
admit_slowly(FunctionCallInfo fcinfo, bool is_tag)
{
	FmgrInfo *site = fcinfo->flinfo;

	if (!segid_guard_admit(source_argument(fcinfo, is_tag), PG_GETARG_OID(2), PG_GETARG_INT64(1)))
		return;
	if (site->fn_extra == NULL)
		site->fn_extra = MemoryContextAlloc(site->fn_mcxt, sizeof(Held));
	*(Held *) site->fn_extra = (Held){segid_writer_round, PG_GETARG_INT64(1)};
}

/* The arguments are the source, the ID and the table. A trigger always passes the same source. */
static inline Datum
admit(FunctionCallInfo fcinfo, bool is_tag)
{
	const Held *held = fcinfo->flinfo->fn_extra;

	if (held == NULL || held->round != segid_writer_round || PG_GETARG_INT64(1) < held->lowest)
		admit_slowly(fcinfo, is_tag);
	PG_RETURN_BOOL(false);
}

Datum
segid_admit_to_tag(PG_FUNCTION_ARGS)
{
	return admit(fcinfo, true);
}

Datum
segid_admit_to_sequence(PG_FUNCTION_ARGS)
{
	return admit(fcinfo, false);
}

Datum
segid_remove_from_tag(PG_FUNCTION_ARGS)
{
	segid_guard_note_removal(source_argument(fcinfo, true), PG_GETARG_OID(2), PG_GETARG_INT64(1));
	PG_RETURN_BOOL(false);
}

Datum
segid_remove_from_sequence(PG_FUNCTION_ARGS)
{
	segid_guard_note_removal(source_argument(fcinfo, false), PG_GETARG_OID(2), PG_GETARG_INT64(1));
	PG_RETURN_BOOL(false);
}

static void
prepare_guards(Oid table)
{
	ListCell *cell;

	foreach (cell, segid_table_guards(table))
		segid_guard_prepare(((SegidGuard *) lfirst(cell))->source);
}

static void
check_restarts(Oid table)
{
	ListCell *cell;

	foreach (cell, segid_table_guards(table))
	{
		const SegidGuard *guard = lfirst(cell);

		if (guard->source.tag == NULL)
			segid_set_back_check(guard->source.sequence);
	}
}

static void
prepare_guards_once(const TriggerData *trigger)
{
	MemoryContext old_context;

	if (list_member_oid(started, trigger->tg_trigger->tgoid))
		return;
	prepare_guards(RelationGetRelid(trigger->tg_relation));
	old_context = MemoryContextSwitchTo(TopMemoryContext);
	started = lappend_oid(started, trigger->tg_trigger->tgoid);
	MemoryContextSwitchTo(old_context);
}

/*
 * The function of all of a guard's triggers. Only those of a statement ever call it. Before one, it
 * notes where a sequence stands, so that after a restart its new values are not taken for old ones.
 * After a TRUNCATE, it checks that RESTART IDENTITY has not set the sequence back.
 */
Datum
segid_horizon_guard(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_STATEMENT(trigger->tg_event))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("only the triggers of a guard may call this function"),
				errhint("Use segid_guard."));
	if (!TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		prepare_guards_once(trigger);
	else if (TRIGGER_FIRED_BEFORE(trigger->tg_event))
		prepare_guards(RelationGetRelid(trigger->tg_relation));
	else
		check_restarts(RelationGetRelid(trigger->tg_relation));
	PG_RETURN_POINTER(NULL);
}

/* Returns a row for each row trigger of a table's guards. */
Datum
segid_guards_of_table(PG_FUNCTION_ARGS)
{
	ListCell *cell;
	ListCell *trigger;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, segid_table_guards(PG_GETARG_OID(0)))
	{
		const SegidGuard *guard = lfirst(cell);

		foreach (trigger, guard->triggers)
		{
			SegidRow row = {0};

			segid_row_add(&row, Int16GetDatum(guard->column));
			segid_row_add_text(&row, guard->source.tag);
			segid_row_add_if(&row, guard->source.tag == NULL,
							 ObjectIdGetDatum(guard->source.sequence));
			segid_row_add(&row, Float8GetDatum(guard->grace_seconds));
			segid_row_add(&row, BoolGetDatum(guard->works));
			segid_row_add(&row, ObjectIdGetDatum(lfirst_oid(trigger)));
			segid_row_emit(fcinfo, &row);
		}
	}
	return (Datum) 0;
}

/*
 * Called once a table's guards are made, and before one is removed. The second argument is a
 * sequence that had no guard until now. Only a role that may set it back may let it start over.
 */
Datum
segid_guard_changed(PG_FUNCTION_ARGS)
{
	if (!PG_ARGISNULL(0))
		prepare_guards(PG_GETARG_OID(0));
	if (!PG_ARGISNULL(1) &&
		pg_class_aclcheck(PG_GETARG_OID(1), GetUserId(), ACL_UPDATE) == ACLCHECK_OK)
		segid_guard_start_over((SegidSource){NULL, PG_GETARG_OID(1)});
	PG_RETURN_VOID();
}
