/*
 * horizon.c
 *		The horizon: the ID up to which a statement sees every row that will ever commit.
 *
 * Transactions do not commit in the order of their IDs, so a reader that polls for rows above the
 * last ID it saw can miss some. It misses none if it stops at the horizon. Each transaction that
 * draws is registered as a writer, with its lowest ID, and shmem/horizon.c keeps the horizon below
 * the IDs of every writer whose commit a given snapshot cannot see.
 *
 * This file chooses the snapshot, gives a statement the same answer each time it asks, and lets a
 * consumer sleep until the answer changes. horizon_source.c works out each answer.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "backend/horizon.h"
#include "backend/horizon_rights.h"
#include "base/clock.h"
#include "base/compat.h"
#include "store/coverage.h"

/* How often a sleeper looks again when the horizon may rise with no signal, and otherwise. */
#define QUICK_LOOK_MS 20
#define SLOW_LOOK_MS 1000

/*
 * A horizon that was returned for a snapshot. The snapshot is identified by its xmax and its number
 * of running transactions. While xmax stays the same, transactions can only leave that set, so two
 * snapshots that agree in both see the same commits.
 */
typedef struct Answer
{
	uint64 source;
	TransactionId xmax;
	uint32 running; /* the snapshot's xcnt */
	int64 value;
} Answer;

static List *answers = NIL; /* oldest first, in TopTransactionContext */

/*
 * Marks on the snapshots of running queries, in speculativeToken. That is a field which the server
 * neither uses nor resets in an MVCC snapshot.
 */
#define HAS_ANSWER 1
#define HAS_WAITED 2

/* The sources that this transaction has waited for, in TopTransactionContext. */
static List *awaited = NIL;

/* The segid_writer_round in which this connection first waited, or zero. */
uint64 segid_first_wait_round = 0;

/* Whether a query of this transaction has opened a partition. It is kept from that round on. */
static bool opened_partition = false;

/*
 * Appends the snapshots at a node of the server's heap, at its later siblings, and below them all.
 */
static List *
add_snapshots(List *snapshots, pairingheap_node *node, bool include_idle)
{
	for (; node != NULL; node = node->next_sibling)
	{
		Snapshot snapshot = pairingheap_container(SnapshotData, ph_node, node);

		snapshots = add_snapshots(snapshots, node->first_child, include_idle);
		if (include_idle || snapshot->active_count > 0)
			snapshots = lappend(snapshots, snapshot);
	}
	return snapshots;
}

/*
 * Returns the snapshots of the queries that are running now. There can be several, because a
 * VOLATILE function runs with a newer snapshot than the query that calls it. With "include_idle",
 * it also returns those that are registered but not active, such as those of open cursors.
 *
 * The server keeps registered snapshots in a pairing heap that is private to snapmgr.c. To reach
 * it, register the active snapshot, and follow the links from that node up to the root.
 */
static List *
snapshots_in_use(bool include_idle)
{
	Snapshot active = RegisterSnapshot(GetActiveSnapshot());
	pairingheap_node *top = &active->ph_node;
	List *snapshots;

	while (top->prev_or_parent != NULL)
		top = top->prev_or_parent;
	snapshots = add_snapshots(NIL, top, include_idle);
	UnregisterSnapshot(active);
	return snapshots;
}

/* Returns the snapshot that sees the fewest commits. */
static Snapshot
oldest_snapshot(List *snapshots)
{
	Snapshot oldest = linitial(snapshots);
	ListCell *cell;

	foreach (cell, snapshots)
	{
		Snapshot other = lfirst(cell);

		if (other->xmax == oldest->xmax ? other->xcnt > oldest->xcnt
										: TransactionIdPrecedes(other->xmax, oldest->xmax))
			oldest = other;
	}
	return oldest;
}

static bool
answer_matches_snapshot(const Answer *answer, Snapshot snapshot)
{
	return answer->xmax == snapshot->xmax && answer->running == snapshot->xcnt;
}

