/*
 * launcher.c
 *		Starting a database's worker, and sharing worker slots between databases.
 *
 * Backends that need a worker call segid_launcher_wake every few milliseconds. Databases get one in the
 * order in which they first asked, and a running worker leaves for a database that is kept waiting.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"

#include "shmem/launcher.h"

#define WORKER_TYPE "segid worker"

#define STILL_ASKING_SECONDS 0.2 /* a database that asked this recently holds up those behind it */
#define KEEP_PLACE_SECONDS 2.0	 /* one that has not asked for this long loses its place */
#define START_SECONDS 2.0		 /* a worker that has not appeared by then is given up on */
#define FAILED_START_SECONDS 1.0 /* the pause after a worker that could not connect */
#define TURN_SECONDS 0.25		 /* how long a busy worker keeps its slot while others wait */

static SegidWorkerInfo *my_info = NULL;
static bool connected = false;

static bool
has_worker(const SegidWorkerInfo *info, double now)
{
	return info->state == SEGID_WORKER_RUNNING || (info->state == SEGID_WORKER_STARTING && now < info->not_before);
}

static bool
is_asking(const SegidWorkerInfo *info, double now)
{
	return info->state == SEGID_WORKER_WAITING && now - info->asked_at < STILL_ASKING_SECONDS && now >= info->not_before;
}

static bool
is_abandoned(const SegidWorkerInfo *info, double now)
{
	return info->state == SEGID_WORKER_FREE || (!has_worker(info, now) && now - info->asked_at > KEEP_PLACE_SECONDS);
}

static SegidWorkerInfo *
find_info(SegidRoot *root)
{
	for (int i = 0; i < SEGID_MAX_WORKER_INFOS; i++)
		if (root->workers[i].state != SEGID_WORKER_FREE && root->workers[i].database == MyDatabaseId)
			return &root->workers[i];
	return NULL;
}

/* Null if the line is full. */
static SegidWorkerInfo *
join_line(SegidRoot *root, double now)
{
	SegidWorkerInfo *info = find_info(root);

	for (int i = 0; info == NULL && i < SEGID_MAX_WORKER_INFOS; i++)
		if (is_abandoned(&root->workers[i], now))
			info = &root->workers[i];
	if (info == NULL)
		return NULL;

	if (is_abandoned(info, now))
		*info = (SegidWorkerInfo){.database = MyDatabaseId, .ticket = info->ticket, .since = now};
	if (!has_worker(info, now))
		info->state = SEGID_WORKER_WAITING;
	info->asked_at = now;
	return info;
}

static int
count_workers(const SegidRoot *root, double now)
{
	int count = 0;

	for (int i = 0; i < SEGID_MAX_WORKER_INFOS; i++)
		count += has_worker(&root->workers[i], now);
	return count;
}

static SegidWorkerInfo *
first_in_line(SegidRoot *root, double now)
{
	SegidWorkerInfo *first = NULL;

	for (int i = 0; i < SEGID_MAX_WORKER_INFOS; i++)
		if (is_asking(&root->workers[i], now) && (first == NULL || root->workers[i].since < first->since))
			first = &root->workers[i];
	return first;
}

static void
start_worker(SegidRoot *root, SegidWorkerInfo *info, uint32 ticket)
{
	BackgroundWorker worker = {
		.bgw_type = WORKER_TYPE,
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "segid",
		.bgw_function_name = "segid_worker_main",
		.bgw_main_arg = Int32GetDatum((int32) (info - root->workers)),
	};

	snprintf(worker.bgw_name, sizeof(worker.bgw_name), WORKER_TYPE " for database %u", MyDatabaseId);
	memcpy(worker.bgw_extra, &ticket, sizeof(ticket));
	if (RegisterDynamicBackgroundWorker(&worker, NULL))
		return;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	if (info->state == SEGID_WORKER_STARTING && info->ticket == ticket)
	{
		info->state = SEGID_WORKER_WAITING;
		info->not_before = 0;
		info->no_slot = true;
	}
	LWLockRelease(&root->lock);
}

