/*
 * obstacle_errors.c
 *		The error message for each obstacle, that is, each reason why a tag cannot issue IDs.
 *
 * store/obstacle.h lists the obstacles, and store/obstacle.c and tag_status.c decide which of them
 * apply. This file only has the wording.
 */
#include "postgres.h"

#include "backend/obstacle_errors.h"
#include "store/nodes.h"
#include "store/tables.h"

typedef struct ObstacleError
{
	int code;			/* the SQLSTATE */
	const char *state;	/* the rest of the message, after the tag's name */
	const char *detail; /* may be NULL */
	const char *hint;
} ObstacleError;

/*
 * The errors whose only variable part is the tag's name. segid_report_obstacle builds the others.
 */
static const ObstacleError obstacle_errors[SEGID_OBSTACLE_COUNT] = {
	[SEGID_NO_MARK] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"has no mark",
			"It is in segid.tags but not in segid.marks, as after an unfinished restore.",
			"Restore segid.marks, or call segid_resume with a past above every ID ever issued.",
		},
	[SEGID_FROZEN] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"is frozen",
			"It was stopped with segid_freeze, and another server may have taken it over.",
			"If no other server issues it, call segid_resume with the tag and nothing_lost => true.",
		},
	[SEGID_LEAP_TOO_NARROW] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"is held after a restore, since its range is too small to leap",
			"IDs may have been issued that its mark does not show, and its max_value, or the type, default or CHECK of one of its columns, leaves no room to go above them all.",
			"Call segid_resume with the tag and a past above every ID ever issued. If only a column is in the way, you can widen that instead, and the tag goes on by itself.",
		},
	[SEGID_LEAP_PARTITIONED] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"is held after a restore, since a table is partitioned by ranges of its IDs",
			"IDs may have been issued that its mark does not show, and a leap above them all would go past the partitions.",
			"Call segid_resume with the tag and a past above every ID ever issued.",
		},
	[SEGID_LEAP_CLOCK_BEHIND] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"is held after a restore, since the clock is behind",
			"The clock tells how far it must leap, and shows a time before the tag's last claim or before this release was made.",
			"Correct the server's clock, and the tag goes on by itself. If the clock is right, call segid_resume with the tag and a past above every ID ever issued.",
		},
	[SEGID_HELD] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"is held after a restore",
			"Its mark comes from another cluster, database or timeline, and segid.hold_after is set.",
			"Run SELECT * FROM segid_resume(), which releases the tags that an intact fence covers, and says what the others need. Or run SELECT * FROM segid_leap().",
		},
	[SEGID_FENCE_UNSET] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"is held after a restore without its fence",
			"Its mark comes from a database that had a fence, and segid.fence_directory is not set here, names another folder, or is inside the data directory.",
			"On a copy, such as for staging, run SELECT * FROM segid_leap(), which needs no fence. If this database replaces the original, set segid.fence_directory to that folder, and run SELECT * FROM segid_resume().",
		},
	[SEGID_WRONG_SHAPE] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"has issued IDs in another mode or layout",
			"Other servers could issue the same IDs after the change.",
			"Create it as segid.marks.shape describes, or use a new tag that starts above every server's mark.",
		},
	[SEGID_UPSTREAM_BEHIND] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"is held because its authority is behind this server",
			"The authority offered IDs at or below this server's mark, as it would after a restore from an old backup, or if its marks are replicated here.",
			"On the authority, call segid_resume with a past above every shard's mark. Then make the same call here.",
		},
	[SEGID_SUBSCRIBED] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"cannot issue IDs on a subscriber",
			"Its mark is replicated here from a publisher, which may issue the same IDs.",
			"To move the tag here, run segid_freeze on the publisher, let the subscription catch up, run segid_resume(nothing_lost => true) here, and drop the subscription.",
		},
	[SEGID_ROWS_SUBSCRIBED] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"cannot issue IDs while a table that it fills is subscribed",
			"The publisher of those rows may issue the same IDs.",
			"Draw on the publisher. If that has stopped for good, drop the subscription. To write on both servers, give each a tag with a range or a stripe of its own.",
		},
	[SEGID_OTHER_GROUP] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"was not set up for this Citus node",
			"Another node could issue the same IDs.",
			"Run SELECT * FROM segid_distribute() on the coordinator.",
		},
	[SEGID_STANDBY] =
		{
			ERRCODE_READ_ONLY_SQL_TRANSACTION,
			"cannot issue IDs on a standby",
			NULL,
			"Connect to the primary.",
		},
	[SEGID_UNGUARDED] =
		{
			ERRCODE_INSUFFICIENT_PRIVILEGE,
			"cannot be used by the statement that wrote its row in segid.tags",
			"The right to connect as its owner has not been checked yet.",
			"Use it in a later statement.",
		},
	[SEGID_SHAPE_UNCOMMITTED] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"cannot be used in the transaction that changed its mode",
			NULL,
			"Commit first.",
		},
	[SEGID_UPSTREAM_UNCOMMITTED] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"cannot draw from its upstream in the transaction that created it",
			NULL,
			"Commit first.",
		},
	[SEGID_FENCE_LOST] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"has no intact fence",
			"Its fence file is missing, damaged or older than its mark.",
			"Mend segid.fence_directory, or call segid_resume with a past above every ID ever issued.",
		},
	[SEGID_UPSTREAM_EXHAUSTED] =
		{
			ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED,
			"has reached its maximum value on its authority",
			"The authority has too few IDs left to give.",
			"Raise max_value there with segid_alter.",
		},
	[SEGID_UPSTREAM_IS_SELF] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"is its own upstream",
			"Its foreign server leads back to this database.",
			"Point the foreign server at the authority. On the authority itself, create the tag without an upstream.",
		},
	[SEGID_NO_FREE_NODE] =
		{
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"got no node number from its authority",
			"Every number that fits the tag's node_bits is taken.",
			"On the authority, delete the rows of retired servers from segid.nodes.",
		},
};

