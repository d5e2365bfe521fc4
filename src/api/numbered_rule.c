/*
 * numbered_rule.c
 *		Who may have a row numbered, and which numbers a row may bring or change.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/pquery.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "api/numbered_rule.h"
#include "base/restore.h"
#include "store/row_policy.h"

/*
 * Raises an error unless a row that the current user writes may use the counter. As with an
 * identity column, the right of the table's owner is enough.
 *
 * Without the triggers that check stored rows, a row that row security goes on to refuse would move
 * its scope. There the user needs the right itself.
 */
void
segid_rule_check_writer(Relation rel, const SegidNumbering *numbering, SegidCounter *counter)
{
	if (counter->cached.allowed != GetUserId() &&
		(!segid_numbering_is_granted(rel, counter) ||
		 (!numbering->checked && OidIsValid(segid_policy_table(rel)))))
		segid_cached_check_user(&counter->cached);
}

/*
 * Whether a row must not draw yet, because row security is about to refuse it. That does not matter
 * for a user who may draw from any scope. One with no right on the table is writing through a view,
 * and so under the policies of another role.
 */
bool
segid_rule_is_refused(Relation rel, const SegidNumbering *numbering, SegidCounter *counter,
					  TupleTableSlot *row, bool is_update)
{
	AclMode right = is_update ? ACL_UPDATE : ACL_INSERT;
	Oid table = segid_policy_table(rel);

	return OidIsValid(table) &&
		   (pg_class_aclcheck(table, GetUserId(), right) == ACLCHECK_OK ||
			pg_attribute_aclcheck_all(table, GetUserId(), right, ACLMASK_ANY) == ACLCHECK_OK) &&
		   !segid_object_usable_by(numbering->counter, &counter->cached.owner, GetUserId()) &&
		   segid_policy_refuses(table, row, numbering->column.number, is_update);
}

static bool
same_text(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool
is_unchanged(const SegidNumberedRow *row, const SegidNumberedRow *old)
{
	return same_text(row->value, old->value) && same_text(row->scope, old->scope) &&
		   row->due == old->due && row->time.isnull == old->time.isnull &&
		   (row->time.isnull || row->time.value == old->time.value);
}

/*
 * Whether an administrator is loading a dump. Its rows are history, and must come back even if a
 * label and its date disagree. The counter is NULL if it has yet to be loaded.
 */
static bool
is_restoring(const SegidCounter *counter)
{
	return segid_session_is_restoring() &&
		   (counter == NULL || segid_counter_is_administered(counter));
}

/*
 * Whether a new row comes from a dump, and so must stay blank if it is. Only COPY counts, since
 * people add their own INSERTs to the end of a dump.
 */
bool
segid_rule_is_restored(const SegidNumbering *numbering, const SegidFlight *flight)
{
	return segid_session_is_restoring() && flight->depth == 1 && ActivePortal != NULL &&
		   ActivePortal->commandTag == CMDTAG_COPY &&
		   is_restoring(segid_counter_find(numbering->counter));
}

static void
refuse_disagreement(const SegidNumbering *numbering, const SegidNumberedRow *row, const char *what)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("number \"%s\" of gapless counter \"%s\" does not belong to the row's %s",
				   row->value, numbering->counter, what),
			errhint("Leave a new row's number out. If the row has its number already, cancel the document and issue another."));
}

/*
 * Checks the change of a row that had the number "had". Returns whether it still has that number.
 * A gapless one must, and its time must not leave the number's period.
 */
static bool
keeps_number(const SegidNumbering *numbering, const SegidCounter *counter,
			 const SegidNumberedRow *row, const SegidNumberedRow *old, const SegidStoredNumber *had)
{
	SegidStoredNumber has;
	bool same = segid_numbered_parse(numbering, counter, row, &has) && has.number == had->number &&
				strcmp(row->scope, old->scope) == 0 && strcmp(has.period, had->period) == 0;

	if (!counter->definition.gapless)
		return same;
	if (!same)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot change a number of gapless counter \"%s\", or move it to another scope or period",
					   numbering->counter),
				errdetail("Number %lld would be missing.", (long long) had->number),
				errhint("Cancel the document, and issue another."));
	if (!has.agrees && !segid_numbered_same_period(numbering, counter, row, old))
		refuse_disagreement(numbering, row, "date");
	return true;
}

/*
 * Checks a new value that a gapless counter cannot read. A draft may have any placeholder, but must
 * not be posted with that in place of a number.
 */
static void
check_unreadable(const SegidNumbering *numbering, const SegidCounter *counter,
				 const SegidNumberedRow *row, const SegidNumberedRow *old)
{
	bool is_new = old == NULL || !same_text(row->value, old->value);

	if (is_new && segid_numbered_shows_scope(numbering, counter))
		refuse_disagreement(numbering, row, "scope");
	if (AttributeNumberIsValid(numbering->when.number) && !numbering->keep_unreadable && row->due &&
		(is_new || !old->due))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("gapless counter \"%s\" cannot read \"%s\" in column \"%s\"",
					   numbering->counter, row->value, numbering->column.name),
				errdetail("The row is due, and would have no number of the series."),
				errhint("Set the column to null, and the row gets the next number."));
}

/*
 * Checks a value that a row has not drawn, and raises the counter so that it is never issued.
 * Returns whether that raised it. For an UPDATE, "old" is the row as it was.
 *
 * A missing counter is no error. A restore may load the rows before the counter, and the restored
 * counts then cover them.
 */
bool
segid_rule_take_value(Relation rel, const SegidNumbering *numbering, const SegidNumberedRow *row,
					  const SegidNumberedRow *old)
{
	bool is_news = old == NULL || old->value == NULL ? row->value != NULL : !is_unchanged(row, old);
	SegidCounter *counter = is_news ? segid_counter_find(numbering->counter) : NULL;
	SegidStoredNumber number;
	const SegidScopeState *known;
	SegidScope scope;
	bool readable;

	if (counter == NULL ||
		(old != NULL && segid_numbered_parse(numbering, counter, old, &number) &&
		 keeps_number(numbering, counter, row, old, &number)))
		return false;
	readable = segid_numbered_parse(numbering, counter, row, &number);
	if (counter->definition.gapless && !is_restoring(counter))
	{
		if (readable && !number.agrees && !row->time.isnull)
			refuse_disagreement(numbering, row, "date");
		if (!readable && row->value != NULL)
			check_unreadable(numbering, counter, row, old);
	}
	if (!readable)
		return false;

	/* The number that a row gets at the commit comes here too, perhaps under another user. */
	scope = (SegidScope){numbering->counter, row->scope, number.period};
	known = segid_scope_find(&scope);
	if (known == NULL || !known->expected || number.number != known->last_given)
		segid_rule_check_writer(rel, numbering, counter);
	return segid_counter_accept(counter, &scope, number.number, number.number);
}
