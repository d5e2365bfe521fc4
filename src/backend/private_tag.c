/*
 * private_tag.c
 *		Tags whose mark was inserted by the open transaction.
 *
 * The mark is the row that records how far a tag's IDs have been claimed. Until this one is
 * committed nobody else can see it, not even the worker, so the tag is "private". The backend keeps
 * its entry in local memory, serves its own requests, and writes the claims to the mark once, just
 * before the commit. So a rollback to a later savepoint does not repeat IDs. The entry ends with
 * the subtransaction that inserted the mark.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "backend/private_tag.h"
#include "shmem/activity.h"
#include "shmem/draw.h"
#include "store/leap.h"
#include "store/obstacle.h"
#include "store/tables.h"

#define INITIAL_TAGS 16

typedef struct MarkChange MarkChange;

/* A tag's latest insertion or deletion of its mark. */
typedef struct LatestChange
{
	char tag[SEGID_TAG_SIZE];
	MarkChange *change;
} LatestChange;

/* One insertion or deletion of a mark by the open transaction. */
struct MarkChange
{
	LatestChange *latest;
	MarkChange *earlier; /* the change to the same mark that a rollback uncovers */
	SubTransactionId made_in;
	Oid marks; /* the table, which DROP EXTENSION may have taken with it */
	bool deleted;
	bool claimed;
	bool fenced;
	SegidLine line;	   /* as the last request left it */
	SegidEntry *entry; /* null until it is used */
};

/* The table and the list are in TopTransactionContext. */
static HTAB *by_tag = NULL;
static List *changes = NIL; /* oldest first */
static bool marks_written = false;

/* Returns the insertion that makes a tag private now, or null if it is not private. */
static MarkChange *
find_insertion(const char *tag)
{
	LatestChange *latest = by_tag != NULL ? hash_search(by_tag, tag, HASH_FIND, NULL) : NULL;

	if (latest == NULL || latest->change == NULL || latest->change->deleted)
		return NULL;
	return latest->change;
}

/* Adds an insertion or a deletion of a mark to the list that a rollback unwinds. */
static void
record_change(const char *tag, bool deleted)
{
	Oid marks = segid_table_oid(SEGID_MARKS);
	MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);
	MarkChange *change = palloc0(sizeof(MarkChange));
	MarkChange *current = find_insertion(tag);
	bool found;

	if (by_tag == NULL)
	{
		HASHCTL options = {.keysize = SEGID_TAG_SIZE,
						   .entrysize = sizeof(LatestChange),
						   .hcxt = TopTransactionContext};

		by_tag = hash_create("segid private tags", INITIAL_TAGS, &options,
							 HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	}
	change->latest = hash_search(by_tag, tag, HASH_ENTER, &found);
	if (!found)
		change->latest->change = NULL;
	change->earlier = change->latest->change;
	change->made_in = GetCurrentSubTransactionId();
	change->marks = marks;
	change->deleted = deleted;
	change->line.base = SEGID_NO_BASE;
	changes = lappend(changes, change);
	change->latest->change = change;
	MemoryContextSwitchTo(old_context);

	if (current != NULL && current->entry != NULL)
		segid_entry_end_slices(current->entry);
}

/* The running subtransaction has inserted a tag's mark. */
void
segid_private_mark_inserted(const char *tag)
{
	record_change(tag, false);
}

/* The running subtransaction has deleted a tag's mark. A rollback makes the tag private again. */
void
segid_private_mark_deleted(const char *tag)
{
	if (find_insertion(tag) != NULL)
		record_change(tag, true);
}

/* Returns a private tag's local entry, making it at first use. Null if the tag is not private. */
SegidEntry *
segid_private_entry(const char *tag)
{
	MarkChange *change = find_insertion(tag);

	if (change != NULL && change->entry == NULL)
	{
		MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);

		change->entry = segid_entry_make_local(tag);
		MemoryContextSwitchTo(old_context);
	}
	return change != NULL ? change->entry : NULL;
}

static void
read_own_mark(const char *tag, SegidMark *mark)
{
	if (!segid_mark_read(tag, mark))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the mark of tag \"%s\" was removed by the transaction that created it",
					   tag),
				errhint("Leave the triggers on segid.marks enabled."));
}

/* Whether a draw from some private tag could make it leap, and so write its mark. */
bool
segid_private_may_leap(void)
{
	ListCell *cell;

	foreach (cell, changes)
	{
		const MarkChange *change = lfirst(cell);
		SegidMark mark;

		if (change == change->latest->change && segid_mark_read(change->latest->tag, &mark) &&
			segid_mark_needs_leap(&mark))
			return true;
	}
	return false;
}

