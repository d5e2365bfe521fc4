/*
 * sequence.c
 *		Taking values from a sequence's page, under WAL records that cover many at a time.
 *
 * A served sequence has no buffer of values. Its page is the cursor, so last_value is exact, and
 * the server's own nextval can draw from it at any time. What the entry remembers is how far
 * segid's last two WAL records reach. To write one is to "claim" a block. That needs no
 * transaction, and so no worker.
 *
 * A value is returned only once a record that covers it is durable. The next block is claimed
 * early, so that it is durable by the time the one before is used up.
 *
 * The entry is "in step" while the page's LSN is that of segid's last claim. Otherwise someone else
 * has logged the sequence, as setval does, and recovery would end with that record.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"

#include "shmem/layout.h"
#include "shmem/moves.h"
#include "shmem/sequence.h"
#include "shmem/wal.h"

/* The server's own nextval logs this many values at a time, and a crash skips them. */
#define MIN_STEP 32
#define MAX_STEP 10000000

/* A block is at most this fraction of the values left. A crash loses two blocks, or 0.2%. */
#define ROOM_SHARES 1000

/* The WAL writer may take this long to flush a block. */
#define FLUSH_SECONDS 0.2

static bool
in_step(const SegidEntry *entry, const SegidSequencePage *page)
{
	return entry->sequence.latest.lsn == page->position.lsn &&
		   page->position.lsn != InvalidXLogRecPtr;
}

/*
 * Checks whether the sequence has moved without segid since segid last left it. Every draw that
 * segid did not serve shows here, as does a setval.
 */
static void
notice_foreign_move(SegidEntry *entry, const SegidSequencePage *page)
{
	SegidSequenceState *state = &entry->sequence;

	if (state->latest.lsn != InvalidXLogRecPtr &&
		(!in_step(entry, page) || state->left_at != page->position.last_value))
		state->foreign_draws++;
	if (!in_step(entry, page))
		state->latest = state->earlier = (SegidLoggedBlock){0};
}

/* How many values there are above "after", up to "last". */
static int64
values_between(int64 after, int64 last, int64 increment)
{
	return increment == 1 ? last - after : (last - after) / increment;
}

/* Logs a block that begins above the value "after". */
static void
claim_block(SegidEntry *entry, SegidSequencePage *page, const SegidProgression *progression,
			int64 after)
{
	SegidSequenceState *state = &entry->sequence;
	SegidClaimState *claims = segid_claim_state_ensure(entry);
	int64 room = values_between(after, progression->max_value, progression->increment);
	SegidStepLimits limits = {MIN_STEP, MAX_STEP, room, segid_segment_duration_ms / 1000.0};
	int64 step = segid_step_choose(&entry->step, &limits, segid_seconds(), entry->consumed);
	int64 count = Min(Min(step, Max(room / ROOM_SHARES, MIN_STEP)), room);

	/* Never log less than before, or last_value would fall on a standby. */
	int64 last = Max(after + count * progression->increment, state->latest.last);

	segid_page_log(page, last);
	state->earlier = state->latest;
	state->latest = (SegidLoggedBlock){page->position.lsn, last};
	state->claim_from = last - (int64) ((1 - segid_prefetch_at) * (double) count) *
								   progression->increment;
	state->increment = progression->increment;
	if (claims != NULL)
		claims->counts.claims++;
}

/* Returns the oldest record that covers a value and still counts, or InvalidXLogRecPtr. */
static XLogRecPtr
covering_record(const SegidSequenceState *state, int64 value, XLogRecPtr checkpoint)
{
	if (value <= state->earlier.last && state->earlier.lsn > checkpoint)
		return state->earlier.lsn;
	if (value <= state->latest.last && state->latest.lsn > checkpoint)
		return state->latest.lsn;
	return InvalidXLogRecPtr;
}

/* Whether it is time to claim the next block, now that the sequence has reached "value". */
static bool
runs_low(const SegidEntry *entry, const SegidProgression *progression, int64 value, int64 spare)
{
	const SegidSequenceState *state = &entry->sequence;

	return value > state->earlier.last &&
		   state->latest.last <= progression->max_value - progression->increment &&
		   (value >= state->claim_from ||
			(double) spare <= SEGID_STEP_CLAIM_MARGIN * FLUSH_SECONDS * entry->step.rate);
}

/*
 * Returns how many values after "value" the server's nextval may take with no record of its own. It
 * flushes only a record that it wrote, so it must not reach a block that nobody has waited for.
 */
static int64
spare_for_server(const SegidSequenceState *state, int64 value, int64 covered)
{
	int64 spare = values_between(value, covered, state->increment);

	if (spare < MIN_STEP && covered < state->latest.last && segid_wal_is_durable(state->latest.lsn))
		return values_between(value, state->latest.last, state->increment);
	return spare;
}

