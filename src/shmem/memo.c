/*
 * memo.c
 *		Copies of the rows that connections have lately read.
 *
 * A copy is good only while its stamp is, so nothing need discard one.
 */
#include "postgres.h"

#include "shmem/layout.h"

static SegidMemo *
place_of(const SegidMemo *memo)
{
	return &segid_root()->memos[(segid_source_of(&memo->name) + memo->user) % SEGID_MEMOS];
}

/* Fills in the memo that has this one's name and user. False if there is none. */
bool
segid_memo_get(SegidMemo *memo)
{
	SegidRoot *root = segid_root();
	const SegidMemo *kept = place_of(memo);
	bool found;

	LWLockAcquire(&root->lock, LW_SHARED);
	found = kept->name.database == memo->name.database && kept->name.relation == memo->name.relation && kept->user == memo->user &&
			strcmp(kept->name.key, memo->name.key) == 0;
	if (found)
		memcpy(memo, kept, sizeof(SegidMemo));
	LWLockRelease(&root->lock);
	return found;
}

/* Keeps a memo that has a stamp, instead of whichever was in its place. */
void
segid_memo_put(const SegidMemo *memo)
{
	SegidRoot *root = segid_root();

	if (memo->stamp.lsn == InvalidXLogRecPtr)
		return;
	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	memcpy(place_of(memo), memo, sizeof(SegidMemo));
	LWLockRelease(&root->lock);
}
