/*
 * entry.c
 *		The shared state of one source of IDs, and its life.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "common/hashfn.h"
#include "miscadmin.h"

#include "shmem/layout.h"
#include "store/tables.h"

SegidName
segid_tag_name(const char *tag)
{
	SegidName name = {.database = MyDatabaseId, .relation = segid_table_oid(SEGID_MARKS)};

	strlcpy(name.key, tag, sizeof(name.key));
	return name;
}

SegidName
segid_sequence_name(Oid sequence)
{
	return (SegidName){.database = MyDatabaseId, .relation = sequence};
}

/* A number that stands for a name where there may be no entry. */
uint64
segid_source_of(const SegidName *name)
{
	return hash_bytes_extended((const unsigned char *) name,
							   (int) (offsetof(SegidName, key) + strlen(name->key)), 0);
}

/* For zeroed memory, shared or not. */
void
segid_entry_init(SegidEntry *entry)
{
	pg_atomic_init_u64(&entry->generation, 1);
	LWLockInitialize(&entry->lock, segid_tranche());
	ConditionVariableInit(&entry->answered);
}

const char *
segid_entry_key(const SegidEntry *entry)
{
	if (segid_entry_is_local(entry))
		return ((const SegidLocalEntry *) entry)->key;
	return DsaPointerIsValid(entry->long_key) ? segid_at(entry->long_key) : entry->short_key;
}

void
segid_entry_copy_name(const SegidEntry *entry, SegidName *name)
{
	name->database = entry->database;
	name->relation = entry->relation;
	strlcpy(name->key, segid_entry_key(entry), sizeof(name->key));
}

/* Null if there is none. It may be another source's by the time it is used. */
SegidEntry *
segid_entry_find(const SegidName *name)
{
	SegidRoot *root = segid_root();
	SegidEntry *entry;

	LWLockAcquire(&root->index_lock, LW_SHARED);
	entry = segid_index_find(name);
	LWLockRelease(&root->index_lock);
	return entry;
}

/* The same for a tag of this database. */
SegidEntry *
segid_tag_entry(const char *tag)
{
	SegidName name = segid_tag_name(tag);

	return segid_entry_find(&name);
}

/*
 * Tells this database from a dropped one that had the same OID. Its row in pg_database would not do,
 * since any GRANT replaces that. Its PG_VERSION file is written once, when its folder is made.
 */
static uint64
database_identity(void)
{
	static uint64 identity = 0;

	if (identity == 0)
	{
		char *path = psprintf("%s/PG_VERSION", DatabasePath);
		struct stat file;

		if (stat(path, &file) != 0)
			ereport(ERROR,
					errcode_for_file_access(),
					errmsg("could not stat file \"%s\": %m", path));
		identity =
			hash_combine64(hash_bytes_extended((const unsigned char *) &SEGID_MODIFIED_AT(file),
											   sizeof(struct timespec), 0),
						   file.st_ino) |
			1;
	}
	return identity;
}

/* Returns a name's entry, locked. Its buffer is known to be this database's. */
static SegidEntry *
open_entry(const SegidName *name)
{
	SegidRoot *root = segid_root();
	uint64 identity = database_identity();
	SegidEntry *entry;

	LWLockAcquire(&root->index_lock, LW_SHARED);
	entry = segid_index_find(name);
	if (entry == NULL)
	{
		LWLockRelease(&root->index_lock);
		LWLockAcquire(&root->index_lock, LW_EXCLUSIVE);
		entry = segid_index_find(name);
		if (entry == NULL)
			entry = segid_index_add(name);
	}
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	LWLockRelease(&root->index_lock);

	if (entry->database_identity != identity)
		segid_entry_discard_locked(entry);
	entry->database_identity = identity;
	return entry;
}

/* A name's entry with a shared lock, or null if it has none for this database. */
SegidEntry *
segid_entry_lock(const SegidName *name)
{
	SegidRoot *root = segid_root();
	uint64 identity = database_identity();
	SegidEntry *entry;

	LWLockAcquire(&root->index_lock, LW_SHARED);
	entry = segid_index_find(name);
	if (entry != NULL)
		LWLockAcquire(&entry->lock, LW_SHARED);
	LWLockRelease(&root->index_lock);
	if (entry == NULL || entry->database_identity == identity)
		return entry;
	LWLockRelease(&entry->lock);
	return NULL;
}

