/*
 * fuzz_test.c
 *		Damaged templates, labels and public IDs are refused, or read back exactly.
 *
 * Each text is in a block of its own size, so that the sanitizers see a read past its end.
 * FUZZ_SEED chooses other texts, and FUZZ_SCALE multiplies their number.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "algo/public_id.h"
#include "algo/template.h"
#include "tap.h"

#define ROUNDS 100000
#define MOST_BYTES 400
#define COUNT(array) ((long) (sizeof(array) / sizeof((array)[0])))

typedef struct Text
{
	char *bytes;
	size_t length;
} Text;

static const char *const templates[] = {"{id}", "INV-{YYYY}-{id:6}", "{{{id:32}}}{IYYY-IW}",
										"{FY}/{Q}{id}{DDD}", "{YYMMDD HH24:MI:SS}.{id:1}"};

/* Pieces of text that "damaged" inserts. */
static const char *const splinters[] = {
	"{", "}", "{{", "{id}", "{id:", "0", "9", "99999999999999999999",
	"YYYY", "MM", " ", "_", "O", "l", "\xff"};

static long
below(long limit)
{
	return lrand48() % limit;
}

/* The number in an environment variable, or 1 if it is not set. */
static long
setting(const char *name)
{
	const char *value = getenv(name);

	return value != NULL ? strtol(value, NULL, 10) : 1;
}

/* A copy with up to three changes: a byte, a cut, or an insertion. The caller frees it. */
static Text
damaged(const char *original, size_t length)
{
	char work[MOST_BYTES];

	memcpy(work, original, length);
	for (long changes = below(4); changes > 0; changes--)
	{
		size_t at = (size_t) below((long) length + 1);
		const char *splinter = splinters[below(COUNT(splinters))];
		long how = below(4);

		if (how == 0 && at < length)
			work[at] = (char) below(256);
		else if (how == 1 && at < length)
			memmove(work + at, work + at + 1, --length - at);
		else
			for (long times = below(20) == 0 ? below(300) : 1;
				 times > 0 && length + strlen(splinter) <= MOST_BYTES; times--)
			{
				memmove(work + at + strlen(splinter), work + at, length - at);
				memcpy(work + at, splinter, strlen(splinter));
				length += strlen(splinter);
			}
	}
	return (Text){memcpy(malloc(length > 0 ? length : 1), work, length), length};
}

/* Whether a written label reads back, and a damaged one never gives an ID that is out of range. */
static bool
labels_hold(const SegidTemplate *parsed)
{
	uint64_t values[SEGID_FIELD_COUNT], read[SEGID_FIELD_COUNT] = {0};
	char *output = malloc(SEGID_TEMPLATE_MAX_OUTPUT);
	size_t length;
	Text label;
	bool holds;

	for (int field = 0; field < SEGID_FIELD_COUNT; field++)
		values[field] = 1 + (uint64_t) below(4);
	values[SEGID_FIELD_ID] = ((uint64_t) lrand48() << 32 | (uint64_t) lrand48()) >> below(63);
	length = segid_template_render(parsed, values, output);
	holds = segid_template_read(parsed, output, length, read) &&
			read[SEGID_FIELD_ID] == values[SEGID_FIELD_ID];
	label = damaged(output, length);
	if (segid_template_read(parsed, label.bytes, label.length, read))
		holds &= read[SEGID_FIELD_ID] <= INT64_MAX;
	if (!holds)
		printf("# label %.*s\n", (int) length, output);
	free(label.bytes);
	free(output);
	return holds;
}

static void
fuzz_templates(long rounds)
{
	long accepted = 0, wrong = 0;

	for (long round = 0; round < rounds; round++)
	{
		const char *original = templates[below(COUNT(templates))];
		Text text = damaged(original, strlen(original));
		SegidTemplate parsed;
		size_t offset = 0;

		if (segid_template_parse(text.bytes, text.length, &parsed, &offset) == SEGID_TEMPLATE_OK)
		{
			accepted++;
			wrong += !labels_hold(&parsed);
		}
		else
			wrong += offset > text.length;
		free(text.bytes);
	}
	ok(wrong == 0 && accepted > 0 && accepted < rounds, "%ld templates: %ld accepted, %ld wrong",
	   rounds, accepted, wrong);
}

/* Whether the text differs from the clean one only in letter case and look-alike characters. */
static bool
is_retyped(const char *clean, const Text *text)
{
	for (size_t i = 0; i < text->length; i++)
	{
		int typed = tolower((unsigned char) text->bytes[i]);

		if (typed != clean[i] && !(clean[i] == '0' && typed == 'o') &&
			!(clean[i] == '1' && (typed == 'i' || typed == 'l')))
			return false;
	}
	return true;
}

static void
fuzz_public_ids(long rounds)
{
	SegidPublicCodec codec = {.cipher = segid_ff1_create()};
	char clean[sizeof("ord") - 1 + SEGID_PUBLIC_SUFFIX_BYTES];
	long accepted = 0;
	long wrong = !segid_public_configure(&codec, "ord", (const uint8_t *) "sixteen byte key", 16);

	for (long round = 0; round < rounds; round++)
	{
		int64_t id = lrand48();
		Text text;

		wrong += !segid_public_write(&codec, id, clean);
		text = damaged(clean, sizeof(clean));
		if (segid_public_parse(&codec, text.bytes, text.length, &id) == SEGID_PARSE_VALID)
		{
			accepted++;
			wrong += text.length != sizeof(clean) || !segid_public_write(&codec, id, clean) ||
					 !is_retyped(clean, &text);
		}
		free(text.bytes);
	}
	segid_ff1_destroy(codec.cipher);
	ok(wrong == 0 && accepted > 0 && accepted < rounds, "%ld public IDs: %ld accepted, %ld wrong",
	   rounds, accepted, wrong);
}

int
main(void)
{
	srand48(setting("FUZZ_SEED"));
	fuzz_templates(ROUNDS * setting("FUZZ_SCALE"));
	fuzz_public_ids(ROUNDS * setting("FUZZ_SCALE"));
	return done_testing();
}
