/*
 * sequence.c
 *		Serving a sequence's values from blocks in shared memory.
 *
 * A served sequence has no row in segid.marks: its own last_value is the mark. A backend claims a
 * block of values by raising that, which needs no transaction and so no worker. The block is
 * "pending" until its WAL record is durable, and then becomes the buffer's current segment.
 *
 * Others can still move the sequence, with nextval or setval. The entry is "in step" while the
 * page's LSN is that of segid's last claim. After such a foreign draw segid takes single values for
 * a while, since each further one would waste a block.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "shmem/layout.h"
#include "shmem/sequence.h"
#include "shmem/wal.h"

/* The server's own nextval logs this many values at a time, and a crash skips them. */
#define MIN_STEP 32
#define MAX_STEP 10000000

/* A block is at most this fraction of the values left. A restart loses two blocks, or 0.2%. */
#define ROOM_SHARES 1000

/* After a foreign draw, this many values are taken singly. One WAL record can cover them all. */
#define SINGLES 1024

/* The WAL writer may take this long to flush a block. */
#define FLUSH_SECONDS 0.2

/* Whether nobody but segid has moved a sequence since its entry's last claim. */
static bool
in_step(const SegidEntry *entry, const SegidSequencePage *page)
{
	return entry->sequence.lsn == page->position.lsn && entry->sequence.lsn != InvalidXLogRecPtr;
}

/* Whether a slice that was carved under this handle may still be used. */
bool
segid_sequence_is_in_step(const SegidHandle *handle, const SegidSequencePage *page)
{
	bool result;

	LWLockAcquire(&handle->entry->lock, LW_SHARED);
	result = segid_handle_is_current(handle) && in_step(handle->entry, page);
	LWLockRelease(&handle->entry->lock);
	return result;
}

/*
 * Checks whether someone else has moved the sequence. If its page has a new LSN the blocks are
 * dropped, since the sequence may even have gone down.
 */
