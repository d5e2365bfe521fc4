/*
 * wait.c
 *		What tags and counters share when they wait for the worker: the pace and the wait event.
 */
#include "postgres.h"

#include "backend/wait.h"
#include "base/compat.h"

/* How often a waiter wakes the worker again, in case it has died or a slot has come free. */
#define FIRST_POLL_MS 20
#define LONGEST_POLL_MS 250

/*
 * Returns how long to sleep before waking the worker again. The pause grows with the wait, or
 * hundreds of waiters would use up the CPU time that the workers need.
 */
long
segid_wait_poll_ms(double waited_seconds)
{
	return (long) Min(Max(waited_seconds * 1000 / 2, FIRST_POLL_MS), LONGEST_POLL_MS);
}

uint32
segid_wait_event(void)
{
	static uint32 wait_event = 0;

	if (wait_event == 0)
		wait_event = WaitEventExtensionNew("SegidClaim");
	return wait_event;
}
