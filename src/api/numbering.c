/*
 * numbering.c
 *		How a counter fills a column: what its trigger says, and reading a row by that.
 *
 * The trigger's first argument is the counter. Its UPDATE OF list has the numbered column, and then the
 * scope's and the time's if the words "scope" and "time" are among the other arguments. That list follows
 * renames and partitions, which names in the arguments would not. Anyone can create such a trigger.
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

/* The trigger's column at a place, which must have one of the types, or a domain over one. */
static SegidPart
read_part(Relation rel, const Trigger *trigger, int place, const Oid *types, const char *wanted)
{
	Form_pg_attribute attribute;
	SegidPart part;

	if (place >= trigger->tgnattr)
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("trigger \"%s\" was not made by segid_number_column", trigger->tgname));
	attribute = TupleDescAttr(RelationGetDescr(rel), trigger->tgattr[place] - 1);
	part = (SegidPart){attribute->attnum, pstrdup(NameStr(attribute->attname)), attribute->atttypid,
					   InvalidOid, attribute->atttypmod};
	part.base_type = getBaseTypeAndTypmod(part.type, &part.modifier);
	while (OidIsValid(*types) && *types != part.base_type)
		types++;
	if (!OidIsValid(*types))
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" is of type %s, and must be %s",
					   part.name, format_type_be(part.type), wanted));
	return part;
}

static bool
has_word(const Trigger *trigger, const char *word)
{
	for (int i = 1; i < trigger->tgnargs; i++)
		if (strcmp(trigger->tgargs[i], word) == 0)
			return true;
	return false;
}

void
segid_numbering_read(Relation rel, const Trigger *trigger, SegidNumbering *numbering)
{
	int place = trigger->tgnargs > 0 && strlen(trigger->tgargs[0]) <= SEGID_MAX_TAG_BYTES
					? 0
					: trigger->tgnattr;

	memset(numbering, 0, sizeof(*numbering));
	numbering->column =
		read_part(rel, trigger, place++, column_types, "an integer or text to hold numbers");
	if (has_word(trigger, "scope"))
		numbering->scope = read_part(rel, trigger, place++, scope_types,
									 "text, an integer or a uuid to be a scope");
	if (has_word(trigger, "time"))
		numbering->time =
			read_part(rel, trigger, place, time_types, "a timestamp or a date to give the period");
	numbering->counter = pstrdup(trigger->tgargs[0]);
	numbering->at_commit = has_word(trigger, "at_commit");
}

static bool
holds_labels(const SegidNumbering *numbering)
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

/* Whether a value means "no number yet". ORMs write that as zero or an empty text too. */
bool
segid_numbering_is_blank(const SegidNumbering *numbering, NullableDatum value)
{
	if (value.isnull)
		return true;
	return holds_labels(numbering) ? VARSIZE_ANY_EXHDR(DatumGetTextPP(value.value)) == 0
								   : integer_of(numbering, value.value) == 0;
}

/* Null for a null. */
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

/* The row's time, or with no such column the transaction's. False for a null. */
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
		segid_counter_moment(counter,
							 DatumGetTimestamp(
								 type == DATEOID ? DirectFunctionCall1(date_timestamp, value.value)
												 : value.value),
							 type != TIMESTAMPTZOID, moment);
	return true;
}

/* Reads the number that a row has. False if it has none that the counter could give. A label tells its own period. */
bool
segid_numbering_parse(const SegidNumbering *numbering, const SegidCounter *counter,
					  const SegidParts *parts, SegidNumber *number)
{
	bool period_in_label = holds_labels(numbering) && counter->definition.format[0] != '\0';
	SegidCalendar calendar =
		period_in_label ? counter->definition.calendar : (SegidCalendar){SEGID_RESET_NEVER, 1};
	SegidMoment moment = {0};

	number->scope = scope_of(numbering, parts->scope);
	if (segid_numbering_is_blank(numbering, parts->column) || number->scope == NULL ||
		strlen(number->scope) > SEGID_MAX_SCOPE_BYTES)
		return false;
	if (period_in_label)
		segid_counter_moment(counter, GetCurrentTransactionStartTimestamp(), false, &moment);
	else if (counter->definition.calendar.reset != SEGID_RESET_NEVER &&
			 !moment_of(numbering, counter, parts->time, &moment))
		return false;

	if (holds_labels(numbering))
	{
		const text *label = DatumGetTextPP(parts->column.value);

		if (!segid_period_read_label(calendar, &counter->format, VARDATA_ANY(label),
									 VARSIZE_ANY_EXHDR(label),
									 (int) moment.values[SEGID_FIELD_YEAR], &number->number,
									 number->period))
			return false;
	}
	else
		number->number = integer_of(numbering, parts->column.value);
	if (!period_in_label)
		strlcpy(number->period, moment.period, sizeof(number->period));
	return number->number > 0;
}

/* The scope in which a row that has no number must get one. */
SegidScopeState *
segid_numbering_scope(const SegidNumbering *numbering, const SegidCounter *counter,
					  const SegidParts *parts, SegidMoment *moment)
{
	const char *scope = scope_of(numbering, parts->scope);

	if (scope == NULL || !moment_of(numbering, counter, parts->time, moment))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" must not be null",
					   scope == NULL ? numbering->scope.name : numbering->time.name),
				errdetail("Counter \"%s\" takes the %s from it.",
						  numbering->counter, scope == NULL ? "scope" : "period"));
	return segid_counter_scope(counter, scope, moment->period);
}

static int
label_length(const SegidCounter *counter, SegidMoment *moment, int64 number)
{
	const text *label = segid_counter_label(counter, moment, number);

	return pg_mbstrlen_with_len(VARDATA(label), (int) VARSIZE(label) - VARHDRSZ);
}

/* The highest number that the column holds. */
static int64
limit_of(const SegidNumbering *numbering, const SegidCounter *counter, SegidMoment *moment)
{
	int room = numbering->column.modifier - VARHDRSZ;
	int spare;
	int64 limit = 0;

	if (!holds_labels(numbering))
		return segid_type_max(numbering->column.base_type, -1);
	spare = room < 0 ? 0 : room - label_length(counter, moment, PG_INT64_MAX);
	if (spare >= 0)
		return PG_INT64_MAX;
	for (int digits = label_length(counter, moment, 1) > room ? 0 : BIGINT_DIGITS + spare;
		 digits > 0; digits--)
		limit = limit * 10 + 9;
	return limit;
}

/* Draws a number, and returns it as the column holds it. */
Datum
segid_numbering_draw(const SegidNumbering *numbering, const SegidCounter *counter,
					 SegidScopeState *state, SegidMoment *moment)
{
	const SegidPart *column = &numbering->column;
	int64 number = segid_counter_next(counter, state, limit_of(numbering, counter, moment));
	Datum value;

	if (holds_labels(numbering))
		value = PointerGetDatum(segid_counter_label(counter, moment, number));
	else
		value =
			column->base_type == INT8OID ? Int64GetDatum(number) : Int32GetDatum((int32) number);
	if (column->type != column->base_type)
		domain_check(value, false, column->type, NULL, NULL);
	return value;
}
