/*
 * triggers.c
 *		The guards on the catalog tables, for writes that are not segid's own.
 *
 * Such writes come from restores, from logical replication, and from people. The triggers keep a
 * tag's mark (the last ID claimed) from going down or away, merge a row that arrives with the one
 * that is here, and tell other backends when their buffered IDs or cached definitions are stale.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "api/triggers.h"
#include "backend/changes.h"
#include "store/definition.h"
#include "store/replication.h"
#include "store/statement.h"

#define DEFINITION_TABLES \
	(SEGID_ON(SEGID_TAGS) | SEGID_ON(SEGID_GRANTS) | SEGID_ON(SEGID_COUNTERS) | \
	 SEGID_ON(SEGID_PREFIXES) | SEGID_ON(SEGID_CITUS_TAGS))

PG_FUNCTION_INFO_V1(segid_guard_mark);
PG_FUNCTION_INFO_V1(segid_guard_truncate);
PG_FUNCTION_INFO_V1(segid_mark_written);
PG_FUNCTION_INFO_V1(segid_skip_repeated);
PG_FUNCTION_INFO_V1(segid_definition_written);
PG_FUNCTION_INFO_V1(segid_node_written);

/*
 * Returns the trigger's data, after checking that it fired on one of "tables", a set of SEGID_ON
 * bits. The trigger functions write with the rights of the extension's owner, so nobody may attach
 * them to a table of their own.
 */
TriggerData *
segid_trigger_on(FunctionCallInfo fcinfo, uint32 tables)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	for (SegidTable table = 0; table < SEGID_TABLE_COUNT && CALLED_AS_TRIGGER(fcinfo); table++)
		if ((tables & SEGID_ON(table)) != 0 && segid_table_exists(table) &&
			segid_table_oid(table) == RelationGetRelid(trigger->tg_relation))
			return trigger;
	ereport(ERROR,
			errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("this function is only for the triggers on segid's own tables"));
	return NULL;
}

static HeapTuple
new_row(const TriggerData *trigger)
{
	return TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple
													  : trigger->tg_trigtuple;
}

/* Returns a row's tag, or null if it is one that the table's constraints are about to refuse. */
static char *
tag_of(const TriggerData *trigger, HeapTuple row)
{
	char *tag = SPI_getvalue(row, RelationGetDescr(trigger->tg_relation), 1);

	return tag != NULL && strlen(tag) <= SEGID_MAX_TAG_BYTES ? tag : NULL;
}

static void
refuse(const char *what)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot %s", what),
			errdetail("IDs that were issued could be issued again."),
			errhint("In a test, use segid_drop and segid_forget."));
}

/*
 * Waits for any local transaction that is inserting this tag's row. A replicated copy can arrive
 * meanwhile, even one that two-way replication has sent back from that very commit. If the guard
 * did not see the local row, the copy would violate the primary key and stop the apply worker.
 */
static void
await_local_insert(const TriggerData *trigger, const char *tag)
{
	ListCell *cell;

	if (!segid_write_is_replicated() || tag == NULL)
		return;
	foreach (cell, segid_table_scan(trigger->tg_relation, tag, SnapshotAny))
	{
		TransactionId writer = HeapTupleHeaderGetXmin(((HeapTuple) lfirst(cell))->t_data);

		if (!TransactionIdIsCurrentTransactionId(writer) && TransactionIdIsInProgress(writer))
			XactLockTableWait(writer, NULL, NULL, XLTW_None);
	}
}

/*
 * Whether a replicated mark is from another writer of the same tag. That node issues other IDs than
 * this one, so its mark raises ours, but leaves our buffered IDs and our other columns valid.
 */
