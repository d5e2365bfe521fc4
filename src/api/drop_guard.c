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
 *
 * A restore with --clean drops the extension too, and has no way to say CASCADE. It leaves alone
 * the tables that are not in the dump, and should do the same for keys. So it may drop the
 * extension, but its session carries the keys over into the new one, as spare keys.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/restore.h"
#include "store/prefix.h"
#include "store/tables.h"

typedef struct Key
{
	char *name;
	bytea *bytes;
} Key;

PG_FUNCTION_INFO_V1(segid_guard_drop);
PG_FUNCTION_INFO_V1(segid_put_back_keys);

/* The keys that a restore in this session has dropped, and their memory. */
static List *carried_keys = NIL;
static MemoryContext carried_context = NULL;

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

/* Whether a command would drop the extension, and does not say CASCADE. */
static bool
drops_plainly(const Node *command, Oid owner)
{
	ListCell *cell;

	if (IsA(command, DropStmt) && ((const DropStmt *) command)->behavior == DROP_RESTRICT)
		return list_member(((const DropStmt *) command)->objects, makeString("segid"));
	if (IsA(command, DropOwnedStmt) && ((const DropOwnedStmt *) command)->behavior == DROP_RESTRICT)
		foreach (cell, ((const DropOwnedStmt *) command)->roles)
			if (get_rolespec_oid(lfirst(cell), false) == owner)
				return true;
	return false;
}

/* Returns a list of all Keys. No key can be added afterwards. */
static List *
lock_and_read_keys(void)
{
	List *keys = NIL;
	ListCell *cell;
	Relation rel;

	LockRelationOid(segid_table_oid(SEGID_PREFIX_KEYS), AccessExclusiveLock);
	rel = segid_table_open(SEGID_PREFIX_KEYS);
	foreach (cell, segid_table_rows(rel, NULL))
	{
		Key *key = palloc(sizeof(Key));

		key->name = TextDatumGetCString(segid_table_column(rel, lfirst(cell), 1));
		key->bytes = DatumGetByteaPCopy(segid_table_column(rel, lfirst(cell), 2));
		keys = lappend(keys, key);
	}
	segid_table_close(rel);
	return keys;
}

static void
carry_keys(void)
{
	MemoryContext old_context;

	if (carried_context == NULL)
		carried_context =
			AllocSetContextCreate(TopMemoryContext, "segid carried keys", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(carried_context);
	old_context = MemoryContextSwitchTo(carried_context);
	carried_keys = lock_and_read_keys();
	MemoryContextSwitchTo(old_context);
}

static void
refuse_if_keys(void)
{
	List *keys = lock_and_read_keys();

	if (keys != NIL)
		ereport(ERROR,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop extension segid because it holds the key of prefix \"%s\"",
					   segid_prefix_of_key(((Key *) linitial(keys))->name)),
				errdetail("Without its key, no public ID that a prefix has given out can be read."),
				errhint("Keep a copy of segid.prefix_keys. Then erase each key with segid_drop and segid_forget."));
}

/* The event trigger's function. It runs at the start of DROP EXTENSION and of DROP OWNED. */
Datum
segid_guard_drop(PG_FUNCTION_ARGS)
{
	const Node *command;
	Oid owner;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function is only for segid's event trigger"));
	command = ((EventTriggerData *) fcinfo->context)->parsetree;
	owner = extension_owner();

	/* The extension exists, so an earlier drop has failed or its keys have been put back. */
	carried_keys = NIL;

	/* The server will refuse anyone else, who must not get the lock meanwhile. */
	if (!drops_plainly(command, owner) || !has_privs_of_role(GetUserId(), owner))
		PG_RETURN_VOID();
	if (IsA(command, DropStmt) && segid_session_is_restoring())
		carry_keys();
	else
		refuse_if_keys();
	PG_RETURN_VOID();
}

/* Called by the install script. The list stays, since the transaction may yet be rolled back. */
Datum
segid_put_back_keys(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	if (!creating_extension)
		PG_RETURN_VOID();
	foreach (cell, carried_keys)
		segid_prefix_add_spare(((Key *) lfirst(cell))->name, ((Key *) lfirst(cell))->bytes);
	PG_RETURN_VOID();
}
