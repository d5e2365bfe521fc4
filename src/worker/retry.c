/*
 * retry.c
 *		Asking again for claims that failed while nobody waited.
 *
 * A backend that waits for a claim asks again by itself. But nobody waits for a prefetch, the claim
 * that fetches a tag's next segment ahead of need. Without this file, a quiet tag whose prefetch
 * met a passing fault would have no segment in reserve, and show as failing, until its next draw.
 *
 * The list is in the worker's own memory. Losing it only leaves the claim to that next draw.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "worker/retry.h"

/* The pause doubles up to about 13 s, so a fault that stops thousands of tags costs little. */
#define FIRST_PAUSE_SECONDS 0.05
#define MAX_DOUBLINGS 8

typedef struct Retry
{
	SegidRequest request;
	double due;
} Retry;

static List *retries = NIL;

/* Plans to repeat a claim. "failures" is how many have failed in a row, including this one. */
void
segid_retry_later(const SegidRequest *request, int failures)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopMemoryContext);
	Retry *retry = palloc(sizeof(Retry));

	retry->request = *request;
	retry->due = segid_seconds() + FIRST_PAUSE_SECONDS * (1 << Min(failures - 1, MAX_DOUBLINGS));
	retries = lappend(retries, retry);
	MemoryContextSwitchTo(old_context);
}

/* Posts again each failed claim whose pause has ended. */
void
segid_retry_due(void)
{
	double now = segid_seconds();
	ListCell *cell;

	foreach (cell, retries)
	{
		Retry *retry = lfirst(cell);

		if (now < retry->due)
			continue;
		segid_request_repeat(&retry->request);
		retries = foreach_delete_current(retries, cell);
		pfree(retry);
	}
}

/* Whether any retry has yet to be posted. */
bool
segid_retry_is_planned(void)
{
	return retries != NIL;
}
