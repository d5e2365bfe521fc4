/*
 * public_id.c
 *		The text of a public ID, such as ord_7k3m9q2xw4hb5c.
 *
 * After the prefix come 13 symbols in base 32, which are the ID encrypted with FF1, and one check
 * symbol. Users keep these texts for good, so the format never changes. It is specified in
 * docs/public-ids.md.
 *
 * The check reads the 14 symbols as a polynomial over GF(32), which must be zero at x. A wrong
 * symbol adds e * x^i to its value, and a swap of two adds e * (x^i + x^j), where e is not zero.
 * Neither product is zero, since the first 31 powers of x all differ.
 */
#include "algo/public_id.h"

#include <string.h>

#define DIGITS SEGID_FF1_BASE32_DIGITS
#define LEFT_DIGITS (DIGITS / 2)
#define DIGIT_BITS 5
#define DIGIT_MASK 31U
#define RIGHT_BITS ((DIGITS - LEFT_DIGITS) * DIGIT_BITS)

/* x^5 + x^2 + 1 */
#define FIELD_POLYNOMIAL 37U

#define AS_TEXT(number) #number
#define VALUE_AS_TEXT(macro) AS_TEXT(macro)

static const char alphabet[] = "0123456789abcdefghjkmnpqrstvwxyz";

/* Maps a byte to its value as a symbol, plus one. Zero is left for bytes that are no symbol. */
#define DIGIT(c) [c] = ((c) - '0' + 1)
#define LETTER(c, value) [c] = ((value) + 1), [(c) - 'a' + 'A'] = ((value) + 1)
static const uint8_t symbols[UINT8_MAX + 1] = {
	DIGIT('0'), DIGIT('1'), DIGIT('2'), DIGIT('3'), DIGIT('4'),
	DIGIT('5'), DIGIT('6'), DIGIT('7'), DIGIT('8'), DIGIT('9'),
	LETTER('a', 10), LETTER('b', 11), LETTER('c', 12), LETTER('d', 13), LETTER('e', 14),
	LETTER('f', 15), LETTER('g', 16), LETTER('h', 17), LETTER('j', 18), LETTER('k', 19),
	LETTER('m', 20), LETTER('n', 21), LETTER('p', 22), LETTER('q', 23), LETTER('r', 24),
	LETTER('s', 25), LETTER('t', 26), LETTER('v', 27), LETTER('w', 28), LETTER('x', 29),
	LETTER('y', 30), LETTER('z', 31), LETTER('o', 0), LETTER('i', 1), LETTER('l', 1)};

/* Takes one more digit into the check: adds it, and multiplies by x. */
static unsigned
extend_check(unsigned check, unsigned digit)
{
	check = (check ^ digit) << 1;
	return check ^ (check >> DIGIT_BITS) * FIELD_POLYNOMIAL;
}

/* Lowers an ASCII letter. tolower() will not do, because it follows the locale. */
static int
ascii_lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

const char *
segid_public_prefix_fault(const char *prefix)
{
	size_t length = strlen(prefix);

	if (length > SEGID_MAX_PREFIX_BYTES)
		return "is longer than " VALUE_AS_TEXT(SEGID_MAX_PREFIX_BYTES) " bytes";
	if (strspn(prefix, "abcdefghijklmnopqrstuvwxyz0123456789_") < length)
		return "may have only lower-case letters a to z, digits and underscores";
	if (prefix[0] < 'a')
		return "must start with a letter";
	if (prefix[length - 1] == '_')
		return "must not end with an underscore, since one is added";
	return NULL;
}

bool
segid_public_configure(SegidPublicCodec *codec, const char *prefix, const uint8_t *key,
					   size_t key_length)
{
	if (segid_public_prefix_fault(prefix) != NULL)
		return false;
	codec->prefix_length = strlen(prefix);
	memcpy(codec->prefix, prefix, codec->prefix_length);

	/* The prefix is the tweak, so two prefixes with the same key give unrelated texts. */
	return segid_ff1_configure_base32(codec->cipher, key, key_length, (const uint8_t *) prefix,
									  codec->prefix_length);
}

bool
segid_public_write(const SegidPublicCodec *codec, int64_t id, char *text)
{
	uint64_t half[2] = {(uint64_t) id >> RIGHT_BITS,
						(uint64_t) id & ((UINT64_C(1) << RIGHT_BITS) - 1)};
	unsigned check = 0;

	if (id < 0 || !segid_ff1_encrypt_halves(codec->cipher, half))
		return false;

	memcpy(text, codec->prefix, codec->prefix_length);
	text += codec->prefix_length;
	*text++ = '_';
	for (int side = 0; side < 2; side++)
	{
		int bits = side == 0 ? LEFT_DIGITS * DIGIT_BITS : RIGHT_BITS;

		for (int shift = bits - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS)
		{
			unsigned digit = (unsigned) (half[side] >> shift) & DIGIT_MASK;

			*text++ = alphabet[digit];
			check = extend_check(check, digit);
		}
	}
	*text = alphabet[check];
	return true;
}

SegidParseResult
segid_public_parse(const SegidPublicCodec *codec, const char *text, size_t length, int64_t *id)
{
	uint64_t half[2] = {0, 0};
	unsigned check = 0;

	if (length != codec->prefix_length + SEGID_PUBLIC_SUFFIX_BYTES)
		return SEGID_PARSE_INVALID;
	for (size_t i = 0; i < codec->prefix_length; i++)
		if (ascii_lower(*text++) != codec->prefix[i])
			return SEGID_PARSE_INVALID;
	if (*text++ != '_')
		return SEGID_PARSE_INVALID;

	for (int i = 0; i < DIGITS; i++)
	{
		unsigned symbol = symbols[(uint8_t) *text++];
		int side = i >= LEFT_DIGITS;

		if (symbol == 0)
			return SEGID_PARSE_INVALID;
		half[side] = half[side] << DIGIT_BITS | (symbol - 1);
		check = extend_check(check, symbol - 1);
	}
	if (symbols[(uint8_t) *text] != check + 1)
		return SEGID_PARSE_INVALID;
	if (!segid_ff1_decrypt_halves(codec->cipher, half))
		return SEGID_PARSE_CIPHER_FAILED;

	/* The digits hold 65 bits, so three texts in four stand for no bigint. */
	if (half[0] > (uint64_t) INT64_MAX >> RIGHT_BITS)
		return SEGID_PARSE_INVALID;
	*id = (int64_t) (half[0] << RIGHT_BITS | half[1]);
	return SEGID_PARSE_VALID;
}
