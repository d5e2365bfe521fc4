/*
 * cipher.h
 *		Encryption, for scrambled numbers and public IDs.
 *
 * It is a module of its own, segid_crypto, so that a connection that only draws does not load OpenSSL.
 */
#ifndef SEGID_CIPHER_H
#define SEGID_CIPHER_H

#include "fmgr.h"

#include "algo/public_id.h"

/* The functions of algo/ff1.h and algo/public_id.h that need OpenSSL. */
typedef struct SegidCipherMethods
{
	SegidFf1 *(*create)(void);
	void (*destroy)(SegidFf1 *ff1);
	bool (*configure)(SegidFf1 *ff1, const uint8_t *key, size_t key_length, int digits, const uint8_t *tweak, size_t tweak_length);
	bool (*encrypt)(SegidFf1 *ff1, uint64_t value, uint64_t *result);
	bool (*decrypt)(SegidFf1 *ff1, uint64_t value, uint64_t *result);
	const char *(*failure)(void);
	bool (*key_length_is_valid)(size_t key_length);
	uint64_t (*max_value)(int digits);

	const char *(*prefix_fault)(const char *prefix);
	bool (*configure_public)(SegidPublicCodec *codec, const char *prefix, const uint8_t *key, size_t key_length);
	bool (*write_public)(const SegidPublicCodec *codec, int64_t id, char *text);
	SegidParseResult (*parse_public)(const SegidPublicCodec *codec, const char *text, size_t length, int64_t *id);
} SegidCipherMethods;

/* A running server may load the module of a later release, so a change to the methods takes a new number. */
extern PGDLLEXPORT const SegidCipherMethods *segid_cipher_methods_1(void);

static inline const SegidCipherMethods *
segid_ciphers(void)
{
	static const SegidCipherMethods *methods = NULL;

	if (unlikely(methods == NULL))
		methods = ((const SegidCipherMethods *(*) (void) )(pg_funcptr_t) load_external_function("$libdir/segid_crypto", "segid_cipher_methods_1", true, NULL))();
	return methods;
}

static inline SegidFf1 *
segid_cipher_create(void)
{
	SegidFf1 *ff1 = segid_ciphers()->create();

	if (ff1 == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	return ff1;
}

static inline void
segid_check_key_length(size_t length)
{
	if (!segid_ciphers()->key_length_is_valid(length))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("key must be 16, 24 or 32 bytes long, not %zu", length),
				errhint("Use random bytes, not a password."));
}

static inline void
segid_report_cipher_failure(void)
{
	ereport(ERROR,
			errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
			errmsg("could not encrypt with AES: %s", segid_ciphers()->failure()),
			errhint("Check that the server's OpenSSL configuration provides AES-ECB."));
}

#endif /* SEGID_CIPHER_H */
