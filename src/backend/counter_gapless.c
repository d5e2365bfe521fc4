/*
 * counter_gapless.c
 *		Counting in the caller's own transaction, with the scope's row locked.
 *
 * This is how a gapless counter counts: other transactions wait for the row lock, and a rollback
 * gives the numbers back. Any other counter counts this way in the transaction that creates it,
 * because the worker cannot see it yet. See counter.c for what a scope is.
 *
 * The first draw from a scope writes its row in segid.counter_numbers, which locks it. Later draws
 * only count in memory, and the row is written once more before the commit. Writing it for each
 * number would take quadratic time, since each write would have to pass all the earlier row
 * versions. As the count is in memory, a rollback to a savepoint needs an undo log.
 *
 * A number that is drawn for a row counts as "unstored" until the row is in its table. No
 * transaction commits with such a number: segid_gapless_settle gives it back, or raises an error.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "backend/counter_gapless.h"

/* A scope's count as it was before a subtransaction first changed it. */
typedef struct Undo
{
	SegidScopeState *state;
	SubTransactionId subtransaction;
	SegidGaplessCount before;
} Undo;

/* These lists are in TopTransactionContext. */
static List *undo_log = NIL;		/* oldest first */
static List *expected_scopes = NIL; /* see segid_gapless_expect */
static List *forgotten_counters = NIL;

/*
 * Returns a scope's count for the caller to change. At a subtransaction's first change, it saves
 * the old value in the undo log.
 */
SegidGaplessCount *
segid_gapless_change(SegidScopeState *state)
{
	SubTransactionId subtransaction = GetCurrentSubTransactionId();

	if (subtransaction != TopSubTransactionId && state->own.changed_in != subtransaction)
	{
		Undo *undo = MemoryContextAlloc(TopTransactionContext, sizeof(Undo));

		*undo = (Undo){state, subtransaction, state->own};
		undo_log = segid_scopes_append(undo_log, undo);
	}
	state->own.changed_in = subtransaction;
	return &state->own;
}

/*
 * Raises the scope's row to at least "floor" and the count in memory, and then adds "count". This
 * locks the row, so it may wait for another transaction. For "start", see segid_scope_add.
 *
 * A transaction may be set to read only after it has drawn, and must still write its counts. Every
 * draw has been checked for that before.
 */
static void
write_row(SegidScopeState *state, int64 floor, int64 count, int64 start)
{
	SegidGaplessCount *own = segid_gapless_change(state);
	bool read_only = XactReadOnly;

	XactReadOnly = false;
	PG_TRY();
	{
		if (own->locked && own->last < own->written)
			segid_scope_set(&state->scope, own->last);
		own->last = segid_scope_add(&state->scope, Max(floor, own->last), count, start).last;
	}
	PG_FINALLY();
	{
		XactReadOnly = read_only;
	}
	PG_END_TRY();
	own->written = own->last;
	own->locked = true;
}

/*
 * Gives back the numbers of rows that were discarded, once no row of the scope is in flight. That
 * is possible only if they are the latest numbers.
 */
void
segid_gapless_settle(SegidScopeState *state)
{
	SegidGaplessCount *own;

	if (state->own.unstored == 0 || state->in_flight > 0)
		return;
	own = segid_gapless_change(state);
	if (own->last - own->unstored < own->kept)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a discarded row would leave a gap in counter \"%s\"", state->scope.counter),
				errdetail("The row had drawn a number, and that or a later one is in use already."),
				errhint("Number the column with at_commit => true."));
	own->last -= own->unstored;
	own->unstored = 0;
}

/* Returns a locked scope's count, without the numbers that settling it would give back. */
int64
segid_gapless_last(const SegidScopeState *state)
{
	return state->own.last - (state->in_flight == 0 ? state->own.unstored : 0);
}

/* Returns the next number above "floor", or zero if the count is already the largest bigint. */
int64
segid_gapless_next(SegidScopeState *state, int64 floor)
{
	if (state->own.last == PG_INT64_MAX)
		return 0;
	if (state->own.locked)
		segid_gapless_change(state)->last = Max(state->own.last, floor) + 1;
	else
		write_row(state, floor, 1, 0);
	return state->own.last;
}

/*
 * Makes later numbers larger than "past", and locks the scope's row if it is not locked yet. For
 * "start", see segid_scope_add. It is not recorded if the count in memory has moved.
 */
void
segid_gapless_raise(SegidScopeState *state, int64 past, int64 start)
{
	SegidGaplessCount *own = segid_gapless_change(state);

	if (!own->locked || (start > own->last && own->last == own->written))
		write_row(state, past, 0, start);
	own->last = Max(own->last, past);
	own->kept = Max(own->kept, past);
}

/*
 * Sets the count, also to a lower number. The caller has made sure that no row holds a later one.
 */
