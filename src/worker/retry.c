/*
 * retry.c
 *		Asking again for claims that failed while nobody waited.
 *
 * Callers ask again by themselves. Without this, a quiet tag whose prefetch met a passing fault would
 * keep half a buffer, and show as failing, until its next draw.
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

/* "failures" counts this one and those just before it. */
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

/* Posts and delivers those whose time has come. */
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

/* Whether any is still to come. */
bool
segid_retry_is_planned(void)
{
	return retries != NIL;
}
