/*
 * activity.c
 *		What is kept only for the views: recent claims, and the slices that backends hold.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/activity.h"

#define RECENT_CLAIMS 1024

/* A ring for the whole server, guarded by the root's lock. */
typedef struct History
{
	uint64 count;
	SegidClaimNote notes[RECENT_CLAIMS];
} History;

void
segid_activity_note_claim(const SegidClaimNote *note)
{
	SegidRoot *root = segid_root();
	dsa_area *area = segid_area();

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	if (!DsaPointerIsValid(root->history))
		root->history = dsa_allocate_extended(area, sizeof(History), DSA_ALLOC_ZERO | DSA_ALLOC_NO_OOM);
	if (DsaPointerIsValid(root->history))
	{
		History *history = dsa_get_address(area, root->history);

		history->notes[history->count++ % RECENT_CLAIMS] = *note;
	}
	LWLockRelease(&root->lock);
}

/* Copies of every database's recent claims, in no order. */
List *
segid_activity_claims(void)
{
	SegidRoot *root = segid_root();
	dsa_area *area = segid_area();
	History *copy = palloc0(sizeof(History));
	List *notes = NIL;

	LWLockAcquire(&root->lock, LW_SHARED);
	if (DsaPointerIsValid(root->history))
		memcpy(copy, dsa_get_address(area, root->history), sizeof(History));
	LWLockRelease(&root->lock);

	for (uint64 i = 0; i < Min(copy->count, RECENT_CLAIMS); i++)
		notes = lappend(notes, &copy->notes[i]);
	return notes;
}

static dshash_table *
slice_table(void)
{
	static const dshash_parameters parameters = {
		.key_size = offsetof(SegidSliceNote, generation),
		.entry_size = sizeof(SegidSliceNote),
		.compare_function = dshash_memcmp,
		.hash_function = dshash_memhash,
		SEGID_DSHASH_COPY_FUNCTION};

	return segid_shared_table(SEGID_NOTE_TABLE, parameters);
}

/* Adds or replaces this backend's note on a shared entry. */
void
segid_activity_note_slice(const SegidHandle *handle, int64 first, int64 last, int64 remaining)
{
	SegidSliceNote note = {handle->entry->self, MyProcPid, handle->generation, first, last, remaining};
	bool found;
	SegidSliceNote *stored = dshash_find_or_insert(slice_table(), &note, &found);

	*stored = note;
	dshash_release_lock(slice_table(), stored);
}

void
segid_activity_forget_slice(const SegidHandle *handle)
{
	SegidSliceNote key = {.entry = handle->entry->self, .pid = MyProcPid};

	(void) dshash_delete_key(slice_table(), &key);
}

/* Copies of every database's notes. Those of an earlier generation are of slices that have ended. */
List *
segid_activity_slices(void)
{
	List *notes = NIL;
	dshash_seq_status scan;
	SegidSliceNote *note;

	dshash_seq_init(&scan, slice_table(), false);
	while ((note = dshash_seq_next(&scan)) != NULL)
		notes = lappend(notes, memcpy(palloc(sizeof(*note)), note, sizeof(*note)));
	dshash_seq_term(&scan);
	return notes;
}
