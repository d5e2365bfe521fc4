/*
 * errors.c
 *		The checks, errors and warnings that tell a caller why a draw failed, and what to do.
 *
 * A segid_check function raises an error if its condition is not met, and a segid_report function
 * always raises one. The errors for a tag that is stopped or set up wrongly are in
 * obstacle_errors.c.
 *
 * Several messages speak of a claim: the background worker's transaction that raises a tag's mark,
 * the highest ID that may have been issued. A caller waits for one when the tag's buffer is empty.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/builtins.h"

#include "backend/errors.h"
#include "shmem/launcher.h"

/*
 * A reserve or an advance gets a warning if it uses up 1/JUMP_DIVISOR of the tag's remaining IDs.
 * One of fewer than JUMP_MIN_IDS never does.
 */
#define JUMP_DIVISOR 10
#define JUMP_MIN_IDS 1000

/* JavaScript and spreadsheets round any larger integer. */
#define LARGEST_EXACT_DOUBLE (INT64CONST(1) << 53)

/* The DETAIL and HINT of an error. */
typedef struct Explanation
{
	const char *detail;
	const char *hint;
} Explanation;

/*
 * Warns if a reserve or an advance, which moved a tag from "after" to "last", went so far that it
 * looks like a typing mistake. Neither can be undone. A tag whose IDs follow the clock gets no
 * warning.
 */
void
segid_warn_of_large_jump(const char *tag, const SegidDefinition *definition, int64 after,
						 int64 last)
{
	int64 left = definition->max_value - after;

	if (segid_kind_of(&definition->shape)->uses_clock || last - after < JUMP_MIN_IDS || left <= 0)
		return;
	if (last - after >= left / JUMP_DIVISOR)
		ereport(WARNING,
				errmsg("this uses up %.0f%% of the IDs that tag \"%s\" had left",
					   100.0 * (double) (last - after) / (double) left, tag),
				errdetail("The tag has gone from %lld to %lld, and cannot go back.",
						  (long long) after, (long long) last));
	else if (after <= LARGEST_EXACT_DOUBLE / 2 && last >= LARGEST_EXACT_DOUBLE)
		ereport(WARNING,
				errmsg("the IDs of tag \"%s\" are now too large for JavaScript to hold exactly",
					   tag),
				errdetail("The tag has gone from %lld to %lld, and cannot go back.",
						  (long long) after, (long long) last));
}

/*
 * Raises an error if no background worker can ever start, so that the caller does not wait in vain.
 */
void
segid_check_worker_can_run(void)
{
	if (!IsUnderPostmaster)
		ereport(ERROR,
				errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("segid cannot claim IDs in single-user mode"),
				errdetail("Claims are made by a background worker, and this mode has none."),
				errhint("Start the server normally."));
	if (max_worker_processes == 0)
		ereport(ERROR,
				errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("segid cannot claim IDs with max_worker_processes set to 0"),
				errdetail("No background worker slot is free, and claims need one."),
				errhint("Raise max_worker_processes, and restart the server."));
}

static void
check_not_read_only(const char *function)
{
	if (XactReadOnly && RecoveryInProgress())
		ereport(ERROR,
				errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot execute %s on a standby", function),
				errhint("Connect to the primary."));
	PreventCommandIfReadOnly(function);
}

/*
 * Refuses to run a function that writes in a read-only transaction, on a standby or in parallel
 * mode. "function" is its name with parentheses, for the message.
 */
void
segid_check_writable(const char *function)
{
	check_not_read_only(function);
	PreventCommandIfParallelMode(function);
}

/*
 * The same for segid_next, which the leader of a parallel plan may run. A worker may not: it ends
 * before the transaction does, and so could not hold the horizon below its IDs.
 */
void
segid_check_process_may_draw(void)
{
	check_not_read_only("segid_next()");
	if (IsParallelWorker())
		ereport(ERROR,
				errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("cannot execute segid_next() in a parallel worker"),
				errhint("Label the function that calls it PARALLEL RESTRICTED or PARALLEL UNSAFE."));
}

/* Refuses to reserve a block from a kind of tag whose IDs are not consecutive integers. */
void
segid_check_contiguous(const SegidTag *tag)
{
	const SegidKindInfo *kind = segid_kind_of(&tag->definition.shape);

	if (!kind->contiguous)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot reserve a block from %s tag \"%s\"", kind->label, tag->name),
				errdetail("Its IDs are not contiguous."),
				errhint("Call segid_next over generate_series instead."));
}

/*
 * Refuses to wait for a worker that would in turn wait for this transaction's lock on the mark. The
 * deadlock detector cannot see our wait, which is on a latch.
 */
void
segid_check_not_blocking_worker(const SegidTag *tag)
{
	if (segid_mark_locked_by_me(tag->name))
		ereport(ERROR,
				errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("could not raise the mark of tag \"%s\"", tag->name),
				errdetail("This transaction holds a lock on segid.marks that the worker would wait for."),
				errhint("Commit first."));
}

/*
 * Whether a process is waiting for a synchronous standby to confirm its commit. The state is read
 * without SyncRepLock, since it only chooses a message.
 */
static bool
waits_for_standby(int pid)
{
	PGPROC *worker = BackendPidGetProc(pid);

	return worker != NULL && worker->syncRepState == SYNC_REP_WAITING;
}

