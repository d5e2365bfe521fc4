/*
 * obstacle.c
 *		Why a tag cannot issue IDs: the reasons that lie in the catalog and the settings.
 *
 * Such a reason is called an obstacle. Draws, the worker and the views all ask here, so that they
 * agree. backend/tag_status.c adds the reasons that lie in memory.
 *
 * A tag's mark, its row in segid.marks, records its lineage: the cluster, database, table and
 * timeline of its last claim. If those differ now, there has been a restore or a failover, and the
 * mark may be below IDs that were issued. The tag then leaps (see leap.c), or is held, which
 * means stopped until an administrator acts.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "port/pg_bitutils.h"

#include "store/fence.h"
#include "store/id_places.h"
#include "store/mark_line.h"
#include "store/nodes.h"
#include "store/obstacle.h"
#include "store/replication.h"

const SegidObstacleInfo segid_obstacles[] = {
	[SEGID_NO_MARK] = {"no_mark", "no mark"},
	[SEGID_FROZEN] = {"frozen", "frozen"},
	[SEGID_UPSTREAM_BEHIND] = {"upstream_behind", "held"},
	[SEGID_WRONG_SHAPE] = {"wrong_shape", "failing"},
	[SEGID_LEAP_TOO_NARROW] = {"leap_too_narrow", "held"},
	[SEGID_LEAP_PARTITIONED] = {"leap_partitioned", "held"},
	[SEGID_LEAP_CLOCK_BEHIND] = {"leap_clock_behind", "held"},
	[SEGID_HELD] = {"held", "held"},
	[SEGID_FENCE_UNSET] = {"fence_unset", "held"},
	[SEGID_STANDBY] = {"standby", "standby"},
	[SEGID_SUBSCRIBED] = {"subscribed", "subscribed"},
	[SEGID_ROWS_SUBSCRIBED] = {"rows_subscribed", "subscribed"},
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
	[SEGID_AT_LINE] = {"at_line", "failing"},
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
	SegidLineageChange change = segid_mark_event(mark);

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

/*
 * Whether a mark may have lost claims, which no fence knows of, in an event that calls for a leap.
 */
bool
segid_mark_needs_leap(const SegidMark *mark)
{
	SegidLineageChange change = segid_mark_event(mark);

	return change != SEGID_LINEAGE_SAME && segid_leaps_after(change) && !segid_fence_covers(mark);
}

/* Whether a tag must leap before it claims. */
bool
segid_leap_is_due(const SegidMark *mark, const SegidShape *shape)
{
	return segid_shape_has_line(shape) && segid_mark_needs_leap(mark);
}

/* Returns why the IDs after a leap could not be issued or stored, or SEGID_NO_OBSTACLE. */
static SegidObstacle
size_obstacle(const char *tag, const SegidLine *line, int64 max_value)
{
	int64 now = segid_line_now();
	SegidIdPlaces places;

	if (!segid_line_has_room(line, max_value, now))
		return SEGID_LEAP_TOO_NARROW;
	places = segid_id_places(tag);
	if (!segid_line_has_room(line, places.narrowest, now))
		return SEGID_LEAP_TOO_NARROW;
	return places.partitioned ? SEGID_LEAP_PARTITIONED : SEGID_NO_OBSTACLE;
}

/* Returns why a tag that has a line could not leap now, or SEGID_NO_OBSTACLE. */
SegidObstacle
segid_leap_obstacle(const SegidMark *mark, const SegidShape *shape, int64 max_value)
{
	SegidLine line = segid_mark_line(mark, shape, max_value);
	SegidObstacle obstacle = size_obstacle(mark->tag, &line, max_value);

	if (obstacle == SEGID_NO_OBSTACLE && !segid_line_trusts_clock(&line, segid_line_now()))
		return SEGID_LEAP_CLOCK_BEHIND;
	return obstacle;
}

/* Returns why segid_leap must leave a tag as it is, or SEGID_NO_OBSTACLE. */
SegidObstacle
segid_asked_leap_obstacle(const SegidMark *mark, const SegidShape *shape, int64 max_value)
{
	if (mark->frozen)
		return SEGID_FROZEN;
	if (mark->upstream_behind)
		return SEGID_UPSTREAM_BEHIND;
	if (segid_tag_defers_to_publisher(mark, shape))
		return SEGID_SUBSCRIBED;
	return segid_shape_has_line(shape) ? segid_leap_obstacle(mark, shape, max_value)
									   : SEGID_NO_OBSTACLE;
}

/*
 * Returns the obstacles of a restored tag. A hold that was asked for comes before a leap. A tag
 * that cannot leap is held too, with the reason beside it.
 */
static SegidObstacles
restore_obstacles(const SegidMark *mark, const SegidShape *shape, int64 max_value)
{
	SegidObstacles held = segid_mark_hold_reasons(mark);
	SegidObstacle reason;

	if (held != 0 || !segid_leap_is_due(mark, shape))
		return held;
	reason = segid_leap_obstacle(mark, shape, max_value);
	if (reason == SEGID_NO_OBSTACLE)
		return 0;
	return segid_obstacle_if(true, reason) | segid_obstacle_if(true, SEGID_HELD);
}

/* Returns the obstacles that lie in a tag's mark. "mark" is null if the tag has none. */
SegidObstacles
segid_mark_obstacles(const SegidMark *mark, const SegidShape *shape, int64 max_value)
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
		   restore_obstacles(mark, shape, max_value);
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
	bool rows_subscribed = !subscribed && segid_fills_subscribed_rows(tag, definition);
	bool no_node = nodes > 1 && (definition->node == SEGID_NO_NODE || definition->node >= nodes);
	bool other_group = is_of_other_group(definition);
	bool node_shared = segid_nodes_find_conflict(tag, shape, definition->node) != NULL;
	bool no_upstream = upstream && !OidIsValid(segid_definition_server(definition));
	bool no_owner = upstream && !OidIsValid(segid_role_oid(&definition->owner));

	return segid_obstacle_if(standby, SEGID_STANDBY) |
		   segid_obstacle_if(subscribed, SEGID_SUBSCRIBED) |
		   segid_obstacle_if(rows_subscribed, SEGID_ROWS_SUBSCRIBED) |
		   segid_obstacle_if(no_node, SEGID_NO_NODE_NUMBER) |
		   segid_obstacle_if(other_group, SEGID_OTHER_GROUP) |
		   segid_obstacle_if(node_shared, SEGID_NODE_SHARED) |
		   segid_obstacle_if(no_upstream, SEGID_NO_UPSTREAM) |
		   segid_obstacle_if(no_owner, SEGID_NO_OWNER);
}
