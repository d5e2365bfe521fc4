/*
 * changes.c
 *		Making a write to the catalog reach the buffers and the open connections.
 *
 * An invalidation message reaches a backend when it next carves. The generation also reaches one
 * that is in the middle of a slice.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "backend/changes.h"
#include "backend/private_tag.h"
#include "store/tables.h"

/* The tags whose definitions this transaction has changed and, once it commits, their entries. In its memory. */
static List *changed_tags = NIL;
static List *changed_entries = NIL;

/* An upstream tag's owner and server, which whoever wrote them in this transaction was allowed to. */
typedef struct Approval
{
	char tag[SEGID_TAG_SIZE];
	NameData owner;
	NameData upstream;
} Approval;

static List *approvals = NIL; /* in the same memory */

/* Notes that the guard has passed a definition that has an upstream. */
void
segid_definition_approve(const char *tag, const char *owner, const char *upstream)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);
	Approval *approval = palloc(sizeof(Approval));

	strlcpy(approval->tag, tag, sizeof(approval->tag));
	namestrcpy(&approval->owner, owner);
	namestrcpy(&approval->upstream, upstream);
	approvals = lappend(approvals, approval);
	MemoryContextSwitchTo(old_context);
}

/*
 * False for a row that would connect as its owner, and that the guard has not seen yet. The guard is
 * an AFTER trigger, and the statement that writes the row can use it sooner, as in RETURNING.
 */
bool
segid_definition_is_guarded(const char *tag, const SegidDefinition *definition)
{
	if (!definition->uncommitted || !segid_kind_of(&definition->shape)->has_upstream)
		return true;
	for (int i = list_length(approvals) - 1; i >= 0; i--)
	{
		const Approval *approval = list_nth(approvals, i);

		if (strcmp(approval->tag, tag) == 0 &&
			strcmp(NameStr(approval->owner), NameStr(definition->owner)) == 0 &&
			strcmp(NameStr(approval->upstream), NameStr(definition->upstream)) == 0)
			return true;
	}
	return false;
}

/* A tag's definition or grants were written. */
void
segid_definition_changed(const char *tag)
{
	SegidEntry *private_entry = segid_private_entry(tag);
	SegidEntry *entry = segid_tag_entry(tag);
	MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);

	changed_tags = lappend(changed_tags, pstrdup(tag));
	MemoryContextSwitchTo(old_context);

	/* For this backend, which sees the change at once. */
	segid_catalog_changed();
	if (private_entry != NULL)
		segid_entry_end_slices(private_entry);
	if (entry != NULL)
		segid_entry_end_slices(entry);
}

/*
 * Someone other than the worker has written a mark, so IDs that were claimed before may be in use
 * elsewhere. There is no need to wait for the commit: until then the row lock holds off new claims.
 */
void
segid_mark_changed(const char *tag)
{
	SegidEntry *private_entry = segid_private_entry(tag);
	SegidEntry *entry = segid_tag_entry(tag);

	if (private_entry != NULL)
		segid_entry_discard(private_entry);
	if (entry != NULL)
		segid_entry_discard(entry);
}

/* This transaction has inserted a mark, which makes its tag private. */
void
segid_mark_inserted(const char *tag)
{
	segid_mark_changed(tag);
	segid_private_begin(tag);
	segid_catalog_changed();
}

/* This transaction has deleted a mark. */
void
segid_mark_deleted(const char *tag)
{
	SegidName name = segid_tag_name(tag);

	segid_entry_remove(&name);
	segid_private_suspend(tag);
	segid_catalog_changed();
}

/*
 * Called before a commit or a prepare. One message covers all changes, where one for each would
 * overflow the queue. The entries are found as late as an error is allowed, since a tag may have
 * got one after it was changed.
 */
void
segid_changes_before_commit(void)
{
	ListCell *cell;

	if (changed_tags == NIL || !segid_tables_exist())
		return;
	segid_tables_announce_change();
	foreach (cell, changed_tags)
	{
		SegidEntry *entry = segid_tag_entry(lfirst(cell));
		MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);

		if (entry != NULL)
			changed_entries = lappend(changed_entries, entry);
		MemoryContextSwitchTo(old_context);
	}
}

/* A subtransaction was rolled back, perhaps with changes that this backend has read. */
void
segid_changes_rolled_back(void)
{
	if (changed_tags != NIL)
		segid_catalog_changed();
}

/* Called when the transaction has ended, so it must not fail. */
void
segid_changes_end(bool committed)
{
	ListCell *cell;

	foreach (cell, committed ? changed_entries : NIL)
		segid_entry_end_slices(lfirst(cell));
	if (changed_tags != NIL)
		segid_catalog_changed();
	changed_tags = NIL;
	changed_entries = NIL;
	approvals = NIL;
}
