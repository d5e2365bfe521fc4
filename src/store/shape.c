/*
 * shape.c
 *		The kinds of tag, the stored name of a shape, and which changes of shape are safe.
 *
 * A shape is how a tag shares its ID space between servers. A plain tag has it all. A striped tag
 * takes every Nth ID. An upstream tag gets its ranges from another server, its authority. A
 * snowflake tag builds each ID from the time, a node number and a count.
 *
 * A tag's mark, its row in segid.marks, records the name of the shape in which IDs were issued. So
 * the names are in dumps, and must never change.
 */
#include "postgres.h"

#include "store/shape.h"

#define PLAIN_NAME "segment"
#define ONE_NODE_SNOWFLAKE_PREFIX "snowflake node_bits=0 "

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

/* Returns the kind of a tag with these options. */
SegidKind
segid_kind_for(bool snowflake, int nodes, bool upstream)
{
	if (snowflake)
		return upstream ? SEGID_UPSTREAM_SNOWFLAKE : SEGID_SNOWFLAKE;
	if (upstream)
		return SEGID_UPSTREAM;
	return nodes > 1 ? SEGID_STRIPED : SEGID_PLAIN;
}

/* Returns how many values of segid.node a tag tells apart, or 1 if it ignores that setting. */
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
			strlcpy(name, PLAIN_NAME, SEGID_SHAPE_SIZE);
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

/*
 * Whether several servers may issue IDs of the shape with this stored name. Returns false for an
 * empty name, which means that no shape has been recorded.
 */
bool
segid_shape_is_multi_writer(const char *name)
{
	return name[0] != '\0' && strcmp(name, PLAIN_NAME) != 0 &&
		   strncmp(name, ONE_NODE_SNOWFLAKE_PREFIX, strlen(ONE_NODE_SNOWFLAKE_PREFIX)) != 0;
}

/*
 * Whether a tag that issued up to "max_id" in the shape "old_name" may go on in "shape". A mark
 * covers this server only. So the old shape must be plain, or other servers might still issue in
 * it, and the new shape must keep every server above "max_id".
 */
bool
segid_shape_may_follow(const char *old_name, int64 max_id, const SegidShape *shape)
{
	char name[SEGID_SHAPE_SIZE];

	segid_shape_name(shape, name);
	if (old_name[0] == '\0' || strcmp(old_name, name) == 0)
		return true;
	if (strcmp(old_name, PLAIN_NAME) != 0)
		return false;
	switch (shape->kind)
	{
		case SEGID_SNOWFLAKE:
		case SEGID_UPSTREAM_SNOWFLAKE:
			/* Every node's IDs are above the mark once the clock has passed it. */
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
