/*
 * template_test.c
 *		Templates: examples, and properties that hold for any input.
 *
 * The suite checks the properties on seeded random input. To have libFuzzer
 * choose the input instead:
 *
 *		clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
 *			-DSEGID_FUZZ -Isrc test/unit/template_test.c src/algo/template.c -o fuzz
 *		./fuzz -max_total_time=60 -max_len=300
 */
#include "algo/template.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "tap.h"

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The grammar, stated a second way. */
#define DATE_FIELD "\\{((YY|Q|MM|DDD?|IYYY|IW|HH24|MI|SS|FY(END)?(:2)?|FQ)[-/.:_ ]*)+\\}"
#define WIDTH "(:0*([1-9]|[12][0-9]|3[0-2]))?"
#define ALL_BUT_ID "([^{}]|\\{\\{|\\}\\}|" DATE_FIELD "|\\{scope[1-9]?" WIDTH "\\})*"
#define ID_FIELD "\\{id" WIDTH "\\}"
#define GRAMMAR "^" ALL_BUT_ID ID_FIELD ALL_BUT_ID "$"

/* Returns a terminated string that lasts until the next call. */
static const char *
render(const SegidTemplate *parsed, uint64_t id, size_t *length)
{
	static char output[SEGID_TEMPLATE_MAX_OUTPUT + 1];
	const uint64_t values[SEGID_FIELD_COUNT] = {
		[SEGID_FIELD_ID] = id,
		[SEGID_FIELD_YEAR] = 2027,
		[SEGID_FIELD_YEAR_OF_CENTURY] = 27,
		[SEGID_FIELD_QUARTER] = 3,
		[SEGID_FIELD_MONTH] = 1,
		[SEGID_FIELD_DAY] = 2,
		[SEGID_FIELD_DAY_OF_YEAR] = 4,
		[SEGID_FIELD_ISO_YEAR] = 2026,
		[SEGID_FIELD_ISO_WEEK] = 53,
		[SEGID_FIELD_HOUR] = 0,
		[SEGID_FIELD_MINUTE] = 5,
		[SEGID_FIELD_SECOND] = 6,
	};

	*length = segid_template_render(parsed, values, output);
	output[*length] = '\0';
	return output;
}

/* Whether the parser's verdict on the text is that of the regular expression. */
static bool
agrees_with_grammar(const char *text, size_t length, bool accepted)
{
	static regex_t grammar;
	static bool compiled;
	char string[SEGID_TEMPLATE_MAX_BYTES + 1];

	if (length > SEGID_TEMPLATE_MAX_BYTES)
		return !accepted;
	if (!compiled && regcomp(&grammar, GRAMMAR, REG_EXTENDED | REG_NOSUB) != 0)
		return false;
	compiled = true;

	memcpy(string, text, length);
	string[length] = '\0';
	/* regexec stops at a zero byte, and may split DDDD in two, which the parser never does. */
	if (strlen(string) < length || strstr(string, "DDDD") != NULL)
		return true;
	return accepted == (regexec(&grammar, string, 0, NULL, 0) == 0);
}

/* Whether the largest ID appears in full, in an output that fits its buffer. */
static bool
shows_whole_id(const SegidTemplate *parsed)
{
	static const char digits[] = "18446744073709551615";
	SegidTemplate bound;
	size_t length;
	const char *output;

	if (!segid_template_bind(parsed, "{1,2,3,4,5,6,7,8,9}", &bound))
		return segid_template_shows(parsed, SEGID_FIELD_SCOPE);
	output = render(&bound, UINT64_MAX, &length);
	for (size_t start = 0; start + strlen(digits) <= length; start++)
		if (memcmp(output + start, digits, strlen(digits)) == 0)
			return length <= SEGID_TEMPLATE_MAX_OUTPUT;
	return false;
}