/* api/parallel.c keeps a leap out of parallel mode, unless the draw is inside a user's function. */
static void
write_at_once(const SegidMark *mark)
{
	if (IsInParallelMode())
		ereport(ERROR,
				errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("restored tag \"%s\" cannot leap during a parallel operation", mark->tag),
				errhint("Commit the restore first, or label the function that calls segid_next PARALLEL UNSAFE."));
	segid_mark_write(mark);
}

/*
 * Serves a private tag's requests, as the worker does for other tags. A command or a leap is
 * written to the mark at once, but a claim only at the commit.
 */
void
segid_private_serve(const char *tag)
{
	MarkChange *change = find_insertion(tag);
	ListCell *cell;

	Assert(change != NULL && change->entry != NULL);
	if (marks_written)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("tag \"%s\" cannot be used while the transaction that created it commits",
					   tag),
				errhint("Create the tag in an earlier transaction."));

	foreach (cell, segid_request_take(change->entry, NIL))
	{
		SegidRequest *request = lfirst(cell);
		SegidMark mark;
		bool is_news;

		read_own_mark(tag, &mark);
		is_news = segid_meets_new_doubt(&mark, &request->shape);
		if (segid_operation_apply(&request->operation, &request->shape, NULL, &mark,
								  &request->answer))
		{
			change->fenced = mark.fenced;
			change->line = mark.line;
			change->claimed |= request->operation.action == SEGID_CLAIM;
			if (request->operation.action != SEGID_CLAIM || request->answer.leapt)
				write_at_once(&mark);
		}

		/* The restore may not have made the other tags' columns yet, so they do not leap now. */
		if (is_news)
			segid_settle_all(false);
		segid_request_answer(request);
	}
}

/* Raises a private tag's mark to the last ID that it has issued, and no further. */
static void
write_mark(const MarkChange *change, const SegidEntryView *view)
{
	const char *tag = change->latest->tag;
	bool was_read_only = XactReadOnly;
	SegidHandle shared;
	SegidMark mark;

	read_own_mark(tag, &mark);
	mark.line = segid_line_merge(mark.line, mark.max_id, change->line, mark.max_id);
	mark.max_id = Max(mark.max_id, view->primed ? view->cursor : view->highest);
	mark.fenced = change->fenced;
	if (change->claimed)
		segid_shape_name(&view->shape, mark.shape);
	segid_entry_discard(change->entry);

	/* The transaction may have turned read-only after it drew. */
	XactReadOnly = false;
	segid_mark_write(&mark);
	XactReadOnly = was_read_only;

	/*
	 * This commit takes the place of a claim, so it must wait for the standby as the worker's does.
	 * ForceSyncCommit alone would only flush locally.
	 */
	if (synchronous_commit < SYNCHRONOUS_COMMIT_ON)
		(void) set_config_option("synchronous_commit", "on", PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_LOCAL, true, 0, false);
	/* Carry the statistics over, and keep the horizon below these IDs until the commit. */
	shared = segid_entry_attach(tag, &view->shape, InvalidOid);
	segid_draw_count(&shared, view->issued);
	segid_writer_register(shared.source, 1);
}

/*
 * Writes the marks of all private tags. Called before a commit or a prepare, once slices have
 * ended.
 */
void
segid_private_write_marks(void)
{
	ListCell *cell;

	if (changes == NIL || !segid_tables_exist())
		return;
	marks_written = true;
	foreach (cell, changes)
	{
		const MarkChange *change = lfirst(cell);
		SegidEntryView view;

		if (change == change->latest->change && change->marks == segid_table_oid(SEGID_MARKS) &&
			segid_activity_entry(change->entry, NULL, &view) && view.highest > 0)
			write_mark(change, &view);
	}

	/* Flush this commit, or a crash could lose a mark whose IDs the client already has. */
	ForceSyncCommit();
}

/* Undoes what a subtransaction and its children did. Returns whether there was anything. */
bool
segid_private_roll_back(SubTransactionId subtransaction)
{
	bool any = false;

	/* Whatever began after an open subtransaction is its child, and has a higher number. */
	while (changes != NIL && ((MarkChange *) llast(changes))->made_in >= subtransaction)
	{
		MarkChange *change = llast(changes);

		change->latest->change = change->earlier;
		if (change->entry != NULL)
			segid_entry_end_slices(change->entry);
		changes = list_delete_last(changes);
		any = true;
	}
	return any;
}

/* The transaction is over. Returns whether it had private tags, whose entries are now gone. */
bool
segid_private_end(void)
{
	bool any = by_tag != NULL;

	by_tag = NULL;
	changes = NIL;
	marks_written = false;
	return any;
}
