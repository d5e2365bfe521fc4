/*
 * public.c
 *		Public IDs: segid_create_prefix, segid_public and segid_parse.
 *
 * A public ID is a prefix such as "ord", followed by an ID that is encrypted with that prefix's
 * key. It can be shown to outsiders without revealing how many IDs there are. algo/public_id.c does
 * the encoding; a "codec" is its state for one prefix and key.
 *
 * No message may quote a key, since messages reach clients and the log.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "algo/public_id.h"
#include "api/arguments.h"
#include "api/cipher.h"
#include "api/create.h"
#include "backend/object_cache.h"
#include "base/compat.h"
#include "store/prefix.h"

/*
 * segid_parse returns null for a longer text without detoasting it. The limit is far above the
 * length of a public ID, to leave room for white space around one that was pasted.
 */
#define MAX_TEXT_BYTES 1024

/* A prefix in this backend's cache. "cached" comes first, so that the cache can cast to it. */
typedef struct Prefix
{
	SegidCachedObject cached;
	SegidPublicCodec codec;
} Prefix;

PG_FUNCTION_INFO_V1(segid_create_prefix);
PG_FUNCTION_INFO_V1(segid_public);
PG_FUNCTION_INFO_V1(segid_parse);

static char *
prefix_argument(FunctionCallInfo fcinfo)
{
	return segid_text_argument(fcinfo, 0, "prefix", 1, SEGID_MAX_PREFIX_BYTES);
}

Datum
segid_create_prefix(PG_FUNCTION_ARGS)
{
	char *prefix = prefix_argument(fcinfo);
	bytea *key = PG_ARGISNULL(1) ? NULL : PG_GETARG_BYTEA_PP(1);
	const char *fault = segid_public_prefix_fault(prefix);
	SegidRole owner;

	segid_check_may_create("segid_create_prefix()");
	if (fault != NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("prefix \"%s\" %s", prefix, fault),
				errhint("Use a short word such as 'ord'."));
	if (key != NULL)
		segid_check_key_length(VARSIZE_ANY_EXHDR(key));

	if (segid_prefix_read_owner(prefix, &owner) ||
		!segid_prefix_insert(prefix, GetUserNameFromId(GetUserId(), false), key))
		segid_report_existing(prefix, SEGID_PREFIX, segid_flag_argument(fcinfo, 2));
	else
		segid_announce_new(prefix, SEGID_PREFIX);

	/* An existing or dropped prefix keeps its key. Do not silently ignore a different one. */
	if (key != NULL)
		segid_prefix_check_key(prefix, key);
	PG_RETURN_VOID();
}

/* The cache's callback, which reads a prefix's owner and key. Returns false if there is none. */
static bool
load_prefix(SegidCachedObject *cached)
{
	SegidPublicCodec *codec = &((Prefix *) cached)->codec;
	const bytea *key;

	if (!segid_prefix_read_owner(cached->name, &cached->owner))
		return false;
	key = segid_prefix_read_key(cached->name);
	if (key == NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("prefix \"%s\" has no key", cached->name),
				errhint("Restore or replicate segid.prefix_keys too."));
	if (codec->cipher == NULL)
		codec->cipher = segid_cipher_create();
	if (!segid_public_configure(codec, cached->name, (const uint8_t *) VARDATA_ANY(key),
								VARSIZE_ANY_EXHDR(key)))
		segid_report_cipher_failure();
	return true;
}

/* Returns the codec of the prefix in the first argument, if the caller may use that prefix. */
static const SegidPublicCodec *
codec_argument(FunctionCallInfo fcinfo)
{
	static SegidObjectCache prefixes = {SEGID_PREFIX, sizeof(Prefix), load_prefix};
	SegidCachedObject *cached = segid_cached_get(&prefixes, prefix_argument(fcinfo));

	segid_cached_check_user(cached);
	return &((Prefix *) cached)->codec;
}

Datum
segid_public(PG_FUNCTION_ARGS)
{
	const SegidPublicCodec *codec = codec_argument(fcinfo);
	char output[SEGID_MAX_PREFIX_BYTES + SEGID_PUBLIC_SUFFIX_BYTES];

	segid_check_range("id", PG_GETARG_INT64(1), 0, PG_INT64_MAX);
	if (!segid_public_write(codec, PG_GETARG_INT64(1), output))
		segid_report_cipher_failure();
	PG_RETURN_TEXT_P(
		cstring_to_text_with_len(output, (int) codec->prefix_length + SEGID_PUBLIC_SUFFIX_BYTES));
}

/* Returns the ID inside a public ID, or null if the text is not a valid one for this prefix. */
Datum
segid_parse(PG_FUNCTION_ARGS)
{
	const SegidPublicCodec *codec = codec_argument(fcinfo);
	SegidParseResult result;
	const text *given;
	const char *bytes;
	size_t length;
	int64_t id = 0;

	if (toast_raw_datum_size(PG_GETARG_DATUM(1)) > VARHDRSZ + MAX_TEXT_BYTES)
		PG_RETURN_NULL();
	given = PG_GETARG_TEXT_PP(1);
	bytes = VARDATA_ANY(given);
	length = VARSIZE_ANY_EXHDR(given);
	if (length != codec->prefix_length + SEGID_PUBLIC_SUFFIX_BYTES)
		segid_trim(&bytes, &length);

	result = segid_public_parse(codec, bytes, length, &id);
	if (result == SEGID_PARSE_CIPHER_FAILED)
		segid_report_cipher_failure();
	if (result != SEGID_PARSE_VALID)
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}
