/*
 * operation.c
 *		What a claim, an advance, a freeze or a thaw does to a mark and its fence.
 *
 * The fence is raised at once. The caller writes the mark, and uses the answer only once that is
 * durable; a failure in between leaves a gap.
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

/* The next segment or lease, above the mark, the fence and all that the buffer has had. */
static SegidRange
choose_range(const SegidOperation *operation, const SegidShape *shape, const SegidMark *mark,
			 const SegidFence *fence)
{
	int64 base = Max(Max(mark->max_id, fence->max_id), operation->floor);
	SegidRange range = {base, base};

	if (segid_kind_of(shape)->uses_clock)
	{
		/*
		 * A live lease is extended in place. If the mark is further on, other nodes' leases have
		 * been replicated into it; any other write would have ended the lease.
		 */
		if (operation->renewal && fence->max_id <= operation->floor)
			range.after = operation->floor;
		range.last = Max(base, operation->amount);
	}
	else if (base < operation->max_value)
		range.last = base + Min(operation->amount, operation->max_value - base);
	return range;
}

/* Claims a range, or records the one that an authority offered. Returns whether the mark must be written. */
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

	/* A fence that is no higher than the mark may have been raised with it while the authority was being asked. */
	if (segment_offered &&
		offer->range.after <
			Max(Max(offer->mark_before, fence.max_id > mark->max_id ? fence.max_id : 0),
				operation->floor))
	{
		/* Asking again would soon pass this mark, but not the other shards'. So the tag stays held. */
		mark->upstream_behind = true;
		answer->obstacle = SEGID_UPSTREAM_BEHIND;
	}
	else if (segment_offered && offer->range.after < mark->max_id)
	{
		/* By another shard's later segment, which is harmless, or by a restore. The next offer tells which. */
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
			mark->node_name[0] = '\0';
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

/* Raises the mark, and releases it from any hold: the caller, or the fence, vouches for the value. */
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

/* The next server carries on from this mark, so it must cover all that the fence knows of. */
static void
freeze(const SegidOperation *operation, SegidMark *mark)
{
	SegidFence fence;

	segid_fence_lock(&fence, mark->tag, mark->fenced);
	mark->max_id = Max(Max(mark->max_id, fence.max_id), operation->floor);
	segid_fence_unlock(&fence);
	mark->frozen = true;
}

/* Returns whether the mark must be written. "offer" is needed for an upstream tag's claim only. */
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
