/*
 * obstacle.h
 *		Why a tag cannot issue IDs.
 */
#ifndef SEGID_OBSTACLE_H
#define SEGID_OBSTACLE_H

#include "store/definition.h"
#include "store/mark.h"

/* A reason why a tag cannot issue IDs. If several apply, the first in this list is reported. */
typedef enum SegidObstacle
{
	SEGID_NO_OBSTACLE,

	/* These lie in the tag's row in segid.marks. */
	SEGID_NO_MARK,
	SEGID_FROZEN,
	SEGID_UPSTREAM_BEHIND,
	SEGID_WRONG_SHAPE,
	SEGID_LEAP_TOO_NARROW,
	SEGID_LEAP_PARTITIONED,
	SEGID_LEAP_CLOCK_BEHIND,
	SEGID_HELD,
	SEGID_FENCE_UNSET,

	/* These lie in how this server is set up. */
	SEGID_STANDBY,
	SEGID_SUBSCRIBED,
	SEGID_ROWS_SUBSCRIBED,
	SEGID_OTHER_GROUP,
	SEGID_NO_NODE_NUMBER,
	SEGID_NODE_SHARED,
	SEGID_NO_UPSTREAM,
	SEGID_NO_OWNER,

	/* These lie in what the open transaction has done. */
	SEGID_UNGUARDED,
	SEGID_SHAPE_UNCOMMITTED,
	SEGID_UPSTREAM_UNCOMMITTED,

	/* These lie in the tag's buffer: the claimed IDs in shared memory. */
	SEGID_EXHAUSTED,
	SEGID_CLOCK_BEHIND,

	/* These stop only new claims. The IDs that are already in the buffer are still issued. */
	SEGID_FENCE_LOST,
	SEGID_AT_LINE,
	SEGID_UPSTREAM_EXHAUSTED,
	SEGID_UPSTREAM_IS_SELF,
	SEGID_NO_FREE_NODE,
	SEGID_CLAIMS_FAILING,

	SEGID_OBSTACLE_COUNT
} SegidObstacle;

/* A set of obstacles, with one bit for each. */
typedef uint32 SegidObstacles;

typedef struct SegidObstacleInfo
{
	const char *code;  /* as SQL sees it */
	const char *state; /* in segid.status */
} SegidObstacleInfo;

extern const SegidObstacleInfo segid_obstacles[];

/* Returns the set of just this obstacle if it applies, and otherwise the empty set. */
static inline SegidObstacles
segid_obstacle_if(bool applies, SegidObstacle obstacle)
{
	return applies ? 1U << obstacle : 0;
}

extern SegidObstacle segid_first_obstacle(SegidObstacles obstacles);
extern SegidLineageChange segid_mark_lineage_change(const SegidMark *mark);
extern SegidObstacles segid_mark_hold_reasons(const SegidMark *mark);
extern bool segid_mark_needs_leap(const SegidMark *mark);
extern bool segid_leap_is_due(const SegidMark *mark, const SegidShape *shape);
extern SegidObstacle segid_leap_obstacle(const SegidMark *mark, const SegidShape *shape,
										 int64 max_value);
extern SegidObstacle segid_asked_leap_obstacle(const SegidMark *mark, const SegidShape *shape,
											   int64 max_value);
extern SegidObstacles segid_mark_obstacles(const SegidMark *mark, const SegidShape *shape,
										   int64 max_value);
extern SegidObstacles segid_setup_obstacles(const char *tag, const SegidDefinition *definition);

#endif /* SEGID_OBSTACLE_H */
