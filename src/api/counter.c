/*
 * counter.c
 *		The SQL functions that create and alter counters, draw from them and move them.
 *
 * A counter gives out 1, 2, 3 and so on, separately for each scope (a text of the caller's choice,
 * such as a customer) and each period (such as a year, if the counter resets). A "count" is the
 * last number taken in one scope and period, and a "label" is a number written in the counter's
 * format. A gapless counter counts under a row lock in the caller's transaction. Any other gets its
 * numbers from the background worker. backend/counter.c does the counting.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "api/admin.h"
#include "api/arguments.h"
#include "api/create.h"
#include "api/row.h"
#include "backend/counter_claimed.h"
#include "backend/counter_gapless.h"
#include "backend/counter.h"
#include "backend/errors.h"
#include "base/label.h"
#include "base/time_zone.h"

#define MONTHS 12

/* What segid.require_unheld takes for all periods. No period has this name. */
#define ANY_PERIOD "*"

PG_FUNCTION_INFO_V1(segid_create_counter);
PG_FUNCTION_INFO_V1(segid_alter_counter);
PG_FUNCTION_INFO_V1(segid_number);
PG_FUNCTION_INFO_V1(segid_label);
PG_FUNCTION_INFO_V1(segid_advance_counter);
PG_FUNCTION_INFO_V1(segid_peek);
PG_FUNCTION_INFO_V1(segid_set_counter);
PG_FUNCTION_INFO_V1(segid_forget_scope);
PG_FUNCTION_INFO_V1(segid_start_above);
PG_FUNCTION_INFO_V1(segid_is_counter_owner);
PG_FUNCTION_INFO_V1(segid_counts);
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

/* Adds a format to a list of old ones, unless it is there or is the current one. */
static List *
with_old_format(List *formats, const char *format, const char *current)
{
	SegidTemplate parsed;
	ListCell *cell;

	format = format[0] != '\0' ? format : "{id}";
	segid_label_parse_template(format, strlen(format), &parsed);
	foreach (cell, formats)
		if (strcmp(lfirst(cell), format) == 0)
			return formats;
	if (strcmp(format, current[0] != '\0' ? current : "{id}") == 0)
		return formats;
	return lappend(formats, pstrdup(format));
}

/* Has a new counter read the labels of a dropped one of the same name. */
static void
inherit_formats(const char *name, const char *format)
{
	List *formats = NIL;
	ListCell *cell;

	foreach (cell, segid_counter_kept_formats(name))
		formats = with_old_format(formats, lfirst(cell), format);
	if (formats != NIL)
		segid_counter_update(name, format, formats, NULL);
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
	inherit_formats(name, definition.format);
	segid_announce_new(name, SEGID_COUNTER);
	PG_RETURN_VOID();
}

/* Reads a text[] argument of formats. */
static List *
formats_argument(FunctionCallInfo fcinfo, int number)
{
	ArrayIterator elements = array_create_iterator(PG_GETARG_ARRAYTYPE_P(number), 0, NULL);
	List *formats = NIL;
	Datum value;
	bool isnull;

	while (array_iterate(elements, &value, &isnull))
	{
		if (isnull)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("old_formats must not contain a null"));
		formats = lappend(formats, TextDatumGetCString(value));
	}
	return formats;
}

static int64
unreadable_values(const char *counter)
{
	return DatumGetInt64(OidFunctionCall1Coll(segid_function_oid("unreadable_values"),
											  C_COLLATION_OID, CStringGetTextDatum(counter)));
}

/*
 * Reduces a counter's old formats to those that are "kept". A stored label that needs another would
 * drop out of the series, and could then be changed or issued again.
 */
static void
remove_old_formats(const char *counter, const char *format, List *kept)
{
	int64 before = unreadable_values(counter);
	int64 lost;

	segid_counter_update(counter, format, kept, NULL);
	segid_announce_change(counter);
	lost = unreadable_values(counter) - before;
	if (lost > 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("counter \"%s\" could no longer read %lld of its stored labels",
					   counter, (long long) lost),
				errhint("Pass the old_formats that segid.counter_definitions shows as well."));
}

