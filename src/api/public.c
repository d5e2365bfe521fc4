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
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "algo/public_id.h"
#include "api/arguments.h"
#include "api/cipher.h"
#include "api/citus.h"
#include "api/create.h"
#include "api/public.h"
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
	TimestampTz checked_at; /* the start of the last statement that was allowed this key */
} Prefix;

/* What a call site of segid.public_inverses was last given, and its answer. */
typedef struct LastList
{
	const SegidPublicCodec *codec;
	ArrayType *texts;
	ArrayType *ids;
} LastList;

static bool functions_known = false;

PG_FUNCTION_INFO_V1(segid_create_prefix);
PG_FUNCTION_INFO_V1(segid_public);
PG_FUNCTION_INFO_V1(segid_parse);
PG_FUNCTION_INFO_V1(segid_public_inverse);
PG_FUNCTION_INFO_V1(segid_public_inverses);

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
	Prefix *prefix = (Prefix *) cached;

	segid_cached_check_user(cached);
	if (prefix->checked_at != GetCurrentStatementStartTimestamp())
	{
		segid_citus_check_key(cached->name);
		prefix->checked_at = GetCurrentStatementStartTimestamp();
	}
	return &prefix->codec;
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

static void
function_changed(Datum arg, int cache, uint32 hash)
{
	functions_known = false;
}

/* Returns the functions' OIDs. They are remembered, since each look-up by public ID needs them. */
const SegidPublicFunctions *
segid_public_functions(void)
{
	static SegidPublicFunctions functions;
	static bool watching = false;

	if (!watching)
		CacheRegisterSyscacheCallback(PROCOID, function_changed, (Datum) 0);
	watching = true;
	if (!functions_known)
	{
		functions.write = segid_function_find("segid_public");
		functions.parse = segid_function_find("segid_parse");
		functions.inverse = segid_function_find("public_inverse");
		functions.inverses = segid_function_find("public_inverses");
		functions_known = true;
	}
	return &functions;
}

/* The inverses reveal what segid_parse does, so a REVOKE on that function must stop them too. */
static void
check_may_parse(void)
{
	Oid parse = segid_public_functions()->parse;

	if (object_aclcheck(ProcedureRelationId, parse, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, "segid_parse");
}

/* Finds the ID for which segid_public gives exactly this text. Returns false if there is none. */
static bool
invert(const SegidPublicCodec *codec, Datum public_id, int64_t *id)
{
	size_t length = codec->prefix_length + SEGID_PUBLIC_SUFFIX_BYTES;
	char written[SEGID_MAX_PREFIX_BYTES + SEGID_PUBLIC_SUFFIX_BYTES];
	SegidParseResult result;
	const text *given;

	if (toast_raw_datum_size(public_id) != VARHDRSZ + length)
		return false;
	given = DatumGetTextPP(public_id);
	result = segid_public_parse(codec, VARDATA_ANY(given), length, id);
	if (result == SEGID_PARSE_CIPHER_FAILED ||
		(result == SEGID_PARSE_VALID && !segid_public_write(codec, *id, written)))
		segid_report_cipher_failure();
	return result == SEGID_PARSE_VALID && memcmp(written, VARDATA_ANY(given), length) == 0;
}

Datum
segid_public_inverse(PG_FUNCTION_ARGS)
{
	int64_t id = 0;

	check_may_parse();
	if (!invert(codec_argument(fcinfo), PG_GETARG_DATUM(1), &id))
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}

/* Returns the IDs of those texts that have one. */
static ArrayType *
invert_all(const SegidPublicCodec *codec, ArrayType *texts)
{
	Datum *values;
	bool *nulls;
	int count;
	int found = 0;

	deconstruct_array(texts, TEXTOID, -1, false, TYPALIGN_INT, &values, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		int64_t id = 0;

		CHECK_FOR_INTERRUPTS();
		if (!nulls[i] && invert(codec, values[i], &id))
			values[found++] = Int64GetDatum(id);
	}
	return construct_array(values, found, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
}

static ArrayType *
copy_array(MemoryContext context, const ArrayType *array)
{
	return memcpy(MemoryContextAlloc(context, VARSIZE(array)), array, VARSIZE(array));
}

/* A filter calls this for every row with the same list, so the last answer is kept. */
Datum
segid_public_inverses(PG_FUNCTION_ARGS)
{
	const SegidPublicCodec *codec = codec_argument(fcinfo);
	ArrayType *texts = PG_GETARG_ARRAYTYPE_P(1);
	MemoryContext context = fcinfo->flinfo->fn_mcxt;
	LastList *last = fcinfo->flinfo->fn_extra;

	check_may_parse();
	if (last == NULL || last->codec != codec ||
		!datumIsEqual(PointerGetDatum(last->texts), PointerGetDatum(texts), false, -1))
	{
		LastList *next = MemoryContextAlloc(context, sizeof(LastList));

		next->codec = codec;
		next->texts = copy_array(context, texts);
		next->ids = copy_array(context, invert_all(codec, texts));
		fcinfo->flinfo->fn_extra = next;
		if (last != NULL)
		{
			pfree(last->texts);
			pfree(last->ids);
			pfree(last);
		}
		last = next;
	}
	PG_RETURN_ARRAYTYPE_P(copy_array(CurrentMemoryContext, last->ids));
}
