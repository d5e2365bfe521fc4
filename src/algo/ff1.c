/*
 * ff1.c
 *		FF1 format-preserving encryption (NIST SP 800-38G) of decimal and base-32 numbers.
 *
 * FF1 is a ten-round Feistel network over the two halves of the digits. Its
 * round function is the AES CBC-MAC of
 *
 *		header block, tweak, zero padding, round number, one half
 *
 * A half fits in five bytes, so only the last block differs between rounds and
 * values. The MAC of the rest is computed once, and a round costs one AES block.
 *
 * A round takes "d" bytes of that block, modulo the size of a half. For decimal
 * numbers d is 8. In base 32 it is up to 12, but the modulus is a power of two,
 * so only the last eight count. Either way, 64-bit arithmetic is enough.
 */
#include "algo/ff1.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <string.h>

#define DECIMAL 10
#define BASE32 32
#define ROUNDS 10
#define BLOCK_BYTES 16
#define ROUND_OUTPUT_BYTES 8
#define AES_128_KEY_BYTES 16
#define AES_192_KEY_BYTES 24
#define AES_256_KEY_BYTES 32

struct SegidFf1
{
	EVP_CIPHER_CTX *aes;

	/* The arguments last given. No field below is valid unless "configured" is true. */
	bool configured;
	int radix;
	int digits;
	size_t key_length;
	size_t tweak_length;
	uint8_t key[AES_256_KEY_BYTES];
	uint8_t tweak[SEGID_FF1_MAX_TWEAK_BYTES];

	/* radix^u and radix^v: the sizes of the left and the right half. */
	uint64_t modulus[2];
	/* The standard's "b": bytes that hold a half. */
	size_t half_bytes;
	/* Where the last eight of the standard's "d" bytes begin. */
	size_t output_start;
	/* The input of the MAC's last encryption, before a round XORs in its number and its half. */
	uint8_t mac[BLOCK_BYTES];
};

static uint64_t
power_of(int radix, int exponent)
{
	uint64_t power = 1;

	while (exponent-- > 0)
		power *= (uint64_t) radix;
	return power;
}

/* XORs a big-endian number into "length" bytes. */
static void
xor_number(uint8_t *bytes, size_t length, uint64_t number)
{
	for (; length > 0; number >>= 8)
		bytes[--length] ^= (uint8_t) number;
}

/* Encrypts one block in place with AES. */
static bool
encrypt_block(SegidFf1 *ff1, uint8_t *block)
{
	int written = 0;

	return EVP_EncryptUpdate(ff1->aes, block, &written, block, BLOCK_BYTES) == 1 &&
		   written == BLOCK_BYTES;
}

/* The AES of that key length, or NULL if there is none. */
static const EVP_CIPHER *
cipher_for(size_t key_length)
{
	switch (key_length)
	{
		case AES_128_KEY_BYTES:
			return EVP_aes_128_ecb();
		case AES_192_KEY_BYTES:
			return EVP_aes_192_ecb();
		case AES_256_KEY_BYTES:
			return EVP_aes_256_ecb();
		default:
			return NULL;
	}
}

static bool
set_key(SegidFf1 *ff1, const uint8_t *key, size_t key_length)
{
	memcpy(ff1->key, key, key_length);
	ff1->key_length = key_length;
	return EVP_EncryptInit_ex(ff1->aes, cipher_for(key_length), NULL, key, NULL) == 1;
}

/*
 * Works out the sizes of the halves, and runs the MAC over the part of its input that is the same
 * in every round: the header block and the tweak.
 */
static bool
set_digits_and_tweak(SegidFf1 *ff1, int radix, int digits, const uint8_t *tweak,
					 size_t tweak_length)
{
	int left_digits = digits / 2;
	uint8_t header[BLOCK_BYTES] = {1, 2, 1, 0, 0, (uint8_t) radix, ROUNDS, (uint8_t) left_digits};

	ff1->radix = radix;
	ff1->digits = digits;
	ff1->tweak_length = tweak_length;
	memcpy(ff1->tweak, tweak, tweak_length);
	ff1->modulus[0] = power_of(radix, left_digits);
	ff1->modulus[1] = power_of(radix, digits - left_digits);
	ff1->half_bytes = 0;
	for (uint64_t largest = ff1->modulus[1] - 1; largest > 0; largest >>= 8)
		ff1->half_bytes++;
	ff1->output_start = 4 * ((ff1->half_bytes + 3) / 4) + 4 - ROUND_OUTPUT_BYTES;

	xor_number(header + 8, 4, (uint64_t) digits);
	xor_number(header + 12, 4, tweak_length);
	memcpy(ff1->mac, header, BLOCK_BYTES);

	/* Zeros follow the tweak: as few as make the round number and the half end a block. */
	for (size_t start = 0; start < tweak_length + 1 + ff1->half_bytes; start += BLOCK_BYTES)
	{
		if (!encrypt_block(ff1, ff1->mac))
			return false;
		for (size_t i = 0; i < BLOCK_BYTES && start + i < tweak_length; i++)
			ff1->mac[i] ^= tweak[start + i];
	}
	return true;
}

/*
 * Returns number % modulus. Base 32 uses a mask, since a division would take much of a round's
 * time.
 */
static uint64_t
reduce(const SegidFf1 *ff1, uint64_t number, uint64_t modulus)
{
	return ff1->radix == BASE32 ? number & (modulus - 1) : number % modulus;
}

