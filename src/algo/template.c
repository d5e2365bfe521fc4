/*
 * template.c
 *		Parses, fills in and reads back templates such as "SO-{YYYYMMDD}-{id:8}".
 *
 * A template has exactly one ID, never cut short, and all else in it has a
 * fixed width. So different IDs give different text, whatever their dates.
 *
 * Parsing is by byte. That is safe in every server encoding, because none uses
 * an ASCII byte inside a multibyte character.
 */
#include "algo/template.h"

#include <string.h>

#define ID_NAME "id"
#define SCOPE_NAME "scope"
#define DATE_SEPARATORS "-/.:_ "
#define UINT64_DIGITS 20

typedef struct DatePart
{
	const char *name;
	SegidField field;
	uint8_t width;
} DatePart;

/*
 * All but the fiscal ones are named as in to_char. The first match wins, so YYYY comes before YY.
 */
static const DatePart date_parts[] = {
	{"YYYY", SEGID_FIELD_YEAR, 4},
	{"YY", SEGID_FIELD_YEAR_OF_CENTURY, 2},
	{"Q", SEGID_FIELD_QUARTER, 1},
	{"MM", SEGID_FIELD_MONTH, 2},
	{"DDD", SEGID_FIELD_DAY_OF_YEAR, 3},
	{"DD", SEGID_FIELD_DAY, 2},
	{"IYYY", SEGID_FIELD_ISO_YEAR, 4},
	{"IW", SEGID_FIELD_ISO_WEEK, 2},
	{"HH24", SEGID_FIELD_HOUR, 2},
	{"MI", SEGID_FIELD_MINUTE, 2},
	{"SS", SEGID_FIELD_SECOND, 2},
	{"FYEND:2", SEGID_FIELD_FISCAL_END_OF_CENTURY, 2},
	{"FYEND", SEGID_FIELD_FISCAL_END, 4},
	{"FY:2", SEGID_FIELD_FISCAL_YEAR_OF_CENTURY, 2},
	{"FQ", SEGID_FIELD_FISCAL_QUARTER, 1},
	{"FY", SEGID_FIELD_FISCAL_YEAR, 4},
};

typedef struct Parser
{
	const char *next; /* after an error, the byte at fault */
	const char *end;
	bool has_id;
	SegidTemplate *parsed;
} Parser;

/* Steps over "word" if it comes next. */
static bool
take(Parser *parser, const char *word)
{
	size_t length = strlen(word);

	if ((size_t) (parser->end - parser->next) < length || memcmp(parser->next, word, length) != 0)
		return false;
	parser->next += length;
	return true;
}

/* Appends a piece. Each uses up at least one byte of the template, so there is always room. */
static void
add_piece(Parser *parser, SegidTemplatePiece piece)
{
	parser->parsed->pieces[parser->parsed->piece_count++] = piece;
	if (piece.width > 0)
		parser->parsed->fields |= UINT32_C(1) << piece.field;
}

/* Steps over a date part such as YYYY, if one comes next, and appends its piece. */
static bool
take_date_part(Parser *parser)
{
	for (size_t i = 0; i < sizeof(date_parts) / sizeof(date_parts[0]); i++)
	{
		const DatePart *part = &date_parts[i];

		if (take(parser, part->name))
		{
			add_piece(parser, (SegidTemplatePiece){.field = part->field, .width = part->width});
			parser->parsed->has_date = true;
			return true;
		}
	}
	return false;
}

/* Parses date parts and the separators after them, up to the brace at "close". */
static SegidTemplateError
parse_date(Parser *parser, const char *close)
{
	do
	{
		if (!take_date_part(parser))
			return SEGID_TEMPLATE_UNKNOWN_FIELD;
		while (*parser->next != '\0' && strchr(DATE_SEPARATORS, *parser->next) != NULL)
			add_piece(parser, (SegidTemplatePiece){.literal = *parser->next++});
	} while (parser->next < close);
	return SEGID_TEMPLATE_OK;
}

/* Returns 0 unless the text is a number from 1 to SEGID_TEMPLATE_MAX_WIDTH. */
static int
read_width(const char *digit, const char *end)
{
	int width = 0;

	for (; digit < end; digit++)
	{
		if (*digit < '0' || *digit > '9')
			return 0;
		width = width * 10 + (*digit - '0');
		if (width > SEGID_TEMPLATE_MAX_WIDTH)
			return 0;
	}
	return width;
}

