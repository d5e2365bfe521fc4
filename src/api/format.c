/*
 * format.c
 *		segid_format: readable numbers such as SO-20261225-00000042.
 *
 * The function is IMMUTABLE, so its result may depend on no setting: not on
 * TimeZone, DateStyle or timezone_abbreviations.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "base/label.h"
#include "base/time_zone.h"

PG_FUNCTION_INFO_V1(segid_format);

static pg_tz *
find_time_zone(text *argument)
{
	char name[TZ_STRLEN_MAX + 1];

	text_to_cstring_buffer(argument, name, sizeof(name));
	return segid_time_zone(name);
}

Datum
segid_format(PG_FUNCTION_ARGS)
{
	int64 id = PG_GETARG_INT64(0);
	text *template = PG_GETARG_TEXT_PP(1);
	SegidTemplate parsed;
	pg_tz *zone;
	uint64_t values[SEGID_FIELD_COUNT] = {[SEGID_FIELD_ID] = (uint64_t) id};
	char output[SEGID_TEMPLATE_MAX_OUTPUT];
	size_t length;

	if (id < 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("ID must be 0 or more, not %lld", (long long) id),
				errhint("A minus sign could not be told from a separator."));
	segid_label_parse_template(VARDATA_ANY(template), VARSIZE_ANY_EXHDR(template), &parsed);
	if (segid_template_shows(&parsed, SEGID_FIELD_SCOPE))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("only a counter's format can show a scope"),
				errhint("Join the text to the result with ||."));
	zone = find_time_zone(PG_GETARG_TEXT_PP(3));
	if (parsed.has_date)
		segid_label_set_time(values, PG_GETARG_TIMESTAMPTZ(2), zone, 1);

	length = segid_template_render(&parsed, values, output);
	PG_RETURN_TEXT_P(cstring_to_text_with_len(output, (int) length));
}
