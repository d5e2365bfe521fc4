/*
 * errors.c
 *		Telling a caller why there is no ID, and what to do next.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/builtins.h"

#include "backend/errors.h"
#include "shmem/launcher.h"

/* A reserve or an advance is worth a warning if it takes one such share of what is left, and at least so many IDs. */
#define LARGE_SHARES 10
#define LARGE_COUNT 1000

/* JavaScript and spreadsheets round any larger integer. */
#define LARGEST_EXACT_DOUBLE (INT64CONST(1) << 53)

/* The two lines that follow an error's message. */
typedef struct Explanation
{
	const char *detail;
	const char *hint;
} Explanation;

/* Warns of a reserve or an advance from "after" to "last" that looks like a slip, since neither can be undone. */
void
segid_warn_of_leap(const char *tag, const SegidDefinition *definition, int64 after, int64 last)
{
	int64 left = definition->max_value - after;

	if (segid_kind_of(&definition->shape)->uses_clock || last - after < LARGE_COUNT || left <= 0)
		return;
	if (last - after >= left / LARGE_SHARES)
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

/* Refuses a wait for a worker that can never start. */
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

/* "function" is its name with parentheses. */
void
segid_check_writable(const char *function)
{
	if (XactReadOnly && RecoveryInProgress())
		ereport(ERROR,
				errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot execute %s on a standby", function),
				errhint("Connect to the primary."));
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
}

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

/* The deadlock detector cannot see a wait for the worker, so this one is refused before it starts. */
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

static bool
waits_for_standby(int pid)
{
	PGPROC *worker = BackendPidGetProc(pid);

	return worker != NULL && worker->syncRepState == SYNC_REP_WAITING;
}

/* Why the worker has not answered. "failure" is why the last request failed, if it did. */
static Explanation
explain_wait(const SegidFailure *failure, const char *upstream)
{
	int pid;
	SegidWorkerStatus status = segid_launcher_status(&pid);

	if (status == SEGID_WORKER_SERVING && waits_for_standby(pid))
		return (Explanation){.detail = "The claim is waiting for a synchronous standby.",
							 .hint = "Bring back a standby that synchronous_standby_names lists."};
	if (failure != NULL && status != SEGID_WORKER_CANNOT_CONNECT)
		return (Explanation){.detail = psprintf("The last attempt failed: %s.", failure->message),
							 .hint =
								 failure->hint[0] != '\0' ? failure->hint : "See the server log."};
	switch (status)
	{
		case SEGID_WORKER_CANNOT_CONNECT:
			return (Explanation){.detail = "The segid worker could not connect to the database.",
								 .hint = "See the server log."};
		case SEGID_WORKER_HAS_NO_SLOT:
			return (Explanation){
				.detail = "No background worker slot is free.",
				.hint =
					"Add segid to shared_preload_libraries, which reserves one, or raise max_worker_processes."};
		case SEGID_WORKERS_ARE_ELSEWHERE:
			return (Explanation){
				.detail = "segid's workers are all busy in other databases.",
				.hint =
					"See what they wait for in pg_stat_activity, or raise segid.max_workers and max_worker_processes."};
		case SEGID_WORKER_STARTING:
			return (Explanation){.detail = "The segid worker is still starting.",
								 .hint = "Try again, or raise segid.claim_timeout."};
		case SEGID_WORKER_SERVING:
			break;
	}
	if (upstream[0] != '\0')
		return (Explanation){.detail = psprintf("Server \"%s\" has not answered.", upstream),
							 .hint = "Check the authority; claims resume by themselves."};
	return (Explanation){
		.detail = psprintf("The segid worker, process %d, has not kept up.", pid),
		.hint =
			"See what it waits for in pg_stat_activity, or raise the tag's max_step or segid.claim_timeout."};
}

/* "what" follows "could not", and "failure" is why the last request failed, if it did. "upstream" may be empty. */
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
			carve->block ? errmsg("tag \"%s\" has fewer than %lld IDs left below its maximum value (%lld)",
								  tag->name, (long long) carve->count, max_value)
						 : errmsg("tag \"%s\" has reached its maximum value (%lld)", tag->name, max_value),
			max_value < PG_INT64_MAX ? errhint("Unless another server has the range above, widen the columns that store it and raise max_value with segid_alter.")
									 : errhint("A bigint has no larger value."));
}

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
