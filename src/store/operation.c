/*
 * operation.c
 *		What a claim, an advance, a freeze or a thaw does to a mark and its fence.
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
#include "store/operation.h"

/* Raises the fence and then the mark, which from now on belongs to this database and timeline. */
static void
raise_mark(SegidMark *mark, SegidFence *fence, int64 max_id)
{
	mark->max_id = Max(Max(mark->max_id, fence->max_id), max_id);
	segid_fence_raise(fence, mark->max_id);
	mark->fenced = segid_fence_is_set(fence);
	mark->awaits_fence = false;
	mark->lineage = segid_lineage_here();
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

	answer->obstacle = segid_first_obstacle(segid_mark_obstacles(mark, shape));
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
		 * Stop the tag until someone advances it. Asking again would soon give IDs above this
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
	{
		answer->range =
			segment_offered ? offer->range : choose_range(operation, shape, mark, &fence);
		answer->change = segid_lineage_change(&mark->lineage);
		answer->fence_covered = segid_mark_lineage_change(mark) != answer->change;
		if (!answer->fence_covered)
			mark->restored = Max(mark->restored, answer->change);
		if (segid_shape_has_one_writer(shape))
			mark->node_name[0] = mark->origin[0] = '\0';
		segid_shape_name(shape, mark->shape);
		if (shape->kind == SEGID_UPSTREAM_SNOWFLAKE)
		{
			answer->node = mark->node = offer->node;
			strlcpy(mark->node_name, offer->node_name, sizeof(mark->node_name));
		}
		raise_mark(mark, &fence, answer->range.last);
	}
	segid_fence_unlock(&fence);
	return true;
}

/*
 * Raises the mark, and lets a tag that was held after a restore issue again. The caller or the
 * fence has vouched that no ID above the new mark was issued.
 */
static void
advance(const SegidOperation *operation, SegidMark *mark)
{
	SegidFence fence;

	segid_fence_lock(&fence, mark->tag, false);
	raise_mark(mark, &fence, Max(operation->floor, operation->amount));
	segid_fence_unlock(&fence);
	mark->restored = SEGID_LINEAGE_SAME;
	mark->upstream_behind = false;
}

/*
 * Stops a tag so that another server can take it over. That server gets the mark but not the fence
 * file, so the mark is first raised to the fence.
 */
static void
freeze(const SegidOperation *operation, SegidMark *mark)
{
	SegidFence fence;

	segid_fence_lock(&fence, mark->tag, mark->fenced);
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
	if (operation->action == SEGID_CLAIM)
		return claim(operation, shape, offer, mark, answer);

	if (operation->action == SEGID_RESUME && !segid_fence_covers(mark))
	{
		answer->obstacle = SEGID_FENCE_LOST;
		return false;
	}
	if (operation->action == SEGID_ADVANCE || operation->action == SEGID_RESUME)
		advance(operation, mark);
	else if (operation->action == SEGID_FREEZE)
		freeze(operation, mark);
	else
		mark->frozen = false;
	answer->range = (SegidRange){mark->max_id, mark->max_id};
	return true;
}
