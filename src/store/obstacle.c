/*
 * obstacle.c
 *		Why a tag cannot issue IDs: the reasons that lie in the catalog and the settings.
 *
 * Such a reason is called an obstacle. Draws, the worker and the views all ask here, so that they
 * agree. backend/tag_status.c adds the reasons that lie in memory.
 *
 * A tag's mark, its row in segid.marks, records its lineage: the cluster, database, table and
 * timeline of its last claim. If those differ now, there has been a restore or a failover, and the
 * mark may be below IDs that were issued. The tag may then be held, which means stopped until
 * someone calls segid_resume.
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

/* Returns the obstacle of a set that is reported, or SEGID_NO_OBSTACLE if the set is empty. */
SegidObstacle
segid_first_obstacle(SegidObstacles obstacles)
{
	return obstacles == 0 ? SEGID_NO_OBSTACLE : pg_rightmost_one_pos32(obstacles);
}

/*
 * Returns the kind of restore or failover that a mark has been through since its last claim, if
 * that may have lost claims. A new timeline does not count if the fence, the copy of the mark
 * outside the database, has recorded them all. A restore always counts, since it may be a copy that
 * was made to run beside the original.
 */
SegidLineageChange
segid_mark_lineage_change(const SegidMark *mark)
{
	SegidLineageChange change = segid_lineage_change(&mark->lineage);

	if (change == SEGID_LINEAGE_RECOVERY && segid_fence_covers(mark))
		return SEGID_LINEAGE_SAME;
	return change;
}

/* Returns the reasons, if any, why a tag is held after a restore or a failover. */
SegidObstacles
segid_mark_hold_reasons(const SegidMark *mark)
{
	SegidLineageChange change = segid_mark_lineage_change(mark);

	/*
	 * A mark that has lost its fence is held whatever segid.hold_after says. A dump does not carry
	 * segid.fence_directory, and a restore is just when the fence is needed.
	 */
	return segid_obstacle_if(segid_holds_after(change), SEGID_HELD) |
		   segid_obstacle_if(change != SEGID_LINEAGE_SAME && segid_fence_is_absent(mark),
							 SEGID_FENCE_UNSET);
}

/* Returns the obstacles that lie in a tag's mark. "mark" is null if the tag has none. */
SegidObstacles
segid_mark_obstacles(const SegidMark *mark, const SegidShape *shape)
{
	if (mark == NULL)
		return segid_obstacle_if(true, SEGID_NO_MARK);

	/*
	 * A mark that arrives by logical replication always has the publisher's lineage. Report the
	 * subscription, rather than a restore that never happened.
	 */
	if (segid_shape_has_one_writer(shape) && segid_mark_is_received(mark))
		return segid_obstacle_if(mark->frozen, SEGID_FROZEN) |
			   segid_obstacle_if(true, SEGID_SUBSCRIBED);
	return segid_obstacle_if(mark->frozen, SEGID_FROZEN) |
		   segid_obstacle_if(mark->upstream_behind, SEGID_UPSTREAM_BEHIND) |
		   segid_obstacle_if(!segid_shape_may_follow(mark->shape, mark->max_id, shape),
							 SEGID_WRONG_SHAPE) |
		   segid_mark_hold_reasons(mark);
}

/*
 * Whether a tag was not set up for this Citus node, and so could repeat another node's IDs. It may
 * have come with a copy of another node, or date from before this one joined or left the cluster.
 * On a worker node, a tag with no recorded group counts if it has one writer and starts at 1, as
 * the coordinator's would.
 */
static bool
is_of_other_group(const SegidDefinition *definition)
{
	int group = segid_citus_group();

	if (definition->group != SEGID_NO_GROUP)
		return definition->group != group;
	return group > 0 && segid_shape_has_one_writer(&definition->shape) && definition->start == 1;
}

/*
 * Returns the obstacles that lie in how this server is set up. The result may be cached until
 * segid_invalidation_count changes or the server is promoted.
 */
SegidObstacles
segid_setup_obstacles(const char *tag, const SegidDefinition *definition)
{
	const SegidShape *shape = &definition->shape;
	bool upstream = segid_kind_of(shape)->has_upstream;
	int nodes = segid_shape_node_count(shape);
	bool standby = RecoveryInProgress();
	bool subscribed = segid_shape_has_one_writer(shape) && segid_table_subscribed(SEGID_MARKS);
	bool no_node = nodes > 1 && (definition->node == SEGID_NO_NODE || definition->node >= nodes);
	bool other_group = is_of_other_group(definition);
	bool node_shared = segid_nodes_find_conflict(tag, shape, definition->node) != NULL;
	bool no_upstream = upstream && !OidIsValid(segid_definition_server(definition));
	bool no_owner = upstream && !OidIsValid(segid_role_oid(&definition->owner));

	return segid_obstacle_if(standby, SEGID_STANDBY) |
		   segid_obstacle_if(subscribed, SEGID_SUBSCRIBED) |
		   segid_obstacle_if(no_node, SEGID_NO_NODE_NUMBER) |
		   segid_obstacle_if(other_group, SEGID_OTHER_GROUP) |
		   segid_obstacle_if(node_shared, SEGID_NODE_SHARED) |
		   segid_obstacle_if(no_upstream, SEGID_NO_UPSTREAM) |
		   segid_obstacle_if(no_owner, SEGID_NO_OWNER);
}
