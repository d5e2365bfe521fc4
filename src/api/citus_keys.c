/*
 * citus_keys.c
 *		Keeping a Citus transaction from using a key that it has erased.
 *
 * One transaction can have several connections to a node: for each of its roles, and for parallel
 * statements. Only the one that erased a key knows so before the commit. The others would go on
 * making public IDs with the old key, even if the prefix has a new one by now.
 *
 * So the connection that erases a key holds a lock, which is named after the prefix and the process
 * that serves the client. That process's other connections refuse the prefix while the lock is
 * held. Other clients are not affected.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/guc.h"

#include "api/citus.h"

/* Citus names its connections with this and a number, whose last ten digits are that process. */
#define CONNECTION_NAME "citus_internal gpid="
#define PROCESSES_PER_NODE UINT64CONST(10000000000)

static bool
is_citus_connection(void)
{
	return strncmp(application_name, CONNECTION_NAME, strlen(CONNECTION_NAME)) == 0;
}

static LOCKTAG
lock_for(const char *prefix)
{
	uint64 process = MyProcPid;
	LOCKTAG lock = {.locktag_type = LOCKTAG_USERLOCK, .locktag_lockmethodid = USER_LOCKMETHOD};

	if (is_citus_connection())
		process = strtou64(application_name + strlen(CONNECTION_NAME), NULL, 10);
	lock.locktag_field1 = MyDatabaseId;
	lock.locktag_field2 = (uint32) (process % PROCESSES_PER_NODE);
	lock.locktag_field3 = hash_bytes((const unsigned char *) prefix, (int) strlen(prefix));
	return lock;
}

/* Tells this transaction's other connections to this node that the name has been forgotten. */
void
segid_citus_key_erased(const char *prefix)
{
	LOCKTAG lock = lock_for(prefix);

	(void) LockAcquire(&lock, RowExclusiveLock, false, false);
}

/* Raises an error if another connection of this transaction has erased the prefix's key. */
void
segid_citus_check_key(const char *prefix)
{
	LOCKTAG lock;

	if (!is_citus_connection())
		return;
	lock = lock_for(prefix);
	if (LockAcquire(&lock, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		ereport(ERROR,
				errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("this connection to a Citus node still has the old key of prefix \"%s\"",
					   prefix),
				errdetail("The transaction erased the key over another connection."),
				errhint("Commit before using the prefix."));
	(void) LockRelease(&lock, ShareLock, false);
}
