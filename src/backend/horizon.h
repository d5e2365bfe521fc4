/*
 * horizon.h
 *		The horizon: the ID up to which a statement sees every row that will ever commit.
 */
#ifndef SEGID_HORIZON_H
#define SEGID_HORIZON_H

#include "nodes/execnodes.h"

#include "backend/horizon_source.h"

extern uint64 segid_first_wait_round;

extern int64 segid_horizon_of(SegidSource source);
extern bool segid_horizon_wait(SegidSource source, int64 past, double seconds, int64 *value);
extern void segid_horizon_check_query(const EState *query);
extern void segid_horizons_forget(void);

#endif /* SEGID_HORIZON_H */
