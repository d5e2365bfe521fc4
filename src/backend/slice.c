/*
 * slice.c
 *		The IDs that one backend holds, and when it lets go of them.
 *
 * A slice starts at one ID and doubles while a command keeps drawing. It ends with the command or
 * the transaction, so the next command's IDs come from the shared cursor and are in order.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "utils/memutils.h"

#include "backend/errors.h"
#include "backend/slice.h"
#include "backend/supply.h"
#include "shmem/activity.h"

/* At this size a carve costs a draw about a thousandth of its time. */
#define MAX_SLICE 8192

static dlist_head open_slices = DLIST_STATIC_INIT(open_slices); /* drawn from in this command */
static dlist_head kept_slices = DLIST_STATIC_INIT(kept_slices); /* cache => 'backend', between commands */

static bool command_end_registered = false;
static bool exit_registered = false;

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

/* Counts what was drawn and, unless "keep", gives back the rest. */
static void
settle(SegidSlice *slice, bool keep)
{
	SegidEntry *entry = slice->source.entry;
	int64 drawn;
	int64 unused;

	slice->stop = 0;
	if (entry == NULL)
		return;
	drawn = ids_between(slice, slice->counted, slice->last);
	unused = keep ? 0 : ids_between(slice, slice->last, slice->limit);
	slice->counted = slice->last;
	if (!keep)
		slice->limit = slice->last;
	if (drawn == 0 && unused == 0)
		return;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	if (entry->incarnation == slice->source.incarnation)
	{
		entry->stats.issued += drawn;
		if (unused > 0)
			segid_buffer_give_back(entry, slice->source.generation, slice->last, slice->last + unused * slice->stride, unused);
	}
	LWLockRelease(&entry->lock);
}

static void
note(SegidSlice *slice)
{
	segid_activity_note_slice(&slice->source, slice->first, slice->limit, ids_between(slice, slice->last, slice->limit));
	slice->noted = true;
}

static void
close_slice(SegidSlice *slice)
{
	SegidHandle source = slice->source;
	bool noted = slice->noted;

	settle(slice, false);
	slice->source.entry = NULL;
	slice->noted = false;
	slice->size = 0;
	move_to(slice, NULL);
	if (noted)
		segid_activity_forget_slice(&source);
}

/* Ends the slices of this command, or puts aside those that outlast it. */
void
segid_slices_end(void)
{
	while (!dlist_is_empty(&open_slices))
	{
		SegidSlice *slice = dlist_head_element(SegidSlice, link, &open_slices);

		if (!slice->kept)
		{
			close_slice(slice);
			continue;
		}
		settle(slice, true);
		move_to(slice, &kept_slices);
		if (slice->noted)
			note(slice);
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

static void
backend_exits(int code, Datum arg)
{
	segid_slices_end();
	while (!dlist_is_empty(&kept_slices))
		close_slice(dlist_head_element(SegidSlice, link, &kept_slices));
}

/* Lets draws skip the checks until the command ends. */
static void
open_slice(SegidSlice *slice)
{
	static MemoryContextCallback command_end = {.func = command_ended};

	move_to(slice, &open_slices);
	if (!command_end_registered && MessageContext != NULL)
	{
		MemoryContextRegisterResetCallback(MessageContext, &command_end);
		command_end_registered = true;
	}
	slice->user = GetUserId();
	slice->stop = slice->limit;
}

static void
refill(SegidTag *tag)
{
	SegidSlice *slice = &tag->slice;
	const SegidDefinition *definition = &tag->definition;
	SegidCarve carve = {.count = 1, .previous = slice->last};

	/* A slice that was cut short shows no demand, and may have been an earlier tag's of this name. */
	if (definition->cache != SEGID_CACHE_NONE && slice->source.entry != NULL && segid_handle_is_current(&slice->source))
		carve.count = Max(slice->size, 1);
	settle(slice, false);
	segid_supply(tag, &carve);
	if (slice->source.entry != tag->handle.entry)
		close_slice(slice);

	slice->source = tag->handle;
	slice->revision = tag->revision;
	slice->stride = definition->shape.nodes;
	slice->first = slice->last = slice->counted = carve.first;
	slice->limit = carve.last;
	slice->size = Min(2 * carve.count, MAX_SLICE);
	slice->kept = definition->cache == SEGID_CACHE_BACKEND && !tag->is_private;
	open_slice(slice);

	if (slice->kept && !exit_registered)
	{
		before_shmem_exit(backend_exits, (Datum) 0);
		exit_registered = true;
	}
	if ((carve.count > 1 || slice->noted) && !tag->is_private && !segid_kind_of(&definition->shape)->uses_clock)
		note(slice);
}

/* A draw with every check. */
int64
segid_slice_draw(SegidTag *tag)
{
	SegidSlice *slice = &tag->slice;

	segid_check_writable("segid_next()");
	slice->stop = 0;
	segid_tag_refresh(tag);
	segid_tag_check_draw(tag);

	if (slice->last < slice->limit && slice->source.entry == tag->handle.entry &&
		slice->source.generation == tag->handle.generation && slice->revision == tag->revision)
	{
		open_slice(slice);
		return segid_slice_step(slice);
	}
	refill(tag);
	return slice->last;
}

/* Returns the first ID of a block. */
int64
segid_slice_reserve(SegidTag *tag, int64 count)
{
	SegidCarve carve = {.count = count, .block = true};

	segid_check_writable("segid_reserve()");
	segid_tag_refresh(tag);
	segid_tag_check_user(tag);
	segid_check_contiguous(tag);
	segid_tag_check_draw(tag);

	/* So that this connection's later IDs are above the block. */
	close_slice(&tag->slice);
	segid_supply(tag, &carve);
	return carve.first;
}