/* Parses what follows the word "scope": an optional part from 1 to 9, and an optional width. */
static SegidTemplateError
parse_scope(Parser *parser, const char *close)
{
	SegidTemplatePiece piece = {.field = SEGID_FIELD_SCOPE, .width = 1};

	if (*parser->next >= '1' && *parser->next <= '9')
		piece.part = (uint8_t) (*parser->next++ - '0');
	if (take(parser, ":"))
		piece.width = (uint8_t) read_width(parser->next, close);
	else if (parser->next < close)
		return SEGID_TEMPLATE_UNKNOWN_FIELD;
	if (piece.width == 0)
		return SEGID_TEMPLATE_BAD_WIDTH;
	add_piece(parser, piece);
	return SEGID_TEMPLATE_OK;
}

/* Parses a field, from its opening brace through its closing one. */
static SegidTemplateError
parse_field(Parser *parser)
{
	const char *open = parser->next;
	const char *close = open + 1;
	SegidTemplateError error = SEGID_TEMPLATE_OK;

	while (close < parser->end && *close != '{' && *close != '}')
		close++;
	if (close == parser->end || *close != '}')
		return SEGID_TEMPLATE_UNCLOSED_BRACE;

	parser->next++;
	if (take(parser, ID_NAME ":") || take(parser, ID_NAME "}"))
	{
		int width = parser->next > close ? 1 : read_width(parser->next, close);

		if (width == 0)
			return SEGID_TEMPLATE_BAD_WIDTH;
		if (parser->has_id)
		{
			parser->next = open;
			return SEGID_TEMPLATE_SECOND_ID;
		}
		parser->has_id = true;
		add_piece(parser, (SegidTemplatePiece){.field = SEGID_FIELD_ID, .width = (uint8_t) width});
	}
	else if (take(parser, SCOPE_NAME))
		error = parse_scope(parser, close);
	else
		error = parse_date(parser, close);

	if (error == SEGID_TEMPLATE_OK)
		parser->next = close + 1;
	return error;
}

/* Parses the whole template. A doubled brace stands for a literal one. */
static SegidTemplateError
parse_pieces(Parser *parser)
{
	while (parser->next < parser->end)
	{
		char byte = *parser->next;

		if (byte != '{' && byte != '}')
			add_piece(parser, (SegidTemplatePiece){.literal = *parser->next++});
		else if (take(parser, "{{") || take(parser, "}}"))
			add_piece(parser, (SegidTemplatePiece){.literal = byte});
		else
		{
			SegidTemplateError error =
				byte == '{' ? parse_field(parser) : SEGID_TEMPLATE_STRAY_BRACE;

			if (error != SEGID_TEMPLATE_OK)
				return error;
		}
	}
	return parser->has_id ? SEGID_TEMPLATE_OK : SEGID_TEMPLATE_NO_ID;
}

SegidTemplateError
segid_template_parse(const char *text, size_t length, SegidTemplate *parsed, size_t *error_offset)
{
	Parser parser = {.next = text, .end = text + length, .parsed = parsed};
	SegidTemplateError error;

	parsed->has_date = false;
	parsed->fields = 0;
	parsed->piece_count = 0;
	if (length > SEGID_TEMPLATE_MAX_BYTES)
	{
		*error_offset = length;
		return SEGID_TEMPLATE_TOO_LONG;
	}
	error = parse_pieces(&parser);
	*error_offset = (size_t) (parser.next - text);
	return error;
}

/*
 * Copies one part of a scope that is written as an array, without its quotes, and returns its
 * length. Returns -1 if there is no such part. "text" needs room for the whole scope.
 */
static int
copy_scope_part(const char *scope, int wanted, char *text)
{
	bool quoted = false;
	int length = 0;
	int part = 1;

	for (scope++; scope[0] != '\0' && scope[1] != '\0'; scope++)
	{
		if (*scope == '"')
			quoted = !quoted;
		else if (*scope == ',' && !quoted)
			part++;
		else
		{
			scope += *scope == '\\';
			if (part == wanted)
				text[length++] = *scope;
		}
	}
	return part >= wanted ? length : -1;
}

/* Appends the text of one scope field as literals, if no more than "room" bytes are needed. */
static bool
bind_scope(const SegidTemplatePiece *field, const char *scope, size_t *room, SegidTemplate *bound)
{
	char part[SEGID_TEMPLATE_MAX_BYTES];
	const char *text = scope;
	int length = (int) strlen(scope);
	int width;

	if (length > SEGID_TEMPLATE_MAX_BYTES)
		return false;
	if (field->part > 0 && scope[0] == '{' && scope[length - 1] == '}')
	{
		length = copy_scope_part(scope, field->part, part);
		text = part;
	}
	else if (field->part > 1)
		return false;
	width = field->width > 1 && field->width > length ? field->width : length;
	if (length < 0 || (size_t) width > *room)
		return false;
	*room -= (size_t) width;
	for (int i = length - width; i < length; i++)
		bound->pieces[bound->piece_count++] =
			(SegidTemplatePiece){.literal = (char) (i < 0 ? '0' : text[i])};
	return true;
}

