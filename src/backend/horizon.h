/*
 * horizon.h
 *		The horizon: the ID up to which a statement sees every row that will ever commit.
 */
#ifndef SEGID_HORIZON_H
#define SEGID_HORIZON_H

#include "backend/tag_cache.h"
#include "shmem/horizon.h"

extern int64 segid_horizon_of(SegidTag *tag, Oid sequence);
extern bool segid_horizon_peek(const char *tag, Oid sequence, SegidHorizon *horizon);
extern void segid_horizons_forget(void);

#endif /* SEGID_HORIZON_H */