static void
mark_snapshots(List *snapshots, uint32 mark)
{
	ListCell *cell;

	foreach (cell, snapshots)
		((Snapshot) lfirst(cell))->speculativeToken |= mark;
}

static bool
has_mark(Snapshot snapshot, uint32 mark)
{
	return (snapshot->speculativeToken & mark) != 0;
}

/*
 * Drops the answers whose statements have ended. A later statement may get an equal snapshot, and
 * must not inherit an answer, since a grace ends with no commit.
 */
static void
drop_stale_answers(void)
{
	List *snapshots = snapshots_in_use(true);
	ListCell *cell;
	ListCell *other;

	foreach (cell, answers)
	{
		Answer *answer = lfirst(cell);
		bool live = false;

		foreach (other, snapshots)
		{
			Snapshot snapshot = lfirst(other);

			live |= has_mark(snapshot, HAS_ANSWER) && answer_matches_snapshot(answer, snapshot);
		}
		if (!live)
		{
			answers = foreach_delete_current(answers, cell);
			pfree(answer);
		}
	}
	list_free(snapshots);
}

static void
check_primary(const char *function)
{
	if (RecoveryInProgress())
		ereport(ERROR,
				errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot execute %s on a standby", function),
				errdetail("Only the primary knows which transactions hold IDs."),
				errhint("Connect to the primary."));
}

/* Works out a horizon for an application. Raises an error if the source has none. */
static SegidHorizon
require_horizon(SegidSource source, Snapshot snapshot, SegidAsker asker)
{
	SegidReading reading;

	if (!segid_horizon_read(source, snapshot, asker, &reading))
		return (SegidHorizon){.unknown = true};
	if (reading.hidden)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for tag \"%s\"", source.tag),
				errdetail("Row security hides rows that have its IDs from this role."),
				errhint("Its owner can call segid_grant."));
	if (reading.refusal != NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"%s\" has no horizon", segid_source_name(source)),
				errdetail("%s", reading.refusal),
				errhint("%s", reading.hint));
	return reading.horizon;
}

/*
 * Returns a source's horizon for the oldest snapshot that a running query uses.
 *
 * A statement gets the same value each time. If the value rose during a scan, the scan could return
 * a row with a higher ID than one that it had skipped, and the reader would never see the skipped
 * row.
 */
int64
segid_horizon_of(SegidSource source)
{
	List *snapshots = snapshots_in_use(false);
	Snapshot oldest = oldest_snapshot(snapshots);
	uint64 number = segid_source_number(source);
	MemoryContext old_context;
	Answer *answer;
	int64 value;

	segid_horizon_check_rights(source);
	if (answers != NIL && !has_mark(oldest, HAS_ANSWER))
		drop_stale_answers();
	mark_snapshots(snapshots, HAS_ANSWER);
	list_free(snapshots);
	for (int i = list_length(answers) - 1; i >= 0; i--)
	{
		answer = list_nth(answers, i);
		if (answer->source == number && answer_matches_snapshot(answer, oldest))
			return answer->value;
	}

	check_primary("segid_horizon()");
	value = require_horizon(source, oldest, SEGID_POLLER).value;
	old_context = MemoryContextSwitchTo(TopTransactionContext);
	answer = palloc(sizeof(Answer));
	*answer = (Answer){number, oldest->xmax, oldest->xcnt, value};
	answers = lappend(answers, answer);
	MemoryContextSwitchTo(old_context);
	return value;
}

/* Works out the horizon for what has committed by now. */
static SegidHorizon
present_horizon(SegidSource source)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	SegidHorizon horizon = require_horizon(source, snapshot, SEGID_WAITER);

	UnregisterSnapshot(snapshot);
	return horizon;
}

/* The result of a wait is for later snapshots. An earlier one lacks rows that are below it. */
static void
check_not_reading(SegidSource source)
{
	bool unwatched = segid_writer_round == segid_first_wait_round;
	Oid table = segid_table_in_use(source, opened_partition || unwatched);

	if (OidIsValid(table))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("segid_wait cannot run beside a query of table \"%s\"", get_rel_name(table)),
				errdetail("That query would not see the rows that commit during the wait."),
				errhint("Call segid_wait in a statement of its own, with no cursor open on the table, and read the rows in the next."));
}

