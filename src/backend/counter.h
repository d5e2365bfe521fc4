/*
 * counter.h
 *		Drawing numbers from a counter.
 */
#ifndef SEGID_COUNTER_H
#define SEGID_COUNTER_H

#include "backend/object_cache.h"
#include "backend/counter_flight.h"
#include "store/counter_state.h"

/* A counter's cached definition, with what is derived from it. */
typedef struct SegidCounter
{
	SegidCachedObject cached;
	SegidCounterDefinition definition;
	SegidCounterState state;
	SegidTemplate format; /* parsed; "{id}" if the definition has none */
	List *formats;		  /* of SegidTemplate: that one, and then the old ones */
	MemoryContext memory; /* holds the formats */
	pg_tz *zone;
	Oid allowed_owner;	   /* the last owner of a table who was found to have the right to draw */
	bool is_new;		   /* the open transaction has created it */
	bool replaces_gapless; /* a rollback would bring back a gapless counter of this name */
	bool subscribed;	   /* a subscription replicates the counts into this database */
} SegidCounter;

/* The time that a number is drawn for, in the counter's time zone. */
typedef struct SegidMoment
{
	uint64_t values[SEGID_FIELD_COUNT]; /* the fields that a format can print */
	char period[SEGID_PERIOD_SIZE];		/* the name of the period that the time falls in */
} SegidMoment;

extern SegidCounter *segid_counter_find(const char *name);
extern SegidCounter *segid_counter_get(const char *name);
extern bool segid_counter_is_administered(const SegidCounter *counter);
extern bool segid_counter_is_usable_by(SegidCounter *counter, Oid role);
extern void segid_counter_moment(const SegidCounter *counter, Datum at, Oid type, pg_tz *zone,
								 SegidMoment *moment);
extern const SegidTemplate *segid_counter_bind(const SegidTemplate *format, const char *scope,
											   SegidTemplate *space);
extern text *segid_counter_label(const SegidCounter *counter, const char *scope,
								 SegidMoment *moment, int64 number);
extern SegidScopeState *segid_counter_scope(const SegidCounter *counter, const char *scope,
											const char *period);
extern int64 segid_counter_last(const SegidCounter *counter, const SegidScope *scope);
extern int64 segid_counter_next(const SegidCounter *counter, SegidScopeState *state, int64 limit,
								SegidFlight *flight);
extern void segid_counter_raise(const SegidCounter *counter, SegidScopeState *state, int64 past,
								int64 start);
extern bool segid_counter_accept(const SegidCounter *counter, const SegidScope *scope,
								 int64 lowest, int64 highest);

#endif /* SEGID_COUNTER_H */
