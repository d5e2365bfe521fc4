/*
 * numbered_value.c
 *		What a row says about its number: reading that, and making the value for a new one.
 *
 * A text column stores a label, which is the number written in the counter's format. An integer
 * column stores the label too if the format has only digits, and otherwise the bare number.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "api/arguments.h"
#include "api/numbered_value.h"
#include "base/compat.h"
#include "store/columns.h"

#define BIGINT_DIGITS 19

/* A stored time outside these years has no period. */
#define FIRST_YEAR 1
#define LAST_YEAR 9999

/* How well one reading of a stored value fits its row. The best one is taken. */
typedef enum Fit
{
	FIT_NONE,
	FIT_OTHER_PERIOD,
	FIT_PERIOD,
	FIT_EXACT
} Fit;

/* What the readings of one stored value share. */
typedef struct Reading
{
	const SegidNumbering *numbering;
	const SegidCounter *counter;
	bool has_time;
	SegidMoment moment; /* the row's, or else the present one */
	Fit best;
	SegidStoredNumber *number;
} Reading;

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
stores_text(const SegidNumbering *numbering)
{
	return !is_integer(numbering->column.base_type);
}

/* Whether the column holds labels in this format, rather than bare numbers. */
static bool
takes_format(const SegidNumbering *numbering, const SegidTemplate *format)
{
	if (stores_text(numbering))
		return true;
	if (numbering->bare_numbers || format->piece_count == 1 || !segid_template_is_digits(format))
		return false;
	for (size_t i = 0; i < format->piece_count; i++)
	{
		const SegidTemplatePiece *piece = &format->pieces[i];
		int part = piece->part == 0 && numbering->scope_count == 1 ? 1 : piece->part;

		if (piece->width > 0 && piece->field == SEGID_FIELD_SCOPE &&
			(part < 1 || part > numbering->scope_count ||
			 !is_integer(numbering->scopes[part - 1].base_type)))
			return false;
	}
	return true;
}

/* Whether the column's new values show their scope. */
bool
segid_numbered_shows_scope(const SegidNumbering *numbering, const SegidCounter *counter)
{
	return segid_template_shows(&counter->format, SEGID_FIELD_SCOPE) &&
		   takes_format(numbering, &counter->format);
}

static NullableDatum
column_value(TupleTableSlot *slot, const SegidNumberingColumn *column)
{
	NullableDatum value = {.isnull = true};

	if (AttributeNumberIsValid(column->number))
		value.value = slot_getattr(slot, column->number, &value.isnull);
	return value;
}

/* Prints a value, or returns NULL for a null. The padding of char(n) is dropped. */
static char *
text_of(const SegidNumberingColumn *column, NullableDatum value)
{
	Oid function;
	bool is_varlena;
	char *text;

	if (value.isnull)
		return NULL;
	getTypeOutputInfo(column->base_type, &function, &is_varlena);
	text = OidOutputFunctionCall(function, value.value);
	if (column->base_type == BPCHAROID)
		text[bpchartruelen(text, (int) strlen(text))] = '\0';
	return text;
}

/*
 * Prints a value of the numbered column. Returns NULL if it is "blank", which means that it has no
 * number yet: a null, or the zero or empty text of an ORM.
 */
const char *
segid_numbered_text(const SegidNumbering *numbering, NullableDatum value)
{
	const char *text = text_of(&numbering->column, value);

	return text != NULL && text[0] != '\0' && strcmp(text, "0") != 0 ? text : NULL;
}

/* Returns a row's scope: the text of its one scope column, or that of the array of several. */
static const char *
scope_of(const SegidNumbering *numbering, TupleTableSlot *slot)
{
	Datum parts[SEGID_MAX_SCOPE_COLUMNS];
	ArrayType *array;

	for (int i = 0; i < numbering->scope_count; i++)
	{
		const char *part =
			text_of(&numbering->scopes[i], column_value(slot, &numbering->scopes[i]));

		if (part == NULL || numbering->scope_count == 1)
			return part;
		parts[i] = CStringGetTextDatum(part);
	}
	if (numbering->scope_count == 0)
		return "";
	array = construct_array(parts, numbering->scope_count, TEXTOID, -1, false, TYPALIGN_INT);
	return OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(array));
}

static bool
has_due_value(const SegidNumbering *numbering, TupleTableSlot *slot)
{
	const char *value = text_of(&numbering->when, column_value(slot, &numbering->when));
	ListCell *cell;

	foreach (cell, numbering->when_values)
		if (value != NULL && strcmp(value, lfirst(cell)) == 0)
			return true;
	return !AttributeNumberIsValid(numbering->when.number);
}

