/*
 * scramble.c
 *		segid_scramble and segid_unscramble: IDs that do not reveal their order.
 *
 * They encrypt and decrypt a number with FF1, a cipher that turns a number of so many decimal
 * digits into another. The "tweak" is FF1's second input, which gives a different mapping under the
 * same key.
 *
 * No message may quote the key, nor the tweak, which may be a key passed in the wrong place.
 */
#include "postgres.h"

#include "api/cipher.h"
#include "base/compat.h"

/* Lives in fn_extra, so that a query expands its key once and not for each row. */
typedef struct CallSite
{
	SegidFf1 *ff1;
	MemoryContextCallback cleanup;
} CallSite;

PG_FUNCTION_INFO_V1(segid_scramble);
PG_FUNCTION_INFO_V1(segid_unscramble);

static void
release_call_site(void *arg)
{
	segid_ff1_destroy(((CallSite *) arg)->ff1);
}

/*
 * Returns this call site's cipher, and makes it on first use. OpenSSL allocates it outside any
 * memory context, so a reset callback erases and frees it, after an error too.
 */
static SegidFf1 *
call_site_cipher(FmgrInfo *flinfo)
{
	CallSite *site = flinfo->fn_extra;

	if (site == NULL)
	{
		site = MemoryContextAlloc(flinfo->fn_mcxt, sizeof(CallSite));
		site->ff1 = segid_cipher_create();
		site->cleanup.func = release_call_site;
		site->cleanup.arg = site;
		MemoryContextRegisterResetCallback(flinfo->fn_mcxt, &site->cleanup);
		flinfo->fn_extra = site;
	}
	return site->ff1;
}

static void
check_parameters(size_t key_length, int digits, size_t tweak_length)
{
	segid_check_key_length(key_length);
	if (digits < SEGID_FF1_MIN_DIGITS || digits > SEGID_FF1_MAX_DIGITS)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("digits must be between %d and %d, not %d",
					   SEGID_FF1_MIN_DIGITS, SEGID_FF1_MAX_DIGITS, digits),
				errhint("Choose enough digits for the largest ID that there will ever be."));
	if (tweak_length > SEGID_FF1_MAX_TWEAK_BYTES)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("tweak must be at most %d bytes long, not %zu",
					   SEGID_FF1_MAX_TWEAK_BYTES, tweak_length),
				errhint("Shorten it with sha256()."));
}

static void
check_id_fits(int64 id, int digits, bool scrambling)
{
	int64 max_id = (int64) segid_ff1_max_value(digits);
	const char *hint = "Pass a result of segid_scramble, with the same digits.";

	if (scrambling)
		hint = id < 0 ? "Negative IDs cannot be scrambled."
					  : "More digits hold larger IDs, but change every scrambled value.";
	if (id < 0 || id > max_id)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("ID %lld does not fit in %d digits", (long long) id, digits),
				errdetail("The allowed range is 0 to %lld.", (long long) max_id),
				errhint("%s", hint));
}

/* Encrypts or decrypts. The arguments are the number, the key, the digits and the tweak. */
static int64
permute(FunctionCallInfo fcinfo, bool scrambling)
{
	int64 id = PG_GETARG_INT64(0);
	bytea *key = PG_GETARG_BYTEA_PP(1);
	int digits = PG_GETARG_INT32(2);
	bytea *tweak = PG_GETARG_BYTEA_PP(3);
	size_t key_length = VARSIZE_ANY_EXHDR(key);
	size_t tweak_length = VARSIZE_ANY_EXHDR(tweak);
	SegidFf1 *ff1;
	uint64_t result = 0;

	check_parameters(key_length, digits, tweak_length);
	check_id_fits(id, digits, scrambling);

	/* Any argument may differ from the last row's, so all are passed each time. */
	ff1 = call_site_cipher(fcinfo->flinfo);
	if (!segid_ff1_configure(ff1, (const uint8_t *) VARDATA_ANY(key), key_length,
							 digits, (const uint8_t *) VARDATA_ANY(tweak), tweak_length) ||
		!(scrambling ? segid_ff1_encrypt : segid_ff1_decrypt)(ff1, (uint64_t) id, &result))
		segid_report_cipher_failure();
	return (int64) result;
}

Datum
segid_scramble(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(permute(fcinfo, true));
}

Datum
segid_unscramble(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(permute(fcinfo, false));
}
