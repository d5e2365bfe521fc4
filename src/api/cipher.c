/*
 * cipher.c
 *		The module segid_crypto.
 */
#include "postgres.h"

#include "api/cipher.h"

PG_MODULE_MAGIC;

const SegidCipherMethods *
segid_cipher_methods_1(void)
{
	static const SegidCipherMethods methods = {
		.create = segid_ff1_create,
		.destroy = segid_ff1_destroy,
		.configure = segid_ff1_configure,
		.encrypt = segid_ff1_encrypt,
		.decrypt = segid_ff1_decrypt,
		.failure = segid_ff1_failure,
		.key_length_is_valid = segid_ff1_key_length_is_valid,
		.max_value = segid_ff1_max_value,
		.prefix_fault = segid_public_prefix_fault,
		.configure_public = segid_public_configure,
		.write_public = segid_public_write,
		.parse_public = segid_public_parse,
	};

	return &methods;
}
