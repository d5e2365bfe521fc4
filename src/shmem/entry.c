/*
 * entry.c
 *		The table of entries, and the life of one.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/syscache.h"

#include "shmem/buffer.h"
#include "shmem/entry.h"
#include "store/tables.h"

/* The allocator's next size class would take a tag past 2 kB, once its segments are rounded up. */
StaticAssertDecl(sizeof(SegidEntry) <= 1024, "SegidEntry has outgrown its size class");

/* The table holds only pointers to entries. A key to look up points to a local name instead. */
typedef struct Key
{
	dsa_pointer entry;
	const SegidName *local;
} Key;

SegidEntry *
segid_entry_at(dsa_pointer pointer)
{
	return dsa_get_address(segid_area(), pointer);
}

static const SegidName *
name_of(const Key *key)
{
	return DsaPointerIsValid(key->entry) ? &segid_entry_at(key->entry)->name : key->local;
}

static int
compare_keys(const void *a, const void *b, size_t size, void *arg)
{
	const SegidName *left = name_of(a);
	const SegidName *right = name_of(b);

	return left->database != right->database || left->marks != right->marks || strcmp(left->tag, right->tag) != 0;
}

static dshash_hash
hash_key(const void *key, size_t size, void *arg)
{
	const SegidName *name = name_of(key);

	return hash_bytes((const unsigned char *) name, (int) (offsetof(SegidName, tag) + strlen(name->tag)));
}

static dshash_table *
table(void)
{
	static const dshash_parameters parameters = {
		.key_size = sizeof(Key),
		.entry_size = sizeof(Key),
		.compare_function = compare_keys,
		.hash_function = hash_key,
		SEGID_DSHASH_COPY_FUNCTION};

	return segid_shared_table(SEGID_ENTRY_TABLE, parameters);
}

SegidName
segid_entry_name(const char *tag)
{
	SegidName name = {.database = MyDatabaseId, .marks = segid_table_oid(SEGID_MARKS)};

	strlcpy(name.tag, tag, sizeof(name.tag));
	return name;
}

/* For zeroed memory, shared or not. */
void
segid_entry_init(SegidEntry *entry)
{
	pg_atomic_init_u64(&entry->generation, 1);
	LWLockInitialize(&entry->lock, segid_root()->tranche);
	ConditionVariableInit(&entry->answered);
}

static SegidEntry *
allocate(void)
{
	SegidRoot *root = segid_root();
	SegidEntry *entry;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	if (DsaPointerIsValid(root->free_entries))
	{
		entry = segid_entry_at(root->free_entries);
		root->free_entries = entry->next_free;
		root->free_count--;
	}
	else
	{
		dsa_pointer pointer = dsa_allocate0(segid_area(), sizeof(SegidEntry));

		entry = segid_entry_at(pointer);
		segid_entry_init(entry);
		entry->self = pointer;
	}
	root->entry_count++;
	LWLockRelease(&root->lock);
	return entry;
}

/* For an entry that is not in the table. Whoever still uses it finds out, and attaches again. */
static void
release(SegidEntry *entry)
{
	SegidRoot *root = segid_root();

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	segid_entry_discard_locked(entry);
	entry->incarnation++;
	entry->name.database = InvalidOid;
	entry->buffer.highest = 0;
	memset(&entry->step, 0, sizeof(entry->step));
	memset(&entry->stats, 0, sizeof(entry->stats));
	for (int mailbox_id = 0; mailbox_id < SEGID_MAILBOXES; mailbox_id++)
		entry->mailboxes[mailbox_id] = (SegidMailbox){.number = entry->mailboxes[mailbox_id].number};
	LWLockRelease(&entry->lock);
	ConditionVariableBroadcast(&entry->answered);

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	entry->next_free = root->free_entries;
	root->free_entries = entry->self;
	root->free_count++;
	root->entry_count--;
	LWLockRelease(&root->lock);
}

/* This database's entry for a tag, or null. It may be another tag's by the time it is locked. */
SegidEntry *
segid_entry_find(const char *tag)
{
	SegidName name = segid_entry_name(tag);
	Key key = {.local = &name};
	Key *found = dshash_find(table(), &key, false);
	SegidEntry *entry = NULL;

	if (found != NULL)
	{
		entry = segid_entry_at(found->entry);
		dshash_release_lock(table(), found);
	}
	return entry;
}

