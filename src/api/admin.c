/*
 * admin.c
 *		The functions that administer an existing tag.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/admin.h"
#include "api/arguments.h"
#include "backend/changes.h"
#include "backend/command.h"
#include "backend/errors.h"
#include "backend/private_tag.h"
#include "shmem/activity.h"
#include "store/columns.h"
#include "store/deadline.h"
#include "store/fence.h"

PG_FUNCTION_INFO_V1(segid_drop);
PG_FUNCTION_INFO_V1(segid_grant);
PG_FUNCTION_INFO_V1(segid_revoke);
PG_FUNCTION_INFO_V1(segid_advance);
PG_FUNCTION_INFO_V1(segid_resume_from_fence);
PG_FUNCTION_INFO_V1(segid_freeze);
PG_FUNCTION_INFO_V1(segid_thaw);
PG_FUNCTION_INFO_V1(segid_forget);

static void
read_as_owner(const char *tag, SegidDefinition *definition)
{
	segid_definition_require(tag, definition);
	if (!segid_definition_owned_by(definition, GetUserId()))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of tag \"%s\"", tag),
				errhint("Its owner is \"%s\". The database's owner and superusers may administer it too.", NameStr(definition->owner)));
}

/* Reads a definition that the user may change, and that nobody else can until the transaction ends. */
void
segid_admin_lock(const char *tag, SegidDefinition *definition)
{
	read_as_owner(tag, definition);
	segid_definition_lock(tag);
	read_as_owner(tag, definition);
	if (!segid_definition_is_guarded(tag, definition))
		segid_report_obstacle(tag, definition, SEGID_UNGUARDED);
}

/* Refuses to drop a tag that a column default draws from. */
static void
check_unused(const char *tag)
{
	List *columns = segid_columns_of(tag);
	char *first = NULL;
	ListCell *cell;

	foreach (cell, columns)
	{
		const SegidColumn *column = lfirst(cell);
		const char *table = get_rel_name(column->table);
		const char *schema = get_namespace_name_or_temp(get_rel_namespace(column->table));
		char *label = table != NULL ? psprintf("%s.%s", quote_qualified_identifier(schema, table), quote_identifier(NameStr(column->name))) : NULL;

		if (first == NULL || (label != NULL && strcmp(label, first) < 0))
			first = label;
	}
	if (first != NULL)
		ereport(ERROR,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop tag \"%s\" because a column default draws from it", tag),
				errdetail("Column %s%s uses it.", first,
						  list_length(columns) > 1 ? psprintf(", with %d more in segid.columns,", list_length(columns) - 1) : ""),
				errhint("Change the default first, or pass force => true."));
}

/* Also true once a concurrent drop, which this waits for, has committed. */
static bool
is_gone(const char *tag)
{
	SegidDefinition definition;

	if (!segid_definition_read(tag, &definition))
		return true;
	/* Only those who may drop a tag may lock it. */
	if (segid_definition_owned_by(&definition, GetUserId()))
		segid_definition_lock(tag);
	return !segid_definition_read(tag, &definition);
}

Datum
segid_drop(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;

	segid_check_writable("segid_drop()");
	if (segid_flag_argument(fcinfo, 1) && is_gone(tag))
	{
		ereport(NOTICE, errmsg("tag \"%s\" does not exist, skipping", tag));
		PG_RETURN_VOID();
	}
	segid_admin_lock(tag, &definition);
	if (!segid_flag_argument(fcinfo, 2))
		check_unused(tag);
	segid_definition_delete(tag);
	segid_definition_changed(tag);
	PG_RETURN_VOID();
}

/* A role's name, or "public" in any case. */
static const char *
role_argument(FunctionCallInfo fcinfo)
{
	char *role = segid_name_argument(fcinfo, 1, "role");

	return pg_strcasecmp(role, SEGID_PUBLIC) == 0 && !OidIsValid(get_role_oid(role, true)) ? SEGID_PUBLIC : role;
}

Datum
segid_grant(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	const char *role = role_argument(fcinfo);
	SegidDefinition definition;

	segid_check_writable("segid_grant()");
	segid_admin_lock(tag, &definition);
	(void) get_role_oid_or_public(role);
	segid_grants_add(tag, role);
	segid_definition_changed(tag);
	PG_RETURN_VOID();
}

