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
 *
 * Every draw and every change of a count begins with segid_counter_scope.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "backend/counter_claimed.h"
#include "backend/counter.h"
#include "backend/counter_gapless.h"
#include "base/label.h"
#include "base/time_zone.h"
#include "store/replication.h"

/* Parses a counter's formats, in place of those that it had. */
static void
load_formats(SegidCounter *counter)
{
	const char *format =
		counter->definition.format[0] != '\0' ? counter->definition.format : "{id}";
	MemoryContext old_context;
	ListCell *cell;

	segid_label_parse_template(format, strlen(format), &counter->format);
	if (counter->memory == NULL)
		counter->memory =
			AllocSetContextCreate(TopMemoryContext, "segid formats", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(counter->memory);
	old_context = MemoryContextSwitchTo(counter->memory);
	counter->formats = list_make1(&counter->format);
	foreach (cell, counter->definition.old_formats)
	{
		SegidTemplate *old = palloc(sizeof(SegidTemplate));

		segid_label_parse_template(lfirst(cell), strlen(lfirst(cell)), old);
		counter->formats = lappend(counter->formats, old);
		lfirst(cell) = pstrdup(lfirst(cell));
	}
	counter->definition.old_formats = list_copy(counter->definition.old_formats);
	MemoryContextSwitchTo(old_context);
}

/* The object cache's callback for loading a counter. */
static bool
load_counter(SegidCachedObject *cached)
{
	SegidCounter *counter = (SegidCounter *) cached;

	if (!segid_counter_read(cached->name, &cached->owner, &counter->definition))
		return false;
	load_formats(counter);
	counter->allowed_owner = InvalidOid;
	counter->replaces_gapless = false;
	counter->is_new = counter->definition.uncommitted &&
					  (!segid_counter_replaces(cached->name, &counter->replaces_gapless) ||
					   segid_gapless_has_forgotten(cached->name));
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

/* Whether the current user may administer the counter. */
bool
segid_counter_is_administered(const SegidCounter *counter)
{
	return segid_has_owner_rights(&counter->cached.owner, GetUserId());
}

/* Whether a role may draw from the counter. A success is remembered. */
bool
segid_counter_is_usable_by(SegidCounter *counter, Oid role)
{
	if (role != counter->allowed_owner &&
		!segid_object_usable_by(counter->cached.name, &counter->cached.owner, role))
		return false;
	counter->allowed_owner = role;
	return true;
}

/* Returns the instant at which the clocks of a zone show a time. */
static TimestampTz
instant_of(Timestamp wall_clock, pg_tz *zone)
{
	struct pg_tm tm;
	fsec_t fraction;

	if (timestamp2tm(wall_clock, NULL, &tm, &fraction, NULL, NULL) != 0)
		return wall_clock;
	return wall_clock + DetermineTimeZoneOffset(&tm, zone) * USECS_PER_SEC;
}

/*
 * Works out the date fields and the period for a number that is drawn for the time "at", whose type
 * is date, timestamp or timestamptz. A timestamp is in "zone" if that is given. Otherwise it is in
 * the counter's zone, as a date always is. The session's zone plays no part.
 */
void
segid_counter_moment(const SegidCounter *counter, Datum at, Oid type, pg_tz *zone,
					 SegidMoment *moment)
{
	SegidCalendar calendar = counter->definition.calendar;
	Timestamp time =
		DatumGetTimestamp(type == DATEOID ? DirectFunctionCall1(date_timestamp, at) : at);
	bool converts = type == TIMESTAMPOID && zone != NULL;

	if (TIMESTAMP_NOT_FINITE(time))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the time of a number must be finite"));
	memset(moment->values, 0, sizeof(moment->values));
	if (calendar.reset != SEGID_RESET_NEVER || counter->format.has_date)
		segid_label_set_time(moment->values, converts ? instant_of(time, zone) : time,
							 converts || type == TIMESTAMPTZOID ? counter->zone : pg_tzset("GMT"),
							 calendar.year_starts);
	segid_period_name(calendar, moment->values, moment->period);
}

/*
 * Returns a format with the scope filled in, using *space if need be. Returns NULL if the format
 * cannot show this scope.
 */
const SegidTemplate *
segid_counter_bind(const SegidTemplate *format, const char *scope, SegidTemplate *space)
{
	if (!segid_template_shows(format, SEGID_FIELD_SCOPE))
		return format;
	return segid_template_bind(format, scope, space) ? space : NULL;
}

/* Prints a number in the counter's format. */
text *
segid_counter_label(const SegidCounter *counter, const char *scope, SegidMoment *moment,
					int64 number)
{
	SegidTemplate space;
	const SegidTemplate *format = segid_counter_bind(&counter->format, scope, &space);
	char output[SEGID_TEMPLATE_MAX_OUTPUT];

	if (format == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the format of counter \"%s\" cannot show scope \"%s\"",
					   counter->cached.name, scope),
				errdetail("The scope lacks a part that the format names, or the label would be too long."),
				errhint("Write a scope of several parts as an array, such as '{7,A}'."));
	moment->values[SEGID_FIELD_ID] = (uint64_t) number;
	return cstring_to_text_with_len(output,
									(int) segid_template_render(format, moment->values, output));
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
	segid_gapless_settle(state);
	return state;
}

/*
 * Whether this transaction writes the scope's row itself, instead of asking the worker.
 *
 * It does for a gapless counter, also for one that a rollback would bring back, and for a row that
 * it has locked or deleted. It also does if it created the counter, so that a rollback leaves
 * nothing behind. Even then, a scope stays with the worker if this command has already drawn
 * through the worker, or if the scope has a committed row that this transaction has not locked.
 */
static bool
counts_in_transaction(const SegidCounter *counter, const SegidScopeState *state)
{
	SegidScopeRow row;

	return counter->definition.gapless || counter->replaces_gapless || state->own.locked ||
		   state->own.forgotten ||
		   (counter->is_new && !state->claimed.open &&
			(!segid_scope_read(&state->scope, &row) || row.mine));
}

/* Returns the last number that a scope has issued, or the one before the start. Takes no lock. */
int64
segid_counter_last(const SegidCounter *counter, const SegidScope *scope)
{
	const SegidScopeState *state = segid_scope_find(scope);
	int64 last = Max(counter->definition.start - 1, state != NULL ? state->own.past : 0);
	SegidScopeRow row;

	if (state != NULL && state->own.locked)
		return Max(last, segid_gapless_last(state));
	if (segid_scope_read(scope, &row))
		row.last = segid_claimed_last(scope, &row.version, row.last);
	return Max(last, row.last);
}

/*
 * Returns the scope's next number. Raises an error if that would be above "limit". If the number is
 * for a row that may yet be discarded, "flight" stands for that row. Otherwise it is NULL.
 */
int64
segid_counter_next(const SegidCounter *counter, SegidScopeState *state, int64 limit,
				   SegidFlight *flight)
{
	int64 floor = Max(counter->definition.start - 1, state->own.past);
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
	if (flight != NULL)
		segid_flight_drew(flight, state, number);
	else if (state->own.locked)
		segid_gapless_raise(state, number, 0);
	return number;
}

/*
 * Makes the scope's later numbers larger than "past". If the worker writes the row, this takes
 * effect for other transactions only at segid_claimed_write_raises. For "start", see
 * segid_scope_add.
 */
void
segid_counter_raise(const SegidCounter *counter, SegidScopeState *state, int64 past, int64 start)
{
	if (counts_in_transaction(counter, state))
		segid_gapless_raise(state, past, start);
	else
		segid_claimed_raise(state, past, start);
}

/*
 * Takes note of the numbers from "lowest" to "highest", which rows have brought with them. If the
 * counter has passed them, nothing is locked. Returns whether it was raised.
 *
 * Anyone who may draw can also make a table, so only an administrator's rows move the count by more
 * than a draw would.
 */
bool
segid_counter_accept(const SegidCounter *counter, const SegidScope *scope, int64 lowest,
					 int64 highest)
{
	SegidScopeState *state = segid_scope_get(scope);
	SegidGaplessCount *own = segid_gapless_change(state);
	int64 last;

	segid_gapless_settle(state);
	last = own->locked || highest > own->seen ? segid_counter_last(counter, scope) : own->seen;
	if (highest - 1 > last && !segid_counter_is_administered(counter))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of counter \"%s\" to skip to number %lld",
					   scope->counter, (long long) highest),
				errhint("Leave the number out, or have the counter's owner call segid_advance_counter first."));
	segid_claimed_skip(state, highest);
	own->kept = Max(own->kept, highest);
	if (!own->locked)
		own->seen = last;
	if (highest <= last)
		return false;

	/* A parallel restore may be loading the counts at the same time. Take turns, or deadlock. */
	segid_counts_lock_for_load(false);
	segid_counter_raise(counter, segid_counter_scope(counter, scope->scope, scope->period), highest,
						Min(Max(lowest, 1), highest) - 1);
	return true;
}
