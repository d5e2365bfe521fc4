/*
 * ff1_test.c
 *		FF1 gives the standard's answers, and is a bijection.
 */
#include "algo/ff1.h"

#include <string.h>

#include "tap.h"

#define SIX_DIGIT_NUMBERS 1000000
#define NIST_DIGITS 10
#define NIST_PLAINTEXT 123456789

/* NIST's three sample keys are the first 16, 24 and 32 of these bytes. */
static const uint8_t key[] = "\x2B\x7E\x15\x16\x28\xAE\xD2\xA6\xAB\xF7\x15\x88\x09\xCF\x4F\x3C"
							 "\xEF\x43\x59\xD8\xD5\x80\xAA\x4F\x7F\x03\x6D\x6F\x04\xFC\x6A\x94";
static const uint8_t nist_tweak[] = "9876543210";

typedef struct Sample
{
	int number;
	size_t key_length;
	size_t tweak_length;
	uint64_t ciphertext;
} Sample;

/* Samples 3, 6 and 9 are in radix 36. */
static const Sample nist_samples[] = {
	{1, 16, 0, 2433477484},
	{2, 16, 10, 6124200773},
	{4, 24, 0, 2830668132},
	{5, 24, 10, 2496655549},
	{7, 32, 0, 6657667009},
	{8, 32, 10, 1001623463},
};

/*
 * NIST's samples have one width and no tweak that fills a block. These are the
 * results of the chain in test_every_width_and_tweak_length for 6 to 18 digits,
 * from an independent FF1: the npm package @noble/ciphers 2.5.0.
 */
static const uint64_t chain_results[] = {
	929725,
	7129369,
	1919566,
	731828279,
	4764608682,
	10873303147,
	998753695724,
	8228511135961,
	87944972329006,
	281510896269581,
	7265320171632880,
	35517790081798580,
	998485520044784670,
};

/* Whether the plaintext encrypts to the ciphertext, and that decrypts to the plaintext. */
static bool
maps(SegidFf1 *ff1, uint64_t plaintext, uint64_t ciphertext)
{
	uint64_t forward;
	uint64_t back;

	return segid_ff1_encrypt(ff1, plaintext, &forward) && forward == ciphertext &&
		   segid_ff1_decrypt(ff1, ciphertext, &back) && back == plaintext;
}

static void
test_nist_samples(SegidFf1 *ff1)
{
	for (size_t i = 0; i < sizeof(nist_samples) / sizeof(nist_samples[0]); i++)
	{
		const Sample *sample = &nist_samples[i];
		bool configured = segid_ff1_configure(ff1, key, sample->key_length, NIST_DIGITS, nist_tweak,
											  sample->tweak_length);

		ok(configured && maps(ff1, NIST_PLAINTEXT, sample->ciphertext),
		   "NIST sample %d", sample->number);
	}
}

/* Encrypts the largest value again and again: with each length of tweak, and the keys in turn. */
static void
test_every_width_and_tweak_length(SegidFf1 *ff1)
{
	uint8_t tweak[SEGID_FF1_MAX_TWEAK_BYTES];

	for (size_t i = 0; i < sizeof(tweak); i++)
		tweak[i] = (uint8_t) (UINT8_MAX - i);

	for (int digits = SEGID_FF1_MIN_DIGITS; digits <= SEGID_FF1_MAX_DIGITS; digits++)
	{
		uint64_t value = segid_ff1_max_value(digits);
		bool good = true;

		for (size_t length = 0; good && length <= sizeof(tweak); length++)
		{
			uint64_t before = value;

			good = segid_ff1_configure(ff1, key, 16 + 8 * (length % 3), digits, tweak, length) &&
				   segid_ff1_encrypt(ff1, before, &value) && maps(ff1, before, value);
		}
		ok(good && value == chain_results[digits - SEGID_FF1_MIN_DIGITS],
		   "%d digits agree with another implementation at every tweak length", digits);
	}
}

