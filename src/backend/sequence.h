/*
 * sequence.h
 *		Drawing from an ordinary sequence through segid's buffer.
 */
#ifndef SEGID_SEQUENCE_H
#define SEGID_SEQUENCE_H

#include "backend/slice.h"
#include "shmem/sequence.h"

/* What this backend knows of a sequence. Never freed, since call sites point to it. */
typedef struct SegidSequence
{
	Oid oid;
	SegidSlice slice;	  /* the values that this backend has taken from the buffer */
	SegidPageWatch watch; /* detects changes to the page; valid while the slice is open */
	SegidHandle handle;	  /* to the shared buffer; its entry is NULL before the first use */

	/* Results of slow checks, each valid while segid_sequence_change_count() equals its "as_of". */
	Oid identity_user; /* may write a column that had this sequence as its identity */
	uint64 identity_user_as_of;
	uint64 all_served_as_of; /* every column that uses the sequence draws through segid */
} SegidSequence;

/*
 * The test of the fast path: whether segid_slice_step may give the next value with no more checks.
 */
static inline bool
segid_sequence_ready(const SegidSequence *sequence)
{
	return segid_slice_ready(&sequence->slice) && segid_page_is_unchanged(&sequence->watch);
}

extern SegidSequence *segid_sequence_get(Oid oid);
extern int64 segid_sequence_draw(SegidSequence *sequence, bool for_identity);
extern uint64 segid_sequence_change_count(void);
extern Relation segid_sequence_peek(Oid oid);
extern bool segid_sequence_may_use(SegidSequence *sequence, AclMode rights);

#endif /* SEGID_SEQUENCE_H */
