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
	SegidWaiter waiter;
	double started;
	double deadline;
	uint32 refusals; /* segid_launcher_refusals when it started */
} SegidWait;

extern void segid_wait_for_answer(SegidTag *tag, SegidWait *wait);
extern void segid_wait_end(SegidWait *wait);
extern uint32 segid_wait_event(void);
extern long segid_wait_poll_ms(double waited_seconds);

#endif /* SEGID_WAIT_H */
