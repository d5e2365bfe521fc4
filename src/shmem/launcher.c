/*
 * launcher.c
 *		Starting workers, and sharing them between databases.
 *
 * A process can connect to only one database, and there may be more databases than workers. So
 * databases wait in a line, where those with a waiting caller go before those with only prefetches.
 * A new worker is "parked" until it takes the first database in line. A worker makes way for
 * another database by exiting, and starts its own successor.
 *
 * A slot is one of the server's max_worker_processes. segid keeps its last slot even when idle,
 * since a parallel query could otherwise take it. A preloaded library also has a reserved slot,
 * which it registers at start-up. There is no launcher process: backends and workers run this code
 * themselves, under the root's lock.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/guc.h"

#include "shmem/area.h"
#include "shmem/launcher.h"
#include "shmem/layout.h"

#define WORKER_TYPE "segid worker"
#define RESERVED_SLOT 0

#define START_SECONDS 5.0		 /* a worker that has not appeared by then is given up on */
#define FAILED_START_SECONDS 1.0 /* a database's pause after a worker could not connect to it */
#define NO_SLOT_SECONDS 0.01	 /* the pause after the server had no slot */
#define IDLE_SECONDS 2.0		 /* an idle worker then frees its slot, unless it is the last */

/*
 * How long a worker may stay while other databases wait, if it has more requests or is calling an
 * authority.
 */
#define BUSY_TURN_SECONDS 0.1
#define CALLING_TURN_SECONDS 1.0

/* How long a worker counts as busy after segid_launcher_expect_more. */
#define LINGER_SECONDS 0.01

/* A summary of the slots and the line, valid while the root's lock is held. */
typedef struct Census
{
	int held;					 /* slots that segid has */
	int coming;					 /* workers that will take a database from the line */
	int waiting;				 /* databases that a worker could take now */
	double first_since;			 /* when the first of those joined */
	SegidWaitingDatabase *first; /* the one to take next */
	SegidSlot *parked;			 /* a worker with no database */
	SegidSlot *free;			 /* where a new worker would go */
	SegidSlot *own_slot;		 /* the worker of this process's database */
} Census;

static SegidSlot *my_slot = NULL;
static bool connected = false;
static bool keeps_slot = false;
static double busy_until = 0;

static bool
is_reserved(const SegidRoot *root, const SegidSlot *slot)
{
	return root->has_reserved_slot && slot == &root->slots[RESERVED_SLOT];
}

static void
set_state(SegidSlot *slot, SegidSlotState state)
{
	slot->state = state;
	slot->since = segid_seconds();
}

static void
count_slots(SegidRoot *root, Census *census)
{
	for (int i = 0; i < SEGID_MAX_WORKERS; i++)
	{
		SegidSlot *slot = &root->slots[i];

		census->held += slot->state != SEGID_SLOT_FREE;
		census->coming += slot->state != SEGID_SLOT_FREE && slot->state != SEGID_SLOT_SERVING;
		if (slot->state == SEGID_SLOT_PARKED)
			census->parked = slot;
		else if (slot->state == SEGID_SLOT_SERVING && slot->database == MyDatabaseId)
			census->own_slot = slot;
		else if (slot->state == SEGID_SLOT_FREE && census->free == NULL && !is_reserved(root, slot))
			census->free = slot;
	}
}

/*
 * Counts the slots and the line. The caller holds the root's lock, as it does for the other static
 * functions that are given the root, apart from take_slot and take_database.
 */
static Census
take_census(SegidRoot *root, double now)
{
	Census census = {0};

	count_slots(root, &census);
	for (int i = 0; i < root->line_length; i++)
	{
		SegidWaitingDatabase *waiting = &root->line[i];

		if (!waiting->wanted || now < waiting->not_before)
			continue;
		if (census.waiting++ == 0)
			census.first_since = waiting->since;
		if (census.first == NULL || (waiting->awaited && !census.first->awaited))
			census.first = waiting;
	}
	return census;
}

static SegidWaitingDatabase *
find_in_line(SegidRoot *root, Oid database)
{
	for (int i = 0; i < root->line_length; i++)
		if (root->line[i].database == database)
			return &root->line[i];
	return NULL;
}

static void
leave_line(SegidRoot *root, SegidWaitingDatabase *waiting)
{
	root->line_length--;
	memmove(waiting, waiting + 1,
			(root->line + root->line_length - waiting) * sizeof(SegidWaitingDatabase));
}

/*
 * Returns a database's place in the line, adding it at the end if it has none. Returns null if the
 * line is full; its waiters will ask again.
 */
