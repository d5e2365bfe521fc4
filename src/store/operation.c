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

/* Why a mark that has moved must wait for segid_advance, if it must. */
SegidObstacle
segid_mark_hold(const SegidMark *mark)
{
	SegidLineageChange change = segid_lineage_change(&mark->lineage);

	if (segid_lineage_change_holds(change))
		return SEGID_HELD;

	/* A dump does not carry the setting, and a restore is just what the fence is for. */
	if (change != SEGID_LINEAGE_SAME && (mark->fenced || mark->awaits_fence) && segid_fence_directory[0] == '\0')
		return SEGID_FENCE_UNSET;
	return SEGID_NO_OBSTACLE;
}

/* Why a mark may not be claimed from, if it may not. */
SegidObstacle
segid_mark_obstacle(const SegidMark *mark, const SegidShape *shape)
{
	if (mark->frozen)
		return SEGID_FROZEN;
	if (mark->upstream_behind)
		return SEGID_UPSTREAM_BEHIND;
	if (!segid_shape_may_follow(mark->shape, mark->max_id, shape))
		return SEGID_WRONG_SHAPE;
	return segid_mark_hold(mark);
}

static void
raise_mark(SegidMark *mark, SegidFence *fence, int64 max_id)
{
	mark->max_id = Max(Max(mark->max_id, fence->max_id), max_id);
	segid_fence_raise(fence, mark->max_id);
	mark->fenced = segid_fence_is_set(fence);
	mark->awaits_fence = false;
	mark->lineage = segid_lineage_here();
}

static SegidRange
choose_range(const SegidOperation *operation, const SegidShape *shape, const SegidMark *mark, const SegidFence *fence)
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

static bool
claim(const SegidOperation *operation, const SegidShape *shape, const SegidOffer *offer, SegidMark *mark, SegidAnswer *answer)
{
	bool segment_offered = shape->kind == SEGID_UPSTREAM;
	SegidFence fence;

	answer->obstacle = segid_mark_obstacle(mark, shape);
	if (answer->obstacle != SEGID_NO_OBSTACLE)
		return false;

	segid_fence_lock(&fence, mark->tag, mark->fenced);
	if (segment_offered && offer->range.after < Max(Max(offer->mark_before, fence.max_id), operation->floor))
	{
		/* Asking again would soon pass this mark, but not the other shards'. So the refusal lasts. */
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
		answer->range = segment_offered ? offer->range : choose_range(operation, shape, mark, &fence);
		answer->change = segid_lineage_change(&mark->lineage);
		mark->restored = Max(mark->restored, answer->change);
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

/* The caller vouches for the value, so this also ends every doubt about the mark. */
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
segid_operation_apply(const SegidOperation *operation, const SegidShape *shape, const SegidOffer *offer, SegidMark *mark, SegidAnswer *answer)
{
	*answer = (SegidAnswer){.obstacle = SEGID_NO_OBSTACLE, .node = SEGID_NO_NODE};
	if (operation->action == SEGID_CLAIM)
		return claim(operation, shape, offer, mark, answer);

	if (operation->action == SEGID_ADVANCE)
		advance(operation, mark);
	else if (operation->action == SEGID_FREEZE)
		freeze(operation, mark);
	else
		mark->frozen = false;
	answer->range = (SegidRange){mark->max_id, mark->max_id};
	return true;
}
