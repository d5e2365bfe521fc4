/*
 * definition_cache.c
 *		Reading a tag's definition and grants through the copies in shared memory.
 *
 * To open one of the tables costs a new connection more than all the rest of its first draw.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "backend/definition_cache.h"
#include "shmem/definition_cache.h"

/* Names a cached, and fills it in if there is a copy that is still good. */
static bool
recall(SegidCachedRow *cached, SegidTable table, const char *tag, Oid user)
{
	*cached = (SegidCachedRow){.name = {MyDatabaseId, segid_table_oid(table)}, .user = user};
	strlcpy(cached->name.key, tag, sizeof(cached->name.key));
	return segid_cached_row_get(cached) && segid_row_is_unchanged(table, &cached->stamp);
}

/* The same as segid_definition_require. */
void
segid_cached_definition(const char *tag, SegidDefinition *definition)
{
	SegidCachedRow cached;

	if (!recall(&cached, SEGID_TAGS, tag, InvalidOid))
	{
		if (!segid_definition_read_row(tag, &cached.definition, &cached.stamp))
			segid_object_report_missing(tag, SEGID_TAG);
		segid_cached_row_put(&cached);
	}
	memcpy(definition, &cached.definition, sizeof(SegidDefinition));
	segid_definition_complete(tag, definition);
}

/* Whether a grant lets a user draw. */
bool
segid_cached_grant(const char *tag, Oid user)
{
	SegidCachedRow cached;

	if (recall(&cached, SEGID_GRANTS, tag, user) && segid_grant_covers(&cached.grantee, user))
		return true;
	if (!segid_grant_find(tag, user, &cached.grantee, &cached.stamp))
		return false;
	segid_cached_row_put(&cached);
	return true;
}