static SegidWaitingDatabase *
join_line(SegidRoot *root, Oid database, double now)
{
	SegidWaitingDatabase *waiting = find_in_line(root, database);

	if (waiting != NULL)
		return waiting;
	for (int i = root->line_length - 1; i >= 0; i--)
		if (!root->line[i].wanted && now >= root->line[i].not_before)
			leave_line(root, &root->line[i]);
	if (root->line_length == SEGID_MAX_WAITING_DATABASES)
		return NULL;
	waiting = &root->line[root->line_length++];
	*waiting = (SegidWaitingDatabase){.database = database, .since = now};
	return waiting;
}

static void
ask_for_worker(SegidRoot *root, Oid database, bool awaited, double now)
{
	SegidWaitingDatabase *waiting = join_line(root, database, now);

	if (waiting == NULL)
		return;
	waiting->wanted = true;
	waiting->awaited |= awaited;
}

/*
 * Describes a worker to the postmaster. With a restart interval of zero, a worker that exits with
 * status 1 keeps its slot and is restarted at once. One that exits with 0 gives the slot back.
 */
static BackgroundWorker
describe_worker(int slot_number, uint32 ticket)
{
	BackgroundWorker worker = {
		.bgw_name = WORKER_TYPE,
		.bgw_type = WORKER_TYPE,
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = 0,
		.bgw_library_name = "segid",
		.bgw_function_name = "segid_serve_database",
		.bgw_main_arg = Int32GetDatum(slot_number),
	};

	memcpy(worker.bgw_extra, &ticket, sizeof(ticket));
	return worker;
}

/* Asks the postmaster for a new worker in a slot. False if the server has none to give. */
static bool
register_worker(SegidRoot *root, SegidSlot *slot)
{
	BackgroundWorker worker = describe_worker((int) (slot - root->slots), slot->ticket + 1);
	BackgroundWorkerHandle *handle;

	if (!RegisterDynamicBackgroundWorker(&worker, &handle))
	{
		root->no_slot_until = segid_seconds() + NO_SLOT_SECONDS;
		return false;
	}
	slot->ticket++;
	slot->handle = *(SegidWorkerHandle *) handle;
	pfree(handle);
	set_state(slot, SEGID_SLOT_STARTING);
	return true;
}

/*
 * Terminates workers that have not appeared in time or run another release, and frees their slots.
 * The postmaster would restart for ever a worker that cannot load the library.
 */
static void
give_up_on_starts(SegidRoot *root, double now)
{
	uint32 refusals = segid_area_refusals();

	for (int i = 0; i < SEGID_MAX_WORKERS; i++)
	{
		SegidSlot *slot = &root->slots[i];

		if (slot->state == SEGID_SLOT_STARTING && !is_reserved(root, slot) &&
			(now - slot->since > START_SECONDS || refusals != root->refusals_seen))
		{
			TerminateBackgroundWorker((BackgroundWorkerHandle *) &slot->handle);
			set_state(slot, SEGID_SLOT_FREE);
		}
	}
	root->refusals_seen = refusals;
}

/*
 * Finds a worker for the databases in line: wakes a parked one, and registers a new one if too few
 * are coming and a slot can be had. Returns the census after that.
 */
static Census
dispatch(SegidRoot *root, double now)
{
	Census census;

	give_up_on_starts(root, now);
	census = take_census(root, now);
	if (census.waiting > 0 && census.parked != NULL)
		SetLatch(census.parked->latch);
	if (census.waiting <= census.coming)
		return census;

	if (census.held < segid_max_workers && census.free != NULL && now >= root->no_slot_until &&
		register_worker(root, census.free))
	{
		census.held++;
		census.coming++;
	}
	else if (census.held == 0 && census.first->awaited)
		root->slot_awaited_at = GetCurrentTimestamp();
	return census;
}

/* If more databases wait than workers are coming, wakes the serving workers to make way. */
static void
wake_workers_if_short(SegidRoot *root, const Census *census)
{
	for (int i = 0; i < SEGID_MAX_WORKERS && census->waiting > census->coming; i++)
		if (root->slots[i].state == SEGID_SLOT_SERVING)
			SetLatch(root->slots[i].latch);
}

/*
 * Has this database's worker look at the queue, or puts the database in line for one. It never
 * waits for the worker.
 */
void
segid_launcher_wake(bool awaited)
{
	SegidRoot *root = segid_root();
	double now = segid_seconds();
	Latch *latch = NULL;
	Census census = {0};

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	count_slots(root, &census);
	if (census.own_slot != NULL)
	{
		census.own_slot->has_work = true;
		latch = census.own_slot->latch;
	}
	else
	{
		ask_for_worker(root, MyDatabaseId, awaited, now);
		census = dispatch(root, now);
		wake_workers_if_short(root, &census);
	}
	LWLockRelease(&root->lock);

	if (latch != NULL)
		SetLatch(latch);
}

/* Rises whenever a worker starts with another release of the library, and so cannot serve. */
uint32
segid_launcher_refusals(void)
{
	return segid_area_refusals();
}

