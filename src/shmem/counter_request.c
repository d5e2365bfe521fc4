/*
 * counter_request.c
 *		Asking the worker to raise counters' rows, and its answer.
 *
 * A counter has a row for each scope, and there may be millions. So unlike a tag, a scope has no
 * entry: the backend allocates a request, which lives only while it waits. The request stays
 * pending until it is answered. If the worker dies between its commit and its answer, the next
 * worker claims again, which leaves a gap.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/layout.h"

static dsa_pointer own_request = InvalidDsaPointer;

static SegidPostedCounts *
posted_at(dsa_pointer pointer)
{
	return segid_at(pointer);
}

static size_t
posted_size(int count)
{
	return offsetof(SegidPostedCounts, changes) + count * sizeof(SegidCountChange);
}

/*
 * Posts this backend's request. Returns false if there is no memory for it just now. The caller
 * wakes the worker, and must call segid_counts_withdraw however the wait ends.
 */
bool
segid_counts_post(const SegidCountChange *changes, int count)
{
	SegidRoot *root = segid_root();
	Oid table = segid_table_oid(SEGID_COUNTER_NUMBERS);
	dsa_pointer pointer = segid_allocate(posted_size(count));
	SegidPostedCounts *posted;

	if (!DsaPointerIsValid(pointer))
		return false;
	posted = posted_at(pointer);
	posted->database = MyDatabaseId;
	posted->table = table;
	posted->latch = MyLatch;
	posted->count = count;
	memcpy(posted->changes, changes, count * sizeof(SegidCountChange));

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	posted->number = ++root->last_posted_counts;
	posted->next = root->posted_counts;
	root->posted_counts = own_request = pointer;
	LWLockRelease(&root->lock);
	return true;
}

/*
 * Returns the state of this backend's request, and copies out the answer or the cause of the
 * failure. A request that has failed is not served again: the caller must withdraw it.
 */
SegidCountsState
segid_counts_look(SegidCountChange *changes, SegidFailure *failure)
{
	SegidRoot *root = segid_root();
	const SegidPostedCounts *posted = posted_at(own_request);
	SegidCountsState state;

	LWLockAcquire(&root->lock, LW_SHARED);
	state = posted->state;
	if (state == SEGID_COUNTS_ANSWERED)
		memcpy(changes, posted->changes, posted->count * sizeof(SegidCountChange));
	else if (state == SEGID_COUNTS_FAILED)
		*failure = posted->failure;
	LWLockRelease(&root->lock);
	return state;
}

/* Frees this backend's request, if it has one. */
void
segid_counts_withdraw(void)
{
	dsa_pointer pointer = own_request;
	SegidRoot *root;
	dsa_pointer *link;

	if (!DsaPointerIsValid(pointer))
		return;
	root = segid_root();
	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	for (link = &root->posted_counts; *link != pointer;)
		link = &posted_at(*link)->next;
	*link = posted_at(pointer)->next;
	own_request = InvalidDsaPointer;
	LWLockRelease(&root->lock);
	segid_free(pointer, posted_size(posted_at(pointer)->count));
}

/* Copies of this database's pending requests, oldest first. */
List *
segid_counts_collect(void)
{
	SegidRoot *root = segid_root();
	List *requests = NIL;

	LWLockAcquire(&root->lock, LW_SHARED);
	for (dsa_pointer at = root->posted_counts; DsaPointerIsValid(at); at = posted_at(at)->next)
	{
		const SegidPostedCounts *posted = posted_at(at);
		size_t bytes = posted->count * sizeof(SegidCountChange);
		SegidCountsRequest *request;

		if (posted->database != MyDatabaseId || posted->state != SEGID_COUNTS_PENDING)
			continue;
		request = palloc(offsetof(SegidCountsRequest, changes) + bytes);
		request->number = posted->number;
		request->table = posted->table;
		request->count = posted->count;
		memcpy(request->changes, posted->changes, bytes);
		requests = lcons(request, requests);
	}
	LWLockRelease(&root->lock);
	return requests;
}

/*
 * Publishes an answer that is now durable or, if "failure" is not null, that failure. Does nothing
 * if the backend has withdrawn the request.
 */
void
segid_counts_answer(const SegidCountsRequest *request, const SegidFailure *failure)
{
	SegidRoot *root = segid_root();
	Latch *latch = NULL;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	for (dsa_pointer at = root->posted_counts; DsaPointerIsValid(at) && latch == NULL;
		 at = posted_at(at)->next)
	{
		SegidPostedCounts *posted = posted_at(at);

		if (posted->number != request->number || posted->state != SEGID_COUNTS_PENDING)
			continue;
		posted->state = failure != NULL ? SEGID_COUNTS_FAILED : SEGID_COUNTS_ANSWERED;
		if (failure != NULL)
			posted->failure = *failure;
		memcpy(posted->changes, request->changes, request->count * sizeof(SegidCountChange));
		latch = posted->latch;
	}
	LWLockRelease(&root->lock);
	if (latch != NULL)
		SetLatch(latch);
}
