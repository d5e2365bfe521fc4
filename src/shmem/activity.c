/*
 * activity.c
 *		Copies of the shared state, and the history that is kept only for people.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "shmem/activity.h"
#include "shmem/layout.h"

#define RECENT_CLAIMS 1024

/* A ring for the whole server, guarded by the root's lock. */
typedef struct History
{
	uint64 count;
	SegidClaimView claims[RECENT_CLAIMS];
} History;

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
	return (*(const float4 *) a > *(const float4 *) b) -
		   (*(const float4 *) a < *(const float4 *) b);
}

static void
copy_details(const SegidClaimState *details, SegidEntryView *view, double now)
{
	const SegidMailbox *claim = &details->mailboxes[SEGID_CLAIM_MAILBOX];
	int timed = (int) Min(details->counts.claims, SEGID_TIMED_CLAIMS);
	float4 seconds[SEGID_TIMED_CLAIMS];

	view->claiming = claim->pending;
	view->failing = claim->failures > 0 ||
					(claim->pending && (claim->timed_out ||
										(now - claim->posted_at) * 1000 > segid_claim_timeout_ms));
	view->counts = details->counts;
	view->has_failure = DsaPointerIsValid(details->failure);
	if (view->has_failure)
		view->failure = *(SegidFailure *) segid_at(details->failure);
	if (timed == 0)
		return;
	memcpy(seconds, details->claim_seconds, sizeof(seconds));
	qsort(seconds, timed, sizeof(float4), compare_seconds);
	view->median_claim_seconds = seconds[(timed - 1) / 2];
	view->slowest_claim_seconds = seconds[timed - 1];
}

static SegidSegmentView
view_segment(const SegidBuffer *buffer, SegidRange range, int64 cursor)
{
	int64 stride = Max(buffer->stride, 1);

	return (SegidSegmentView){range, segid_stripe_count((SegidRange){cursor, range.last}, stride,
														Max(segid_node, 0) % stride)};
}

/* Copies a tag's entry. False if it is null, or no longer has that name. A null name matches any. */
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
			copy_details(segid_claim_state(entry), view, now);
	}
	LWLockRelease(&entry->lock);
	return found;
}

/* The SegidSliceViews of the IDs that backends hold of an entry, if it still has that name. */
List *
segid_activity_slices(SegidEntry *entry, const SegidName *name)
{
	List *slices = NIL;

	LWLockAcquire(&entry->lock, LW_SHARED);
	for (dsa_pointer at = has_name(entry, name) ? entry->slice_records : InvalidDsaPointer;
		 DsaPointerIsValid(at);)
	{
		const SegidSliceRecord *note = segid_at(at);

		if (note->generation == pg_atomic_read_u64(&entry->generation) && note->remaining > 0)
		{
			SegidSliceView *slice = palloc(sizeof(SegidSliceView));

			*slice = (SegidSliceView){note->pid, note->first, note->last, note->remaining};
			slices = lappend(slices, slice);
		}
		at = note->next;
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
	view = (SegidMemoryView){root->entry_count, root->free_count,
							 SEGID_CELL_SIZE, (int64) pg_atomic_read_u64(&root->used_bytes),
							 root->evicted_in_use, root->evicted_in_use_at};
	LWLockRelease(&root->index_lock);
	return view;
}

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

/* True the first time that a worker of this database meets a kind of restore or failover, so that it is logged once. */
bool
segid_activity_is_new_move(Oid marks, int kind)
{
	SegidRoot *root = segid_root();
	uint64 move = hash_combine64(((uint64) MyDatabaseId << 32) | marks, kind);
	bool is_new = true;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	for (uint32 i = 0; i < Min(root->move_count, SEGID_LOGGED_MOVES); i++)
		is_new &= root->logged_moves[i] != move;
	if (is_new)
		root->logged_moves[root->move_count++ % SEGID_LOGGED_MOVES] = move;
	LWLockRelease(&root->lock);
	return is_new;
}
