/*
 * nodes.c
 *		Rows of segid.nodes: the node numbers that this database has given out.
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

/*
 * The name of a server that got its number for a snowflake tag here, and could repeat this database's
 * IDs; null if there is none. With an upstream any could, since two authorities both count from 0.
 * segid_register_node makes the same check when it comes second.
 */
char *
segid_nodes_rival(const char *tag, const SegidShape *shape, int node)
{
	Relation rel;
	SegidMark mark;
	char *rival = NULL;
	ListCell *cell;

	if (shape->layout.node_bits == 0)
		return NULL;

	/* These rows are copies of the authority's: a database that has its number has given none since. */
	if (segid_kind_of(shape)->has_upstream &&
		(segid_table_subscribed(SEGID_NODES) ||
		 (segid_mark_read(tag, &mark) && mark.node != SEGID_NO_NODE)))
		return NULL;

	rel = segid_table_open(SEGID_NODES);
	foreach (cell, segid_table_rows(rel, NULL))
	{
		HeapTuple row = lfirst(cell);

		if (rival == NULL &&
			(segid_kind_of(shape)->has_upstream ||
			 DatumGetInt32(segid_table_column(rel, row, NODES_NODE)) == node) &&
			DatumGetBool(DirectFunctionCall2(jsonb_exists,
											 segid_table_column(rel, row, NODES_HOLDERS),
											 CStringGetTextDatum(tag))))
			rival = TextDatumGetCString(segid_table_column(rel, row, NODES_NAME));
	}
	segid_table_close(rel);
	return rival;
}
