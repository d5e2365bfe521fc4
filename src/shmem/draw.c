/*
 * draw.c
 *		Taking IDs out of an entry, and giving back what was not used.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/draw.h"
#include "shmem/layout.h"
#include "shmem/lease.h"

/* The link to this backend's note, or the invalid one that ends the list. */
static dsa_pointer *
find_note(SegidEntry *entry)
{
	dsa_pointer *link = &entry->slice_records;

	while (DsaPointerIsValid(*link) && ((SegidSliceRecord *) segid_at(*link))->pid != MyProcPid)
		link = &((SegidSliceRecord *) segid_at(*link))->next;
	return link;
}

/*
 * Records a slice of several IDs. Adoption and segid_sync rely on the notes to know which IDs may
 * still be issued, so with no memory for one, the slice is cut to its first ID.
 */
static void
note_slice(SegidEntry *entry, SegidCarve *carve)
{
	dsa_pointer *link = find_note(entry);
	SegidSliceRecord *note;

	if (!DsaPointerIsValid(*link))
		*link = segid_allocate(sizeof(SegidSliceRecord));
	if (!DsaPointerIsValid(*link))
	{
		(void) segid_buffer_give_back(&entry->buffer, carve->first, carve->last);
		carve->last = carve->first;
		carve->count = 1;
		return;
	}
	note = segid_at(*link);
	*note = (SegidSliceRecord){note->next, MyProcPid, pg_atomic_read_u64(&entry->generation), carve->first, carve->last, carve->count - 1};
	carve->noted = true;
}

/* Does the bookkeeping for a carve. The first ID, or the whole of a block, counts as issued. */
void
segid_draw_record(const SegidHandle *handle, SegidCarve *carve)
{
	SegidEntry *entry = handle->entry;

	if (carve->hold && !segid_entry_is_local(entry))
		segid_writer_register(handle->source, carve->first);
	if (carve->count > 1 && !carve->block && segid_entry_is_tag(entry) &&
		!segid_buffer_is_lease(&entry->buffer) && !segid_entry_is_local(entry))
		note_slice(entry, carve);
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

	/* In ID space, a segment is used up "stride" times as fast. */
	return buffer->next.last == 0 && buffer->current.last < limits->max_value &&
		   segid_step_wants_next(&entry->step, buffer->current.last - buffer->current.after,
								 buffer->current.last - buffer->cursor, segid_prefetch_at,
								 (double) entry->tag.slowest_claim * (double) buffer->stride);
}

/*
 * Carves from a tag's entry, and asks for the next segment when it is time. On SEGID_EMPTY, "waiter"
 * tells how the claim stands, and the caller has it served and comes again.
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

	if (prefetch)
		segid_request_deliver(entry, false);
	return status;
}

/*
 * What a draw would meet, found by carving from a copy of the buffer. If that is empty, or "entry" is
 * null, the copy gets what a claim above "mark" would bring.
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

	link = find_note(entry);
	if (DsaPointerIsValid(*link))
	{
		SegidSliceRecord *note = segid_at(*link);

		note->remaining = remainder->unused;
		if (!remainder->keep)
		{
			ended = *link;
			*link = note->next;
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
 * A tag's horizon. If it has no buffer, that takes its mark, read before this call; false if "mark" is
 * null then. The entry's lock keeps IDs from being issued, or given back, while the holds are read.
 */
bool
segid_draw_horizon(const SegidName *name, const int64 *mark, Snapshot snapshot, bool polling,
				   SegidHorizon *horizon)
{
	SegidEntry *entry = segid_entry_lock(name);
	const SegidClaimState *details = entry != NULL ? segid_claim_state(entry) : NULL;
	bool primed = entry != NULL && segid_buffer_is_primed(&entry->buffer);

	*horizon = (SegidHorizon){0};
	if (entry != NULL)
	{
		entry->polled |= polling;
		horizon->polled = entry->polled;
		horizon->last_issued = primed ? entry->buffer.cursor : entry->buffer.highest;
	}

	/* A claim that is under way may have raised the mark already, and its IDs are still to come. */
	if (!primed && mark != NULL &&
		(details == NULL || !details->mailboxes[SEGID_CLAIM_MAILBOX].pending))
		horizon->last_issued = Max(horizon->last_issued, *mark);
	horizon->value = horizon->last_issued;
	if (primed || mark != NULL)
		segid_writers_limit_horizon(segid_source_of(name), snapshot, horizon);
	if (entry != NULL)
		LWLockRelease(&entry->lock);
	return primed || mark != NULL;
}