/* Changes a counter's formats and description. A null argument leaves that property as it is. */
Datum
segid_alter_counter(PG_FUNCTION_ARGS)
{
	enum
	{
		FORMAT = 1,
		OLD_FORMATS,
		DESCRIPTION
	};
	char *name = counter_argument(fcinfo);
	SegidCounterDefinition definition;
	const char *replaced;
	List *formats = NIL;
	List *all;
	ListCell *cell;

	segid_check_writable("segid_alter_counter()");
	(void) segid_counter_get(name);
	(void) segid_admin_lock_object(name);
	definition = segid_counter_get(name)->definition;
	replaced = pstrdup(definition.format);
	if (!PG_ARGISNULL(FORMAT))
	{
		strlcpy(definition.format,
				segid_text_argument(fcinfo, FORMAT, "format", 1, SEGID_TEMPLATE_MAX_BYTES),
				sizeof(definition.format));
		check_format(&definition);
	}
	formats = with_old_format(formats, replaced, definition.format);
	foreach (cell, PG_ARGISNULL(OLD_FORMATS) ? definition.old_formats
											 : formats_argument(fcinfo, OLD_FORMATS))
		formats = with_old_format(formats, lfirst(cell), definition.format);
	all = list_copy(formats);
	foreach (cell, definition.old_formats)
		all = with_old_format(all, lfirst(cell), definition.format);
	segid_counter_update(name, definition.format, all,
						 segid_description_argument(fcinfo, DESCRIPTION));
	segid_announce_change(name);
	if (list_length(all) > list_length(formats))
		remove_old_formats(name, definition.format, formats);
	PG_RETURN_VOID();
}

/*
 * The scope of several columns is their array as the server prints it, while people and drivers add
 * spaces and quotes. Returns the printed form if the counter has such columns.
 */
static const char *
printed_scope(const char *counter, const char *scope)
{
	bool may_differ = scope[0] == '{' && strpbrk(scope, " \"") != NULL;
	Oid function = may_differ ? segid_function_find("printed_scope") : InvalidOid;

	if (!OidIsValid(function))
		return scope;
	return TextDatumGetCString(OidFunctionCall2Coll(
		function, C_COLLATION_OID, CStringGetTextDatum(counter), CStringGetTextDatum(scope)));
}

/* Reads a scope, which may be text, a bigint or a uuid. */
static const char *
scope_argument(FunctionCallInfo fcinfo, int number)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, number);

	segid_require_argument(fcinfo, number, "scope");
	if (type == INT8OID)
		return DatumGetCString(DirectFunctionCall1(int8out, PG_GETARG_DATUM(number)));
	if (type == UUIDOID)
		return DatumGetCString(DirectFunctionCall1(uuid_out, PG_GETARG_DATUM(number)));
	return printed_scope(counter_argument(fcinfo),
						 segid_text_argument(fcinfo, number, "scope", 0, SEGID_MAX_SCOPE_BYTES));
}

/*
 * Reads the last arguments, from argument "number" on: a scope, which some overloads lack, and a
 * time. Returns the scope, and sets *moment to the period and the date fields that a label needs.
 */
static const char *
scope_and_time(FunctionCallInfo fcinfo, int number, const SegidCounter *counter,
			   SegidMoment *moment)
{
	int at = PG_NARGS() - 1;
	const char *scope = number < at ? scope_argument(fcinfo, number) : "";
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, at);

	segid_require_argument(fcinfo, at, "at");
	segid_counter_moment(counter, PG_GETARG_DATUM(at),
						 type == DATEOID || type == TIMESTAMPOID ? type : TIMESTAMPTZOID, NULL,
						 moment);
	return scope;
}

/* Like scope_and_time, but returns this backend's state for that scope and period. */
static SegidScopeState *
scope_arguments(FunctionCallInfo fcinfo, int number, const SegidCounter *counter,
				SegidMoment *moment)
{
	const char *scope = scope_and_time(fcinfo, number, counter, moment);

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
	segid_flights_end_finished();
	return counter;
}

