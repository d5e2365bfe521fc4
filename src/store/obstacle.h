/*
 * obstacle.h
 *		Why a tag cannot issue IDs.
 */
#ifndef SEGID_OBSTACLE_H
#define SEGID_OBSTACLE_H

#include "store/definition.h"
#include "store/mark.h"

/* Of several, the first is the one that is reported. */
typedef enum SegidObstacle
{
	SEGID_NO_OBSTACLE,

	/* In the mark. */
	SEGID_NO_MARK,
	SEGID_FROZEN,
	SEGID_UPSTREAM_BEHIND,
	SEGID_WRONG_SHAPE,
	SEGID_HELD,
	SEGID_FENCE_UNSET,

	/* In how this server is set up. */
	SEGID_STANDBY,
	SEGID_SUBSCRIBED,
	SEGID_OTHER_GROUP,
	SEGID_NO_NODE_NUMBER,
	SEGID_NODE_SHARED,
	SEGID_NO_UPSTREAM,
	SEGID_NO_OWNER,

	/* In what the open transaction has done. */
	SEGID_UNGUARDED,
	SEGID_SHAPE_UNCOMMITTED,
	SEGID_UPSTREAM_UNCOMMITTED,

	/* In the buffer. */
	SEGID_EXHAUSTED,
	SEGID_CLOCK_BEHIND,

	/* These stop claims. The IDs in the buffer still come. */
	SEGID_FENCE_LOST,
	SEGID_UPSTREAM_EXHAUSTED,
	SEGID_UPSTREAM_IS_SELF,
	SEGID_NO_FREE_NODE,
	SEGID_CLAIMS_FAILING,

	SEGID_OBSTACLE_COUNT
} SegidObstacle;

/* A set of them. */
typedef uint32 SegidObstacles;

typedef struct SegidObstacleInfo
{
	const char *code;  /* as SQL sees it */
	const char *state; /* in segid.status */
} SegidObstacleInfo;

extern const SegidObstacleInfo segid_obstacles[];

static inline SegidObstacles
segid_obstacle_if(bool applies, SegidObstacle obstacle)
{
	return applies ? 1U << obstacle : 0;
}

extern SegidObstacle segid_first_obstacle(SegidObstacles obstacles);
extern SegidLineageChange segid_mark_lineage_change(const SegidMark *mark);
extern SegidObstacles segid_mark_holds(const SegidMark *mark);
extern SegidObstacles segid_mark_obstacles(const SegidMark *mark, const SegidShape *shape);
extern SegidObstacles segid_setup_obstacles(const char *tag, const SegidDefinition *definition);

#endif /* SEGID_OBSTACLE_H */
