/*
 * counter_claimed.c
 *		Counters that are not gapless, whose numbers the background worker claims.
 *
 * To claim numbers is to raise a scope's row in segid.counter_numbers and commit that. The worker
 * does it in a transaction of its own, so the caller keeps no lock on the row, and a rollback
 * cannot make a number repeat. See counter.c for what a scope is.
 *
 * Each claim asks for as many numbers as the client's command has drawn from the scope so far. A
 * single draw therefore claims one number, and leaves none for a restart to skip, while a bulk load
 * doubles its claims and needs few commits. The numbers that a command leaves unused go to shared
 * memory (shmem/leftover.c), where the next command finds them.
 *
 * A long transaction also claims a share of what it has drawn in all. It keeps the row's old
 * versions from being pruned, so with a claim for each number its draws would get ever slower.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "backend/counter_claimed.h"
#include "backend/counter_gapless.h"
#include "backend/errors.h"
#include "backend/wait.h"
#include "shmem/area.h"
#include "shmem/counter_request.h"
#include "shmem/launcher.h"
#include "shmem/leftover.h"
#include "store/deadline.h"

/* The most numbers in one claim. At this size the commit costs a few nanoseconds per number. */
#define MAX_CLAIM 65536

/* A claim is for at least one in this many of the numbers that the transaction has drawn. */
#define TRANSACTION_SHARE 32

/* Lists of SegidScopeState, in TopTransactionContext. */
static List *open_scopes = NIL;	  /* those that this command has drawn from */
static List *raised_scopes = NIL; /* those that may have a raise to send to the worker */

static bool command_end_registered = false;

/*
 * Builds the request to raise a scope to "floor", and then to claim "count" numbers, none above
 * "limit". It includes any raise of the scope that has not been sent yet.
 */
static SegidCountChange
make_change(const SegidScopeState *state, int64 floor, int64 count, int64 limit)
{
	SegidCountChange change = {.floor = Max(floor, state->own.past),
							   .start = state->own.start,
							   .count = count,
							   .limit = limit};

	strlcpy(change.counter, state->scope.counter, sizeof(change.counter));
	strlcpy(change.scope, state->scope.scope, sizeof(change.scope));
	strlcpy(change.period, state->scope.period, sizeof(change.period));
	return change;
}

/* Whether this transaction has a lock that the worker would need to make these changes. */
static bool
blocks_worker(const SegidCountChange *changes, int count)
{
	Oid table = segid_table_oid(SEGID_COUNTER_NUMBERS);

	if (CheckRelationOidLockedByMe(table, ShareLock, true))
		return true;

	/* Whoever has locked a row also has RowShareLock or a stronger lock on the table. */
	if (!CheckRelationOidLockedByMe(table, RowShareLock, true))
		return false;
	for (int i = 0; i < count; i++)
	{
		SegidScope scope = {changes[i].counter, changes[i].scope, changes[i].period};
		SegidScopeRow row;

		if (segid_scope_read(&scope, &row) && row.mine)
			return true;
	}
	return false;
}

/*
 * Refuses to wait for a worker that would in turn wait for this transaction. The deadlock detector
 * cannot see our wait, which is on a latch.
 */
static void
check_not_blocking_worker(const SegidCountChange *changes, int count)
{
	if (blocks_worker(changes, count))
		ereport(ERROR,
				errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("could not raise counter \"%s\"", changes->counter),
				errdetail("This transaction holds a lock on segid.counter_numbers that the worker would wait for."),
				errhint("Commit first."));
}

static void
withdraw_request(int code, Datum arg)
{
	segid_counts_withdraw();
}

/*
 * Posts the request and waits for the worker's answer. A request that fails is posted again, until
 * segid.claim_timeout has passed. The caller must withdraw the request, also after an error.
 */
