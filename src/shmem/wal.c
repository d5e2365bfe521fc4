/*
 * wal.c
 *		Making a WAL record outlast a crash and a synchronous failover, with no commit.
 *
 * The server's own wait for a standby has no time limit, obeys the caller's synchronous_commit, and
 * returns when cancelled as if the standby had answered. So this compares positions instead.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/lwlock.h"

#include "base/clock.h"
#include "base/compat.h"
#include "shmem/wal.h"
#include "store/deadline.h"

/* A latch sleeps whole milliseconds, which is longer than a near standby takes. */
#define FIRST_PAUSE_US 50
#define LONGEST_PAUSE_US 10000

static XLogRecPtr known_durable = InvalidXLogRecPtr;

/* Returns how far the synchronous standbys have flushed, or the maximum if none is configured. */
static XLogRecPtr
acknowledged_position(void)
{
	XLogRecPtr position = PG_UINT64_MAX;

	LWLockAcquire(SyncRepLock, LW_SHARED);
	if (max_wal_senders > 0 && SEGID_SYNC_STANDBYS_DEFINED(WalSndCtl))
		position = WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH];
	LWLockRelease(SyncRepLock);
	return position;
}

/* Whether a record is flushed here and on the synchronous standbys. Not for use during recovery. */
bool
segid_wal_is_durable(XLogRecPtr lsn)
{
	if (lsn > known_durable)
	{
		/*
		 * Read the flush position first. If a synchronous standby is configured between the two
		 * reads, nothing that is flushed after that may count as durable without it.
		 */
		XLogRecPtr flushed = GetFlushRecPtr(NULL);
		XLogRecPtr acknowledged = acknowledged_position();

		known_durable = Max(known_durable, Min(flushed, acknowledged));
	}
	return lsn <= known_durable;
}

/* Leaves the flush to the WAL writer, as an asynchronous commit does. */
void
segid_wal_flush_soon(XLogRecPtr lsn)
{
	XLogSetAsyncXactLSN(lsn);
}

/* Flushes a record and waits for the standbys. Returns false at segid.claim_timeout. */
bool
segid_wal_await(XLogRecPtr lsn)
{
	double deadline = segid_deadline();
	long pause = FIRST_PAUSE_US;

	XLogFlush(lsn);
	while (!segid_wal_is_durable(lsn))
	{
		if (segid_seconds() >= deadline)
			return false;
		pgstat_report_wait_start(WAIT_EVENT_SYNC_REP);
		pg_usleep(pause);
		pgstat_report_wait_end();
		CHECK_FOR_INTERRUPTS();
		pause = Min(pause + pause / 4, LONGEST_PAUSE_US);
	}
	return true;
}
