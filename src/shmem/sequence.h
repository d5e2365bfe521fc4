/*
 * sequence.h
 *		Taking values from a sequence's page, under WAL records that cover many at a time.
 *
 * A caller that passes a sequence's page must have locked it.
 */
#ifndef SEGID_SHMEM_SEQUENCE_H
#define SEGID_SHMEM_SEQUENCE_H

#include "shmem/carve.h"
#include "shmem/entry.h"
#include "shmem/moves.h"
#include "store/sequence_page.h"

typedef struct SegidSequenceView
{
	int64 reached;
	int64 buffered; /* values that can be issued with no further WAL record */
	double rate;
	int64 issued;
	int64 wasted;
	int64 claims;
	int64 waits;
	double wait_seconds;
	int64 timeouts;
	int64 foreign_draws;
} SegidSequenceView;

extern SegidCarveStatus segid_sequence_carve(const SegidHandle *handle, SegidSequencePage *page,
											 const SegidProgression *progression, SegidCarve *carve,
											 XLogRecPtr *needs);
extern void segid_sequence_settle(const SegidHandle *handle, SegidSequencePage *page, int64 used,
								  int64 unused, bool give_back);
extern void segid_sequence_count_wait(const SegidHandle *handle, double seconds, bool timed_out);
extern SegidSequenceView segid_sequence_view(const SegidSequencePage *page);

#endif /* SEGID_SHMEM_SEQUENCE_H */
