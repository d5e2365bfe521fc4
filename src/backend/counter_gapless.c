/*
 * counter_gapless.c
 *		The scopes whose rows the open transaction has locked, and counts in memory.
 *
 * That is how a gapless counter counts, and any counter in the transaction that creates it. The first draw
 * writes the row, and so locks it. Later ones only count, and the row is written once more before the
 * commit: writing it for each number would take quadratic time.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "backend/counter_gapless.h"

/* A count as it was before a subtransaction first changed it. */
typedef struct Undo
{
	SegidScopeState *state;
	SubTransactionId subtransaction;
	SegidGaplessCount before;
} Undo;

static List *undo_log = NIL;
static List *expected = NIL; /* the scopes to lock before any row is numbered at the commit */

/* Call it before a count changes. */
static SegidGaplessCount *
change(SegidScopeState *state)
{
	SubTransactionId subtransaction = GetCurrentSubTransactionId();

	if (subtransaction != TopSubTransactionId && state->held.changed_in != subtransaction)
	{
		Undo *undo = MemoryContextAlloc(TopTransactionContext, sizeof(Undo));

		*undo = (Undo){state, subtransaction, state->held};
		undo_log = segid_scopes_append(undo_log, undo);
	}
	state->held.changed_in = subtransaction;
	return &state->held;
}

/* Raises the row to "floor" and to what was counted, adds "count", and so locks it. */
static void
write_row(SegidScopeState *state, int64 floor, int64 count)
{
	SegidGaplessCount *held = change(state);

	held->last = held->written = segid_scope_add(&state->scope, Max(floor, held->last), count).last;
	held->locked = true;
}

/* The next number above "floor", or zero if a bigint has no more. */
int64
segid_gapless_next(SegidScopeState *state, int64 floor)
{
	if (state->held.last == PG_INT64_MAX)
		return 0;
	if (state->held.locked)
		change(state)->last = Max(state->held.last, floor) + 1;
	else
		write_row(state, floor, 1);
	return state->held.last;
}

void
segid_gapless_raise(SegidScopeState *state, int64 past)
{
	if (!state->held.locked)
		write_row(state, past, 0);
	else if (past > state->held.last)
		change(state)->last = past;
}

/* Notes that a row will need a number of this scope at the commit. */
void
segid_gapless_expect(SegidScopeState *state)
{
	if (state->gapless && !state->held.locked && (expected == NIL || llast(expected) != state))
		expected = segid_scopes_append(expected, state);
}

static int
compare_scopes(const ListCell *a, const ListCell *b)
{
	return segid_scope_compare(lfirst(a), lfirst(b));
}

/* Every transaction takes its scopes in one order, so that no two deadlock. A single one can wait for its draw. */
void
segid_gapless_lock_expected(void)
{
	ListCell *cell;

	list_sort(expected, compare_scopes);
	foreach (cell, list_length(expected) > 1 ? expected : NIL)
		segid_gapless_raise(lfirst(cell), 0);
	expected = NIL;
}

/* This transaction has written a row itself, as a restore does. */
void
segid_gapless_row_written(const SegidScope *scope, int64 last)
{
	SegidScopeState *state = segid_scope_find(scope);

	if (state != NULL && state->held.locked && last > state->held.last)
		change(state)->last = last;
}

/* Drops a counter's counts, since its rows are about to go. */
void
segid_gapless_forget(const char *counter)
{
	ListCell *cell;

	foreach (cell, segid_scopes())
	{
		SegidScopeState *state = lfirst(cell);

		if (strcmp(state->scope.counter, counter) == 0)
		{
			SegidGaplessCount *held = change(state);

			*held = (SegidGaplessCount){.changed_in = held->changed_in};
			state->claimed = (SegidClaimedNumbers){.open = state->claimed.open};
		}
	}
}

/* A count that has outlived its lock is written only if the counter has outlived that rollback too. */
static bool
needs_writing(const SegidScopeState *state)
{
	SegidCounterDefinition definition;
	NameData owner;

	return state->held.last > state->held.written && segid_table_exists(SEGID_COUNTER_NUMBERS) &&
		   (state->held.locked ||
			(segid_counter_read(state->scope.counter, &owner, &definition) && !definition.gapless));
}

void
segid_gapless_before_commit(void)
{
	ListCell *cell;

	foreach (cell, segid_scopes())
	{
		CHECK_FOR_INTERRUPTS();
		if (needs_writing(lfirst(cell)))
			write_row(lfirst(cell), 0, 0);
	}
}

/* Gives a gapless counter's numbers back. Any other's stay used. Later subtransactions have higher numbers. */
void
segid_gapless_roll_back(SubTransactionId subtransaction)
{
	while (undo_log != NIL && ((Undo *) llast(undo_log))->subtransaction >= subtransaction)
	{
		Undo *undo = llast(undo_log);
		int64 used = undo->state->gapless ? 0 : undo->state->held.last;

		undo->state->held = undo->before;
		undo->state->held.last = Max(undo->before.last, used);
		undo_log = list_delete_last(undo_log);
		pfree(undo);
	}
}

void
segid_gapless_end(void)
{
	undo_log = NIL;
	expected = NIL;
}
