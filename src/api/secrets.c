/*
 * secrets.c
 *		The guards on the two tables of secrets: counters' counts and prefixes' keys.
 *
 * segid.counter_numbers shows how much business each scope does, and segid.prefix_keys decodes
 * public IDs, so PUBLIC must not read their rows. But pg_dump reads both tables, and fails if it
 * may not. So that installing segid does not break anyone's dumps, each is readable by PUBLIC while
 * it is unused. The first counter or prefix revokes that right.
 *
 * The REVOKE is run by a CHECK constraint, which is surprising. It has to happen however the first
 * row arrives, and nothing else runs in every case:
 *
 * - segid's own functions are not called by a restore or by logical replication.
 * - A trigger, even one that is ENABLE ALWAYS, is switched off by pg_restore --disable-triggers.
 * - A column default is not evaluated, because COPY and replication supply every column.
 * - The dump's own REVOKE is missing with --data-only or --no-privileges, and a subscriber never
 *   receives one.
 * - Row-level security in place of the REVOKE would make pg_dump fail even on an empty table.
 *
 * Each table of secrets has the constraint, because a parallel restore may load it first. The table
 * of definitions that goes with it has the constraint too, so that in normal use the exclusive lock
 * is taken when a counter or prefix is created, before any transaction is writing secrets.
 *
 * The trigger in this file protects the keys against writes that are not segid's own. Those come
 * from restores, from logical replication, and from people. counter_guard.c protects the counts.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_init_privs.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "api/cipher.h"
#include "api/key_hiding.h"
#include "api/triggers.h"
#include "store/prefix.h"
#include "store/replication.h"
#include "store/statement.h"

PG_FUNCTION_INFO_V1(segid_keep_secret);
PG_FUNCTION_INFO_V1(segid_guard_key);

static bool
is_readable_by_public(Oid table)
{
	return pg_class_aclcheck(table, ACL_ID_PUBLIC, ACL_SELECT) == ACLCHECK_OK;
}

/*
 * Waits for the dumps that are running, which would fail when they came to the closed table.
 *
 * pg_dump does not lock an extension's tables in advance. But it reads pg_init_privs, as hardly
 * anything else does, and keeps that lock to its end. It does so only once it has locked the users'
 * tables, so a dump that waits for the caller is not waited for. Waiting for every older snapshot
 * would deadlock with such a dump, and with any other query that waits for the caller's locks.
 */
static void
wait_for_dumps(void)
{
	LOCKTAG catalog;
	int count;

	SET_LOCKTAG_RELATION(catalog, MyDatabaseId, InitPrivsRelationId);
	(void) GetLockConflicts(&catalog, AccessExclusiveLock, &count);
	if (count == 0)
		return;
	ereport(NOTICE,
			errmsg("waiting for the dump of this database to finish"),
			errdetail("The first counter or prefix closes a table that the dump may still have to read."));
	WaitForLockers(catalog, AccessExclusiveLock, false);
}

/*
 * The function of the CHECK constraints. It revokes SELECT from PUBLIC on a table of secrets if
 * that has not been done yet, and always returns true. Anyone can call it directly, so it requires
 * the right to insert into that table.
 *
 * Without the exclusive lock, a reader that already has the table open could see the new row before
 * it learns of the REVOKE. The right is tested again under the lock, because another transaction
 * may have revoked it during the wait.
 */
Datum
segid_keep_secret(PG_FUNCTION_ARGS)
{
	static SegidStatement counts = {"REVOKE SELECT ON segid.counter_numbers FROM PUBLIC"};
	static SegidStatement keys = {"REVOKE SELECT ON segid.prefix_keys FROM PUBLIC"};
	Oid table = PG_GETARG_OID(0);
	bool of_keys = table == segid_table_oid(SEGID_PREFIX_KEYS);
	bool has_secrets = of_keys || table == segid_table_oid(SEGID_COUNTER_NUMBERS);

	/* The trigger does this too, but a restore may have disabled it. */
	if (of_keys)
		segid_hide_copied_lines();
	if (has_secrets && is_readable_by_public(table))
	{
		if (pg_class_aclcheck(table, GetUserId(), ACL_INSERT) != ACLCHECK_OK)
			aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));
		wait_for_dumps();
		LockRelationOid(table, AccessExclusiveLock);
		if (is_readable_by_public(table))
			(void) segid_statement_run(of_keys ? &keys : &counts, NULL, NULL, NULL);
	}
	PG_RETURN_BOOL(true);
}

static void
refuse_write(const TriggerData *trigger, const char *verb, const char *detail)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot %s segid.%s", verb, RelationGetRelationName(trigger->tg_relation)),
			errdetail("%s", detail),
			errhint("In a test, use segid_drop and segid_forget."));
}

/* Refuses a DELETE or TRUNCATE, unless it is replicated: an error would stop the subscription. */
static void
refuse_removal(const TriggerData *trigger, const char *detail)
{
	const char *verb = TRIGGER_FIRED_BY_DELETE(trigger->tg_event) ? "delete from" : "truncate";

	if (!segid_write_is_replicated())
		refuse_write(trigger, verb, detail);
}

/*
 * The BEFORE trigger on segid.prefix_keys, which keeps a key from changing or going away. An INSERT
 * of the key that is already stored, as in a restore, is skipped. A spare key gives way to the new
 * one. A replicated DELETE goes through, so that segid_forget on the publisher erases the key here
 * too. segid's own statements pass unchecked.
 */
Datum
segid_guard_key(PG_FUNCTION_ARGS)
{
	const char *const danger = "Every public ID that was given out would stop working.";
	const TriggerData *trigger;
	HeapTuple row;
	Datum prefix;
	Datum key;

	segid_hide_copied_lines();
	trigger = segid_trigger_on(fcinfo, SEGID_ON(SEGID_PREFIX_KEYS));
	row = trigger->tg_trigtuple;
	if (segid_statement_is_running())
		return PointerGetDatum(row);
	if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
		refuse_write(trigger, "update", danger);
	if (!TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
	{
		refuse_removal(trigger, danger);
		return PointerGetDatum(row);
	}

	prefix = segid_table_column(trigger->tg_relation, row, 1);
	key = segid_table_column(trigger->tg_relation, row, 2);

	/* The table's constraints would refuse these rows too, but their errors quote the row. */
	if (prefix == (Datum) 0 || key == (Datum) 0)
		ereport(ERROR,
				errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("a row of segid.prefix_keys needs both a prefix and a key"));
	segid_check_key_length(VARSIZE_ANY_EXHDR(DatumGetByteaPP(key)));
	segid_prefix_discard_spare(TextDatumGetCString(prefix));
	segid_prefix_check_key(TextDatumGetCString(prefix), DatumGetByteaPP(key));
	return PointerGetDatum(segid_prefix_read_key(TextDatumGetCString(prefix)) == NULL ? row : NULL);
}
