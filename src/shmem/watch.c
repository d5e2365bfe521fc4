/*
 * watch.c
 *		What the horizon remembers of a source between transactions.
 *
 * A source gets a "watch" when it is polled, guarded, or issues a loose ID. The watch records:
 *
 * - The highest horizon that has been returned. A guard refuses a row at or below it. A new watch
 *   cannot know what was returned before a restart, so it assumes that every ID issued until then
 *   was passed. It lowers that assumption whenever an ID is shown to be newer.
 * - The loose IDs of the last moments, which a guarded horizon stays below for the grace.
 * - A "doubt": a sequence has moved in a way that may have been the server's own nextval. Such a
 *   caller keeps its lock on the sequence, so the horizon waits for those who had one.
 *
 * Watches are kept apart from the entries, which may be evicted at any time. Their memory is reused
 * but never freed, so a process may sleep on one with no lock. The lock of the source's bucket of
 * writers guards it, so that a guard and a reader cannot pass each other.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "base/clock.h"
#include "base/compat.h"
#include "shmem/layout.h"

/* Once watches take this fraction of segid.max_memory, old ones are reused. */
#define MEMORY_SHARES 16

/* A watch that has been polled more recently than this is never reused. */
#define IDLE_SECONDS 3600

#define DEFAULT_GRACE_SECONDS 10
#define SPARES_PER_BUCKET 4

SegidWriterBucket *
segid_bucket_of(uint64 source)
{
	return &segid_root()->writers[source % SEGID_WRITER_BUCKETS];
}

static SegidWriterBucket *
lock_bucket(uint64 source)
{
	SegidWriterBucket *bucket = segid_bucket_of(source);

	LWLockAcquire(&bucket->lock, LW_EXCLUSIVE);
	return bucket;
}

static dsa_pointer *
chain_of(uint64 source)
{
	return &segid_bucket_of(source)->watches[source / SEGID_WRITER_BUCKETS % SEGID_WATCH_CHAINS];
}

static SegidWatch *
watch_at(dsa_pointer pointer)
{
	return DsaPointerIsValid(pointer) ? segid_at(pointer) : NULL;
}

/* Returns a source's watch, or NULL. The caller has locked its bucket. */
SegidWatch *
segid_watch_find(uint64 source)
{
	SegidWatch *watch = watch_at(*chain_of(source));

	while (watch != NULL && watch->state.source != source)
		watch = watch_at(watch->next);
	return watch;
}

static bool
may_reuse(const SegidWatchState *state, double now)
{
	return !state->polled || (now - state->used_at > IDLE_SECONDS && !state->doubt.open);
}

/*
 * Moves the least recently used watch that may be reused into a source's chain, and returns it or
 * NULL. It searches that chain only, or with "anywhere" the whole bucket.
 */
static SegidWatch *
take_reusable(uint64 source, double now, bool anywhere)
{
	dsa_pointer *chain = chain_of(source);
	dsa_pointer *chains = anywhere ? segid_bucket_of(source)->watches : chain;
	dsa_pointer *oldest = NULL;
	dsa_pointer taken;

	for (int i = 0; i < (anywhere ? SEGID_WATCH_CHAINS : 1); i++)
	{
		for (dsa_pointer *at = &chains[i]; DsaPointerIsValid(*at); at = &watch_at(*at)->next)
		{
			const SegidWatchState *state = &watch_at(*at)->state;

			if (may_reuse(state, now) &&
				(oldest == NULL || state->used_at < watch_at(*oldest)->state.used_at))
				oldest = at;
		}
	}
	if (oldest == NULL)
		return NULL;
	taken = *oldest;
	*oldest = watch_at(taken)->next;
	watch_at(taken)->next = *chain;
	*chain = taken;
	return watch_at(taken);
}

static SegidWatch *
allocate_watch(uint64 source)
{
	dsa_pointer pointer = segid_allocate(sizeof(SegidWatch));
	SegidWatch *watch = watch_at(pointer);

	if (watch == NULL)
		return NULL;
	ConditionVariableInit(&watch->changed);
	watch->next = *chain_of(source);
	*chain_of(source) = pointer;
	segid_bucket_of(source)->watch_count++;
	return watch;
}

/* Sets a few blank watches aside, before the entries can have taken all the memory. */
void
segid_watches_set_aside(void)
{
	for (uint64 i = 0; i < SEGID_WRITER_BUCKETS; i++)
	{
		SegidWriterBucket *bucket = lock_bucket(i);

		while (bucket->watch_count < SPARES_PER_BUCKET && allocate_watch(i) != NULL)
			segid_count_as_fixed(sizeof(SegidWatch));
		LWLockRelease(&bucket->lock);
	}
}