static void
notice_foreign_change(SegidHandle *handle, const SegidSequencePage *page, int64 increment)
{
	SegidEntry *entry = handle->entry;
	bool was_served = entry->sequence.lsn != InvalidXLogRecPtr;

	/*
	 * Compare the value too. While segid takes single values, nextval can take one that segid's WAL
	 * record already covers, and then leaves the LSN as it is.
	 */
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
values_left(const SegidSequencePosition *position, const SegidProgression *progression, int64 *next)
{
	if (position->is_called &&
		position->last_value > progression->max_value - progression->increment)
		return 0;
	*next = position->last_value + (position->is_called ? progression->increment : 0);
	return (progression->max_value - *next) / progression->increment + 1;
}

/* Remembers the LSN of the claim that this backend has just logged, and counts the claim. */
static void
record_claim(SegidEntry *entry, const SegidSequencePage *page)
{
	SegidClaimState *state = segid_claim_state_ensure(entry);

	entry->sequence.lsn = page->position.lsn;
	if (state != NULL)
		state->counts.claims++;
}

/* Raises the sequence by a block, which becomes the pending one. False if it has no value left. */
static bool
claim_block(SegidEntry *entry, SegidSequencePage *page, const SegidProgression *progression)
{
	int64 next = 0;
	int64 room = values_left(&page->position, progression, &next);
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
	record_claim(entry, page);
	return true;
}

/* Takes just the sequence's next value, as nextval does. Returns false if it has none left. */
static bool
take_single(SegidEntry *entry, SegidSequencePage *page, const SegidProgression *progression,
			int64 *value)
{
	int64 room = values_left(&page->position, progression, value);

	if (room == 0)
		return false;
	if (!in_step(entry, page) || !segid_page_take_spare(page, *value))
	{
		segid_page_claim(page, *value, Min(SINGLES, room / ROOM_SHARES), progression->increment);
		record_claim(entry, page);
	}
	entry->buffer.highest = *value;
	entry->sequence.singles_left--;
	return true;
}

/*
 * Takes the first value of the pending block. The block may not be durable yet, so the caller must
 * wait for its WAL record before it returns the value.
 */
static int64
take_pending(SegidEntry *entry, int64 residue)
{
	SegidBuffer block = {.cursor = entry->sequence.pending.after,
						 .current = entry->sequence.pending,
						 .highest = PG_INT64_MAX,
						 .stride = entry->buffer.stride};
	SegidLimits limits = {.start = 1, .max_value = PG_INT64_MAX, .residue = residue};
	SegidCarve carve = {.count = 1};

	(void) segid_buffer_carve(&block, &limits, &carve);
	entry->sequence.pending.after = carve.first;

	/* Empty the buffer, or a slice could give back lower values, to be issued after this one. */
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

/*
 * Takes one value or more, and claims the next block when it is time. Returns false if the sequence
 * has none left. Sets "needs" to a WAL position that must be durable before the value is used, if
 * there is one.
 */
static bool
take_values(SegidEntry *entry, SegidSequencePage *page, const SegidProgression *progression,
			SegidCarve *carve, XLogRecPtr *needs)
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
 * Carves from a sequence. It never returns SEGID_EMPTY. A caller that must wait for the WAL gets
 * its value first, and the position to wait for in "needs". If it waited first, a busy nextval
 * could make each new block useless before the caller got a value.
 */
SegidCarveStatus
segid_sequence_carve(SegidHandle *handle, SegidSequencePage *page,
					 const SegidProgression *progression, SegidCarve *carve, XLogRecPtr *needs)
{
	SegidEntry *entry = handle->entry;
	SegidCarveStatus status = SEGID_STALE;

	*needs = InvalidXLogRecPtr;
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	if (segid_handle_is_current(handle))
	{
		notice_foreign_change(handle, page, progression->increment);
		if (take_values(entry, page, progression, carve, needs))
			status = SEGID_CARVED;
		else
			status = SEGID_AT_LIMIT;
	}
	if (status == SEGID_CARVED)
		segid_draw_record(handle, carve);
	LWLockRelease(&entry->lock);
	return status;
}

/* Adds a wait for the WAL to the sequence's statistics. */
void
segid_sequence_count_wait(const SegidHandle *handle, double seconds, bool timed_out)
{
	SegidWaiter waiter = {handle->entry, handle->incarnation, SEGID_CLAIM_MAILBOX};

	segid_request_end_wait(&waiter, seconds, timed_out);
}

/* The highest value that may have been issued. Every later one is above it. */
static int64
last_issued(const SegidEntry *entry, const SegidSequencePage *page)
{
	if (entry != NULL && in_step(entry, page) && segid_buffer_is_primed(&entry->buffer))
		return entry->buffer.cursor;
	if (entry != NULL && in_step(entry, page) && has_pending(entry))
		return entry->sequence.pending.after;
	return page->position.last_value -
		   (!page->position.is_called && page->position.last_value > PG_INT64_MIN);
}

SegidSequenceView
segid_sequence_view(const SegidSequencePage *page)
{
	SegidName name = segid_sequence_name(RelationGetRelid(page->sequence));
	SegidEntry *entry = segid_entry_lock(&name);
	SegidSequenceView view = {.reached = last_issued(entry, page)};
	const SegidClaimState *state;

	if (entry == NULL)
		return view;
	view.in_step = in_step(entry, page);
	if (view.in_step)
		view.buffered = (page->position.last_value - view.reached) / entry->buffer.stride;
	view.rate = segid_step_rate(&entry->step, segid_seconds(), entry->consumed);
	view.issued = entry->issued;
	view.wasted = entry->buffer.wasted;
	view.foreign_draws = entry->sequence.foreign_draws;
	view.contended = entry->sequence.singles_left > 0 || !view.in_step;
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

/*
 * Works out a sequence's horizon. The caller's lock on the page keeps values from being issued
 * meanwhile, and the entry's lock keeps them from being given back.
 */
SegidHorizon
segid_sequence_horizon(const SegidSequencePage *page, Snapshot snapshot, bool polling)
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
