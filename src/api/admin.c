/*
 * admin.c
 *		The SQL functions that administer an existing tag, counter or prefix.
 *
 * Tags, counters and prefixes share one set of names, and "object" means any of the three. Drop,
 * grant, revoke and forget take any object. Advance, leap, freeze, thaw and resume act
 * on its mark: the row of segid.marks that records the highest ID claimed so far. The
 * background worker makes those changes in a transaction of its own, so the caller's rollback
 * does not undo them. The exception is a private tag, one whose mark the open transaction has
 * inserted.
 *
 * Each function runs as the caller and checks the caller's rights. The store layer then writes as
 * the owner of segid's tables.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/admin.h"
#include "api/arguments.h"
#include "api/citus.h"
#include "backend/changes.h"
#include "backend/command.h"
#include "backend/errors.h"
#include "backend/counter_gapless.h"
#include "backend/private_tag.h"
#include "shmem/activity.h"
#include "store/columns.h"
#include "store/deadline.h"
#include "store/fence.h"
#include "store/prefix_uses.h"
#include "store/statement.h"

PG_FUNCTION_INFO_V1(segid_drop);
PG_FUNCTION_INFO_V1(segid_grant);
PG_FUNCTION_INFO_V1(segid_grant_draw);
PG_FUNCTION_INFO_V1(segid_revoke);
PG_FUNCTION_INFO_V1(segid_advance);
PG_FUNCTION_INFO_V1(segid_vouch);
PG_FUNCTION_INFO_V1(segid_resume_from_fence);
PG_FUNCTION_INFO_V1(segid_leap_tag);
PG_FUNCTION_INFO_V1(segid_acknowledge);
PG_FUNCTION_INFO_V1(segid_forget);
PG_FUNCTION_INFO_V1(segid_citus_spread);

static void
check_owner(const char *name, SegidObjectKind kind, const SegidRole *owner)
{
	if (!segid_has_owner_rights(owner, GetUserId()))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of %s \"%s\"", segid_object_noun(kind), name),
				errhint("Its owner is \"%s\". The database's owner and superusers may administer it too.",
						segid_role_name(owner)));
}

/* Reads a tag's definition, and raises an error unless the caller may administer the tag. */
static void
read_administered_tag(const char *tag, SegidDefinition *definition)
{
	segid_definition_require(tag, definition);
	check_owner(tag, SEGID_TAG, &definition->owner);
}

/* Finds the object of that name, and raises an error unless the caller may administer it. */
SegidObject
segid_admin_check(const char *name)
{
	SegidObject object = {0};

	if (!segid_object_find(name, &object))
		segid_object_report_missing(name, SEGID_TAG);
	check_owner(name, object.kind, &object.owner);
	return object;
}

/*
 * Like segid_admin_check, but also locks the object's row until the transaction ends. The rights
 * are checked before the lock, so that a stranger cannot block the owner, and again after it,
 * because the object may have been dropped or given away during the wait.
 */
SegidObject
segid_admin_lock_object(const char *name)
{
	SegidDefinition definition;
	SegidObject object;

	segid_object_lock(name, segid_admin_check(name).kind);
	object = segid_admin_check(name);

	/*
	 * A statement that writes segid.tags directly can get here before the table's AFTER trigger has
	 * checked the new row. Do not act on such a row.
	 */
	if (object.kind == SEGID_TAG && segid_definition_read(name, &definition) &&
		!segid_upstream_owner_is_approved(name, &definition))
		segid_report_obstacle(name, &definition, SEGID_UNGUARDED);
	return object;
}

/* Like segid_admin_lock_object, but requires a tag, and reads its definition under the lock. */
void
segid_admin_lock_tag(const char *tag, SegidDefinition *definition)
{
	(void) segid_admin_lock_object(tag);
	segid_definition_require(tag, definition);
}

/* Makes a changed definition or grant take effect in every connection, and on other Citus nodes. */
void
segid_announce_change(const char *name)
{
	segid_definition_changed(name);
	segid_citus_report_event(name, "change", NULL);
}

