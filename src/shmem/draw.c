/*
 * draw.c
 *		Taking IDs out of an entry, and giving back what was not used.
 *
 * This is the shared half of a draw. A backend comes here when its slice, the run of IDs that it
 * draws from with no lock, is used up. segid_draw locks the entry, carves the next slice from the
 * buffer, and asks the worker for more IDs if the buffer is low or empty.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/draw.h"
#include "shmem/layout.h"
#include "shmem/lease.h"

/* Returns the link to this backend's slice record, or the invalid link that ends the list. */
static dsa_pointer *
find_slice_record(SegidEntry *entry)
{
	dsa_pointer *link = &entry->slice_records;

	while (DsaPointerIsValid(*link) && ((SegidSliceRecord *) segid_at(*link))->pid != MyProcPid)
		link = &((SegidSliceRecord *) segid_at(*link))->next;
	return link;
}

/*
 * Records a slice of several IDs in its entry. segid_adopt and segid_sync rely on these records to
 * know which IDs may still be issued. So if there is no memory for one, the slice is cut down to
 * its first ID.
 */
static void
record_slice(SegidEntry *entry, SegidCarve *carve)
{
	dsa_pointer *link = find_slice_record(entry);
	SegidSliceRecord *record;

	if (!DsaPointerIsValid(*link))
		*link = segid_allocate(sizeof(SegidSliceRecord));
	if (!DsaPointerIsValid(*link))
	{
		(void) segid_buffer_give_back(&entry->buffer, carve->first, carve->last);
		carve->last = carve->first;
		carve->count = 1;
		return;
	}
	record = segid_at(*link);
	record->pid = MyProcPid;
	record->generation = pg_atomic_read_u64(&entry->generation);
	record->first = carve->first;
	record->last = carve->last;
	record->remaining = carve->count - 1;
	carve->recorded = true;
}

/*
 * Does the bookkeeping for a carve: the horizon, the slice's record and the statistics. Only the
 * first ID counts as issued so far, or all of a block.
 */
void
segid_draw_record(const SegidHandle *handle, SegidCarve *carve)
{
	SegidEntry *entry = handle->entry;

	if (carve->register_writer && !segid_entry_is_local(entry))
		segid_writer_register(handle->source, carve->first);
	if (carve->block && !segid_entry_is_local(entry))
		segid_writer_register_loose(handle->source, carve->first, SEGID_LOOSE_RESERVED);
	if (carve->count > 1 && !carve->block && segid_entry_is_tag(entry) &&
		!segid_buffer_is_lease(&entry->buffer) && !segid_entry_is_local(entry))
		record_slice(entry, carve);
	entry->consumed += carve->count;
	entry->issued += carve->block ? carve->count : 1;
	segid_entry_touch(entry);
}

static SegidCarveStatus
carve_tag(SegidBuffer *buffer, const SegidShape *shape, const SegidTerms *terms, SegidCarve *carve)
{
	if (segid_kind_of(shape)->uses_clock)
		return segid_lease_carve(buffer, shape, terms, carve);
	return segid_buffer_carve(buffer, &terms->limits, carve);
}

/* Whether it is time to claim more. */
static bool
runs_low(const SegidEntry *entry, const SegidLimits *limits)
{
	const SegidBuffer *buffer = &entry->buffer;

	if (segid_buffer_is_lease(buffer))
		return segid_lease_runs_low(buffer, &entry->tag.shape, limits);

	/* The range of a striped tag is used up "stride" times as fast as it issues IDs. */
	return buffer->next.last == 0 && buffer->current.last < limits->max_value &&
		   segid_step_wants_next(&entry->step, buffer->current.last - buffer->current.after,
								 buffer->current.last - buffer->cursor, segid_prefetch_at,
								 (double) entry->tag.slowest_claim * (double) buffer->stride);
}

/*
 * Carves from a tag's entry, and asks for the next segment when it is time. It never waits. On
 * SEGID_EMPTY, "waiter" tells whether a claim is pending or was refused; the caller waits for the
 * answer and calls again.
 */
