/*
 * recall.c
 *		Reading a tag's definition and grants through the copies in shared memory.
 *
 * To open one of the tables costs a new connection more than all the rest of its first draw.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "backend/recall.h"
#include "shmem/memo.h"

/* Names a memo, and fills it in if there is a copy that is still good. */
static bool
recall(SegidMemo *memo, SegidTable table, const char *tag, Oid user)
{
	*memo = (SegidMemo){.name = {MyDatabaseId, segid_table_oid(table)}, .user = user};
	strlcpy(memo->name.key, tag, sizeof(memo->name.key));
	return segid_memo_get(memo) && segid_row_is_unchanged(table, &memo->stamp);
}

/* The same as segid_definition_require. */
void
segid_recall_definition(const char *tag, SegidDefinition *definition)
{
	SegidMemo memo;

	if (!recall(&memo, SEGID_TAGS, tag, InvalidOid))
	{
		if (!segid_definition_read_row(tag, &memo.definition, &memo.stamp))
			segid_object_report_missing(tag, SEGID_TAG);
		segid_memo_put(&memo);
	}
	memcpy(definition, &memo.definition, sizeof(SegidDefinition));
	segid_definition_complete(tag, definition);
}

/* Whether a grant lets a user draw. */
bool
segid_recall_grant(const char *tag, Oid user)
{
	SegidMemo memo;

	if (recall(&memo, SEGID_GRANTS, tag, user) && segid_grant_covers(&memo.grantee, user))
		return true;
	if (!segid_grant_find(tag, user, &memo.grantee, &memo.stamp))
		return false;
	segid_memo_put(&memo);
	return true;
}
