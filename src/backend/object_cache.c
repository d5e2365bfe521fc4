/*
 * object_cache.c
 *		What this backend knows of each counter and prefix.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/inval.h"

#include "backend/object_cache.h"

#define INITIAL_OBJECTS 8

static SegidCached *
add(SegidObjectCache *cache, const char *name)
{
	SegidCached *cached = hash_search(cache->table, name, HASH_ENTER, NULL);

	memset(cached, 0, cache->size);
	strlcpy(cached->name, name, sizeof(cached->name));
	cached->kind = cache->kind;
	return cached;
}

/* Up to date with what is committed, also inside an open transaction. Null if it does not exist. */
SegidCached *
segid_cached_find(SegidObjectCache *cache, const char *name)
{
	SegidCached *cached;
	SegidObject object;
	uint64 count;

	if (cache->table == NULL)
		cache->table = hash_create("segid objects", INITIAL_OBJECTS,
								   &(HASHCTL){.keysize = SEGID_TAG_SIZE, .entrysize = cache->size},
								   HASH_ELEM | HASH_STRINGS);
	AcceptInvalidationMessages();
	count = segid_invalidation_count;
	cached = hash_search(cache->table, name, HASH_FIND, NULL);
	if (cached != NULL && cached->loaded_at_count == count)
		return cached;

	/* Names that do not exist must not pile up. */
	if (cached == NULL && !(segid_object_find(name, &object) && object.kind == cache->kind))
		return NULL;
	if (cached == NULL)
		cached = add(cache, name);
	cached->loaded_at_count = 0;
	cached->allowed = InvalidOid;
	if (!cache->load(cached))
		return NULL;
	cached->loaded_at_count = count;
	return cached;
}

/* The same, or an error. */
SegidCached *
segid_cached_get(SegidObjectCache *cache, const char *name)
{
	SegidCached *cached = segid_cached_find(cache, name);

	if (cached == NULL)
		segid_object_report_missing(name, cache->kind);
	return cached;
}

void
segid_cached_check_user(SegidCached *cached)
{
	if (cached->allowed != GetUserId())
		segid_object_check_user(cached->name, cached->kind, &cached->owner);
	cached->allowed = GetUserId();
}
