/*
 * counter_flight.c
 *		Rows of numbered columns that have passed the BEFORE trigger, and may yet be stored.
 *
 * A row draws its number in a BEFORE trigger. After that a conflict or another trigger can discard
 * it, and the server tells nobody. So the BEFORE trigger begins a "flight", which lands when the
 * row is seen in its table. A flight that ends in any other way gives its number back.
 *
 * A statement handles one row at a time. So a flight is over once its statement begins another, or
 * once code runs at a lower trigger depth. Code at a higher depth may be a later trigger of the
 * same row, and so the flights form a stack.
 *
 * Taking a row for discarded when it is not does no harm: it is then stored with no flight, which
 * is an error.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "backend/counter_claimed.h"
#include "backend/counter_flight.h"
#include "backend/counter_gapless.h"

/* Oldest first, in TopTransactionContext. */
static List *flights = NIL;

static int
trigger_depth(void)
{
	return DatumGetInt32(DirectFunctionCall1(pg_trigger_depth, (Datum) 0));
}

static void
free_flight(SegidFlight *flight)
{
	flights = list_delete_ptr(flights, flight);
	if (flight->state != NULL)
		flight->state->in_flight--;
	if (flight->value != NULL)
		pfree(flight->value);
	pfree(flight);
}

/*
 * Whether an UPDATE has deleted its old row, in order to insert it into another partition. The
 * table may have been dropped or truncated since.
 */
static bool
has_left_partition(SegidFlight *flight)
{
	Relation rel = try_table_open(flight->old_relation, AccessShareLock);
	TupleTableSlot *old;
	bool moved;

	if (rel == NULL)
		return false;
	old = table_slot_create(rel, NULL);
	moved = ItemPointerGetBlockNumber(&flight->old_place) < RelationGetNumberOfBlocks(rel) &&
			table_tuple_fetch_row_version(rel, &flight->old_place, SnapshotAny, old) &&
			HeapTupleHeaderIndicatesMovedPartitions(
				ExecFetchSlotHeapTuple(old, false, NULL)->t_data);
	ExecDropSingleTupleTableSlot(old);
	table_close(rel, NoLock);
	return moved;
}

/*
 * Ends the latest flight, whose row was not stored. This cannot fail during an abort. A gapless
 * number stays unstored, and is given back when its scope is next settled.
 */
static void
discard_latest(void)
{
	SegidFlight *flight = llast(flights);

	if (flight->must_land && IsTransactionState() && has_left_partition(flight))
		ereport(ERROR,
				errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("a row with a gapless number was lost on its way to another partition"),
				errdetail("A trigger of that partition discarded it, which would leave a gap."),
				errhint("Have that trigger let the row through, or raise an error."));
	if (flight->state != NULL && !flight->state->gapless)
		segid_claimed_give_back(flight->state, flight->number);
	free_flight(flight);
}

/* Ends the flights that must be over, given that code is running at this trigger depth. */
static void
end_finished(int depth)
{
	while (flights != NIL)
	{
		const SegidFlight *latest = llast(flights);

		if (latest->depth == depth || (latest->depth < depth && !latest->sealed))
			return;
		discard_latest();
	}
}

/* Called before a count is read or drawn from with no flight, so that discards do not count. */
void
segid_flights_end_finished(void)
{
	if (flights != NIL)
		end_finished(trigger_depth());
}

static SegidFlight *
find_at(int depth, Oid relation, int key)
{
	for (int i = list_length(flights) - 1; i >= 0; i--)
	{
		SegidFlight *flight = list_nth(flights, i);

		if (flight->depth == depth && flight->relation == relation && flight->key == key)
			return flight;
	}
	return NULL;
}

static CommandId
statement_command(void)
{
	return ActiveSnapshotSet() ? GetActiveSnapshot()->curcid : InvalidCommandId;
}

/* Begins a row's flight, in a BEFORE trigger. Those of its other numbered columns go on. */
SegidFlight *
segid_flight_begin(Oid relation, int key)
{
	int depth = trigger_depth();
	SegidFlight *flight;

	end_finished(depth);
	while (flights != NIL && ((SegidFlight *) llast(flights))->depth == depth &&
		   (((SegidFlight *) llast(flights))->relation != relation ||
			find_at(depth, relation, key) != NULL))
		discard_latest();

	flight = MemoryContextAlloc(TopTransactionContext, sizeof(SegidFlight));
	*flight = (SegidFlight){
		.relation = relation,
		.key = key,
		.depth = depth,
		.subtransaction = GetCurrentSubTransactionId(),
		.command = statement_command(),
	};
	flights = segid_scopes_append(flights, flight);
	return flight;
}

/*
 * Called in a BEFORE INSERT trigger. If the row is one that an UPDATE moves here from another
 * partition, has that flight go on to this relation, and returns true.
 */
bool
segid_flight_follow_move(Oid relation, int key)
{
	int depth = flights != NIL ? trigger_depth() : 0;
	bool found = false;
	ListCell *cell;

	foreach (cell, flights)
	{
		SegidFlight *flight = lfirst(cell);

		if (flight->depth != depth || flight->command != statement_command() ||
			!OidIsValid(flight->old_relation) || !has_left_partition(flight))
			continue;
		flight->relation = relation;
		found |= flight->key == key;
	}
	return found;
}

/* Records that a row has drawn a number. */
void
segid_flight_drew(SegidFlight *flight, SegidScopeState *state, int64 number)
{
	flight->state = state;
	flight->number = number;
	state->in_flight++;
	if (state->gapless)
		segid_gapless_change(state)->unstored++;
}

/*
 * Returns the flight of the row that was just stored, or NULL. The caller is the WHEN clause of an
 * AFTER trigger, which runs at the statement's own trigger depth.
 */
SegidFlight *
segid_flight_find(Oid relation, int key)
{
	int depth = trigger_depth() + 1;

	end_finished(depth);
	return find_at(depth, relation, key);
}

/* Ends and frees the flight of a row that is stored, with any number that it has drawn. */
void
segid_flight_land(SegidFlight *flight)
{
	if (flight->state != NULL && flight->state->gapless)
	{
		SegidGaplessCount *own = segid_gapless_change(flight->state);

		own->unstored--;
		own->kept = Max(own->kept, flight->number);
	}
	free_flight(flight);
}

/* Called in an AFTER trigger, when the statement has no row left. Settles the discarded ones. */
void
segid_flights_end_statement(void)
{
	int depth = flights != NIL ? trigger_depth() : 0;

	while (flights != NIL && ((SegidFlight *) llast(flights))->depth >= depth)
	{
		SegidScopeState *state = ((SegidFlight *) llast(flights))->state;

		discard_latest();
		if (state != NULL)
			segid_gapless_settle(state);
	}
}

/* Called before a commit and after an abort. */
void
segid_flights_end_all(void)
{
	while (flights != NIL)
		discard_latest();
}

/* Called when a subtransaction aborts. Its children have higher IDs. */
void
segid_flights_roll_back(SubTransactionId subtransaction)
{
	while (flights != NIL && ((SegidFlight *) llast(flights))->subtransaction >= subtransaction)
		discard_latest();
}
