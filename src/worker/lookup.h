/*
 * lookup.h
 *		Looking up host names without blocking.
 */
#ifndef SEGID_LOOKUP_H
#define SEGID_LOOKUP_H

#include "nodes/pg_list.h"

typedef struct SegidLookups SegidLookups;

extern SegidLookups *segid_lookups_start(List *hosts);
extern bool segid_lookups_are_done(const SegidLookups *lookups);
extern List *segid_lookups_result(const SegidLookups *lookups, int position, const char **error);
extern void segid_lookups_free(SegidLookups *lookups);

#endif /* SEGID_LOOKUP_H */
