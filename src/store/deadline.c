/*
 * deadline.c
 *		One segid.claim_timeout for all the waits of a call.
 *
 * A call may wait for a locked table and then for the worker. With a timeout for each wait, it
 * could take several times as long as the setting says. So the waits share one deadline.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/settings.h"
#include "store/deadline.h"

static bool in_call = false;

/* Zero until the call's first wait, so that a call which never waits does not read the clock. */
static double deadline = 0;

/* Begins a call. Its waits share one deadline until segid_deadline_end. */
void
segid_deadline_begin(void)
{
	in_call = true;
	deadline = 0;
}

/* Ends the call. If an error skips this, the rollback calls it. */
void
segid_deadline_end(void)
{
	in_call = false;
}

/* Returns when a wait that starts now must give up, on the clock of segid_seconds. */
double
segid_deadline(void)
{
	if (!in_call || deadline == 0)
		deadline = segid_seconds() + segid_claim_timeout_ms / 1000.0;
	return deadline;
}
