/*
 * slice.c
 *		The IDs that one backend holds of one source, and when it lets go of them.
 *
 * A slice starts at one ID and doubles while a command keeps drawing. It ends with the command or
 * the transaction, so the next command's IDs come from the shared cursor and are in order.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "tcop/utility.h"
#include "utils/memutils.h"

#include "backend/slice.h"

/* At this size a carve costs a draw about a thousandth of its time. */
#define MAX_SLICE 8192

static dlist_head open_slices = DLIST_STATIC_INIT(open_slices); /* drawn from in this command */
static dlist_head kept_slices = DLIST_STATIC_INIT(kept_slices); /* cache => 'backend', between commands */

static bool command_end_registered = false;
static bool exit_registered = false;
static uint64 discards = 1;
static ProcessUtility_hook_type next_utility_hook = NULL;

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
	SegidRemainder remainder = {.used = slice->last, .last = slice->limit, .keep = keep};
	bool noted = slice->noted;

	segid_slice_suspend(slice);
	if (slice->source.entry == NULL)
		return;
	remainder.drawn = ids_between(slice, slice->counted, slice->last);
	remainder.unused = ids_between(slice, slice->last, slice->limit);
	slice->counted = slice->last;
	if (!keep)
	{
		slice->limit = slice->last;
		slice->noted = false;
	}
	if (remainder.drawn > 0 || (!keep && (remainder.unused > 0 || noted)))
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

/* Ends the slices of this command, or puts aside those that outlast it. */
void
segid_slices_end(void)
{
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

static void
backend_exits(int code, Datum arg)
{
	segid_slices_end();
	while (!dlist_is_empty(&kept_slices))
		segid_slice_close(dlist_head_element(SegidSlice, link, &kept_slices));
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
	slice->discards = discards;
}

/* Holds the horizon back for IDs that do not come from a carve, unless this transaction does already. */
void
segid_slice_hold(SegidSlice *slice, uint64 source, int64 lowest)
{
	if (slice->held_in != segid_writer_round)
		segid_writer_register(source, lowest);
	slice->held_in = segid_writer_round;
}

/* For a caller who has passed the checks: opens the slice again if it has IDs left that are still good. */
bool
segid_slice_resume(SegidSlice *slice, const SegidHandle *handle)
{
	if (!segid_slice_has_more(slice) || slice->source.entry != handle->entry ||
		slice->source.generation != handle->generation)
		return false;
	if (slice->kept)
		segid_slice_hold(slice, handle->source, slice->last + slice->stride);
	open_slice(slice);
	return true;
}

/* Gives up what is left of a slice, and returns what to carve for the next. */
SegidCarve
segid_slice_renew(SegidSlice *slice, bool may_grow)
{
	SegidCarve carve = {.count = 1,
						.hold = slice->held_in != segid_writer_round,
						.previous = slice->last};

	/* A slice that was cut short shows no demand, and may have been an earlier source's of this name. */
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
	slice->noted = carve->noted;

	/* A local entry takes no hold, and a rollback to a savepoint may bring back the shared one. */
	if (handle->source != 0)
		slice->held_in = segid_writer_round;
	open_slice(slice);

	if (kept && !exit_registered)
	{
		before_shmem_exit(backend_exits, (Datum) 0);
		exit_registered = true;
	}
	return slice->last;
}

/* Remembers an ID that came from elsewhere as the last one drawn, and returns it. */
int64
segid_slice_record(SegidSlice *slice, int64 id)
{
	segid_slice_close(slice);
	slice->last = slice->limit = id;
	slice->discards = discards;
	return id;
}

/* The last ID that this client drew. False if it drew none. */
bool
segid_slice_last_drawn(const SegidSlice *slice, int64 *id)
{
	*id = slice->last;
	return slice->discards == discards;
}

/* A pooler sends DISCARD between two clients, and the second must not see the first one's last ID. */
static void
watch_for_discard(PlannedStmt *plan, const char *query, bool read_only_tree,
				  ProcessUtilityContext context, ParamListInfo parameters,
				  QueryEnvironment *environment, DestReceiver *destination,
				  QueryCompletion *completion)
{
	const DiscardStmt *discard =
		IsA(plan->utilityStmt, DiscardStmt) ? (DiscardStmt *) plan->utilityStmt : NULL;
	bool forgets =
		discard != NULL && (discard->target == DISCARD_ALL || discard->target == DISCARD_SEQUENCES);

	(next_utility_hook != NULL ? next_utility_hook
							   : standard_ProcessUtility)(plan, query, read_only_tree, context,
														  parameters, environment, destination,
														  completion);
	if (forgets)
	{
		segid_slices_end();
		discards++;
	}
}

void
segid_slices_init(void)
{
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = watch_for_discard;
}
