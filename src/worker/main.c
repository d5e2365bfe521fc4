/*
 * main.c
 *		The life of a database's worker.
 *
 * Reserving IDs must not roll back with the transaction that asked for them, so a background worker
 * does it in transactions of its own. Backends post requests in shared memory and deliver them,
 * which puts them on the worker's queue. Each round of the main loop serves tags (claim.c and
 * upstream.c) and counters (count.c), does some housekeeping, and decides whether to exit.
 *
 * The worker may exit at any time. A request stays pending until it is answered, and backends start
 * another worker when they need one.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_db_role_setting.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "shmem/counter_request.h"
#include "shmem/launcher.h"
#include "store/locks.h"
#include "store/tables.h"
#include "worker/batch.h"
#include "worker/claim.h"
#include "worker/count.h"
#include "worker/retry.h"
#include "worker/sweep.h"
#include "worker/upstream.h"

/* The longest sleep between two rounds, and the usual time between two runs of do_chores. */
#define TICK_MS 100
#define CHORE_SECONDS 1.0

extern PGDLLEXPORT void segid_serve_database(Datum argument);

/* Each of these makes the worker exit at the end of the round. */
static bool settings_changed = false;
static bool extension_dropped = false;

/*
 * Overrides every setting that could weaken or interrupt a claim's commit, whatever the server, the
 * database or a role has set. Settings that this server version lacks are skipped.
 */
static void
override_settings(void)
{
	static const char *const settings[][2] = {
		{"synchronous_commit", "on"},
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"default_transaction_deferrable", "off"},
		{"statement_timeout", "0"},
		{"lock_timeout", "0"},
		{"transaction_timeout", "0"},
		{"idle_in_transaction_session_timeout", "0"},
		{"idle_session_timeout", "0"},
		{"exit_on_error", "off"},
		{"search_path", "pg_catalog, pg_temp"},
	};

	for (size_t i = 0; i < lengthof(settings); i++)
		if (GetConfigOption(settings[i][0], true, false) != NULL)
			SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
}

/*
 * Sets "settings_changed" once ALTER DATABASE or ALTER ROLE has changed the settings that this
 * worker would start with. A running process never picks those up, so a new worker has to take
 * over. The first call records a hash of the rows that apply, and later calls compare with it.
 */
static void
check_stored_settings(void *argument)
{
	static uint64 at_start = 0;
	Relation rel = table_open(DbRoleSettingRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(rel, InvalidOid, false, NULL, 0, NULL);
	uint64 digest = 1;
	HeapTuple row;

	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_db_role_setting setting = (Form_pg_db_role_setting) GETSTRUCT(row);

		if ((!OidIsValid(setting->setdatabase) || setting->setdatabase == MyDatabaseId) &&
			(!OidIsValid(setting->setrole) || setting->setrole == GetSessionUserId()))
			digest += hash_bytes_extended((const unsigned char *) setting,
										  (int) (row->t_len - row->t_data->t_hoff), 0);
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);

	if (at_start == 0)
		at_start = digest;
	settings_changed |= digest != at_start;
}

/*
 * Shows this process as one of the database owner's, so that the owner's DROP DATABASE ... WITH
 * (FORCE) may end it. The rights with which the worker runs do not change.
 */
static void
belong_to_database_owner(void)
{
	HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));

	if (HeapTupleIsValid(row))
	{
		MyProc->roleId = ((Form_pg_database) GETSTRUCT(row))->datdba;
		ReleaseSysCache(row);
	}
}

/* The body of the worker's first transaction. */
static void
start_up(void *argument)
{
	belong_to_database_owner();
	check_stored_settings(NULL);
}

/*
 * Housekeeping, in a transaction: notices a new database owner or a dropped extension, and frees
 * the shared memory of dropped objects.
 */
static void
do_chores(void *argument)
{
	belong_to_database_owner();
	extension_dropped = !segid_tables_exist();
	if (extension_dropped)
		segid_sweep_database();
	else if (segid_sweep_is_due())
		segid_sweep_some();
}