/* An error's place is in the template, and not inside a multibyte character. */
static bool
points_at_a_character(const char *text, size_t length, size_t offset)
{
	if (offset == 0 || offset >= length)
		return offset <= length;
	return (unsigned char) text[offset] <= INT8_MAX || (unsigned char) text[offset - 1] <= INT8_MAX;
}

/* Parses any text, and checks what must be true of the result, be it a template or an error. */
static bool
properties_hold(const char *text, size_t length, SegidTemplateError *error)
{
	SegidTemplate parsed;
	size_t offset;

	*error = segid_template_parse(text, length, &parsed, &offset);
	if (!agrees_with_grammar(text, length, *error == SEGID_TEMPLATE_OK))
		return false;
	return *error == SEGID_TEMPLATE_OK ? shows_whole_id(&parsed)
									   : points_at_a_character(text, length, offset);
}

#ifdef SEGID_FUZZ

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SegidTemplateError error;

	if (!properties_hold((const char *) data, size, &error))
		abort();
	return 0;
}

#else

#define RANDOM_TEMPLATES 100000
#define MAX_FRAGMENTS 8

static void
renders(const char *text, uint64_t id, const char *expected)
{
	SegidTemplate parsed;
	size_t length;

	ok(segid_template_parse(text, strlen(text), &parsed, &length) == SEGID_TEMPLATE_OK &&
		   strcmp(render(&parsed, id, &length), expected) == 0,
	   "'%s' gives %s", text, expected);
}

static void
fails(const char *text, SegidTemplateError expected, size_t expected_offset)
{
	SegidTemplate parsed;
	size_t offset;

	ok(segid_template_parse(text, strlen(text), &parsed, &offset) == expected &&
		   offset == expected_offset,
	   "'%s' is refused at byte %zu", text, expected_offset);
}

static void
test_examples(void)
{
	renders("SO-{YYYYMMDD}-{id:8}", 42, "SO-20270102-00000042");
	renders("{id}", 0, "0");
	renders("{id:03}", 7, "007");
	renders("{id:3}", 123456, "123456");
	renders("{id:32}", INT64_MAX, "00000000000009223372036854775807");
	renders("{YY/Q.DDD_IYYY-IW HH24:MI:SS} {id}", 1, "27/3.004_2026-53 00:05:06 1");
	renders("YYYY%s{{{id}}}{{id}}", 1, "YYYY%s{1}{id}");

	fails("", SEGID_TEMPLATE_NO_ID, 0);
	fails("SO-{YYYY}", SEGID_TEMPLATE_NO_ID, 9);
	fails("SO-{id", SEGID_TEMPLATE_UNCLOSED_BRACE, 3);
	fails("{YYYY-{id}", SEGID_TEMPLATE_UNCLOSED_BRACE, 0);
	fails("{id}}", SEGID_TEMPLATE_STRAY_BRACE, 4);
	fails("{}", SEGID_TEMPLATE_UNKNOWN_FIELD, 1);
	fails("{idx}", SEGID_TEMPLATE_UNKNOWN_FIELD, 1);
	fails("{YYYYmm}{id}", SEGID_TEMPLATE_UNKNOWN_FIELD, 5);
	fails("{DDDD}{id}", SEGID_TEMPLATE_UNKNOWN_FIELD, 4);
	fails("{id:}", SEGID_TEMPLATE_BAD_WIDTH, 4);
	fails("{id:0}", SEGID_TEMPLATE_BAD_WIDTH, 4);
	fails("{id:33}", SEGID_TEMPLATE_BAD_WIDTH, 4);
	fails("{id:4294967304}", SEGID_TEMPLATE_BAD_WIDTH, 4);
	fails("{id}-{id:2}", SEGID_TEMPLATE_SECOND_ID, 5);
}

