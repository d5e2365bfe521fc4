/*
 * table_links.h
 *		Which tables a command has made the partitions or inheritance children of others.
 */
#ifndef SEGID_TABLE_LINKS_H
#define SEGID_TABLE_LINKS_H

#include "nodes/nodes.h"

/* Gets the two tables. The command has locked both. */
typedef void (*SegidLinkVisitor)(Oid parent, Oid child);

extern void segid_visit_links(const Node *command, SegidLinkVisitor visit);

#endif /* SEGID_TABLE_LINKS_H */
