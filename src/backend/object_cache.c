/*
 * object_cache.c
 *		A backend's cache of the definitions of counters and prefixes.
 *
 * Both kinds of object are looked up by name on every call. Each kind has a hash table of its own,
 * and a function that loads one definition. Nothing is invalidated singly: any change raises
 * segid_invalidation_count, and each object is then loaded again at its next use. Tags have a
 * separate cache, in tag_cache.c.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/inval.h"

#include "backend/object_cache.h"

#define INITIAL_OBJECTS 8

static SegidCachedObject *
add_object(SegidObjectCache *cache, const char *name)
{
	SegidCachedObject *cached = hash_search(cache->table, name, HASH_ENTER, NULL);

	memset(cached, 0, cache->size);
	strlcpy(cached->name, name, sizeof(cached->name));
	cached->kind = cache->kind;
	return cached;
}

/*
 * Returns the named object, or NULL if there is none of this kind. The result reflects the latest
 * committed definition, even in the middle of a transaction.
 */
SegidCachedObject *
segid_cached_find(SegidObjectCache *cache, const char *name)
{
	SegidCachedObject *cached;
	SegidObject object;
	uint64 count;

	if (cache->table == NULL)
	{
		HASHCTL options = {.keysize = SEGID_TAG_SIZE, .entrysize = cache->size};

		cache->table =
			hash_create("segid objects", INITIAL_OBJECTS, &options, HASH_ELEM | HASH_STRINGS);
	}
	AcceptInvalidationMessages();
	count = segid_invalidation_count;
	cached = hash_search(cache->table, name, HASH_FIND, NULL);
	if (cached != NULL && cached->loaded_at_count == count)
		return cached;

	/* Nothing is ever removed from the table, so add a name only if the object exists. */
	if (cached == NULL && !(segid_object_find(name, &object) && object.kind == cache->kind))
		return NULL;
	if (cached == NULL)
		cached = add_object(cache, name);

	/* Leave the object marked as stale in case loading it fails. */
	cached->loaded_at_count = 0;
	cached->allowed = InvalidOid;
	if (!cache->load(cached))
		return NULL;
	cached->loaded_at_count = count;
	return cached;
}

/* Like segid_cached_find, but raises an error if there is no such object. */
SegidCachedObject *
segid_cached_get(SegidObjectCache *cache, const char *name)
{
	SegidCachedObject *cached = segid_cached_find(cache, name);

	if (cached == NULL)
		segid_object_report_missing(name, cache->kind);
	return cached;
}

/* Raises an error unless the current user may use the object. A success is remembered. */
void
segid_cached_check_user(SegidCachedObject *cached)
{
	if (cached->allowed != GetUserId())
		segid_object_check_may_draw(cached->name, cached->kind, &cached->owner);
	cached->allowed = GetUserId();
}
