/*
 * horizon.h
 *		Who holds the horizon back: the lowest ID that each open transaction has drawn.
 */
#ifndef SEGID_SHMEM_HORIZON_H
#define SEGID_SHMEM_HORIZON_H

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

typedef enum SegidOutcome
{
	SEGID_COMMITTED,
	SEGID_ROLLED_BACK,
	SEGID_PREPARED
} SegidOutcome;

/* A horizon, and what keeps it from being higher. */
typedef struct SegidHorizon
{
	int64 last_issued;
	int64 value;
	bool unknown;	   /* the history does not reach back to the snapshot, so "value" means nothing */
	bool old_prepared; /* that is because of a transaction that was prepared before the server started */
	bool polled;	   /* an application has asked for it */
	TimestampTz since; /* when the open transaction that holds it first drew; zero if none does */
	int pid;		   /* that transaction's process; zero if it is prepared */
} SegidHorizon;

/* Rises when a transaction that had holds ends. */
extern uint64 segid_writer_round;

extern void segid_writer_register(uint64 source, int64 lowest);
extern void segid_writers_end(SegidOutcome outcome);
extern void segid_writers_limit_horizon(uint64 source, Snapshot snapshot, SegidHorizon *horizon);

#endif /* SEGID_SHMEM_HORIZON_H */
