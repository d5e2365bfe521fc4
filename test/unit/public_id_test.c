/*
 * public_id_test.c
 *		Public IDs match an independent FF1, come back, and survive no typing error.
 */
#include "algo/public_id.h"

#include <ctype.h>
#include <string.h>

#include "tap.h"

#define ROUND_TRIPS 100000
#define MISTYPED_IDS 300
#define TEXT_SIZE (SEGID_MAX_PREFIX_BYTES + SEGID_PUBLIC_SUFFIX_BYTES + 2)
#define BODY (sizeof("ord_") - 1) /* where the symbols start */
#define NO_ID (-1)

static const uint8_t key[] = "\x2B\x7E\x15\x16\x28\xAE\xD2\xA6\xAB\xF7\x15\x88\x09\xCF\x4F\x3C"
							 "\xEF\x43\x59\xD8\xD5\x80\xAA\x4F\x7F\x03\x6D\x6F\x04\xFC\x6A\x94";

/* From the FF1 of the npm package @noble/ciphers 2.5.0, as in test/clients/public-ids/encode.js. */
static const struct
{
	const char *prefix;
	size_t key_length;
	int64_t id;
	const char *text;
} vectors[] = {
	{"ord", 16, 0, "ord_fs6htrjqrc5bx1"},
	{"ord", 16, 1, "ord_hmkbvb53j3j0cn"},
	{"ord", 16, INT64_MAX, "ord_36j5yvdxrzptfe"},
	{"ord", 24, 42, "ord_0twjvc1evwkf7m"},
	{"ord", 32, 42, "ord_e4nwfhr6b6wgnj"},
	{"a", 32, 34359738368, "a_s94grhgsv865e2"},
	{"sk_live_v2", 32, 34359738367, "sk_live_v2_47d878jfaswbgv"},
	{"abcdefghijk", 32, 1234567890123456789, "abcdefghijk_f4d336ert016q3"},
	{"abcdefghijklmnopqrstuvwxyz012345", 32, 7, "abcdefghijklmnopqrstuvwxyz012345_6d15xkpgyszart"},
};

static SegidPublicCodec codec;

/* The next of a fixed series of IDs, which are of every magnitude. */
static int64_t
random_id(void)
{
	static uint64_t state = 18;

	state = state * 6364136223846793005U + 1442695040888963407U;
	return (int64_t) (state >> 1 >> (state >> 20) % 63);
}

/* Fills "text", and returns its length: zero on a failure. */
static size_t
written(int64_t id, char *text)
{
	memset(text, 0, TEXT_SIZE);
	return segid_public_write(&codec, id, text) ? strlen(text) : 0;
}

/* The ID that the text stands for, or NO_ID. */
static int64_t
parsed(const char *text, size_t length)
{
	int64_t id;

	return segid_public_parse(&codec, text, length, &id) == SEGID_PARSE_VALID ? id : NO_ID;
}

static void
test_vectors(void)
{
	char text[TEXT_SIZE];

	for (size_t i = 0; i < sizeof(vectors) / sizeof(vectors[0]); i++)
		ok(segid_public_configure(&codec, vectors[i].prefix, key, vectors[i].key_length) &&
			   written(vectors[i].id, text) > 0 && strcmp(text, vectors[i].text) == 0 &&
			   parsed(text, strlen(text)) == vectors[i].id,
		   "%s", vectors[i].text);
}

static void
test_round_trips(void)
{
	char text[TEXT_SIZE];
	int good = 0;

	for (int i = 0; i < ROUND_TRIPS; i++)
	{
		int64_t id = random_id();
		size_t length = written(id, text);

		good += length == BODY + 14 &&
				strspn(text + BODY, "0123456789abcdefghjkmnpqrstvwxyz") == 14 &&
				parsed(text, length) == id;
	}
	ok(good == ROUND_TRIPS, "every ID gives 14 symbols, and comes back");
}

