/*
 * count.c
 *		Serving counters' requests: raising the rows, and then writing the answers.
 *
 * A counter numbers each of its scopes (a tenant, say) separately, in one row of
 * segid.counter_numbers for each scope and period. A counter that is not gapless gets its numbers
 * from the worker, so that the caller's transaction locks no row and its rollback undoes nothing.
 * One request can ask for numbers of several scopes.
 */
#include "postgres.h"

#include "shmem/counter_request.h"
#include "shmem/launcher.h"
#include "store/locks.h"
#include "worker/batch.h"
#include "worker/count.h"

/* Begins a batch. Taking these locks here keeps the statements from waiting for them. */
static void
lock_table(void)
{
	segid_lock_relation(segid_table_oid(SEGID_COUNTER_NUMBERS), RowExclusiveLock);
	segid_table_lock_key(SEGID_COUNTER_NUMBERS);
}

/*
 * Raises the row of each scope in a request, and records which numbers that reserved. A row is
 * written even if its count stays the same, since a commit with no WAL does not wait for the
 * standby.
 */
static void
raise_rows(void *piece)
{
	SegidCountsRequest *request = piece;

	if (request->table != segid_table_oid(SEGID_COUNTER_NUMBERS))
		ereport(ERROR,
				errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the extension was created again"),
				errhint("Commit first."));
	for (int i = 0; i < request->count; i++)
	{
		SegidCountChange *change = &request->changes[i];
		SegidScope scope = {change->counter, change->scope, change->period};
		int64 stored = segid_scope_lock_nowait(&scope);
		int64 floor = Max(stored, change->floor);
		int64 count = Min(change->count, Max(change->limit - floor, 0));
		SegidScopeRow row = segid_scope_add(&scope, floor, count, change->start);

		change->claimed = (SegidRange){row.last - count, row.last};
		change->version = row.version;
	}
}

static void
publish(void *piece)
{
	segid_counts_answer(piece, NULL);
}

static void
fail(void *piece, const ErrorData *error)
{
	SegidFailure failure = segid_failure_of(error->message, error->hint);

	segid_counts_answer(piece, &failure);
}

/* Serves a list of SegidCountsRequests in one commit, and answers each of them. */
void
segid_count_serve(List *requests)
{
	static const SegidBatchMethods methods = {lock_table, raise_rows, publish, fail};

	segid_batch_serve(&methods, requests);
	segid_launcher_expect_more();
}