/* Remembers a wait, for the queries that a STABLE function may yet start with an old snapshot. */
static void
remember_wait(SegidSource source)
{
	MemoryContext old_context;
	SegidSource *copy;
	ListCell *cell;

	mark_snapshots(snapshots_in_use(false), HAS_WAITED);
	foreach (cell, awaited)
	{
		if (segid_same_source(*(SegidSource *) lfirst(cell), source))
			return;
	}
	old_context = MemoryContextSwitchTo(TopTransactionContext);
	copy = palloc(sizeof(SegidSource));
	*copy = (SegidSource){source.tag != NULL ? pstrdup(source.tag) : NULL, source.sequence};
	awaited = lappend(awaited, copy);
	MemoryContextSwitchTo(old_context);
}

/* Called when a query has opened its tables, in a connection that has waited. */
void
segid_horizon_check_query(const EState *query)
{
	Snapshot snapshot = query->es_snapshot;
	ListCell *cell;

	for (Index i = 0; i < query->es_range_table_size && !opened_partition; i++)
	{
		Relation table = query->es_relations[i];

		opened_partition = table != NULL && table->rd_rel->relispartition;
	}
	if (awaited == NIL || snapshot == NULL || !has_mark(snapshot, HAS_WAITED))
		return;
	foreach (cell, awaited)
		check_not_reading(*(SegidSource *) lfirst(cell));
}

/* Returns how long to sleep if no writer ends. Nothing signals a setval or a new guard. */
static long
pause_ms(const SegidHorizon *horizon, double deadline)
{
	double until = horizon->grace_ends != 0 ? Min(horizon->grace_ends, deadline) : deadline;
	double left_ms = Max((until - segid_seconds()) * 1000, 0) + 1;

	return (long) Min(left_ms,
					  horizon->unknown || horizon->rises_unseen ? QUICK_LOOK_MS : SLOW_LOOK_MS);
}

/*
 * Sleeps until a source's horizon is above "past", and sets "value" to it. Returns false if that
 * has not happened after "seconds".
 */
bool
segid_horizon_wait(SegidSource source, int64 past, double seconds, int64 *value)
{
	static uint32 wait_event = 0;
	double deadline = segid_seconds() + seconds;
	uint64 number = segid_source_number(source);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "segid wait", ALLOCSET_SMALL_SIZES);
	MemoryContext old_context = MemoryContextSwitchTo(scratch);
	bool risen;

	check_primary("segid_wait()");
	segid_horizon_check_rights(source);
	if (IsolationUsesXactSnapshot())
		ereport(ERROR,
				errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("segid_wait can run only in a READ COMMITTED transaction"),
				errdetail("This transaction would not see the rows that commit while it waits."),
				errhint("Run it after BEGIN ISOLATION LEVEL READ COMMITTED."));
	if (segid_first_wait_round == 0)
	{
		wait_event = WaitEventExtensionNew("SegidHorizon");
		segid_first_wait_round = segid_writer_round;
	}
	for (;;)
	{
		/* Read the counter first, so that a writer which ends from here on cuts the sleep short. */
		uint64 changes = segid_watch_changes(number);
		SegidHorizon horizon = present_horizon(source);

		check_not_reading(source);
		*value = horizon.value;
		risen = !horizon.unknown && horizon.value > past;
		if (risen || segid_seconds() >= deadline)
			break;
		segid_watch_sleep(number, changes, pause_ms(&horizon, deadline), wait_event);
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scratch);
	}
	remember_wait(source);
	MemoryContextSwitchTo(old_context);
	MemoryContextDelete(scratch);
	return risen;
}

/* Called when the transaction has ended. The lists are freed with its memory. */
void
segid_horizons_forget(void)
{
	answers = NIL;
	awaited = NIL;
	opened_partition = false;
}
