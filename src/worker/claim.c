/*
 * claim.c
 *		Serving tags' requests: writing the marks, and then the answers.
 */
#include "postgres.h"

#include "shmem/activity.h"
#include "store/columns.h"
#include "store/locks.h"
#include "store/tables.h"
#include "worker/batch.h"
#include "worker/claim.h"
#include "worker/retry.h"

#define LOG_FAILURE_SECONDS 10.0

/* A restart loses two segments, so this keeps it to 0.2% of what a column can still hold. */
#define COLUMN_SHARES 1000

static Oid locked_marks = InvalidOid; /* the table that the running batch writes */
static int blocking_pid = 0;		  /* whose lock caused the running batch's latest error */

/* Tells the waiters, and now and then the log. Given an obstacle, waiters give up at once. */
void
segid_claim_fail(const SegidRequest *request, SegidObstacle obstacle, const char *message,
				 const char *hint)
{
	static double logged_at = -LOG_FAILURE_SECONDS;
	static int unlogged = 0;
	SegidFailure failure = segid_failure_of(message, hint);
	double now = segid_seconds();
	int failures;

	failure.blocking_pid = blocking_pid;
	failures = segid_request_fail(request, obstacle, &failure);
	if (failures > 0 && request->operation.action == SEGID_CLAIM)
		segid_retry_later(request, failures);
	if (now - logged_at < LOG_FAILURE_SECONDS)
	{
		unlogged++;
		return;
	}
	ereport(LOG,
			errmsg("segid could not raise the mark of tag \"%s\": %s", request->name.key, message),
			unlogged > 0 ? errdetail("%d failures since the last report were not logged.", unlogged) : 0,
			hint != NULL ? errhint("%s", hint) : 0);
	logged_at = now;
	unlogged = 0;
}

/* Keeps a segment small beside what the tag's narrowest column can still hold. Runs in a transaction. */
void
segid_claim_fit_to_columns(SegidRequest *request, const SegidMark *mark)
{
	SegidOperation *operation = &request->operation;
	int64 reached = Max(mark->max_id, operation->floor);
	double largest;

	if (operation->action != SEGID_CLAIM || segid_kind_of(&request->shape)->uses_clock)
		return;
	if (request->column_max <= (double) reached)
	{
		request->column_max = (double) segid_narrowest_column(request->name.key, reached);
		request->column_max_is_new = true;
	}
	largest = (request->column_max - (double) reached) / COLUMN_SHARES;
	if (largest < (double) (operation->amount - operation->block))
		operation->amount = operation->block + Max((int64) largest, request->shape.nodes);
}

static void
lock_marks(void)
{
	(void) segid_locks_take_blocking_pid();
	blocking_pid = 0;
	locked_marks = InvalidOid;
	if (segid_tables_exist())
	{
		Oid marks = segid_table_oid(SEGID_MARKS);

		segid_lock_relation(marks, RowExclusiveLock);
		if (segid_tables_exist() && segid_table_oid(SEGID_MARKS) == marks)
			locked_marks = marks;
	}
}

static void
write_mark(void *piece)
{
	SegidRequest *request = piece;
	SegidMark mark;

	if (request->name.relation != locked_marks || !segid_mark_lock(request->name.key, false, &mark))
	{
		request->answer = (SegidAnswer){.obstacle = SEGID_NO_MARK};
		return;
	}
	if (!segid_kind_of(&request->shape)->has_upstream)
		segid_claim_fit_to_columns(request, &mark);
	if (segid_operation_apply(&request->operation, &request->shape, &request->offer, &mark,
							  &request->answer))
		segid_mark_write(&mark);
}

/* Says once for the database that claims go on after a restore or a failover. */
static void
log_move(const SegidRequest *request)
{
	const SegidAnswer *answer = &request->answer;

	if (answer->change == SEGID_LINEAGE_SAME ||
		!segid_activity_is_new_move(request->name.relation,
									2 * (int) answer->change + answer->fence_covered))
		return;
	if (answer->fence_covered)
		ereport(LOG,
				errmsg("segid continues above its fence after a recovery, in database %u",
					   request->name.database));
	else
		ereport(LOG,
				errmsg("segid continues after a %s, in database %u",
					   segid_lineage_change_name(answer->change), request->name.database),
				errdetail("The mark of tag \"%s\" was last raised in another cluster, database or timeline.",
						  request->name.key),
				errhint("Run SELECT * FROM segid_resume() there."));
}

static void
publish(void *piece)
{
	const SegidRequest *request = piece;
	const SegidAnswer *answer = &request->answer;
	SegidClaimView claim = {request->name, GetCurrentTimestamp(), answer->range,
							segid_seconds() - request->posted_at};

	/* Recorded first, so that whoever has an ID can find its claim. */
	log_move(request);
	if (answer->obstacle == SEGID_NO_OBSTACLE && request->operation.action == SEGID_CLAIM &&
		answer->range.last > answer->range.after)
	{
		segid_activity_add_claim(&claim);
		if (segid_log_claims)
			ereport(LOG, errmsg("segid claimed %lld to %lld for tag \"%s\" in %.3f ms",
								(long long) answer->range.after + 1, (long long) answer->range.last,
								request->name.key, claim.seconds * 1000));
	}
	segid_request_answer(request);
}

static void
fail(void *piece, const ErrorData *error)
{
	int pid = segid_locks_take_blocking_pid();

	/* One error may fail every request of the batch. */
	if (pid != 0)
		blocking_pid = pid;
	segid_claim_fail(piece, SEGID_NO_OBSTACLE, error->message, error->hint);
}

void
segid_claim_serve(List *requests)
{
	static const SegidBatchMethods methods = {lock_marks, write_mark, publish, fail};

	segid_batch_serve(&methods, requests);
	blocking_pid = 0;
}
