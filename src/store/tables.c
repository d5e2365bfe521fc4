/*
 * tables.c
 *		Finding and reading the catalog tables.
 *
 * These are segid's own tables, in schema segid. A draw must work the same in any transaction, so
 * reads see the latest committed rows at every isolation level, take no predicate lock, and keep no
 * lock afterwards.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/version.h"
#include "store/locks.h"
#include "store/tables.h"

#define MAX_KEY_COLUMNS 3

static const char *const table_names[SEGID_TABLE_COUNT] = {
	[SEGID_TAGS] = "tags",
	[SEGID_MARKS] = "marks",
	[SEGID_GRANTS] = "grants",
	[SEGID_NODES] = "nodes",
	[SEGID_COUNTERS] = "counter_definitions",
	[SEGID_COUNTER_NUMBERS] = "counter_numbers",
	[SEGID_PREFIXES] = "prefixes",
	[SEGID_PREFIX_KEYS] = "prefix_keys",
	[SEGID_CITUS_TAGS] = "citus_tags",
};

static Oid table_oids[SEGID_TABLE_COUNT];
static bool tables_known = false;		/* those of version 1.0 */
static bool later_tables_known = false; /* the rest, which a draw from a tag does not need */
static uint64 invalidations = 0;

static void
relation_changed(Oid relation)
{
	bool ours = !OidIsValid(relation);

	invalidations++;
	for (int i = 0; i < SEGID_TABLE_COUNT; i++)
		ours |= relation == table_oids[i];
	if (ours)
	{
		tables_known = later_tables_known = false;
		segid_invalidate_caches();
	}
}

static void
system_catalog_changed(Datum arg, int cache, uint32 hash)
{
	segid_invalidate_caches();
}

/* Watches the tables, and the system catalogs that decide whether a draw is allowed. */
void
segid_tables_init(void)
{
	static const int caches[] = {AUTHOID, AUTHMEMROLEMEM, DATABASEOID,
								 SUBSCRIPTIONOID, SUBSCRIPTIONRELMAP, FOREIGNSERVEROID};

	for (size_t i = 0; i < lengthof(caches); i++)
		CacheRegisterSyscacheCallback(caches[i], system_catalog_changed, (Datum) 0);
	segid_watch_relations(relation_changed);
}

/*
 * Raises an error unless this library serves that version of the extension. After a downgrade, or
 * while an old library is still loaded, the tables may mean something that it does not know.
 */
void
segid_version_check(const char *version)
{
	static const char *const served[] = SEGID_SERVED_SQL_VERSIONS;

	for (size_t i = 0; i < lengthof(served); i++)
		if (strcmp(version, served[i]) == 0)
			return;
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("extension \"segid\" is at version %s, and the loaded library knows only %s",
				   version, SEGID_SQL_VERSION),
			errhint("Install the segid release that has that version, and restart the server."));
}

/*
 * Returns the OIDs of the extension's tables, and sets its version. All the tables are dumped with
 * their rows, so pg_extension lists them, and a new connection need not open pg_depend.
 */
static List *
read_extension(char **version)
{
	Relation rel = table_open(ExtensionRelationId, AccessShareLock);
	List *tables = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("segid"));
	scan = systable_beginscan(rel, ExtensionNameIndexId, true, NULL, 1, &key);
	row = systable_getnext(scan);
	if (HeapTupleIsValid(row) && !heap_attisnull(row, Anum_pg_extension_extconfig, NULL))
	{
		ArrayType *dumped =
			DatumGetArrayTypeP(segid_table_column(rel, row, Anum_pg_extension_extconfig));

		for (int i = 0; i < ArrayGetNItems(ARR_NDIM(dumped), ARR_DIMS(dumped)); i++)
			tables = lappend_oid(tables, ((const Oid *) ARR_DATA_PTR(dumped))[i]);
		*version = TextDatumGetCString(segid_table_column(rel, row, Anum_pg_extension_extversion));
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return tables;
}

/*
 * Returns the extension's table of that name, or InvalidOid. A plain look-up by name would be
 * unsafe, since after DROP EXTENSION anyone could create such a table. It would also make a new
 * connection open a second index of pg_class.
 */
