/*
 * nodes.c
 *		Rows of segid.nodes: the node numbers that this database has given out.
 *
 * A snowflake ID contains the number of the node that made it, so two servers must not use the same
 * number for one tag. A database that gives out these numbers, with segid_register_node, is called
 * an authority. It has a row for each server's name, whose "holders" column is a JSON object with a
 * key for each tag that the server has asked about.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "store/mark.h"
#include "store/nodes.h"
#include "store/replication.h"

enum NodesColumn
{
	NODES_NAME = 1,
	NODES_NODE,
	NODES_HOLDERS
};

/* Whether the server of a row has asked for its number for this tag. */
static bool
registered_for_tag(Relation rel, HeapTuple row, const char *tag)
{
	Datum holders = segid_table_column(rel, row, NODES_HOLDERS);

	return DatumGetBool(DirectFunctionCall2(jsonb_exists, holders, CStringGetTextDatum(tag)));
}

/*
 * Returns the name of a server that got its node number for this snowflake tag here, and could
 * repeat this database's IDs, or null if there is none. Normally that is a server with the number
 * "node". If the tag here has an upstream, any such server counts, since the two authorities both
 * give out numbers from 0.
 *
 * segid_register_node makes the same check, for a server that registers after the tag was set up
 * here.
 */
char *
segid_nodes_find_conflict(const char *tag, const SegidShape *shape, int node)
{
	Relation rel;
	SegidMark mark;
	char *rival = NULL;
	ListCell *cell;

	if (shape->layout.node_bits == 0)
		return NULL;

	/*
	 * With an upstream, the rows may be mere copies of the authority's. They are if the table is
	 * subscribed to, or if this database already has its own number, since it gives out none after
	 * that.
	 */
	if (segid_kind_of(shape)->has_upstream &&
		(segid_table_subscribed(SEGID_NODES) ||
		 (segid_mark_read(tag, &mark) && mark.node != SEGID_NO_NODE)))
		return NULL;

	rel = segid_table_open(SEGID_NODES);
	foreach (cell, segid_table_rows(rel, NULL))
	{
		HeapTuple row = lfirst(cell);
		bool may_collide = segid_kind_of(shape)->has_upstream ||
						   DatumGetInt32(segid_table_column(rel, row, NODES_NODE)) == node;

		if (rival == NULL && may_collide && registered_for_tag(rel, row, tag))
			rival = TextDatumGetCString(segid_table_column(rel, row, NODES_NAME));
	}
	segid_table_close(rel);
	return rival;
}
