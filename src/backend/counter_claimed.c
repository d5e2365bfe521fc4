/*
 * counter_claimed.c
 *		Numbers that the worker commits, for counters that are not gapless.
 *
 * A draw asks for as many numbers as its command has drawn in that scope so far. So single draws claim
 * nothing that a restart could skip, and a load needs few commits.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "backend/counter_claimed.h"
#include "backend/errors.h"
#include "backend/wait.h"
#include "shmem/area.h"
#include "shmem/counter_request.h"
#include "shmem/launcher.h"
#include "shmem/leftover.h"
#include "store/deadline.h"

/* At this size a commit costs a number a few nanoseconds. */
#define MAX_CLAIM 65536

static List *open_scopes = NIL; /* drawn from in this command */
static List *raised_scopes = NIL;
static bool command_end_registered = false;

static SegidCountChange
change_for(const SegidScopeState *state, int64 floor, int64 count, int64 limit)
{
	SegidCountChange change = {.floor = Max(floor, state->claimed.past),
							   .count = count,
							   .limit = limit};

	strlcpy(change.counter, state->scope.counter, sizeof(change.counter));
	strlcpy(change.scope, state->scope.scope, sizeof(change.scope));
	strlcpy(change.period, state->scope.period, sizeof(change.period));
	return change;
}

/* The deadlock detector cannot see a wait for the worker, so this one is refused before it starts. */
static void
check_not_blocking_worker(const SegidCountChange *changes, int count)
{
	Oid table = segid_table_oid(SEGID_COUNTER_NUMBERS);
	bool blocking = CheckRelationOidLockedByMe(table, ShareLock, true);
	SegidScopeRow row;

	/* Whatever locks a row keeps at least this lock on the table. */
	for (int i = 0; i < count && !blocking && CheckRelationOidLockedByMe(table, RowShareLock, true);
		 i++)
		blocking =
			segid_scope_read(&(SegidScope){changes[i].counter, changes[i].scope, changes[i].period},
							 &row) &&
			row.mine;
	if (blocking)
		ereport(ERROR,
				errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("could not raise counter \"%s\"", changes->counter),
				errdetail("This transaction holds a lock on segid.counter_numbers that the worker would wait for."),
				errhint("Commit first."));
}

static void
withdraw(int code, Datum arg)
{
	segid_counts_withdraw();
}

/* Posts the request, again after each failure, until it is answered or segid.claim_timeout has passed. */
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

		if (segid_launcher_refusals() != refusals)
			segid_report_other_release();
		if (now >= deadline)
			segid_report_timeout(psprintf("raise counter \"%s\"", changes->counter), "",
								 failure.at != 0 ? &failure : NULL);
		if (posted)
			segid_launcher_wake(true);
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 Min((long) ((deadline - now) * 1000) + 1,
							 segid_wait_poll_ms(now - started)),
						 segid_wait_event());
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();

		state = posted ? segid_counts_look(changes, &failure) : SEGID_COUNTS_FAILED;
		if (state == SEGID_COUNTS_ANSWERED)
			return;
		if (state == SEGID_COUNTS_FAILED)
		{
			/* One round with no request is the pause. */
			segid_counts_withdraw();
			posted = !posted && segid_counts_post(changes, count);
		}
	}
}

/* Has the worker commit the changes, and fills in what came of them. */
static void
ask_worker(SegidCountChange *changes, int count)
{
	segid_check_worker_can_run();
	check_not_blocking_worker(changes, count);
	PG_ENSURE_ERROR_CLEANUP(withdraw, (Datum) 0);
	{
		await_answer(changes, count);
	}
	PG_END_ENSURE_ERROR_CLEANUP(withdraw, (Datum) 0);
	segid_counts_withdraw();
}

/* Hands on what this command has not used, so that the next one's numbers are in order. Cannot fail. */
static void
end_command(void)
{
	ListCell *cell;

	foreach (cell, open_scopes)
	{
		SegidScopeState *state = lfirst(cell);
		SegidClaimedNumbers *claimed = &state->claimed;

		if (Max(claimed->left.after, claimed->past) < claimed->left.last)
			segid_leftover_put(state->hash, &claimed->version,
							   (SegidRange){Max(claimed->left.after, claimed->past),
											claimed->left.last});
		*claimed = (SegidClaimedNumbers){.past = claimed->past};
	}
	list_free(open_scopes);
	open_scopes = NIL;
}

static void
command_ended(void *arg)
{
	command_end_registered = false;
	end_command();
}

/* A command's first draw in a scope goes on with what an earlier one has left over. */
static void
open_scope(SegidScopeState *state)
{
	static MemoryContextCallback command_end = {.func = command_ended};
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

/* The next number above "floor", or zero if that would be above "limit". */
int64
segid_claimed_next(SegidScopeState *state, int64 floor, int64 limit)
{
	SegidClaimedNumbers *claimed = &state->claimed;

	if (!claimed->open)
		open_scope(state);
	floor = Max(floor, claimed->past);
	claimed->left.after = Max(claimed->left.after, floor);
	if (claimed->left.after >= claimed->left.last)
	{
		SegidCountChange change =
			change_for(state, floor, Min(Max(claimed->drawn, 1), MAX_CLAIM), limit);

		ask_worker(&change, 1);
		claimed->left = change.claimed;
		claimed->version = change.version;
		claimed->past = 0;
	}
	if (claimed->left.after >= Min(claimed->left.last, limit))
		return 0;
	claimed->drawn++;
	return ++claimed->left.after;
}

/* Takes effect for this transaction's draws, and for others with segid_claimed_write_raises. */
void
segid_claimed_raise(SegidScopeState *state, int64 past)
{
	if (state->claimed.past == 0 && past > 0)
		raised_scopes = segid_scopes_append(raised_scopes, state);
	state->claimed.past = Max(state->claimed.past, past);
}

/* Writes the raises that were noted, many to a commit. */
void
segid_claimed_write_raises(void)
{
	SegidCountChange *changes =
		raised_scopes != NIL ? palloc(SEGID_MAX_COUNT_CHANGES * sizeof(SegidCountChange)) : NULL;

	while (raised_scopes != NIL)
	{
		int keep = Max(list_length(raised_scopes) - SEGID_MAX_COUNT_CHANGES, 0);
		int count = 0;

		for (int i = keep; i < list_length(raised_scopes); i++)
			if (((SegidScopeState *) list_nth(raised_scopes, i))->claimed.past > 0)
				changes[count++] = change_for(list_nth(raised_scopes, i), 0, 0, 0);
		if (count > 0)
			ask_worker(changes, count);
		for (int i = keep; i < list_length(raised_scopes); i++)
		{
			SegidClaimedNumbers *claimed =
				&((SegidScopeState *) list_nth(raised_scopes, i))->claimed;

			claimed->left.after = Max(claimed->left.after, claimed->past);
			claimed->past = 0;
		}
		raised_scopes = list_truncate(raised_scopes, keep);
	}
}

/* The last number that was issued, as far as is known, given the scope's row. */
int64
segid_claimed_last(const SegidScope *scope, const SegidRowVersion *version, int64 stored)
{
	const SegidScopeState *state = segid_scope_find(scope);
	SegidRange left;

	if (state != NULL && state->claimed.left.last == stored)
		return Min(state->claimed.left.after, stored);
	return segid_leftover_get(segid_scope_hash(scope), version, false, &left) ? left.after : stored;
}

void
segid_claimed_end(void)
{
	end_command();
	raised_scopes = NIL;
}
