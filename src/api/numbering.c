/*
 * numbering.c
 *		Reading a numbered column's settings from its trigger, and converting its values.
 *
 * A "numbering" says which counter fills which column, and from which other columns a row takes its
 * scope and the time that decides its period. An integer column stores the number. A text column
 * stores a label, which is the number written in the counter's format.
 *
 * The settings are kept in the trigger. Its first argument is the counter's name, and the others
 * are any of the words "scope", "time" and "at_commit". Its UPDATE OF list has the numbered column,
 * then the scope column if "scope" is given, then the time column if "time" is. The server keeps
 * that list right through renames and on partitions, which it would not do for names in the
 * arguments.
 *
 * Anyone can create such a trigger by hand, so nothing in it is trusted.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "api/numbering.h"
#include "base/compat.h"
#include "store/columns.h"

#define BIGINT_DIGITS 19

static const Oid column_types[] = {INT2OID, INT4OID, INT8OID, TEXTOID, VARCHAROID, InvalidOid};
static const Oid scope_types[] = {INT2OID, INT4OID, INT8OID, TEXTOID, VARCHAROID,
								  BPCHAROID, NAMEOID, UUIDOID, InvalidOid};
static const Oid time_types[] = {TIMESTAMPTZOID, TIMESTAMPOID, DATEOID, InvalidOid};

/*
 * Describes the column at index "place" of the trigger's UPDATE OF list. It must have one of
 * "types", or a domain over one. "wanted" names those types in the error.
 */
static SegidNumberingColumn
read_trigger_column(Relation rel, const Trigger *trigger, int place, const Oid *types,
					const char *wanted)
{
	Form_pg_attribute attribute;
	SegidNumberingColumn column;

	if (place >= trigger->tgnattr)
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("trigger \"%s\" was not made by segid_number_column", trigger->tgname));
	attribute = TupleDescAttr(RelationGetDescr(rel), trigger->tgattr[place] - 1);
	column = (SegidNumberingColumn){
		.number = attribute->attnum,
		.name = pstrdup(NameStr(attribute->attname)),
		.type = attribute->atttypid,
		.modifier = attribute->atttypmod,
	};
	column.base_type = getBaseTypeAndTypmod(column.type, &column.modifier);
	while (OidIsValid(*types) && *types != column.base_type)
		types++;
	if (!OidIsValid(*types))
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" is of type %s, and must be %s",
					   column.name, format_type_be(column.type), wanted));
	return column;
}

/* Returns true if "word" is among the trigger's arguments after the counter's name. */
static bool
has_trigger_argument(const Trigger *trigger, const char *word)
{
	for (int i = 1; i < trigger->tgnargs; i++)
		if (strcmp(trigger->tgargs[i], word) == 0)
			return true;
	return false;
}

/* Reads a trigger's settings into *numbering, allocating in the current memory context. */
void
segid_numbering_read(Relation rel, const Trigger *trigger, SegidNumbering *numbering)
{
	bool names_counter = trigger->tgnargs > 0 && strlen(trigger->tgargs[0]) <= SEGID_MAX_TAG_BYTES;

	/* With no valid counter name, start past the end of the list, which raises the error. */
	int place = names_counter ? 0 : trigger->tgnattr;

	memset(numbering, 0, sizeof(*numbering));
	numbering->column = read_trigger_column(rel, trigger, place++, column_types,
											"an integer or text to hold numbers");
	if (has_trigger_argument(trigger, "scope"))
		numbering->scope = read_trigger_column(rel, trigger, place++, scope_types,
											   "text, an integer or a uuid to be a scope");
	if (has_trigger_argument(trigger, "time"))
		numbering->time = read_trigger_column(rel, trigger, place, time_types,
											  "a timestamp or a date to give the period");
	numbering->counter = pstrdup(trigger->tgargs[0]);
	numbering->at_commit = has_trigger_argument(trigger, "at_commit");
}

static bool
stores_labels(const SegidNumbering *numbering)
{
	return numbering->column.base_type == TEXTOID || numbering->column.base_type == VARCHAROID;
}

static int64
integer_of(const SegidNumbering *numbering, Datum value)
{
	if (numbering->column.base_type == INT8OID)
		return DatumGetInt64(value);
	return numbering->column.base_type == INT4OID ? DatumGetInt32(value) : DatumGetInt16(value);
}

/* Returns true if a value means "no number yet": a null, or the zero or empty text of an ORM. */
bool
segid_numbering_is_blank(const SegidNumbering *numbering, NullableDatum value)
{
	if (value.isnull)
		return true;
	return stores_labels(numbering) ? VARSIZE_ANY_EXHDR(DatumGetTextPP(value.value)) == 0
									: integer_of(numbering, value.value) == 0;
}

/*
 * Returns a row's scope as text: an empty one if there is no scope column, and NULL if the value is
 * null. The padding of char(n) is dropped, so that the scope does not depend on the column's width.
 */
static const char *
scope_of(const SegidNumbering *numbering, NullableDatum value)
{
	Oid function;
	bool is_varlena;
	char *scope;

	if (!AttributeNumberIsValid(numbering->scope.number))
		return "";
	if (value.isnull)
		return NULL;
	getTypeOutputInfo(numbering->scope.base_type, &function, &is_varlena);
	scope = OidOutputFunctionCall(function, value.value);
	if (numbering->scope.base_type == BPCHAROID)
		scope[bpchartruelen(scope, (int) strlen(scope))] = '\0';
	return scope;
}

