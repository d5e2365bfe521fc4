/*
 * recall.h
 *		Reading a tag's definition and grants through the copies in shared memory.
 */
#ifndef SEGID_RECALL_H
#define SEGID_RECALL_H

#include "store/definition.h"

extern void segid_recall_definition(const char *tag, SegidDefinition *definition);
extern bool segid_recall_grant(const char *tag, Oid user);

#endif /* SEGID_RECALL_H */
