/*
 * sequence.h
 *		Drawing from an ordinary sequence.
 */
#ifndef SEGID_SEQUENCE_H
#define SEGID_SEQUENCE_H

#include "backend/slice.h"
#include "shmem/sequence.h"

/* What this backend knows of a sequence. Never freed, since call sites point to it. */
typedef struct SegidSequence
{
	Oid oid;
	SegidSlice slice;
	SegidPageWatch watch; /* valid while the slice is open */
	SegidHandle handle;	  /* its entry is null before the first block */

	/* Who may draw through the column that it was the identity of, as of a value of segid_sequence_changes. */
	Oid writer;
	uint64 writer_as_of;
	uint64 all_served_as_of; /* when every column was last seen to draw from it through segid */
} SegidSequence;

/* Whether the next value needs no more than an increment. */
static inline bool
segid_sequence_ready(const SegidSequence *sequence)
{
	return segid_slice_ready(&sequence->slice) && segid_page_is_unchanged(&sequence->watch);
}

extern SegidSequence *segid_sequence_get(Oid oid);
extern int64 segid_sequence_draw(SegidSequence *sequence, bool for_identity);
extern uint64 segid_sequence_changes(void);
extern Relation segid_sequence_peek(Oid oid);
extern bool segid_sequence_may_use(SegidSequence *sequence, AclMode rights);

#endif /* SEGID_SEQUENCE_H */
