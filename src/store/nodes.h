/*
 * nodes.h
 *		Rows of segid.nodes: the node numbers that this database has given out.
 */
#ifndef SEGID_NODES_H
#define SEGID_NODES_H

#include "store/shape.h"

extern char *segid_nodes_find_conflict(const char *tag, const SegidShape *shape, int node);

#endif /* SEGID_NODES_H */
