/*
 * shape.c
 *		The kinds of tag, the stored name of a shape, and which changes of shape are safe.
 *
 * The names are in segid.marks, and so in dumps: they must never change.
 */
#include "postgres.h"

#include "store/shape.h"

#define PLAIN "segment"
#define SOLE_SNOWFLAKE "snowflake node_bits=0 "

StaticAssertDecl(sizeof(SegidShape) == sizeof(int64) + 4 * sizeof(int32), "SegidShape has padding");

const SegidKindInfo segid_kinds[] = {
	[SEGID_PLAIN] = {.mode = "segment", .label = "segment", .contiguous = true},
	[SEGID_STRIPED] = {.mode = "segment", .label = "striped"},
	[SEGID_UPSTREAM] = {.mode = "segment",
						.label = "upstream",
						.has_upstream = true,
						.contiguous = true},
	[SEGID_SNOWFLAKE] = {.mode = "snowflake", .label = "snowflake", .uses_clock = true},
	[SEGID_UPSTREAM_SNOWFLAKE] = {.mode = "snowflake",
								  .label = "snowflake",
								  .uses_clock = true,
								  .has_upstream = true},
};

/* The kind that a tag's options make. */
SegidKind
segid_kind_for(bool snowflake, int nodes, bool upstream)
{
	if (snowflake)
		return upstream ? SEGID_UPSTREAM_SNOWFLAKE : SEGID_SNOWFLAKE;
	if (upstream)
		return SEGID_UPSTREAM;
	return nodes > 1 ? SEGID_STRIPED : SEGID_PLAIN;
}

/* How many values of segid.node a tag tells apart. It ignores the setting if that is one. */
int
segid_shape_node_count(const SegidShape *shape)
{
	switch (shape->kind)
	{
		case SEGID_STRIPED:
			return shape->nodes;
		case SEGID_SNOWFLAKE:
			return 1 << shape->layout.node_bits;
		case SEGID_PLAIN:
		case SEGID_UPSTREAM:
		case SEGID_UPSTREAM_SNOWFLAKE:
			return 1;
	}
	pg_unreachable();
}

/* Writes the text that segid.marks.shape holds. "name" has room for SEGID_SHAPE_SIZE bytes. */
void
segid_shape_name(const SegidShape *shape, char *name)
{
	const SegidLayout *layout = &shape->layout;

	switch (shape->kind)
	{
		case SEGID_PLAIN:
			strlcpy(name, PLAIN, SEGID_SHAPE_SIZE);
			break;
		case SEGID_STRIPED:
			snprintf(name, SEGID_SHAPE_SIZE, "striped nodes=%d", shape->nodes);
			break;
		case SEGID_UPSTREAM:
			strlcpy(name, "upstream", SEGID_SHAPE_SIZE);
			break;
		case SEGID_SNOWFLAKE:
		case SEGID_UPSTREAM_SNOWFLAKE:
			snprintf(name, SEGID_SHAPE_SIZE,
					 "snowflake node_bits=%d sequence_bits=%d epoch_ms=%lld%s", layout->node_bits,
					 layout->sequence_bits, (long long) layout->epoch_ms,
					 segid_kind_of(shape)->has_upstream ? " upstream" : "");
			break;
	}
}

/* Whether only one server at a time may issue IDs of this shape. */
bool
segid_shape_has_one_writer(const SegidShape *shape)
{
	return segid_shape_node_count(shape) == 1 && !segid_kind_of(shape)->has_upstream;
}

/* The opposite, for a shape that is known only by its stored name. False for an empty name. */
bool
segid_shape_is_multi_writer(const char *name)
{
	return name[0] != '\0' && strcmp(name, PLAIN) != 0 &&
		   strncmp(name, SOLE_SNOWFLAKE, strlen(SOLE_SNOWFLAKE)) != 0;
}

/*
 * Whether a tag that issued up to "max_id" in one shape may go on in another. A mark covers this
 * server only, so the change must keep other servers above it too, and there must be no other
 * server that still issues in the old shape.
 */
bool
segid_shape_may_follow(const char *old_name, int64 max_id, const SegidShape *shape)
{
	char name[SEGID_SHAPE_SIZE];

	segid_shape_name(shape, name);
	if (old_name[0] == '\0' || strcmp(old_name, name) == 0)
		return true;
	if (strcmp(old_name, PLAIN) != 0)
		return false;
	switch (shape->kind)
	{
		case SEGID_SNOWFLAKE:
		case SEGID_UPSTREAM_SNOWFLAKE:
			return segid_shape_clock(shape) > segid_flake_time(&shape->layout, max_id);
		case SEGID_PLAIN:
		case SEGID_UPSTREAM:
			/* An authority that is not above the mark is caught at the first claim. */
			return true;
		case SEGID_STRIPED:
			return false;
	}
	pg_unreachable();
}
