/*
 * memory.c
 *		Keeping shared memory within segid.max_memory.
 *
 * Most of the memory is in "cells", each of which is an entry, an entry's claim state (its requests
 * and statistics), or a key that is too long for its entry. They have one size, since the allocator
 * could not reuse the room of one size for another.
 *
 * When memory is full, the claim states of "cold" entries, those not used lately, are evicted
 * first, which loses only statistics. After that whole entries are evicted, which leaves a gap in
 * their IDs.
 */
#include "postgres.h"

#include "access/xact.h"

#include "shmem/layout.h"

/*
 * The budget leaves room for what is not counted: the root, the history of claims, the
 * horizon's spare watches, and the allocator's own pages.
 */
#define FIXED_BYTES (INT64CONST(1024) * 1024)
#define COUNTED_SHARE 0.94

/* Long keys may exceed the budget by this much, so that some fit if entries have used it all. */
#define KEY_ALLOWANCE (INT64CONST(128) * 1024)

StaticAssertDecl(SEGID_TAG_SIZE <= SEGID_CELL_SIZE, "a key must fit in a cell");

/* One cell in this many is reserved for claim states. An entry cannot ask for IDs without one. */
#define CELLS_PER_RESERVED 16

/* Eviction looks at this many entries, and picks the coldest. */
#define SAMPLE_SIZE 16

static int64
budget(void)
{
	return (int64) ((double) ((int64) segid_max_memory_kb * 1024 - FIXED_BYTES) * COUNTED_SHARE);
}

static bool
fits(int64 bytes)
{
	return (int64) pg_atomic_read_u64(&segid_root()->used_bytes) + bytes <= budget();
}

/* How many more claim states there are than cells reserved for them. Negative if fewer. */
static int64
spare_claim_states(void)
{
	return (int64) pg_atomic_read_u32(&segid_root()->claim_state_count) -
		   budget() / SEGID_CELL_SIZE / CELLS_PER_RESERVED;
}

/*
 * Returns zeroed memory, or an invalid pointer at segid.max_memory. It does not check the budget,
 * which is lower, so small and short-lived things still fit when the cells have used that up.
 */
dsa_pointer
segid_allocate(size_t size)
{
	SegidRoot *root = segid_root();
	dsa_pointer pointer;

	if (pg_atomic_read_u32(&root->limit_kb) != (uint32) segid_max_memory_kb)
	{
		pg_atomic_write_u32(&root->limit_kb, segid_max_memory_kb);
		dsa_set_size_limit(segid_area(), (size_t) segid_max_memory_kb * 1024);
	}
	pointer = dsa_allocate_extended(segid_area(), size, DSA_ALLOC_ZERO | DSA_ALLOC_NO_OOM);
	if (DsaPointerIsValid(pointer))
		pg_atomic_fetch_add_u64(&root->used_bytes, (int64) size);
	return pointer;
}

/* Takes an allocation that is never freed out of the budget, since FIXED_BYTES covers it. */
void
segid_count_as_fixed(size_t size)
{
	pg_atomic_fetch_sub_u64(&segid_root()->used_bytes, (int64) size);
}

void
segid_free(dsa_pointer pointer, size_t size)
{
	if (!DsaPointerIsValid(pointer))
		return;
	dsa_free(segid_area(), pointer);
	pg_atomic_fetch_sub_u64(&segid_root()->used_bytes, (int64) size);
}

/* Records that an entry is in use, without reading a clock. The caller holds its lock. */
void
segid_entry_touch(SegidEntry *entry)
{
	entry->used_tick = pg_atomic_read_u32(&segid_root()->allocations);
	entry->used_at = (uint32) (GetCurrentStatementStartTimestamp() / USECS_PER_SEC);
}

static bool
has_claim_state(const SegidEntry *entry)
{
	return DsaPointerIsValid(entry->claim_state);
}

static bool
has_no_claim_state(const SegidEntry *entry)
{
	return OidIsValid(entry->database) && !has_claim_state(entry);
}

static bool
has_long_key(const SegidEntry *entry)
{
	return DsaPointerIsValid(entry->long_key);
}

/*
 * Returns the least recently used of the next few entries that qualify, or null if none does. It
 * needs no lock: the list only grows, and a stale read only evicts a warmer entry than it had to.
 */
static SegidEntry *
coldest(bool (*qualifies)(const SegidEntry *))
{
	SegidRoot *root = segid_root();
	dsa_pointer at = (dsa_pointer) pg_atomic_read_u64(&root->eviction_hand);
	SegidEntry *found = NULL;
	int64 total = root->entry_count + root->free_count;
	int sampled = 0;

	for (int64 left = total; left > 0 && sampled < SAMPLE_SIZE; left--)
	{
		SegidEntry *entry = segid_at(DsaPointerIsValid(at) ? at : root->last_allocated);

		at = entry->next_allocated;
		if (!qualifies(entry))
			continue;
		sampled++;
		if (found == NULL || (int32) (entry->used_tick - found->used_tick) < 0)
			found = entry;
	}
	pg_atomic_write_u64(&root->eviction_hand, at);
	return found;
}

