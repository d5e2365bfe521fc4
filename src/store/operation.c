/*
 * operation.c
 *		What a claim or a command does to a mark and its fence.
 *
 * The mark is the tag's row in segid.marks. The fence is an optional file outside the data
 * directory that holds the same number, so that a restored database cannot go back below it.
 *
 * These functions write the fence file at once, but change the mark only in memory. The caller
 * writes the row, and uses the answer only once that is durable. A failure in between skips some
 * IDs and repeats none.
 */
#include "postgres.h"

#include "store/fence.h"
#include "store/leap.h"
#include "store/operation.h"

/* Raises the fence and then the mark, which from now on belongs to this database and timeline. */
static void
raise_mark(SegidMark *mark, SegidFence *fence, int64 max_id)
{
	mark->max_id = Max(Max(mark->max_id, fence->max_id), max_id);
	segid_fence_raise(fence, mark->max_id);
	mark->fenced = segid_fence_is_set(fence);
	mark->awaits_fence = false;
	segid_mark_settle(mark);
}

/*
 * Keeps the line above "reached", to which something other than a claim is about to raise the mark.
 * "vouched" says that a person or the fence answers for that value.
 */
static void
cover(const SegidOperation *operation, const SegidShape *shape, SegidMark *mark, int64 reached,
	  bool vouched)
{
	SegidSpan span = segid_span_of(shape, operation->max_value);

	if (!segid_shape_has_line(shape))
		return;
	mark->line = segid_mark_line(mark, shape, operation->max_value);
	if (vouched)
		segid_line_vouch(&mark->line, Max(mark->max_id, reached), span, segid_line_now());
	else
		segid_line_cover(&mark->line, Max(mark->max_id, reached), span, segid_line_now());
}

/* Cuts a segment to what the line allows. False if that is nothing, or less than a block. */
static bool
cut_to_line(const SegidOperation *operation, const SegidShape *shape, SegidMark *mark,
			SegidRange *range)
{
	SegidSpan span = segid_span_of(shape, operation->max_value);
	int64 most = range->last - range->after;
	int64 least = Min(Max(operation->block, 1), most);

	cover(operation, shape, mark, range->after, false);
	if (most == 0)
		return true;
	range->last = range->after +
				  segid_line_claim(&mark->line, range->after, least, most, span, segid_line_now());
	return range->last > range->after;
}

/*
 * Chooses the next segment of IDs, or a snowflake tag's next lease of time. It lies above the mark,
 * the fence and every ID that the tag's shared buffer has held.
 */
static SegidRange
choose_range(const SegidOperation *operation, const SegidShape *shape, const SegidMark *mark,
			 const SegidFence *fence)
{
	int64 base = Max(Max(mark->max_id, fence->max_id), operation->floor);
	SegidRange range = {base, base};

	if (segid_kind_of(shape)->uses_clock)
	{
		/*
		 * A lease that is still in use is extended from its own end, even if the mark is higher.
		 * Only other nodes' replicated leases can have raised the mark, and their IDs have other
		 * node numbers. Any other write to the mark would have ended this lease.
		 */
		if (operation->renewal && fence->max_id <= operation->floor)
			range.after = operation->floor;
		range.last = Max(base, operation->amount);
	}
	else if (base < operation->max_value)
		range.last = base + Min(operation->amount, operation->max_value - base);
	return range;
}

/* Notes in the answer the restore or failover that a mark has been through, for the log. */
static void
note_event(const SegidMark *mark, SegidAnswer *answer)
{
	answer->change = segid_mark_event(mark);
	answer->fence_covered = segid_mark_lineage_change(mark) != answer->change;
}

/*
 * Takes the range for a claim that nothing is in the way of, after a leap if one is due. A leap is
 * kept even if the line then has too few IDs, since they build up only from that moment.
 */