/* Refuses to drop a counter that fills a column. */
static void
check_counter_unused(const char *counter)
{
	static SegidStatement statement = {
		"SELECT format('%s.%I', table_name, column_name) FROM segid.numbered_columns"
		" WHERE counter = $1 ORDER BY 1 LIMIT 1",
		{TEXTOID},
	};
	NullableDatum argument = segid_text_or_null(counter);
	TupleDesc description;
	HeapTuple row;

	if (segid_statement_run(&statement, &argument, &row, &description) > 0)
		ereport(ERROR,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop counter \"%s\" because it numbers column %s",
					   counter, SPI_getvalue(row, description, 1)),
				errhint("Call segid_unnumber_column first, or pass force => true."));
}

/* Returns "schema.table.column", or NULL if the table has been dropped meanwhile. */
static char *
qualified_column_name(const SegidColumn *column)
{
	const char *table = get_rel_name(column->table);
	const char *schema = get_namespace_name_or_temp(get_rel_namespace(column->table));

	if (table == NULL)
		return NULL;
	return psprintf("%s.%s", quote_qualified_identifier(schema, table),
					quote_identifier(NameStr(column->name)));
}

/*
 * Refuses to drop a tag that a column default draws from. The error names the column that sorts
 * first, so that it does not depend on the order of the catalog.
 */
static void
check_tag_unused(const char *tag)
{
	List *columns = segid_columns_of(tag);
	int others = list_length(columns) - 1;
	char *first = NULL;
	ListCell *cell;

	foreach (cell, columns)
	{
		char *label = qualified_column_name(lfirst(cell));

		if (first == NULL || (label != NULL && strcmp(label, first) < 0))
			first = label;
	}
	if (first != NULL)
		ereport(ERROR,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop tag \"%s\" because a column default draws from it", tag),
				errdetail("Column %s%s uses it.", first,
						  others > 0 ? psprintf(", with %d more in segid.columns,", others) : ""),
				errhint("Change the default first, or pass force => true."));
}

/*
 * Returns true if there is no object of that name, for if_exists. It waits for a concurrent drop,
 * so that the second of two drops gives a notice and not an error.
 */
static bool
is_missing_after_wait(const char *name)
{
	SegidObject object;

	if (!segid_object_find(name, &object))
		return true;
	/* Only those who may drop it may lock it. */
	if (segid_has_owner_rights(&object.owner, GetUserId()))
		segid_object_lock(name, object.kind);
	return !segid_object_find(name, &object);
}

Datum
segid_drop(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidObjectKind kind;

	segid_check_writable("segid_drop()");
	if (segid_flag_argument(fcinfo, 1) && is_missing_after_wait(tag))
	{
		ereport(NOTICE, errmsg("tag \"%s\" does not exist, skipping", tag));
		PG_RETURN_VOID();
	}
	kind = segid_admin_lock_object(tag).kind;
	if (kind == SEGID_TAG && !segid_flag_argument(fcinfo, 2))
		check_tag_unused(tag);
	if (kind == SEGID_COUNTER && !segid_flag_argument(fcinfo, 2))
		check_counter_unused(tag);
	if (kind == SEGID_PREFIX && !segid_flag_argument(fcinfo, 2))
		segid_prefix_check_unused(tag);
	if (kind == SEGID_COUNTER)
		segid_counter_keep_formats(tag);
	segid_object_delete(tag, kind);
	segid_announce_change(tag);
	PG_RETURN_VOID();
}

/*
 * Reads the role of a grant. "public", in upper or lower case, means everyone, unless a role has
 * exactly that name.
 */
static const char *
role_argument(FunctionCallInfo fcinfo)
{
	char *role = segid_name_argument(fcinfo, 1, "role");

	return pg_strcasecmp(role, SEGID_PUBLIC) == 0 && !OidIsValid(get_role_oid(role, true))
			   ? SEGID_PUBLIC
			   : role;
}