Datum
segid_number(PG_FUNCTION_ARGS)
{
	const SegidCounter *counter = usable_counter(fcinfo, "segid_number()");
	SegidMoment moment;
	SegidScopeState *state = scope_arguments(fcinfo, 1, counter, &moment);

	PG_RETURN_INT64(segid_counter_next(counter, state, PG_INT64_MAX, NULL));
}

Datum
segid_label(PG_FUNCTION_ARGS)
{
	const SegidCounter *counter = usable_counter(fcinfo, "segid_label()");
	SegidMoment moment;
	SegidScopeState *state = scope_arguments(fcinfo, 1, counter, &moment);
	int64 number;

	/* Refuse a scope that the format cannot show before a number is used up. */
	if (segid_template_shows(&counter->format, SEGID_FIELD_SCOPE))
		(void) segid_counter_label(counter, state->scope.scope, &moment, 1);
	number = segid_counter_next(counter, state, PG_INT64_MAX, NULL);
	PG_RETURN_TEXT_P(segid_counter_label(counter, state->scope.scope, &moment, number));
}

/* Returns the label that would come next. It takes no lock, and works on a standby too. */
Datum
segid_peek(PG_FUNCTION_ARGS)
{
	SegidCounter *counter = segid_counter_get(counter_argument(fcinfo));
	SegidMoment moment;
	SegidScope scope = {counter->cached.name, NULL, moment.period};
	int64 last;

	segid_cached_check_user(&counter->cached);
	scope.scope = scope_and_time(fcinfo, 1, counter, &moment);
	segid_flights_end_finished();
	last = segid_counter_last(counter, &scope);
	if (last == PG_INT64_MAX)
		ereport(ERROR,
				errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("counter \"%s\" has reached the highest number that a bigint holds",
					   scope.counter));
	PG_RETURN_TEXT_P(segid_counter_label(counter, scope.scope, &moment, last + 1));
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
	segid_counter_raise(counter, scope_arguments(fcinfo, 2, counter, &moment), PG_GETARG_INT64(1),
						PG_GETARG_INT64(1));
	segid_claimed_write_raises();
	PG_RETURN_VOID();
}

/*
 * Locks out the writers of the counter's columns, and raises an error if one of those holds a
 * number of the scope above "last".
 */
static void
require_unheld(const char *counter, const char *scope, const char *period, int64 last)
{
	(void) OidFunctionCall4Coll(segid_function_oid("require_unheld"), C_COLLATION_OID,
								CStringGetTextDatum(counter), CStringGetTextDatum(scope),
								CStringGetTextDatum(period), Int64GetDatum(last));
}

/* Sets one count, also to a lower number. Unlike an advance, a rollback always undoes this. */
Datum
segid_set_counter(PG_FUNCTION_ARGS)
{
	const SegidCounter *counter = usable_counter(fcinfo, "segid_set_counter()");
	SegidMoment moment;
	const char *scope;

	(void) segid_admin_check(counter->cached.name);
	segid_require_argument(fcinfo, 1, "last_number");
	segid_check_range("last_number", PG_GETARG_INT64(1), 0, PG_INT64_MAX - 1);
	scope = scope_and_time(fcinfo, 2, counter, &moment);
	require_unheld(counter->cached.name, scope, moment.period, PG_GETARG_INT64(1));
	segid_gapless_set(segid_counter_scope(counter, scope, moment.period), PG_GETARG_INT64(1));
	PG_RETURN_VOID();
}

/*
 * Erases a scope's counts in all periods. Each is first set to zero, because a subscriber deletes
 * no other.
 */
Datum
segid_forget_scope(PG_FUNCTION_ARGS)
{
	const SegidCounter *counter = usable_counter(fcinfo, "segid_forget_scope()");
	const char *scope = scope_argument(fcinfo, 1);
	ListCell *cell;

	(void) segid_admin_check(counter->cached.name);
	require_unheld(counter->cached.name, scope, ANY_PERIOD, 0);
	segid_claimed_write_raises();
	foreach (cell, segid_scope_periods(counter->cached.name, scope))
	{
		SegidScopeState *state = segid_counter_scope(counter, scope, lfirst(cell));

		segid_gapless_set(state, 0);
		segid_scope_delete(&state->scope);
		segid_gapless_forget_scope(state);
	}
	PG_RETURN_VOID();
}

