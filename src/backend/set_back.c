/*
 * set_back.c
 *		Keeping a guarded sequence from going back below its horizon.
 *
 * Only shared memory knows how far a horizon has got. After a restart the sequence's own position
 * stands in for that, so it must never stay lower. A command that would restart it lower is
 * refused. A setval fires no trigger and cannot be rolled back, so it is undone when it is seen: at
 * its COMMIT or ROLLBACK if its session has loaded this library, and otherwise by a poll or a
 * refused row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "backend/sequence_position.h"
#include "backend/set_back.h"
#include "shmem/entry.h"
#include "shmem/watch.h"

/* A sequence that this transaction has let start over. */
typedef struct NewStart
{
	uint64 source;
	SubTransactionId subtransaction;
	SegidPast past;
} NewStart;

static List *new_starts = NIL; /* in TopTransactionContext */

static uint64
source_of(Oid sequence)
{
	SegidName name = segid_sequence_name(sequence);

	return segid_source_of(&name);
}

static int
errhint_start_over(void)
{
	return errhint("To start over, stop the consumers. Then, in one transaction, call segid_unguard on each of its columns, restart the sequence, call segid_guard again, and set the consumers back.");
}

static void
report_set_back(Oid sequence)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot set guarded sequence \"%s\" back", get_rel_name(sequence)),
			errdetail("Its horizon may have passed the values that it would repeat, so a consumer would never read their rows."),
			errhint_start_over());
}

/* The horizon may be far behind the sequence, and the values between them have been issued too. */
static bool
put_back(Oid sequence)
{
	uint64 source = source_of(sequence);

	return segid_sequence_put_back(sequence, segid_watch_passed(source, false),
								   segid_watch_before_fall(source));
}

/*
 * Raises an error if this transaction has restarted a guarded sequence below a value that a horizon
 * may have passed. The watch must have been told of its position before. The lock that a restart
 * takes keeps polls away until the commit.
 */
void
segid_set_back_check(Oid sequence)
{
	if (CheckRelationOidLockedByMe(sequence, ShareRowExclusiveLock, true) &&
		segid_sequence_last_issued(sequence) < segid_watch_passed(source_of(sequence), true))
		report_set_back(sequence);
}

/* The same for a setval, which the error alone would not undo. The watch must have seen it. */
void
segid_set_back_refuse(Oid sequence)
{
	if (put_back(sequence))
		report_set_back(sequence);
}

/* Moves a guarded sequence up again if it stands below a horizon. */
void
segid_set_back_undo(Oid sequence)
{
	if (put_back(sequence))
		ereport(WARNING,
				errmsg("guarded sequence \"%s\" was set back, and has been moved up again",
					   get_rel_name(sequence)),
				errhint_start_over());
}

/* Lets a sequence issue the values above "last_issued" again, unless this transaction fails. */
void
segid_set_back_allow(Oid sequence, int64 last_issued)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);
	NewStart *start = palloc(sizeof(NewStart));

	*start = (NewStart){source_of(sequence), GetCurrentSubTransactionId(), {PG_INT64_MIN, false}};
	new_starts = lappend(new_starts, start);
	MemoryContextSwitchTo(old_context);
	start->past = segid_watch_start_over(start->source, last_issued);
}

/* Takes back the new starts of a subtransaction and of its children. */
void
segid_set_backs_roll_back(SubTransactionId subtransaction)
{
	while (new_starts != NIL && ((NewStart *) llast(new_starts))->subtransaction >= subtransaction)
	{
		const NewStart *start = llast(new_starts);

		segid_watch_recall(start->source, start->past);
		new_starts = list_delete_last(new_starts);
	}
}

/* A prepared transaction may yet roll back, so it does not count as committed. */
void
segid_set_backs_end(bool committed)
{
	if (!committed)
		segid_set_backs_roll_back(TopSubTransactionId);
	new_starts = NIL;
}
