/*
 * horizon_source.h
 *		Working out the horizon of a tag or a sequence, or why it has none.
 */
#ifndef SEGID_HORIZON_SOURCE_H
#define SEGID_HORIZON_SOURCE_H

#include "shmem/horizon.h"
#include "store/guards.h"

/* Who asks for a horizon. */
typedef enum SegidAsker
{
	SEGID_POLLER, /* segid_horizon */
	SEGID_WAITER, /* segid_wait, which must not wait for a lock */
	SEGID_MONITOR /* a view, which also must not fail, and whose answer binds no guard */
} SegidAsker;

typedef struct SegidReading
{
	SegidHorizon horizon;
	bool guarded;
	bool hidden;		 /* the user may not know how far this tag has got */
	const char *refusal; /* why the source has no horizon, or NULL */
	const char *hint;
	bool guard_would_mend; /* the refusal is for a loose ID */
} SegidReading;

extern uint64 segid_source_number(SegidSource source);
extern const char *segid_source_name(SegidSource source);
extern bool segid_horizon_read(SegidSource source, Snapshot snapshot, SegidAsker asker,
							   SegidReading *reading);
extern bool segid_horizon_observe(SegidSource source, bool wait, int64 *last_issued);

#endif /* SEGID_HORIZON_SOURCE_H */