SegidCarveStatus
segid_draw(const SegidHandle *handle, const SegidTerms *terms, SegidCarve *carve,
		   SegidWaiter *waiter)
{
	SegidEntry *entry = handle->entry;
	SegidCarveStatus status = SEGID_STALE;
	bool prefetch = false;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	if (segid_handle_is_current(handle))
		status = carve_tag(&entry->buffer, &entry->tag.shape, terms, carve);
	if (status == SEGID_CARVED)
	{
		segid_draw_record(handle, carve);
		prefetch = runs_low(entry, &terms->limits) && !segid_entry_is_local(entry) &&
				   segid_request_prefetch(entry, terms);
	}
	else if (status == SEGID_EMPTY)
		segid_request_await_claim(entry, terms, carve->block ? carve->count : 1, waiter);
	LWLockRelease(&entry->lock);

	/* This takes the root's lock, which must not be held together with an entry's. */
	if (prefetch)
		segid_request_deliver(entry, false);
	return status;
}

/*
 * Finds out what a draw would return, without changing anything, by carving from a copy of the
 * buffer. If the buffer is empty, or "entry" is null, the copy first gets what a claim above "mark"
 * would bring.
 */
SegidCarveStatus
segid_draw_try(SegidEntry *entry, const SegidShape *shape, const SegidTerms *terms, int64 mark,
			   SegidCarve *carve)
{
	SegidBuffer copy = {.stride = segid_kind_of(shape)->uses_clock ? 0 : shape->nodes};
	SegidCarveStatus status;

	if (entry != NULL)
	{
		LWLockAcquire(&entry->lock, LW_SHARED);
		if (segid_entry_is_tag(entry) && memcmp(&entry->tag.shape, shape, sizeof(SegidShape)) == 0)
			copy = entry->buffer;
		LWLockRelease(&entry->lock);
	}
	status = carve_tag(&copy, shape, terms, carve);
	if (status != SEGID_EMPTY)
		return status;
	mark = segid_buffer_is_primed(&copy) ? copy.highest : Max(mark, terms->operation.floor);
	segid_buffer_install(&copy, (SegidRange){mark, Max(mark, terms->limits.max_value)});
	return carve_tag(&copy, shape, terms, carve);
}

/* Counts what was drawn from a slice and, unless the backend keeps it, gives back the rest. */
void
segid_draw_settle(const SegidHandle *handle, const SegidRemainder *remainder)
{
	SegidEntry *entry = handle->entry;
	dsa_pointer *link;
	dsa_pointer ended = InvalidDsaPointer;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	if (entry->incarnation == handle->incarnation)
	{
		entry->issued += remainder->drawn;
		if (remainder->unused > 0 && !remainder->keep)
		{
			if (segid_handle_is_current(handle) &&
				segid_buffer_give_back(&entry->buffer, remainder->used, remainder->last))
				entry->consumed -= remainder->unused;
			else
				entry->buffer.wasted += remainder->unused;
		}
	}

	link = find_slice_record(entry);
	if (DsaPointerIsValid(*link))
	{
		SegidSliceRecord *record = segid_at(*link);

		record->remaining = remainder->unused;
		if (!remainder->keep)
		{
			ended = *link;
			*link = record->next;
		}
	}
	LWLockRelease(&entry->lock);
	segid_free(ended, sizeof(SegidSliceRecord));
}

/* Adds IDs that were issued without the entry to its statistics. */
void
segid_draw_count(const SegidHandle *handle, int64 issued)
{
	segid_draw_settle(handle, &(SegidRemainder){.drawn = issued});
}

/*
 * Works out a tag's horizon: the ID up to which the snapshot sees every row that will ever commit.
 *
 * If the tag has no buffer, this needs its mark, which the caller must have read before the call.
 * It returns false if the mark is needed and "mark" is null. The entry's lock keeps IDs from being
 * issued or given back while the writers are read.
 */
bool
segid_draw_horizon(const SegidName *name, const int64 *mark, const SegidPoll *poll,
				   SegidHorizon *horizon)
{
	SegidEntry *entry = segid_entry_lock(name);
	const SegidClaimState *state = entry != NULL ? segid_claim_state(entry) : NULL;
	bool primed = entry != NULL && segid_buffer_is_primed(&entry->buffer);

	*horizon = (SegidHorizon){0};
	if (entry != NULL)
		horizon->last_issued = primed ? entry->buffer.cursor : entry->buffer.highest;

	/*
	 * Ignore the mark while a claim is pending. The claim may have raised it already, and the IDs
	 * below it are then still to be issued.
	 */
	if (!primed && mark != NULL &&
		(state == NULL || !state->mailboxes[SEGID_CLAIM_MAILBOX].pending))
		horizon->last_issued = Max(horizon->last_issued, *mark);
	horizon->value = horizon->last_issued;
	if (primed || mark != NULL)
		segid_writers_limit_horizon(poll, horizon);
	if (entry != NULL)
		LWLockRelease(&entry->lock);
	return primed || mark != NULL;
}
