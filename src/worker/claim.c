/*
 * claim.c
 *		Serving tags' requests: writing the marks, and then the answers.
 *
 * A tag's mark is its row in segid.marks, which is at or above every ID that this server has
 * issued. A claim raises the mark, and so reserves the IDs in between, called a segment. The other
 * requests are commands, such as an advance. store/operation.c decides what each does to the
 * mark. This file supplies the locks, and hands the result to the waiting backends once batch.c has
 * committed it.
 */
#include "postgres.h"

#include "shmem/activity.h"
#include "store/columns.h"
#include "store/leap.h"
#include "store/locks.h"
#include "store/tables.h"
#include "worker/batch.h"
#include "worker/claim.h"
#include "worker/retry.h"

#define LOG_FAILURE_SECONDS 10.0

/*
 * A segment takes at most one part in this many of the IDs that a column has room for. A restart
 * loses up to two segments, which is then 0.2% of that room.
 */
#define COLUMN_SHARES 1000

static Oid locked_marks = InvalidOid; /* the table that the running batch writes */
static int blocking_pid = 0;		  /* whose lock caused the running batch's latest error */

/*
 * Reports a failed request to the backends that wait for it, and plans a retry if it was a claim.
 * With an obstacle the waiters give up at once; with SEGID_NO_OBSTACLE they ask again until their
 * time runs out. At most one failure is logged every LOG_FAILURE_SECONDS.
 */
void
segid_claim_fail(const SegidRequest *request, SegidObstacle obstacle, const char *message,
				 const char *hint)
{
	static double logged_at = -LOG_FAILURE_SECONDS;
	static int unlogged = 0;
	SegidFailure failure = segid_failure_of(message, hint);
	double now = segid_seconds();
	int failures;

	/* Outside a batch, as before an authority is asked, the PID has not been taken yet. */
	failure.blocking_pid = blocking_pid != 0 ? blocking_pid : segid_locks_take_blocking_pid();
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
			unlogged > 0
				? errdetail("%d failures since the last report were not logged.", unlogged)
				: 0,
			hint != NULL ? errhint("%s", hint) : 0);
	logged_at = now;
	unlogged = 0;
}

/*
 * Shrinks a claim so that it stays small beside the room left in the narrowest column that draws
 * from the tag. Otherwise a few restarts could use up an integer column. The part that a caller
 * needs as one block is not shrunk. Runs in a transaction.
 */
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

/*
 * Begins a batch by locking segid.marks. The table is looked up again once it is locked, since the
 * extension may have been dropped in between. "locked_marks" stays invalid if it was.
 */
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

/*
 * A request's max_value may be one that its transaction has raised and could roll back, which would
 * not take back a leap. So a tag that is due to leap must have room by its committed one too.
 */
static void
keep_to_committed_range(SegidRequest *request, const SegidMark *mark)
{
	SegidDefinition committed;

	if (segid_leap_is_due(mark, &request->shape) &&
		segid_definition_read(request->name.key, &committed) &&
		committed.max_value < request->operation.max_value &&
		segid_leap_obstacle(mark, &request->shape, committed.max_value) == SEGID_LEAP_TOO_NARROW)
		request->operation.max_value = committed.max_value;
}

/* Applies one request to its mark, and keeps the answer in the request until the commit. */
static void
write_mark(void *piece)
{
	SegidRequest *request = piece;
	SegidMark mark;
	bool is_news;

	/* The request may be for an extension that has been dropped or created again since. */
	if (request->name.relation != locked_marks || !segid_mark_lock(request->name.key, false, &mark))
	{
		request->answer = (SegidAnswer){.obstacle = SEGID_NO_MARK};
		return;
	}
	if (!segid_kind_of(&request->shape)->has_upstream)
		segid_claim_fit_to_columns(request, &mark);
	keep_to_committed_range(request, &mark);
	is_news = segid_meets_new_doubt(&mark, &request->shape);
	if (segid_operation_apply(&request->operation, &request->shape, &request->offer, &mark,
							  &request->answer))
		segid_mark_write(&mark);
	if (is_news)
		segid_settle_all(request->answer.leapt);
}

/*
 * Logs that claims go on after a restore or a failover. Every tag notices the same event, so shared
 * memory remembers which kinds of event have been logged for this database.
 */
static void
log_lineage_change(const SegidRequest *request)
{
	const SegidAnswer *answer = &request->answer;
	int event_kind = 4 * (int) answer->change + 2 * answer->leapt + answer->fence_covered;

	if (answer->change == SEGID_LINEAGE_SAME ||
		!segid_activity_is_new_lineage_change(request->name.relation, event_kind))
		return;
	if (answer->leapt)
		ereport(LOG,
				errmsg("segid leaps after a %s, in database %u",
					   segid_lineage_change_name(answer->change), request->name.database),
				errdetail("Tag \"%s\" goes on near %lld, above every ID that it can have issued. The other tags leap too, or stop if they cannot.",
						  request->name.key, (long long) answer->range.after));
	else if (answer->fence_covered)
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

/* Answers a request whose commit is durable. */
static void
publish(void *piece)
{
	const SegidRequest *request = piece;
	const SegidAnswer *answer = &request->answer;
	SegidClaimView claim = {request->name, GetCurrentTimestamp(), answer->range,
							segid_seconds() - request->posted_at};

	/* Record the claim before answering, so that whoever has an ID can find its claim. */
	log_lineage_change(request);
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

	/* One error may fail every request of the batch, but its PID can be taken only once. */
	if (pid != 0)
		blocking_pid = pid;
	segid_claim_fail(piece, SEGID_NO_OBSTACLE, error->message, error->hint);
}

/* Serves a list of SegidRequests in one commit, and answers or fails each of them. */
void
segid_claim_serve(List *requests)
{
	static const SegidBatchMethods methods = {lock_marks, write_mark, publish, fail};

	segid_batch_serve(&methods, requests);
	blocking_pid = 0;
}
