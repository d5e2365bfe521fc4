/*
 * counter.c
 *		Drawing numbers from a counter.
 *
 * A counter keeps a separate count for each scope (a text that the caller chooses, such as a
 * customer) and each period (such as a year, if the counter resets yearly). Each count is a row in
 * segid.counter_numbers, and the code calls the key of that row a scope for short.
 *
 * There are two ways to raise a count, and this file chooses between them. In counter_gapless.c the
 * caller's own transaction locks and writes the row, so a rollback gives the numbers back. In
 * counter_claimed.c the background worker commits the change, so callers do not wait for each
 * other's transactions, but a rollback leaves a gap.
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

/* The object cache's callback for loading a counter. */
static bool
load_counter(SegidCachedObject *cached)
{
	SegidCounter *counter = (SegidCounter *) cached;
	const char *format;

	if (!segid_counter_read(cached->name, &cached->owner, &counter->definition))
		return false;
	format = counter->definition.format[0] != '\0' ? counter->definition.format : "{id}";
	segid_label_parse_template(format, strlen(format), &counter->format);
	counter->zone = segid_time_zone(counter->definition.time_zone);
	counter->subscribed = segid_table_subscribed(SEGID_COUNTER_NUMBERS);
	return segid_counter_state_read(cached->name, &counter->state);
}

static SegidObjectCache counters = {SEGID_COUNTER, sizeof(SegidCounter), load_counter};

/* Returns NULL if there is no such counter. The caller must check the user's rights. */
SegidCounter *
segid_counter_find(const char *name)
{
	return (SegidCounter *) segid_cached_find(&counters, name);
}

/* Like segid_counter_find, but raises an error if there is no such counter. */
SegidCounter *
segid_counter_get(const char *name)
{
	return (SegidCounter *) segid_cached_get(&counters, name);
}

/*
 * Works out the date fields and the period for a number that is drawn for the time "at". With
 * "is_wall_clock", "at" is a timestamp without time zone, and is not converted to the counter's
 * zone.
 */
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

/* Prints a number in the counter's format. */
text *
segid_counter_label(const SegidCounter *counter, SegidMoment *moment, int64 number)
{
	char output[SEGID_TEMPLATE_MAX_OUTPUT];
	size_t length;

	moment->values[SEGID_FIELD_ID] = (uint64_t) number;
	length = segid_template_render(&counter->format, moment->values, output);
	return cstring_to_text_with_len(output, (int) length);
}

/*
 * Returns the transaction's state for a scope that the caller is about to draw from or raise.
 * Raises an error if the scope's name is too long, or if this database must not count.
 */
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
	state = segid_scope_get(&(SegidScope){counter->cached.name, scope, period});

	/*
	 * A rollback to a savepoint keeps the count of a counter that is not gapless. If the name now
	 * belongs to a gapless counter, starting from that count would leave a gap.
	 */
	if (counter->definition.gapless && !state->own.locked)
		state->own.last = 0;
	state->gapless = counter->definition.gapless;
	return state;
}

/*
 * Whether this transaction writes the scope's row itself, instead of asking the worker.
 *
 * It does for a gapless counter, and for a row that it has already locked. It also does if it wrote
 * the counter's definition, which the worker cannot see yet. Even then, a scope stays with the
 * worker if this command has already drawn through the worker, or if the scope has a committed row
 * that this transaction has not locked.
 */
static bool
counts_in_transaction(const SegidCounter *counter, const SegidScopeState *state)
{
	SegidScopeRow row;

	return counter->definition.gapless || state->own.locked ||
		   (counter->definition.uncommitted && !state->claimed.open &&
			(!segid_scope_read(&state->scope, &row) || row.mine));
}

/* Returns the scope's next number. Raises an error if that would be above "limit". */
int64
segid_counter_next(const SegidCounter *counter, SegidScopeState *state, int64 limit)
{
	int64 floor = counter->definition.start - 1;
	int64 number;

	segid_counter_check_state(counter->cached.name, &counter->state);
	number = counts_in_transaction(counter, state) ? segid_gapless_next(state, floor)
												   : segid_claimed_next(state, floor, limit);
	if (number == 0 || number > limit)
		ereport(ERROR,
				errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("counter \"%s\" has reached %lld, the highest number that %s holds",
					   counter->cached.name, (long long) limit,
					   limit == PG_INT64_MAX ? "a bigint" : "its column"),
				limit < PG_INT64_MAX
					? errhint("Call segid_unnumber_column, widen the column, and call segid_number_column again.")
					: 0);
	state->last_given = number;
	return number;
}

/*
 * Makes the scope's later numbers larger than "past". If the worker writes the row, this takes
 * effect for other transactions only at segid_claimed_write_raises.
 */
void
segid_counter_raise(const SegidCounter *counter, SegidScopeState *state, int64 past)
{
	if (counts_in_transaction(counter, state))
		segid_gapless_raise(state, past);
	else
		segid_claimed_raise(state, past);
}
