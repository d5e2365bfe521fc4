/*
 * replication.c
 *		How the tables take part in logical replication.
 *
 * A subscriber must not issue the IDs of a tag that its publisher issues, so segid has to know when
 * it is one. For built-in replication, the system catalogs say which tables are subscribed. Other
 * tools, such as pglogical, have in common only that they write under a replication origin. So a
 * mark that such a tool writes records the origin's name, and counts as received from another
 * server until that origin is dropped.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_subscription.h"
#include "catalog/pg_subscription_rel.h"
#include "replication/logicalworker.h"
#include "replication/origin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "store/columns.h"
#include "store/replication.h"

/* Whether the row being written comes from another server, by any kind of logical replication. */
bool
segid_write_is_replicated(void)
{
	return IsLogicalWorker() || replorigin_session_origin != InvalidRepOriginId;
}

/*
 * Whether a subscription counts as running. One that an error may have disabled is no sign that the
 * publisher has stopped, and nothing tells segid of that moment. If it brings the marks, they show
 * by their lineage that they are another server's. If not, it counts until it is dropped.
 */
static bool
is_running(const FormData_pg_subscription *subscription)
{
	return subscription->subenabled ||
		   (subscription->subdisableonerr &&
			!SearchSysCacheExists2(SUBSCRIPTIONRELMAP,
								   ObjectIdGetDatum(segid_table_oid(SEGID_MARKS)),
								   ObjectIdGetDatum(subscription->oid)));
}

static bool
has_enabled_subscription(Relation rel, Oid table)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	bool enabled = false;

	ScanKeyInit(&key, Anum_pg_subscription_rel_srrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(rel, SubscriptionRelSrrelidSrsubidIndexId, true, NULL, 1, &key);
	while (!enabled && HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Oid id = ((Form_pg_subscription_rel) GETSTRUCT(row))->srsubid;
		HeapTuple subscription = SearchSysCache1(SUBSCRIPTIONOID, ObjectIdGetDatum(id));

		if (HeapTupleIsValid(subscription))
		{
			enabled = is_running((Form_pg_subscription) GETSTRUCT(subscription));
			ReleaseSysCache(subscription);
		}
	}
	systable_endscan(scan);
	return enabled;
}

/* Whether a table is in an enabled subscription of the built-in kind. */
bool
segid_relation_subscribed(Oid oid)
{
	Relation rel = table_open(SubscriptionRelRelationId, AccessShareLock);

	/* The catalog is usually empty, and a new connection gets its size faster than its index. */
	bool enabled = RelationGetNumberOfBlocks(rel) > 0 && has_enabled_subscription(rel, oid);

	table_close(rel, AccessShareLock);
	return enabled;
}

bool
segid_table_subscribed(SegidTable table)
{
	return segid_relation_subscribed(segid_table_oid(table));
}

/* Whether rows arrive in a table, or in a partition or a parent that may lack its default. */
static bool
family_subscribed(Relation rel, Oid table)
{
	List *family = find_all_inheritors(table, NoLock, NULL);
	ListCell *cell;

	if (get_rel_relispartition(table))
		family = list_concat(family, get_partition_ancestors(table));
	foreach (cell, family)
	{
		if (has_enabled_subscription(rel, lfirst_oid(cell)))
			return true;
	}
	return false;
}

/*
 * Whether a column whose default draws from a tag is in an enabled subscription. One that could
 * store an ID above "limit" does not count.
 */
static bool
columns_subscribed(const char *tag, int64 limit)
{
	Relation rel = table_open(SubscriptionRelRelationId, AccessShareLock);
	bool enabled = false;
	ListCell *cell;

	foreach (cell, RelationGetNumberOfBlocks(rel) > 0 ? segid_columns_of(tag) : NIL)
	{
		const SegidColumn *column = lfirst(cell);

		if (!enabled && (column->type_max < 0 ? PG_INT64_MAX : column->type_max) <= limit)
			enabled = family_subscribed(rel, column->table);
	}
	table_close(rel, AccessShareLock);
	return enabled;
}

/*
 * Whether a tag would issue the IDs of rows that a publisher sends here. A range that leaves room
 * in the column for another is taken as a sign that the two servers have been kept apart. So is a
 * range that was set for a Citus node, which subscribes to the shards that move to it.
 */
bool
segid_fills_subscribed_rows(const char *tag, const SegidDefinition *definition)
{
	return definition->shape.kind == SEGID_PLAIN && definition->start == 1 &&
		   definition->group == SEGID_NO_GROUP && columns_subscribed(tag, definition->max_value);
}

/* Whether a tag leaves its IDs to a publisher, and issues none here. */
bool
segid_tag_defers_to_publisher(const SegidMark *mark, const SegidShape *shape)
{
	SegidDefinition definition;

	return segid_shape_has_one_writer(shape) &&
		   (segid_mark_is_received(mark) || segid_table_subscribed(SEGID_MARKS) ||
			(segid_definition_read(mark->tag, &definition) &&
			 segid_fills_subscribed_rows(mark->tag, &definition)));
}

/*
 * Whether a tag with one writer has its mark, or the rows that it fills, sent here by a publisher.
 * Even if its range lets it issue here, it should leap no earlier than it must.
 */
bool
segid_tag_follows_publisher(const SegidMark *mark, const SegidShape *shape)
{
	return segid_shape_has_one_writer(shape) &&
		   (segid_mark_is_received(mark) || segid_table_subscribed(SEGID_MARKS) ||
			columns_subscribed(mark->tag, PG_INT64_MAX));
}

/* Returns the origin under which a tool such as pglogical is writing, or null if none is. */
char *
segid_foreign_origin(void)
{
	char *origin;

	if (IsLogicalWorker() || replorigin_session_origin == InvalidRepOriginId ||
		replorigin_session_origin == DoNotReplicateId ||
		!replorigin_by_oid(replorigin_session_origin, true, &origin))
		return NULL;
	return origin;
}

bool
segid_origin_exists(const char *origin)
{
	return origin[0] != '\0' && replorigin_by_name(origin, true) != InvalidRepOriginId;
}

/*
 * If a tool such as pglogical is writing this mark, records the tool's origin in it and returns
 * true. A mark with several writers gets none, since every server may issue that tag's IDs.
 */
bool
segid_mark_note_origin(SegidMark *mark)
{
	const char *origin = segid_foreign_origin();

	if (origin == NULL || segid_shape_is_multi_writer(mark->shape))
		return false;
	strlcpy(mark->origin, origin, sizeof(mark->origin));
	return true;
}

/* Whether a mark was last written under a replication origin that still exists. */
bool
segid_mark_is_received(const SegidMark *mark)
{
	return segid_origin_exists(mark->origin);
}

/*
 * Tells the creator of a tag which publications carry segid's tables, because the tag's rows would
 * stop a subscriber that lacks them.
 */
void
segid_notice_publications(const char *tag)
{
	Oid tags = segid_table_oid(SEGID_TAGS);
	List *publications = list_concat_unique_oid(GetAllTablesPublications(),
												GetSchemaPublications(get_rel_namespace(tags)));
	ListCell *cell;

	publications = list_concat_unique_oid(publications, GetRelationPublications(tags));
	publications =
		list_concat_unique_oid(publications, GetRelationPublications(segid_table_oid(SEGID_MARKS)));
	foreach (cell, publications)
		ereport(NOTICE,
				errmsg("publication \"%s\" carries segid's tables, and so \"%s\"",
					   get_publication_name(lfirst_oid(cell), false), tag),
				errhint("Its subscribers stop unless they have the extension, at this version."));
}
