/*
 * index.c
 *		The hash table of entries.
 *
 * The caller holds the index's lock. dshash does not fit here: it raises an error where this table must
 * evict, and frees the memory that a stale pointer must still be able to follow.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "shmem/layout.h"

#define FIRST_BUCKETS 256

/* Evicting an entry that was used this recently shows that memory is short. */
#define IN_USE_SECONDS 600

static dsa_pointer *
bucket_of(Oid database, Oid relation, const char *key)
{
	SegidRoot *root = segid_root();
	uint32 hash = hash_combine(hash_combine(murmurhash32(database), murmurhash32(relation)),
							   hash_bytes((const unsigned char *) key, (int) strlen(key)));

	return (dsa_pointer *) segid_at(root->buckets) + (hash & (root->bucket_count - 1));
}

static dsa_pointer *
bucket_of_entry(const SegidEntry *entry)
{
	return bucket_of(entry->database, entry->relation, segid_entry_key(entry));
}

/* Null if there is none. A shared lock will do. */
SegidEntry *
segid_index_find(const SegidName *name)
{
	if (segid_root()->bucket_count == 0)
		return NULL;
	for (dsa_pointer at = *bucket_of(name->database, name->relation, name->key);
		 DsaPointerIsValid(at);)
	{
		SegidEntry *entry = segid_at(at);

		if (entry->database == name->database && entry->relation == name->relation &&
			strcmp(segid_entry_key(entry), name->key) == 0)
			return entry;
		at = entry->next_in_bucket;
	}
	return NULL;
}

static void
link_entry(SegidEntry *entry)
{
	dsa_pointer *bucket = bucket_of_entry(entry);

	entry->next_in_bucket = *bucket;
	*bucket = entry->self;
}

/* Doubles the buckets. With no memory for that, the chains just get longer. */
static void
grow(SegidRoot *root)
{
	uint32 count = Max(2 * root->bucket_count, FIRST_BUCKETS);
	dsa_pointer buckets;

	/* Maps every entry first, since that can fail, and nothing may once the links change. */
	for (dsa_pointer at = root->last_allocated; DsaPointerIsValid(at);
		 at = ((SegidEntry *) segid_at(at))->next_allocated)
		(void) segid_entry_key(segid_at(at));
	buckets = segid_allocate(count * sizeof(dsa_pointer));
	if (!DsaPointerIsValid(buckets))
		return;

	segid_free(root->buckets, root->bucket_count * sizeof(dsa_pointer));
	root->buckets = buckets;
	root->bucket_count = count;
	for (dsa_pointer at = root->last_allocated; DsaPointerIsValid(at);)
	{
		SegidEntry *entry = segid_at(at);

		if (OidIsValid(entry->database))
			link_entry(entry);
		at = entry->next_allocated;
	}
}

/* Frees an entry. Whoever still uses it finds out, and attaches again. */
void
segid_index_remove(SegidEntry *entry)
{
	SegidRoot *root = segid_root();
	dsa_pointer *link = bucket_of_entry(entry);

	while (*link != entry->self)
		link = &((SegidEntry *) segid_at(*link))->next_in_bucket;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	segid_entry_discard_locked(entry);
	segid_claim_state_free(entry);
	segid_free(entry->long_key, strlen(segid_entry_key(entry)) + 1);
	*link = entry->next_in_bucket;
	entry->long_key = InvalidDsaPointer;
	entry->database = InvalidOid;
	entry->incarnation++;
	entry->database_identity = 0;
	entry->consumed = entry->issued = 0;
	entry->polled = false;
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
		segid_index_remove(entry);
	}
}

/* Sees to it that the free list is not empty. */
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
	segid_entry_init(entry);
	entry->self = cell;
	entry->next_allocated = root->last_allocated;

	/* The search for cold memory follows this list with no lock. */
	pg_write_barrier();
	root->last_allocated = root->free_entries = cell;
	pg_write_barrier();
	root->free_count++;
}

static dsa_pointer
store_long_key(SegidRoot *root, const char *key)
{
	size_t size = strlen(key) + 1;
	dsa_pointer stored;

	while (!DsaPointerIsValid(stored = segid_allocate_key(size)))
		evict(root, segid_coldest_entry(true));
	memcpy(segid_at(stored), key, size);
	return stored;
}

/* Makes an entry for a name that has none. */
SegidEntry *
segid_index_add(const SegidName *name)
{
	SegidRoot *root = segid_root();
	dsa_pointer long_key = InvalidDsaPointer;
	SegidEntry *entry;

	if (root->bucket_count == 0 || root->entry_count == root->bucket_count)
		grow(root);
	if (root->bucket_count == 0)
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
	link_entry(entry);
	return entry;
}
