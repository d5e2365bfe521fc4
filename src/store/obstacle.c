/*
 * obstacle.c
 *		Why a tag cannot issue IDs: the reasons that lie in the catalog and the settings.
 *
 * Draws, the worker and the views all ask here. backend/tag_status.c adds the reasons that lie in memory.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "port/pg_bitutils.h"

#include "store/fence.h"
#include "store/nodes.h"
#include "store/obstacle.h"
#include "store/replication.h"

const SegidObstacleInfo segid_obstacles[] = {
	[SEGID_NO_MARK] = {"no_mark", "no mark"},
	[SEGID_FROZEN] = {"frozen", "frozen"},
	[SEGID_UPSTREAM_BEHIND] = {"upstream_behind", "held"},
	[SEGID_WRONG_SHAPE] = {"wrong_shape", "failing"},
	[SEGID_HELD] = {"held", "held"},
	[SEGID_FENCE_UNSET] = {"fence_unset", "held"},
	[SEGID_STANDBY] = {"standby", "standby"},
	[SEGID_SUBSCRIBED] = {"subscribed", "subscribed"},
	[SEGID_OTHER_GROUP] = {"other_group", "no node"},
	[SEGID_NO_NODE_NUMBER] = {"no_node", "no node"},
	[SEGID_NODE_SHARED] = {"node_shared", "no node"},
	[SEGID_NO_UPSTREAM] = {"missing_upstream", "failing"},
	[SEGID_NO_OWNER] = {"missing_owner", "failing"},
	[SEGID_UNGUARDED] = {"unguarded", "failing"},
	[SEGID_SHAPE_UNCOMMITTED] = {"shape_uncommitted", "failing"},
	[SEGID_UPSTREAM_UNCOMMITTED] = {"upstream_uncommitted", "failing"},
	[SEGID_EXHAUSTED] = {"exhausted", "exhausted"},
	[SEGID_CLOCK_BEHIND] = {"clock_behind", "clock behind"},
	[SEGID_FENCE_LOST] = {"fence_lost", "failing"},
	[SEGID_UPSTREAM_EXHAUSTED] = {"upstream_exhausted", "failing"},
	[SEGID_UPSTREAM_IS_SELF] = {"upstream_is_self", "failing"},
	[SEGID_NO_FREE_NODE] = {"no_free_node", "failing"},
	[SEGID_CLAIMS_FAILING] = {"claims_failing", "failing"},
};

StaticAssertDecl(lengthof(segid_obstacles) == SEGID_OBSTACLE_COUNT, "an obstacle has no code");

SegidObstacle
segid_first_obstacle(SegidObstacles obstacles)
{
	return obstacles == 0 ? SEGID_NO_OBSTACLE : pg_rightmost_one_pos32(obstacles);
}

/*
 * How far a mark has moved since its last claim, if that may have lost claims. A new timeline with an
 * intact fence has lost none that matter. A restore is always reported, since it may be a copy that
 * was made to run beside the original.
 */
SegidLineageChange
segid_mark_lineage_change(const SegidMark *mark)
{
	SegidLineageChange change = segid_lineage_change(&mark->lineage);

	return change == SEGID_LINEAGE_RECOVERY && segid_fence_covers(mark) ? SEGID_LINEAGE_SAME
																		: change;
}

/* Why a mark that has moved must wait for segid_resume, if it must. */
SegidObstacles
segid_mark_holds(const SegidMark *mark)
{
	SegidLineageChange doubt = segid_mark_lineage_change(mark);

	/* A dump does not carry the setting, and a restore is just what the fence is for. */
	return segid_obstacle_if(segid_holds_after(doubt), SEGID_HELD) |
		   segid_obstacle_if(doubt != SEGID_LINEAGE_SAME && segid_fence_is_absent(mark),
							 SEGID_FENCE_UNSET);
}

/* Why a mark may not be claimed from. It is null if the tag has none. */
SegidObstacles
segid_mark_obstacles(const SegidMark *mark, const SegidShape *shape)
{
	if (mark == NULL)
		return segid_obstacle_if(true, SEGID_NO_MARK);

	/* A mark that another server keeps writing has always moved, so that is no reason to hold it. */
	if (segid_shape_has_one_writer(shape) && segid_mark_is_received(mark))
		return segid_obstacle_if(mark->frozen, SEGID_FROZEN) |
			   segid_obstacle_if(true, SEGID_SUBSCRIBED);
	return segid_obstacle_if(mark->frozen, SEGID_FROZEN) |
		   segid_obstacle_if(mark->upstream_behind, SEGID_UPSTREAM_BEHIND) |
		   segid_obstacle_if(!segid_shape_may_follow(mark->shape, mark->max_id, shape),
							 SEGID_WRONG_SHAPE) |
		   segid_mark_holds(mark);
}

/* Whether a Citus node has a tag that came with a copy of another node, or is from before it joined or left. */
static bool
is_of_other_group(const SegidDefinition *definition)
{
	int group = segid_citus_group();

	if (definition->group != SEGID_NO_GROUP)
		return definition->group != group;
	return group > 0 && segid_shape_has_one_writer(&definition->shape) && definition->start == 1;
}

/* Why this server may not issue a tag's IDs. It changes only with segid_invalidation_count, or by a promotion. */
SegidObstacles
segid_setup_obstacles(const char *tag, const SegidDefinition *definition)
{
	const SegidShape *shape = &definition->shape;
	bool upstream = segid_kind_of(shape)->has_upstream;
	int nodes = segid_shape_node_count(shape);

	return segid_obstacle_if(RecoveryInProgress(), SEGID_STANDBY) |
		   segid_obstacle_if(segid_shape_has_one_writer(shape) &&
								 segid_table_subscribed(SEGID_MARKS),
							 SEGID_SUBSCRIBED) |
		   segid_obstacle_if(nodes > 1 &&
								 (definition->node == SEGID_NO_NODE || definition->node >= nodes),
							 SEGID_NO_NODE_NUMBER) |
		   segid_obstacle_if(is_of_other_group(definition), SEGID_OTHER_GROUP) |
		   segid_obstacle_if(segid_nodes_rival(tag, shape, definition->node) != NULL,
							 SEGID_NODE_SHARED) |
		   segid_obstacle_if(upstream && !OidIsValid(segid_definition_server(definition)),
							 SEGID_NO_UPSTREAM) |
		   segid_obstacle_if(upstream &&
								 !OidIsValid(get_role_oid(NameStr(definition->owner), true)),
							 SEGID_NO_OWNER);
}
