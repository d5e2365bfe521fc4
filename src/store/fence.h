/*
 * fence.h
 *		A copy of each mark outside the database.
 */
#ifndef SEGID_FENCE_H
#define SEGID_FENCE_H

#include "store/fence_file.h"
#include "store/mark.h"

extern bool segid_fence_was_lost(const SegidMark *mark);
extern bool segid_fence_is_absent(const SegidMark *mark);
extern bool segid_fence_covers(const SegidMark *mark);
extern bool segid_fence_is_in_data_directory(void);

extern void segid_fence_lock(SegidFence *fence, const char *tag, bool must_exist);
extern void segid_fence_raise(SegidFence *fence, int64 max_id);
extern void segid_fence_unlock(SegidFence *fence);

extern void segid_fence_forget(const char *tag);
extern void segid_fence_roll_back(SubTransactionId subtransaction);
extern void segid_fence_end_transaction(bool committed);

/* After segid_fence_lock, tells whether there is a fence at all. */
static inline bool
segid_fence_is_set(const SegidFence *fence)
{
	return fence->lock >= 0;
}

#endif /* SEGID_FENCE_H */
