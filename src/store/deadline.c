/*
 * deadline.c
 *		One segid.claim_timeout for all the waits of a call.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/settings.h"
#include "store/deadline.h"

static bool in_call = false;
static double deadline = 0; /* set by the first wait, so a call that has none reads no clock */

void
segid_deadline_begin(void)
{
	in_call = true;
	deadline = 0;
}

/* After an error, the rollback calls it. */
void
segid_deadline_end(void)
{
	in_call = false;
}

/* When a wait that starts now must give up, in segid_seconds. */
double
segid_deadline(void)
{
	if (!in_call || deadline == 0)
		deadline = segid_seconds() + segid_claim_timeout_ms / 1000.0;
	return deadline;
}