static void
reset_watch(SegidWatch *watch, uint64 source)
{
	watch->state = (SegidWatchState){.source = source,
									 .passed = PG_INT64_MIN,
									 .assumed = PG_INT64_MAX,
									 .before_fall = SEGID_NO_POSITION,
									 .grace_seconds = DEFAULT_GRACE_SECONDS};
}

/*
 * Returns a source's watch, and makes it if need be. Returns NULL if there is no memory, or if the
 * watches have used their share and this one is not "needed". The caller has locked the bucket
 * exclusively.
 */
SegidWatch *
segid_watch_get(uint64 source, bool needed)
{
	SegidWriterBucket *bucket = segid_bucket_of(source);
	size_t share = (size_t) segid_max_memory_kb * 1024 / MEMORY_SHARES / SEGID_WRITER_BUCKETS;
	SegidWatch *watch = segid_watch_find(source);
	double now = segid_seconds();

	if (watch == NULL)
	{
		if (bucket->watch_count * sizeof(SegidWatch) < share)
			watch = allocate_watch(source);
		if (watch == NULL)
			watch = take_reusable(source, now, false);
		if (watch == NULL && needed)
			watch = take_reusable(source, now, true);
		if (watch == NULL && needed)
			watch = allocate_watch(source);
		if (watch == NULL)
			return NULL;
		bucket->lost_polled_watch |= watch->state.polled;
		reset_watch(watch, source);
	}
	watch->state.used_at = now;
	return watch;
}

/*
 * Moves on to the next span of the ring, and returns it empty. If no poll has seen its grace end,
 * the span after it takes over its IDs: the guard's grace may be longer than the watch knows.
 */
static SegidGrace *
start_span(SegidWatchState *state)
{
	int next = (state->latest_grace + 1) % SEGID_GRACES;
	SegidGrace *grace = &state->graces[next];
	SegidGrace *heir = &state->graces[(next + 1) % SEGID_GRACES];

	if (grace->at != 0 && heir->at == 0)
		*heir = *grace;
	else if (grace->at != 0)
		heir->lowest = Min(heir->lowest, grace->lowest);
	state->latest_grace = next;
	grace->lowest = PG_INT64_MAX;
	return grace;
}

/*
 * Records a loose ID, which no horizon can have passed yet. With no "cause" it may not be loose
 * after all, and only gets its grace. The caller has locked the bucket exclusively.
 *
 * Time is cut into spans, so that a few of them cover one grace, and each span keeps only its
 * lowest ID and its latest moment. The ring is two spans longer than the grace, so that its oldest
 * span, which may have taken over older ones, has ended.
 */
void
segid_watch_add_loose(uint64 source, int64 lowest, SegidLoose cause)
{
	SegidWatch *watch = segid_watch_get(source, false);
	SegidWatchState *state;
	SegidGrace *grace;
	double span;

	if (watch == NULL)
		return;
	state = &watch->state;
	if (state->loose == SEGID_NOT_LOOSE)
		state->loose = cause;
	state->assumed = Min(state->assumed, lowest - 1);

	span = state->grace_seconds / (SEGID_GRACES - 2);
	grace = &state->graces[state->latest_grace];
	if (grace->at == 0 || span <= 0 || floor(grace->at / span) != floor(state->used_at / span))
		grace = start_span(state);
	grace->lowest = Min(grace->lowest, lowest);
	grace->at = state->used_at;
}

/* Like segid_watch_add_loose, but takes the lock. */
void
segid_watch_note_loose(uint64 source, int64 lowest, SegidLoose cause)
{
	SegidWriterBucket *bucket = lock_bucket(source);

	segid_watch_add_loose(source, lowest, cause);
	LWLockRelease(&bucket->lock);
}

/* Records that no ID above "last_issued" was passed before the watch was made. */
void
segid_watch_note_position(uint64 source, int64 last_issued)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	SegidWatch *watch = segid_watch_get(source, true);

	if (watch != NULL)
		watch->state.assumed = Min(watch->state.assumed, last_issued);
	LWLockRelease(&bucket->lock);
}

/*
 * Records that a sequence has been set back. A new value then proves nothing about what was passed
 * earlier, so the assumption becomes final.
 */
void
segid_watch_note_fall(uint64 source, SegidPosition from, int64 last_issued, Oid left_file)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	SegidWatch *watch = segid_watch_find(source);

	if (watch != NULL && !watch->state.set_back && last_issued < watch->state.passed)
	{
		watch->state.set_back = true;
		watch->state.left_file = left_file;
	}
	if (watch != NULL && watch->state.assumed != PG_INT64_MAX)
		watch->state.passed = Max(watch->state.passed, watch->state.assumed);
	if (watch != NULL && from.last_issued >= watch->state.passed)
		watch->state.before_fall = from;
	LWLockRelease(&bucket->lock);
}

