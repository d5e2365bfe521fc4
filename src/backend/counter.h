/*
 * counter.h
 *		Drawing from a counter.
 */
#ifndef SEGID_COUNTER_H
#define SEGID_COUNTER_H

#include "backend/object_cache.h"
#include "backend/counter_scope.h"

typedef struct SegidCounter
{
	SegidCached cached;
	SegidCounterDefinition definition;
	SegidTemplate format; /* "{id}" if it has none */
	pg_tz *zone;
	bool subscribed;
} SegidCounter;

/* A moment, as a counter's zone shows it. */
typedef struct SegidMoment
{
	uint64_t values[SEGID_FIELD_COUNT];
	char period[SEGID_PERIOD_SIZE];
} SegidMoment;

extern SegidCounter *segid_counter_find(const char *name);
extern SegidCounter *segid_counter_get(const char *name);
extern void segid_counter_moment(const SegidCounter *counter, TimestampTz at, bool is_wall_clock,
								 SegidMoment *moment);
extern text *segid_counter_label(const SegidCounter *counter, SegidMoment *moment, int64 number);
extern SegidScopeState *segid_counter_scope(const SegidCounter *counter, const char *scope,
											const char *period);
extern int64 segid_counter_next(const SegidCounter *counter, SegidScopeState *state, int64 limit);
extern void segid_counter_raise(const SegidCounter *counter, SegidScopeState *state, int64 past);

#endif /* SEGID_COUNTER_H */