/* Says why this database has no answer yet, for an error. Sets "pid" to its worker's, or zero. */
SegidWorkerStatus
segid_launcher_status(int *pid)
{
	SegidRoot *root = segid_root();
	SegidWorkerStatus status = SEGID_WORKERS_ARE_ELSEWHERE;
	const SegidWaitingDatabase *waiting;
	Census census;

	LWLockAcquire(&root->lock, LW_SHARED);
	census = take_census(root, segid_seconds());
	waiting = find_in_line(root, MyDatabaseId);
	*pid = census.own_slot != NULL ? census.own_slot->pid : 0;
	if (census.own_slot != NULL)
		status = SEGID_WORKER_SERVING;
	else if (waiting != NULL && waiting->not_before > 0)
		status = SEGID_WORKER_CANNOT_CONNECT;
	else if (census.held == 0)
		status = SEGID_WORKER_HAS_NO_SLOT;
	else if (census.coming >= census.waiting)
		status = SEGID_WORKER_STARTING;
	LWLockRelease(&root->lock);
	return status;
}

SegidSlotsView
segid_launcher_slots(void)
{
	SegidRoot *root = segid_root();
	Census census = {0};
	SegidSlotsView view;

	LWLockAcquire(&root->lock, LW_SHARED);
	count_slots(root, &census);
	view = (SegidSlotsView){census.held, root->has_reserved_slot, root->slot_awaited_at};
	LWLockRelease(&root->lock);
	return view;
}

/*
 * Frees an exiting worker's slot, or registers a successor if one is needed. Returns true if the
 * postmaster must restart this worker instead, so that the slot is not lost.
 */
static bool
pass_on_slot(SegidRoot *root, double now)
{
	Census census;

	set_state(my_slot, SEGID_SLOT_FREE);
	if (is_reserved(root, my_slot))
		return true;
	census = take_census(root, now);
	if (census.held >= segid_max_workers ||
		(census.waiting <= census.coming && !(keeps_slot && census.held == 0)))
		return false;

	/*
	 * A restart writes a line to the log. So use it only to keep segid's last slot, when the server
	 * has no other one for a successor.
	 */
	return !register_worker(root, my_slot) && census.held == 0;
}

/*
 * Runs however the worker exits. It passes on the slot, and sets the exit status that tells the
 * postmaster whether to restart the worker.
 */
static void
detach(int code, Datum arg)
{
	SegidRoot *root = segid_root();
	double now = segid_seconds();
	Census census;
	bool restart;

	/* An error outside a transaction comes straight here, with whatever locks it held. */
	LWLockReleaseAll();
	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	if (OidIsValid(my_slot->database) && !connected)
	{
		SegidWaitingDatabase *waiting = join_line(root, my_slot->database, now);

		if (waiting != NULL)
			waiting->not_before = now + FAILED_START_SECONDS;
	}
	restart = pass_on_slot(root, now);
	if (restart)
		set_state(my_slot, SEGID_SLOT_STARTING);
	census = take_census(root, now);
	wake_workers_if_short(root, &census);
	LWLockRelease(&root->lock);

	/* Calling proc_exit again changes the status. The remaining exit callbacks still run. */
	if (restart != (code != 0))
		proc_exit(restart ? 1 : 0);
}

/*
 * Takes the slot that this worker was registered for. Returns false if the worker was given up on,
 * or its registration is left over from before a crash.
 */
static bool
take_slot(SegidRoot *root)
{
	SegidSlot *slot = &root->slots[DatumGetInt32(MyBgworkerEntry->bgw_main_arg)];
	uint32 ticket;

	memcpy(&ticket, MyBgworkerEntry->bgw_extra, sizeof(ticket));
	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	if (slot->ticket == ticket && (slot->state == SEGID_SLOT_STARTING || is_reserved(root, slot)))
	{
		set_state(slot, SEGID_SLOT_PARKED);
		slot->database = InvalidOid;
		slot->pid = MyProcPid;
		slot->latch = MyLatch;
		my_slot = slot;

		/* Registered before connecting, so it runs after the last transaction has ended. */
		before_shmem_exit(detach, (Datum) 0);
	}
	LWLockRelease(&root->lock);
	return my_slot != NULL;
}

/*
 * Takes the first database in line, if there is one. Returns false if the worker should exit,
 * because there is none and it is not needed to keep a slot.
 */
static bool
take_database(SegidRoot *root)
{
	double now = segid_seconds();
	Census census;
	bool needed;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	census = take_census(root, now);
	needed = census.first != NULL || census.held == 1 || is_reserved(root, my_slot);
	if (census.first != NULL)
	{
		my_slot->database = census.first->database;
		set_state(my_slot, SEGID_SLOT_SERVING);
		leave_line(root, census.first);
		(void) dispatch(root, now);
	}
	else if (!needed)
		set_state(my_slot, SEGID_SLOT_LEAVING);
	LWLockRelease(&root->lock);
	keeps_slot = !needed;
	return needed;
}

