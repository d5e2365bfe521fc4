/*
 * counter.c
 *		The SQL functions that create counters, draw from them and advance them.
 *
 * A counter gives out 1, 2, 3 and so on, separately for each scope (a text of the caller's choice,
 * such as a customer) and each period (such as a year, if the counter resets). A "count" is the
 * last number taken in one scope and period, and a "label" is a number written in the counter's
 * format. A gapless counter counts under a row lock in the caller's transaction. Any other gets its
 * numbers from the background worker. backend/counter.c does the counting.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/admin.h"
#include "api/arguments.h"
#include "api/create.h"
#include "backend/counter_claimed.h"
#include "backend/counter.h"
#include "backend/errors.h"
#include "base/label.h"
#include "base/time_zone.h"

#define MONTHS 12

PG_FUNCTION_INFO_V1(segid_create_counter);
PG_FUNCTION_INFO_V1(segid_number);
PG_FUNCTION_INFO_V1(segid_label);
PG_FUNCTION_INFO_V1(segid_advance_counter);
PG_FUNCTION_INFO_V1(segid_start_above);
PG_FUNCTION_INFO_V1(segid_last_number);

static char *
counter_argument(FunctionCallInfo fcinfo)
{
	return segid_text_argument(fcinfo, 0, "counter", 1, SEGID_MAX_TAG_BYTES);
}

/* Refuses a format that would give two periods the same labels. */
static void
check_format(const SegidCounterDefinition *definition)
{
	SegidTemplate format;
	const char *missing;

	segid_label_parse_template(definition->format, strlen(definition->format), &format);
	missing = segid_period_missing_field(definition->calendar, &format);
	if (missing != NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("format lacks %s, so two periods would have the same labels", missing),
				errdetail("The counter starts again each %s.",
						  segid_reset_names[definition->calendar.reset]),
				errhint("Add %s to the format.", missing));
}

/*
 * Checks a new counter against the counts that a dropped one of the same name has left. It must go
 * on from those, and can find them only if it divides time into the same periods.
 */
static void
check_earlier_counts(const char *name, SegidCalendar calendar)
{
	const char *period = segid_counter_any_period(name);

	if (period != NULL && !segid_period_belongs_to(calendar, period))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("counter \"%s\" has counted in other periods", name),
				errdetail("With another reset or year_starts, its numbers could come again."),
				errhint("Create it as it was, or use another name."));
	if (period != NULL)
		ereport(NOTICE,
				errmsg("counter \"%s\" existed before, and continues where it stopped", name));
}

Datum
segid_create_counter(PG_FUNCTION_ARGS)
{
	enum
	{
		GAPLESS = 1,
		RESET,
		TIME_ZONE,
		YEAR_STARTS,
		START,
		FORMAT,
		DESCRIPTION,
		IF_NOT_EXISTS
	};
	char *name = counter_argument(fcinfo);
	SegidCounterDefinition definition = {
		.gapless = segid_flag_argument(fcinfo, GAPLESS),
		.calendar = {segid_option_argument(fcinfo, RESET, "reset", segid_reset_names,
										   SEGID_RESET_NEVER),
					 PG_ARGISNULL(YEAR_STARTS) ? 1 : PG_GETARG_INT32(YEAR_STARTS)},
		.start = segid_int64_argument(fcinfo, START, 1),
	};
	const char *zone = PG_ARGISNULL(TIME_ZONE)
						   ? "UTC"
						   : segid_text_argument(fcinfo, TIME_ZONE, "time_zone", 1, TZ_STRLEN_MAX);

	segid_check_may_create("segid_create_counter()");
	segid_check_new_name(name, "counter");
	segid_check_range("year_starts", definition.calendar.year_starts, 1, MONTHS);
	segid_check_range("start", definition.start, 1, PG_INT64_MAX);
	strlcpy(definition.time_zone, pg_get_timezone_name(segid_time_zone(zone)),
			sizeof(definition.time_zone));
	if (!PG_ARGISNULL(FORMAT))
	{
		strlcpy(definition.format,
				segid_text_argument(fcinfo, FORMAT, "format", 1, SEGID_TEMPLATE_MAX_BYTES),
				sizeof(definition.format));
		check_format(&definition);
	}

	if (segid_counter_find(name) != NULL ||
		!segid_counter_insert(name, GetUserNameFromId(GetUserId(), false), &definition,
							  segid_description_argument(fcinfo, DESCRIPTION)))
	{
		segid_report_existing(name, SEGID_COUNTER, segid_flag_argument(fcinfo, IF_NOT_EXISTS));
		PG_RETURN_VOID();
	}
	check_earlier_counts(name, definition.calendar);
	segid_announce_new(name, SEGID_COUNTER);
	PG_RETURN_VOID();
}

/*
 * Reads a scope from argument "number" and a time from the next, and returns this backend's state
 * for that scope in that time's period. The scope may be text, a bigint or a uuid. *moment receives
 * the period and the date fields that a label needs.
 */
