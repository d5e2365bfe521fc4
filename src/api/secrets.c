/*
 * secrets.c
 *		The guards on the two tables of secrets: counters' counts and prefixes' keys.
 *
 * Each is readable by everyone while it is empty, so that whoever could dump the database before still
 * can. Writes that are not segid's own come from restores, from logical replication, and from people.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "api/triggers.h"
#include "backend/counter_gapless.h"
#include "store/prefix.h"
#include "store/replication.h"
#include "store/statement.h"

PG_FUNCTION_INFO_V1(segid_keep_secret);
PG_FUNCTION_INFO_V1(segid_guard_number);
PG_FUNCTION_INFO_V1(segid_guard_key);

static bool
is_open(Oid table)
{
	return pg_class_aclcheck(table, ACL_ID_PUBLIC, ACL_SELECT) == ACLCHECK_OK;
}

/*
 * Closes a table to PUBLIC, for a caller who is inserting a secret. A CHECK constraint calls it, since a
 * restore can switch triggers off. Without the exclusive lock, a reader that has the table open could
 * see the row before it learns of the change.
 */
Datum
segid_keep_secret(PG_FUNCTION_ARGS)
{
	static SegidStatement counts = {"REVOKE SELECT ON segid.counter_numbers FROM PUBLIC"};
	static SegidStatement keys = {"REVOKE SELECT ON segid.prefix_keys FROM PUBLIC"};
	Oid table = PG_GETARG_OID(0);
	bool of_keys = table == segid_table_oid(SEGID_PREFIX_KEYS);

	if ((of_keys || table == segid_table_oid(SEGID_COUNTER_NUMBERS)) && is_open(table))
	{
		if (pg_class_aclcheck(table, GetUserId(), ACL_INSERT) != ACLCHECK_OK)
			aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));
		LockRelationOid(table, AccessExclusiveLock);
		if (is_open(table))
			(void) segid_statement_run(of_keys ? &keys : &counts, NULL, NULL, NULL);
	}
	PG_RETURN_BOOL(true);
}

static void
refuse(const TriggerData *trigger, const char *verb, const char *detail)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot %s segid.%s", verb, RelationGetRelationName(trigger->tg_relation)),
			errdetail("%s", detail),
			errhint("In a test, use segid_drop and segid_forget."));
}

static void
refuse_removal(const TriggerData *trigger, const char *detail)
{
	if (!segid_write_is_replicated())
		refuse(trigger, TRIGGER_FIRED_BY_DELETE(trigger->tg_event) ? "delete from" : "truncate",
			   detail);
}

/* Keeps a count from going down or away, and merges one that a restore repeats upward. */
Datum
segid_guard_number(PG_FUNCTION_ARGS)
{
	const char *const danger = "Numbers that were issued could be issued again.";
	const TriggerData *trigger = segid_trigger_on(fcinfo, SEGID_ON(SEGID_COUNTER_NUMBERS));
	bool is_update = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event);
	HeapTuple row = is_update ? trigger->tg_newtuple : trigger->tg_trigtuple;
	SegidScope scope;
	SegidScope old_scope;
	SegidScopeRow stored;
	int64 last;

	if (segid_statement_is_running())
		return PointerGetDatum(row);
	if (!is_update && !TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
	{
		refuse_removal(trigger, danger);
		return PointerGetDatum(NULL);
	}
	if (!segid_scope_parse(trigger->tg_relation, row, &scope, &last))
		return PointerGetDatum(row);
	if (!is_update && !segid_write_is_replicated())
		segid_counts_lock_for_load(true);

	if (is_update &&
		segid_scope_parse(trigger->tg_relation, trigger->tg_trigtuple, &old_scope, &stored.last))
	{
		bool moves = segid_scope_compare(&scope, &old_scope) != 0;

		if (!segid_write_is_replicated() && (moves || last < stored.last))
			refuse(trigger, moves ? "change a key in" : "lower a count in", danger);
		if (moves || last <= stored.last)
			return PointerGetDatum(NULL);
	}
	else if (segid_scope_read(&scope, &stored))
	{
		if (last > stored.last)
			(void) segid_scope_add(&scope, last, 0);
		row = NULL;
	}
	segid_gapless_row_written(&scope, last);
	return PointerGetDatum(row);
}

/* Keeps a key as it is. A restore may repeat it, and segid_forget on a publisher erases it here too. */
Datum
segid_guard_key(PG_FUNCTION_ARGS)
{
	const char *const danger = "Every public ID that was given out would stop working.";
	const TriggerData *trigger = segid_trigger_on(fcinfo, SEGID_ON(SEGID_PREFIX_KEYS));
	HeapTuple row = trigger->tg_trigtuple;
	Datum prefix;
	Datum key;

	if (segid_statement_is_running())
		return PointerGetDatum(row);
	if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
		refuse(trigger, "update", danger);
	if (!TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
	{
		refuse_removal(trigger, danger);
		return PointerGetDatum(row);
	}

	prefix = segid_table_column(trigger->tg_relation, row, 1);
	key = segid_table_column(trigger->tg_relation, row, 2);
	if (prefix == (Datum) 0 || key == (Datum) 0)
		return PointerGetDatum(row);
	segid_prefix_check_key(TextDatumGetCString(prefix), DatumGetByteaPP(key));
	return PointerGetDatum(segid_prefix_read_key(TextDatumGetCString(prefix)) == NULL ? row : NULL);
}