static Oid
own_table_named(const List *own_tables, Oid schema, const char *name)
{
	ListCell *cell;

	foreach (cell, own_tables)
	{
		const char *found = get_rel_name(lfirst_oid(cell));

		if (found != NULL && strcmp(found, name) == 0 &&
			get_rel_namespace(lfirst_oid(cell)) == schema)
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

/* Fills table_oids from "first" to before "end". False if the extension or a table is missing. */
static bool
look_up_tables(SegidTable first, SegidTable end)
{
	char *version = NULL;
	List *own_tables = read_extension(&version);
	Oid schema = get_namespace_oid("segid", true);

	if (version == NULL || !OidIsValid(schema))
		return false;
	for (SegidTable i = first; i < end; i++)
	{
		Oid table = own_table_named(own_tables, schema, table_names[i]);

		if (!OidIsValid(table))
			return false;
		table_oids[i] = table;
	}
	segid_version_check(version);
	return true;
}

/* Looks tables up unless they are known. An invalidation during the look-up makes it start over. */
static bool
find_tables(bool *known, SegidTable first, SegidTable end)
{
	while (!*known)
	{
		uint64 before = invalidations;
		bool found = look_up_tables(first, end);

		if (invalidations != before)
			continue;
		if (!found)
			return false;
		*known = true;
	}
	return true;
}

/* Whether the extension is in this database. */
bool
segid_tables_exist(void)
{
	return find_tables(&tables_known, SEGID_TAGS, SEGID_COUNTERS);
}

/* Whether the extension is in this database, at a version that has this table. */
bool
segid_table_exists(SegidTable table)
{
	return table < SEGID_COUNTERS
			   ? segid_tables_exist()
			   : find_tables(&later_tables_known, SEGID_COUNTERS, SEGID_TABLE_COUNT);
}

Oid
segid_table_oid(SegidTable table)
{
	if (!segid_table_exists(table))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the tables of extension \"segid\" are missing"),
				errhint("Create the extension. If schema \"segid\" or a table in it was renamed, rename it back."));
	return table_oids[table];
}

/* Finds the extension's function in any schema, or InvalidOid. The name must not be overloaded. */
Oid
segid_function_find(const char *name)
{
	Oid extension = get_extension_oid("segid", false);
	CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid found = InvalidOid;

	for (int i = 0; i < candidates->n_members && !OidIsValid(found); i++)
	{
		Oid function = ((Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple))->oid;

		if (getExtensionOfObject(ProcedureRelationId, function) == extension)
			found = function;
	}
	ReleaseSysCacheList(candidates);
	return found;
}

/* Like segid_function_find, but a missing function is an error. */
Oid
segid_function_oid(const char *name)
{
	Oid found = segid_function_find(name);

	if (!OidIsValid(found))
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("extension \"segid\" has no function %s", name),
				errhint("If it was renamed, rename it back."));
	return found;
}

/* Makes every backend read the definitions again once this transaction commits. */
void
segid_tables_announce_change(void)
{
	CacheInvalidateRelcacheByRelid(segid_table_oid(SEGID_TAGS));
}

/* Locks a table for reading, and returns it. Waits no longer than segid.claim_timeout. */
Oid
segid_table_lock(SegidTable table)
{
	for (;;)
	{
		Oid oid = segid_table_oid(table);

		segid_lock_relation(oid, AccessShareLock);
		if (segid_table_exists(table) && table_oids[table] == oid)
			return oid;
		UnlockRelationOid(oid, AccessShareLock);
	}
}

Relation
segid_table_open(SegidTable table)
{
	return table_open(segid_table_lock(table), NoLock);
}

/*
 * Closes a table and releases its lock. The backend may go on to wait for the worker, and the
 * deadlock detector would not see that wait.
 */
void
segid_table_close(Relation rel)
{
	table_close(rel, AccessShareLock);
}

/*
 * Locks a table's primary key, with a bounded wait. The worker calls this before it writes: ALTER
 * INDEX locks only the index, and the planner would wait for that lock for as long as it is held.
 */
void
segid_table_lock_key(SegidTable table)
{
	Relation rel = segid_table_open(table);

	list_free(RelationGetIndexList(rel));
	if (OidIsValid(rel->rd_pkindex))
		segid_lock_relation(rel->rd_pkindex, RowExclusiveLock);
	segid_table_close(rel);
}

