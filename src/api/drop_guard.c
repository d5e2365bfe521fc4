/*
 * drop_guard.c
 *		Keeping prefixes' keys from being dropped with the extension.
 *
 * A key cannot be made again, and without it no public ID that was given out can be read. So while
 * there is one, DROP EXTENSION and DROP OWNED need CASCADE, as if the key depended on it.
 *
 * An event trigger does this. It belongs to the extension and reads the keys themselves, so it is
 * right however they arrived or went. A real dependent object would have to be made and dropped
 * along with the rows, and would be in every dump, where only a superuser could restore it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "store/tables.h"

PG_FUNCTION_INFO_V1(segid_guard_drop);

static Oid
extension_owner(void)
{
	Oid owner = InvalidOid;
	bool isnull;

	/* This must work even if segid's tables are damaged, so it is not a SegidStatement. */
	SPI_connect();
	if (SPI_execute("SELECT extowner FROM pg_catalog.pg_extension"
					" WHERE extname OPERATOR(pg_catalog.=) 'segid'",
					false, 1) == SPI_OK_SELECT &&
		SPI_processed > 0)
		owner = DatumGetObjectId(
			SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull));
	SPI_finish();
	return owner;
}

/*
 * Whether this session has the settings with which every dump starts. A restore with --clean is
 * meant to replace all that is in the dump, keys included, and has no way to say CASCADE.
 */
static bool
is_restoring(void)
{
	return namespace_search_path[0] == '\0' && !check_function_bodies && !row_security;
}

/* Whether a command would drop the extension, and does not say CASCADE. */
static bool
drops_plainly(const Node *command, Oid owner)
{
	ListCell *cell;

	if (IsA(command, DropStmt) && ((const DropStmt *) command)->behavior == DROP_RESTRICT)
		return list_member(((const DropStmt *) command)->objects, makeString("segid")) &&
			   !is_restoring();
	if (IsA(command, DropOwnedStmt) && ((const DropOwnedStmt *) command)->behavior == DROP_RESTRICT)
		foreach (cell, ((const DropOwnedStmt *) command)->roles)
			if (get_rolespec_oid(lfirst(cell), false) == owner)
				return true;
	return false;
}

/* Returns the name of a prefix that has a key, or NULL. No key can be added afterwards. */
static char *
lock_and_find_key(void)
{
	char *prefix = NULL;
	Relation rel;
	List *rows;

	LockRelationOid(segid_table_oid(SEGID_PREFIX_KEYS), AccessExclusiveLock);
	rel = segid_table_open(SEGID_PREFIX_KEYS);
	rows = segid_table_rows(rel, NULL);
	if (rows != NIL)
		prefix = TextDatumGetCString(segid_table_column(rel, linitial(rows), 1));
	segid_table_close(rel);
	return prefix;
}

/* The event trigger's function. It runs at the start of DROP EXTENSION and of DROP OWNED. */
Datum
segid_guard_drop(PG_FUNCTION_ARGS)
{
	const char *prefix;
	Oid owner;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function is only for segid's event trigger"));
	owner = extension_owner();

	/* The server will refuse anyone else, who must not get the lock meanwhile. */
	if (!drops_plainly(((EventTriggerData *) fcinfo->context)->parsetree, owner) ||
		!has_privs_of_role(GetUserId(), owner))
		PG_RETURN_VOID();
	prefix = lock_and_find_key();
	if (prefix != NULL)
		ereport(ERROR,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop extension segid because it holds the key of prefix \"%s\"",
					   prefix),
				errdetail("Without its key, no public ID that a prefix has given out can be read."),
				errhint("Keep a copy of segid.prefix_keys. Then erase each key with segid_drop and segid_forget."));
	PG_RETURN_VOID();
}
