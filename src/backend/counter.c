/*
 * counter.c
 *		Drawing from a counter: finding the scope, and choosing who writes its row.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "backend/counter_claimed.h"
#include "backend/counter.h"
#include "backend/counter_gapless.h"
#include "base/label.h"
#include "base/time_zone.h"
#include "store/replication.h"

static bool
load_counter(SegidCached *cached)
{
	SegidCounter *counter = (SegidCounter *) cached;
	const char *format;

	if (!segid_counter_read(cached->name, &cached->owner, &counter->definition))
		return false;
	format = counter->definition.format[0] != '\0' ? counter->definition.format : "{id}";
	segid_label_parse_template(format, strlen(format), &counter->format);
	counter->zone = segid_time_zone(counter->definition.time_zone);
	counter->subscribed = segid_table_subscribed(SEGID_COUNTER_NUMBERS);
	return true;
}

static SegidObjectCache counters = {SEGID_COUNTER, sizeof(SegidCounter), load_counter};

/* Null if there is none. The caller checks the user. */
SegidCounter *
segid_counter_find(const char *name)
{
	return (SegidCounter *) segid_cached_find(&counters, name);
}

/* The same, or an error. */
SegidCounter *
segid_counter_get(const char *name)
{
	return (SegidCounter *) segid_cached_get(&counters, name);
}

/* With "is_wall_clock", the time is a timestamp without a zone, and is taken as it stands. */
void
segid_counter_moment(const SegidCounter *counter, TimestampTz at, bool is_wall_clock,
					 SegidMoment *moment)
{
	SegidCalendar calendar = counter->definition.calendar;

	if (TIMESTAMP_NOT_FINITE(at))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the time of a number must be finite"));
	if (calendar.reset != SEGID_RESET_NEVER || counter->format.has_date)
		segid_label_set_time(moment->values, at, is_wall_clock ? pg_tzset("GMT") : counter->zone,
							 calendar.year_starts);
	segid_period_name(calendar, moment->values, moment->period);
}

text *
segid_counter_label(const SegidCounter *counter, SegidMoment *moment, int64 number)
{
	char output[SEGID_TEMPLATE_MAX_OUTPUT];

	moment->values[SEGID_FIELD_ID] = (uint64_t) number;
	return cstring_to_text_with_len(output, (int) segid_template_render(&counter->format,
																		moment->values, output));
}

/* A scope that is about to count, or an error if it cannot here. */
SegidScopeState *
segid_counter_scope(const SegidCounter *counter, const char *scope, const char *period)
{
	SegidScopeState *state;

	if (strlen(scope) > SEGID_MAX_SCOPE_BYTES)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("scope is %zu bytes long, and must be 0 to %d",
					   strlen(scope), SEGID_MAX_SCOPE_BYTES));
	if (counter->subscribed)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("counter \"%s\" cannot count on a subscriber", counter->cached.name),
				errdetail("The publisher gives out the same numbers."),
				errhint("Draw on the publisher, or finish the cutover."));
	state = segid_scope_state(&(SegidScope){counter->cached.name, scope, period});

	/* What a rollback has kept of an earlier counter's count would be a gap. */
	if (counter->definition.gapless && !state->held.locked)
		state->held.last = 0;
	state->gapless = counter->definition.gapless;
	return state;
}

/* The worker cannot see a counter that the open transaction has created. Rows left by an earlier one stay the worker's. */
static bool
counts_in_transaction(const SegidCounter *counter, const SegidScopeState *state)
{
	SegidScopeRow row;

	return counter->definition.gapless || state->held.locked ||
		   (counter->definition.uncommitted && !state->claimed.open &&
			(!segid_scope_read(&state->scope, &row) || row.mine));
}

/* The next number. One above "limit" is an error, and is not taken. */
int64
segid_counter_next(const SegidCounter *counter, SegidScopeState *state, int64 limit)
{
	int64 floor = counter->definition.start - 1;
	int64 number = counts_in_transaction(counter, state) ? segid_gapless_next(state, floor)
														 : segid_claimed_next(state, floor, limit);

	if (number == 0 || number > limit)
		ereport(ERROR,
				errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("counter \"%s\" has reached %lld, the highest number that %s holds",
					   counter->cached.name, (long long) limit,
					   limit == PG_INT64_MAX ? "a bigint" : "its column"),
				limit < PG_INT64_MAX ? errhint("Call segid_unnumber_column, widen the column, and call segid_number_column again.") : 0);
	state->last_given = number;
	return number;
}

/* Makes later numbers larger than "past". Other transactions may see that only after segid_claimed_write_raises. */
void
segid_counter_raise(const SegidCounter *counter, SegidScopeState *state, int64 past)
{
	if (counts_in_transaction(counter, state))
		segid_gapless_raise(state, past);
	else
		segid_claimed_raise(state, past);
}