static void
take_range(const SegidOperation *operation, const SegidShape *shape, const SegidOffer *offer,
		   SegidFence *fence, SegidMark *mark, SegidAnswer *answer)
{
	note_event(mark, answer);
	answer->leapt = segid_leap_is_due(mark, shape);
	if (answer->leapt)
		segid_leap_mark(mark, shape, operation->max_value);
	else if (answer->change != SEGID_LINEAGE_SAME && !answer->fence_covered)
	{
		mark->restored = Max(mark->restored, answer->change);
		mark->leapt = false;
	}

	answer->range =
		shape->kind == SEGID_UPSTREAM ? offer->range : choose_range(operation, shape, mark, fence);
	if (!segid_shape_has_line(shape))
		mark->line = (SegidLine){SEGID_NO_BASE};
	else if (!cut_to_line(operation, shape, mark, &answer->range))
		answer->obstacle = SEGID_AT_LINE;

	if (segid_shape_has_one_writer(shape))
		mark->node_name[0] = mark->origin[0] = '\0';
	segid_shape_name(shape, mark->shape);
	raise_mark(mark, fence, answer->range.last);
	if (shape->kind == SEGID_UPSTREAM_SNOWFLAKE)
	{
		answer->node = mark->node = offer->node;
		strlcpy(mark->node_name, offer->node_name, sizeof(mark->node_name));
	}
}

/*
 * Claims a range. For an upstream tag, it records the range that the authority (the server that
 * hands out this tag's segments) has offered. Returns whether the mark must be written.
 */
