/*
 * shape.h
 *		The kinds of tag, and how a tag shares its ID space between servers.
 */
#ifndef SEGID_SHAPE_H
#define SEGID_SHAPE_H

#include "algo/snowflake.h"
#include "base/clock.h"
#include "base/settings.h"

#define SEGID_SHAPE_SIZE 128

/*
 * A snowflake tag's mark is kept this far ahead of the clock, which is called its lease. That is
 * also the longest wait after a restart.
 */
#define SEGID_LEASE_MS 3000

/*
 * The kinds of tag, which shape.c describes. Switches on this type have no default, so that the
 * compiler points out each one that lacks a new kind.
 */
typedef enum SegidKind
{
	SEGID_PLAIN,
	SEGID_STRIPED,
	SEGID_UPSTREAM,
	SEGID_SNOWFLAKE,
	SEGID_UPSTREAM_SNOWFLAKE
} SegidKind;

typedef struct SegidKindInfo
{
	const char *mode;  /* as stored in segid.tags */
	const char *label; /* as shown to users */
	bool uses_clock;   /* its IDs carry the time, and come from a lease instead of segments */
	bool has_upstream; /* its segments, or its node number, come from an authority */
	bool contiguous;   /* it can give a block of IDs with no gap */
} SegidKindInfo;

extern const SegidKindInfo segid_kinds[];

/*
 * How a tag shares its ID space between servers. IDs that were claimed in one shape must not be
 * issued in another. The struct has no padding, and unused fields are zero, so shapes compare with
 * memcmp.
 */
typedef struct SegidShape
{
	SegidLayout layout; /* all zeroes unless a snowflake tag */
	int32 nodes;		/* above 1 for a striped tag */
	SegidKind kind;
} SegidShape;

static inline const SegidKindInfo *
segid_kind_of(const SegidShape *shape)
{
	return &segid_kinds[shape->kind];
}

/* Milliseconds since a snowflake tag's epoch. */
static inline int64
segid_shape_clock(const SegidShape *shape)
{
	return segid_unix_ms(GetCurrentTimestamp()) - shape->layout.epoch_ms;
}

extern SegidKind segid_kind_for(bool snowflake, int nodes, bool upstream);
extern int segid_shape_node_count(const SegidShape *shape);
extern void segid_shape_name(const SegidShape *shape, char *name);
extern bool segid_shape_has_one_writer(const SegidShape *shape);
extern bool segid_shape_is_multi_writer(const char *name);
extern bool segid_shape_may_follow(const char *old_name, int64 max_id, const SegidShape *shape);

#endif /* SEGID_SHAPE_H */
