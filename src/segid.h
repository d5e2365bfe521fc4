/*
 * segid.h
 *		Settings, limits and the clocks that every layer shares.
 */
#ifndef SEGID_H
#define SEGID_H

#include <unistd.h>

#include "portability/instr_time.h"
#include "utils/timestamp.h"

#include "base/version.h"
#include "compat.h"

/* The CHECK constraints in the SQL script repeat these limits. */
#define SEGID_MAX_TAG_BYTES 255
#define SEGID_MAX_STEP INT64CONST(1000000000)
#define SEGID_MAX_NODE_BITS 16
#define SEGID_MAX_NODES (1 << SEGID_MAX_NODE_BITS)
#define SEGID_MAX_SEQUENCE_BITS 20

#define SEGID_TAG_SIZE (SEGID_MAX_TAG_BYTES + 1)
#define SEGID_MAX_WORKERS 64
#define SEGID_NO_NODE (-1)

/* In order of how far a mark has moved. */
typedef enum SegidMove
{
	SEGID_MOVE_NONE,
	SEGID_MOVE_RECOVERY, /* the same database on a new timeline */
	SEGID_MOVE_RESTORE,	 /* another cluster, database or table */
	SEGID_MOVE_NEVER	 /* only as a value of segid.hold_after */
} SegidMove;

extern int segid_claim_timeout_ms;
extern int segid_segment_duration_ms;
extern double segid_prefetch_at;
extern int segid_max_workers;
extern bool segid_log_claims;
extern char *segid_fence_directory;
extern int segid_hold_after;
extern int segid_node;
extern int segid_clock_tolerance_ms;

#define SEGID_HOST_NAME_SIZE 256

/* Empty if it cannot be had. "name" has room for SEGID_HOST_NAME_SIZE bytes. */
static inline void
segid_host_name(char *name)
{
	if (gethostname(name, SEGID_HOST_NAME_SIZE) != 0)
		name[0] = '\0';
	name[SEGID_HOST_NAME_SIZE - 1] = '\0';
}

/* Seconds on a clock that never steps, comparable between the server's processes. */
static inline double
segid_seconds(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_DOUBLE(now);
}

#define SEGID_UNIX_TO_POSTGRES_MS ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY * 1000)

/* Milliseconds since 1970, rounded down. */
static inline int64
segid_unix_ms(TimestampTz time)
{
	return time / 1000 - (time % 1000 < 0) + SEGID_UNIX_TO_POSTGRES_MS;
}

#endif /* SEGID_H */
