/*
 * slice.c
 *		The IDs that one backend has taken from one source, and when it gives them back.
 *
 * A slice is a run of IDs that the backend has carved from the source's buffer in shared memory,
 * and issues with no lock. The first has one ID, and each further one in the same command is twice
 * as long. A slice ends with the client's command or the transaction, so the next command's IDs
 * come from the shared buffer again, and are above all that were returned before it.
 *
 * A tag with cache => 'backend' gives up that order: its slices are "kept" between commands.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "utils/memutils.h"

#include "backend/slice.h"

/* The longest slice. At this size, carving takes about a thousandth of the time of the draws. */
#define MAX_SLICE 8192

/* The slices that this command has drawn from. */
static dlist_head open_slices = DLIST_STATIC_INIT(open_slices);

/* The slices of tags with a backend cache, between commands. */
static dlist_head kept_slices = DLIST_STATIC_INIT(kept_slices);

static bool command_end_registered = false;
static bool exit_registered = false;
static uint64 discards = 1;
static void (*also_at_command_end)(void) = NULL;

/* Moves a slice to one of the two lists, or off both if "list" is null. */
static void
move_to(SegidSlice *slice, dlist_head *list)
{
	if (slice->list == list)
		return;
	if (slice->list != NULL)
		dlist_delete(&slice->link);
	if (list != NULL)
		dlist_push_head(list, &slice->link);
	slice->list = list;
}

static int64
ids_between(const SegidSlice *slice, int64 after, int64 last)
{
	return slice->stride == 1 ? last - after : (last - after) / slice->stride;
}

/* Reports to the entry how many IDs were drawn and, unless "keep", gives back the rest. */
static void
settle(SegidSlice *slice, bool keep)
{
	SegidRemainder remainder = {.used = slice->last, .last = slice->limit, .keep = keep};
	bool recorded = slice->recorded;

	segid_slice_suspend(slice);
	if (slice->source.entry == NULL)
		return;
	remainder.drawn = ids_between(slice, slice->counted, slice->last);
	remainder.unused = ids_between(slice, slice->last, slice->limit);
	slice->counted = slice->last;
	if (!keep)
	{
		slice->limit = slice->last;
		slice->recorded = false;
	}
	if (remainder.drawn > 0 || (!keep && (remainder.unused > 0 || recorded)))
		segid_draw_settle(&slice->source, &remainder);
}

/* Ends a slice, and gives back what it has left. */
void
segid_slice_close(SegidSlice *slice)
{
	settle(slice, false);
	slice->source.entry = NULL;
	slice->size = 0;
	move_to(slice, NULL);
}

/* Ends the slices of this command. Kept ones are only put aside, for segid_slice_resume. */
void
segid_slices_end(void)
{
	if (also_at_command_end != NULL)
		also_at_command_end();
	while (!dlist_is_empty(&open_slices))
	{
		SegidSlice *slice = dlist_head_element(SegidSlice, link, &open_slices);

		if (slice->kept)
		{
			settle(slice, true);
			move_to(slice, &kept_slices);
		}
		else
			segid_slice_close(slice);
	}
}

/*
 * The server resets MessageContext between any two client messages, before it reports that it is
 * ready. So draws need not look for the end of a command themselves.
 */
static void
command_ended(void *arg)
{
	command_end_registered = false;
	segid_slices_end();
}

/* Closes the kept slices too, or their records would stay in shared memory for ever. */
static void
backend_exits(int code, Datum arg)
{
	segid_slices_end();
	while (!dlist_is_empty(&kept_slices))
		segid_slice_close(dlist_head_element(SegidSlice, link, &kept_slices));
}

static void
watch_for_command_end(void)
{
	static MemoryContextCallback command_end = {.func = command_ended};

	if (!command_end_registered && MessageContext != NULL)
	{
		MemoryContextRegisterResetCallback(MessageContext, &command_end);
		command_end_registered = true;
	}
}

/* Has a function called when this command or transaction ends. There is room for only one. */
void
segid_at_command_end(void (*callback)(void))
{
	also_at_command_end = callback;
	watch_for_command_end();
}

/* Lets the current user draw from a slice on the fast path, until the command ends. */
static void
open_slice(SegidSlice *slice)
{
	move_to(slice, &open_slices);
	watch_for_command_end();
	slice->user = GetUserId();
	slice->stop = slice->limit;
	slice->discards = discards;
}

/*
 * Registers this transaction as a writer of a source, unless it is one already, so that the horizon
 * stays below "lowest". A carve does that itself; this is for IDs that come without one.
 */
static void
register_writer(SegidSlice *slice, uint64 source, int64 lowest)
{
	if (slice->writer_round != segid_writer_round)
		segid_writer_register(source, lowest);
	slice->writer_round = segid_writer_round;
}

/*
 * Opens a slice again if it has IDs left that are still valid, and returns whether it did. The
 * caller has checked that the user may draw.
 */
bool
segid_slice_resume(SegidSlice *slice, const SegidHandle *handle)
{
	if (!segid_slice_has_more(slice) || slice->source.entry != handle->entry ||
		slice->source.generation != handle->generation)
		return false;
	if (slice->kept)
		register_writer(slice, handle->source, slice->last + slice->stride);
	open_slice(slice);
	return true;
}

/* Gives back what is left of a slice, and returns the request for the next carve. */
SegidCarve
segid_slice_renew(SegidSlice *slice, bool may_grow)
{
	SegidCarve carve = {.count = 1,
						.register_writer = slice->writer_round != segid_writer_round,
						.previous = slice->last};

	/*
	 * Grow only if the last slice was used up. If a change of generation cut it short, its size
	 * says nothing about this command's needs, so start again at one ID.
	 */
	if (may_grow && slice->source.entry != NULL && segid_handle_is_current(&slice->source))
		carve.count = Max(slice->size, 1);
	settle(slice, false);
	return carve;
}

/* Makes a slice of what was carved after segid_slice_renew, and returns its first ID. */
int64
segid_slice_fill(SegidSlice *slice, const SegidHandle *handle, const SegidCarve *carve,
				 int64 stride, bool kept)
{
	slice->source = *handle;
	slice->stride = stride;
	slice->last = slice->counted = carve->first;
	slice->limit = carve->last;
	slice->size = Min(2 * carve->count, MAX_SLICE);
	slice->kept = kept;
	slice->recorded = carve->recorded;

	/*
	 * The carve has registered the writer, unless the entry is local (source zero). Do not count
	 * that as registered: a rollback to a savepoint may bring back the shared entry.
	 */
	if (handle->source != 0)
		slice->writer_round = segid_writer_round;
	open_slice(slice);

	if (kept && !exit_registered)
	{
		before_shmem_exit(backend_exits, (Datum) 0);
		exit_registered = true;
	}
	return slice->last;
}

/* The last ID that this client drew. False if it drew none. */
bool
segid_slice_last_drawn(const SegidSlice *slice, int64 *id)
{
	*id = slice->last;
	return slice->discards == discards;
}

/*
 * Makes DISCARD ALL and DISCARD SEQUENCES forget the last ID drawn. A pooler sends DISCARD between
 * two clients, and the second must not see the first one's ID.
 */
void
segid_slices_discard(void)
{
	segid_slices_end();
	discards++;
}
