/*
 * main.c
 *		The life of a database's worker.
 *
 * It may exit whenever it likes, since backends start another when they need one.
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

#include "shmem/launcher.h"
#include "store/locks.h"
#include "store/tables.h"
#include "worker/claim.h"
#include "worker/retry.h"
#include "worker/sweep.h"
#include "worker/upstream.h"

#define TICK_MS 100
#define CHORE_SECONDS 1.0

extern PGDLLEXPORT void segid_worker_main(Datum argument);

static uint64 swept_at_count = 0;
static bool leaving = false;

/* Whatever the server, the database or a role has set, claims are durable and uninterrupted. */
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

/* Sets "leaving" once ALTER DATABASE or ALTER ROLE has changed what this worker would start with. */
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
			digest += hash_bytes_extended((const unsigned char *) setting, (int) (row->t_len - row->t_data->t_hoff), 0);
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);

	if (at_start == 0)
		at_start = digest;
	leaving |= digest != at_start;
}

/* Lets the database's owner end this process, as DROP DATABASE ... WITH (FORCE) must. */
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

static void
start_up(void *argument)
{
	belong_to_database_owner();
	check_stored_settings(NULL);
}

static void
do_chores(void *argument)
{
	uint64 count = segid_invalidation_count;

	belong_to_database_owner();
	leaving |= !segid_tables_exist();
	if (count != swept_at_count || leaving)
		segid_sweep();
	swept_at_count = count;
}

/* DROP, RENAME and TEMPLATE lock the database, and then wait a few seconds for it to be empty. */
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

/* Returns whether there was anything to do. */
static bool
serve(void)
{
	List *requests = segid_request_collect();
	List *tasks = NIL;
	ListCell *cell;

	/* After the jobs are taken, so that each is served with the settings that its caller saw. */
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	if (requests != NIL && (segid_worker_transaction(check_stored_settings, NULL) != NULL || leaving))
	{
		leaving = true;
		return true;
	}

	foreach (cell, requests)
	{
		const SegidRequest *request = lfirst(cell);

		if (segid_kind_of(&request->shape)->has_upstream && request->operation.action == SEGID_CLAIM)
			segid_upstream_start(request);
		else
		{
			SegidTask *task = palloc0(sizeof(SegidTask));

			task->request = *request;
			tasks = lappend(tasks, task);
		}
	}
	tasks = list_concat(tasks, segid_upstream_poll());
	if (tasks == NIL)
		return requests != NIL;

	pgstat_report_activity(STATE_RUNNING, "claiming segments");
	segid_claim_serve(tasks);
	pgstat_report_activity(STATE_IDLE, NULL);
	return true;
}

static void
run(void)
{
	MemoryContext context = AllocSetContextCreate(TopMemoryContext, "segid worker", ALLOCSET_DEFAULT_SIZES);
	double busy_at = segid_seconds();
	double chores_at = 0;

	MemoryContextSwitchTo(context);
	for (;;)
	{
		double now;

		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(context);

		segid_retry_due();
		if (serve())
			busy_at = segid_seconds();
		now = segid_seconds();
		if (now >= chores_at)
		{
			/* They fail while someone has locked the tables, and are tried again. */
			(void) segid_worker_transaction(do_chores, NULL);
			chores_at = now + CHORE_SECONDS;
		}
		(void) pgstat_report_stat(false);

		if (leaving || database_is_wanted_empty() ||
			(!segid_upstream_expects_answer() && segid_launcher_should_yield(now - busy_at > TICK_MS / 2000.0)))
			return;
		segid_upstream_wait(TICK_MS);
	}
}

void
segid_worker_main(Datum argument)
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
	run();
}