static SegidScopeState *
scope_arguments(FunctionCallInfo fcinfo, int number, const SegidCounter *counter,
				SegidMoment *moment)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, number);
	const char *scope;

	segid_require_argument(fcinfo, number, "scope");
	segid_require_argument(fcinfo, number + 1, "at");
	if (type == INT8OID)
		scope = DatumGetCString(DirectFunctionCall1(int8out, PG_GETARG_DATUM(number)));
	else if (type == UUIDOID)
		scope = DatumGetCString(DirectFunctionCall1(uuid_out, PG_GETARG_DATUM(number)));
	else
		scope = segid_text_argument(fcinfo, number, "scope", 0, SEGID_MAX_SCOPE_BYTES);
	segid_counter_moment(counter, PG_GETARG_TIMESTAMPTZ(number + 1), false, moment);
	return segid_counter_scope(counter, scope, moment->period);
}

/*
 * Returns the counter that the first argument names, after checking that the caller may draw from
 * it. "function" is the SQL function's name, for errors.
 */
static SegidCounter *
usable_counter(FunctionCallInfo fcinfo, const char *function)
{
	SegidCounter *counter;

	segid_check_writable(function);
	counter = segid_counter_get(counter_argument(fcinfo));
	segid_cached_check_user(&counter->cached);
	return counter;
}

Datum
segid_number(PG_FUNCTION_ARGS)
{
	const SegidCounter *counter = usable_counter(fcinfo, "segid_number()");
	SegidMoment moment;
	SegidScopeState *state = scope_arguments(fcinfo, 1, counter, &moment);

	PG_RETURN_INT64(segid_counter_next(counter, state, PG_INT64_MAX));
}

Datum
segid_label(PG_FUNCTION_ARGS)
{
	const SegidCounter *counter = usable_counter(fcinfo, "segid_label()");
	SegidMoment moment;
	SegidScopeState *state = scope_arguments(fcinfo, 1, counter, &moment);
	int64 number = segid_counter_next(counter, state, PG_INT64_MAX);

	PG_RETURN_TEXT_P(segid_counter_label(counter, &moment, number));
}

/* Makes every later number of one scope and period larger than the argument "past". */
Datum
segid_advance_counter(PG_FUNCTION_ARGS)
{
	const SegidCounter *counter = usable_counter(fcinfo, "segid_advance_counter()");
	SegidMoment moment;

	(void) segid_admin_check(counter->cached.name);
	segid_require_argument(fcinfo, 1, "past");
	segid_check_range("past", PG_GETARG_INT64(1), 0, PG_INT64_MAX - 1);
	segid_counter_raise(counter, scope_arguments(fcinfo, 2, counter, &moment), PG_GETARG_INT64(1));
	segid_claimed_write_raises();
	PG_RETURN_VOID();
}

/* Raises one count to at least "past". A period that this counter cannot have is ignored. */
static void
raise_count(const SegidCounter *counter, const char *scope, const char *period, int64 past)
{
	if (segid_period_belongs_to(counter->definition.calendar, period))
		segid_counter_raise(counter, segid_counter_scope(counter, scope, period), past);
}

/*
 * Moves many counts past the numbers that a column already has, for segid_number_column. After the
 * counter come three parallel arrays: scopes, periods and highest numbers. Reading stops at the end
 * of the shortest, or at a null.
 *
 * The right to draw is enough for this, because such a user could raise the same counts by
 * inserting rows with those numbers.
 */
Datum
segid_start_above(PG_FUNCTION_ARGS)
{
	const SegidCounter *counter = usable_counter(fcinfo, "segid_number_column()");
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "segid scope", ALLOCSET_SMALL_SIZES);
	ArrayIterator arrays[3];
	Datum values[3];
	bool missing = false;

	for (int i = 0; i < 3; i++)
		arrays[i] = array_create_iterator(PG_GETARG_ARRAYTYPE_P(i + 1), 0, NULL);
	context = MemoryContextSwitchTo(context);
	while (!missing)
	{
		bool isnull = false;

		MemoryContextReset(CurrentMemoryContext);
		for (int i = 0; i < 3 && !missing; i++)
			missing = !array_iterate(arrays[i], &values[i], &isnull) || isnull;
		if (!missing)
			raise_count(counter, TextDatumGetCString(values[0]), TextDatumGetCString(values[1]),
						DatumGetInt64(values[2]));
	}
	MemoryContextSwitchTo(context);
	segid_claimed_write_raises();
	PG_RETURN_VOID();
}

/*
 * Returns the last number issued in a scope, for the view segid.counters. The arguments are a row
 * of segid.counter_numbers, with its xmin and ctid.
 *
 * The stored count can be too low, because a transaction that draws gapless numbers counts in
 * memory until it commits. It can also be too high, because other counters claim numbers ahead of
 * use.
 */
Datum
segid_last_number(PG_FUNCTION_ARGS)
{
	SegidScope scope = {counter_argument(fcinfo), TextDatumGetCString(PG_GETARG_DATUM(1)),
						TextDatumGetCString(PG_GETARG_DATUM(2))};
	SegidRowVersion version = {DatumGetTransactionId(PG_GETARG_DATUM(4)),
							   *(ItemPointer) PG_GETARG_POINTER(5)};
	const SegidScopeState *state = segid_scope_find(&scope);
	int64 stored = PG_GETARG_INT64(3);
	int64 last = state != NULL && state->own.locked ? state->own.last
													: segid_claimed_last(&scope, &version, stored);

	/*
	 * Anyone can call this with a made-up row, so show what is in memory only to an administrator.
	 */
	if (last != stored)
		(void) segid_admin_check(scope.counter);
	PG_RETURN_INT64(last);
}
