/*
 * citus.c
 *		Where this server, and each of its tags, stands in a Citus cluster.
 *
 * It only reads the catalogs that Citus keeps in pg_catalog. Without Citus each question costs one
 * look-up, and none is asked per ID.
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

#define CITUS_TAGS_GROUP 2

static Oid group_catalog = InvalidOid;

/* The first row of a catalog of Citus whose column is not below "low" and not above "high". Sets "found" to that value. */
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

static void
relation_changed(Oid relation)
{
	if (relation == group_catalog)
		segid_catalog_changed();
}

/* This node's group: 0 on the coordinator and outside a cluster, or SEGID_NO_GROUP without Citus. */
int
segid_citus_group(void)
{
	/* A first draw asks this. It has just read pg_extension, and needs the names in pg_class for nothing else. */
	bool installed = OidIsValid(get_extension_oid("citus", true));
	Oid catalog =
		installed ? get_relname_relid("pg_dist_local_group", PG_CATALOG_NAMESPACE) : InvalidOid;
	int64 group = 0;

	if (!OidIsValid(catalog))
		return SEGID_NO_GROUP;
	if (!OidIsValid(group_catalog))
		segid_watch_relations(relation_changed);
	group_catalog = catalog;
	return find_in_catalog("pg_dist_local_group", "groupid", 0, PG_INT32_MAX, &group) ? (int) group
																					  : 0;
}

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

/* The group for which a tag was set up, or SEGID_NO_GROUP. A dropped tag keeps it. */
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