/*
 * Waits until a database needs this new worker, and returns its OID. An invalid OID means that the
 * worker should exit.
 */
Oid
segid_launcher_attach(void)
{
	uint32 wait_event;

	if (segid_area_refuses_worker() || !take_slot(segid_root()))
		return InvalidOid;
	wait_event = WaitEventExtensionNew("SegidWorkerIdle");
	while (take_database(segid_root()) && !OidIsValid(my_slot->database))
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 (long) (FAILED_START_SECONDS * 1000), wait_event);
		ResetLatch(MyLatch);

		/* Exit before CHECK_FOR_INTERRUPTS, which would log a FATAL for an idle worker. */
		if (ProcDiePending)
			return InvalidOid;
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
	}
	return my_slot->database;
}

/* Records that the worker has connected, so that its exit does not count as a failed start. */
void
segid_launcher_ready(void)
{
	connected = true;
}

/* The worker is about to look at the queue. */
void
segid_launcher_begin_round(void)
{
	SegidRoot *root = segid_root();

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	my_slot->has_work = false;
	LWLockRelease(&root->lock);
}

/*
 * Whether a request has come since segid_launcher_begin_round. The latch cannot tell, because any
 * wait during a commit resets it.
 */
bool
segid_launcher_has_work(void)
{
	SegidRoot *root = segid_root();
	bool has_work;

	LWLockAcquire(&root->lock, LW_SHARED);
	has_work = my_slot->has_work;
	LWLockRelease(&root->lock);
	return has_work;
}

/*
 * Says that another request is likely to follow at once. A counter buffers no numbers, so a client
 * that keeps drawing asks again as soon as it has its answer. If the worker made way in that
 * moment, each number would cost the start of a process.
 */
void
segid_launcher_expect_more(void)
{
	busy_until = segid_seconds() + LINGER_SECONDS;
}

/* Whether this worker has had its turn, and a database waits that no worker is coming for. */
static bool
must_make_way(const SegidRoot *root, const Census *census, SegidWorkerLoad load, double now)
{
	double turn = load == SEGID_WORKER_CALLING ? CALLING_TURN_SECONDS : 0;

	if (census->waiting <= census->coming)
		return false;
	if (my_slot->has_work || now < busy_until)
		turn = Max(turn, BUSY_TURN_SECONDS);

	/*
	 * The reserved worker's exit is logged, as a restart. So it lets the other workers make way,
	 * unless none of them has changed its state for a while.
	 */
	if (is_reserved(root, my_slot) && census->held > 1)
	{
		for (int i = 0; i < SEGID_MAX_WORKERS; i++)
			if (root->slots[i].state != SEGID_SLOT_FREE &&
				now - root->slots[i].since < 2 * CALLING_TURN_SECONDS)
				return false;
		turn = Max(turn, 2 * CALLING_TURN_SECONDS);
	}
	return now - Max(my_slot->since, census->first_since) >= turn;
}

/* Stops taking requests. If some have come, the database joins the line again. */
static void
start_leaving(SegidRoot *root, double now)
{
	set_state(my_slot, SEGID_SLOT_LEAVING);
	if (my_slot->has_work)
		ask_for_worker(root, my_slot->database, false, now);
}

/*
 * Whether the worker should exit, to make way for another database or to give back a spare slot.
 * After true it gets no more requests, so it must exit.
 */
bool
segid_launcher_should_leave(SegidWorkerLoad load, double idle_seconds)
{
	SegidRoot *root = segid_root();
	double now = segid_seconds();
	Census census;
	bool spare;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	census = dispatch(root, now);
	spare = !is_reserved(root, my_slot) && !my_slot->has_work && load == SEGID_WORKER_IDLE &&
			census.held - census.coming > 1 &&
			(idle_seconds > IDLE_SECONDS || census.held > segid_max_workers);
	keeps_slot = spare || must_make_way(root, &census, load, now);
	if (keeps_slot)
		start_leaving(root, now);
	LWLockRelease(&root->lock);
	return keeps_slot;
}

/*
 * Announces that the worker exits for a reason of its own. With "keep_slot", a successor follows if
 * this is segid's last slot.
 */
void
segid_launcher_leave(bool keep_slot)
{
	SegidRoot *root = segid_root();

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	start_leaving(root, segid_seconds());
	LWLockRelease(&root->lock);
	keeps_slot = keep_slot;
}

/* Registers the worker of the reserved slot. */
void
segid_launcher_preload(void)
{
	BackgroundWorker worker = describe_worker(RESERVED_SLOT, 0);

	RegisterBackgroundWorker(&worker);
}
