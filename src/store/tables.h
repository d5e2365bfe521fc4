/*
 * tables.h
 *		Finding and reading the catalog tables.
 */
#ifndef SEGID_TABLES_H
#define SEGID_TABLES_H

#include "access/htup.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "base/invalidation.h"
#include "base/settings.h"

typedef enum SegidTable
{
	SEGID_TAGS,
	SEGID_MARKS,
	SEGID_GRANTS,
	SEGID_NODES,

	/* A database that is still at version 1.0 lacks these. */
	SEGID_COUNTERS,
	SEGID_COUNTER_NUMBERS,
	SEGID_PREFIXES,
	SEGID_PREFIX_KEYS,
	SEGID_CITUS_TAGS,
	SEGID_TABLE_COUNT
} SegidTable;

extern void segid_tables_init(void);
extern void segid_version_check(const char *version);
extern bool segid_tables_exist(void);
extern bool segid_table_exists(SegidTable table);
extern Oid segid_table_oid(SegidTable table);
extern Oid segid_function_find(const char *name);
extern Oid segid_function_oid(const char *name);
extern void segid_tables_announce_change(void);

extern Oid segid_table_lock(SegidTable table);
extern Relation segid_table_open(SegidTable table);
extern void segid_table_close(Relation rel);
extern void segid_table_lock_key(SegidTable table);
extern List *segid_table_scan(Relation rel, const char *tag, Snapshot snapshot);
extern List *segid_table_rows(Relation rel, const char *tag);
extern List *segid_table_search(Relation rel, const char *const *key, int key_count,
								Snapshot snapshot);
extern HeapTuple segid_table_fetch(Relation rel, const char *tag);
extern Datum segid_table_column(Relation rel, HeapTuple row, int number);
extern int segid_table_option(Relation rel, HeapTuple row, int number, const char *const *names);

#endif /* SEGID_TABLES_H */
