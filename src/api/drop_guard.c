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
 * extension, but the keys are first copied to a table outside it. They stay there, whatever becomes
 * of the session, until CREATE EXTENSION takes them back as spare keys.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "api/arguments.h"
#include "base/restore.h"
#include "store/prefix.h"
#include "store/statement.h"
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

/* Copies the keys, which are "rows". The statement must see them all, even with an old snapshot. */
static void
set_keys_aside(const List *rows)
{
	static SegidStatement statement = {"SELECT segid.set_keys_aside()"};
	ListCell *cell;

	foreach (cell, rows)
	{
		TransactionId writer = HeapTupleHeaderGetXmin(((HeapTuple) lfirst(cell))->t_data);

		if (!TransactionIdIsCurrentTransactionId(writer) &&
			XidInMVCCSnapshot(writer, GetTransactionSnapshot()))
			ereport(ERROR,
					errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("a prefix was created by a concurrent transaction"),
					errhint("Try the transaction again."));
	}
	(void) segid_statement_run(&statement, NULL, NULL, NULL);
}

static void
refuse_drop(const char *prefix)
{
	ereport(ERROR,
			errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot drop extension segid because it holds the key of prefix \"%s\"", prefix),
			errdetail("Without its key, no public ID that a prefix has given out can be read."),
			errhint("Keep a copy of segid.prefix_keys. Then erase each key with segid_drop and segid_forget."));
}

/* The lock keeps any key from being added afterwards. */
static void
protect_keys(bool may_set_aside)
{
	Relation rel;
	List *rows;

	LockRelationOid(segid_table_oid(SEGID_PREFIX_KEYS), AccessExclusiveLock);
	rel = segid_table_open(SEGID_PREFIX_KEYS);
	rows = segid_table_rows(rel, NULL);
	if (rows != NIL && !may_set_aside)
		refuse_drop(
			segid_prefix_of_key(TextDatumGetCString(segid_table_column(rel, linitial(rows), 1))));
	segid_table_close(rel);
	if (rows != NIL)
		set_keys_aside(rows);
}

/* The event trigger's function. It runs at the start of DROP EXTENSION and of DROP OWNED. */
Datum
segid_guard_drop(PG_FUNCTION_ARGS)
{
	const Node *command = segid_event_argument(fcinfo)->parsetree;
	Oid owner;

	owner = extension_owner();

	/* The server will refuse anyone else, who must not get the lock meanwhile. */
	if (drops_plainly(command, owner) && has_privs_of_role(GetUserId(), owner))
		protect_keys(IsA(command, DropStmt) && segid_session_is_restoring());
	PG_RETURN_VOID();
}
