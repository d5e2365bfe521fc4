/*
 * entry.c
 *		Creating, finding, emptying and freeing the entries in shared memory.
 *
 * An entry is the shared state of one source of IDs, a tag or a served sequence. It is made when a
 * backend first attaches to the source. It is freed when the source is dropped or memory runs
 * short, and its memory then waits in a free list for another source.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "common/hashfn.h"
#include "miscadmin.h"

#include "shmem/index.h"
#include "store/tables.h"

/* Evicting an entry that was used this recently shows that memory is short. */
#define IN_USE_SECONDS 600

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

/* Hashes a name. The horizon knows a source by this number, since its entry may be evicted. */
uint64
segid_source_of(const SegidName *name)
{
	return hash_bytes_extended((const unsigned char *) name,
							   (int) (offsetof(SegidName, key) + strlen(name->key)), 0);
}

/* Prepares zeroed memory, shared or local, to be an entry. */
static void
init_entry(SegidEntry *entry)
{
	pg_atomic_init_u64(&entry->generation, 1);
	LWLockInitialize(&entry->lock, segid_tranche());
	ConditionVariableInit(&entry->answered);
}

void
segid_entry_copy_name(const SegidEntry *entry, SegidName *name)
{
	name->database = entry->database;
	name->relation = entry->relation;
	strlcpy(name->key, segid_entry_key(entry), sizeof(name->key));
}

/*
 * Moves an entry to the free list. Backends that still point to it see its generation and
 * incarnation change, and attach again. The caller holds the index's lock exclusively, as it does
 * for the functions down to add_entry.
 */
static void
free_entry(SegidEntry *entry)
{
	SegidRoot *root = segid_root();
	dsa_pointer *link = segid_index_link_to(entry);

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	segid_entry_discard_locked(entry);
	segid_claim_state_free(entry);
	segid_free(entry->long_key, SEGID_CELL_SIZE);
	*link = entry->next_in_bucket;
	entry->long_key = InvalidDsaPointer;
	entry->database = InvalidOid;
	entry->incarnation++;
	entry->database_identity = 0;
	entry->consumed = entry->issued = 0;
	memset(&entry->tag, 0, sizeof(entry->tag));
	memset(&entry->sequence, 0, sizeof(entry->sequence));
	memset(&entry->buffer, 0, sizeof(entry->buffer));
	memset(&entry->step, 0, sizeof(entry->step));
	LWLockRelease(&entry->lock);
	ConditionVariableBroadcast(&entry->answered);

	entry->next_in_bucket = root->free_entries;
	root->free_entries = entry->self;
	root->free_count++;
	root->entry_count--;
}

static void
report_no_memory(void)
{
	ereport(ERROR,
			errcode(ERRCODE_OUT_OF_MEMORY),
			errmsg("segid has no shared memory left"),
			errhint("Raise segid.max_memory."));
}

/* Frees an entry to make room. A null entry means that there was none left to evict. */
static void
evict(SegidRoot *root, SegidEntry *entry)
{
	TimestampTz now = GetCurrentTimestamp();

	if (entry == NULL)
		report_no_memory();
	else
	{
		if (now / USECS_PER_SEC - entry->used_at < IN_USE_SECONDS)
		{
			root->evicted_in_use++;
			root->evicted_in_use_at = now;
		}
		free_entry(entry);
	}
}

/* Makes sure that the free list has an entry, by allocating one or by evicting one. */
static void
provide_free_entry(SegidRoot *root)
{
	dsa_pointer cell;
	SegidEntry *entry;

	if (root->free_count > 0)
		return;
	cell = segid_allocate_entry();
	if (!DsaPointerIsValid(cell))
	{
		evict(root, segid_coldest_entry(false));
		return;
	}
	entry = segid_at(cell);
	init_entry(entry);
	entry->self = cell;
	entry->next_allocated = root->last_allocated;

	/* The search for cold memory follows this list with no lock. */
	pg_write_barrier();
	root->last_allocated = root->free_entries = cell;
	pg_write_barrier();
	root->free_count++;
}

/* Copies a key into shared memory, in place of a cold entry's long key if there is no room. */
static dsa_pointer
store_long_key(SegidRoot *root, const char *key)
{
	dsa_pointer stored = segid_allocate_key();

	if (!DsaPointerIsValid(stored))
	{
		SegidEntry *cold = segid_coldest_entry(true);

		if (cold != NULL)
			evict(root, cold);
		stored = segid_allocate_key_anyway();
	}
	if (!DsaPointerIsValid(stored))
		report_no_memory();
	strlcpy(segid_at(stored), key, SEGID_CELL_SIZE);
	return stored;
}

/* Makes an entry for a name that has none. */
static SegidEntry *
add_entry(const SegidName *name)
{
	SegidRoot *root = segid_root();
	dsa_pointer long_key = InvalidDsaPointer;
	SegidEntry *entry;

	if (!segid_index_make_room())
		report_no_memory();
	provide_free_entry(root);
	if (strlen(name->key) >= SEGID_SHORT_KEY_SIZE)
		long_key = store_long_key(root, name->key);

	entry = segid_at(root->free_entries);
	root->free_entries = entry->next_in_bucket;
	root->entry_count++;
	root->free_count--;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	entry->database = name->database;
	entry->relation = name->relation;
	entry->long_key = long_key;
	strlcpy(entry->short_key, name->key, sizeof(entry->short_key));
	segid_entry_touch(entry);
	LWLockRelease(&entry->lock);
	segid_index_insert(entry);
	return entry;
}

