/*
 * object_cache.h
 *		What this backend knows of each counter and prefix.
 */
#ifndef SEGID_OBJECT_CACHE_H
#define SEGID_OBJECT_CACHE_H

#include "store/object.h"

/* The start of what is kept for one. It is never freed. */
typedef struct SegidCached
{
	char name[SEGID_TAG_SIZE];
	SegidObjectKind kind;
	uint64 loaded_at_count; /* the rest is valid while this is segid_invalidation_count */
	NameData owner;
	Oid allowed; /* the last user who was found to have the right to use it */
} SegidCached;

/* Declared static, once for each kind. */
typedef struct SegidObjectCache
{
	SegidObjectKind kind;
	size_t size;					   /* of a structure that starts with a SegidCached, and is zeroed at first */
	bool (*load)(SegidCached *cached); /* sets the owner and the kind's own fields; false if it does not exist */
	struct HTAB *table;
} SegidObjectCache;

extern SegidCached *segid_cached_find(SegidObjectCache *cache, const char *name);
extern SegidCached *segid_cached_get(SegidObjectCache *cache, const char *name);
extern void segid_cached_check_user(SegidCached *cached);

#endif /* SEGID_OBJECT_CACHE_H */