/*
 * Moves many counts past the numbers that a column already has. After the counter come parallel
 * arrays: scopes, periods, highest numbers and, optionally, lowest numbers. Reading stops at the
 * end of the shortest, or at a null. A period that this counter cannot have is ignored.
 */
Datum
segid_start_above(PG_FUNCTION_ARGS)
{
	const SegidCounter *counter = usable_counter(fcinfo, "segid_number_column()");
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "segid scope", ALLOCSET_SMALL_SIZES);
	int count = Min(PG_NARGS() - 1, 4);
	ArrayIterator arrays[4];
	Datum values[4] = {[3] = Int64GetDatum(1)};
	bool missing = false;

	for (int i = 0; i < count; i++)
		arrays[i] = array_create_iterator(PG_GETARG_ARRAYTYPE_P(i + 1), 0, NULL);
	context = MemoryContextSwitchTo(context);
	for (;;)
	{
		SegidScope scope = {counter->cached.name};
		bool isnull = false;

		MemoryContextReset(CurrentMemoryContext);
		for (int i = 0; i < count && !missing; i++)
			missing = !array_iterate(arrays[i], &values[i], &isnull) || isnull;
		if (missing)
			break;
		scope.scope = TextDatumGetCString(values[0]);
		scope.period = TextDatumGetCString(values[1]);
		if (DatumGetInt64(values[2]) > 0 &&
			segid_period_belongs_to(counter->definition.calendar, scope.period))
			(void) segid_counter_accept(counter, &scope, DatumGetInt64(values[3]),
										DatumGetInt64(values[2]));
	}
	MemoryContextSwitchTo(context);
	segid_claimed_write_raises();
	PG_RETURN_VOID();
}

/* Returns true if the role in the second argument may administer the counter. */
Datum
segid_is_counter_owner(PG_FUNCTION_ARGS)
{
	const SegidCounter *counter = segid_counter_get(counter_argument(fcinfo));

	PG_RETURN_BOOL(segid_has_owner_rights(&counter->cached.owner, PG_GETARG_OID(1)));
}

/* Whether the current user may know how far a counter has got. */
static bool
may_see_counts(const char *counter)
{
	SegidObject object;

	return segid_object_find(counter, &object) &&
		   (segid_has_owner_rights(&object.owner, GetUserId()) ||
			has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_DATA));
}

/*
 * Lists a counter's rows of segid.counter_numbers, or none if the caller may not see them. If a
 * view scanned the table instead, EXPLAIN ANALYZE would tell anyone how many rows a condition
 * matches.
 */
Datum
segid_counts(PG_FUNCTION_ARGS)
{
	const char *counter = counter_argument(fcinfo);
	Relation rel;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (!may_see_counts(counter))
		return (Datum) 0;
	rel = segid_table_open(SEGID_COUNTER_NUMBERS);
	foreach (cell, segid_table_scan(rel, counter, GetActiveSnapshot()))
	{
		SegidRow result = {0};
		SegidScope scope;
		SegidScopeRow row;

		(void) segid_scope_parse(rel, lfirst(cell), &scope, &row);
		segid_row_add_text(&result, scope.scope);
		segid_row_add_text(&result, scope.period);
		segid_row_add(&result, Int64GetDatum(row.last));
		segid_row_add(&result, Int64GetDatum(row.started_after));
		segid_row_add(&result, TransactionIdGetDatum(row.version.writer));
		segid_row_add(&result, PointerGetDatum(&row.version.place));
		segid_row_emit(fcinfo, &result);
	}
	segid_table_close(rel);
	return (Datum) 0;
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
	int64 last;

	segid_flights_end_finished();
	last = state != NULL && state->own.locked ? segid_gapless_last(state)
											  : segid_claimed_last(&scope, &version, stored);

	/* Anyone can call this with a made-up row. Even an error would tell that a guess was wrong. */
	PG_RETURN_INT64(last == stored || may_see_counts(scope.counter) ? last : stored);
}