/* Returns copies of the rows that "snapshot" sees, and that "filter" also sees if it is given. */
static List *
scan_rows(Relation rel, const char *const *key, int key_count, Snapshot snapshot, Snapshot filter)
{
	Oid index = InvalidOid;
	ScanKeyData keys[MAX_KEY_COLUMNS];
	SysScanDesc scan;
	HeapTuple row;
	List *rows = NIL;

	for (int i = 0; i < key_count; i++)
		ScanKeyInit(&keys[i], (AttrNumber) (i + 1), BTEqualStrategyNumber, F_TEXTEQ,
					CStringGetTextDatum(key[i]));
	if (key_count > 0)
	{
		list_free(RelationGetIndexList(rel));
		index = rel->rd_pkindex;
	}

	/* REINDEX locks only the index against readers, and the table can be read without it. */
	if (OidIsValid(index) && !ConditionalLockRelationOid(index, AccessShareLock))
		index = InvalidOid;

	scan = systable_beginscan(rel, index, OidIsValid(index), snapshot, key_count, keys);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		if (filter == NULL || table_tuple_satisfies_snapshot(rel, scan->slot, filter))
			rows = lappend(rows, heap_copytuple(row));
	systable_endscan(scan);

	if (OidIsValid(index))
		UnlockRelationOid(index, AccessShareLock);
	return rows;
}

/*
 * Returns copies of the rows whose first columns equal "key". The snapshot must not be an MVCC one.
 * If it is null, the result is the latest rows: those committed, and those written by any command
 * of this transaction.
 *
 * SnapshotSelf will not do for that: it sees both versions of a row, or neither, when an update
 * commits during the scan. A scan with an MVCC snapshot would take a predicate lock under
 * SERIALIZABLE. So the scan uses SnapshotAny, and an MVCC snapshot filters what it finds.
 */
List *
segid_table_search(Relation rel, const char *const *key, int key_count, Snapshot snapshot)
{
	Snapshot latest;
	SnapshotData with_own_writes;
	List *rows;

	if (snapshot != NULL)
		return scan_rows(rel, key, key_count, snapshot, NULL);
	latest = RegisterSnapshot(GetCatalogSnapshot(RelationGetRelid(rel)));
	with_own_writes = *latest;
	with_own_writes.curcid = InvalidCommandId;
	rows = scan_rows(rel, key, key_count, SnapshotAny, &with_own_writes);
	UnregisterSnapshot(latest);
	return rows;
}

/* Like segid_table_search, for the rows of one tag, or for all rows if "tag" is null. */
List *
segid_table_scan(Relation rel, const char *tag, Snapshot snapshot)
{
	return segid_table_search(rel, &tag, tag != NULL, snapshot);
}

/* Returns the latest committed or own rows of a tag, or of all tags if "tag" is null. */
List *
segid_table_rows(Relation rel, const char *tag)
{
	return segid_table_scan(rel, tag, NULL);
}

/* The one row of a tag, or null. */
HeapTuple
segid_table_fetch(Relation rel, const char *tag)
{
	List *rows = segid_table_rows(rel, tag);

	if (list_length(rows) > 1)
		ereport(ERROR,
				errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("segid.%s has %d rows for tag \"%s\"",
					   RelationGetRelationName(rel), list_length(rows), tag),
				errhint("Check the table's primary key."));
	return rows == NIL ? NULL : linitial(rows);
}

/* Returns a column's value, or zero for a null. Columns are numbered from 1. */
Datum
segid_table_column(Relation rel, HeapTuple row, int number)
{
	bool isnull;
	Datum value = heap_getattr(row, number, RelationGetDescr(rel), &isnull);

	return isnull ? (Datum) 0 : value;
}

/* The position of a text column's value among "names". */
int
segid_table_option(Relation rel, HeapTuple row, int number, const char *const *names)
{
	char *value = TextDatumGetCString(segid_table_column(rel, row, number));

	for (int i = 0; names[i] != NULL; i++)
		if (strcmp(names[i], value) == 0)
			return i;
	elog(ERROR, "unexpected value \"%s\" in segid.%s", value, RelationGetRelationName(rel));
}