/*
 * Whether a command needs every process to leave this database. DROP DATABASE, a rename, and CREATE
 * DATABASE with this one as its template all lock the database, and then wait a few seconds for it
 * to be empty. So the test is whether that lock is taken.
 */
static bool
database_is_wanted_empty(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	(void) LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

/* Delivers requests again, so that the next worker finds them in the queue. */
static void
hand_back(List *requests)
{
	ListCell *cell;

	foreach (cell, requests)
		segid_request_deliver(((SegidRequest *) lfirst(cell))->entry, false);
}

/*
 * Serves the tags' requests that have been delivered, and those that an authority has answered. An
 * upstream tag's claim first goes to its authority, the server that it gets its IDs from. Returns
 * whether there was any work.
 */
static bool
serve_tags(void)
{
	List *delivered = segid_request_collect();
	List *ready = NIL;
	ListCell *cell;

	/*
	 * Reload only after taking the requests, so that none is served with older settings than its
	 * caller saw.
	 */
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	if (delivered != NIL &&
		(segid_worker_transaction(check_stored_settings, NULL) != NULL || settings_changed))
	{
		settings_changed = true;
		hand_back(delivered);
		return true;
	}

	foreach (cell, delivered)
	{
		SegidRequest *request = lfirst(cell);

		if (segid_kind_of(&request->shape)->has_upstream &&
			request->operation.action == SEGID_CLAIM)
			segid_upstream_start(request);
		else
			ready = lappend(ready, request);
	}
	ready = list_concat(ready, segid_upstream_poll());
	if (ready == NIL)
		return delivered != NIL;

	pgstat_report_activity(STATE_RUNNING, "claiming segments");
	segid_claim_serve(ready);
	pgstat_report_activity(STATE_IDLE, NULL);
	return true;
}

/* Serves the counters' requests. Returns whether there was any. */
static bool
serve_counters(void)
{
	List *requests = segid_counts_collect();

	if (requests != NIL)
		segid_count_serve(requests);
	return requests != NIL;
}

/* Whether the worker must exit now. If so, the launcher has been told. */
static bool
must_leave(double idle_seconds)
{
	SegidWorkerLoad load = segid_retry_is_planned() ? SEGID_WORKER_RETRYING : SEGID_WORKER_IDLE;

	if (extension_dropped || settings_changed || database_is_wanted_empty())
	{
		segid_launcher_leave(!extension_dropped);
		return true;
	}
	if (segid_upstream_unfinished() != NIL)
		load = SEGID_WORKER_CALLING;
	return segid_launcher_should_leave(load, idle_seconds);
}

/* Serves requests until the worker must exit. What a round allocates is freed by the next. */
static void
main_loop(void)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "segid worker", ALLOCSET_DEFAULT_SIZES);
	double busy_at = segid_seconds();
	double chores_at = busy_at;

	MemoryContextSwitchTo(context);
	for (;;)
	{
		double now;

		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(context);

		segid_retry_due();
		segid_launcher_begin_round();
		if (serve_tags())
			busy_at = segid_seconds();
		if (serve_counters())
			busy_at = segid_seconds();
		now = segid_seconds();
		if (now - chores_at >= (segid_sweep_is_due() ? TICK_MS / 1000.0 : CHORE_SECONDS))
		{
			/* The chores fail while someone has locked the tables. They are run again later. */
			(void) segid_worker_transaction(do_chores, NULL);
			chores_at = now;
		}
		if (must_leave(now - busy_at))
			break;
		(void) pgstat_report_stat(false);
		if (!segid_launcher_has_work())
			segid_upstream_wait(TICK_MS);
	}
	hand_back(segid_upstream_unfinished());
}

/* The worker's main function. It waits until a database needs it, and serves that one. */
void
segid_serve_database(Datum argument)
{
	Oid database;
	ErrorData *error;

	/* A cancelled wait for the standby looks like a commit, so a cancel must end the process. */
	pqsignal(SIGINT, die);
	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();

	database = segid_launcher_attach();
	if (!OidIsValid(database))
		return;
	override_settings();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
	segid_locks_never_wait();
	error = segid_worker_transaction(start_up, NULL);
	if (error != NULL)
		ReThrowError(error);
	segid_launcher_ready();
	main_loop();
}
