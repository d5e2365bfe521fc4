/*
 * counter_state.c
 *		Whether a counter is frozen, restored or a subscriber's copy.
 *
 * A counter's numbers follow its rows through a restore, so it never leaps. But like a tag it can
 * be frozen for a cutover, and held after a restore by segid.hold_after. A tag keeps what that
 * takes in its mark. A counter has a row for each scope instead, so it keeps it in its definition,
 * in columns that are found by name.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "store/counter_state.h"
#include "store/replication.h"
#include "store/statement.h"

/* Returns a column as text, or null if it is null. */
static char *
column_text(HeapTuple row, TupleDesc description, const char *name)
{
	return SPI_getvalue(row, description, SPI_fnumber(description, name));
}

static HeapTuple
with_text(HeapTuple row, TupleDesc description, const char *name, const char *text)
{
	int number = SPI_fnumber(description, name);
	Datum value = CStringGetTextDatum(text);
	bool isnull = false;

	return heap_modify_tuple_by_cols(row, description, 1, &number, &value, &isnull);
}

/* Reads a counter's state. Returns false if there is no such counter. */
bool
segid_counter_state_read(const char *counter, SegidCounterState *state)
{
	Relation rel = segid_table_open(SEGID_COUNTERS);
	TupleDesc description = RelationGetDescr(rel);
	HeapTuple row = segid_table_fetch(rel, counter);

	*state = (SegidCounterState){.tracked = row != NULL && SPI_fnumber(description, "lineage") > 0};
	if (state->tracked)
	{
		const char *origin = column_text(row, description, "origin");

		state->frozen = column_text(row, description, "frozen_at") != NULL;
		state->lineage = segid_lineage_parse(column_text(row, description, "lineage"));
		strlcpy(state->origin, origin != NULL ? origin : "", sizeof(state->origin));
	}
	segid_table_close(rel);
	return row != NULL;
}

/* Returns the restore or failover that a counter has been through since it was last resumed. */
SegidLineageChange
segid_counter_event(const SegidCounterState *state)
{
	return state->tracked ? segid_lineage_change(&state->lineage) : SEGID_LINEAGE_SAME;
}

/* Every draw asks this, so the lineage is looked at only if segid.hold_after is set. */
bool
segid_counter_is_held(const SegidCounterState *state)
{
	return segid_holds_after(SEGID_LINEAGE_RESTORE) &&
		   segid_holds_after(segid_counter_event(state));
}

/* Raises an error if a counter must not give a number. */
void
segid_counter_check_state(const char *counter, const SegidCounterState *state)
{
	if (state->frozen)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("counter \"%s\" is frozen", counter),
				errdetail("It was stopped with segid_freeze, and another server may have taken it over."),
				errhint("If no other server counts with it, call segid_resume with the counter and nothing_lost => true."));
	if (segid_origin_exists(state->origin))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("counter \"%s\" cannot count on a subscriber", counter),
				errdetail("The publisher gives out the same numbers."),
				errhint("Draw on the publisher, or finish the cutover."));
	if (segid_counter_is_held(state))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("counter \"%s\" is held after a restore", counter),
				errdetail("Its counts come from another cluster, database or timeline, and segid.hold_after is set."),
				errhint("Move it past any numbers that were lost with segid_advance_counter. Then call segid_resume with the counter and nothing_lost => true."));
}

void
segid_counter_set_frozen(const char *counter, bool frozen)
{
	static SegidStatement statement = {
		"UPDATE segid.counter_definitions SET frozen_at = CASE WHEN $2 THEN now() END"
		" WHERE counter = $1",
		{TEXTOID, BOOLOID},
	};
	NullableDatum arguments[] = {segid_text_or_null(counter), segid_datum(BoolGetDatum(frozen))};

	(void) segid_statement_run(&statement, arguments, NULL, NULL);
}

/* Records that a counter's counts are sound in this database and on this timeline. */
void
segid_counter_settle(const char *counter)
{
	static SegidStatement statement = {
		"UPDATE segid.counter_definitions SET lineage = $2 WHERE counter = $1",
		{TEXTOID, TEXTOID},
	};
	NullableDatum arguments[] = {segid_text_or_null(counter),
								 segid_text_or_null(segid_lineage_text())};

	(void) segid_statement_run(&statement, arguments, NULL, NULL);
}

/*
 * Returns a definition that is being written, with what its writer cannot supply: the lineage of a
 * counter that is created here, or the origin under which a tool such as pglogical writes it.
 */
HeapTuple
segid_counter_state_stamp(HeapTuple row, TupleDesc description)
{
	const char *origin = segid_foreign_origin();

	if (origin != NULL)
		return with_text(row, description, "origin", origin);
	if (segid_statement_is_running() && column_text(row, description, "lineage") == NULL)
		return with_text(row, description, "lineage", segid_lineage_text());
	return row;
}

/* Gives a counter that exists here the state of a restored or replicated copy of its definition. */
void
segid_counter_state_merge(const char *counter, HeapTuple row, TupleDesc description)
{
	static SegidStatement statement = {
		"UPDATE segid.counter_definitions SET lineage = coalesce($2, ''), origin = $3,"
		" frozen_at = coalesce(frozen_at, CASE WHEN $4 THEN now() END) WHERE counter = $1",
		{TEXTOID, TEXTOID, TEXTOID, BOOLOID},
	};
	NullableDatum arguments[] = {
		segid_text_or_null(counter),
		segid_text_or_null(column_text(row, description, "lineage")),
		segid_text_or_null(column_text(row, description, "origin")),
		segid_datum(BoolGetDatum(column_text(row, description, "frozen_at") != NULL)),
	};

	(void) segid_statement_run(&statement, arguments, NULL, NULL);
}
