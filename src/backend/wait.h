/*
 * wait.h
 *		Waiting for the answer to a request, for a bounded time.
 */
#ifndef SEGID_WAIT_H
#define SEGID_WAIT_H

#include "backend/tag_cache.h"

/* One call's wait. All zeroes until it has to wait. */
typedef struct SegidWait
{
	double started;
	double deadline;
	SegidHandle handle; /* the entry that "after" belongs to */
	uint64 after;		/* requests with a higher number were posted during this call */
} SegidWait;

extern bool segid_wait_watch(SegidWait *wait, const SegidHandle *handle, const SegidMailbox *mailbox, double now);
extern void segid_wait_for_answer(SegidTag *tag, SegidWait *wait, SegidMailboxId mailbox_id, bool pending, double now);
extern void segid_wait_end(SegidWait *wait);

#endif /* SEGID_WAIT_H */
