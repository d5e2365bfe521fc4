/*
 * horizon.c
 *		segid_horizon, and the function behind the view segid.horizons.
 *
 * Transactions commit out of ID order, so a reader that polls for "id > last seen" can miss rows.
 * The horizon of a tag or a sequence is the ID up to which no more rows can appear.
 * backend/horizon.c works it out; this file only reads the arguments and builds the results.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "api/arguments.h"
#include "api/row.h"
#include "backend/horizon.h"

PG_FUNCTION_INFO_V1(segid_horizon_of_name);
PG_FUNCTION_INFO_V1(segid_horizon_of_sequence);
PG_FUNCTION_INFO_V1(segid_horizon_state);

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

/* segid_horizon(text). The text may name a tag or a sequence, but must not fit both. */
Datum
segid_horizon_of_name(PG_FUNCTION_ARGS)
{
	char *name = segid_tag_argument(fcinfo);
	Oid sequence = sequence_named(name);
	SegidDefinition definition;

	if (!OidIsValid(sequence))
		PG_RETURN_INT64(segid_horizon_of(segid_tag_get(name), InvalidOid));
	if (segid_definition_read(name, &definition))
		ereport(ERROR,
				errcode(ERRCODE_AMBIGUOUS_FUNCTION),
				errmsg("\"%s\" is both a tag and a sequence", name),
				errhint("For the sequence, cast the name to regclass. For the tag, rename the sequence."));
	PG_RETURN_INT64(segid_horizon_of(NULL, sequence));
}

Datum
segid_horizon_of_sequence(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(segid_horizon_of(NULL, PG_GETARG_OID(0)));
}

/*
 * Returns one row for segid.horizons, or null if there is no horizon to show. Either the first
 * argument names a tag or the second a sequence; the other is null.
 */
Datum
segid_horizon_state(PG_FUNCTION_ARGS)
{
	SegidHorizon horizon;
	SegidRow row = {0};

	if (!segid_horizon_peek(PG_ARGISNULL(0) ? NULL : segid_tag_argument(fcinfo),
							PG_ARGISNULL(1) ? InvalidOid : PG_GETARG_OID(1), &horizon))
		PG_RETURN_NULL();
	segid_row_add(&row, Int64GetDatum(horizon.value));
	segid_row_add(&row, Int64GetDatum(horizon.last_issued));
	segid_row_add_if(&row, horizon.pid != 0, Int32GetDatum(horizon.pid));
	segid_row_add_if(&row, horizon.since != 0, TimestampTzGetDatum(horizon.since));
	segid_row_add(&row, BoolGetDatum(horizon.old_prepared));
	segid_row_add(&row, BoolGetDatum(horizon.polled));
	return segid_row_result(fcinfo, &row);
}