/*
 * Chooses an entry to evict, or returns null. An entry with a claim state may have a request under
 * way, so it is the last resort. With "with_long_key", only one that has a long key will do.
 */
SegidEntry *
segid_coldest_entry(bool with_long_key)
{
	SegidEntry *entry = coldest(with_long_key ? has_long_key : has_no_claim_state);

	return entry != NULL || with_long_key ? entry : coldest(has_claim_state);
}

/* Returns an entry's claim state, or null if it has none. The caller holds the entry's lock. */
SegidClaimState *
segid_claim_state(const SegidEntry *entry)
{
	if (segid_entry_is_local(entry))
		return &((SegidLocalEntry *) entry)->claim_state;
	return has_claim_state(entry) ? segid_at(entry->claim_state) : NULL;
}

/* Takes the claim state off a locked entry, and returns its cell. */
static dsa_pointer
detach_claim_state(SegidEntry *entry)
{
	dsa_pointer cell = entry->claim_state;

	segid_free(segid_claim_state(entry)->failure, sizeof(SegidFailure));
	entry->claim_state = InvalidDsaPointer;
	pg_atomic_fetch_sub_u32(&segid_root()->claim_state_count, 1);
	return cell;
}

void
segid_claim_state_free(SegidEntry *entry)
{
	if (has_claim_state(entry))
		segid_free(detach_claim_state(entry), SEGID_CELL_SIZE);
}

/*
 * Evicts a cold claim state that has no request under way. Returns its cell, zeroed, or an invalid
 * pointer. The caller may hold another entry's lock, so this only tries the victim's.
 */
static dsa_pointer
evict_claim_state(void)
{
	dsa_pointer cell = InvalidDsaPointer;

	for (int attempt = 0; attempt < SAMPLE_SIZE && !DsaPointerIsValid(cell); attempt++)
	{
		SegidEntry *entry = coldest(has_claim_state);
		const SegidClaimState *state;

		if (entry == NULL || !LWLockConditionalAcquire(&entry->lock, LW_EXCLUSIVE))
			continue;
		state = segid_claim_state(entry);
		if (state != NULL && !state->mailboxes[SEGID_CLAIM_MAILBOX].pending &&
			!state->mailboxes[SEGID_COMMAND_MAILBOX].pending)
			cell = detach_claim_state(entry);
		LWLockRelease(&entry->lock);
	}
	if (DsaPointerIsValid(cell))
		memset(segid_at(cell), 0, SEGID_CELL_SIZE);
	return cell;
}

/*
 * Returns a locked entry's claim state, making one if need be. Returns null if memory is full and
 * none could be evicted just now.
 */
SegidClaimState *
segid_claim_state_ensure(SegidEntry *entry)
{
	SegidRoot *root = segid_root();

	if (segid_claim_state(entry) == NULL)
	{
		bool has_room = fits(SEGID_CELL_SIZE) || spare_claim_states() < 0;
		dsa_pointer cell = has_room ? segid_allocate(SEGID_CELL_SIZE) : InvalidDsaPointer;

		entry->claim_state = DsaPointerIsValid(cell) ? cell : evict_claim_state();
		if (has_claim_state(entry))
			pg_atomic_fetch_add_u32(&root->claim_state_count, 1);
		pg_atomic_fetch_add_u32(&root->allocations, 1);
	}
	segid_entry_touch(entry);
	return segid_claim_state(entry);
}

/*
 * Returns a zeroed cell for a new entry, evicting a spare claim state if need be. An invalid
 * pointer means that the caller must evict an entry instead.
 */
dsa_pointer
segid_allocate_entry(void)
{
	int64 spare = spare_claim_states();
	bool has_room = fits((1 + Max(-spare, 0)) * SEGID_CELL_SIZE);
	dsa_pointer cell = has_room ? segid_allocate(SEGID_CELL_SIZE) : InvalidDsaPointer;

	pg_atomic_fetch_add_u32(&segid_root()->allocations, 1);
	return DsaPointerIsValid(cell) || spare <= 0 ? cell : evict_claim_state();
}

/*
 * Returns a zeroed cell for a long key, evicting a spare claim state if need be. An invalid pointer
 * means that the caller must evict another long key instead.
 */
dsa_pointer
segid_allocate_key(void)
{
	dsa_pointer cell = fits(SEGID_CELL_SIZE) ? segid_allocate(SEGID_CELL_SIZE) : InvalidDsaPointer;

	if (!DsaPointerIsValid(cell) && spare_claim_states() > 0)
		cell = evict_claim_state();
	if (!DsaPointerIsValid(cell) && fits(SEGID_CELL_SIZE - KEY_ALLOWANCE))
		cell = segid_allocate(SEGID_CELL_SIZE);
	return cell;
}

/*
 * Returns a cell whatever the budget says, or an invalid pointer. Entries are never given back, so
 * after segid.max_memory has been lowered they may exceed the budget for good.
 */
dsa_pointer
segid_allocate_key_anyway(void)
{
	dsa_pointer cell = segid_allocate(SEGID_CELL_SIZE);

	return DsaPointerIsValid(cell) ? cell : evict_claim_state();
}
