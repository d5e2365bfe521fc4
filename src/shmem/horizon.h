/*
 * horizon.h
 *		The writers that a horizon must stay below; see horizon.c.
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
	bool unknown;	   /* a writer may be missing from the records, so ignore "value" */
	bool old_prepared; /* the cause is a prepared transaction that has no record */
	bool polled;	   /* an application has asked for it */
	TimestampTz since; /* when the open writer that limits it first drew; zero if none */
	int pid;		   /* that transaction's process; zero if it is prepared */
} SegidHorizon;

/*
 * Rises at the end of each transaction, so that a slice can tell whether this one has registered.
 */
extern uint64 segid_writer_round;

/* Its value in the transaction that loads the library. */
#define SEGID_FIRST_ROUND 1

extern void segid_writer_register(uint64 source, int64 lowest);
extern void segid_writer_register_unlisted(void);
extern void segid_writers_end(SegidOutcome outcome);
extern void segid_writers_limit_horizon(uint64 source, Snapshot snapshot, SegidHorizon *horizon);

#endif /* SEGID_SHMEM_HORIZON_H */