static bool
is_from_peer(const SegidMark *local, const SegidMark *incoming)
{
	char shape[SEGID_SHAPE_SIZE];
	SegidDefinition definition;

	if (!segid_write_is_replicated())
		return false;

	/* A mark has no shape until its first claim. */
	strlcpy(shape, local->shape, sizeof(shape));
	if (shape[0] == '\0' && segid_definition_read(local->tag, &definition))
		segid_shape_name(&definition.shape, shape);
	return segid_shape_is_multi_writer(shape) &&
		   (incoming->shape[0] == '\0' || strcmp(shape, incoming->shape) == 0);
}

/* Merges a restored or replicated copy of a mark with the local one. The higher max_id wins. */
static SegidMark
merge(const SegidMark *local, const SegidMark *incoming)
{
	SegidMark merged =
		is_from_peer(local, incoming) || !OidIsValid(incoming->lineage.table) ? *local : *incoming;

	merged.max_id = Max(local->max_id, incoming->max_id);
	merged.version = Max(local->version, incoming->version);
	merged.line = segid_line_merge(local->line, local->max_id, incoming->line, incoming->max_id);
	merged.fenced |= local->fenced;
	merged.reserved = local->reserved || incoming->reserved;
	merged.awaits_fence |= local->awaits_fence;
	merged.upstream_behind = local->upstream_behind;
	if (local->shape[0] != '\0' && local->max_id > incoming->max_id)
		strlcpy(merged.shape, local->shape, sizeof(merged.shape));
	if (merged.shape[0] == '\0')
		strlcpy(merged.shape, local->shape[0] != '\0' ? local->shape : incoming->shape,
				sizeof(merged.shape));
	(void) segid_mark_note_origin(&merged);
	return merged;
}

/*
 * Whether a replicated mark changes anything. One that does not is skipped, since under two-way
 * replication each write would send it back to the other server, without end.
 */
static bool
is_news(const SegidMark *local, const SegidMark *incoming)
{
	if (incoming->max_id > local->max_id)
		return true;

	/* A mark with this server's lineage is our own write, sent back by the other server. */
	if (is_from_peer(local, incoming) ||
		segid_lineage_change(&incoming->lineage) == SEGID_LINEAGE_SAME)
		return false;
	return incoming->frozen != local->frozen || incoming->restored != local->restored ||
		   incoming->unsettled != local->unsettled || incoming->version > local->version ||
		   memcmp(&incoming->lineage, &local->lineage, sizeof(SegidLineage)) != 0;
}

/* Turns the insert of a mark that exists, as by a restore or an initial sync, into a merge. */
static HeapTuple
guard_insert(const TriggerData *trigger)
{
	TupleDesc description = RelationGetDescr(trigger->tg_relation);
	char *tag = tag_of(trigger, trigger->tg_trigtuple);
	SegidMark local;
	SegidMark incoming;
	SegidMark merged;

	await_local_insert(trigger, tag);
	if (tag == NULL)
		return trigger->tg_trigtuple;
	segid_mark_parse(trigger->tg_trigtuple, description, &incoming);
	if (!segid_mark_read(tag, &local) || !segid_mark_lock(tag, true, &local))
		return segid_mark_note_origin(&incoming)
				   ? segid_mark_form(&incoming, trigger->tg_trigtuple, description)
				   : trigger->tg_trigtuple;

	merged = merge(&local, &incoming);
	merged.frozen = local.frozen || incoming.frozen;
	merged.unsettled = Max(local.unsettled, incoming.unsettled);

	/* A dump of this very database says nothing of what an earlier restore into it has lost. */
	if (segid_lineage_change(&merged.lineage) == SEGID_LINEAGE_SAME)
		merged.lineage = local.lineage;
	segid_mark_write(&merged);

	/* Discard buffered IDs even if max_id is unchanged: the restored rows may be using them. */
	segid_mark_changed(tag);
	return NULL;
}

