/*
 * buffer.c
 *		The double buffer.
 *
 * The cursor only moves up, except to take back the tail of the very last slice. Ranges are in ID
 * space; a striped tag takes every "nodes"th ID of them.
 */
#include "postgres.h"

#include "shmem/buffer.h"

/* How many IDs of a range belong to a node. */
int64
segid_stripe_count(SegidRange range, int nodes, int node)
{
	if (range.last <= range.after)
		return 0;
	if (nodes == 1)
		return range.last - range.after;
	return (range.last / nodes + (range.last % nodes >= node)) - (range.after / nodes + (range.after % nodes >= node));
}

static void
waste(SegidEntry *entry, int64 after, int64 last)
{
	/* What a snowflake tag leaves unused is time, not IDs. */
	if (last > after && !segid_kind_of(&entry->shape)->uses_clock)
		entry->stats.wasted += (last - after) / entry->shape.nodes;
}

static bool
promote_next(SegidEntry *entry)
{
	SegidBuffer *buffer = &entry->buffer;

	if (buffer->next.last == 0)
		return false;
	waste(entry, buffer->cursor, buffer->current.last);
	buffer->current = buffer->next;
	buffer->cursor = buffer->current.after;
	buffer->next = (SegidRange){0, 0};
	return true;
}

void
segid_buffer_empty(SegidEntry *entry)
{
	SegidBuffer *buffer = &entry->buffer;

	waste(entry, buffer->cursor, buffer->current.last);
	waste(entry, buffer->next.after, buffer->next.last);
	*buffer = (SegidBuffer){.highest = buffer->highest};
}

/* Nothing at or below "past" is carved or installed from now on. */
void
segid_buffer_skip(SegidEntry *entry, int64 past)
{
	SegidBuffer *buffer = &entry->buffer;

	buffer->highest = Max(buffer->highest, past);
	if (buffer->current.last <= past)
		(void) promote_next(entry);
	if (buffer->current.last <= past)
		segid_buffer_empty(entry);
	else if (buffer->cursor < past)
	{
		waste(entry, buffer->cursor, past);
		buffer->cursor = past;
		buffer->cursor_issued = false;
	}
}

/* Publishes a durable claim. An empty range tells that the mark has reached max_value. */
void
segid_buffer_install(SegidEntry *entry, SegidRange range)
{
	SegidBuffer *buffer = &entry->buffer;
	SegidRange *top = buffer->next.last > 0 ? &buffer->next : &buffer->current;
	bool snowflake = segid_kind_of(&entry->shape)->uses_clock;

	/* An advance may have overtaken the claim. */
	if (range.last < buffer->highest)
		return;
	range.after = Max(range.after, buffer->highest);
	buffer->highest = range.last;

	if (segid_buffer_is_primed(entry) && range.after == top->last && (snowflake || top == &buffer->next))
		top->last = range.last;
	else if (segid_buffer_is_primed(entry) && !snowflake)
	{
		waste(entry, buffer->next.after, buffer->next.last);
		buffer->next = range;
	}
	else
	{
		buffer->current = range;
		buffer->cursor = range.after;
		buffer->cursor_issued = false;
	}
}

/* Takes up to carve->count IDs from the current segment, if it has any. */
static bool
take_some(SegidBuffer *buffer, const SegidDefinition *definition, int node, SegidCarve *carve)
{
	int nodes = definition->shape.nodes;
	SegidRange left = {buffer->cursor, Min(buffer->current.last, definition->max_value)};
	int64 available = segid_stripe_count(left, nodes, node);

	if (available == 0 || (carve->block && available < carve->count))
		return false;
	carve->count = Min(carve->count, available);
	carve->first = left.after + 1;
	if (nodes > 1)
		carve->first += (node - carve->first % nodes + nodes) % nodes;
	carve->last = carve->first + (carve->count - 1) * nodes;
	buffer->cursor = carve->last;
	return true;
}

/* Makes the next segment available to a block, keeping the rest of the current one if it adjoins. */
static SegidCarveStatus
widen_for_block(SegidEntry *entry, const SegidDefinition *definition, int64 count)
{
	SegidBuffer *buffer = &entry->buffer;
	bool has_next = buffer->next.last > 0;
	bool adjoins = buffer->next.after == buffer->current.last;

	if (definition->max_value - (has_next && !adjoins ? buffer->next.after : buffer->cursor) < count)
		return SEGID_EXHAUSTED;
	if (!has_next)
	{
		/* Asked for only now that it is known to fit, so a block that is too large costs nothing. */
		buffer->wanted = Max(buffer->wanted, count);
		return SEGID_EMPTY;
	}
	if (adjoins)
	{
		buffer->current = (SegidRange){buffer->cursor, buffer->next.last};
		buffer->next = (SegidRange){0, 0};
	}
	else
		(void) promote_next(entry);
	return SEGID_CARVED;
}

static bool
running_low(const SegidEntry *entry, const SegidDefinition *definition)
{
	const SegidBuffer *buffer = &entry->buffer;

	/* In ID space, a striped tag uses its segment up "nodes" times as fast. */
	return buffer->next.last == 0 && buffer->current.last < definition->max_value &&
		   segid_step_wants_next(&entry->step, buffer->current.last - buffer->current.after, buffer->current.last - buffer->cursor,
								 segid_prefetch_at, (double) entry->stats.slowest_claim * definition->shape.nodes);
}

SegidCarveStatus
segid_buffer_carve(SegidEntry *entry, const SegidDefinition *definition, int node, SegidCarve *carve)
{
	SegidBuffer *buffer = &entry->buffer;

	/* Someone may have claimed under an older definition while this one was being created. */
	if (segid_buffer_is_primed(entry) && buffer->cursor < definition->start - 1)
		segid_buffer_skip(entry, definition->start - 1);
	if (!segid_buffer_is_primed(entry))
		return SEGID_EMPTY;

	while (!take_some(buffer, definition, node, carve))
	{
		if (carve->block)
		{
			SegidCarveStatus status = widen_for_block(entry, definition, carve->count);

			if (status != SEGID_CARVED)
				return status;
		}
		else if (buffer->current.last >= definition->max_value)
			return SEGID_EXHAUSTED;
		else if (!promote_next(entry))
			return SEGID_EMPTY;
	}

	Assert(carve->first > buffer->current.after && carve->last <= buffer->highest);
	if (carve->block)
		buffer->wanted = 0;
	carve->running_low = running_low(entry, definition);
	return SEGID_CARVED;
}

/* Ends a slice that reached to "last", and left the "count" IDs after "used". */
void
segid_buffer_give_back(SegidEntry *entry, uint64 generation, int64 used, int64 last, int64 count)
{
	SegidBuffer *buffer = &entry->buffer;

	/* Every carve issues its first ID, so an unmoved cursor means that nobody has a later one. */
	if (pg_atomic_read_u64(&entry->generation) == generation && buffer->cursor == last && used >= buffer->current.after)
	{
		buffer->cursor = used;
		entry->stats.consumed -= count;
	}
	else
		entry->stats.wasted += count;
}
