/*
 * locks.c
 *		Bounded waits for locks on the catalog tables, and naming who is in the way.
 *
 * The catalog tables are segid's own, in the schema segid. A backend waits for a lock on one until
 * segid.claim_timeout, and the worker does not wait at all. Either way the error names the process
 * that has the lock.
 *
 * The wait is a polling loop. lock_timeout would be simpler, but it works through SIGINT, which
 * ends the worker.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/subtrans.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "storage/procarray.h"
#include "utils/lsyscache.h"

#include "base/clock.h"
#include "base/settings.h"
#include "store/deadline.h"
#include "store/locks.h"

#define POLL_MS 10

static bool never_wait = false;
static int blocking_pid = 0;

/* Makes this process fail at once on a locked table. The worker has other work to get on with. */
void
segid_locks_never_wait(void)
{
	never_wait = true;
}

/* Returns the PID that the latest error about a lock named, or zero, and then forgets it. */
int
segid_locks_take_blocking_pid(void)
{
	int pid = blocking_pid;

	blocking_pid = 0;
	return pid;
}

/*
 * Returns words for an error message that name who has a conflicting lock or, failing that, who is
 * waiting for one. Also records that process in "blocking_pid".
 */
static char *
describe_blocker(const LOCKTAG *tag, LOCKMODE mode)
{
	LockData *locks = GetLockStatusData();
	char *name = "another transaction";

	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];
		LOCKMASK conflicts = GetLockTagsMethodTable(tag)->conflictTab[mode];

		if (memcmp(&lock->locktag, tag, sizeof(LOCKTAG)) != 0 || lock->pid == MyProcPid)
			continue;
		if (lock->holdMask & conflicts)
		{
			blocking_pid = lock->pid;
			return lock->pid == 0 ? "a prepared transaction" : psprintf("process %d", lock->pid);
		}
		if (lock->waitLockMode != NoLock && (LOCKBIT_ON(lock->waitLockMode) & conflicts))
		{
			blocking_pid = lock->pid;
			name = psprintf("process %d", lock->pid);
		}
	}
	return name;
}

/* Whether a process has or awaits more than a reader's lock on a table, as for a row lock. */
bool
segid_may_block_writes(int pid, Oid relation)
{
	LockData *locks = GetLockStatusData();
	bool found = false;
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];

		if (lock->pid == pid && memcmp(&lock->locktag, &tag, sizeof(LOCKTAG)) == 0)
			found |= (lock->holdMask & ~LOCKBIT_ON(AccessShareLock)) != 0 ||
					 lock->waitLockMode > AccessShareLock;
	}
	pfree(locks->locks);
	return found;
}

static void
report_locked(Oid relation, LOCKMODE mode)
{
	LOCKTAG tag;
	const char *name = get_rel_name(relation);

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
	ereport(ERROR,
			errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("table segid.%s is locked by %s", name ? name : "?",
				   describe_blocker(&tag, mode)),
			errhint("Wait for that transaction to end, or end it."));
}

/* Locks a relation, or raises an error after segid.claim_timeout (in the worker, at once). */
void
segid_lock_relation(Oid relation, LOCKMODE mode)
{
	static uint32 wait_event = 0;
	double deadline;

	if (ConditionalLockRelationOid(relation, mode))
		return;

	/*
	 * If this transaction already has a stronger lock, whoever is in the queue is waiting for it,
	 * and polling would never succeed. The lock manager moves a request ahead of such waiters only
	 * if it is willing to wait, so make an ordinary request.
	 */
	if (mode == AccessShareLock && CheckRelationOidLockedByMe(relation, mode, true))
	{
		LockRelationOid(relation, mode);
		return;
	}
	if (wait_event == 0)
		wait_event = WaitEventExtensionNew("SegidCatalogLock");
	deadline = segid_deadline();
	while (!ConditionalLockRelationOid(relation, mode))
	{
		if (never_wait || segid_seconds() >= deadline)
			report_locked(relation, mode);
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, POLL_MS,
						 wait_event);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/*
 * Returns the transaction that has updated or locked a row. The result is invalid if there is none,
 * or if the row has a multixact.
 */
static TransactionId
sole_locker(HeapTuple row)
{
	if (row->t_data->t_infomask & (HEAP_XMAX_INVALID | HEAP_XMAX_IS_MULTI))
		return InvalidTransactionId;
	return HeapTupleHeaderGetRawXmax(row->t_data);
}

/*
 * Returns words for an error message that name who has locked a row. The caller must have a
 * snapshot, which the look-up in pg_subtrans needs.
 */
char *
segid_row_locker(HeapTuple row)
{
	TransactionId xid = sole_locker(row);
	LOCKTAG tag;

	if (TransactionIdIsValid(xid) && TransactionIdIsInProgress(xid))
		xid = SubTransGetTopmostTransaction(xid);
	SET_LOCKTAG_TRANSACTION(tag, xid);
	return describe_blocker(&tag, ShareLock);
}

/*
 * Whether the open transaction wrote or locked a row. A key-share lock does not count, since it
 * does not block an update of the other columns.
 */
bool
segid_row_locked_by_me(HeapTuple row)
{
	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)) ||
		   (TransactionIdIsCurrentTransactionId(sole_locker(row)) &&
			!HEAP_XMAX_IS_KEYSHR_LOCKED(row->t_data->t_infomask));
}