static void
grant(FunctionCallInfo fcinfo, SegidRight right)
{
	char *tag = segid_tag_argument(fcinfo);
	const char *role = role_argument(fcinfo);

	segid_check_writable("segid_grant()");
	(void) segid_admin_lock_object(tag);
	(void) get_role_oid_or_public(role);
	segid_grants_add(tag, role, right);
	segid_announce_change(tag);
}

Datum
segid_grant(PG_FUNCTION_ARGS)
{
	grant(fcinfo, SEGID_RIGHT_RESERVE);
	PG_RETURN_VOID();
}

/* For a role that could use a sequence or insert into a table, and so could not spend its range. */
Datum
segid_grant_draw(PG_FUNCTION_ARGS)
{
	grant(fcinfo, SEGID_RIGHT_DRAW);
	PG_RETURN_VOID();
}

Datum
segid_revoke(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	const char *role = role_argument(fcinfo);

	segid_check_writable("segid_revoke()");
	(void) segid_admin_lock_object(tag);

	/*
	 * Look the role up only if it had no grant. The grant of a dropped role can then be revoked,
	 * while a misspelled name still gets an error.
	 */
	if (!segid_grants_remove(tag, role))
		(void) get_role_oid_or_public(role);
	segid_announce_change(tag);
	PG_RETURN_VOID();
}

/*
 * Refuses to advance a tag beyond its max_value. Also refuses to advance a snowflake tag further
 * into the future than a claim would, unless the tag is set to go on when the clock is behind. Any
 * value up to the current mark, "max_id", is allowed, since those IDs are claimed already.
 */
static void
check_advance_target(const char *tag, const SegidDefinition *definition, int64 past, int64 max_id)
{
	const SegidShape *shape = &definition->shape;
	int64 furthest;

	segid_check_range("past", past, 0, Max(definition->max_value, max_id));
	if (!segid_kind_of(shape)->uses_clock ||
		definition->on_clock_rollback == SEGID_ROLLBACK_CONTINUE)
		return;
	furthest =
		Max(segid_flake_last_of(&shape->layout, segid_shape_clock(shape) + SEGID_LEASE_MS), max_id);
	if (past > furthest)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("past is %lld, and must be from 0 to %lld",
					   (long long) past, (long long) furthest),
				errdetail("For snowflake tag \"%s\" that ID is in the future, and the tag would stop until then.",
						  tag),
				errhint("If another generator made it, create the tag with that one's epoch and widths."));
}

/* Makes every later ID of a tag larger than the argument "past". */
static void
move_past(FunctionCallInfo fcinfo, SegidAction action)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;
	SegidMark mark;
	SegidEntryView view;
	bool has_mark;
	int64 past;

	segid_check_writable("segid_advance()");
	segid_require_argument(fcinfo, 1, "past");
	past = PG_GETARG_INT64(1);
	segid_deadline_begin();
	read_administered_tag(tag, &definition);
	has_mark = segid_mark_read(tag, &mark);
	segid_citus_report_event(tag, "check advance", psprintf("%lld", (long long) past));
	check_advance_target(tag, &definition, past, has_mark ? mark.max_id : 0);

	/*
	 * A partial restore can leave a tag with no mark. The caller states which IDs are in use, so it
	 * is safe to make a new mark from that.
	 */
	if (!has_mark && segid_mark_insert(tag, definition.start - 1, Max(past, definition.start - 1)))
		segid_mark_inserted(tag);

	/* For the warning below, measure from the last ID handed out, not the last one claimed. */
	if (has_mark && segid_activity_entry(segid_tag_entry(tag), NULL, &view) && view.primed)
		mark.max_id = view.cursor;
	(void) segid_command(segid_tag_get(tag), action, past);
	segid_deadline_end();
	segid_citus_report_event(tag, "advance", psprintf("%lld", (long long) past));

	/* Warn of a huge jump, which cannot be undone. For a private tag a rollback does undo it. */
	if (has_mark && segid_private_entry(tag) == NULL)
		segid_warn_of_large_jump(tag, &definition, Max(mark.max_id, definition.start - 1), past);
}