static bool
claim(const SegidOperation *operation, const SegidShape *shape, const SegidOffer *offer,
	  SegidMark *mark, SegidAnswer *answer)
{
	bool segment_offered = shape->kind == SEGID_UPSTREAM;
	SegidFence fence;

	answer->obstacle =
		segid_first_obstacle(segid_mark_obstacles(mark, shape, operation->max_value));
	if (answer->obstacle != SEGID_NO_OBSTACLE)
		return false;

	segid_fence_lock(&fence, mark->tag, mark->fenced);

	/*
	 * An offer below what this server had before it asked means that the authority has gone back.
	 * The fence counts only if it is above the mark. Otherwise it may have been raised together
	 * with the mark while the authority was being asked, which is the next case.
	 */
	if (segment_offered &&
		offer->range.after <
			Max(Max(offer->mark_before, fence.max_id > mark->max_id ? fence.max_id : 0),
				operation->floor))
	{
		/*
		 * Stop the tag until someone resumes it. Asking again would soon give IDs above this
		 * server's mark, but other servers may have issued those already.
		 */
		mark->upstream_behind = true;
		answer->obstacle = SEGID_UPSTREAM_BEHIND;
	}
	else if (segment_offered && offer->range.after < mark->max_id)
	{
		/*
		 * Either another server's later segment was replicated here, which is harmless, or rows
		 * were restored. The claim is tried again, and the next offer shows which it was.
		 */
		ereport(ERROR,
				errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the mark was raised while the authority was being asked"));
	}
	else
		take_range(operation, shape, offer, &fence, mark, answer);
	segid_fence_unlock(&fence);
	return true;
}

/* Lets a command make the leap that the next claim would have made, if the tag is free to. */
static void
leap_first(const SegidOperation *operation, const SegidShape *shape, SegidMark *mark,
		   SegidAnswer *answer)
{
	SegidLineageChange change = segid_mark_event(mark);

	answer->leapt = segid_leap_or_stop(mark, shape, operation->max_value);
	if (answer->leapt)
		answer->change = change;
}

/*
 * Raises the mark, and vouches for nothing. So the mark keeps its lineage, and a fence that is lost
 * or has missed claims is left alone: written now, it would seem to cover them.
 */
static void
advance(const SegidOperation *operation, const SegidShape *shape, SegidMark *mark,
		SegidAnswer *answer)
{
	int64 past = Max(operation->floor, operation->amount);
	SegidFence fence;

	leap_first(operation, shape, mark, answer);
	if (segid_fence_was_lost(mark) ||
		(segid_mark_event(mark) != SEGID_LINEAGE_SAME && !segid_fence_covers(mark)))
	{
		cover(operation, shape, mark, past, false);
		mark->max_id = Max(mark->max_id, past);
		return;
	}
	segid_fence_lock(&fence, mark->tag, false);
	cover(operation, shape, mark, Max(fence.max_id, past), false);
	mark->max_id = Max(Max(mark->max_id, fence.max_id), past);
	segid_fence_raise(&fence, mark->max_id);
	mark->fenced = segid_fence_is_set(&fence);
	mark->awaits_fence = false;
	segid_fence_unlock(&fence);
}

/* Raises the mark and whatever fence is set now, and takes the mark as sound from here on. */
static void
start_afresh(const SegidOperation *operation, const SegidShape *shape, SegidMark *mark)
{
	int64 past = Max(operation->floor, operation->amount);
	SegidFence fence;

	segid_fence_lock(&fence, mark->tag, false);
	cover(operation, shape, mark, Max(fence.max_id, past), true);
	raise_mark(mark, &fence, past);
	segid_fence_unlock(&fence);
}

static void
clear_report(SegidMark *mark)
{
	mark->restored = SEGID_LINEAGE_SAME;
	mark->leapt = false;
}

/*
 * Raises the mark, and lets a tag that was held after a restore issue again. The caller or the
 * fence has vouched that no ID above the new mark was issued.
 */
static void
vouch(const SegidOperation *operation, const SegidShape *shape, SegidMark *mark)
{
	start_afresh(operation, shape, mark);
	clear_report(mark);
	mark->upstream_behind = false;
}

/*
 * Leaps because an administrator has asked, which ends a hold and lets go of a lost fence. A tag
 * with no line has nowhere to leap to, and is only set free. Returns what is in the way, if
 * anything.
 */
static SegidObstacle
leap(const SegidOperation *operation, const SegidShape *shape, SegidMark *mark, SegidAnswer *answer)
{
	SegidObstacle obstacle = segid_asked_leap_obstacle(mark, shape, operation->max_value);

	if (obstacle != SEGID_NO_OBSTACLE)
		return obstacle;
	answer->change = segid_mark_event(mark);
	answer->leapt = segid_shape_has_line(shape);
	if (answer->leapt)
		segid_leap_mark(mark, shape, operation->max_value);
	else
		mark->restored = Max(mark->restored, answer->change);
	start_afresh(operation, shape, mark);
	return SEGID_NO_OBSTACLE;
}

/*
 * Clears the report of a restore, if the tag has leapt, or goes on by its clock or its authority.
 */
static void
acknowledge(const SegidShape *shape, SegidMark *mark)
{
	if (!segid_shape_has_line(shape) && segid_mark_hold_reasons(mark) == 0)
		segid_mark_settle(mark);
	if (segid_mark_lineage_change(mark) == SEGID_LINEAGE_SAME &&
		(mark->leapt || !segid_shape_has_line(shape)))
		clear_report(mark);
}

/*
 * Stops a tag so that another server can take it over. That server gets the mark but not the fence
 * file, and will be told that nothing was lost. So the mark first leaps if it is due to, and is
 * raised to the fence.
 */
static void
freeze(const SegidOperation *operation, const SegidShape *shape, SegidMark *mark,
	   SegidAnswer *answer)
{
	SegidFence fence;

	leap_first(operation, shape, mark, answer);
	segid_fence_lock(&fence, mark->tag, mark->fenced);
	cover(operation, shape, mark, Max(fence.max_id, operation->floor), false);
	mark->max_id = Max(Max(mark->max_id, fence.max_id), operation->floor);
	segid_fence_unlock(&fence);
	mark->frozen = true;
}

/*
 * Applies an operation to a mark that the caller has locked, and returns whether the mark must be
 * written. "offer" is needed only for the claim of an upstream tag.
 */
bool
segid_operation_apply(const SegidOperation *operation, const SegidShape *shape,
					  const SegidOffer *offer, SegidMark *mark, SegidAnswer *answer)
{
	*answer = (SegidAnswer){.obstacle = SEGID_NO_OBSTACLE, .node = SEGID_NO_NODE};
	switch (operation->action)
	{
		case SEGID_CLAIM:
			return claim(operation, shape, offer, mark, answer);
		case SEGID_ADVANCE:
			advance(operation, shape, mark, answer);
			break;
		case SEGID_VOUCH:
			/* Before the update to 1.2 every advance comes here, even one to below the mark. */
			if (operation->amount < mark->max_id)
				leap_first(operation, shape, mark, answer);
			vouch(operation, shape, mark);
			break;
		case SEGID_RESUME:
			if (segid_fence_covers(mark))
				vouch(operation, shape, mark);
			else
				answer->obstacle = SEGID_FENCE_LOST;
			break;
		case SEGID_LEAP:
			answer->obstacle = leap(operation, shape, mark, answer);
			break;
		case SEGID_ACKNOWLEDGE:
			acknowledge(shape, mark);
			break;
		case SEGID_FREEZE:
			freeze(operation, shape, mark, answer);
			break;
		case SEGID_NOTE_RESERVE:
			mark->reserved = true;
			break;
		case SEGID_THAW:
			mark->frozen = false;
			break;
	}
	answer->range = (SegidRange){mark->max_id, mark->max_id};
	return answer->obstacle == SEGID_NO_OBSTACLE;
}
