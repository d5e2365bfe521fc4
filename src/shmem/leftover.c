/*
 * leftover.c
 *		The numbers that bulk statements have claimed from counters and not used.
 *
 * The next command that draws from the same scope goes on with them, so that a load leaves no gap.
 * They are valid only while the scope's row is the very version that their claim wrote. So nothing
 * needs to discard them: a later claim, a restore or segid_forget replaces that version.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/layout.h"

static SegidLeftover *
slot_for(uint32 scope_hash)
{
	return &segid_root()->leftovers[scope_hash % SEGID_LEFTOVERS];
}

/* Stores a scope's unused numbers. Cannot fail. Those that were in its slot become a gap. */
void
segid_leftover_put(uint32 scope_hash, const SegidRowVersion *version, SegidRange numbers)
{
	SegidRoot *root = segid_root();

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	*slot_for(scope_hash) = (SegidLeftover){scope_hash, MyDatabaseId, *version, numbers};
	LWLockRelease(&root->lock);
}

/* Whether a scope may have leftovers, so that it is worth reading its row for the version. */
bool
segid_leftover_may_exist(uint32 scope_hash)
{
	SegidRoot *root = segid_root();
	const SegidLeftover *leftover = slot_for(scope_hash);
	bool found;

	LWLockAcquire(&root->lock, LW_SHARED);
	found = leftover->database == MyDatabaseId && leftover->scope_hash == scope_hash;
	LWLockRelease(&root->lock);
	return found;
}

/*
 * Gets the unused numbers of the claim that wrote this version of a scope's row, or returns false.
 * With "take", they are removed, so that only the caller can issue them.
 */
bool
segid_leftover_get(uint32 scope_hash, const SegidRowVersion *version, bool take,
				   SegidRange *numbers)
{
	SegidRoot *root = segid_root();
	SegidLeftover *leftover = slot_for(scope_hash);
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
