/*
 * clock.h
 *		The two clocks: one for waits and rates, and one for the time in an ID.
 */
#ifndef SEGID_CLOCK_H
#define SEGID_CLOCK_H

#include "portability/instr_time.h"
#include "utils/timestamp.h"

/* Returns seconds on a monotonic clock, which is the same in all the server's processes. */
static inline double
segid_seconds(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_DOUBLE(now);
}

/* The milliseconds from 1970 to 2000, the year from which PostgreSQL counts its timestamps. */
#define SEGID_UNIX_TO_POSTGRES_MS \
	((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY * 1000)

/* Converts a timestamp to milliseconds since 1970, rounded down. */
static inline int64
segid_unix_ms(TimestampTz time)
{
	return time / 1000 - (time % 1000 < 0) + SEGID_UNIX_TO_POSTGRES_MS;
}

#endif /* SEGID_CLOCK_H */