/* Unlocks an entry, and returns a handle on it. */
static SegidHandle
close_entry(SegidEntry *entry, uint64 source)
{
	SegidHandle handle = {&entry->generation, pg_atomic_read_u64(&entry->generation), entry,
						  entry->incarnation, source};

	LWLockRelease(&entry->lock);
	return handle;
}

/* Empties a buffer that was claimed for another shape, or from another authority. */
static void
bind_to(SegidEntry *entry, const SegidShape *shape, Oid upstream)
{
	if (entry->tag.upstream == upstream &&
		memcmp(&entry->tag.shape, shape, sizeof(SegidShape)) == 0)
		return;
	segid_entry_discard_locked(entry);
	entry->tag.shape = *shape;
	entry->tag.upstream = upstream;
	entry->buffer.stride = segid_kind_of(shape)->uses_clock ? 0 : shape->nodes;
}

/* A handle on a tag's entry, whose buffer then belongs to this database, this shape and this upstream. */
SegidHandle
segid_entry_attach(const char *tag, const SegidShape *shape, Oid upstream)
{
	SegidName name = segid_tag_name(tag);
	SegidEntry *entry = open_entry(&name);

	bind_to(entry, shape, upstream);
	return close_entry(entry, segid_source_of(&name));
}

SegidHandle
segid_entry_attach_sequence(Oid sequence)
{
	SegidName name = segid_sequence_name(sequence);

	return close_entry(open_entry(&name), segid_source_of(&name));
}

/* An entry that only this backend sees, in the current memory context. */
SegidEntry *
segid_entry_make_local(const char *tag)
{
	SegidLocalEntry *local = palloc0(sizeof(SegidLocalEntry));

	segid_entry_init(&local->entry);
	local->entry.database = MyDatabaseId;
	strlcpy(local->entry.short_key, tag, sizeof(local->entry.short_key));
	strlcpy(local->key, tag, sizeof(local->key));
	return &local->entry;
}

SegidHandle
segid_entry_attach_local(SegidEntry *entry, const SegidShape *shape)
{
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	bind_to(entry, shape, InvalidOid);
	return close_entry(entry, 0);
}

/*
 * Walks through every database's entries: returns the one after "previous", or the first, and its name.
 * Null at the end. No lock is kept, so a walk may pause for any time, and may miss new entries.
 */
SegidEntry *
segid_entry_after(const SegidEntry *previous, SegidName *name)
{
	SegidRoot *root = segid_root();
	SegidEntry *entry = NULL;

	LWLockAcquire(&root->index_lock, LW_SHARED);
	for (dsa_pointer at = previous != NULL ? previous->next_allocated : root->last_allocated;
		 DsaPointerIsValid(at); entry = NULL)
	{
		entry = segid_at(at);
		if (OidIsValid(entry->database))
		{
			segid_entry_copy_name(entry, name);
			break;
		}
		at = entry->next_allocated;
	}
	LWLockRelease(&root->index_lock);
	return entry;
}

/* Safe at any time: the worst it does to a source in use is to leave a gap. */
void
segid_entry_remove(const SegidName *name)
{
	SegidRoot *root = segid_root();
	SegidEntry *entry;

	LWLockAcquire(&root->index_lock, LW_EXCLUSIVE);
	entry = segid_index_find(name);
	if (entry != NULL)
		segid_index_remove(entry);
	LWLockRelease(&root->index_lock);
}

/* Makes every backend drop its slice and read the definition again. Cannot fail. */
void
segid_entry_end_slices(SegidEntry *entry)
{
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	pg_atomic_fetch_add_u64(&entry->generation, 1);
	if (segid_entry_is_tag(entry))
		entry->tag.column_max = 0;
	LWLockRelease(&entry->lock);
}

/* Gives up the buffer, the slices and the claim in flight. */
void
segid_entry_discard_locked(SegidEntry *entry)
{
	SegidClaimState *details = segid_claim_state(entry);

	segid_buffer_empty(&entry->buffer);
	pg_atomic_fetch_add_u64(&entry->generation, 1);
	if (!segid_entry_is_tag(entry))
		entry->sequence = (SegidSequenceState){.foreign_draws = entry->sequence.foreign_draws};
	if (details != NULL)
	{
		details->mailboxes[SEGID_CLAIM_MAILBOX].pending = false;
		details->mailboxes[SEGID_CLAIM_MAILBOX].retry_at = 0;
	}
}

void
segid_entry_discard(SegidEntry *entry)
{
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	segid_entry_discard_locked(entry);
	LWLockRelease(&entry->lock);
	ConditionVariableBroadcast(&entry->answered);
}
