/*
 * sequence.c
 *		A sequence's blocks in shared memory.
 *
 * The sequence is the mark. A backend claims a block by raising it, which needs no transaction and so no
 * worker. The block is pending until its WAL record is durable, and then becomes the current one.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "shmem/layout.h"
#include "shmem/sequence.h"
#include "shmem/wal.h"

/* The server's own nextval logs this many values at a time, and a crash skips them. */
#define MIN_STEP 32
#define MAX_STEP 10000000

/* A restart loses two blocks, so this keeps it to 0.2% of what is left. */
#define ROOM_SHARES 1000

/* After a foreign draw, so many values are taken one at a time, and one WAL record covers them all. */
#define SINGLES 1024

/* The WAL writer may take this long to flush a block. */
#define FLUSH_SECONDS 0.2

/* Whether nobody but segid has moved a sequence since its entry's last claim. */
static bool
in_step(const SegidEntry *entry, const SegidPage *page)
{
	return entry->sequence.lsn == page->position.lsn && entry->sequence.lsn != InvalidXLogRecPtr;
}

/* Whether the slices of a handle are still good. */
bool
segid_sequence_is_in_step(const SegidHandle *handle, const SegidPage *page)
{
	bool result;

	LWLockAcquire(&handle->entry->lock, LW_SHARED);
	result = segid_handle_is_current(handle) && in_step(handle->entry, page);
	LWLockRelease(&handle->entry->lock);
	return result;
}

/* Forgets the blocks if someone else has moved the sequence, which may even have gone down. */
static void
follow(SegidHandle *handle, const SegidPage *page, int64 increment)
{
	SegidEntry *entry = handle->entry;
	bool was_served = entry->sequence.lsn != InvalidXLogRecPtr;

	/* A foreign draw among single values may use one that segid's record covers, and write no WAL. */
	if (in_step(entry, page) && entry->buffer.highest == page->position.last_value)
		return;
	if (!in_step(entry, page))
	{
		entry->buffer.wasted +=
			segid_stripe_count(entry->sequence.pending, Max(entry->buffer.stride, 1), 0);
		segid_entry_discard_locked(entry);
		handle->generation = pg_atomic_read_u64(&entry->generation);
		memset(&entry->step, 0, sizeof(entry->step));
	}
	entry->buffer.stride = increment;
	entry->buffer.highest = page->position.last_value;
	entry->sequence.foreign_draws += was_served;
	entry->sequence.singles_left = was_served ? SINGLES : 0;
}

/* How many values a sequence has left. Sets "next" to the first, if there is any. */
static int64
room_of(const SegidPosition *position, const SegidProgression *progression, int64 *next)
{
	if (position->is_called &&
		position->last_value > progression->max_value - progression->increment)
		return 0;
	*next = position->last_value + (position->is_called ? progression->increment : 0);
	return (progression->max_value - *next) / progression->increment + 1;
}

/* Notes a WAL record that this backend has just written for the page. */
static void
note_claim(SegidEntry *entry, const SegidPage *page)
{
	SegidClaimState *details = segid_claim_state_ensure(entry);

	entry->sequence.lsn = page->position.lsn;
	if (details != NULL)
		details->counts.claims++;
}

/* Raises the sequence by a block, which becomes the pending one. False if it has no value left. */
static bool
claim_block(SegidEntry *entry, SegidPage *page, const SegidProgression *progression)
{
	int64 next = 0;
	int64 room = room_of(&page->position, progression, &next);
	SegidStepLimits limits = {Min(Max(MIN_STEP, progression->cache), MAX_STEP), MAX_STEP, room,
							  segid_segment_duration_ms / 1000.0};
	int64 count;

	if (room == 0)
		return false;
	count = Min(segid_step_choose(&entry->step, &limits, segid_seconds(), entry->consumed),
				Max(room / ROOM_SHARES, 1));
	entry->sequence.pending = (SegidRange){next - 1, next + (count - 1) * progression->increment};
	segid_page_claim(page, entry->sequence.pending.last, 0, progression->increment);
	entry->buffer.highest = page->position.last_value;
	note_claim(entry, page);
	return true;
}

/* Takes the sequence's next value, as nextval does. While others draw too, a block would mostly be wasted. */
static bool
take_single(SegidEntry *entry, SegidPage *page, const SegidProgression *progression, int64 *value)
{
	int64 room = room_of(&page->position, progression, value);

	if (room == 0)
		return false;
	if (!in_step(entry, page) || !segid_page_take_spare(page, *value))
	{
		segid_page_claim(page, *value, Min(SINGLES, room / ROOM_SHARES), progression->increment);
		note_claim(entry, page);
	}
	entry->buffer.highest = *value;
	entry->sequence.singles_left--;
	return true;
}

/* Takes the first value of the pending block, which is not durable yet, for a caller that will wait for it. */
static int64
take_pending(SegidEntry *entry, int64 residue)
{
	SegidBuffer block = {.cursor = entry->sequence.pending.after,
						 .current = entry->sequence.pending,
						 .highest = PG_INT64_MAX,
						 .stride = entry->buffer.stride};
	SegidCarve carve = {.count = 1};

	(void) segid_buffer_carve(&block,
							  &(SegidLimits){.start = 1,
											 .max_value = PG_INT64_MAX,
											 .residue = residue},
							  &carve);
	entry->sequence.pending.after = carve.first;

	/* No slice's tail may come back now, to be issued after this value. */
	segid_buffer_empty(&entry->buffer);
	return carve.first;
}

