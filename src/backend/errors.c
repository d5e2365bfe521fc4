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

typedef struct Explanation
{
	int code;
	const char *state; /* follows the tag's name */
	const char *detail;
	const char *hint;
} Explanation;

static const Explanation obstacles[] = {
	[SEGID_NO_MARK] = {
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		"has no mark",
		"It is in segid.tags but not in segid.marks, as after an unfinished restore.",
		"Restore segid.marks, or call segid_advance with a value above every ID ever issued.",
	},
	[SEGID_FROZEN] = {
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		"is frozen",
		"It was stopped with segid_freeze, and another server may have taken it over.",
		"If no other server issues it, run segid_thaw.",
	},
	[SEGID_HELD] = {
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		"is held after a restore",
		"Its mark comes from another cluster, database or timeline, and segid.hold_after is set.",
		"Call segid_advance with a value above every ID ever issued.",
	},
	[SEGID_FENCE_UNSET] = {
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		"is held after a restore without its fence",
		"Its mark comes from a database that had a fence, and segid.fence_directory is not set here.",
		"Set segid.fence_directory to that folder, or call segid_advance with a value above every ID ever issued.",
	},
	[SEGID_WRONG_SHAPE] = {
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		"has issued IDs in another mode or layout",
		"Other servers could issue the same IDs after the change.",
		"Create it as segid.marks.shape describes, or use a new tag that starts above every server's mark.",
	},
	[SEGID_UPSTREAM_BEHIND] = {
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		"is held because its authority is behind this server",
		"The authority offered IDs at or below this server's mark, as it would after a restore from an old backup, or if its marks are replicated here.",
		"On the authority, call segid_advance with a value above every shard's mark. Then call segid_advance here.",
	},
	[SEGID_UPSTREAM_EXHAUSTED] = {
		ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED,
		"has reached its maximum value on its authority",
		"The authority has too few IDs left to give.",
		"Raise max_value there with segid_alter.",
	},
	[SEGID_UPSTREAM_IS_SELF] = {
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		"is its own upstream",
		"Its foreign server leads back to this database.",
		"Point the foreign server at the authority. On the authority itself, create the tag without an upstream.",
	},
	[SEGID_NO_FREE_NODE] = {
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		"got no node number from its authority",
		"Every number that fits the tag's node_bits is taken.",
		"On the authority, delete the rows of retired servers from segid.nodes.",
	},
};

void
segid_report_obstacle(const char *tag, SegidObstacle obstacle)
{
	const Explanation *why = &obstacles[obstacle];

	Assert(obstacle != SEGID_NO_OBSTACLE);
	ereport(ERROR, errcode(why->code), errmsg("tag \"%s\" %s", tag, why->state), errdetail("%s", why->detail), errhint("%s", why->hint));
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

static Explanation
explain_wait(const SegidTag *tag, const SegidFailure *failure)
{
	SegidWorkerInfo info = segid_launcher_peek();

	if (info.state == SEGID_WORKER_RUNNING && waits_for_standby(info.pid))
		return (Explanation){.detail = "The claim is waiting for a synchronous standby.",
							 .hint = "Bring back a standby that synchronous_standby_names lists."};
	if (info.state == SEGID_WORKER_WAITING && info.not_before > 0)
		return (Explanation){.detail = "The segid worker could not connect to the database.", .hint = "See the server log."};
	if (failure != NULL)
		return (Explanation){.detail = psprintf("The last attempt failed: %s.", failure->message),
							 .hint = failure->hint[0] != '\0' ? failure->hint : "See the server log."};
	if (info.state == SEGID_WORKER_WAITING && info.no_slot)
		return (Explanation){.detail = "No background worker slot is free.",
							 .hint = "Raise max_worker_processes above max_parallel_workers."};
	if (info.state == SEGID_WORKER_WAITING)
		return (Explanation){.detail = "Other databases have all the workers that segid.max_workers allows.",
							 .hint = "Raise segid.max_workers."};
	if (info.state != SEGID_WORKER_RUNNING)
		return (Explanation){.detail = "The segid worker is still starting.", .hint = "Try again, or raise segid.claim_timeout."};
	if (segid_kind_of(&tag->definition.shape)->has_upstream)
		return (Explanation){.detail = psprintf("Server \"%s\" has not answered.", NameStr(tag->definition.upstream)),
							 .hint = "Check the authority; claims resume by themselves."};
	return (Explanation){.detail = psprintf("The segid worker, process %d, has not kept up.", info.pid),
						 .hint = "See what it waits for in pg_stat_activity, or raise the tag's max_step or segid.claim_timeout."};
}

/* "failure" is why the last request failed, if it did. */
void
segid_report_timeout(const SegidTag *tag, SegidMailboxId mailbox_id, const SegidFailure *failure)
{
	Explanation why = explain_wait(tag, failure);
	char *limit = segid_claim_timeout_ms % 1000 == 0 ? psprintf("%d s", segid_claim_timeout_ms / 1000)
													 : psprintf("%d ms", segid_claim_timeout_ms);

	ereport(ERROR,
			errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			mailbox_id == SEGID_CLAIM_MAILBOX ? errmsg("could not claim a segment for tag \"%s\" within %s", tag->name, limit)
											  : errmsg("could not write the mark of tag \"%s\" within %s", tag->name, limit),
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
			errmsg("the clock is %lld ms behind the last ID of tag \"%s\"", (long long) behind_ms, tag->name),
			errdetail("That is more than segid.clock_tolerance (%d ms).", segid_clock_tolerance_ms),
			errhint("Correct the clock, wait for it, or run segid_alter(%s, on_clock_rollback => 'continue').",
					quote_literal_cstr(tag->name)));
}
