/*
 * changes.c
 *		Making open connections notice a write to a tag's definition or mark.
 *
 * A tag's definition is its row in segid.tags, and its mark is the row in segid.marks that records
 * the highest ID claimed. Backends cache the definition. The tag's entry in shared memory buffers
 * claimed IDs, and each backend takes them from there a slice at a time. A write to either row can
 * make all of this stale.
 *
 * A backend reads invalidation messages only when it takes a new slice. To reach one that is in the
 * middle of a slice, we also raise the entry's generation, a counter that every draw checks.
 *
 * A tag whose mark the open transaction inserted is private: it has an entry in this backend's own
 * memory (see private_tag.c), which needs the same treatment.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "backend/changes.h"
#include "backend/private_tag.h"
#include "shmem/watch.h"
#include "store/tables.h"

/*
 * The names of the tags whose definitions this transaction has changed, and their entries, which
 * are looked up just before the commit. All lists in this file are in TopTransactionContext.
 */
static List *changed_tags = NIL;
static List *changed_entries = NIL;

/*
 * An upstream tag gets its IDs from another server, to which the worker connects as the tag's
 * owner. This records that the user who wrote such a definition had the right to name that owner.
 */
typedef struct OwnerApproval
{
	char tag[SEGID_TAG_SIZE];
	Oid owner;
	NameData upstream;
} OwnerApproval;

static List *approvals = NIL;

/* Records that the current user was allowed to give a tag this owner and this upstream. */
void
segid_approve_upstream_owner(const char *tag, Oid owner, const char *upstream)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);
	OwnerApproval *approval = palloc(sizeof(OwnerApproval));

	strlcpy(approval->tag, tag, sizeof(approval->tag));
	approval->owner = owner;
	namestrcpy(&approval->upstream, upstream);
	approvals = lappend(approvals, approval);
	MemoryContextSwitchTo(old_context);
}

/*
 * Returns false if this transaction wrote the definition of an upstream tag, and the right to name
 * its owner has not been checked yet. For a direct write, an AFTER trigger makes that check, so the
 * writing statement could otherwise use the tag unchecked, for example in RETURNING.
 */
bool
segid_upstream_owner_is_approved(const char *tag, const SegidDefinition *definition)
{
	if (!definition->uncommitted || !segid_kind_of(&definition->shape)->has_upstream)
		return true;
	for (int i = list_length(approvals) - 1; i >= 0; i--)
	{
		const OwnerApproval *approval = list_nth(approvals, i);

		if (strcmp(approval->tag, tag) == 0 &&
			approval->owner == segid_role_oid(&definition->owner) &&
			strcmp(NameStr(approval->upstream), NameStr(definition->upstream)) == 0)
			return true;
	}
	return false;
}

/* Called when this transaction has written a tag's definition or grants. */
void
segid_definition_changed(const char *tag)
{
	SegidEntry *private_entry = segid_private_entry(tag);
	SegidEntry *entry = segid_tag_entry(tag);
	MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);

	changed_tags = lappend(changed_tags, pstrdup(tag));
	MemoryContextSwitchTo(old_context);

	/* This backend sees its own change at once, so it cannot wait for the commit. */
	segid_invalidate_caches();
	if (private_entry != NULL)
		segid_entry_end_slices(private_entry);
	if (entry != NULL)
		segid_entry_end_slices(entry);
}

/*
 * Called when someone other than the worker has written a mark. The buffered IDs may now be in use
 * elsewhere, so discard them. That need not wait for the commit: until then, the writer's row lock
 * keeps the worker from claiming more.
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

/*
 * Called when this transaction has inserted a mark. The worker cannot see that row before the
 * commit, so the tag becomes private.
 */
void
segid_mark_inserted(const char *tag)
{
	SegidName name = segid_tag_name(tag);

	segid_watch_forget(segid_source_of(&name));
	segid_mark_changed(tag);
	segid_private_mark_inserted(tag);
	segid_invalidate_caches();
}

/* Called when this transaction has deleted a mark. */
void
segid_mark_deleted(const char *tag)
{
	SegidName name = segid_tag_name(tag);

	segid_entry_remove(&name);
	segid_private_mark_deleted(tag);
	segid_invalidate_caches();
}

/*
 * Called before a commit or a prepare. Queues one invalidation message for all changes, since one
 * for each tag could overflow the server's queue.
 *
 * It also looks up the entries for segid_changes_end, which runs too late to raise an error. They
 * cannot be looked up at the time of the change, because another backend may create one after it.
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

/* Called when a subtransaction aborts. This backend may have cached a change that is now undone. */
void
segid_changes_rolled_back(void)
{
	if (changed_tags != NIL)
		segid_invalidate_caches();
}

/*
 * Called when the transaction has ended, so it must not fail. After a commit it ends the slices of
 * the changed tags again, since other backends were still reading the old definitions until now.
 */
void
segid_changes_end(bool committed)
{
	ListCell *cell;

	foreach (cell, committed ? changed_entries : NIL)
		segid_entry_end_slices(lfirst(cell));
	if (changed_tags != NIL)
		segid_invalidate_caches();
	changed_tags = NIL;
	changed_entries = NIL;
	approvals = NIL;
}
