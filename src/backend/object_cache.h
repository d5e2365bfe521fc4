/*
 * object_cache.h
 *		A backend's cache of the definitions of counters and prefixes.
 */
#ifndef SEGID_OBJECT_CACHE_H
#define SEGID_OBJECT_CACHE_H

#include "store/object.h"

/*
 * The fields that every cached object has. Each kind embeds this as the first member of its own
 * struct. It is never freed, so callers may keep a pointer to it.
 */
typedef struct SegidCachedObject
{
	char name[SEGID_TAG_SIZE];
	SegidObjectKind kind;

	/* The later fields are valid only while this equals segid_invalidation_count. */
	uint64 loaded_at_count;
	SegidRole owner;
	Oid allowed; /* the last user who passed the permission check */
} SegidCachedObject;

/* The cache for one kind of object. The file that owns the kind declares it as a static. */
typedef struct SegidObjectCache
{
	SegidObjectKind kind;
	size_t size; /* of the kind's own struct, which starts out zeroed */

	/* Fills in the owner and the kind's own fields. Returns false if there is no such object. */
	bool (*load)(SegidCachedObject *cached);
	struct HTAB *table; /* created at first use */
} SegidObjectCache;

extern SegidCachedObject *segid_cached_find(SegidObjectCache *cache, const char *name);
extern SegidCachedObject *segid_cached_get(SegidObjectCache *cache, const char *name);
extern void segid_cached_check_user(SegidCachedObject *cached);

#endif /* SEGID_OBJECT_CACHE_H */
