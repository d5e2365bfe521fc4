/*
 * prefix.c
 *		Rows of segid.prefixes and segid.prefix_keys.
 *
 * A prefix turns an ID into a public ID, a string that shows the prefix and hides the number by
 * encrypting it. The secret key is in a table of its own. It stays when the prefix is dropped,
 * since the public IDs that were given out cannot be read without it.
 *
 * A "spare" key is one that was there before a restore with --clean. It is stored under its prefix
 * with SEGID_SPARE in front. If the dump brings a key for that prefix, the spare one is discarded.
 * Otherwise it is like a dropped prefix's key, and a new prefix of that name gets it back.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "base/compat.h"
#include "store/object.h"
#include "store/prefix.h"
#include "store/statement.h"

/* The number of the key's column in segid.prefix_keys. */
#define KEYS_KEY 2

/* Reads a prefix's owner. Returns false if there is no such prefix. */
bool
segid_prefix_read_owner(const char *prefix, SegidRole *owner)
{
	SegidObject object;

	if (!segid_object_find(prefix, &object) || object.kind != SEGID_PREFIX)
		return false;
	*owner = object.owner;
	return true;
}

/* Returns a prefix's key, or null if there is none. A dropped prefix still has its key. */
bytea *
segid_prefix_read_key(const char *prefix)
{
	Relation rel = segid_table_open(SEGID_PREFIX_KEYS);
	HeapTuple row = segid_table_fetch(rel, prefix);
	bytea *key = row != NULL ? DatumGetByteaPP(segid_table_column(rel, row, KEYS_KEY)) : NULL;

	segid_table_close(rel);
	return key;
}

/*
 * Raises an error if the prefix already has a key other than this one. The statement is kept out of
 * the log, since it may spell the key out, as in a dump that was made with --inserts.
 */
void
segid_prefix_check_key(const char *prefix, const bytea *key)
{
	const bytea *stored = segid_prefix_read_key(prefix);

	if (stored != NULL &&
		!DatumGetBool(DirectFunctionCall2(byteaeq, PointerGetDatum(stored), PointerGetDatum(key))))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("prefix \"%s\" has another key", prefix),
				errdetail("A new key would change every public ID that it has given out."),
				errhint("If it has given out none, erase its key with segid_drop and segid_forget."),
				errhidestmt(true));
}

/* Returns the prefix that a row of segid.prefix_keys is for, whether or not its key is spare. */
const char *
segid_prefix_of_key(const char *stored_name)
{
	return stored_name + strspn(stored_name, SEGID_SPARE);
}

static char *
spare_name(const char *stored_name)
{
	return psprintf(SEGID_SPARE "%s", segid_prefix_of_key(stored_name));
}

/* Deletes a prefix's spare key, if it has one. */
void
segid_prefix_discard_spare(const char *stored_name)
{
	static SegidStatement statement = {"DELETE FROM segid.prefix_keys WHERE prefix = $1",
									   {TEXTOID}};
	const char *name = spare_name(stored_name);
	NullableDatum argument = segid_text_or_null(name);

	if (segid_prefix_read_key(name) != NULL)
		(void) segid_statement_run(&statement, &argument, NULL, NULL);
}

/*
 * Inserts a prefix, and its key unless one is stored already. Returns false if the prefix exists.
 * If "key" is null, a random one is made inside the statement rather than passed to it, since
 * auto_explain can log a statement's parameters.
 */
bool
segid_prefix_insert(const char *prefix, const char *owner, const bytea *key)
{
	static SegidStatement definition = {
		"INSERT INTO segid.prefixes VALUES ($1, $2) ON CONFLICT DO NOTHING",
		{TEXTOID, TEXTOID},
	};
	static SegidStatement secret = {
		"INSERT INTO segid.prefix_keys VALUES ($1, coalesce("
		"(SELECT key FROM segid.prefix_keys WHERE prefix = '" SEGID_SPARE "' || $1), $2, sha256("
		"uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()) ||"
		" uuid_send(gen_random_uuid())))) ON CONFLICT DO NOTHING",
		{TEXTOID, BYTEAOID},
	};
	NullableDatum arguments[] = {segid_text_or_null(prefix), segid_text_or_null(owner)};

	if (segid_statement_run(&definition, arguments, NULL, NULL) == 0)
		return false;
	arguments[1] = segid_datum_if(key != NULL, PointerGetDatum(key));
	(void) segid_statement_run(&secret, arguments, NULL, NULL);
	segid_prefix_discard_spare(prefix);
	return true;
}