Datum
segid_revoke(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	const char *role = role_argument(fcinfo);
	SegidDefinition definition;

	segid_check_writable("segid_revoke()");
	segid_admin_lock(tag, &definition);

	/* The grant of a dropped role can be revoked, but a misspelled name must not pass for success. */
	if (!segid_grants_remove(tag, role))
		(void) get_role_oid_or_public(role);
	segid_definition_changed(tag);
	PG_RETURN_VOID();
}

/* Refuses to advance beyond max_value, or a snowflake tag into the future. */
static void
check_past(const char *tag, const SegidDefinition *definition, int64 past, int64 max_id)
{
	const SegidShape *shape = &definition->shape;
	int64 furthest;

	segid_check_range("past", past, 0, Max(definition->max_value, max_id));
	if (!segid_kind_of(shape)->uses_clock || definition->on_clock_rollback == SEGID_ROLLBACK_CONTINUE)
		return;
	furthest = Max(segid_flake_last_of(&shape->layout, segid_shape_clock(shape) + SEGID_LEASE_MS), max_id);
	if (past > furthest)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("past is %lld, and must be from 0 to %lld", (long long) past, (long long) furthest),
				errdetail("For snowflake tag \"%s\" that ID is in the future, and the tag would stop until then.", tag),
				errhint("If another generator made it, create the tag with that one's epoch and widths."));
}

Datum
segid_advance(PG_FUNCTION_ARGS)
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
	read_as_owner(tag, &definition);
	has_mark = segid_mark_read(tag, &mark);
	check_past(tag, &definition, past, has_mark ? mark.max_id : 0);

	/* The caller vouches for the value, so it can stand in for a mark that a restore left out. */
	if (!has_mark && segid_mark_insert(tag, Max(past, definition.start - 1)))
		segid_mark_inserted(tag);
	if (has_mark && segid_activity_entry(segid_tag_entry(tag), NULL, &view) && view.primed)
		mark.max_id = view.cursor;
	(void) segid_command(segid_tag_get(tag), SEGID_ADVANCE, past);
	segid_deadline_end();

	/* A rollback undoes the advance of a private tag. */
	if (has_mark && segid_private_entry(tag) == NULL)
		segid_warn_of_leap(tag, &definition, Max(mark.max_id, definition.start - 1), past);
	PG_RETURN_VOID();
}

/* Has the worker act on a tag that the caller administers. Returns the mark. */
static int64
run_as_owner(FunctionCallInfo fcinfo, const char *function, SegidAction action)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;
	int64 mark;

	segid_check_writable(function);
	segid_deadline_begin();
	read_as_owner(tag, &definition);
	mark = segid_command(segid_tag_get(tag), action, 0);
	segid_deadline_end();
	return mark;
}

/* Releases a tag if its fence is intact, and returns the mark. The worker checks that with its own settings. */
Datum
segid_resume_from_fence(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(run_as_owner(fcinfo, "segid_resume()", SEGID_RESUME));
}

Datum
segid_freeze(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(run_as_owner(fcinfo, "segid_freeze()", SEGID_FREEZE));
}

Datum
segid_thaw(PG_FUNCTION_ARGS)
{
	(void) run_as_owner(fcinfo, "segid_thaw()", SEGID_THAW);
	PG_RETURN_VOID();
}

Datum
segid_forget(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;

	segid_check_writable("segid_forget()");
	if (!object_ownercheck(DatabaseRelationId, MyDatabaseId, GetUserId()))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be the database's owner or a superuser to forget tag \"%s\"", tag),
				errhint("A tag can be created again without it, and then continues above its old mark."));
	if (segid_definition_read(tag, &definition))
		ereport(ERROR,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot forget tag \"%s\" while it exists", tag),
				errhint("Drop it first with segid_drop."));
	if (!segid_mark_delete(tag))
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("tag \"%s\" has no mark to forget", tag),
				errhint("segid.marks lists the tags that have one."));
	segid_fence_forget(tag);
	segid_mark_deleted(tag);
	PG_RETURN_VOID();
}
