/*
 * sweep.c
 *		Reclaiming the entries of dropped tags, sequences, extensions and databases.
 *
 * It only tidies up: what it misses is evicted when memory is short.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/syscache.h"

#include "shmem/entry.h"
#include "store/definition.h"
#include "store/tables.h"
#include "worker/sweep.h"

/* About a millisecond's worth, so that a claim never waits long behind it. */
#define ENTRIES_AT_A_TIME 200

static uint64 swept_at_count = 0;  /* segid_invalidation_count when the latest pass began */
static SegidEntry *reached = NULL; /* null between passes */

static bool
is_garbage(const SegidName *name)
{
	if (name->database != MyDatabaseId)
		return !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(name->database));
	if (name->key[0] == '\0')
		return !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(name->relation));
	return name->relation != segid_table_oid(SEGID_MARKS) || !segid_definition_may_exist(name->key);
}

bool
segid_sweep_is_due(void)
{
	return reached != NULL || swept_at_count != segid_invalidation_count;
}

/* Goes on with a pass over the entries. Runs in a transaction. */
void
segid_sweep_some(void)
{
	SegidEntry *entry = reached;
	uint64 count = segid_invalidation_count;
	SegidName name;

	for (int i = 0; i < ENTRIES_AT_A_TIME && (entry = segid_entry_after(entry, &name)) != NULL; i++)
		if (is_garbage(&name))
			segid_entry_remove(&name);

	/* Only now, so that a step that has met a locked table is done again. */
	if (reached == NULL)
		swept_at_count = count;
	reached = entry;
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
