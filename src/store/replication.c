/*
 * replication.c
 *		How the tables take part in logical replication.
 *
 * The built-in kind has catalogs that say which tables it writes. Other tools have only a replication
 * origin in common. So a mark that one of them writes keeps the origin's name, in node_name, which a
 * tag with one writer does not otherwise use. It counts as received until that origin is dropped.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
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

#include "store/replication.h"

#define ORIGIN_PREFIX "origin "

/* Whether the row being written comes from another server, by any kind of logical replication. */
bool
segid_write_is_replicated(void)
{
	return IsLogicalWorker() || replorigin_session_origin != InvalidRepOriginId;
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
			enabled = ((Form_pg_subscription) GETSTRUCT(subscription))->subenabled;
			ReleaseSysCache(subscription);
		}
	}
	systable_endscan(scan);
	return enabled;
}

/* Whether a table is in an enabled subscription of the built-in kind. */
bool
segid_table_subscribed(SegidTable table)
{
	Oid oid = segid_table_oid(table);
	Relation rel = table_open(SubscriptionRelRelationId, AccessShareLock);

	/* Most databases never had one, and a new connection learns that sooner from the size than from the index. */
	bool enabled = RelationGetNumberOfBlocks(rel) > 0 && has_enabled_subscription(rel, oid);

	table_close(rel, AccessShareLock);
	return enabled;
}

/* Notes in a mark that is arriving from a tool such as pglogical which origin brings it. Returns whether it did. */
bool
segid_mark_note_origin(SegidMark *mark)
{
	char *origin;

	if (IsLogicalWorker() || replorigin_session_origin == InvalidRepOriginId ||
		replorigin_session_origin == DoNotReplicateId || segid_shape_is_multi_writer(mark->shape) ||
		!replorigin_by_oid(replorigin_session_origin, true, &origin))
		return false;
	snprintf(mark->node_name, sizeof(mark->node_name), ORIGIN_PREFIX "%s", origin);
	return true;
}

/* Whether such a tool still has the origin that last wrote a mark. */
bool
segid_mark_is_received(const SegidMark *mark)
{
	return strncmp(mark->node_name, ORIGIN_PREFIX, strlen(ORIGIN_PREFIX)) == 0 &&
		   replorigin_by_name(mark->node_name + strlen(ORIGIN_PREFIX), true) != InvalidRepOriginId;
}

/* A new tag's rows would stop a subscriber that lacks the tables, so its creator is told who will get them. */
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
