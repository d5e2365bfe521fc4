/*
 * activity.c
 *		Copies of the shared state for the monitoring views, and the history of recent claims.
 *
 * Each function copies under a lock, so that its caller can build rows with none held.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "shmem/activity.h"
#include "shmem/layout.h"

#define RECENT_CLAIMS 1024

/* The latest claims of the whole server, in a ring. Guarded by the root's lock. */
typedef struct History
{
	uint64 count;
	SegidClaimView claims[RECENT_CLAIMS];
} History;

/* Whether a locked entry has this name. A null name matches any. */
static bool
has_name(const SegidEntry *entry, const SegidName *name)
{
	return name == NULL ||
		   (entry->database == name->database && entry->relation == name->relation &&
			strcmp(segid_entry_key(entry), name->key) == 0);
}

static int
compare_seconds(const void *a, const void *b)
{
	float4 left = *(const float4 *) a;
	float4 right = *(const float4 *) b;

	return (left > right) - (left < right);
}

static void
copy_claim_state(const SegidClaimState *state, SegidEntryView *view, double now)
{
	const SegidMailbox *claim = &state->mailboxes[SEGID_CLAIM_MAILBOX];
	int timed = (int) Min(state->counts.claims, SEGID_TIMED_CLAIMS);
	bool overdue = claim->timed_out || (now - claim->posted_at) * 1000 > segid_claim_timeout_ms;
	float4 seconds[SEGID_TIMED_CLAIMS];

	view->claiming = claim->pending;
	view->overdue = claim->pending && overdue;
	view->failing = claim->failures > 0 || view->overdue;
	view->counts = state->counts;
	view->has_failure = DsaPointerIsValid(state->failure);
	if (view->has_failure)
		view->failure = *(SegidFailure *) segid_at(state->failure);
	if (timed == 0)
		return;
	memcpy(seconds, state->claim_seconds, sizeof(seconds));
	qsort(seconds, timed, sizeof(float4), compare_seconds);
	view->median_claim_seconds = seconds[(timed - 1) / 2];
	view->slowest_claim_seconds = seconds[timed - 1];
}

/* Describes a segment, counting this node's IDs above "cursor" as remaining. */
static SegidSegmentView
view_segment(const SegidBuffer *buffer, SegidRange range, int64 cursor)
{
	int64 stride = Max(buffer->stride, 1);
	SegidRange left = {cursor, range.last};

	return (SegidSegmentView){range, segid_stripe_count(left, stride, Max(segid_node, 0) % stride)};
}

/*
 * Copies a tag's entry. Returns false if "entry" is null, or no longer has that name. A null name
 * matches any.
 */
bool
segid_activity_entry(SegidEntry *entry, const SegidName *name, SegidEntryView *view)
{
	double now = segid_seconds();
	bool found;

	if (entry == NULL)
		return false;
	memset(view, 0, offsetof(SegidEntryView, failure));
	LWLockAcquire(&entry->lock, LW_SHARED);
	found = has_name(entry, name) && segid_entry_is_tag(entry) && entry->tag.shape.nodes > 0;
	if (found)
	{
		const SegidBuffer *buffer = &entry->buffer;

		segid_entry_copy_name(entry, &view->name);
		view->shape = entry->tag.shape;
		view->current = view_segment(buffer, buffer->current, buffer->cursor);
		view->next = view_segment(buffer, buffer->next, buffer->next.after);
		view->primed = segid_buffer_is_primed(buffer);
		view->cursor = buffer->cursor;
		view->highest = buffer->highest;
		view->step = entry->step.step;
		view->rate = segid_step_rate(&entry->step, now, entry->consumed);
		view->issued = entry->issued;
		view->wasted = buffer->wasted;
		if (segid_claim_state(entry) != NULL)
			copy_claim_state(segid_claim_state(entry), view, now);
	}
	LWLockRelease(&entry->lock);
	return found;
}

/* Returns a SegidSliceView for each live slice of an entry, if it still has that name. */
List *
segid_activity_slices(SegidEntry *entry, const SegidName *name)
{
	List *slices = NIL;

	LWLockAcquire(&entry->lock, LW_SHARED);
	for (dsa_pointer at = has_name(entry, name) ? entry->slice_records : InvalidDsaPointer;
		 DsaPointerIsValid(at);)
	{
		const SegidSliceRecord *record = segid_at(at);

		if (record->generation == pg_atomic_read_u64(&entry->generation) && record->remaining > 0)
		{
			SegidSliceView *slice = palloc(sizeof(SegidSliceView));

			*slice = (SegidSliceView){record->pid, record->first, record->last, record->remaining};
			slices = lappend(slices, slice);
		}
		at = record->next;
	}
	LWLockRelease(&entry->lock);
	return slices;
}

SegidMemoryView
segid_activity_memory(void)
{
	SegidRoot *root = segid_root();
	SegidMemoryView view;

	LWLockAcquire(&root->index_lock, LW_SHARED);
	view = (SegidMemoryView){
		.entries = root->entry_count,
		.free_entries = root->free_count,
		.entry_bytes = SEGID_CELL_SIZE,
		.used_bytes = (int64) pg_atomic_read_u64(&root->used_bytes),
		.evicted_in_use = root->evicted_in_use,
		.evicted_in_use_at = root->evicted_in_use_at,
	};
	LWLockRelease(&root->index_lock);
	return view;
}

/* Adds a claim to the history, unless there is no memory for one. */
void
segid_activity_add_claim(const SegidClaimView *claim)
{
	SegidRoot *root = segid_root();

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	if (!DsaPointerIsValid(root->history))
		root->history =
			dsa_allocate_extended(segid_area(), sizeof(History), DSA_ALLOC_ZERO | DSA_ALLOC_NO_OOM);
	if (DsaPointerIsValid(root->history))
	{
		History *history = segid_at(root->history);

		history->claims[history->count++ % RECENT_CLAIMS] = *claim;
	}
	LWLockRelease(&root->lock);
}

/* Copies of every database's recent claims, in no order. */
List *
segid_activity_claims(void)
{
	SegidRoot *root = segid_root();
	History *copy = palloc0(sizeof(History));
	List *claims = NIL;

	LWLockAcquire(&root->lock, LW_SHARED);
	if (DsaPointerIsValid(root->history))
		memcpy(copy, segid_at(root->history), sizeof(History));
	LWLockRelease(&root->lock);

	for (uint64 i = 0; i < Min(copy->count, RECENT_CLAIMS); i++)
		claims = lappend(claims, &copy->claims[i]);
	return claims;
}

/*
 * Returns true the first time that a worker of this database reports this kind of restore or
 * failover, so that it is logged once and not for every tag.
 */
bool
segid_activity_is_new_lineage_change(Oid marks, int kind)
{
	SegidRoot *root = segid_root();
	uint64 change = hash_combine64(((uint64) MyDatabaseId << 32) | marks, kind);
	bool is_new = true;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	for (uint32 i = 0; i < Min(root->logged_change_count, SEGID_LOGGED_CHANGES); i++)
		is_new &= root->logged_changes[i] != change;
	if (is_new)
		root->logged_changes[root->logged_change_count++ % SEGID_LOGGED_CHANGES] = change;
	LWLockRelease(&root->lock);
	return is_new;
}