static bool
has_pending(const SegidEntry *entry)
{
	return entry->sequence.pending.last > entry->sequence.pending.after;
}

/* Carves from the current block, or else from the pending one if that is durable. */
static bool
carve_durable(SegidEntry *entry, const SegidLimits *limits, SegidCarve *carve)
{
	SegidBuffer *buffer = &entry->buffer;

	if (segid_buffer_carve(buffer, limits, carve) == SEGID_CARVED)
		return true;
	if (!has_pending(entry) || !segid_wal_is_durable(entry->sequence.lsn))
		return false;
	buffer->current = entry->sequence.pending;
	buffer->cursor = buffer->current.after;
	entry->sequence.pending = (SegidRange){0, 0};
	return segid_buffer_carve(buffer, limits, carve) == SEGID_CARVED;
}

/* Gets one value or more. Sets "needs" if they may be used only once that WAL record is durable. */
static bool
supply(SegidEntry *entry, SegidPage *page, const SegidProgression *progression, SegidCarve *carve,
	   XLogRecPtr *needs)
{
	const SegidBuffer *buffer = &entry->buffer;
	SegidLimits limits = {.start = 1,
						  .max_value = progression->max_value,
						  .residue = page->position.last_value % progression->increment};

	if (entry->sequence.singles_left > 0)
	{
		if (!take_single(entry, page, progression, &carve->first))
			return false;
	}
	else if (carve_durable(entry, &limits, carve))
	{
		if (!has_pending(entry) &&
			segid_step_wants_next(&entry->step, buffer->current.last - buffer->current.after,
								  buffer->current.last - buffer->cursor, segid_prefetch_at,
								  FLUSH_SECONDS * (double) buffer->stride) &&
			claim_block(entry, page, progression))
			segid_wal_flush_soon(entry->sequence.lsn);
		return true;
	}
	else if (has_pending(entry) || claim_block(entry, page, progression))
		carve->first = take_pending(entry, limits.residue);
	else
		return false;

	carve->last = carve->first;
	carve->count = 1;
	*needs = entry->sequence.lsn;
	return true;
}

/*
 * Carves from a sequence, and claims a block when it is time. It never returns SEGID_EMPTY: a caller that
 * must wait for the WAL gets its value first, so that a busy nextval cannot starve it.
 */
SegidCarveStatus
segid_sequence_carve(SegidHandle *handle, SegidPage *page, const SegidProgression *progression,
					 SegidCarve *carve, XLogRecPtr *needs)
{
	SegidEntry *entry = handle->entry;
	SegidCarveStatus status = SEGID_STALE;

	*needs = InvalidXLogRecPtr;
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	if (segid_handle_is_current(handle))
	{
		follow(handle, page, progression->increment);
		status = supply(entry, page, progression, carve, needs) ? SEGID_CARVED : SEGID_AT_LIMIT;
	}
	if (status == SEGID_CARVED)
		segid_draw_record(handle, carve);
	LWLockRelease(&entry->lock);
	return status;
}

void
segid_sequence_count_wait(const SegidHandle *handle, double seconds, bool timed_out)
{
	segid_request_end_wait(&(SegidWaiter){handle->entry, handle->incarnation, SEGID_CLAIM_MAILBOX},
						   seconds, timed_out);
}

/* The highest value that may have been issued. Every later one is above it. */
static int64
last_issued(const SegidEntry *entry, const SegidPage *page)
{
	if (entry != NULL && in_step(entry, page) && segid_buffer_is_primed(&entry->buffer))
		return entry->buffer.cursor;
	if (entry != NULL && in_step(entry, page) && has_pending(entry))
		return entry->sequence.pending.after;
	return page->position.last_value -
		   (!page->position.is_called && page->position.last_value > PG_INT64_MIN);
}

SegidSequenceView
segid_sequence_view(const SegidPage *page)
{
	SegidName name = segid_sequence_name(RelationGetRelid(page->sequence));
	SegidEntry *entry = segid_entry_lock(&name);
	SegidSequenceView view = {.reached = last_issued(entry, page)};
	const SegidClaimState *details;

	if (entry == NULL)
		return view;
	view.in_step = in_step(entry, page);
	view.buffered =
		view.in_step ? (page->position.last_value - view.reached) / entry->buffer.stride : 0;
	view.rate = segid_step_rate(&entry->step, segid_seconds(), entry->consumed);
	view.issued = entry->issued;
	view.wasted = entry->buffer.wasted;
	view.foreign_draws = entry->sequence.foreign_draws;
	view.contended = entry->sequence.singles_left > 0 || !view.in_step;
	details = segid_claim_state(entry);
	if (details != NULL)
	{
		view.claims = details->counts.claims;
		view.waits = details->counts.waits;
		view.wait_seconds = details->counts.wait_seconds;
		view.timeouts = details->counts.timeouts;
	}
	LWLockRelease(&entry->lock);
	return view;
}

/* The page's lock keeps values from being issued meanwhile, and the entry's keeps them from coming back. */
SegidHorizon
segid_sequence_horizon(const SegidPage *page, Snapshot snapshot, bool polling)
{
	SegidName name = segid_sequence_name(RelationGetRelid(page->sequence));
	SegidEntry *entry = segid_entry_lock(&name);
	SegidHorizon horizon = {0};

	horizon.value = horizon.last_issued = last_issued(entry, page);
	segid_writers_limit_horizon(segid_source_of(&name), snapshot, &horizon);
	if (entry != NULL)
	{
		entry->polled |= polling;
		horizon.polled = entry->polled;
		LWLockRelease(&entry->lock);
	}
	return horizon;
}
