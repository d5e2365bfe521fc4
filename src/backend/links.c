/*
 * links.c
 *		Keeping a horizon from a query whose plan lacks a guarded table's new child.
 *
 * ATTACH PARTITION and INHERIT wait for no reader, so a query's snapshot may see rows that its plan
 * does not. A stronger lock on the parent would deadlock with a reader that waits for the default
 * partition. So store/coverage.c tells such a plan by the invalidation message, which leaves two
 * gaps. The server sends that message only after the commit is visible, and a connection hears
 * none before its first poll. A lock that outlasts the sending closes the first, and the time of
 * the commit closes the second.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "backend/links.h"
#include "shmem/watch.h"

/* The time of a link whose transaction may not have ended. */
#define PENDING DT_NOEND

/* The sources whose tables this transaction has given a child, in TopTransactionContext. */
static List *linked = NIL;

/* How many of them it has marked as pending. */
static int pending = 0;

static LOCKTAG
lock_of(uint64 source)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, InheritsRelationId, (uint32) source, source >> 48);
	return tag;
}

/* Called when this transaction has given a child to a table that has a guard of the source. */
void
segid_links_note(uint64 source)
{
	MemoryContext old_context;
	ListCell *cell;

	foreach (cell, linked)
	{
		if (*(uint64 *) lfirst(cell) == source)
			return;
	}
	old_context = MemoryContextSwitchTo(TopTransactionContext);
	linked = lappend(linked, memcpy(palloc(sizeof(source)), &source, sizeof(source)));
	MemoryContextSwitchTo(old_context);
}

void
segid_links_before_commit(void)
{
	ListCell *cell;

	foreach (cell, linked)
	{
		LOCKTAG tag = lock_of(*(uint64 *) lfirst(cell));

		(void) LockAcquire(&tag, RowExclusiveLock, false, false);
		segid_watch_note_link(*(uint64 *) lfirst(cell), PENDING);
		pending++;
	}
}

/* No callback tells when a prepared transaction ends, so a poll finds that out by its lock. */
void
segid_links_end(bool prepared)
{
	for (int i = 0; i < pending && !prepared; i++)
		segid_watch_note_link(*(uint64 *) list_nth(linked, i), GetCurrentTimestamp());
	linked = NIL;
	pending = 0;
}

/* Whether every link of a source that a snapshot can see has sent its message, and when. */
static bool
are_announced(uint64 source, TimestampTz *linked_at)
{
	LOCKTAG tag = lock_of(source);

	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	*linked_at = segid_watch_linked_at(source);
	if (*linked_at == PENDING)
	{
		*linked_at = GetCurrentTimestamp();
		segid_watch_note_link(source, *linked_at);
	}
	LockRelease(&tag, ShareLock, false);
	return true;
}

/* Returns a source's coverage, for a poll whose snapshot has been taken. */
SegidCoverage
segid_coverage_for_poll(SegidSource source, uint64 number)
{
	TimestampTz linked_at = segid_watch_linked_at(number);
	bool announced = linked_at == 0 || are_announced(number, &linked_at);
	SegidCoverage coverage;

	segid_coverage_note_link(source, announced ? linked_at : GetCurrentTimestamp());
	coverage = segid_coverage_of(source);
	coverage.plan_is_stale |= !announced;
	return coverage;
}
