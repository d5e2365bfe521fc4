/*
 * ff1.h
 *		FF1 format-preserving encryption (NIST SP 800-38G) of decimal and base-32 numbers.
 */
#ifndef SEGID_FF1_H
#define SEGID_FF1_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* FF1 is unsafe with under a million values, and 19 digits overflow a bigint. */
#define SEGID_FF1_MIN_DIGITS 6
#define SEGID_FF1_MAX_DIGITS 18
#define SEGID_FF1_MAX_TWEAK_BYTES 256

/* The fewest digits in base 32 that hold any bigint. */
#define SEGID_FF1_BASE32_DIGITS 13

/* A keyed permutation of all the numbers that have a given count of digits. */
typedef struct SegidFf1 SegidFf1;

/* Returns NULL when out of memory. */
extern SegidFf1 *segid_ff1_create(void);

/* Erases the key and all that was derived from it. Accepts NULL. */
extern void segid_ff1_destroy(SegidFf1 *ff1);

extern bool segid_ff1_key_length_is_valid(size_t key_length);

/* The largest number of that many digits, which must be at most SEGID_FF1_MAX_DIGITS. */
extern uint64_t segid_ff1_max_value(int digits);

/*
 * Chooses the permutation. Only the work for what changed is redone, so this
 * may be called for every value. Returns false for an argument out of range or
 * an OpenSSL failure; nothing is then encrypted until a later call succeeds.
 */
extern bool segid_ff1_configure(SegidFf1 *ff1, const uint8_t *key, size_t key_length,
								int digits, const uint8_t *tweak, size_t tweak_length);

/* Both return false when not configured, when the value does not fit, or when OpenSSL fails. */
extern bool segid_ff1_encrypt(SegidFf1 *ff1, uint64_t value, uint64_t *result);
extern bool segid_ff1_decrypt(SegidFf1 *ff1, uint64_t value, uint64_t *result);

/* As segid_ff1_configure, for SEGID_FF1_BASE32_DIGITS digits in base 32. */
extern bool segid_ff1_configure_base32(SegidFf1 *ff1, const uint8_t *key, size_t key_length,
									   const uint8_t *tweak, size_t tweak_length);

/*
 * For a number that 64 bits cannot hold: half[0] is its first digits / 2 digits, and half[1] the
 * rest. Both work in place, and fail as the two above do.
 */
extern bool segid_ff1_encrypt_halves(SegidFf1 *ff1, uint64_t half[2]);
extern bool segid_ff1_decrypt_halves(SegidFf1 *ff1, uint64_t half[2]);

/* Why OpenSSL failed. Call it once after each such failure. */
extern const char *segid_ff1_failure(void);

#endif /* SEGID_FF1_H */
