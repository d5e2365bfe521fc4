/*
 * wait.c
 *		Waiting for the answer to a request, for a bounded time.
 */
#include "postgres.h"

#include "backend/errors.h"
#include "backend/private_tag.h"
#include "backend/wait.h"
#include "shmem/area.h"
#include "shmem/launcher.h"
#include "store/deadline.h"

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

void
segid_wait_end(SegidWait *wait)
{
	if (wait->started != 0)
		segid_request_end_wait(&wait->waiter, segid_seconds() - wait->started, false);
	wait->started = 0;
}

static void
time_out(const SegidTag *tag, const SegidWait *wait, double now)
{
	SegidFailure failure;

	segid_request_end_wait(&wait->waiter, now - wait->started, true);
	segid_report_timeout(psprintf("%s tag \"%s\"",
								  wait->waiter.mailbox_id == SEGID_CLAIM_MAILBOX
									  ? "claim a segment for"
									  : "write the mark of",
								  tag->name),
						 NameStr(tag->definition.upstream),
						 segid_request_failure(&wait->waiter, &failure) ? &failure : NULL);
}

/* Has the request that the waiter has just looked at served, and returns when it is worth looking again. */
void
segid_wait_for_answer(SegidTag *tag, SegidWait *wait)
{
	const SegidWaiter *waiter = &wait->waiter;
	double now = segid_seconds();
	double until;

	if (tag->is_private)
	{
		segid_private_serve(tag->name);
		return;
	}
	if (wait->started == 0)
	{
		*wait = (SegidWait){*waiter, now, segid_deadline(), segid_launcher_refusals()};
		segid_check_worker_can_run();
		segid_check_not_blocking_worker(tag);
	}
	if (segid_launcher_refusals() != wait->refusals)
		segid_report_other_release();
	if (waiter->pending)
		segid_request_deliver(waiter->entry, true);
	if (now >= wait->deadline)
		time_out(tag, wait, now);

	until = !waiter->pending && waiter->retry_at > now ? Min(waiter->retry_at, wait->deadline)
													   : wait->deadline;
	segid_request_sleep(waiter,
						Min((long) ((until - now) * 1000) + 1,
							segid_wait_poll_ms(now - wait->started)),
						segid_wait_event());
}
