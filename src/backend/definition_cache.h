/*
 * definition_cache.h
 *		Reading a tag's definition and grants through the copies in shared memory.
 */
#ifndef SEGID_DEFINITION_CACHE_H
#define SEGID_DEFINITION_CACHE_H

#include "store/definition.h"

extern void segid_cached_definition(const char *tag, SegidDefinition *definition);
extern bool segid_cached_grant(const char *tag, Oid user);

#endif /* SEGID_DEFINITION_CACHE_H */
