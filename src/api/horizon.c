/*
 * horizon.c
 *		segid_horizon, segid_wait, and the functions behind the view segid.horizons.
 *
 * Transactions commit out of ID order, so a reader that polls for "id > last seen" can miss rows.
 * The horizon of a tag or a sequence is the ID up to which no more rows can appear.
 * backend/horizon.c works it out; this file only reads the arguments and builds the results.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "api/arguments.h"
#include "api/row.h"
#include "backend/horizon.h"
#include "store/definition.h"

PG_FUNCTION_INFO_V1(segid_horizon_of_name);
PG_FUNCTION_INFO_V1(segid_horizon_of_sequence);
PG_FUNCTION_INFO_V1(segid_wait_for_name);
PG_FUNCTION_INFO_V1(segid_wait_for_sequence);
PG_FUNCTION_INFO_V1(segid_source_named);
PG_FUNCTION_INFO_V1(segid_horizon_state);
PG_FUNCTION_INFO_V1(segid_horizon_safety);

/*
 * Returns the sequence that a text names by SQL's rules, or InvalidOid. Unlike a cast to regclass,
 * this raises no error for bad syntax or a missing schema, since the text may be a tag's name.
 */
static Oid
sequence_named(const char *text)
{
	Oid relation = InvalidOid;
	List *parts;

	if (!SplitIdentifierString(pstrdup(text), '.', &parts))
		return InvalidOid;
	if (list_length(parts) == 1)
		relation = RelnameGetRelid(linitial(parts));
	else if (list_length(parts) == 2)
		relation = get_relname_relid(lsecond(parts), get_namespace_oid(linitial(parts), true));
	if (!OidIsValid(relation) || get_rel_relkind(relation) != RELKIND_SEQUENCE)
		return InvalidOid;
	return relation;
}

/* Reads the first argument. It may name a tag or a sequence, but must not fit both. */
static SegidSource
named_source(FunctionCallInfo fcinfo)
{
	char *name = segid_tag_argument(fcinfo);
	Oid sequence = sequence_named(name);
	SegidDefinition definition;

	if (!OidIsValid(sequence))
		return (SegidSource){name, InvalidOid};
	if (segid_definition_read(name, &definition))
		ereport(ERROR,
				errcode(ERRCODE_AMBIGUOUS_FUNCTION),
				errmsg("\"%s\" is both a tag and a sequence", name),
				errhint("For the sequence, cast the name to regclass. For the tag, rename the sequence."));
	return (SegidSource){NULL, sequence};
}

Datum
segid_horizon_of_name(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(segid_horizon_of(named_source(fcinfo)));
}

Datum
segid_horizon_of_sequence(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(segid_horizon_of((SegidSource){NULL, PG_GETARG_OID(0)}));
}

/* Returns the sequence that a name stands for, or null if it is a tag's. */
Datum
segid_source_named(PG_FUNCTION_ARGS)
{
	SegidSource source = named_source(fcinfo);

	if (source.tag != NULL)
		PG_RETURN_NULL();
	PG_RETURN_OID(source.sequence);
}

/* A null result means the timeout, so a null argument must not give one at once. */
static Datum
wait_for(FunctionCallInfo fcinfo, SegidSource source)
{
	const Interval *timeout;
	double seconds;
	int64 value;

	segid_require_argument(fcinfo, 1, "past");
	segid_require_argument(fcinfo, 2, "timeout");
	timeout = PG_GETARG_INTERVAL_P(2);
	seconds = (double) timeout->time / USECS_PER_SEC +
			  ((double) timeout->month * DAYS_PER_MONTH + timeout->day) * SECS_PER_DAY;
	if (seconds < 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("timeout must not be negative"));
	if (!segid_horizon_wait(source, PG_GETARG_INT64(1), seconds, &value))
		PG_RETURN_NULL();
	PG_RETURN_INT64(value);
}

Datum
segid_wait_for_name(PG_FUNCTION_ARGS)
{
	segid_require_argument(fcinfo, 0, "name");
	return wait_for(fcinfo, named_source(fcinfo));
}

Datum
segid_wait_for_sequence(PG_FUNCTION_ARGS)
{
	segid_require_argument(fcinfo, 0, "sequence");
	return wait_for(fcinfo, (SegidSource){NULL, PG_GETARG_OID(0)});
}

/*
 * Reads a horizon for a view, and returns false if there is nothing to show. Either the first
 * argument names a tag or the second a sequence; the other is null.
 */
static bool
peek(FunctionCallInfo fcinfo, SegidReading *reading)
{
	SegidSource source = {PG_ARGISNULL(0) ? NULL : segid_tag_argument(fcinfo), InvalidOid};

	if (source.tag == NULL && !PG_ARGISNULL(1))
		source.sequence = PG_GETARG_OID(1);
	return !RecoveryInProgress() &&
		   segid_horizon_read(source, GetActiveSnapshot(), SEGID_MONITOR, reading) &&
		   (reading->refusal == NULL || reading->guard_would_mend);
}

/* Returns most of a row of segid.horizons. The horizon is null if it is refused or hidden. */
Datum
segid_horizon_state(PG_FUNCTION_ARGS)
{
	SegidReading reading;
	const SegidHorizon *horizon = &reading.horizon;
	SegidRow row = {0};

	if (!peek(fcinfo, &reading))
		PG_RETURN_NULL();
	segid_row_add_if(&row, reading.refusal == NULL && !reading.hidden,
					 Int64GetDatum(horizon->value));
	segid_row_add_if(&row, !reading.hidden, Int64GetDatum(horizon->last_issued));
	segid_row_add_if(&row, horizon->pid != 0, Int32GetDatum(horizon->pid));
	segid_row_add_if(&row, horizon->since != 0, TimestampTzGetDatum(horizon->since));
	segid_row_add(&row, BoolGetDatum(horizon->old_prepared));
	segid_row_add(&row, BoolGetDatum(horizon->polled));
	return segid_row_result(fcinfo, &row);
}

/* Returns whether a source is guarded, and why its horizon is refused. */
Datum
segid_horizon_safety(PG_FUNCTION_ARGS)
{
	SegidReading reading;
	SegidRow row = {0};

	if (!peek(fcinfo, &reading))
		PG_RETURN_NULL();
	segid_row_add(&row, BoolGetDatum(reading.guarded));
	segid_row_add_text(&row, reading.refusal);
	return segid_row_result(fcinfo, &row);
}
