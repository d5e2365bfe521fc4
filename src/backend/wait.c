/*
 * wait.c
 *		Waiting for the answer to a request, for a bounded time.
 */
#include "postgres.h"

#include "backend/wait.h"
#include "base/compat.h"

/* How often a waiter delivers again, in case the worker has died or a slot has come free. */
#define FIRST_POLL_MS 20
#define LONGEST_POLL_MS 250

/* The pause grows with the wait, or hundreds of waiters would take the time that the workers need. */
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
