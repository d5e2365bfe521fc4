/*
 * moves.h
 *		Noticing that a sequence has moved without segid; see moves.c.
 */
#ifndef SEGID_MOVES_H
#define SEGID_MOVES_H

#include "shmem/entry.h"
#include "shmem/horizon.h"
#include "store/sequence_page.h"

/* What a sequence's definition allows. Its values rise. */
typedef struct SegidProgression
{
	int64 increment;
	int64 max_value;
	int64 cache;
} SegidProgression;

/* Whether a client may own more values of the sequence than those that it is seen to draw. */
static inline bool
segid_is_pooled(const SegidProgression *progression)
{
	return progression->increment > 1 || progression->cache > 1;
}

extern void segid_moves_accept(SegidEntry *entry, const SegidSequencePage *page);
extern void segid_moves_notice(SegidEntry *entry, uint64 source, const SegidSequencePage *page,
							   bool suspect);
extern bool segid_moves_expect_native(const SegidHandle *handle, const SegidSequencePage *page,
									  const SegidProgression *steps);
extern bool segid_moves_horizon(const SegidHandle *handle, const SegidSequencePage *page,
								const SegidProgression *steps, const SegidPoll *poll,
								SegidHorizon *horizon);

#endif /* SEGID_MOVES_H */