void
segid_gapless_set(SegidScopeState *state, int64 last)
{
	SegidGaplessCount *own = segid_gapless_change(state);

	segid_gapless_raise(state, last, last);
	own->last = own->kept = last;
	own->seen = own->past = 0;
	state->claimed = (SegidClaimedNumbers){.open = state->claimed.open};
	write_row(state, 0, 0, 0);
}

/*
 * Notes that a row of a column that is numbered at commit will need a number from this scope, so
 * that segid_gapless_lock_expected locks it. The list may name a scope more than once.
 */
void
segid_gapless_expect(SegidScopeState *state)
{
	bool just_added = expected_scopes != NIL && llast(expected_scopes) == state;

	if (state->gapless && !state->own.locked && !just_added)
		expected_scopes = segid_scopes_append(expected_scopes, state);
}

static int
compare_scopes(const ListCell *a, const ListCell *b)
{
	return segid_scope_compare(lfirst(a), lfirst(b));
}

/*
 * Locks the expected scopes before the first row gets its number at commit. Every transaction locks
 * them in the same order, so that two commits cannot deadlock over them. A lone scope needs no
 * ordering, and is left for its first draw to lock, which saves a write.
 */
void
segid_gapless_lock_expected(void)
{
	ListCell *cell;

	list_sort(expected_scopes, compare_scopes);
	foreach (cell, list_length(expected_scopes) > 1 ? expected_scopes : NIL)
		segid_gapless_raise(lfirst(cell), 0, 0);
	expected_scopes = NIL;
}

/*
 * Called when this transaction writes a scope's row directly, as a restore does. The count in
 * memory must not fall behind the row.
 */
void
segid_gapless_row_written(const SegidScope *scope, int64 last)
{
	SegidScopeState *state = segid_scope_find(scope);

	if (state != NULL && state->own.locked)
		segid_gapless_raise(state, last, 0);
}

/* Resets what this transaction knows of a scope, because its row is being deleted. */
void
segid_gapless_forget_scope(SegidScopeState *state)
{
	SegidGaplessCount *own = segid_gapless_change(state);

	*own = (SegidGaplessCount){.changed_in = own->changed_in, .forgotten = true};
	state->claimed = (SegidClaimedNumbers){.open = state->claimed.open};
}

/* The same for all of a counter's scopes. */
void
segid_gapless_forget(const char *counter)
{
	ListCell *cell;

	forgotten_counters = segid_scopes_append(forgotten_counters,
											 MemoryContextStrdup(TopTransactionContext, counter));
	foreach (cell, segid_scope_states())
		if (strcmp(((SegidScopeState *) lfirst(cell))->scope.counter, counter) == 0)
			segid_gapless_forget_scope(lfirst(cell));
}

/* Whether this transaction has called segid_gapless_forget, even if that was rolled back. */
bool
segid_gapless_has_forgotten(const char *counter)
{
	ListCell *cell;

	foreach (cell, forgotten_counters)
		if (strcmp(lfirst(cell), counter) == 0)
			return true;
	return false;
}

/*
 * Whether a scope's count in memory differs from its row, and must be written before the commit.
 *
 * A count can be ahead without the row being locked, after a rollback to a savepoint has released
 * the lock and kept the count. That rollback may also have undone the counter's creation, so check
 * that the counter still exists and is not gapless.
 */
static bool
needs_writing(const SegidScopeState *state)
{
	SegidCounterDefinition definition;
	SegidRole owner;

	return state->own.last != state->own.written && segid_table_exists(SEGID_COUNTER_NUMBERS) &&
		   (state->own.locked ||
			(segid_counter_read(state->scope.counter, &owner, &definition) && !definition.gapless));
}

/* Writes the final counts, before a commit or a prepare. */
void
segid_gapless_before_commit(void)
{
	ListCell *cell;

	foreach (cell, segid_scope_states())
	{
		CHECK_FOR_INTERRUPTS();
		segid_gapless_settle(lfirst(cell));
		if (needs_writing(lfirst(cell)))
			write_row(lfirst(cell), 0, 0, 0);
	}
}

/*
 * Called when a subtransaction aborts. A gapless counter gets its numbers back, while those of any
 * other counter stay used. The subtransaction's children have higher IDs, so this also undoes their
 * changes.
 */
void
segid_gapless_roll_back(SubTransactionId subtransaction)
{
	while (undo_log != NIL && ((Undo *) llast(undo_log))->subtransaction >= subtransaction)
	{
		Undo *undo = llast(undo_log);
		int64 used = undo->state->gapless ? 0 : undo->state->own.last;

		undo->state->own = undo->before;
		undo->state->own.last = Max(undo->before.last, used);
		undo_log = list_delete_last(undo_log);
		pfree(undo);
	}
}

/* Called when the transaction has ended. The lists are freed with its memory. */
void
segid_gapless_end(void)
{
	undo_log = NIL;
	expected_scopes = NIL;
	forgotten_counters = NIL;
}