static void
await_answer(SegidCountChange *changes, int count)
{
	uint32 refusals = segid_launcher_refusals();
	double started = segid_seconds();
	double deadline = segid_deadline();
	SegidFailure failure = {0};
	bool posted = segid_counts_post(changes, count);

	for (;;)
	{
		double now = segid_seconds();
		SegidCountsState state;
		long wait_ms;

		/* A worker that started with another release of the library will never answer. */
		if (segid_launcher_refusals() != refusals)
			segid_report_other_release();
		if (now >= deadline)
			segid_report_timeout(psprintf("raise counter \"%s\"", changes->counter), "",
								 failure.at != 0 ? &failure : NULL);
		if (posted)
			segid_launcher_wake(true);
		wait_ms = Min((long) ((deadline - now) * 1000) + 1, segid_wait_poll_ms(now - started));
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, wait_ms,
						 segid_wait_event());
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();

		state = posted ? segid_counts_look(changes, &failure) : SEGID_COUNTS_FAILED;
		if (state == SEGID_COUNTS_ANSWERED)
			return;
		if (state == SEGID_COUNTS_FAILED)
		{
			/* After a failure, wait one round before posting the request again. */
			segid_counts_withdraw();
			posted = !posted && segid_counts_post(changes, count);
		}
	}
}

/* Has the worker commit the changes, and stores its answer in each of them. */
static void
ask_worker(SegidCountChange *changes, int count)
{
	segid_check_worker_can_run();
	check_not_blocking_worker(changes, count);
	PG_ENSURE_ERROR_CLEANUP(withdraw_request, (Datum) 0);
	{
		await_answer(changes, count);
	}
	PG_END_ENSURE_ERROR_CLEANUP(withdraw_request, (Datum) 0);
	segid_counts_withdraw();
}

/*
 * Called when the command or the transaction ends, so it must not fail. Puts the unused numbers in
 * shared memory, so that the next command in any backend continues with them. If this backend kept
 * them, it could issue them after another had issued higher ones.
 */
static void
close_scopes(void)
{
	ListCell *cell;

	foreach (cell, open_scopes)
	{
		SegidScopeState *state = lfirst(cell);
		SegidClaimedNumbers *claimed = &state->claimed;
		SegidRange unused = {Max(claimed->left.after, state->own.past), claimed->left.last};

		if (unused.after < unused.last)
			segid_leftover_put(state->hash, &claimed->version, unused);
		*claimed = (SegidClaimedNumbers){0};
	}
	list_free(open_scopes);
	open_scopes = NIL;
}

/*
 * The server resets MessageContext before it reads the client's next message, which tells us that
 * the command has ended. A reset callback fires only once, so open_scope registers it again.
 */
static void
message_context_reset(void *arg)
{
	command_end_registered = false;
	close_scopes();
}

/*
 * Prepares for a command's first draw from a scope. Takes over the numbers that an earlier command
 * left unused, provided that the scope's row has not changed since they were claimed.
 */
static void
open_scope(SegidScopeState *state)
{
	static MemoryContextCallback command_end = {.func = message_context_reset};
	SegidClaimedNumbers *claimed = &state->claimed;
	SegidScopeRow row;

	open_scopes = segid_scopes_append(open_scopes, state);
	claimed->open = true;
	if (!command_end_registered && MessageContext != NULL)
	{
		MemoryContextRegisterResetCallback(MessageContext, &command_end);
		command_end_registered = true;
	}
	if (segid_leftover_may_exist(state->hash) && segid_scope_read(&state->scope, &row) &&
		segid_leftover_get(state->hash, &row.version, true, &claimed->left))
		claimed->version = row.version;
}

/* Returns the next number above "floor", or zero if that would be above "limit". */
int64
segid_claimed_next(SegidScopeState *state, int64 floor, int64 limit)
{
	SegidClaimedNumbers *claimed = &state->claimed;

	if (!claimed->open)
		open_scope(state);
	floor = Max(floor, state->own.past);
	claimed->left.after = Max(claimed->left.after, floor);
	if (claimed->left.after >= claimed->left.last)
	{
		int64 count = Min(Max(claimed->drawn, state->drawn / TRANSACTION_SHARE), MAX_CLAIM);
		SegidCountChange change = make_change(state, floor, Max(count, 1), limit);

		ask_worker(&change, 1);
		claimed->left = change.claimed;
		claimed->version = change.version;
		state->own.past = state->own.start = 0;
	}
	if (claimed->left.after >= Min(claimed->left.last, limit))
		return 0;
	claimed->drawn++;
	state->drawn++;
	return ++claimed->left.after;
}