/* Records that a sequence has changed files. Back in the one it left, its fall is undone. */
void
segid_watch_note_file(uint64 source, Oid file)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	SegidWatch *watch = segid_watch_find(source);

	if (watch != NULL && watch->state.left_file == file)
		watch->state.set_back = false;
	LWLockRelease(&bucket->lock);
}

/* Forgets that IDs above "last_issued" were passed before a sequence was set back. */
SegidPast
segid_watch_start_over(uint64 source, int64 last_issued)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	SegidWatch *watch = segid_watch_find(source);
	SegidPast past = {PG_INT64_MIN, false};

	if (watch != NULL)
	{
		past = (SegidPast){watch->state.passed, watch->state.set_back};
		watch->state.passed = Min(watch->state.passed, last_issued);
		watch->state.set_back = false;
		watch->state.before_fall = SEGID_NO_POSITION;
	}
	LWLockRelease(&bucket->lock);
	return past;
}

/* Undoes segid_watch_start_over. */
void
segid_watch_recall(uint64 source, SegidPast past)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	SegidWatch *watch = segid_watch_find(source);

	if (watch != NULL)
	{
		watch->state.passed = Max(watch->state.passed, past.passed);
		watch->state.set_back |= past.set_back;
	}
	LWLockRelease(&bucket->lock);
}

/* Records that a dump has made a guard of a source, and may have rows yet to load. */
void
segid_watch_note_restore(uint64 source)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	SegidWatch *watch = segid_watch_get(source, true);

	if (watch != NULL)
		watch->state.restoring = true;
	LWLockRelease(&bucket->lock);
}

/* Only a pending link makes a watch, since the end of a transaction must not allocate memory. */
void
segid_watch_note_link(uint64 source, TimestampTz at)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	SegidWatch *watch = at == DT_NOEND ? segid_watch_get(source, true) : segid_watch_find(source);

	if (watch != NULL)
		watch->state.linked_at = at;
	LWLockRelease(&bucket->lock);
}

/* Forgets a source, whose name may now stand for another. A dump may load a tag last. */
void
segid_watch_forget(uint64 source)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	SegidWatch *watch = segid_watch_find(source);

	if (watch != NULL)
	{
		bool restoring = watch->state.restoring;

		reset_watch(watch, source);
		watch->state.restoring = restoring;
	}
	LWLockRelease(&bucket->lock);
}

/* Returns a copy of what is known of a source. It is all zeros if the source has no watch. */
SegidWatchState
segid_watch_read(uint64 source)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	const SegidWatch *watch = segid_watch_find(source);
	SegidWatchState state = watch != NULL ? watch->state : (SegidWatchState){0};

	LWLockRelease(&bucket->lock);
	return state;
}

bool
segid_watch_is_polled(uint64 source)
{
	return segid_watch_read(source).polled;
}

bool
segid_watch_is_restoring(uint64 source)
{
	return segid_watch_read(source).restoring;
}

TimestampTz
segid_watch_linked_at(uint64 source)
{
	return segid_watch_read(source).linked_at;
}

SegidPosition
segid_watch_before_fall(uint64 source)
{
	SegidWatchState state = segid_watch_read(source);

	return state.source == source ? state.before_fall : SEGID_NO_POSITION;
}

/* Returns the highest ID that a horizon has passed, or with "perhaps" may have passed. */
int64
segid_watch_passed(uint64 source, bool perhaps)
{
	SegidWatchState state = segid_watch_read(source);

	if (state.source != source)
		return perhaps ? PG_INT64_MAX : PG_INT64_MIN;
	return perhaps ? Max(state.passed, state.assumed) : state.passed;
}

/*
 * Opens a doubt about the values above "after". Returns false if an earlier one is still open: it
 * would never close if each new move started it again.
 */
bool
segid_watch_open_doubt(uint64 source, int64 after)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	SegidWatch *watch = segid_watch_get(source, true);
	bool opens = watch != NULL && !watch->state.doubt.open;

	if (opens)
	{
		SegidDoubt *doubt = &watch->state.doubt;

		*doubt = (SegidDoubt){true, after, ++watch->changes, GetCurrentTimestamp()};
		memset(&doubt->lockers, 0xFF, sizeof(doubt->lockers));
		watch->state.polled = true;
	}
	LWLockRelease(&bucket->lock);
	return opens;
}

