/*
 * leftover.c
 *		The numbers that bulk statements have claimed from counters and not used.
 *
 * The next command goes on with them, so that a load leaves no gap. They are good only while the scope's
 * row is the very version that their claim wrote. So nothing need discard them: a later claim, a restore
 * or segid_forget makes them useless by itself.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/layout.h"

static SegidLeftover *
place_of(uint32 scope_hash)
{
	return &segid_root()->leftovers[scope_hash % SEGID_LEFTOVERS];
}

/* Cannot fail. Whatever was in its place is lost, which leaves a gap. */
void
segid_leftover_put(uint32 scope_hash, const SegidRowVersion *version, SegidRange numbers)
{
	SegidRoot *root = segid_root();

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	*place_of(scope_hash) = (SegidLeftover){scope_hash, MyDatabaseId, *version, numbers};
	LWLockRelease(&root->lock);
}

/* Whether it is worth reading a scope's row to ask. */
bool
segid_leftover_may_exist(uint32 scope_hash)
{
	SegidRoot *root = segid_root();
	const SegidLeftover *leftover = place_of(scope_hash);
	bool found;

	LWLockAcquire(&root->lock, LW_SHARED);
	found = leftover->database == MyDatabaseId && leftover->scope_hash == scope_hash;
	LWLockRelease(&root->lock);
	return found;
}

/* The numbers that are left of the claim that wrote this version of a row. With "take", only the caller has them now. */
bool
segid_leftover_get(uint32 scope_hash, const SegidRowVersion *version, bool take,
				   SegidRange *numbers)
{
	SegidRoot *root = segid_root();
	SegidLeftover *leftover = place_of(scope_hash);
	bool found;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	found = leftover->database == MyDatabaseId && leftover->scope_hash == scope_hash;
	if (found && take)
		leftover->database = InvalidOid;
	found = found && leftover->version.writer == version->writer &&
			ItemPointerCompare(&leftover->version.place,
							   unconstify(ItemPointerData *, &version->place)) == 0;
	if (found)
		*numbers = leftover->numbers;
	LWLockRelease(&root->lock);
	return found;
}