SegidNumberedRow
segid_numbered_row(const SegidNumbering *numbering, TupleTableSlot *slot)
{
	SegidNumberedRow row = {
		.value = segid_numbered_text(numbering, column_value(slot, &numbering->column)),
		.scope = scope_of(numbering, slot),
		.time = column_value(slot, &numbering->time),
	};

	row.due = (!AttributeNumberIsValid(numbering->time.number) || !row.time.isnull) &&
			  has_due_value(numbering, slot);
	return row;
}

static void
present_moment(const SegidCounter *counter, SegidMoment *moment)
{
	segid_counter_moment(counter, TimestampTzGetDatum(GetCurrentTransactionStartTimestamp()),
						 TIMESTAMPTZOID, NULL, moment);
}

/* Sets *moment from the row's time, or from the transaction's start if there is no time column. */
static void
moment_of(const SegidNumbering *numbering, const SegidCounter *counter, const SegidNumberedRow *row,
		  SegidMoment *moment)
{
	if (AttributeNumberIsValid(numbering->time.number))
		segid_counter_moment(counter, row->time.value, numbering->time.base_type, numbering->zone,
							 moment);
	else
		present_moment(counter, moment);
}

/* Like moment_of, but for a time that is null or has no period, sets the present: false. */
static bool
stored_moment(const SegidNumbering *numbering, const SegidCounter *counter,
			  const SegidNumberedRow *row, SegidMoment *moment)
{
	bool valid = !AttributeNumberIsValid(numbering->time.number);

	if (!row->time.isnull)
	{
		bool is_date = numbering->time.base_type == DATEOID;
		int64 day = is_date ? DatumGetDateADT(row->time.value)
							: DatumGetTimestamp(row->time.value) / USECS_PER_DAY;

		/* A time zone and the rounding can each move a timestamp by a day. */
		int margin = is_date ? 0 : 2;

		day += POSTGRES_EPOCH_JDATE;
		valid = day >= date2j(FIRST_YEAR, 1, 1) + margin &&
				day < date2j(LAST_YEAR + 1, 1, 1) - margin;
	}
	if (valid)
		moment_of(numbering, counter, row, moment);
	else
		present_moment(counter, moment);
	return valid;
}

/* Whether the times of two rows are in one period, or are both in none. */
bool
segid_numbered_same_period(const SegidNumbering *numbering, const SegidCounter *counter,
						   const SegidNumberedRow *a, const SegidNumberedRow *b)
{
	SegidMoment first;
	SegidMoment second;

	return stored_moment(numbering, counter, a, &first) ==
			   stored_moment(numbering, counter, b, &second) &&
		   strcmp(first.period, second.period) == 0;
}

/*
 * Keeps a reading if it fits better than those before it. A null period is that of the row's time.
 */
static void
offer(Reading *reading, int64 number, const char *period, bool exact)
{
	bool periodic = reading->counter->definition.calendar.reset != SEGID_RESET_NEVER;
	bool agrees;
	Fit fit;

	if (number <= 0 || (period == NULL && periodic && !reading->has_time))
		return;
	period = period != NULL ? period : reading->moment.period;
	agrees = !periodic || !AttributeNumberIsValid(reading->numbering->time.number) ||
			 (reading->has_time && strcmp(period, reading->moment.period) == 0);
	fit = agrees ? FIT_PERIOD + exact : FIT_OTHER_PERIOD;
	if (fit <= reading->best)
		return;
	reading->best = fit;
	reading->number->number = number;
	reading->number->agrees = agrees;
	strlcpy(reading->number->period, period, SEGID_PERIOD_SIZE);
}

/*
 * Reads a label in one format. The period comes from the label if the format shows it, and
 * otherwise from the row's time. Digits have no separators, so they count only with the padding
 * that the format gives.
 */
static void
read_label(Reading *reading, const SegidTemplate *format, const char *label, size_t length)
{
	SegidCalendar calendar = reading->counter->definition.calendar;
	bool shows_period = segid_period_missing_field(calendar, format) == NULL;
	char period[SEGID_PERIOD_SIZE];
	char printed[SEGID_TEMPLATE_MAX_OUTPUT];
	int64_t number;

	if (!segid_period_read_label(shows_period ? calendar : (SegidCalendar){SEGID_RESET_NEVER, 1},
								 format, label, length,
								 (int) reading->moment.values[SEGID_FIELD_YEAR], &number, period))
		return;
	reading->moment.values[SEGID_FIELD_ID] = (uint64_t) number;
	if (stores_text(reading->numbering))
		offer(reading, number, shows_period ? period : NULL, true);
	else if (segid_template_render(format, reading->moment.values, printed) == length)
		offer(reading, number, shows_period ? period : NULL, memcmp(printed, label, length) == 0);
}

