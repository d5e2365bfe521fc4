/*
 * guard.c
 *		What a guard does for each new row.
 *
 * A guard makes the horizon safe for an ID from anywhere. Once a row is stored, the guard either
 * holds the horizon below it until the commit, or finds that a horizon has passed it and raises an
 * error. Shared memory does both under the lock that readers take, so no row slips between them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "backend/guard.h"
#include "backend/horizon_source.h"
#include "backend/set_back.h"
#include "base/compat.h"
#include "base/restore.h"

/* The row that was last removed from a guarded partition, and the statement that did it. */
typedef struct Removal
{
	uint64 source;
	int64 id;
	Oid table;
	uint64 round;
	SubTransactionId subtransaction;
	CommandId command;
} Removal;

/* A row may have several guarded columns, so a few removals are kept. */
#define REMOVALS 8

static Removal removals[REMOVALS];
static uint32 removal_count = 0;

/* The sequences whose values this transaction has stored without drawing them through segid. */
static List *unserved = NIL; /* in TopTransactionContext */
static uint64 unserved_round = 0;

/* The segid_writer_round of the last transaction that may have called setval. */
static uint64 setval_round = 0;

/*
 * Whether this session loads a dump that has made a guard of the source, and no consumer has polled
 * since. It must not tell the watch where the source stands, since the dump may set that last.
 */
static bool
is_being_restored(uint64 source)
{
	return segid_session_is_restoring() && segid_watch_is_restoring(source);
}

/* Tells the source's watch how far the source has got. IDs that are issued later are then new. */
void
segid_guard_prepare(SegidSource source)
{
	int64 last_issued;

	if (!is_being_restored(segid_source_number(source)))
		(void) segid_horizon_observe(source, true, &last_issued);
}

/* Lets a sequence that has been set back issue its values again. */
void
segid_guard_start_over(SegidSource source)
{
	int64 last_issued;

	if (source.tag == NULL && segid_horizon_observe(source, true, &last_issued))
		segid_set_back_allow(source.sequence, last_issued);
}

static Removal
removal_of(uint64 source, Oid table, int64 id)
{
	return (Removal){source, id, table, segid_writer_round, GetCurrentSubTransactionId(),
					 ActiveSnapshotSet() ? GetActiveSnapshot()->curcid : InvalidCommandId};
}

/* An UPDATE moves a row to another partition by deleting it, and then inserting it. */
void
segid_guard_note_removal(SegidSource source, Oid table, int64 id)
{
	removals[removal_count++ % REMOVALS] = removal_of(segid_source_number(source), table, id);
}

static Oid
top_table(Oid table)
{
	List *above = get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;

	return above != NIL ? llast_oid(above) : table;
}

/* Whether this statement has just removed the row. Every snapshot sees one of its two versions. */
static bool
is_moving(uint64 source, Oid table, int64 id)
{
	Removal now = removal_of(source, table, id);

	for (int i = 0; i < REMOVALS; i++)
	{
		Removal *removal = &removals[i];

		if (removal->source == source && removal->id == id && removal->round == now.round &&
			removal->subtransaction == now.subtransaction && removal->command == now.command &&
			top_table(removal->table) == top_table(table))
		{
			removal->round = 0;
			return true;
		}
	}
	return false;
}

static bool
owner_may_read(Oid table, Oid sequence)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	Oid owner;

	if (!HeapTupleIsValid(row))
		return false;
	owner = ((Form_pg_class) GETSTRUCT(row))->relowner;
	ReleaseSysCache(row);
	return pg_class_aclcheck(sequence, owner, ACL_SELECT | ACL_USAGE | ACL_UPDATE) == ACLCHECK_OK;
}

/*
 * Anyone can call the function in a WHEN clause, and a refusal tells where a sequence stands. So
 * the caller must be writing a table whose owner may know that.
 */
static void
check_caller(SegidSource source, Oid table)
{
	if (!CheckRelationOidLockedByMe(table, RowExclusiveLock, true))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("only the triggers of a guard may call this function"),
				errhint("Use segid_guard."));
	if (source.tag == NULL && !owner_may_read(table, source.sequence) &&
		!owner_may_read(top_table(table), source.sequence))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("the owner of table \"%s\" has no right on the sequence of its guard",
					   get_rel_name(table)),
				errhint("Grant that role USAGE on the sequence, or call segid_unguard."));
}

