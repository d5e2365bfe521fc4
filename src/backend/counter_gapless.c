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

/* Both lists are in TopTransactionContext. */
static List *undo_log = NIL;		/* oldest first */
static List *expected_scopes = NIL; /* see segid_gapless_expect */

/*
 * Returns a scope's count for the caller to change. At a subtransaction's first change, it saves
 * the old value in the undo log.
 */
static SegidGaplessCount *
count_for_update(SegidScopeState *state)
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
 * locks the row, so it may wait for another transaction.
 */
static void
write_row(SegidScopeState *state, int64 floor, int64 count)
{
	SegidGaplessCount *own = count_for_update(state);
	SegidScopeRow row = segid_scope_add(&state->scope, Max(floor, own->last), count);

	own->last = own->written = row.last;
	own->locked = true;
}

/* Returns the next number above "floor", or zero if the count is already the largest bigint. */
int64
segid_gapless_next(SegidScopeState *state, int64 floor)
{
	if (state->own.last == PG_INT64_MAX)
		return 0;
	if (state->own.locked)
		count_for_update(state)->last = Max(state->own.last, floor) + 1;
	else
		write_row(state, floor, 1);
	return state->own.last;
}

/* Makes later numbers larger than "past", and locks the scope's row if it is not locked yet. */
void
segid_gapless_raise(SegidScopeState *state, int64 past)
{
	if (!state->own.locked)
		write_row(state, past, 0);
	else if (past > state->own.last)
		count_for_update(state)->last = past;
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
		segid_gapless_raise(lfirst(cell), 0);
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

	if (state != NULL && state->own.locked && last > state->own.last)
		count_for_update(state)->last = last;
}

/*
 * Resets what this transaction knows of a counter's scopes, because their rows are being deleted.
 */
void
segid_gapless_forget(const char *counter)
{
	ListCell *cell;

	foreach (cell, segid_scope_states())
	{
		SegidScopeState *state = lfirst(cell);

		if (strcmp(state->scope.counter, counter) == 0)
		{
			SegidGaplessCount *own = count_for_update(state);

			*own = (SegidGaplessCount){.changed_in = own->changed_in};
			state->claimed = (SegidClaimedNumbers){.open = state->claimed.open};
		}
	}
}

/*
 * Whether a scope's count in memory is ahead of its row, and must be written before the commit.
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

	return state->own.last > state->own.written && segid_table_exists(SEGID_COUNTER_NUMBERS) &&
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
		if (needs_writing(lfirst(cell)))
			write_row(lfirst(cell), 0, 0);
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
}