/* Computes the round function: what this round adds to one half, given the other half. */
static bool
round_offset(SegidFf1 *ff1, int round, uint64_t half, uint64_t *offset)
{
	uint8_t block[BLOCK_BYTES];
	uint8_t *tail = block + BLOCK_BYTES - ff1->half_bytes;
	uint64_t output = 0;

	memcpy(block, ff1->mac, BLOCK_BYTES);
	tail[-1] ^= (uint8_t) round;
	xor_number(tail, ff1->half_bytes, half);
	if (!encrypt_block(ff1, block))
		return false;
	for (int i = 0; i < ROUND_OUTPUT_BYTES; i++)
		output = output << 8 | block[ff1->output_start + (size_t) i];
	*offset = reduce(ff1, output, ff1->modulus[round % 2]);
	return true;
}

/*
 * The standard swaps the halves after each round. Here they stay in place and
 * the rounds alternate between them, so decryption is the same walk backwards.
 */
static bool
run_rounds(SegidFf1 *ff1, bool forward, uint64_t half[2])
{
	if (!ff1->configured || half[0] >= ff1->modulus[0] || half[1] >= ff1->modulus[1])
		return false;

	for (int i = 0; i < ROUNDS; i++)
	{
		int round = forward ? i : ROUNDS - 1 - i;
		int side = round % 2;
		uint64_t modulus = ff1->modulus[side];
		uint64_t offset;

		if (!round_offset(ff1, round, half[1 - side], &offset))
			return false;
		half[side] = reduce(ff1, half[side] + (forward ? offset : modulus - offset), modulus);
	}
	return true;
}

/* Splits a decimal number into its halves, encrypts or decrypts them, and joins them again. */
static bool
permute_decimal(SegidFf1 *ff1, bool forward, uint64_t value, uint64_t *result)
{
	uint64_t half[2];

	if (!ff1->configured || ff1->radix != DECIMAL)
		return false;
	half[0] = value / ff1->modulus[1];
	half[1] = value % ff1->modulus[1];
	if (!run_rounds(ff1, forward, half))
		return false;
	*result = half[0] * ff1->modulus[1] + half[1];
	return true;
}

SegidFf1 *
segid_ff1_create(void)
{
	SegidFf1 *ff1 = OPENSSL_zalloc(sizeof(SegidFf1));

	if (ff1 == NULL)
		return NULL;
	ff1->aes = EVP_CIPHER_CTX_new();
	if (ff1->aes == NULL)
	{
		OPENSSL_free(ff1);
		return NULL;
	}
	return ff1;
}

void
segid_ff1_destroy(SegidFf1 *ff1)
{
	if (ff1 == NULL)
		return;
	/* OpenSSL erases the key schedule as it frees it. */
	EVP_CIPHER_CTX_free(ff1->aes);
	OPENSSL_clear_free(ff1, sizeof(SegidFf1));
}

bool
segid_ff1_key_length_is_valid(size_t key_length)
{
	return cipher_for(key_length) != NULL;
}

uint64_t
segid_ff1_max_value(int digits)
{
	return power_of(DECIMAL, digits) - 1;
}

/*
 * Takes up new arguments. The key schedule and the MAC are computed again only if theirs changed.
 */
static bool
configure(SegidFf1 *ff1, const uint8_t *key, size_t key_length,
		  int radix, int digits, const uint8_t *tweak, size_t tweak_length)
{
	bool same_key = ff1->configured && key_length == ff1->key_length &&
					CRYPTO_memcmp(key, ff1->key, key_length) == 0;

	if (same_key && radix == ff1->radix && digits == ff1->digits &&
		tweak_length == ff1->tweak_length && memcmp(tweak, ff1->tweak, tweak_length) == 0)
		return true;

	ff1->configured = segid_ff1_key_length_is_valid(key_length) &&
					  digits >= SEGID_FF1_MIN_DIGITS && digits <= SEGID_FF1_MAX_DIGITS &&
					  tweak_length <= SEGID_FF1_MAX_TWEAK_BYTES &&
					  (same_key || set_key(ff1, key, key_length)) &&
					  set_digits_and_tweak(ff1, radix, digits, tweak, tweak_length);
	return ff1->configured;
}

bool
segid_ff1_configure(SegidFf1 *ff1, const uint8_t *key, size_t key_length,
					int digits, const uint8_t *tweak, size_t tweak_length)
{
	return configure(ff1, key, key_length, DECIMAL, digits, tweak, tweak_length);
}

bool
segid_ff1_encrypt(SegidFf1 *ff1, uint64_t value, uint64_t *result)
{
	return permute_decimal(ff1, true, value, result);
}

bool
segid_ff1_decrypt(SegidFf1 *ff1, uint64_t value, uint64_t *result)
{
	return permute_decimal(ff1, false, value, result);
}

bool
segid_ff1_configure_base32(SegidFf1 *ff1, const uint8_t *key, size_t key_length,
						   const uint8_t *tweak, size_t tweak_length)
{
	return configure(ff1, key, key_length, BASE32, SEGID_FF1_BASE32_DIGITS, tweak, tweak_length);
}

bool
segid_ff1_encrypt_halves(SegidFf1 *ff1, uint64_t half[2])
{
	return run_rounds(ff1, true, half);
}

bool
segid_ff1_decrypt_halves(SegidFf1 *ff1, uint64_t half[2])
{
	return run_rounds(ff1, false, half);
}

const char *
segid_ff1_failure(void)
{
	const char *reason = ERR_reason_error_string(ERR_get_error());

	/* The connection's TLS code reads the same queue. */
	ERR_clear_error();
	return reason != NULL ? reason : "no reason given";
}