/*
 * Sets *moment from the row's time column, or from the transaction's start if there is no such
 * column. Returns false if the value is null. A date or a timestamp without time zone is taken as
 * it stands, and is not converted to the counter's zone.
 */
static bool
moment_of(const SegidNumbering *numbering, const SegidCounter *counter, NullableDatum value,
		  SegidMoment *moment)
{
	Oid type = numbering->time.base_type;

	if (!AttributeNumberIsValid(numbering->time.number))
		segid_counter_moment(counter, GetCurrentTransactionStartTimestamp(), false, moment);
	else if (value.isnull)
		return false;
	else
	{
		Datum at = type == DATEOID ? DirectFunctionCall1(date_timestamp, value.value) : value.value;

		segid_counter_moment(counter, DatumGetTimestamp(at), type != TIMESTAMPTZOID, moment);
	}
	return true;
}

/*
 * Reads the scope, period and number that a row already has. Returns false if it has no number, or
 * one that this counter could never issue.
 *
 * If the column stores labels and the counter has a format, the period comes from the label, and
 * the present year only serves to complete a two-digit year. Otherwise the period comes from the
 * row's time.
 */
bool
segid_numbering_parse(const SegidNumbering *numbering, const SegidCounter *counter,
					  const SegidNumberingValues *values, SegidStoredNumber *number)
{
	bool period_in_label = stores_labels(numbering) && counter->definition.format[0] != '\0';
	SegidCalendar calendar =
		period_in_label ? counter->definition.calendar : (SegidCalendar){SEGID_RESET_NEVER, 1};
	SegidMoment moment = {0};

	number->scope = scope_of(numbering, values->scope);
	if (segid_numbering_is_blank(numbering, values->column) || number->scope == NULL ||
		strlen(number->scope) > SEGID_MAX_SCOPE_BYTES)
		return false;
	if (period_in_label)
		segid_counter_moment(counter, GetCurrentTransactionStartTimestamp(), false, &moment);
	else if (counter->definition.calendar.reset != SEGID_RESET_NEVER &&
			 !moment_of(numbering, counter, values->time, &moment))
		return false;

	if (stores_labels(numbering))
	{
		const text *label = DatumGetTextPP(values->column.value);

		if (!segid_period_read_label(calendar, &counter->format, VARDATA_ANY(label),
									 VARSIZE_ANY_EXHDR(label),
									 (int) moment.values[SEGID_FIELD_YEAR], &number->number,
									 number->period))
			return false;
	}
	else
		number->number = integer_of(numbering, values->column.value);
	if (!period_in_label)
		strlcpy(number->period, moment.period, sizeof(number->period));
	return number->number > 0;
}

/*
 * Returns the state of the scope and period from which a row must draw its number, and sets
 * *moment. Raises an error if the row's scope or time is null.
 */
SegidScopeState *
segid_numbering_scope(const SegidNumbering *numbering, const SegidCounter *counter,
					  const SegidNumberingValues *values, SegidMoment *moment)
{
	const char *scope = scope_of(numbering, values->scope);

	if (scope == NULL || !moment_of(numbering, counter, values->time, moment))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" must not be null",
					   scope == NULL ? numbering->scope.name : numbering->time.name),
				errdetail("Counter \"%s\" takes the %s from it.",
						  numbering->counter, scope == NULL ? "scope" : "period"));
	return segid_counter_scope(counter, scope, moment->period);
}

/* Returns the length in characters of a number's label. */
static int
label_length(const SegidCounter *counter, SegidMoment *moment, int64 number)
{
	const text *label = segid_counter_label(counter, moment, number);

	return pg_mbstrlen_with_len(VARDATA(label), (int) VARSIZE(label) - VARHDRSZ);
}

/*
 * Returns the highest number that fits in the column. For varchar(n), it measures by how much the
 * label of the largest bigint is too long, and allows that many fewer digits. The result is 0 if
 * not even the label of 1 fits.
 */
static int64
highest_number_that_fits(const SegidNumbering *numbering, const SegidCounter *counter,
						 SegidMoment *moment)
{
	int room = numbering->column.modifier - VARHDRSZ;
	int spare;
	int64 limit = 0;

	if (!stores_labels(numbering))
		return segid_type_max(numbering->column.base_type, -1);
	spare = room < 0 ? 0 : room - label_length(counter, moment, PG_INT64_MAX);
	if (spare >= 0)
		return PG_INT64_MAX;
	for (int digits = label_length(counter, moment, 1) > room ? 0 : BIGINT_DIGITS + spare;
		 digits > 0; digits--)
		limit = limit * 10 + 9;
	return limit;
}

/*
 * Draws the next number, and returns it as a value of the column's type. The executor does not
 * check a domain's constraints on a value that a trigger sets, so that is done here.
 */
Datum
segid_numbering_draw(const SegidNumbering *numbering, const SegidCounter *counter,
					 SegidScopeState *state, SegidMoment *moment)
{
	const SegidNumberingColumn *column = &numbering->column;
	int64 limit = highest_number_that_fits(numbering, counter, moment);
	int64 number = segid_counter_next(counter, state, limit);
	Datum value;

	if (stores_labels(numbering))
		value = PointerGetDatum(segid_counter_label(counter, moment, number));
	else if (column->base_type == INT8OID)
		value = Int64GetDatum(number);
	else
		value = Int32GetDatum((int32) number);
	if (column->type != column->base_type)
		domain_check(value, false, column->type, NULL, NULL);
	return value;
}
