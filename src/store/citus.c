/*
 * citus.c
 *		Where this server, and each of its tags, stands in a Citus cluster.
 *
 * Citus numbers its nodes by group, and the coordinator is group 0. Each node has its own copy of a
 * tag, and segid.citus_tags records the group for which that copy was set up.
 *
 * This file never calls Citus. It only reads the catalogs that Citus keeps in pg_catalog. Without
 * Citus each question costs one look-up, and none is asked per ID.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "store/citus.h"
#include "store/tables.h"

/* The number of the group's column in segid.citus_tags. */
#define CITUS_TAGS_GROUP 2

/* The OID of pg_dist_local_group, once it has been found. */
static Oid group_catalog = InvalidOid;

/*
 * Whether a catalog of Citus has a row whose "column", an integer or an OID, is between "low" and
 * "high" inclusive. If so, sets "found" to the first such value. False if there is no such catalog.
 */
static bool
find_in_catalog(const char *name, const char *column, int64 low, int64 high, int64 *found)
{
	Oid catalog = get_relname_relid(name, PG_CATALOG_NAMESPACE);
	Relation rel = OidIsValid(catalog) ? try_table_open(catalog, AccessShareLock) : NULL;
	bool has_row = false;
	SysScanDesc scan;
	HeapTuple row;

	if (rel == NULL)
		return false;
	scan = systable_beginscan(rel, InvalidOid, false, NULL, 0, NULL);
	while (!has_row && HeapTupleIsValid(row = systable_getnext(scan)))
	{
		*found = DatumGetUInt32(segid_table_column(rel, row, get_attnum(catalog, column)));
		has_row = *found >= low && *found <= high;
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return has_row;
}

/* Discards cached definitions when this node's group may have changed. */
static void
relation_changed(Oid relation)
{
	if (relation == group_catalog)
		segid_invalidate_caches();
}

/*
 * Returns this node's group. That is 0 on the coordinator and on a node that has joined no cluster,
 * and SEGID_NO_GROUP if Citus is not installed.
 */
int
segid_citus_group(void)
{
	/*
	 * Check pg_extension first. A connection's first draw has just read that catalog, while a
	 * search of pg_class by name would be extra work for it.
	 */
	bool installed = OidIsValid(get_extension_oid("citus", true));
	Oid catalog =
		installed ? get_relname_relid("pg_dist_local_group", PG_CATALOG_NAMESPACE) : InvalidOid;
	int64 group = 0;

	if (!OidIsValid(catalog))
		return SEGID_NO_GROUP;
	if (!OidIsValid(group_catalog))
		segid_watch_relations(relation_changed);
	group_catalog = catalog;
	if (!find_in_catalog("pg_dist_local_group", "groupid", 0, PG_INT32_MAX, &group))
		return 0;
	return (int) group;
}

/* Whether Citus knows of any node outside the coordinator's group. */
bool
segid_citus_has_workers(void)
{
	int64 group;

	return find_in_catalog("pg_dist_node", "groupid", 1, PG_INT32_MAX, &group);
}

/* Whether Citus keeps a table's rows in shards. */
bool
segid_citus_manages(Oid table)
{
	int64 found;

	return find_in_catalog("pg_dist_partition", "logicalrelid", table, table, &found);
}

/*
 * Returns the group for which a tag was set up, or SEGID_NO_GROUP. The record outlasts a drop of
 * the tag. Sets "uncommitted" if the open transaction wrote it.
 */
int
segid_citus_tag_group(const char *tag, bool *uncommitted)
{
	int group = SEGID_NO_GROUP;
	Relation rel;
	HeapTuple row;

	*uncommitted = false;
	if (segid_citus_group() == SEGID_NO_GROUP || !segid_table_exists(SEGID_CITUS_TAGS))
		return group;
	rel = segid_table_open(SEGID_CITUS_TAGS);
	row = segid_table_fetch(rel, tag);
	if (row != NULL)
	{
		group = DatumGetInt32(segid_table_column(rel, row, CITUS_TAGS_GROUP));
		*uncommitted = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
	}
	segid_table_close(rel);
	return group;
}
