/*
 * buffer.c
 *		The double buffer: the IDs that have been claimed and not yet taken.
 *
 * A segment is the range of IDs that one claim brought. The buffer has the current segment and,
 * once it has been claimed ahead of need, the next. The cursor is the last ID taken from the
 * current one. It only moves up, except to take back the unused tail of the very last slice.
 *
 * A striped tag, or a sequence with an increment, uses only every "stride"th number of a range.
 * Nothing here takes a lock, or knows where the ranges come from.
 */
#include "postgres.h"

#include "shmem/buffer.h"

/* Counts the numbers in a range whose remainder is "residue" when divided by "stride". */
int64
segid_stripe_count(SegidRange range, int64 stride, int64 residue)
{
	if (range.last <= range.after)
		return 0;
	if (stride == 1)
		return range.last - range.after;
	return (range.last / stride + (range.last % stride >= residue)) -
		   (range.after / stride + (range.after % stride >= residue));
}

/* Counts the IDs above "after", up to "last", as lost. */
static void
waste(SegidBuffer *buffer, int64 after, int64 last)
{
	/* The unused part of a snowflake tag's lease is only time that passed, so it is not counted. */
	if (last > after && !segid_buffer_is_lease(buffer))
		buffer->wasted += (last - after) / buffer->stride;
}

/* Makes the next segment the current one. False if there is none. */
static bool
promote_next(SegidBuffer *buffer)
{
	if (buffer->next.last == 0)
		return false;
	waste(buffer, buffer->cursor, buffer->current.last);
	buffer->current = buffer->next;
	buffer->cursor = buffer->current.after;
	buffer->next = (SegidRange){0, 0};
	return true;
}

/* Drops both segments. "highest" stays, so that the next claim starts above them. */
void
segid_buffer_empty(SegidBuffer *buffer)
{
	waste(buffer, buffer->cursor, buffer->current.last);
	waste(buffer, buffer->next.after, buffer->next.last);
	*buffer = (SegidBuffer){
		.highest = buffer->highest,
		.stride = buffer->stride,
		.wasted = buffer->wasted,
	};
}

/* Makes sure that no ID at or below "past" is carved or installed from now on. */
void
segid_buffer_skip(SegidBuffer *buffer, int64 past)
{
	buffer->highest = Max(buffer->highest, past);
	if (buffer->current.last <= past)
		(void) promote_next(buffer);
	if (buffer->current.last <= past)
		segid_buffer_empty(buffer);
	else if (buffer->cursor < past)
	{
		waste(buffer, buffer->cursor, past);
		buffer->cursor = past;
		buffer->cursor_issued = false;
	}
}

/*
 * Adds the range of a claim that is now durable. An empty range is installed too: it lets a carve
 * see that the mark has reached max_value.
 */
void
segid_buffer_install(SegidBuffer *buffer, SegidRange range)
{
	SegidRange *top = buffer->next.last > 0 ? &buffer->next : &buffer->current;
	bool lease = segid_buffer_is_lease(buffer);

	/* An advance may have overtaken the claim. */
	if (range.last < buffer->highest)
		return;
	range.after = Max(range.after, buffer->highest);
	buffer->highest = range.last;

	/*
	 * Extend a lease or a next segment that the range adjoins. Otherwise it becomes the next
	 * segment, or the current one if the buffer is empty or is a lease.
	 */
	if (segid_buffer_is_primed(buffer) && range.after == top->last &&
		(lease || top == &buffer->next))
		top->last = range.last;
	else if (segid_buffer_is_primed(buffer) && !lease)
	{
		waste(buffer, buffer->next.after, buffer->next.last);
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
take_some(SegidBuffer *buffer, const SegidLimits *limits, SegidCarve *carve)
{
	int64 stride = buffer->stride;
	SegidRange left = {buffer->cursor, Min(buffer->current.last, limits->max_value)};
	int64 available = segid_stripe_count(left, stride, limits->residue);

	if (available == 0 || (carve->block && available < carve->count))
		return false;
	carve->count = Min(carve->count, available);
	carve->first = left.after + 1;
	if (stride > 1)
	{
		int64 short_by = limits->residue - carve->first % stride;

		carve->first += short_by < 0 ? short_by + stride : short_by;
	}
	carve->last = carve->first + (carve->count - 1) * stride;
	buffer->cursor = carve->last;
	return true;
}

/*
 * Makes room for a block that does not fit in the current segment: moves on to the next one, joined
 * to the rest of the current one if they adjoin. SEGID_CARVED means that the caller should try
 * again.
 */
static SegidCarveStatus
widen_for_block(SegidBuffer *buffer, const SegidLimits *limits, int64 count)
{
	bool has_next = buffer->next.last > 0;
	bool adjoins = buffer->next.after == buffer->current.last;

	if (limits->max_value - (has_next && !adjoins ? buffer->next.after : buffer->cursor) < count)
		return SEGID_AT_LIMIT;
	if (!has_next)
	{
		/* Ask only now, so that a block that would pass max_value never causes a claim. */
		buffer->wanted = (int32) Max(buffer->wanted, count);
		return SEGID_EMPTY;
	}
	if (adjoins)
	{
		buffer->current = (SegidRange){buffer->cursor, buffer->next.last};
		buffer->next = (SegidRange){0, 0};
	}
	else
		(void) promote_next(buffer);
	return SEGID_CARVED;
}

/* Takes up to carve->count IDs, or exactly so many for a block, and moves the cursor past them. */
SegidCarveStatus
segid_buffer_carve(SegidBuffer *buffer, const SegidLimits *limits, SegidCarve *carve)
{
	/* The buffer may have been filled under an older definition, with a lower start. */
	if (segid_buffer_is_primed(buffer) && buffer->cursor < limits->start - 1)
		segid_buffer_skip(buffer, limits->start - 1);
	if (!segid_buffer_is_primed(buffer))
		return SEGID_EMPTY;

	while (!take_some(buffer, limits, carve))
	{
		if (carve->block)
		{
			SegidCarveStatus status = widen_for_block(buffer, limits, carve->count);

			if (status != SEGID_CARVED)
				return status;
		}
		else if (buffer->current.last >= limits->max_value)
			return SEGID_AT_LIMIT;
		else if (!promote_next(buffer))
			return SEGID_EMPTY;
	}

	Assert(carve->first > buffer->current.after && carve->last <= buffer->highest);
	if (carve->block)
		buffer->wanted = 0;
	return SEGID_CARVED;
}

/*
 * Takes back the IDs above "used" of a slice that ended at "last". Returns false if that is no
 * longer possible, and they are lost.
 */
bool
segid_buffer_give_back(SegidBuffer *buffer, int64 used, int64 last)
{
	/*
	 * Every carve issues its first ID at once. So only while the cursor is still at the end of this
	 * slice has nobody issued a later ID, and can these be issued in order.
	 */
	if (buffer->cursor != last || used < buffer->current.after)
		return false;
	buffer->cursor = used;
	return true;
}
