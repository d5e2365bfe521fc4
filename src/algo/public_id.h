/*
 * public_id.h
 *		The text of a public ID, such as ord_7k3m9q2xw4hb5c.
 */
#ifndef SEGID_PUBLIC_ID_H
#define SEGID_PUBLIC_ID_H

#include "algo/ff1.h"

#define SEGID_MAX_PREFIX_BYTES 32

/* What follows the prefix: an underscore, the digits and the check. */
#define SEGID_PUBLIC_SUFFIX_BYTES (1 + SEGID_FF1_BASE32_DIGITS + 1)

/* A prefix with its key. The caller makes and destroys the cipher. */
typedef struct SegidPublicCodec
{
	SegidFf1 *cipher;
	size_t prefix_length;
	char prefix[SEGID_MAX_PREFIX_BYTES];
} SegidPublicCodec;

typedef enum SegidParseResult
{
	SEGID_PARSE_VALID,
	SEGID_PARSE_INVALID,
	SEGID_PARSE_CIPHER_FAILED
} SegidParseResult;

/* What is wrong with a prefix, in words that can follow its name. Null for a valid one. */
extern const char *segid_public_prefix_fault(const char *prefix);

/* Sets the prefix and the key. Returns false if either is invalid, or if the cipher fails. */
extern bool segid_public_configure(SegidPublicCodec *codec, const char *prefix,
								   const uint8_t *key, size_t key_length);

/*
 * Writes prefix_length + SEGID_PUBLIC_SUFFIX_BYTES bytes, with no terminator. False for a negative
 * ID, or if the cipher fails.
 */
extern bool segid_public_write(const SegidPublicCodec *codec, int64_t id, char *text);

/*
 * Reads the ID back from a text. Letter case does not matter, and after the prefix O is read as 0,
 * and I or L as 1. A space anywhere makes the text invalid.
 */
extern SegidParseResult segid_public_parse(const SegidPublicCodec *codec, const char *text,
										   size_t length, int64_t *id);

#endif /* SEGID_PUBLIC_ID_H */