static void
report_passed(SegidSource source, Oid table, int64 id)
{
	/* If the sequence was set back, the retry then gets a value that is new. */
	if (source.tag == NULL)
	{
		segid_guard_prepare(source);
		segid_set_back_undo(source.sequence);
	}
	ereport(ERROR,
			errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("ID %lld is too old for table \"%s\"", (long long) id, get_rel_name(table)),
			errdetail("The horizon of \"%s\" may have passed it, so a consumer would never read the row.",
					  segid_source_name(source)),
			errhint("Retry with a new ID, and store each ID within the guard's grace."));
}

static void
remember_unserved(Oid sequence)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);

	if (unserved_round != segid_writer_round)
		unserved = NIL;
	unserved = list_append_unique_oid(unserved, sequence);
	unserved_round = segid_writer_round;
	MemoryContextSwitchTo(old_context);
}

/* Holds the horizon below an ID until the transaction ends. Returns false if it may have passed. */
static bool
hold(SegidSource source, uint64 number, int64 id)
{
	/* A restore may load rows after their guard: in parallel, or as data alone. */
	bool from_dump = is_being_restored(number);
	SegidAdmission admission = segid_writer_admit(number, id, from_dump);

	if (admission == SEGID_MAYBE_PASSED)
	{
		segid_guard_prepare(source);
		admission = segid_writer_admit(number, id, false);
	}
	if (admission == SEGID_ADMITTED && source.tag == NULL && !from_dump)
		remember_unserved(source.sequence);
	return admission != SEGID_PASSED && admission != SEGID_MAYBE_PASSED;
}

/*
 * Holds the horizon below a row's ID until the transaction ends, or raises an error. Returns false
 * if it holds nothing, because the row is not new.
 */
bool
segid_guard_admit(SegidSource source, Oid table, int64 id)
{
	uint64 number = segid_source_number(source);

	check_caller(source, table);
	if (is_moving(number, table, id))
		return false;
	if (!hold(source, number, id))
		report_passed(source, table, id);
	return true;
}

/* Holds the horizon below the rows that a new child brings to a table. False if it is too late. */
bool
segid_guard_admit_table(SegidSource source, Oid table, int64 lowest)
{
	check_caller(source, table);
	return hold(source, segid_source_number(source), lowest);
}

/*
 * Called when this transaction may call setval, on a sequence that is not known. A fall shows, and
 * can be undone, only if the watch has the position from before.
 */
void
segid_guards_expect_setval(void)
{
	ListCell *cell;
	int64 last_issued;

	if (setval_round == segid_writer_round || RecoveryInProgress())
		return;
	setval_round = segid_writer_round;
	foreach (cell, segid_guarded_sequences())
	{
		SegidSource source = {NULL, lfirst_oid(cell)};

		if (!is_being_restored(segid_source_number(source)))
			(void) segid_horizon_observe(source, false, &last_issued);
	}
}

/* A setval keeps its lock on the sequence until the transaction ends. */
static void
check_setvals(void (*check)(Oid sequence))
{
	ListCell *cell;

	foreach (cell, segid_guarded_sequences())
	{
		if (!CheckRelationOidLockedByMe(lfirst_oid(cell), RowExclusiveLock, false))
			continue;
		segid_guard_prepare((SegidSource){NULL, lfirst_oid(cell)});
		check(lfirst_oid(cell));
	}
}

/*
 * The grace of a value that segid did not serve starts when segid sees that the sequence has moved.
 * Look now, or a consumer that seldom polls would get every row one poll late.
 */
void
segid_guards_before_commit(void)
{
	ListCell *cell;
	int64 last_issued;

	foreach (cell, unserved_round == segid_writer_round ? unserved : NIL)
		(void) segid_horizon_observe((SegidSource){NULL, lfirst_oid(cell)}, false, &last_issued);
	if (setval_round == segid_writer_round)
		check_setvals(segid_set_back_refuse);
}

/* Called before a ROLLBACK command, which would leave a setval in effect. */
void
segid_guards_before_rollback(void)
{
	if (setval_round == segid_writer_round && IsTransactionState())
		check_setvals(segid_set_back_undo);
}