/* The SQL of versions 1.0 and 1.1 has no other way to end a hold, so there an advance vouches. */
Datum
segid_advance(PG_FUNCTION_ARGS)
{
	move_past(fcinfo, segid_marks_have_lines() ? SEGID_ADVANCE : SEGID_VOUCH);
	PG_RETURN_VOID();
}

/* Advances a tag for segid_resume, whose caller answers for the value. This ends any hold. */
Datum
segid_vouch(PG_FUNCTION_ARGS)
{
	move_past(fcinfo, SEGID_VOUCH);
	PG_RETURN_VOID();
}

/*
 * Checks that the caller administers the tag in the first argument, and has the worker carry out
 * "action" on it. Returns the mark. "function" is the SQL function's name, for errors.
 * The caller has begun the call's deadline.
 */
int64
segid_admin_command(FunctionCallInfo fcinfo, const char *function, SegidAction action)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;
	int64 mark;

	segid_check_writable(function);
	read_administered_tag(tag, &definition);
	mark = segid_command(segid_tag_get(tag), action, 0);
	if (action == SEGID_FREEZE || action == SEGID_THAW)
		segid_citus_report_event(tag, action == SEGID_FREEZE ? "freeze" : "thaw", NULL);
	return mark;
}

/* The whole of a SQL function that only runs a command. */
static Datum
command_as_call(FunctionCallInfo fcinfo, const char *function, SegidAction action)
{
	int64 mark;

	segid_deadline_begin();
	mark = segid_admin_command(fcinfo, function, action);
	segid_deadline_end();
	PG_RETURN_INT64(mark);
}

/*
 * Lets a tag that is held after a restore issue IDs again, provided that its fence (the copy of the
 * mark in a file outside the database) is intact. Returns the mark. The worker checks the fence, so
 * it is the worker's segid.fence_directory that counts, not the caller's.
 */
Datum
segid_resume_from_fence(PG_FUNCTION_ARGS)
{
	return command_as_call(fcinfo, "segid_resume()", SEGID_RESUME);
}

/* Moves a tag to its line, and returns the mark. */
Datum
segid_leap_tag(PG_FUNCTION_ARGS)
{
	return command_as_call(fcinfo, "segid_leap()", SEGID_LEAP);
}

/* Takes a tag that needs no other step after a restore out of segid.health. Returns the mark. */
Datum
segid_acknowledge(PG_FUNCTION_ARGS)
{
	return command_as_call(fcinfo, "segid_resume()", SEGID_ACKNOWLEDGE);
}

/*
 * Erases what a dropped object has left behind to prevent repeats: a tag's mark and fence file, a
 * counter's counts, or a prefix's key. The name then starts afresh, so its IDs can come again.
 */
Datum
segid_forget(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidObject object;
	bool had_rows;

	segid_check_writable("segid_forget()");
	if (!object_ownercheck(DatabaseRelationId, MyDatabaseId, GetUserId()))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be the database's owner or a superuser to forget tag \"%s\"", tag),
				errhint("A tag can be created again without it, and then continues above its old mark."));
	if (segid_object_find(tag, &object))
		ereport(ERROR,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot forget %s \"%s\" while it exists",
					   segid_object_noun(object.kind), tag),
				errhint("Drop it first with segid_drop."));
	segid_gapless_forget(tag);
	had_rows = segid_object_forget(tag);
	if (!segid_mark_delete(tag) && !had_rows)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("tag \"%s\" has no mark to forget", tag),
				errhint("segid.marks lists the tags that have one."));
	segid_fence_forget(tag);
	segid_mark_deleted(tag);
	segid_citus_report_event(tag, "forget", NULL);
	PG_RETURN_VOID();
}

/*
 * Sends a tag or a prefix from the Citus coordinator to the other nodes. The second argument is
 * JSON that gives the highest stored ID of each node group.
 */
Datum
segid_citus_spread(PG_FUNCTION_ARGS)
{
	char *name = segid_tag_argument(fcinfo);

	segid_check_writable("segid_distribute()");
	(void) segid_admin_lock_object(name);
	segid_citus_report_event(name, "distribute", TextDatumGetCString(PG_GETARG_DATUM(1)));
	PG_RETURN_VOID();
}