/*
 * Returns a name's entry, or null if it has none. No lock is kept, so the entry may belong to
 * another source by the time it is used.
 */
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

/* Like segid_entry_find, for a tag of this database. */
SegidEntry *
segid_tag_entry(const char *tag)
{
	SegidName name = segid_tag_name(tag);

	return segid_entry_find(&name);
}

/*
 * Returns a number, never zero, that tells this database from a dropped one that had the same OID.
 * It comes from the PG_VERSION file, which is written once, when the database's folder is made. The
 * row in pg_database would not do, since any GRANT replaces it.
 */
static uint64
database_identity(void)
{
	static uint64 identity = 0;

	if (identity == 0)
	{
		char *path = psprintf("%s/PG_VERSION", DatabasePath);
		struct stat file;
		uint64 written_at;

		if (stat(path, &file) != 0)
			ereport(ERROR,
					errcode_for_file_access(),
					errmsg("could not stat file \"%s\": %m", path));
		written_at = hash_bytes_extended((const unsigned char *) &SEGID_MODIFIED_AT(file),
										 sizeof(struct timespec), 0);
		identity = hash_combine64(written_at, file.st_ino) | 1;
	}
	return identity;
}

/*
 * Returns a name's entry with an exclusive lock, creating it if need be. A buffer that is left from
 * a dropped database with the same OID is discarded.
 */
static SegidEntry *
lock_or_add_entry(const SegidName *name)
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
			entry = add_entry(name);
	}
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	LWLockRelease(&root->index_lock);

	if (entry->database_identity != identity)
		segid_entry_discard_locked(entry);
	entry->database_identity = identity;
	return entry;
}

/* Returns a name's entry with a shared lock, or null if this database has none for it. */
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
unlock_with_handle(SegidEntry *entry, uint64 source)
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

/*
 * Returns a handle on a tag's entry, creating the entry if need be. Any IDs that it had claimed for
 * another database, shape or upstream are discarded first.
 */
SegidHandle
segid_entry_attach(const char *tag, const SegidShape *shape, Oid upstream)
{
	SegidName name = segid_tag_name(tag);
	SegidEntry *entry = lock_or_add_entry(&name);

	bind_to(entry, shape, upstream);
	return unlock_with_handle(entry, segid_source_of(&name));
}

SegidHandle
segid_entry_attach_sequence(Oid sequence)
{
	SegidName name = segid_sequence_name(sequence);

	return unlock_with_handle(lock_or_add_entry(&name), segid_source_of(&name));
}

/* Makes an entry that only this backend sees, in the current memory context. */
SegidEntry *
segid_entry_make_local(const char *tag)
{
	SegidLocalEntry *local = palloc0(sizeof(SegidLocalEntry));

	init_entry(&local->entry);
	local->entry.database = MyDatabaseId;
	strlcpy(local->entry.short_key, tag, sizeof(local->entry.short_key));
	strlcpy(local->key, tag, sizeof(local->key));
	return &local->entry;
}

/* Like segid_entry_attach, for a local entry. The handle's source is zero. */
SegidHandle
segid_entry_attach_local(SegidEntry *entry, const SegidShape *shape)
{
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	bind_to(entry, shape, InvalidOid);
	return unlock_with_handle(entry, 0);
}

/*
 * Walks through the entries of all databases. Returns the one after "previous", or the first if
 * that is null, and sets its name. Returns null at the end. No lock is kept between calls, so a
 * walk may pause for any time, and may miss new entries.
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

/*
 * Frees a name's entry, if it has one. This is safe at any time: a source that is still in use only
 * gets a gap in its IDs.
 */
void
segid_entry_remove(const SegidName *name)
{
	SegidRoot *root = segid_root();
	SegidEntry *entry;

	LWLockAcquire(&root->index_lock, LW_EXCLUSIVE);
	entry = segid_index_find(name);
	if (entry != NULL)
		free_entry(entry);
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

/*
 * Empties the buffer, ends every slice and cancels the pending claim, so that the next ID comes
 * from a new claim. The caller holds the entry's lock.
 */
void
segid_entry_discard_locked(SegidEntry *entry)
{
	SegidClaimState *state = segid_claim_state(entry);

	pg_atomic_fetch_add_u64(&entry->generation, 1);
	if (segid_entry_is_tag(entry))
		segid_buffer_empty(&entry->buffer);
	else
		entry->sequence = (SegidSequenceState){.foreign_draws = entry->sequence.foreign_draws,
											   .wasted = entry->sequence.wasted};
	if (state != NULL)
	{
		state->mailboxes[SEGID_CLAIM_MAILBOX].pending = false;
		state->mailboxes[SEGID_CLAIM_MAILBOX].retry_at = 0;
	}
}

/* Like segid_entry_discard_locked, but takes the lock, and wakes those who wait for a claim. */
void
segid_entry_discard(SegidEntry *entry)
{
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	segid_entry_discard_locked(entry);
	LWLockRelease(&entry->lock);
	ConditionVariableBroadcast(&entry->answered);
}
