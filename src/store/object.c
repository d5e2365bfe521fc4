/*
 * object.c
 *		What tags, counters and prefixes have in common: one set of names, an owner, and grants.
 *
 * An object is any of the three. Each kind has a table of definitions, whose key is the name, and
 * all share segid.grants. The owner may alter or drop an object, and a grant lets a role draw from
 * it.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "store/citus.h"
#include "store/object.h"
#include "store/statement.h"

/* What differs between the kinds. The two "how_to" texts are hints for errors. */
typedef struct Kind
{
	const char *noun;
	SegidTable table;
	const char *how_to_create;
	const char *how_to_use;
	SegidStatement lock;
	SegidStatement set_owner;
	SegidStatement set_owner_name; /* before version 1.2 */
	SegidStatement delete;
} Kind;

/* The SQL of a Kind's statements, for a table and its key column. */
#define LOCK_SQL(table, key) "SELECT FROM segid." table " WHERE " key " = $1 FOR NO KEY UPDATE"
#define SET_OWNER_SQL(table, key) \
	"UPDATE segid." table " SET owner = $2, owner_role = $2::segid.role WHERE " key " = $1"
#define SET_NAME_SQL(table, key) "UPDATE segid." table " SET owner = $2 WHERE " key " = $1"
#define DELETE_SQL(table, key) \
	"WITH grants AS (DELETE FROM segid.grants WHERE tag = $1)" \
	" DELETE FROM segid." table " WHERE " key " = $1"

static Kind kinds[SEGID_OBJECT_KINDS] = {
	[SEGID_TAG] = {
		.noun = "tag",
		.table = SEGID_TAGS,
		.how_to_create = "Create it with segid_create, or run segid_sync() to create the tags that column defaults name, above their data.",
		.how_to_use = "Draw from it with segid_next.",
		.lock = {LOCK_SQL("tags", "tag"), {TEXTOID}},
		.set_owner = {SET_OWNER_SQL("tags", "tag"), {TEXTOID, TEXTOID}},
		.set_owner_name = {SET_NAME_SQL("tags", "tag"), {TEXTOID, TEXTOID}},
		.delete = {DELETE_SQL("tags", "tag"), {TEXTOID}},
	},
	[SEGID_COUNTER] = {
		.noun = "counter",
		.table = SEGID_COUNTERS,
		.how_to_create = "Create it with segid_create_counter. If a column has its numbers already, then run segid_number_column again.",
		.how_to_use = "Use segid_number, segid_label or segid_advance_counter.",
		.lock = {LOCK_SQL("counter_definitions", "counter"), {TEXTOID}},
		.set_owner = {SET_OWNER_SQL("counter_definitions", "counter"), {TEXTOID, TEXTOID}},
		.set_owner_name = {SET_NAME_SQL("counter_definitions", "counter"), {TEXTOID, TEXTOID}},
		.delete = {DELETE_SQL("counter_definitions", "counter"), {TEXTOID}},
	},
	[SEGID_PREFIX] = {
		.noun = "prefix",
		.table = SEGID_PREFIXES,
		.how_to_create = "Create it with segid_create_prefix. If it has given out IDs before, it needs the same key.",
		.how_to_use = "Use segid_public or segid_parse.",
		.lock = {LOCK_SQL("prefixes", "prefix"), {TEXTOID}},
		.set_owner = {SET_OWNER_SQL("prefixes", "prefix"), {TEXTOID, TEXTOID}},
		.set_owner_name = {SET_NAME_SQL("prefixes", "prefix"), {TEXTOID, TEXTOID}},
		.delete = {DELETE_SQL("prefixes", "prefix"), {TEXTOID}},
	},
};

const char *
segid_object_noun(SegidObjectKind kind)
{
	return kinds[kind].noun;
}

/*
 * Finds the kind and the owner of the object with this name, as committed now or as this
 * transaction has changed it. Returns false if there is none.
 */
