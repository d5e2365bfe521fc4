/*
 * index.c
 *		The hash table that finds an entry by its name.
 *
 * The caller holds the index's lock, exclusively for any change. The server's dshash does not fit
 * here: it raises an error when memory is full, where segid must evict, and it frees the memory of
 * a removed entry, which a stale pointer must still be able to read.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "shmem/index.h"

#define FIRST_BUCKETS 256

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

/* Returns a name's entry, or null if it has none. A shared lock is enough. */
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

/* Links an entry that has its name into its bucket. */
void
segid_index_insert(SegidEntry *entry)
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

	/*
	 * Touch every entry and key first. That may map a segment of the area, which can raise an
	 * error, and no error may come once the links start to change.
	 */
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
			segid_index_insert(entry);
		at = entry->next_allocated;
	}
}

/* Makes sure that there are buckets for one more entry. Returns false if there is none at all. */
bool
segid_index_make_room(void)
{
	SegidRoot *root = segid_root();

	if (root->bucket_count == 0 || root->entry_count == root->bucket_count)
		grow(root);
	return root->bucket_count > 0;
}

/* Returns the pointer that leads to an entry in its bucket, so that the caller can unlink it. */
dsa_pointer *
segid_index_link_to(const SegidEntry *entry)
{
	dsa_pointer *link = bucket_of_entry(entry);

	while (*link != entry->self)
		link = &((SegidEntry *) segid_at(*link))->next_in_bucket;
	return link;
}