static void
test_bijection(SegidFf1 *ff1)
{
	static bool seen[SIX_DIGIT_NUMBERS];
	int distinct = 0;
	int restored = 0;

	segid_ff1_configure(ff1, key, 16, 6, nist_tweak, 0);
	for (uint64_t value = 0; value < SIX_DIGIT_NUMBERS; value++)
	{
		uint64_t image;
		uint64_t back;

		if (!segid_ff1_encrypt(ff1, value, &image) || image >= SIX_DIGIT_NUMBERS)
			break;
		distinct += !seen[image];
		seen[image] = true;
		restored += segid_ff1_decrypt(ff1, image, &back) && back == value;
	}
	ok(distinct == SIX_DIGIT_NUMBERS, "every six-digit number is the image of exactly one");
	ok(restored == SIX_DIGIT_NUMBERS, "every six-digit number comes back");
}

/* Does a cipher that was in use with other arguments give NIST's second sample? */
static bool
forgets(SegidFf1 *ff1, const uint8_t *old_key, size_t key_length, int digits, const char *tweak)
{
	/* The first call makes sure that the old arguments really are taken up. */
	return !segid_ff1_configure(ff1, key, 0, 0, nist_tweak, 0) &&
		   segid_ff1_configure(ff1, old_key, key_length, digits, (const uint8_t *) tweak,
							   strlen(tweak)) &&
		   segid_ff1_configure(ff1, key, 16, NIST_DIGITS, nist_tweak, 10) &&
		   maps(ff1, NIST_PLAINTEXT, nist_samples[1].ciphertext);
}

static void
test_changed_arguments(SegidFf1 *ff1)
{
	uint8_t other_key[16];

	memcpy(other_key, key, sizeof(other_key));
	other_key[sizeof(other_key) - 1] ^= 1;
	ok(forgets(ff1, other_key, 16, NIST_DIGITS, "9876543210"),
	   "a change in the key's last byte is noticed");
	ok(forgets(ff1, key, 32, NIST_DIGITS, "9876543210"), "a shorter key is noticed");
	ok(forgets(ff1, key, 16, NIST_DIGITS + 1, "9876543210"), "a change of digits is noticed");
	ok(forgets(ff1, key, 16, NIST_DIGITS, "9876543211"),
	   "a change in the tweak's last byte is noticed");
	ok(forgets(ff1, key, 16, NIST_DIGITS, "98765432100"), "a shorter tweak is noticed");
}

static void
test_refusals(SegidFf1 *ff1)
{
	uint8_t tweak[SEGID_FF1_MAX_TWEAK_BYTES + 1] = {0};
	uint64_t result;

	ok(segid_ff1_configure(ff1, key, 16, 6, tweak, 0) &&
		   !segid_ff1_encrypt(ff1, SIX_DIGIT_NUMBERS, &result) &&
		   !segid_ff1_decrypt(ff1, SIX_DIGIT_NUMBERS, &result),
	   "a value that does not fit is refused");
	ok(!segid_ff1_configure(ff1, key, 17, 6, tweak, 0), "a 17-byte key is refused");
	ok(!segid_ff1_encrypt(ff1, 1, &result), "the old key is not used after a refusal");
	ok(!segid_ff1_configure(ff1, key, 16, SEGID_FF1_MIN_DIGITS - 1, tweak, 0),
	   "too few digits are refused");
	ok(!segid_ff1_configure(ff1, key, 16, SEGID_FF1_MAX_DIGITS + 1, tweak, 0),
	   "too many digits are refused");
	ok(!segid_ff1_configure(ff1, key, 16, 6, tweak, sizeof(tweak)), "too long a tweak is refused");
}

int
main(void)
{
	SegidFf1 *ff1 = segid_ff1_create();

	if (ff1 == NULL)
		return 1;
	test_nist_samples(ff1);
	test_every_width_and_tweak_length(ff1);
	test_bijection(ff1);
	test_changed_arguments(ff1);
	test_refusals(ff1);
	segid_ff1_destroy(ff1);
	return done_testing();
}
