/*
 * grant.c
 *		Rows of segid.grants.
 *
 * A grant lets a role draw from a tag, a counter or a prefix. The table's key has the role's stored
 * name, which a rename leaves behind. So before an object's grants are changed, they are all stored
 * again under their roles' present names. The caller has locked the object.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "store/grant.h"
#include "store/statement.h"
#include "store/tables.h"

static void
parse_row(Relation rel, HeapTuple row, SegidGrant *grant)
{
	/* Before version 1.2 there is no such column, and every grant allows it. */
	int column = SPI_fnumber(RelationGetDescr(rel), "may_reserve");
	bool may_reserve = column <= 0 || DatumGetBool(segid_table_column(rel, row, column));

	namestrcpy(&grant->stored_name, segid_role_stored_name(rel, row));
	segid_role_read(rel, row, &grant->role);
	grant->right = may_reserve ? SEGID_RIGHT_RESERVE : SEGID_RIGHT_DRAW;
}

/* Whether a grant gives a user a right. */
bool
segid_grant_covers(const SegidGrant *grant, Oid user, SegidRight right)
{
	return grant->right >= right &&
		   (segid_role_is_public(&grant->role) || segid_role_covers(&grant->role, user));
}

/*
 * Looks for a grant that gives a user a right on an object, and sets "grant" to it. If "stamp" is
 * not null, it gets what is needed to tell later that the grant's row is unchanged.
 */
bool
segid_grant_find(const char *name, Oid user, SegidRight right, SegidGrant *grant,
				 SegidRowStamp *stamp)
{
	Relation rel = segid_table_open(SEGID_GRANTS);
	HeapTuple found = NULL;
	ListCell *cell;

	foreach (cell, segid_table_rows(rel, name))
	{
		parse_row(rel, lfirst(cell), grant);
		if (segid_grant_covers(grant, user, right))
		{
			found = lfirst(cell);
			break;
		}
	}
	if (found != NULL && stamp != NULL)
		*stamp = segid_row_stamp(rel, found);
	segid_table_close(rel);
	return found != NULL;
}

static List *
read_grants(const char *name)
{
	Relation rel = segid_table_open(SEGID_GRANTS);
	List *grants = NIL;
	ListCell *cell;

	foreach (cell, segid_table_rows(rel, name))
	{
		SegidGrant *grant = palloc(sizeof(SegidGrant));

		parse_row(rel, lfirst(cell), grant);
		grants = lappend(grants, grant);
	}
	segid_table_close(rel);
	return grants;
}

/* Returns the names of the objects on which this very role has a grant. */
List *
segid_grants_of_role(Oid role)
{
	Relation rel = segid_table_open(SEGID_GRANTS);
	List *names = NIL;
	ListCell *cell;

	foreach (cell, segid_table_rows(rel, NULL))
	{
		SegidGrant grant;

		parse_row(rel, lfirst(cell), &grant);
		if (segid_role_oid(&grant.role) == role)
			names = lappend(names, TextDatumGetCString(segid_table_column(rel, lfirst(cell), 1)));
	}
	segid_table_close(rel);
	return names;
}

/* Returns the object's grant that is stored under this role name, or null. */
const SegidGrant *
segid_grant_stored_as(const char *name, const char *role)
{
	ListCell *cell;

	foreach (cell, read_grants(name))
	{
		const SegidGrant *grant = lfirst(cell);

		if (strcmp(NameStr(grant->stored_name), role) == 0)
			return grant;
	}
	return NULL;
}

static bool
delete_row(const char *name, const char *stored_name)
{
	static SegidStatement statement = {"DELETE FROM segid.grants WHERE tag = $1 AND role = $2",
									   {TEXTOID, TEXTOID}};
	NullableDatum arguments[] = {segid_text_or_null(name), segid_text_or_null(stored_name)};

	return segid_statement_run(&statement, arguments, NULL, NULL) > 0;
}

/*
 * Stores a grant in place of any under that name, which is this role's or a dropped one's. The
 * table's trigger adds the OID.
 */
static void
store_row(const char *name, const char *role, SegidRight right)
{
	static SegidStatement statements[] = {
		[SEGID_RIGHT_DRAW] = {
			"INSERT INTO segid.grants (tag, role, may_reserve) VALUES ($1, $2, false)"
			" ON CONFLICT DO NOTHING",
			{TEXTOID, TEXTOID},
		},
		[SEGID_RIGHT_RESERVE] = {
			"INSERT INTO segid.grants VALUES ($1, $2) ON CONFLICT DO NOTHING",
			{TEXTOID, TEXTOID},
		},
	};
	NullableDatum arguments[] = {segid_text_or_null(name), segid_text_or_null(role)};
	const SegidGrant *old = segid_grant_stored_as(name, role);

	if (old != NULL)
	{
		if (segid_role_is_public(&old->role) || OidIsValid(segid_role_oid(&old->role)))
			right = Max(right, old->right);
		(void) delete_row(name, role);
	}
	(void) segid_statement_run(&statements[right], arguments, NULL, NULL);
}

/* All the old rows go before any is stored again, since two roles may have swapped names. */
static void
follow_renames(const char *name)
{
	List *renamed = NIL;
	ListCell *cell;

	foreach (cell, read_grants(name))
	{
		SegidGrant *grant = lfirst(cell);
		const char *stored_name = NameStr(grant->stored_name);

		if (strcmp(stored_name, segid_role_name(&grant->role)) != 0 &&
			delete_row(name, stored_name))
			renamed = lappend(renamed, grant);
	}
	foreach (cell, renamed)
	{
		const SegidGrant *grant = lfirst(cell);

		store_row(name, segid_role_name(&grant->role), grant->right);
	}
}

/* Gives a right to the role that has this name now. A greater right that it has stays. */
void
segid_grants_add(const char *name, const char *role, SegidRight right)
{
	follow_renames(name);
	store_row(name, role, right);
}

/* Deletes the grant of a role, or of a dropped one of that name. False if there was none. */
bool
segid_grants_remove(const char *name, const char *role)
{
	follow_renames(name);
	return delete_row(name, role);
}