/*
 * Raises the error for a tag that needs a node number below "nodes", which segid.node does not
 * give.
 */
static void
report_no_node_number(const char *tag, int nodes)
{
	if (segid_node == SEGID_NO_NODE)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("tag \"%s\" needs a node number, and segid.node gives none", tag),
				errhint("Set segid.node to a number from 0 to %d that no other server has, or to \"hostname\" if the host's name ends in one.",
						nodes - 1));
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("segid.node is %d, and tag \"%s\" allows 0 to %d", segid_node, tag, nodes - 1),
			errhint("Give this server a number in that range that no other server has."));
}

/* Raises the error for a node number that this database may also have given to another server. */
static void
report_shared_node_number(const char *tag, const SegidShape *shape, int node)
{
	const char *rival = segid_nodes_find_conflict(tag, shape, node);

	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("tag \"%s\" could have the same node number here as on \"%s\"",
				   tag, rival != NULL ? rival : "?"),
			errdetail("That server got its number from this database."),
			segid_kind_of(shape)->has_upstream ? errhint("Give all servers one authority. Once none uses a number from here, empty segid.nodes.")
											   : errhint("Set segid.node to what segid_register_node returns for a name of this server's own."));
}

/*
 * Raises an obstacle's error. It must not be called for SEGID_EXHAUSTED, SEGID_CLOCK_BEHIND,
 * SEGID_AT_LINE or SEGID_CLAIMS_FAILING, whose errors need more facts and are in errors.c.
 */
void
segid_report_obstacle(const char *tag, const SegidDefinition *definition, SegidObstacle obstacle)
{
	const ObstacleError *why = &obstacle_errors[obstacle];

	if (obstacle == SEGID_NO_NODE_NUMBER)
		report_no_node_number(tag, segid_shape_node_count(&definition->shape));
	if (obstacle == SEGID_NODE_SHARED)
		report_shared_node_number(tag, &definition->shape, definition->node);
	if (obstacle == SEGID_NO_UPSTREAM)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("server \"%s\", the upstream of tag \"%s\", does not exist",
					   NameStr(definition->upstream), tag),
				errhint("Create it with CREATE SERVER, and a user mapping for the tag's owner."));
	if (obstacle == SEGID_NO_OWNER)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("role \"%s\", the owner of tag \"%s\", does not exist",
					   segid_role_name(&definition->owner), tag),
				errhint("Give the tag an owner with a user mapping, with segid_alter."));

	Assert(why->state != NULL);
	ereport(ERROR,
			errcode(why->code),
			errmsg("tag \"%s\" %s", tag, why->state),
			why->detail != NULL ? errdetail("%s", why->detail) : 0,
			errhint("%s", why->hint));
}

/* Returns an obstacle's error as sentences, for a function that reports on many tags. */
char *
segid_describe_obstacle(SegidObstacle obstacle)
{
	const ObstacleError *why = &obstacle_errors[obstacle];

	Assert(why->detail != NULL);
	return psprintf("%s %s", why->detail, why->hint);
}

/* Raises the error for the first obstacle in a set. Does nothing if the set is empty. */
void
segid_check_obstacles(const char *tag, const SegidDefinition *definition, SegidObstacles found)
{
	if (found != 0)
		segid_report_obstacle(tag, definition, segid_first_obstacle(found));
}