/* Returns the most zeros that a label can begin with. A bound scope is among the literals. */
static size_t
leading_zeros(const SegidTemplate *format)
{
	size_t count = 0;

	while (format->pieces[count].width == 0 && format->pieces[count].literal == '0')
		count++;
	return count + format->pieces[count].width;
}

/* Whether labels begin with their year, as those of {YY}{id:3} do. */
static bool
begins_with_year(const SegidTemplate *format)
{
	SegidField field = format->pieces[0].field;

	return field == SEGID_FIELD_YEAR || field == SEGID_FIELD_YEAR_OF_CENTURY ||
		   field == SEGID_FIELD_ISO_YEAR ||
		   (field >= SEGID_FIELD_FISCAL_YEAR && field <= SEGID_FIELD_FISCAL_END_OF_CENTURY);
}

/*
 * An integer has lost any zeros that its label began with, so each count of them is tried. But in a
 * row of 2027, 1500 is a bare number, and not the label 01500 of the year 2001.
 */
static void
read_digits(Reading *reading, const SegidTemplate *format, const char *digits)
{
	size_t most = leading_zeros(format);
	char *label = psprintf("%0*d%s", (int) most + 1, 0, digits);

	for (size_t zeros = 0; zeros <= most && reading->best < FIT_EXACT; zeros++)
	{
		Fit before = reading->best;

		read_label(reading, format, label + most + 1 - zeros, strlen(digits) + zeros);
		if (zeros > 0 && reading->best == FIT_OTHER_PERIOD && begins_with_year(format))
			reading->best = before;
	}
}

/* Returns a copy of text in the database's lower case, or as it is if that has another length. */
static char *
lower_case(const char *text, size_t length)
{
	char *lower = str_tolower(text, length, DEFAULT_COLLATION_OID);

	return strlen(lower) == length ? lower : pnstrdup(text, length);
}

/* Reads a label with it and the format in lower case, since read_label knows only ASCII's. */
static void
read_in_lower_case(Reading *reading, const SegidTemplate *format, const char *label, size_t length)
{
	SegidTemplate lower = *format;
	char literals[SEGID_TEMPLATE_MAX_BYTES];
	const char *lowered;

	for (size_t i = 0; i < format->piece_count; i++)
		literals[i] = (char) (format->pieces[i].width == 0 ? format->pieces[i].literal : '0');
	lowered = lower_case(literals, format->piece_count);
	for (size_t i = 0; i < format->piece_count; i++)
		lower.pieces[i].literal = lowered[i];
	read_label(reading, &lower, lower_case(label, length), length);
}

static void
read_in_format(Reading *reading, const SegidTemplate *unbound, const SegidNumberedRow *row)
{
	SegidTemplate space;
	const SegidTemplate *format = segid_counter_bind(unbound, row->scope, &space);
	const char *label = row->value;
	size_t length = strlen(label);

	if (!takes_format(reading->numbering, unbound))
		offer(reading, strtoi64(label, NULL, 10), NULL, false);
	else if (format != NULL && !stores_text(reading->numbering))
		read_digits(reading, format, label);
	else if (format != NULL)
	{
		read_label(reading, format, label, length);
		if (reading->best == FIT_EXACT)
			return;
		segid_trim(&label, &length);
		read_label(reading, format, label, length);
		if (reading->best == FIT_NONE && !pg_is_ascii(row->value))
			read_in_lower_case(reading, format, label, length);
	}
}

/*
 * Reads the period and the number that a row has, in any of the counter's formats. Returns false if
 * it has none, or one that this counter could never issue.
 */
bool
segid_numbered_parse(const SegidNumbering *numbering, const SegidCounter *counter,
					 const SegidNumberedRow *row, SegidStoredNumber *number)
{
	Reading reading = {numbering, counter, .number = number};
	ListCell *cell;

	if (row->value == NULL || row->scope == NULL || strlen(row->scope) > SEGID_MAX_SCOPE_BYTES)
		return false;
	reading.has_time = stored_moment(numbering, counter, row, &reading.moment);
	foreach (cell, counter->formats)
		if (reading.best < FIT_EXACT)
			read_in_format(&reading, lfirst(cell), row);
	if (reading.best == FIT_NONE && !stores_text(numbering))
		offer(&reading, strtoi64(row->value, NULL, 10), NULL, false);
	return reading.best != FIT_NONE;
}

