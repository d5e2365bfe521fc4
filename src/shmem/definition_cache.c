/*
 * definition_cache.c
 *		Shared copies of the tag definitions and grants that connections have lately read.
 *
 * They save a new connection from opening the tables. Each copy has a stamp, the place and LSN of
 * its row's page, which the reader checks before it trusts the copy. So nothing needs to invalidate
 * a copy when its row changes.
 */
#include "postgres.h"

#include "shmem/layout.h"

static SegidCachedRow *
slot_for(const SegidCachedRow *cached)
{
	uint64 hash = segid_source_of(&cached->name) + cached->user;

	return &segid_root()->cached_rows[hash % SEGID_CACHED_ROWS];
}

/* Looks for a copy with the name and user of "cached", and fills in the rest if there is one. */
bool
segid_cached_row_get(SegidCachedRow *cached)
{
	SegidRoot *root = segid_root();
	const SegidCachedRow *kept = slot_for(cached);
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

/* Stores a copy, replacing whatever was in its slot. A row with no valid stamp is not stored. */
void
segid_cached_row_put(const SegidCachedRow *cached)
{
	SegidRoot *root = segid_root();

	if (cached->stamp.lsn == InvalidXLogRecPtr)
		return;
	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	memcpy(slot_for(cached), cached, sizeof(SegidCachedRow));
	LWLockRelease(&root->lock);
}