/* "expected" is NULL if the template cannot show the scope. */
static void
binds(const char *text, const char *scope, const char *expected)
{
	SegidTemplate parsed;
	SegidTemplate bound;
	size_t length;
	bool valid = segid_template_parse(text, strlen(text), &parsed, &length) == SEGID_TEMPLATE_OK;

	ok(valid && (segid_template_bind(&parsed, scope, &bound)
					 ? expected != NULL && strcmp(render(&bound, 1, &length), expected) == 0
					 : expected == NULL),
	   "'%s' in scope %.20s", text, scope);
}

static void
test_scopes(void)
{
	char longest[SEGID_TEMPLATE_MAX_BYTES + 1] = {0};

	binds("{scope}-{scope:4}-{scope1}-{id}", "7", "7-0007-7-1");
	binds("{scope2}{scope1:2}/{id}", "{7,\"a,\\\"b\"}", "a,\"b07/1");
	binds("{scope}{id}", "", "1");
	binds("{scope2}{id}", "7", NULL);
	binds("{scope3}{id}", "{7,A}", NULL);
	binds("{scope}{id}", memset(longest, 'x', sizeof(longest) - 1), NULL);
	fails("{scope0}{id}", SEGID_TEMPLATE_UNKNOWN_FIELD, 6);
	fails("{scope:}{id}", SEGID_TEMPLATE_BAD_WIDTH, 7);
}

static void
test_length_limit(void)
{
	char text[SEGID_TEMPLATE_MAX_BYTES + 1] = "{id:32}";
	size_t field_length = strlen(text);
	SegidTemplateError error;

	memset(text + field_length, 'x', sizeof(text) - field_length);
	ok(properties_hold(text, sizeof(text) - 1, &error) && error == SEGID_TEMPLATE_OK,
	   "the longest template works");
	ok(properties_hold(text, sizeof(text), &error) && error == SEGID_TEMPLATE_TOO_LONG,
	   "one byte more is refused");
}

/* A linear congruential generator, so that every platform tests the same input. */
static size_t
random_below(size_t limit)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005U + 1442695040888963407U;
	return (size_t) (state >> 33) % limit;
}

/* Joins pieces of templates, and sometimes damages a byte. */
static size_t
random_template(char *text)
{
	static const char *const fragments[] = {
		"{", "}", "{{", "}}", "{id}", "{id:8}", "{id:", "id", ":", "0", "3", "32}", "-", " ", "SO",
		"{YYYYMMDD}", "{IYYY-IW}", "{HH24:", "MI", "SS}", "{Q", "YY", "DDD}", "{scope",
		"{FYEND", "\xE5\x8D\x95"};
	size_t length = 0;

	for (size_t count = 1 + random_below(MAX_FRAGMENTS); count > 0; count--)
	{
		const char *byte = fragments[random_below(LENGTH_OF(fragments))];

		while (*byte != '\0')
			text[length++] = *byte++;
	}
	if (length > 0 && random_below(4) == 0)
	{
		size_t place = random_below(length);

		text[place] = (char) random_below(UINT8_MAX + 1);
	}
	return length;
}

static void
test_random_templates(void)
{
	int outcomes[SEGID_TEMPLATE_NO_ID + 1] = {0};
	bool good = true;

	for (int i = 0; good && i < RANDOM_TEMPLATES; i++)
	{
		char text[SEGID_TEMPLATE_MAX_BYTES];
		size_t length = random_template(text);
		SegidTemplateError error;

		good = properties_hold(text, length, &error);
		if (!good)
			printf("# failed on '%.*s'\n", (int) length, text);
		outcomes[error]++;
	}
	ok(good, "the properties hold for %d random templates", RANDOM_TEMPLATES);

	for (size_t outcome = 0; outcome < LENGTH_OF(outcomes); outcome++)
		if (outcome != SEGID_TEMPLATE_TOO_LONG && outcomes[outcome] < RANDOM_TEMPLATES / 1000)
			good = false;
	ok(good, "they include valid templates and each kind of syntax error");
}

int
main(void)
{
	test_examples();
	test_scopes();
	test_length_limit();
	test_random_templates();
	return done_testing();
}

#endif /* SEGID_FUZZ */