/* Returns with the key locked. */
static Key *
find_or_insert(const SegidName *name)
{
	Key key = {.local = name};
	Key *found = dshash_find(table(), &key, false);
	SegidEntry *entry;
	bool existed;

	if (found != NULL)
		return found;

	entry = allocate();
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	entry->name = *name;
	LWLockRelease(&entry->lock);

	key = (Key){.entry = entry->self};
	found = dshash_find_or_insert(table(), &key, &existed);
	if (existed)
		release(entry);
	return found;
}

/* A database can be re-created with the OID of a dropped one, but not with the same catalog row. */
static TransactionId
database_xmin(void)
{
	HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	TransactionId xmin;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	xmin = HeapTupleHeaderGetRawXmin(row->t_data);
	ReleaseSysCache(row);
	return xmin;
}

static SegidHandle
open_entry(SegidEntry *entry, const SegidShape *shape, TransactionId xmin, const SegidHandle *earlier)
{
	SegidHandle handle = {.entry = entry};

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);

	/*
	 * A database cannot be replaced while this backend is in it. Looking again would do harm: during
	 * a GRANT on the database, backends see different rows, and would keep discarding each other's IDs.
	 */
	if (earlier != NULL && earlier->entry == entry && earlier->incarnation == entry->incarnation)
		xmin = entry->database_xmin;
	if (entry->database_xmin != xmin || memcmp(&entry->shape, shape, sizeof(SegidShape)) != 0)
	{
		segid_entry_discard_locked(entry);
		entry->database_xmin = xmin;
		entry->shape = *shape;
	}
	handle.generation = pg_atomic_read_u64(&entry->generation);
	handle.incarnation = entry->incarnation;
	LWLockRelease(&entry->lock);
	return handle;
}

/*
 * A handle on a tag's entry, whose buffer is then known to be this database's and of this shape.
 * "earlier" is the handle that this backend had on it, if any.
 */
SegidHandle
segid_entry_attach(const char *tag, const SegidShape *shape, const SegidHandle *earlier)
{
	SegidName name = segid_entry_name(tag);
	TransactionId xmin = database_xmin();
	Key *key = find_or_insert(&name);
	SegidHandle handle = open_entry(segid_entry_at(key->entry), shape, xmin, earlier);

	dshash_release_lock(table(), key);
	return handle;
}

/* The same for an entry in local memory. */
SegidHandle
segid_entry_open(SegidEntry *entry, const SegidShape *shape)
{
	return open_entry(entry, shape, InvalidTransactionId, NULL);
}

/* Every database's entries. Each must be locked, and its name checked, before use. */
List *
segid_entry_list(void)
{
	List *entries = NIL;
	dshash_seq_status scan;
	Key *key;

	dshash_seq_init(&scan, table(), false);
	while ((key = dshash_seq_next(&scan)) != NULL)
		entries = lappend(entries, segid_entry_at(key->entry));
	dshash_seq_term(&scan);
	return entries;
}

/* Safe at any time: the worst it does to a tag in use is to leave a gap. */
void
segid_entry_remove(const SegidName *name)
{
	Key key = {.local = name};
	Key *found = dshash_find(table(), &key, true);
	SegidEntry *entry;

	if (found == NULL)
		return;
	entry = segid_entry_at(found->entry);

	/* Its slices end before a successor can exist, or they would miss an advance or a freeze. */
	segid_entry_discard(entry);
	dshash_delete_entry(table(), found);
	release(entry);
}

/* Makes every backend drop its slice and read the definition again. Cannot fail. */
void
segid_entry_end_slices(SegidEntry *entry)
{
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	pg_atomic_fetch_add_u64(&entry->generation, 1);
	LWLockRelease(&entry->lock);
}

/* Gives up the buffer, the slices and the claim in flight. */
void
segid_entry_discard_locked(SegidEntry *entry)
{
	segid_buffer_empty(entry);
	entry->mailboxes[SEGID_CLAIM_MAILBOX].pending = false;
	entry->mailboxes[SEGID_CLAIM_MAILBOX].retry_at = 0;
	pg_atomic_fetch_add_u64(&entry->generation, 1);
}

void
segid_entry_discard(SegidEntry *entry)
{
	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	segid_entry_discard_locked(entry);
	LWLockRelease(&entry->lock);
	ConditionVariableBroadcast(&entry->answered);
}