bool
segid_object_find(const char *name, SegidObject *object)
{
	HeapTuple row = NULL;

	for (SegidObjectKind kind = 0; kind < SEGID_OBJECT_KINDS && row == NULL; kind++)
	{
		Relation rel;

		/* A database that is still at version 1.0 has only tags. */
		if (kind != SEGID_TAG && !segid_table_exists(kinds[kind].table))
			break;
		rel = segid_table_open(kinds[kind].table);
		row = segid_table_fetch(rel, name);
		if (row != NULL)
		{
			object->kind = kind;
			segid_role_read(rel, row, &object->owner);
		}
		segid_table_close(rel);
	}
	return row != NULL;
}

/* Returns a name in lower case, without white space, underscores or hyphens. */
static char *
without_case_and_spacing(const char *tag)
{
	char *folded = str_tolower(tag, strlen(tag), DEFAULT_COLLATION_OID);
	char *out = folded;

	for (const char *in = folded; *in != '\0'; in++)
		if (strchr(" \t\r\n_-", *in) == NULL)
			*out++ = *in;
	*out = '\0';
	return folded;
}

/* Returns an existing name of this kind that differs only in case or spacing, or null. */
static char *
near_match(const char *name, SegidObjectKind kind)
{
	char *wanted = without_case_and_spacing(name);
	Relation rel = segid_table_open(kinds[kind].table);
	char *match = NULL;
	ListCell *cell;

	foreach (cell, segid_table_rows(rel, NULL))
	{
		char *candidate = TextDatumGetCString(segid_table_column(rel, lfirst(cell), 1));

		if (match == NULL && strcmp(without_case_and_spacing(candidate), wanted) == 0)
			match = candidate;
	}
	segid_table_close(rel);
	return match;
}

/* Raises the error for a name that nothing of that kind has. It suggests what was meant. */
void
segid_object_report_missing(const char *name, SegidObjectKind kind)
{
	SegidObject other;
	char *match;

	if (segid_object_find(name, &other) && other.kind != kind)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is a %s, not a %s", name, kinds[other.kind].noun, kinds[kind].noun),
				kind == SEGID_TAG
					? errdetail("Only a tag has a mark, a fence, a freeze, a step, blocks and a horizon.")
					: 0,
				errhint("%s", kinds[other.kind].how_to_use));
	if (segid_citus_group() > 0)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s \"%s\" does not exist on this Citus worker", kinds[kind].noun, name),
				kind == SEGID_COUNTER
					? errhint("Counters are on the coordinator. Draw there, with INSERT ... VALUES or COPY.")
					: errhint("Run SELECT * FROM segid_distribute() on the coordinator. If this transaction has created it, commit first."));
	match = near_match(name, kind);
	ereport(ERROR,
			errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("%s \"%s\" does not exist", kinds[kind].noun, name),
			match != NULL ? errhint("Perhaps you meant \"%s\".", match)
						  : errhint("%s", kinds[kind].how_to_create));
}

/*
 * Raises an error if an object of another kind has this name, or an open transaction is creating
 * one. No unique index spans the tables, so call this after inserting the row: of two transactions
 * that do so at once, at least one then sees the other's row.
 */
void
segid_object_check_name_is_free(const char *name, SegidObjectKind kind)
{
	for (SegidObjectKind other = 0;
		 other < SEGID_OBJECT_KINDS && segid_table_exists(kinds[other].table); other++)
	{
		Relation rel;
		SnapshotData dirty;

		if (other == kind)
			continue;
		InitDirtySnapshot(dirty);
		rel = segid_table_open(kinds[other].table);
		if (segid_table_scan(rel, name, &dirty) != NIL)
			ereport(ERROR,
					errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("%s \"%s\" already exists", kinds[other].noun, name),
					errdetail("Tags, counters and prefixes share one set of names."),
					errhint("Choose another name."));
		segid_table_close(rel);
	}
}

/* Whether a user has an owner's rights, as superusers and the database's owner always do. */
bool
segid_has_owner_rights(const SegidRole *owner, Oid user)
{
	return object_ownercheck(DatabaseRelationId, MyDatabaseId, user) ||
		   segid_role_covers(owner, user);
}