/* Keeps this command from issuing a number that a row has brought with it. */
void
segid_claimed_skip(SegidScopeState *state, int64 number)
{
	SegidClaimedNumbers *claimed = &state->claimed;

	claimed->given = Max(claimed->given, number);
	if (number <= claimed->left.last)
		claimed->left.after = Max(claimed->left.after, number);
}

/* Takes back the number of a row that was not stored, if no later one is in use. Cannot fail. */
void
segid_claimed_give_back(SegidScopeState *state, int64 number)
{
	SegidClaimedNumbers *claimed = &state->claimed;

	if (claimed->open && claimed->left.after == number && claimed->given < number)
		claimed->left.after--;
}

/*
 * Makes this transaction's later numbers larger than "past". Other transactions are affected only
 * once the raise reaches the worker, with the scope's next claim or in segid_claimed_write_raises.
 * The delay saves a commit for each row when a load brings its own numbers.
 */
void
segid_claimed_raise(SegidScopeState *state, int64 past, int64 start)
{
	SegidGaplessCount *own = segid_gapless_change(state);

	if (!state->raise_listed)
		raised_scopes = segid_scopes_append(raised_scopes, state);
	state->raise_listed = true;
	if (own->past == 0 || own->start == own->past)
		own->start = start;
	own->past = Max(own->past, past);
}

/*
 * Writes the pending raises from place "first" to the end of the list. If this transaction has
 * locked a row, as a restore does, the worker cannot write it, so the transaction does.
 */
static void
write_raises_from(int first)
{
	SegidCountChange *changes =
		palloc((list_length(raised_scopes) - first) * sizeof(SegidCountChange));
	int count = 0;
	ListCell *cell;

	for_each_from(cell, raised_scopes, first)
	{
		SegidScopeState *state = lfirst(cell);

		if (state->own.past == 0)
			continue;
		changes[count] = make_change(state, 0, 0, 0);
		if (blocks_worker(&changes[count], 1))
			segid_gapless_raise(state, state->own.past, state->own.start);
		else
			count++;
	}
	if (count > 0)
		ask_worker(changes, count);
	pfree(changes);
}

/*
 * Has the worker commit the pending raises, in batches taken from the end of the list. A batch
 * leaves the list only after it is committed, so an error loses none.
 */
void
segid_claimed_write_raises(void)
{
	while (raised_scopes != NIL)
	{
		int first = Max(list_length(raised_scopes) - SEGID_MAX_COUNT_CHANGES, 0);
		ListCell *cell;

		write_raises_from(first);
		for_each_from(cell, raised_scopes, first)
		{
			SegidScopeState *state = lfirst(cell);

			state->claimed.left.after = Max(state->claimed.left.after, state->own.past);
			state->own.past = state->own.start = 0;
			state->raise_listed = false;
		}
		raised_scopes = list_truncate(raised_scopes, first);
	}
}

/*
 * Returns the last number that a scope has issued, as far as this backend can tell. "stored" and
 * "version" come from the scope's row, whose count includes numbers that were claimed but not used.
 * Those are left out, unless another backend's running command has them.
 */
int64
segid_claimed_last(const SegidScope *scope, const SegidRowVersion *version, int64 stored)
{
	const SegidScopeState *state = segid_scope_find(scope);
	SegidRange left;

	if (state != NULL && state->claimed.left.last == stored)
		return Min(state->claimed.left.after, stored);
	return segid_leftover_get(segid_scope_hash(scope), version, false, &left) ? left.after : stored;
}

/* Called when the transaction has ended, before the scopes are freed. */
void
segid_claimed_end(void)
{
	close_scopes();
	raised_scopes = NIL;
}