/* Refuses a person's update that lowers a mark, and merges a replicated one upward. */
static HeapTuple
guard_update(const TriggerData *trigger)
{
	TupleDesc description = RelationGetDescr(trigger->tg_relation);
	SegidMark local;
	SegidMark incoming;
	SegidMark merged;

	segid_mark_parse(trigger->tg_trigtuple, description, &local);
	segid_mark_parse(trigger->tg_newtuple, description, &incoming);
	if (!segid_write_is_replicated())
	{
		if (strcmp(local.tag, incoming.tag) != 0)
			refuse(psprintf("rename the mark of tag \"%s\"", local.tag));
		if (incoming.max_id < local.max_id)
			refuse(psprintf("lower the mark of tag \"%s\" from %lld to %lld", local.tag,
							(long long) local.max_id, (long long) incoming.max_id));
		return trigger->tg_newtuple;
	}

	if (strcmp(local.tag, incoming.tag) != 0 || !is_news(&local, &incoming))
		return NULL;
	merged = merge(&local, &incoming);
	return segid_mark_form(&merged, trigger->tg_newtuple, description);
}

/* The BEFORE trigger on segid.marks, for every kind of write. */
Datum
segid_guard_mark(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = segid_trigger_on(fcinfo, SEGID_ON(SEGID_MARKS));

	if (segid_statement_is_running())
		return PointerGetDatum(new_row(trigger));
	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		return PointerGetDatum(guard_insert(trigger));
	if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
		return PointerGetDatum(guard_update(trigger));

	/*
	 * An error would stall a subscription, so a replicated DELETE is skipped instead. A TRUNCATE
	 * cannot be skipped, but it is safe: a tag with no mark refuses to issue IDs.
	 */
	if (!segid_write_is_replicated())
		refuse(TRIGGER_FIRED_BY_DELETE(trigger->tg_event) ? "delete from segid.marks"
														  : "truncate segid.marks");
	return PointerGetDatum(NULL);
}

/* Refuses TRUNCATE of the other tables. Test frameworks often empty every table that they find. */
Datum
segid_guard_truncate(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function is only for the triggers on segid's own tables"));
	if (!segid_write_is_replicated())
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot truncate segid.%s",
					   RelationGetRelationName(((TriggerData *) fcinfo->context)->tg_relation)),
				errdetail("It holds definitions, not an application's data."),
				errhint("Leave schema \"segid\" out of the tables that tests empty."));
	return PointerGetDatum(NULL);
}

/* The AFTER trigger on segid.marks. It has the tag's buffered IDs discarded if need be. */
Datum
segid_mark_written(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = segid_trigger_on(fcinfo, SEGID_ON(SEGID_MARKS));
	TupleDesc description = RelationGetDescr(trigger->tg_relation);
	SegidMark before;
	SegidMark after;

	if (segid_statement_is_running())
		return PointerGetDatum(NULL);
	segid_mark_parse(trigger->tg_trigtuple, description, &before);
	segid_mark_parse(new_row(trigger), description, &after);
	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		segid_mark_inserted(after.tag);
	else if (!is_from_peer(&before, &after))
		segid_mark_changed(after.tag);
	return PointerGetDatum(NULL);
}

/*
 * Warns when a skipped definition has a lower max_value than the one that is kept. The IDs above
 * the lower limit may belong to another server.
 */
static void
warn_of_lost_limit(const TriggerData *trigger, const char *tag, int64 kept)
{
	TupleDesc description = RelationGetDescr(trigger->tg_relation);
	int64 skipped = DatumGetInt64(segid_table_column(trigger->tg_relation, trigger->tg_trigtuple,
													 SPI_fnumber(description, "max_value")));

	if (skipped < kept)
		ereport(WARNING,
				errmsg("tag \"%s\" exists, and keeps its max_value of %lld instead of %lld",
					   tag, (long long) kept, (long long) skipped),
				errhint("If another server has the range above the lower one, set that with segid_alter."));
}