/*
 * Returns the state of the scope and period from which a due row must draw its number, and sets
 * *moment. Raises an error if the row has no scope.
 */
SegidScopeState *
segid_numbered_scope(const SegidNumbering *numbering, const SegidCounter *counter,
					 const SegidNumberedRow *row, SegidMoment *moment)
{
	if (row->scope == NULL)
	{
		StringInfo names = makeStringInfo();

		for (int i = 0; i < numbering->scope_count; i++)
			appendStringInfo(names, "%s\"%s\"", i > 0 ? ", " : "", numbering->scopes[i].name);
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural("column %s must not be null", "columns %s must not be null",
							  numbering->scope_count, names->data),
				errdetail("Counter \"%s\" needs the scope to number the row.", numbering->counter));
	}
	moment_of(numbering, counter, row, moment);
	return segid_counter_scope(counter, row->scope, moment->period);
}

/*
 * Whether a row has this value, and still belongs to the scope and period that it was drawn from.
 */
bool
segid_numbered_is_as_drawn(const SegidNumbering *numbering, const SegidCounter *counter,
						   const SegidNumberedRow *row, const SegidScopeState *state,
						   const char *value)
{
	SegidMoment moment;

	if (row->value == NULL || strcmp(row->value, value) != 0 || row->scope == NULL ||
		strcmp(row->scope, state->scope.scope) != 0 ||
		(AttributeNumberIsValid(numbering->time.number) && row->time.isnull))
		return false;
	moment_of(numbering, counter, row, &moment);
	return strcmp(moment.period, state->scope.period) == 0;
}

/* Returns the length in characters of a number's label. */
static int
label_length(const SegidCounter *counter, const char *scope, SegidMoment *moment, int64 number)
{
	const text *label = segid_counter_label(counter, scope, moment, number);

	return pg_mbstrlen_with_len(VARDATA(label), (int) VARSIZE(label) - VARHDRSZ);
}

/*
 * Returns the highest number that fits in the column. For varchar(n), it measures by how much the
 * label of the largest bigint is too long, and allows that many fewer digits. The result is 0 if
 * not even the label of 1 fits.
 */
static int64
highest_number_that_fits(const SegidNumbering *numbering, const SegidCounter *counter,
						 const char *scope, SegidMoment *moment)
{
	int room = numbering->column.modifier - VARHDRSZ;
	int spare;
	int64 limit = 0;

	if (!stores_text(numbering))
		return segid_type_max(numbering->column.base_type, -1);
	spare = room < 0 ? 0 : room - label_length(counter, scope, moment, PG_INT64_MAX);
	if (spare >= 0)
		return PG_INT64_MAX;
	for (int digits = label_length(counter, scope, moment, 1) > room ? 0 : BIGINT_DIGITS + spare;
		 digits > 0; digits--)
		limit = limit * 10 + 9;
	return limit;
}

/* Returns the integer that a label of digits spells. */
static int64
integer_of_label(const SegidNumbering *numbering, text *label, int64 limit)
{
	char *end;
	int64 value;

	errno = 0;
	value = strtoi64(text_to_cstring(label), &end, 10);
	if (errno != 0 || *end != '\0' || value <= 0 || value > limit)
		ereport(ERROR,
				errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("the next label of counter \"%s\" does not fit in column \"%s\"",
					   numbering->counter, numbering->column.name),
				errhint("Call segid_unnumber_column, widen the column, and call segid_number_column again."));
	return value;
}

/*
 * Draws the next number, and returns it as a value of the column's type. The executor does not
 * check a domain's constraints on a value that a trigger sets, so that is done here. For "flight",
 * see segid_counter_next.
 */
Datum
segid_numbered_draw(const SegidNumbering *numbering, const SegidCounter *counter,
					SegidScopeState *state, SegidMoment *moment, SegidFlight *flight)
{
	const SegidNumberingColumn *column = &numbering->column;
	const char *scope = state->scope.scope;
	int64 limit = highest_number_that_fits(numbering, counter, scope, moment);
	int64 number = segid_counter_next(counter, state, limit, flight);
	text *label = takes_format(numbering, &counter->format)
					  ? segid_counter_label(counter, scope, moment, number)
					  : NULL;
	Datum value = PointerGetDatum(label);

	if (!stores_text(numbering))
	{
		number = label != NULL ? integer_of_label(numbering, label, limit) : number;
		value =
			column->base_type == INT8OID ? Int64GetDatum(number) : Int32GetDatum((int32) number);
	}
	if (column->type != column->base_type)
		domain_check(value, false, column->type, NULL, NULL);
	return value;
}
