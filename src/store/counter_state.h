/*
 * counter_state.h
 *		Whether a counter is frozen, restored or a subscriber's copy.
 */
#ifndef SEGID_COUNTER_STATE_H
#define SEGID_COUNTER_STATE_H

#include "store/mark.h"

typedef struct SegidCounterState
{
	bool tracked; /* false until the update to version 1.2 */
	bool frozen;
	SegidLineage lineage;			/* where it was created or last resumed */
	char origin[SEGID_ORIGIN_SIZE]; /* as for a tag's mark */
} SegidCounterState;

extern bool segid_counter_state_read(const char *counter, SegidCounterState *state);
extern SegidLineageChange segid_counter_event(const SegidCounterState *state);
extern bool segid_counter_is_held(const SegidCounterState *state);
extern void segid_counter_check_state(const char *counter, const SegidCounterState *state);

extern void segid_counter_set_frozen(const char *counter, bool frozen);
extern void segid_counter_settle(const char *counter);
extern HeapTuple segid_counter_state_stamp(HeapTuple row, TupleDesc description);
extern void segid_counter_state_merge(const char *counter, HeapTuple row, TupleDesc description);

#endif /* SEGID_COUNTER_STATE_H */
