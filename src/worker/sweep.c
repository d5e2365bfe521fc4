/*
 * sweep.c
 *		Reclaiming the entries of dropped tags, sequences, extensions and databases.
 *
 * An entry is the state of one tag or served sequence in shared memory. A DROP can leave its entry
 * behind, so after a catalog change the worker makes a pass over all entries, a few at a time, and
 * removes those whose object is gone. This only tidies up: an entry that it misses is evicted when
 * memory is short.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/syscache.h"

#include "shmem/entry.h"
#include "store/definition.h"
#include "store/tables.h"
#include "worker/sweep.h"

/* This many take about a millisecond, so a claim never waits long behind the sweep. */
#define ENTRIES_AT_A_TIME 200

/* The value of segid_invalidation_count when the latest pass began. */
static uint64 swept_at_count = 0;

/* Where the current pass has got to, or null between passes. */
static SegidEntry *last_visited = NULL;

/*
 * Whether an entry's object is gone. For another database's entry, all that can be checked is that
 * the database exists. An empty key marks a sequence's entry. A tag's entry records the OID of
 * segid.marks, which changes if the extension is created again.
 */
static bool
is_garbage(const SegidName *name)
{
	if (name->database != MyDatabaseId)
		return !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(name->database));
	if (name->key[0] == '\0')
		return !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(name->relation));
	return name->relation != segid_table_oid(SEGID_MARKS) || !segid_definition_may_exist(name->key);
}

/* Whether a pass is under way, or the catalog has changed since the last one began. */
bool
segid_sweep_is_due(void)
{
	return last_visited != NULL || swept_at_count != segid_invalidation_count;
}

/* Goes on with a pass over the entries. Runs in a transaction. */
void
segid_sweep_some(void)
{
	SegidEntry *entry = last_visited;
	uint64 count = segid_invalidation_count;
	SegidName name;

	for (int i = 0; i < ENTRIES_AT_A_TIME && (entry = segid_entry_after(entry, &name)) != NULL; i++)
		if (is_garbage(&name))
			segid_entry_remove(&name);

	/* Save the progress last, so that a step which fails on a locked table is done again. */
	if (last_visited == NULL)
		swept_at_count = count;
	last_visited = entry;
}

/* Removes all of this database's entries, once the extension is gone. */
void
segid_sweep_database(void)
{
	SegidName name;

	for (SegidEntry *entry = NULL; (entry = segid_entry_after(entry, &name)) != NULL;)
		if (name.database == MyDatabaseId)
			segid_entry_remove(&name);
}