/* Whether the definition or the grant that is being inserted exists already. */
static bool
is_repeated(const TriggerData *trigger, const char *tag)
{
	SegidDefinition definition;
	char *role;

	if (RelationGetRelid(trigger->tg_relation) == segid_table_oid(SEGID_TAGS))
	{
		if (!segid_definition_read(tag, &definition))
			return false;
		warn_of_lost_limit(trigger, tag, definition.max_value);
		return true;
	}
	if (RelationGetRelid(trigger->tg_relation) != segid_table_oid(SEGID_GRANTS))
		return segid_table_fetch(trigger->tg_relation, tag) != NULL;

	role = SPI_getvalue(trigger->tg_trigtuple, RelationGetDescr(trigger->tg_relation), 2);
	return role != NULL && segid_grant_stored_as(tag, role) != NULL;
}

/* Skips the insert of a definition or a grant that exists, so that a restore does not fail. */
Datum
segid_skip_repeated(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = segid_trigger_on(fcinfo, DEFINITION_TABLES);
	char *tag = tag_of(trigger, trigger->tg_trigtuple);

	if (segid_statement_is_running() || tag == NULL)
		return PointerGetDatum(trigger->tg_trigtuple);
	await_local_insert(trigger, tag);
	if (is_repeated(trigger, tag))
		return PointerGetDatum(NULL);
	return PointerGetDatum(trigger->tg_trigtuple);
}

static char *
column_text(const TriggerData *trigger, HeapTuple row, const char *name)
{
	TupleDesc description = RelationGetDescr(trigger->tg_relation);

	return SPI_getvalue(row, description, SPI_fnumber(description, name));
}

static bool
update_keeps(const TriggerData *trigger, const char *column)
{
	const char *before = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event)
							 ? column_text(trigger, trigger->tg_trigtuple, column)
							 : NULL;

	return before != NULL && strcmp(before, column_text(trigger, new_row(trigger), column)) == 0;
}

/*
 * An upstream tag connects to another server through its owner's user mapping, so a role that can
 * write segid.tags must not be able to name any owner. The rule is that of a table: changing one
 * takes the owner's privileges, and making one takes the right to become the owner.
 */
static void
check_upstream_owner(const TriggerData *trigger)
{
	char *tag = column_text(trigger, new_row(trigger), "tag");
	char *upstream = column_text(trigger, new_row(trigger), "upstream");
	SegidRole owner;
	SegidRole old_owner;
	Oid role;

	if (upstream == NULL)
		return;
	segid_role_read(trigger->tg_relation, new_row(trigger), &owner);
	segid_role_read(trigger->tg_relation, trigger->tg_trigtuple, &old_owner);
	role = segid_role_oid(&owner);
	if (!member_can_set_role(GetUserId(), role) &&
		!(has_privs_of_role(GetUserId(), role) && update_keeps(trigger, "tag") &&
		  role == segid_role_oid(&old_owner) && update_keeps(trigger, "upstream")))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must have the privileges of role \"%s\" to write its upstream tag \"%s\"",
					   segid_role_name(&owner), tag),
				errhint("Restore segid.tags as a superuser."));
	segid_approve_upstream_owner(tag, role, upstream);
}

/* The AFTER trigger on the tables of definitions and grants. It invalidates cached copies. */
Datum
segid_definition_written(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = segid_trigger_on(fcinfo, DEFINITION_TABLES);
	char *tag = tag_of(trigger, trigger->tg_trigtuple);

	if (segid_statement_is_running() || tag == NULL)
		return PointerGetDatum(NULL);
	if (RelationGetRelid(trigger->tg_relation) == segid_table_oid(SEGID_TAGS) &&
		!TRIGGER_FIRED_BY_DELETE(trigger->tg_event))
		check_upstream_owner(trigger);
	segid_definition_changed(tag);
	return PointerGetDatum(NULL);
}

/*
 * The AFTER trigger on segid.nodes. Every backend checks its node number again, since each may have
 * its own setting of segid.node, which the backend that registers a node cannot see.
 */
Datum
segid_node_written(PG_FUNCTION_ARGS)
{
	(void) segid_trigger_on(fcinfo, SEGID_ON(SEGID_NODES));
	segid_tables_announce_change();
	return PointerGetDatum(NULL);
}