/* Whether a user has a right on an object. "owner" is its owner, as the caller has just read it. */
static bool
has_right(const char *name, const SegidRole *owner, Oid user, SegidRight right)
{
	SegidObject latest;
	SegidGrant grant;

	if (segid_has_owner_rights(owner, user) || segid_grant_find(name, user, right, &grant, NULL))
		return true;

	/*
	 * Read the owner again. A transaction that has committed since the caller read it may have both
	 * revoked the grant and made the user the owner.
	 */
	return segid_object_find(name, &latest) && segid_has_owner_rights(&latest.owner, user);
}

/* Whether a user may draw from an object. */
bool
segid_object_usable_by(const char *name, const SegidRole *owner, Oid user)
{
	return has_right(name, owner, user, SEGID_RIGHT_DRAW);
}

static int
hint_at_grant(const char *name)
{
	return errhint("Have its owner run segid_grant(%s, %s).", quote_literal_cstr(name),
				   quote_literal_cstr(GetUserNameFromId(GetUserId(), false)));
}

/* Raises an error unless the current user may draw from an object. */
void
segid_object_check_may_draw(const char *name, SegidObjectKind kind, const SegidRole *owner)
{
	if (!segid_object_usable_by(name, owner, GetUserId()))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for %s \"%s\"", kinds[kind].noun, name),
				hint_at_grant(name));
}

/* Raises an error unless the current user, who may draw from a tag, may also reserve its IDs. */
void
segid_object_check_may_reserve(const char *tag, const SegidRole *owner)
{
	if (!has_right(tag, owner, GetUserId(), SEGID_RIGHT_RESERVE))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to reserve IDs of tag \"%s\"", tag),
				errdetail("A grant from segid_adopt or segid_sync allows only drawing."),
				hint_at_grant(tag));
}

/*
 * Keeps others from altering or dropping an object until this transaction ends. The object may have
 * been dropped during the wait, so the caller must read it again. One that exists but is too new
 * for the transaction's snapshot cannot be locked, which is a serialization failure.
 */
void
segid_object_lock(const char *name, SegidObjectKind kind)
{
	NullableDatum argument = segid_text_or_null(name);
	SegidObject object;

	if (segid_statement_run(&kinds[kind].lock, &argument, NULL, NULL) == 0 &&
		segid_object_find(name, &object))
		ereport(ERROR,
				errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("%s \"%s\" was created by a concurrent transaction",
					   kinds[object.kind].noun, name),
				errhint("Try the transaction again."));
}

void
segid_object_set_owner(const char *name, const SegidObject *object)
{
	NullableDatum arguments[] = {segid_text_or_null(name),
								 segid_text_or_null(segid_role_name(&object->owner))};
	Kind *kind = &kinds[object->kind];
	Relation rel = segid_table_open(kind->table);
	bool stores_id = segid_role_columns(rel).id > 0;

	/* Keep the lock, so that the extension's update cannot add the column in between. */
	table_close(rel, NoLock);
	(void) segid_statement_run(stores_id ? &kind->set_owner : &kind->set_owner_name, arguments,
							   NULL, NULL);
}

/*
 * Deletes an object's definition and grants. A tag's mark, a counter's counts and a prefix's key
 * stay, so that a new object of that name goes on from them.
 */
void
segid_object_delete(const char *name, SegidObjectKind kind)
{
	NullableDatum argument = segid_text_or_null(name);

	(void) segid_statement_run(&kinds[kind].delete, &argument, NULL, NULL);
}

/*
 * Deletes the counts or the key that a dropped counter or prefix has left behind. Returns whether
 * there were any.
 */
bool
segid_object_forget(const char *name)
{
	static SegidStatement statement = {
		"WITH counts AS (DELETE FROM segid.counter_numbers WHERE counter = $1 RETURNING 1),"
		" keys AS (DELETE FROM segid.prefix_keys"
		"  WHERE prefix IN ($1, '" SEGID_SPARE "' || $1) RETURNING 1)"
		" TABLE counts UNION ALL TABLE keys LIMIT 1",
		{TEXTOID},
	};
	NullableDatum argument = segid_text_or_null(name);

	return segid_table_exists(SEGID_COUNTERS) &&
		   segid_statement_run(&statement, &argument, NULL, NULL) > 0;
}
