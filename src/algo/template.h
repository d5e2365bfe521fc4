/*
 * template.h
 *		Parses and fills in templates such as "SO-{YYYYMMDD}-{id:8}".
 */
#ifndef SEGID_TEMPLATE_H
#define SEGID_TEMPLATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SEGID_TEMPLATE_MAX_BYTES 255
#define SEGID_TEMPLATE_MAX_WIDTH 32

/* Only the ID can take more bytes in the output than its field takes in the template. */
#define SEGID_TEMPLATE_MAX_OUTPUT (SEGID_TEMPLATE_MAX_BYTES + SEGID_TEMPLATE_MAX_WIDTH)

/* The numbers that a template can show. */
typedef enum SegidField
{
	SEGID_FIELD_ID,
	SEGID_FIELD_YEAR,
	SEGID_FIELD_YEAR_OF_CENTURY,
	SEGID_FIELD_QUARTER,
	SEGID_FIELD_MONTH,
	SEGID_FIELD_DAY,
	SEGID_FIELD_DAY_OF_YEAR,
	SEGID_FIELD_ISO_YEAR,
	SEGID_FIELD_ISO_WEEK,
	SEGID_FIELD_HOUR,
	SEGID_FIELD_MINUTE,
	SEGID_FIELD_SECOND,
	SEGID_FIELD_FISCAL_YEAR,
	SEGID_FIELD_FISCAL_YEAR_OF_CENTURY,
	SEGID_FIELD_FISCAL_END, /* the year in which the fiscal year ends */
	SEGID_FIELD_FISCAL_END_OF_CENTURY,
	SEGID_FIELD_FISCAL_QUARTER,
	SEGID_FIELD_SCOPE, /* text, which segid_template_bind puts in */
	SEGID_FIELD_COUNT
} SegidField;

typedef enum SegidTemplateError
{
	SEGID_TEMPLATE_OK,
	SEGID_TEMPLATE_TOO_LONG,
	SEGID_TEMPLATE_UNCLOSED_BRACE,
	SEGID_TEMPLATE_STRAY_BRACE,
	SEGID_TEMPLATE_UNKNOWN_FIELD,
	SEGID_TEMPLATE_BAD_WIDTH,
	SEGID_TEMPLATE_SECOND_ID,
	SEGID_TEMPLATE_NO_ID
} SegidTemplateError;

/* A number padded to "width" digits or, when that is 0, one literal byte. */
typedef struct SegidTemplatePiece
{
	uint8_t width;
	uint8_t field;
	char literal;
	uint8_t part; /* of a scope field: which part it shows, or 0 for the whole */
} SegidTemplatePiece;

typedef struct SegidTemplate
{
	bool has_date;
	uint32_t fields; /* a bit for each SegidField that it shows */
	size_t piece_count;
	SegidTemplatePiece pieces[SEGID_TEMPLATE_MAX_BYTES];
} SegidTemplate;

/*
 * Parses text, which needs no terminator. On an error, *error_offset is the
 * byte at fault, or "length" when the fault lies with the template as a whole.
 */
extern SegidTemplateError segid_template_parse(const char *text, size_t length,
											   SegidTemplate *parsed, size_t *error_offset);

/*
 * Copies a template with the text of a scope in place of its scope fields. That must be done before
 * it is rendered or read. A scope such as "{7,A}" has two parts, and any other has one. Returns
 * false if the scope lacks a part that the template shows, or if the result would be too long.
 */
extern bool segid_template_bind(const SegidTemplate *parsed, const char *scope,
								SegidTemplate *bound);

/* Whether the template has only digits outside its fields. */
extern bool segid_template_is_digits(const SegidTemplate *parsed);

/*
 * Writes at most SEGID_TEMPLATE_MAX_OUTPUT bytes, with no terminator, and
 * returns their count. "values" is indexed by SegidField. Each date part must
 * fit its width, so a year must be below 10000.
 */
extern size_t segid_template_render(const SegidTemplate *parsed, const uint64_t *values,
									char *output);

/* Writes one number as a template does, and returns the end of it. */
extern char *segid_template_write_number(char *output, uint64_t number, size_t width);

/*
 * The reverse of rendering: sets the values that the template shows, or returns false if the text
 * does not have its form. As people retype a label, the case of ASCII letters, space around the
 * text and the ID's padding do not matter. The ID is at most INT64_MAX.
 */
extern bool segid_template_read(const SegidTemplate *parsed, const char *text, size_t length,
								uint64_t *values);

static inline bool
segid_template_shows(const SegidTemplate *parsed, SegidField field)
{
	return (parsed->fields >> field) & 1;
}

#endif /* SEGID_TEMPLATE_H */
