/*
 * sequence.h
 *		Serving a sequence's values from blocks in shared memory.
 *
 * A caller that passes a sequence's page must have locked it.
 */
#ifndef SEGID_SHMEM_SEQUENCE_H
#define SEGID_SHMEM_SEQUENCE_H

#include "shmem/carve.h"
#include "shmem/entry.h"
#include "shmem/horizon.h"
#include "store/sequence_page.h"

/* What a sequence's definition allows. Its values are above zero and rise. */
typedef struct SegidProgression
{
	int64 increment;
	int64 max_value;
	int64 cache;
} SegidProgression;

typedef struct SegidSequenceView
{
	bool in_step; /* segid was the last to move the sequence, so its block is still valid */
	int64 reached;
	int64 buffered;
	double rate;
	int64 issued;
	int64 wasted;
	int64 claims;
	int64 waits;
	double wait_seconds;
	int64 timeouts;
	int64 foreign_draws;
	bool contended;
} SegidSequenceView;

extern bool segid_sequence_is_in_step(const SegidHandle *handle, const SegidSequencePage *page);
extern SegidCarveStatus segid_sequence_carve(SegidHandle *handle, SegidSequencePage *page,
											 const SegidProgression *progression, SegidCarve *carve,
											 XLogRecPtr *needs);
extern void segid_sequence_count_wait(const SegidHandle *handle, double seconds, bool timed_out);
extern SegidSequenceView segid_sequence_view(const SegidSequencePage *page);
extern SegidHorizon segid_sequence_horizon(const SegidSequencePage *page, Snapshot snapshot,
										   bool polling);

#endif /* SEGID_SHMEM_SEQUENCE_H */
