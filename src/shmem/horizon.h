/*
 * horizon.h
 *		The writers that a horizon must stay below; see horizon.c.
 */
#ifndef SEGID_SHMEM_HORIZON_H
#define SEGID_SHMEM_HORIZON_H

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

#include "shmem/watch.h"

typedef enum SegidOutcome
{
	SEGID_COMMITTED,
	SEGID_ROLLED_BACK,
	SEGID_PREPARED
} SegidOutcome;

/* What a guard finds out about a row's ID. */
typedef enum SegidAdmission
{
	SEGID_DRAWN_HERE, /* this transaction has drawn from the source, and the horizon is below it */
	SEGID_ADMITTED,	  /* it came from elsewhere, and the horizon is now held below it */
	SEGID_PASSED,
	SEGID_MAYBE_PASSED /* before a restart, unless the watch is told of the source's position */
} SegidAdmission;

/* A request for a horizon. */
typedef struct SegidPoll
{
	uint64 source;
	Snapshot snapshot;
	bool polling;		/* an application asks, and not a monitoring view */
	bool guarded;		/* every column of the source has a guard */
	bool too_early;		/* the snapshot may be older than a guard, or the plan than a partition */
	bool unserved;		/* a column draws from the sequence without segid */
	bool refuses_loose; /* false until the update to version 1.2 brings guards */
	SegidLoose loose;	/* what the catalogs tell of loose IDs */
	double grace_seconds;
} SegidPoll;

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
	SegidLoose loose;
	uint64 doubt;	   /* the number of the watch's open doubt, or zero */
	double grace_ends; /* when the grace that limits it does, from segid_seconds; or zero */
	bool below_passed; /* "last_issued" is below a horizon that has been returned */
	bool rises_unseen; /* it may rise with no writer's end to signal that */
} SegidHorizon;

static inline bool
segid_horizon_is_refused(const SegidPoll *poll, const SegidHorizon *horizon)
{
	return horizon->loose != SEGID_NOT_LOOSE && poll->refuses_loose && !poll->guarded;
}

/*
 * Rises at the end of each transaction, so that a slice can tell whether this one has registered.
 */
extern uint64 segid_writer_round;

/* Its value in the transaction that loads the library. */
#define SEGID_FIRST_ROUND 1

extern void segid_writer_register(uint64 source, int64 lowest);
extern void segid_writer_register_loose(uint64 source, int64 lowest, SegidLoose cause);
extern void segid_writer_register_unlisted(void);
extern SegidAdmission segid_writer_admit(uint64 source, int64 id, bool from_dump);
extern void segid_writers_note_write(void);
extern void segid_writers_end(SegidOutcome outcome);
extern bool segid_snapshot_sees_end(Snapshot snapshot, FullTransactionId xid);
extern void segid_writers_limit_horizon(const SegidPoll *poll, SegidHorizon *horizon);

#endif /* SEGID_SHMEM_HORIZON_H */
