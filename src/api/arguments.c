/*
 * arguments.c
 *		Reading and checking the arguments of SQL functions.
 *
 * Many of segid's functions are not STRICT, because a null must give an error or select a default.
 * Throughout this file, "number" is an argument's position, from 0, and "name" is what an error
 * calls it.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "parser/scansup.h"
#include "utils/builtins.h"

#include "api/arguments.h"
#include "base/settings.h"

#define MAX_DESCRIPTION_BYTES 8192
#define MAX_OPTION_BYTES 255

void
segid_require_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be null", name));
}

/*
 * Reads a required text argument of "shortest" to "longest" bytes. The length is checked first, so
 * that a huge value is never detoasted.
 */
char *
segid_text_argument(FunctionCallInfo fcinfo, int number, const char *name, int shortest,
					int longest)
{
	int64 bytes;

	segid_require_argument(fcinfo, number, name);
	bytes = (int64) toast_raw_datum_size(PG_GETARG_DATUM(number)) - VARHDRSZ;
	if (bytes < shortest || bytes > longest)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is %lld bytes long, and must be %d to %d",
					   name, (long long) bytes, shortest, longest));
	return TextDatumGetCString(PG_GETARG_DATUM(number));
}

/* Reads a tag's name, which is always the first argument. */
char *
segid_tag_argument(FunctionCallInfo fcinfo)
{
	return segid_text_argument(fcinfo, 0, "tag", 1, SEGID_MAX_TAG_BYTES);
}

/* Reads the name of a role or a foreign server. */
char *
segid_name_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	return segid_text_argument(fcinfo, number, name, 1, NAMEDATALEN - 1);
}

/* Reads an optional description. Returns NULL if there is none. */
char *
segid_description_argument(FunctionCallInfo fcinfo, int number)
{
	if (PG_ARGISNULL(number))
		return NULL;
	return segid_text_argument(fcinfo, number, "description", 0, MAX_DESCRIPTION_BYTES);
}

/*
 * Returns the code point of the character at a position. In encodings other than UTF-8 it returns
 * 'x' for anything but ASCII, so that such a character counts as a letter.
 */
static pg_wchar
character_at(const char *at)
{
	const unsigned char *bytes = (const unsigned char *) at;

	if (!IS_HIGHBIT_SET(*bytes))
		return *bytes;
	return GetDatabaseEncoding() == PG_UTF8 ? utf8_to_unicode(bytes) : 'x';
}

/*
 * Recognizes Unicode's spaces, and the zero-width ones that come along with pasted text. Tabs and
 * line ends are not included.
 */
static bool
is_space(pg_wchar c)
{
	return c == ' ' || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200B) || c == 0x202F ||
		   c == 0x205F || c == 0x3000 || c == 0xFEFF;
}

/* Adjusts *text and *length to leave out leading and trailing spaces, tabs and line ends. */
void
segid_trim(const char **text, size_t *length)
{
	const char *end = *text + *length;
	const char *first = NULL;
	const char *after_last = NULL;

	for (const char *at = *text; at < end;)
	{
		pg_wchar c = character_at(at);
		const char *next = at + pg_encoding_mblen(GetDatabaseEncoding(), at);

		if (!is_space(c) && (c < '\t' || c > '\r'))
		{
			first = first != NULL ? first : at;
			after_last = Min(next, end);
		}
		at = next;
	}
	*text = first != NULL ? first : end;
	*length = first != NULL ? (size_t) (after_last - first) : 0;
}

/* Recognizes control characters, and Unicode's line and paragraph separators. */
static bool
is_control(pg_wchar c)
{
	return c < ' ' || (c >= 0x7F && c <= 0x9F) || c == 0x2028 || c == 0x2029;
}

/* Refuses a name that could not be told from another on screen, or would break a log line. */
void
segid_check_new_name(const char *tag, const char *noun)
{
	for (const char *at = tag; *at != '\0';)
	{
		const char *next = at + pg_encoding_mblen(GetDatabaseEncoding(), at);
		pg_wchar c = character_at(at);

		if (is_control(c))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s has the control character U+%04X at byte %d",
						   noun, c, (int) (at - tag) + 1),
					errhint("Remove it."));
		if (is_space(c) && (at == tag || *next == '\0'))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s %s with a space (U+%04X)", noun, at == tag ? "starts" : "ends", c),
					errhint("Remove it."));
		at = next;
	}
}

void
segid_check_range(const char *name, int64 value, int64 low, int64 high)
{
	if (value < low || value > high)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is %lld, and must be from %lld to %lld",
					   name, (long long) value, (long long) low, (long long) high));
}

/*
 * Returns the index of an argument's value in "options", which ends with NULL. Case and surrounding
 * space are ignored. A null argument gives "otherwise", and an unknown value an error.
 */
int
segid_option_argument(FunctionCallInfo fcinfo, int number, const char *name,
					  const char *const *options, int otherwise)
{
	StringInfoData allowed;
	char *value;
	size_t length;

	if (PG_ARGISNULL(number))
		return otherwise;
	value = segid_text_argument(fcinfo, number, name, 0, MAX_OPTION_BYTES);
	while (scanner_isspace(*value))
		value++;
	length = strlen(value);
	while (length > 0 && scanner_isspace(value[length - 1]))
		value[--length] = '\0';

	initStringInfo(&allowed);
	for (int i = 0; options[i] != NULL; i++)
	{
		if (pg_strcasecmp(value, options[i]) == 0)
			return i;
		if (i > 0)
			appendStringInfoString(&allowed, options[i + 1] != NULL ? ", " : " or ");
		appendStringInfo(&allowed, "\"%s\"", options[i]);
	}
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s is \"%s\", and must be %s", name, value, allowed.data));
	return otherwise;
}

/* Reads what the server passes to an event trigger's function. */
const EventTriggerData *
segid_event_argument(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function is only for segid's event trigger"));
	return (const EventTriggerData *) fcinfo->context;
}