/* Works out why the worker has not answered. The arguments are those of segid_report_timeout. */
static Explanation
explain_wait(const SegidFailure *failure, const char *upstream)
{
	int pid;
	SegidWorkerStatus status = segid_launcher_status(&pid);

	if (status == SEGID_WORKER_SERVING && waits_for_standby(pid))
		return (Explanation){
			.detail = "The claim is waiting for a synchronous standby.",
			.hint = "Bring back a standby that synchronous_standby_names lists.",
		};
	if (failure != NULL && status != SEGID_WORKER_CANNOT_CONNECT)
		return (Explanation){
			.detail = psprintf("The last attempt failed: %s.", failure->message),
			.hint = failure->hint[0] != '\0' ? failure->hint : "See the server log.",
		};
	switch (status)
	{
		case SEGID_WORKER_CANNOT_CONNECT:
			return (Explanation){
				.detail = "The segid worker could not connect to the database.",
				.hint = "See the server log.",
			};
		case SEGID_WORKER_HAS_NO_SLOT:
			return (Explanation){
				.detail = "No background worker slot is free.",
				.hint = "Add segid to shared_preload_libraries, which reserves one, or raise max_worker_processes.",
			};
		case SEGID_WORKERS_ARE_ELSEWHERE:
			return (Explanation){
				.detail = "segid's workers are all busy in other databases.",
				.hint = "See what they wait for in pg_stat_activity, or raise segid.max_workers and max_worker_processes.",
			};
		case SEGID_WORKER_STARTING:
			return (Explanation){
				.detail = "The segid worker is still starting.",
				.hint = "Try again, or raise segid.claim_timeout.",
			};
		case SEGID_WORKER_SERVING:
			break;
	}
	if (upstream[0] != '\0')
		return (Explanation){
			.detail = psprintf("Server \"%s\" has not answered.", upstream),
			.hint = "Check the authority; claims resume by themselves.",
		};
	return (Explanation){
		.detail = psprintf("The segid worker, process %d, has not kept up.", pid),
		.hint = "See what it waits for in pg_stat_activity, or raise the tag's max_step or segid.claim_timeout.",
	};
}

/*
 * Raises the error for a wait for the worker that has reached segid.claim_timeout.
 *
 * "what" completes the words "could not". "upstream" names the foreign server that the IDs come
 * from, or is empty. "failure" says why the last request failed, or is NULL if none did.
 */
void
segid_report_timeout(const char *what, const char *upstream, const SegidFailure *failure)
{
	Explanation why = explain_wait(failure, upstream);
	char *limit = segid_claim_timeout_ms % 1000 == 0
					  ? psprintf("%d s", segid_claim_timeout_ms / 1000)
					  : psprintf("%d ms", segid_claim_timeout_ms);

	ereport(ERROR,
			errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("could not %s within %s", what, limit),
			errdetail("%s", why.detail),
			errhint("%s", why.hint));
}

/*
 * Raises the error for a tag that has too few IDs below its max_value for the request in "carve".
 */
void
segid_report_exhausted(const SegidTag *tag, const SegidCarve *carve)
{
	long long max_value = tag->definition.max_value;

	if (segid_kind_of(&tag->definition.shape)->uses_clock)
		ereport(ERROR,
				errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("the epoch of tag \"%s\" has run out", tag->name),
				errdetail("The time no longer fits in an ID of at most %lld.", max_value),
				errhint("Check the server's clock. Raise max_value with segid_alter if it can go higher."));
	ereport(ERROR,
			errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
			carve->block
				? errmsg("tag \"%s\" has fewer than %lld IDs left below its maximum value (%lld)",
						 tag->name, (long long) carve->count, max_value)
				: errmsg("tag \"%s\" has reached its maximum value (%lld)", tag->name, max_value),
			max_value < PG_INT64_MAX
				? errhint("Unless another server has the range above, widen the columns that store it and raise max_value with segid_alter.")
				: errhint("A bigint has no larger value."));
}

/* Raises the error for a snowflake tag when the clock has gone back too far. */
void
segid_report_clock(const SegidTag *tag, int64 behind_ms)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the clock is %lld ms behind the last ID of tag \"%s\"",
				   (long long) behind_ms, tag->name),
			errdetail("That is more than segid.clock_tolerance (%d ms).", segid_clock_tolerance_ms),
			errhint("Correct the clock, wait for it, or run segid_alter(%s, on_clock_rollback => 'continue').",
					quote_literal_cstr(tag->name)));
}

/* Raises the error for a tag whose line allows "count" more IDs only at a time too far ahead. */
void
segid_report_line(const SegidTag *tag, int64 count, int64 rate, int64 ready_ms)
{
	ereport(ERROR,
			errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			count > 1 ? errmsg("tag \"%s\" cannot reserve %lld IDs yet",
							   tag->name, (long long) count)
					  : errmsg("tag \"%s\" cannot issue another ID yet", tag->name),
			errdetail("After a leap its IDs rise by at most %lld a second. It will have enough at %s.",
					  (long long) rate,
					  timestamptz_to_str((ready_ms - SEGID_UNIX_TO_POSTGRES_MS) * 1000)),
			errhint("Try again then, or ask for fewer. If the server's clock is behind, correct it."));
}
