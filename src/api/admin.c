/*
 * admin.c
 *		The functions that administer an existing tag, and what counters and prefixes share of them.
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
#include "store/statement.h"

PG_FUNCTION_INFO_V1(segid_drop);
PG_FUNCTION_INFO_V1(segid_grant);
PG_FUNCTION_INFO_V1(segid_revoke);
PG_FUNCTION_INFO_V1(segid_advance);
PG_FUNCTION_INFO_V1(segid_resume_from_fence);
PG_FUNCTION_INFO_V1(segid_freeze);
PG_FUNCTION_INFO_V1(segid_thaw);
PG_FUNCTION_INFO_V1(segid_forget);
PG_FUNCTION_INFO_V1(segid_citus_spread);

static void
check_owner(const char *name, SegidObjectKind kind, const NameData *owner)
{
	if (!segid_owner_is(owner, GetUserId()))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of %s \"%s\"", segid_object_noun(kind), name),
				errhint("Its owner is \"%s\". The database's owner and superusers may administer it too.",
						NameStr(*owner)));
}

static void
read_as_owner(const char *tag, SegidDefinition *definition)
{
	segid_definition_require(tag, definition);
	check_owner(tag, SEGID_TAG, &definition->owner);
}

/* Refuses a user who may not administer the tag, counter or prefix of that name. */
SegidObject
segid_admin_check(const char *name)
{
	SegidObject object = {0};

	if (!segid_object_find(name, &object))
		segid_object_report_missing(name, SEGID_TAG);
	check_owner(name, object.kind, &object.owner);
	return object;
}

/* The same, and then nobody else can change it until the transaction ends. */
SegidObject
segid_admin_lock_object(const char *name)
{
	SegidDefinition definition;
	SegidObject object;

	segid_object_lock(name, segid_admin_check(name).kind);
	object = segid_admin_check(name);
	if (object.kind == SEGID_TAG && segid_definition_read(name, &definition) &&
		!segid_definition_is_guarded(name, &definition))
		segid_report_obstacle(name, &definition, SEGID_UNGUARDED);
	return object;
}

/* The same for a tag, whose definition it reads. */
void
segid_admin_lock(const char *tag, SegidDefinition *definition)
{
	(void) segid_admin_lock_object(tag);
	segid_definition_require(tag, definition);
}

/* Makes a change to a definition or its grants take effect, on every node. */
void
segid_announce_change(const char *name)
{
	segid_definition_changed(name);
	segid_citus_tell(name, "change", NULL);
}

/* Refuses to drop a counter that fills a column. */
static void
check_numbers_no_column(const char *counter)
{
	static SegidStatement statement = {
		"SELECT format('%s.%I', table_name, column_name) FROM segid.numbered_columns WHERE counter = $1 ORDER BY 1 LIMIT 1", {TEXTOID}};
	NullableDatum argument = segid_text(counter);
	TupleDesc description;
	HeapTuple row;

	if (segid_statement_run(&statement, &argument, &row, &description) > 0)
		ereport(ERROR,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop counter \"%s\" because it numbers column %s",
					   counter, SPI_getvalue(row, description, 1)),
				errhint("Call segid_unnumber_column first, or pass force => true."));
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
		char *label = table != NULL ? psprintf("%s.%s", quote_qualified_identifier(schema, table),
											   quote_identifier(NameStr(column->name)))
									: NULL;

		if (first == NULL || (label != NULL && strcmp(label, first) < 0))
			first = label;
	}
	if (first != NULL)
		ereport(ERROR,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop tag \"%s\" because a column default draws from it", tag),
				errdetail("Column %s%s uses it.", first,
						  list_length(columns) > 1 ? psprintf(", with %d more in segid.columns,",
															  list_length(columns) - 1)
												   : ""),
				errhint("Change the default first, or pass force => true."));
}

/* Also true once a concurrent drop, which this waits for, has committed. */
static bool
is_gone(const char *name)
{
	SegidObject object;

	if (!segid_object_find(name, &object))
		return true;
	/* Only those who may drop it may lock it. */
	if (segid_owner_is(&object.owner, GetUserId()))
		segid_object_lock(name, object.kind);
	return !segid_object_find(name, &object);
}

Datum
segid_drop(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidObjectKind kind;

	segid_check_writable("segid_drop()");
	if (segid_flag_argument(fcinfo, 1) && is_gone(tag))
	{
		ereport(NOTICE, errmsg("tag \"%s\" does not exist, skipping", tag));
		PG_RETURN_VOID();
	}
	kind = segid_admin_lock_object(tag).kind;
	if (kind == SEGID_TAG && !segid_flag_argument(fcinfo, 2))
		check_unused(tag);
	if (kind == SEGID_COUNTER && !segid_flag_argument(fcinfo, 2))
		check_numbers_no_column(tag);
	segid_object_delete(tag, kind);
	segid_announce_change(tag);
	PG_RETURN_VOID();
}

/* A role's name, or "public" in any case. */
static const char *
role_argument(FunctionCallInfo fcinfo)
{
	char *role = segid_name_argument(fcinfo, 1, "role");

	return pg_strcasecmp(role, SEGID_PUBLIC) == 0 && !OidIsValid(get_role_oid(role, true))
			   ? SEGID_PUBLIC
			   : role;
}

Datum
segid_grant(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	const char *role = role_argument(fcinfo);

	segid_check_writable("segid_grant()");
	(void) segid_admin_lock_object(tag);
	(void) get_role_oid_or_public(role);
	segid_grants_add(tag, role);
	segid_announce_change(tag);
	PG_RETURN_VOID();
}

Datum
segid_revoke(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	const char *role = role_argument(fcinfo);

	segid_check_writable("segid_revoke()");
	(void) segid_admin_lock_object(tag);

	/* The grant of a dropped role can be revoked, but a misspelled name must not pass for success. */
	if (!segid_grants_remove(tag, role))
		(void) get_role_oid_or_public(role);
	segid_announce_change(tag);
	PG_RETURN_VOID();
}

/* Refuses to advance beyond max_value, or a snowflake tag into the future. */
static void
check_past(const char *tag, const SegidDefinition *definition, int64 past, int64 max_id)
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
	segid_citus_tell(tag, "check advance", psprintf("%lld", (long long) past));
	check_past(tag, &definition, past, has_mark ? mark.max_id : 0);

	/* The caller vouches for the value, so it can stand in for a mark that a restore left out. */
	if (!has_mark && segid_mark_insert(tag, Max(past, definition.start - 1)))
		segid_mark_inserted(tag);
	if (has_mark && segid_activity_entry(segid_tag_entry(tag), NULL, &view) && view.primed)
		mark.max_id = view.cursor;
	(void) segid_command(segid_tag_get(tag), SEGID_ADVANCE, past);
	segid_deadline_end();
	segid_citus_tell(tag, "advance", psprintf("%lld", (long long) past));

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
	if (action != SEGID_RESUME)
		segid_citus_tell(tag, action == SEGID_FREEZE ? "freeze" : "thaw", NULL);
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
	segid_citus_tell(tag, "forget", NULL);
	PG_RETURN_VOID();
}

/* For segid_distribute. The second argument has the highest stored ID of each group. */
Datum
segid_citus_spread(PG_FUNCTION_ARGS)
{
	char *name = segid_tag_argument(fcinfo);

	segid_check_writable("segid_distribute()");
	(void) segid_admin_lock_object(name);
	segid_citus_tell(name, "distribute", TextDatumGetCString(PG_GETARG_DATUM(1)));
	PG_RETURN_VOID();
}