/* Takes values from "carve->first" on, and returns the WAL record that covers them. */
static XLogRecPtr
take_values(SegidEntry *entry, SegidSequencePage *page, const SegidProgression *progression,
			SegidCarve *carve)
{
	SegidSequenceState *state = &entry->sequence;
	int64 increment = progression->increment;
	XLogRecPtr checkpoint = segid_page_begin_change(page);
	XLogRecPtr record = covering_record(state, carve->first, checkpoint);
	int64 covered;

	if (record == InvalidXLogRecPtr)
	{
		claim_block(entry, page, progression, carve->first);
		record = state->latest.lsn;
	}
	covered = record == state->latest.lsn ? state->latest.last : state->earlier.last;

	/* A caller that has to wait may fail, and would then skip all that it took. */
	if (carve->count > 1 && segid_wal_is_durable(record))
		carve->count = Min(carve->count, values_between(carve->first, covered, increment) + 1);
	else
		carve->count = 1;
	carve->last = carve->first + (carve->count - 1) * increment;

	if (runs_low(entry, progression, carve->last, values_between(carve->last, covered, increment)))
	{
		claim_block(entry, page, progression, state->latest.last);
		segid_wal_flush_soon(state->latest.lsn);
	}
	segid_page_move(page, carve->last, spare_for_server(state, carve->last, covered));
	state->left_at = carve->last;
	return record;
}

/*
 * Takes one value or more from a sequence, and sets "needs" to the WAL position that must be
 * durable before they are used. Returns SEGID_AT_LIMIT if the next value is above the sequence's
 * maximum, or below 1, where differences could overflow. It never returns SEGID_EMPTY.
 */
SegidCarveStatus
segid_sequence_carve(const SegidHandle *handle, SegidSequencePage *page,
					 const SegidProgression *progression, SegidCarve *carve, XLogRecPtr *needs)
{
	SegidEntry *entry = handle->entry;
	int64 step = page->position.is_called ? progression->increment : 0;
	SegidCarveStatus status = SEGID_STALE;

	if (segid_page_last_issued(page) < 0 ||
		page->position.last_value > progression->max_value - step)
		return SEGID_AT_LIMIT;
	carve->first = page->position.last_value + step;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	if (segid_handle_is_current(handle))
	{
		notice_foreign_move(entry, page);
		segid_moves_notice(entry, handle->source, page, segid_is_pooled(progression));
		*needs = take_values(entry, page, progression, carve);
		segid_moves_accept(entry, page);
		segid_draw_record(handle, carve);

		/* A client may take the values that a step skips for its own. */
		if (carve->register_writer && segid_is_pooled(progression))
			segid_writer_register_loose(handle->source, carve->first - Max(step - 1, 0),
										SEGID_LOOSE_POOLED);
		entry->issued += carve->count - 1;
		status = SEGID_CARVED;
	}
	LWLockRelease(&entry->lock);
	return status;
}

/*
 * Moves a page back to "used", and returns whether it could. A page that changes needs a WAL record
 * after the checkpoint, from which recovery can repair a torn write. None is written while a
 * transaction is being aborted.
 */
static bool
move_back(SegidEntry *entry, SegidSequencePage *page, int64 used, int64 unused)
{
	if (page->position.lsn <= segid_page_begin_change(page))
	{
		if (!in_step(entry, page) || !IsTransactionState())
			return false;
		segid_page_log(page, entry->sequence.latest.last);
		entry->sequence.latest.lsn = page->position.lsn;
		unused = 0;
	}
	segid_page_move(page, used, unused);
	return true;
}

/*
 * Accounts for the "unused" values of a slice that ended at "used". With "give_back", the page is
 * locked and still at the slice's end, and is moved back over them.
 */
void
segid_sequence_settle(const SegidHandle *handle, SegidSequencePage *page, int64 used, int64 unused,
					  bool give_back)
{
	SegidEntry *entry = handle->entry;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	give_back = give_back && move_back(entry, page, used, unused);
	if (entry->incarnation == handle->incarnation)
	{
		entry->issued -= unused;
		if (give_back)
		{
			entry->consumed -= unused;
			entry->sequence.left_at = used;
			segid_moves_accept(entry, page);
		}
		else
			entry->sequence.wasted += unused;
	}
	LWLockRelease(&entry->lock);
}

/* Adds a wait for the WAL to the sequence's statistics. */
void
segid_sequence_count_wait(const SegidHandle *handle, double seconds, bool timed_out)
{
	SegidWaiter waiter = {handle->entry, handle->incarnation, SEGID_CLAIM_MAILBOX};

	segid_request_end_wait(&waiter, seconds, timed_out);
}

SegidSequenceView
segid_sequence_view(const SegidSequencePage *page)
{
	SegidName name = segid_sequence_name(page->sequence);
	SegidEntry *entry = segid_entry_lock(&name);
	SegidSequenceView view = {.reached = segid_page_last_issued(page)};
	const SegidClaimState *state;

	if (entry == NULL)
		return view;
	if (in_step(entry, page) && page->position.lsn > GetRedoRecPtr())
		view.buffered =
			values_between(view.reached, entry->sequence.latest.last, entry->sequence.increment);
	view.rate = segid_step_rate(&entry->step, segid_seconds(), entry->consumed);
	view.issued = entry->issued;
	view.wasted = entry->sequence.wasted;
	view.foreign_draws = entry->sequence.foreign_draws;
	state = segid_claim_state(entry);
	if (state != NULL)
	{
		view.claims = state->counts.claims;
		view.waits = state->counts.waits;
		view.wait_seconds = state->counts.wait_seconds;
		view.timeouts = state->counts.timeouts;
	}
	LWLockRelease(&entry->lock);
	return view;
}
