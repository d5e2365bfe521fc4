/*
 * entry.h
 *		The shared state of one source of IDs, which is a tag or a served sequence.
 *
 * An entry's memory is reused for other sources but never returned to the allocator, so a pointer
 * to one is always safe to follow. Two counters that only go up tell whether the pointer is stale.
 * The generation rises whenever backends must stop using the IDs that they have taken from the
 * entry. The incarnation rises when the entry is freed for another source.
 */
#ifndef SEGID_ENTRY_H
#define SEGID_ENTRY_H

#include "port/atomics.h"

#include "store/shape.h"

typedef struct SegidEntry SegidEntry;

/*
 * The name of a source. For a tag, the relation is segid.marks and the key is the tag. For a
 * sequence, the relation is the sequence and the key is empty.
 */
typedef struct SegidName
{
	Oid database;
	Oid relation; /* where the source's position is stored */
	char key[SEGID_TAG_SIZE];
} SegidName;

/*
 * A backend's pointer to an entry, with the entry's counters as they were when it attached.
 * "live_generation" lets a draw check for a change without a lock or a function call.
 */
typedef struct SegidHandle
{
	pg_atomic_uint64 *live_generation;
	uint64 generation;
	SegidEntry *entry;
	uint32 incarnation;
	uint64 source; /* segid_source_of its name */
} SegidHandle;

static inline bool
segid_handle_is_current(const SegidHandle *handle)
{
	return pg_atomic_read_u64(handle->live_generation) == handle->generation;
}

extern SegidName segid_tag_name(const char *tag);
extern SegidName segid_sequence_name(Oid sequence);
extern uint64 segid_source_of(const SegidName *name);
extern SegidEntry *segid_entry_find(const SegidName *name);
extern SegidEntry *segid_tag_entry(const char *tag);
extern SegidHandle segid_entry_attach(const char *tag, const SegidShape *shape, Oid upstream);
extern SegidHandle segid_entry_attach_sequence(Oid sequence);
extern void segid_entry_remove(const SegidName *name);

extern SegidEntry *segid_entry_make_local(const char *tag);
extern SegidHandle segid_entry_attach_local(SegidEntry *entry, const SegidShape *shape);

extern SegidEntry *segid_entry_after(const SegidEntry *previous, SegidName *name);

extern void segid_entry_end_slices(SegidEntry *entry);
extern void segid_entry_discard(SegidEntry *entry);

#endif /* SEGID_ENTRY_H */