/* Whether the byte "typed" is text[at], or another case or a look-alike of it. */
static bool
stands_for(int typed, const char *text, size_t at)
{
	int lower = typed < 128 ? tolower(typed) : typed;

	if (at >= BODY && lower == 'o')
		lower = '0';
	if (at >= BODY && (lower == 'i' || lower == 'l'))
		lower = '1';
	return lower == text[at];
}

/* Tries every wrong byte, every swap of two characters, and every wrong length. */
static void
test_typing(void)
{
	int misread = 0;
	int swaps_missed = 0;
	int lengths_missed = 0;

	for (int i = 0; i < MISTYPED_IDS; i++)
	{
		char text[TEXT_SIZE];
		char typed[TEXT_SIZE];
		int64_t id = random_id();
		size_t length = written(id, text);

		for (size_t at = 0; at < length; at++)
		{
			memcpy(typed, text, TEXT_SIZE);
			for (int byte = 0; byte <= UINT8_MAX; byte++)
			{
				typed[at] = (char) byte;
				misread += parsed(typed, length) != (stands_for(byte, text, at) ? id : NO_ID);
			}
			for (size_t other = 0; other < at; other++)
			{
				memcpy(typed, text, TEXT_SIZE);
				typed[at] = text[other];
				typed[other] = text[at];
				swaps_missed += text[at] != text[other] && parsed(typed, length) != NO_ID;
			}
			lengths_missed += parsed(text, at) != NO_ID;
		}
		text[length] = '0';
		lengths_missed += parsed(text, length + 1) != NO_ID;
	}
	ok(misread == 0,
	   "any byte at any place gives the same ID if it is a look-alike, and else none");
	ok(swaps_missed == 0, "no swap of two characters passes");
	ok(lengths_missed == 0, "no shorter or longer text passes");
}

static void
test_range(void)
{
	char text[TEXT_SIZE];

	ok(written(-1, text) == 0 && written(INT64_MIN, text) == 0, "a negative ID is refused");
	ok(parsed("ord_n72yrwm3tay6je", BODY + 14) == NO_ID, "the text for 2^63 is no ID");
	ok(parsed("ord_3h1a1tkfj162xm", BODY + 14) == NO_ID, "the text for 2^64 is not taken for 0");
}

static void
test_prefixes(void)
{
	static const char *const bad[] = {
		"", "Ord", "1st", "_a", "ord_", "a-b", "a b", "\xc3\xa9",
		"abcdefghijklmnopqrstuvwxyz0123456"};

	for (size_t i = 0; i < sizeof(bad) / sizeof(bad[0]); i++)
		ok(segid_public_prefix_fault(bad[i]) != NULL &&
			   !segid_public_configure(&codec, bad[i], key, 16),
		   "the prefix \"%s\" is refused", bad[i]);
}

/* One cipher serves decimal and then base-32 numbers, with the same key, digits and tweak. */
static void
test_shared_cipher(void)
{
	const uint8_t *tweak = (const uint8_t *) "ord";
	uint64_t result;

	ok(!segid_ff1_encrypt(codec.cipher, 1, &result), "a cipher in base 32 takes no decimal number");
	ok(segid_ff1_configure(codec.cipher, key, 16, SEGID_FF1_BASE32_DIGITS, tweak, 3) &&
		   segid_public_configure(&codec, "ord", key, 16) &&
		   parsed(vectors[1].text, BODY + 14) == vectors[1].id,
	   "a change of radix is noticed");
}

int
main(void)
{
	codec.cipher = segid_ff1_create();
	if (codec.cipher == NULL)
		return 1;
	test_vectors();
	if (!segid_public_configure(&codec, "ord", key, 16))
		return 1;
	test_round_trips();
	test_typing();
	test_range();
	test_shared_cipher();
	test_prefixes();
	segid_ff1_destroy(codec.cipher);
	return done_testing();
}
