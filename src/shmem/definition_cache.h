/*
 * definition_cache.h
 *		Shared copies of the tag definitions and grants that connections have lately read.
 */
#ifndef SEGID_SHMEM_DEFINITION_CACHE_H
#define SEGID_SHMEM_DEFINITION_CACHE_H

#include "shmem/entry.h"
#include "store/definition.h"

typedef struct SegidCachedRow
{
	SegidName name; /* the row's table, and its tag */
	Oid user;		/* whom a grant was looked up for */
	SegidRowStamp stamp;
	union
	{
		SegidDefinition definition;
		SegidGrant grant;
	};
} SegidCachedRow;

extern bool segid_cached_row_get(SegidCachedRow *cached);
extern void segid_cached_row_put(const SegidCachedRow *cached);

#endif /* SEGID_SHMEM_DEFINITION_CACHE_H */