/* Wakes this database's worker, or starts it if it is this database's turn. Never waits. */
void
segid_launcher_wake(void)
{
	SegidRoot *root = segid_root();
	double now = segid_seconds();
	Latch *latch = NULL;
	SegidWorkerInfo *info;
	bool start = false;
	uint32 ticket = 0;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	info = join_line(root, now);
	if (info != NULL && info->state == SEGID_WORKER_RUNNING)
		latch = info->latch;
	else if (info != NULL && info == first_in_line(root, now) && count_workers(root, now) < segid_max_workers)
	{
		start = true;
		ticket = ++info->ticket;
		info->state = SEGID_WORKER_STARTING;
		info->not_before = now + START_SECONDS;
	}
	LWLockRelease(&root->lock);

	if (latch != NULL)
		SetLatch(latch);
	if (start)
		start_worker(root, info, ticket);
}

/* A copy of this database's seat, to explain a wait. "not_before" is zero unless it is in force. */
SegidWorkerInfo
segid_launcher_peek(void)
{
	SegidRoot *root = segid_root();
	double now = segid_seconds();
	SegidWorkerInfo copy = {.state = SEGID_WORKER_WAITING};
	SegidWorkerInfo *info;

	LWLockAcquire(&root->lock, LW_SHARED);
	info = find_info(root);
	if (info != NULL)
		copy = *info;
	copy.no_slot = count_workers(root, now) < segid_max_workers;
	if (copy.not_before <= now)
		copy.not_before = 0;
	LWLockRelease(&root->lock);
	return copy;
}

static void
detach(int code, Datum arg)
{
	SegidRoot *root = segid_root();

	/* An error outside a transaction comes straight here, with whatever locks it held. */
	LWLockReleaseAll();
	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	my_info->state = connected ? SEGID_WORKER_FREE : SEGID_WORKER_WAITING;
	my_info->not_before = segid_seconds() + FAILED_START_SECONDS;
	LWLockRelease(&root->lock);
}

/* Returns the database to serve, or InvalidOid if this worker came too late. */
Oid
segid_launcher_attach(void)
{
	SegidRoot *root = segid_root();
	SegidWorkerInfo *info = &root->workers[DatumGetInt32(MyBgworkerEntry->bgw_main_arg)];
	Oid database = InvalidOid;
	uint32 ticket;

	memcpy(&ticket, MyBgworkerEntry->bgw_extra, sizeof(ticket));
	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	if (info->state == SEGID_WORKER_STARTING && info->ticket == ticket)
	{
		info->state = SEGID_WORKER_RUNNING;
		info->pid = MyProcPid;
		info->latch = MyLatch;
		info->since = segid_seconds();
		database = info->database;
		my_info = info;

		/* Registered before connecting, so it runs after the last transaction has ended. */
		before_shmem_exit(detach, (Datum) 0);
	}
	LWLockRelease(&root->lock);
	return database;
}

/* The worker has connected, so a successor may start as soon as it is gone. */
void
segid_launcher_ready(void)
{
	connected = true;
}

/* Whether to exit for another database's sake. The caller must then do so. */
bool
segid_launcher_should_yield(bool idle)
{
	SegidRoot *root = segid_root();
	double now = segid_seconds();
	SegidWorkerInfo *waiting;
	int workers;
	bool yield = false;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	waiting = first_in_line(root, now);
	workers = count_workers(root, now);
	if (waiting != NULL && (waiting->no_slot || workers >= segid_max_workers) && now - waiting->yielded_at > TURN_SECONDS)
	{
		/* An idle worker gets the chance to leave before a busy one has to. */
		yield = idle || now - Max(my_info->since, waiting->since) > TURN_SECONDS;
		if (yield)
			waiting->yielded_at = now;
	}
	LWLockRelease(&root->lock);
	return yield || (idle && workers > segid_max_workers);
}