bool
segid_template_bind(const SegidTemplate *parsed, const char *scope, SegidTemplate *bound)
{
	const SegidTemplatePiece *end = parsed->pieces + parsed->piece_count;
	size_t room = SEGID_TEMPLATE_MAX_BYTES;

	for (const SegidTemplatePiece *piece = parsed->pieces; piece < end; piece++)
		if (piece->field != SEGID_FIELD_SCOPE)
			room -= piece->width == 0 || piece->field == SEGID_FIELD_ID ? 1 : piece->width;
	bound->has_date = parsed->has_date;
	bound->fields = parsed->fields;
	bound->piece_count = 0;
	for (const SegidTemplatePiece *piece = parsed->pieces; piece < end; piece++)
		if (piece->field != SEGID_FIELD_SCOPE)
			bound->pieces[bound->piece_count++] = *piece;
		else if (!bind_scope(piece, scope, &room, bound))
			return false;
	return true;
}

bool
segid_template_is_digits(const SegidTemplate *parsed)
{
	for (size_t i = 0; i < parsed->piece_count; i++)
	{
		const SegidTemplatePiece *piece = &parsed->pieces[i];

		if (piece->width == 0 && (piece->literal < '0' || piece->literal > '9'))
			return false;
	}
	return true;
}

/* Writes all of the number's digits, after as many zeros as "width" calls for. */
char *
segid_template_write_number(char *output, uint64_t number, size_t width)
{
	char reversed[UINT64_DIGITS];
	size_t count = 0;

	for (; number > 0; number /= 10)
		reversed[count++] = (char) ('0' + number % 10);
	for (; width > count; width--)
		*output++ = '0';
	while (count > 0)
		*output++ = reversed[--count];
	return output;
}

size_t
segid_template_render(const SegidTemplate *parsed, const uint64_t *values, char *output)
{
	char *next = output;

	for (size_t i = 0; i < parsed->piece_count; i++)
	{
		const SegidTemplatePiece *piece = &parsed->pieces[i];

		if (piece->width == 0)
			*next++ = piece->literal;
		else
			next = segid_template_write_number(next, values[piece->field], piece->width);
	}
	return (size_t) (next - output);
}

static bool
is_space(char byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static int
lower_case(char byte)
{
	return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

static bool
is_literal_space(const SegidTemplatePiece *piece)
{
	return piece->width == 0 && is_space(piece->literal);
}

/* Reads exactly "count" digits. Returns false for any other byte, or a number above INT64_MAX. */
static bool
read_number(const char *digits, size_t count, uint64_t *number)
{
	*number = 0;
	for (size_t i = 0; i < count; i++)
	{
		uint64_t digit = (uint64_t) (digits[i] - '0');

		if (digit > 9 || *number > (INT64_MAX - digit) / 10)
			return false;
		*number = *number * 10 + digit;
	}
	return true;
}

bool
segid_template_read(const SegidTemplate *parsed, const char *text, size_t length, uint64_t *values)
{
	const SegidTemplatePiece *first = parsed->pieces;
	const SegidTemplatePiece *end = first + parsed->piece_count;
	size_t fixed = 0;
	uint32_t seen = 0;

	/* Ignore space at both ends, of the text and of the template. */
	for (; length > 0 && is_space(*text); length--)
		text++;
	while (length > 0 && is_space(text[length - 1]))
		length--;
	while (is_literal_space(first))
		first++;
	while (is_literal_space(end - 1))
		end--;

	/* The ID takes whatever the other pieces leave. */
	for (const SegidTemplatePiece *piece = first; piece < end; piece++)
		if (piece->width == 0)
			fixed++;
		else if (piece->field != SEGID_FIELD_ID)
			fixed += piece->width;
	if (length <= fixed)
		return false;

	for (const SegidTemplatePiece *piece = first; piece < end; piece++)
	{
		size_t count = piece->field == SEGID_FIELD_ID ? length - fixed : piece->width;
		uint64_t number;

		if (piece->width == 0)
		{
			if (lower_case(*text++) != lower_case(piece->literal))
				return false;
			continue;
		}
		if (!read_number(text, count, &number))
			return false;
		/* A field that the template shows twice must have the same value both times. */
		if ((seen >> piece->field) & 1 && values[piece->field] != number)
			return false;
		values[piece->field] = number;
		seen |= UINT32_C(1) << piece->field;
		text += count;
	}
	return true;
}
