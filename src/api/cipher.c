/*
 * cipher.c
 *		The errors that scrambled numbers and public IDs share.
 *
 * algo/ff1.c does the encryption. It knows nothing of the server, so it only returns its failures.
 */
#include "postgres.h"

#include "api/cipher.h"

/* The cipher is in OpenSSL's memory, so the caller must free it with segid_ff1_destroy. */
SegidFf1 *
segid_cipher_create(void)
{
	SegidFf1 *ff1 = segid_ff1_create();

	if (ff1 == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	return ff1;
}

void
segid_check_key_length(size_t length)
{
	if (!segid_ff1_key_length_is_valid(length))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("key must be 16, 24 or 32 bytes long, not %zu", length),
				errhint("Use random bytes, not a password."));
}

void
segid_report_cipher_failure(void)
{
	ereport(ERROR,
			errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
			errmsg("could not encrypt with AES: %s", segid_ff1_failure()),
			errhint("Check that the server's OpenSSL configuration provides AES-ECB."));
}
