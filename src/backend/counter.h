/*
 * counter.h
 *		Drawing numbers from a counter.
 */
#ifndef SEGID_COUNTER_H
#define SEGID_COUNTER_H

#include "backend/object_cache.h"
#include "backend/counter_scope.h"
#include "store/counter_state.h"

/* A counter's cached definition, with what is derived from it. */
typedef struct SegidCounter
{
	SegidCachedObject cached;
	SegidCounterDefinition definition;
	SegidCounterState state;
	SegidTemplate format; /* parsed; "{id}" if the definition has none */
	pg_tz *zone;
	bool subscribed; /* a subscription replicates the counts into this database */
} SegidCounter;

/* The time that a number is drawn for, in the counter's time zone. */
typedef struct SegidMoment
{
	uint64_t values[SEGID_FIELD_COUNT]; /* the fields that a format can print */
	char period[SEGID_PERIOD_SIZE];		/* the name of the period that the time falls in */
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
