/*
 * moves.h
 *		Noticing that a sequence has moved without segid; see moves.c.
 */
#ifndef SEGID_MOVES_H
#define SEGID_MOVES_H

#include "shmem/sequence.h"

extern void segid_moves_accept(SegidEntry *entry, const SegidSequencePage *page);
extern void segid_moves_notice(SegidEntry *entry, uint64 source, const SegidSequencePage *page,
							   bool suspect);
extern bool segid_moves_expect_native(const SegidHandle *handle, const SegidSequencePage *page,
									  const SegidProgression *steps);
extern bool segid_moves_horizon(const SegidHandle *handle, const SegidSequencePage *page,
								const SegidProgression *steps, const SegidPoll *poll,
								SegidHorizon *horizon);

#endif /* SEGID_MOVES_H */
