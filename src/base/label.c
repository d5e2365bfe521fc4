/*
 * label.c
 *		Parsing label templates and filling in their dates.
 *
 * A template such as 'SO-{YYYYMMDD}-{id:8}' turns a number into a label. The code in algo/ parses
 * and renders templates, but cannot use the server. This file adds the two things that need it:
 * error reports, and the calendar with its time zones.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "base/label.h"

/* Other years would need a sign or a fifth digit. */
#define MIN_YEAR 1
#define MAX_YEAR 9999
#define YEARS_PER_CENTURY 100
#define MONTHS_PER_QUARTER 3

static const char *const problems[] = {
	[SEGID_TEMPLATE_UNCLOSED_BRACE] = "\"{\" is not closed",
	[SEGID_TEMPLATE_STRAY_BRACE] = "\"}\" closes no field",
	[SEGID_TEMPLATE_UNKNOWN_FIELD] = "unknown field",
	[SEGID_TEMPLATE_BAD_WIDTH] =
		("width must be a number between 1 and " CppAsString2(SEGID_TEMPLATE_MAX_WIDTH)),
	[SEGID_TEMPLATE_SECOND_ID] = "the ID appears twice",
	[SEGID_TEMPLATE_NO_ID] = "the template ends without an {id} field",
};

static const char *const hints[] = {
	[SEGID_TEMPLATE_UNCLOSED_BRACE] =
		"End the field with \"}\", or write \"{{\" for a literal brace.",
	[SEGID_TEMPLATE_STRAY_BRACE] = "Write \"}}\" for a literal brace.",
	[SEGID_TEMPLATE_UNKNOWN_FIELD] =
		"Braces hold id, id:width, or date parts: YYYY, YY, Q, MM, DD, DDD, IYYY, IW, HH24, MI, SS, FY, FY:2, FYEND, FYEND:2, FQ. A counter's format may also have scope, scope:width, scope1 and so on.",
	[SEGID_TEMPLATE_BAD_WIDTH] = "Write {id:8} to pad the ID with zeros to 8 digits.",
	[SEGID_TEMPLATE_SECOND_ID] = "Keep one {id} field.",
	[SEGID_TEMPLATE_NO_ID] = "Add {id} or {id:width}, as in 'SO-{YYYYMMDD}-{id:8}'.",
};

/* Parses a template, or raises an error that says what is wrong and where. */
void
segid_label_parse_template(const char *bytes, size_t length, SegidTemplate *parsed)
{
	size_t offset;
	SegidTemplateError error = segid_template_parse(bytes, length, parsed, &offset);
	int position;

	if (error == SEGID_TEMPLATE_OK)
		return;
	if (error == SEGID_TEMPLATE_TOO_LONG)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("template must be at most %d bytes long, not %zu",
					   SEGID_TEMPLATE_MAX_BYTES, length),
				errhint("Join longer text to the result with ||."));

	/* Report the template as an internal query, so that psql shows a caret under the mistake. */
	position = pg_mbstrlen_with_len(bytes, (int) offset) + 1;
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid template at character %d: %s", position, problems[error]),
			errhint("%s", hints[error]),
			internalerrquery(pnstrdup(bytes, length)),
			internalerrposition(position));
}

/*
 * Fills the date and time fields of "values", an array indexed by SEGID_FIELD_*, with the local
 * time in "zone". "year_starts" is the month in which the fiscal year begins.
 */
void
segid_label_set_time(uint64_t *values, TimestampTz at, pg_tz *zone, int year_starts)
{
	struct pg_tm tm;
	fsec_t fraction;
	int utc_offset;

	if (TIMESTAMP_NOT_FINITE(at) ||
		timestamp2tm(at, &utc_offset, &tm, &fraction, NULL, zone) != 0 || tm.tm_year < MIN_YEAR ||
		tm.tm_year > MAX_YEAR)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time \"%s\" is out of range for a template", timestamptz_to_str(at)),
				errhint("Pass a time that is in the years %d to %d AD in time zone \"%s\".",
						MIN_YEAR, MAX_YEAR, pg_get_timezone_name(zone)));

	values[SEGID_FIELD_YEAR] = tm.tm_year;
	values[SEGID_FIELD_YEAR_OF_CENTURY] = tm.tm_year % YEARS_PER_CENTURY;
	values[SEGID_FIELD_QUARTER] = (tm.tm_mon - 1) / MONTHS_PER_QUARTER + 1;
	values[SEGID_FIELD_MONTH] = tm.tm_mon;
	values[SEGID_FIELD_DAY] = tm.tm_mday;
	values[SEGID_FIELD_DAY_OF_YEAR] =
		date2j(tm.tm_year, tm.tm_mon, tm.tm_mday) - date2j(tm.tm_year, 1, 1) + 1;
	values[SEGID_FIELD_ISO_YEAR] = date2isoyear(tm.tm_year, tm.tm_mon, tm.tm_mday);
	values[SEGID_FIELD_ISO_WEEK] = date2isoweek(tm.tm_year, tm.tm_mon, tm.tm_mday);
	values[SEGID_FIELD_HOUR] = tm.tm_hour;
	values[SEGID_FIELD_MINUTE] = tm.tm_min;
	values[SEGID_FIELD_SECOND] = tm.tm_sec;
	segid_period_set_fiscal(year_starts, values);
}
