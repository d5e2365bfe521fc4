/*
 * definition_cache.c
 *		Copies of the rows that connections have lately read.
 *
 * A copy is good only while its stamp is, so nothing need discard one.
 */
#include "postgres.h"

#include "shmem/layout.h"

static SegidCachedRow *
place_of(const SegidCachedRow *cached)
{
	return &segid_root()
				->cached_rows[(segid_source_of(&cached->name) + cached->user) % SEGID_CACHED_ROWS];
}

/* Fills in the cached that has this one's name and user. False if there is none. */
bool
segid_cached_row_get(SegidCachedRow *cached)
{
	SegidRoot *root = segid_root();
	const SegidCachedRow *kept = place_of(cached);
	bool found;

	LWLockAcquire(&root->lock, LW_SHARED);
	found = kept->name.database == cached->name.database &&
			kept->name.relation == cached->name.relation && kept->user == cached->user &&
			strcmp(kept->name.key, cached->name.key) == 0;
	if (found)
		memcpy(cached, kept, sizeof(SegidCachedRow));
	LWLockRelease(&root->lock);
	return found;
}

/* Keeps a cached that has a stamp, instead of whichever was in its place. */
void
segid_cached_row_put(const SegidCachedRow *cached)
{
	SegidRoot *root = segid_root();

	if (cached->stamp.lsn == InvalidXLogRecPtr)
		return;
	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	memcpy(place_of(cached), cached, sizeof(SegidCachedRow));
	LWLockRelease(&root->lock);
}
