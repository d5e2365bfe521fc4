/*
 * horizon_rights.c
 *		Who may know how far a tag or a sequence has got.
 *
 * The position tells how many rows there are, so row security hides it as it hides the rows.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "backend/horizon_rights.h"
#include "store/object.h"
#include "store/sequence_uses.h"

/*
 * Raises an error unless the current user may know how far a sequence has got. That takes a right
 * on it, or the right to read every row of the column that owns it. A tag is checked as it is read.
 */
void
segid_horizon_check_rights(SegidSource source)
{
	Oid user = GetUserId();
	AttrNumber column;
	bool missing = false;
	Oid table;

	if (source.tag != NULL || get_rel_relkind(source.sequence) != RELKIND_SEQUENCE ||
		pg_class_aclcheck_ext(source.sequence, user, ACL_SELECT | ACL_USAGE | ACL_UPDATE,
							  &missing) == ACLCHECK_OK ||
		missing)
		return;
	table = segid_sequence_table(source.sequence, &column);
	if (!OidIsValid(table) || check_enable_rls(table, InvalidOid, true) == RLS_ENABLED ||
		(pg_class_aclcheck_ext(table, user, ACL_SELECT, &missing) != ACLCHECK_OK &&
		 pg_attribute_aclcheck_ext(table, column, user, ACL_SELECT, &missing) != ACLCHECK_OK))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(source.sequence));
}

static bool
hides_rows(const char *tag)
{
	SegidCoverage coverage = segid_coverage_of((SegidSource){tag, InvalidOid});
	ListCell *cell;

	foreach (cell, coverage.secured)
	{
		if (check_enable_rls(((SegidGuard *) lfirst(cell))->table, InvalidOid, true) == RLS_ENABLED)
			return true;
	}
	return false;
}

/* Whether a tag's position is hidden from the current user. The two roles see sequences' too. */
bool
segid_tag_is_hidden(const char *tag)
{
	Oid user = GetUserId();
	SegidObject object;

	/* The views and functions of earlier versions would take a hidden number for zero. */
	return OidIsValid(segid_guard_function()) && !has_privs_of_role(user, ROLE_PG_READ_ALL_STATS) &&
		   !has_privs_of_role(user, ROLE_PG_READ_ALL_DATA) && hides_rows(tag) &&
		   segid_object_find(tag, &object) && !segid_object_usable_by(tag, &object.owner, user);
}