/* The newest transaction that has ended. Unlike a snapshot, this can be had in parallel mode. */
static FullTransactionId
latest_completed_xid(void)
{
	FullTransactionId xid;

	LWLockAcquire(ProcArrayLock, LW_SHARED);
	xid = TransamVariables->latestCompletedXid;
	LWLockRelease(ProcArrayLock);
	return xid;
}

/*
 * Takes out of a doubt the transactions that no longer lock the sequence. The caller has collected
 * "lockers" after it saw the doubt with this number. Returns whether none is left.
 */
bool
segid_watch_narrow_doubt(uint64 source, uint64 number, const SegidLockers *lockers)
{
	FullTransactionId latest = latest_completed_xid();
	SegidWriterBucket *bucket = lock_bucket(source);
	SegidWatch *watch = segid_watch_find(source);
	uint64 left = 0;

	if (watch != NULL && watch->state.doubt.open && watch->state.doubt.number == number)
	{
		SegidWatchState *state = &watch->state;

		for (int i = 0; i < SEGID_LOCKER_WORDS; i++)
		{
			state->doubt.lockers.bits[i] &= lockers->bits[i];
			left |= state->doubt.lockers.bits[i];
		}
		if (left == 0)
		{
			state->doubt.open = false;
			state->settled = (SegidSettled){state->doubt.after, latest, state->settled.xid};
		}
	}
	LWLockRelease(&bucket->lock);
	return left == 0;
}

/* Lowers a guarded horizon below the loose IDs that are within their grace, and drops the rest. */
static void
limit_to_graces(SegidWatchState *state, SegidHorizon *horizon)
{
	double now = segid_seconds();

	for (int i = 0; i < SEGID_GRACES; i++)
	{
		SegidGrace *grace = &state->graces[i];
		double ends = grace->at + state->grace_seconds;

		if (now >= ends)
			grace->at = 0;
		if (grace->at != 0 && grace->lowest <= horizon->value)
		{
			horizon->value = grace->lowest - 1;
			horizon->since = 0;
			horizon->pid = 0;
			horizon->grace_ends = ends;
		}
	}
}

/*
 * Applies a watch to a horizon that is already below every writer, and records the result if an
 * application will get it. The caller has locked the bucket exclusively.
 */
void
segid_watch_limit_horizon(SegidWatchState *state, const SegidPoll *poll, SegidHorizon *horizon)
{
	state->polled |= poll->polling;
	horizon->polled = state->polled;
	if (state->loose != SEGID_NOT_LOOSE && horizon->loose == SEGID_NOT_LOOSE)
		horizon->loose = state->loose;

	/* A guard has refused the repeated values, and the sequence is moved up again. */
	state->set_back &= !poll->guarded;
	if (state->set_back)
		horizon->loose = SEGID_LOOSE_REPEATED;
	horizon->below_passed = horizon->last_issued < state->passed;

	if (poll->guarded)
	{
		state->restoring &= !poll->polling;
		state->grace_seconds = poll->grace_seconds;
		limit_to_graces(state, horizon);
	}
	else if (state->doubt.open)
	{
		horizon->doubt = state->doubt.number;
		horizon->rises_unseen = true;
		if (state->doubt.after < horizon->value)
		{
			horizon->value = state->doubt.after;
			horizon->since = state->doubt.since;
			horizon->pid = 0;
		}
	}
	if (poll->polling && !horizon->unknown && !segid_horizon_is_refused(poll, horizon))
		state->passed = Max(state->passed, horizon->value);
}

/* Returns a counter that rises when a writer of a source ends, for segid_watch_sleep. */
uint64
segid_watch_changes(uint64 source)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	const SegidWatch *watch = segid_watch_get(source, true);
	uint64 changes = watch != NULL ? watch->changes : 0;

	LWLockRelease(&bucket->lock);
	return changes;
}

/* Sleeps until the timeout, or until a writer has ended since "changes" was read. */
void
segid_watch_sleep(uint64 source, uint64 changes, long timeout_ms, uint32 wait_event)
{
	SegidWriterBucket *bucket = lock_bucket(source);
	SegidWatch *watch = segid_watch_find(source);

	LWLockRelease(&bucket->lock);
	if (watch == NULL)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout_ms,
						 wait_event);
		ResetLatch(MyLatch);
		return;
	}
	ConditionVariablePrepareToSleep(&watch->changed);
	if (segid_watch_changes(source) == changes)
		(void) ConditionVariableTimedSleep(&watch->changed, timeout_ms, wait_event);
	ConditionVariableCancelSleep();
}
