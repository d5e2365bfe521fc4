/*
 * memory.c
 *		Keeping shared memory within segid.max_memory.
 *
 * When it is full, the details of cold entries go first, which costs only their statistics. Then cold
 * entries go, which leaves a gap.
 */
#include "postgres.h"

#include "access/xact.h"

#include "shmem/layout.h"

/* What is not counted: the root with its cached_rows, the histories of claims and holds, and the allocator's own pages. */
#define FIXED_BYTES (INT64CONST(1024) * 1024)
#define COUNTED_SHARE 0.94

/* Long keys may go this far over the budget, so that one finds room when all of it is in cells. */
#define KEY_ALLOWANCE (INT64CONST(128) * 1024)

/* One cell in so many is kept for details, without which no entry could be refilled. */
#define CELLS_PER_RESERVED 16

/* The coldest of so many is evicted. */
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

/* How many more details there are than the reserve. Negative if there are fewer. */
static int64
spare_details(void)
{
	return (int64) pg_atomic_read_u32(&segid_root()->claim_state_count) -
		   budget() / SEGID_CELL_SIZE / CELLS_PER_RESERVED;
}

/* Zeroed memory, or an invalid pointer at the limit. Small and short-lived things may exceed the budget. */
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

void
segid_free(dsa_pointer pointer, size_t size)
{
	if (!DsaPointerIsValid(pointer))
		return;
	dsa_free(segid_area(), pointer);
	pg_atomic_fetch_sub_u64(&segid_root()->used_bytes, (int64) size);
}

/* Notes that an entry is in use, without reading a clock. The caller holds its lock. */
void
segid_entry_touch(SegidEntry *entry)
{
	entry->used_tick = pg_atomic_read_u32(&segid_root()->allocations);
	entry->used_at = (uint32) (GetCurrentStatementStartTimestamp() / USECS_PER_SEC);
}

static bool
has_details(const SegidEntry *entry)
{
	return DsaPointerIsValid(entry->claim_state);
}

static bool
is_bare(const SegidEntry *entry)
{
	return OidIsValid(entry->database) && !has_details(entry);
}

static bool
has_long_key(const SegidEntry *entry)
{
	return DsaPointerIsValid(entry->long_key);
}

/*
 * The least recently used of the next few entries that qualify, or null if none does. It takes no
 * lock: the list only grows, and a wrong guess evicts something warmer than it had to.
 */
static SegidEntry *
coldest(bool (*qualifies)(const SegidEntry *))
{
	SegidRoot *root = segid_root();
	dsa_pointer at = (dsa_pointer) pg_atomic_read_u64(&root->eviction_hand);
	SegidEntry *found = NULL;
	int sampled = 0;

	for (int64 left = root->entry_count + root->free_count; left > 0 && sampled < SAMPLE_SIZE;
		 left--)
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

/* An entry to evict, or null. One with details may have a request under way, and is the last resort. */
SegidEntry *
segid_coldest_entry(bool with_long_key)
{
	SegidEntry *entry = coldest(with_long_key ? has_long_key : is_bare);

	return entry != NULL || with_long_key ? entry : coldest(has_details);
}

/* Null if the entry has none. The caller holds its lock. */
SegidClaimState *
segid_claim_state(const SegidEntry *entry)
{
	if (segid_entry_is_local(entry))
		return &((SegidLocalEntry *) entry)->claim_state;
	return has_details(entry) ? segid_at(entry->claim_state) : NULL;
}

/* Takes the details off a locked entry, and returns their cell. */
static dsa_pointer
detach_details(SegidEntry *entry)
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
	if (has_details(entry))
		segid_free(detach_details(entry), SEGID_CELL_SIZE);
}

/* Evicts cold details that have no request under way. Returns their cell, zeroed, if it finds any. */
static dsa_pointer
take_cold_details(void)
{
	dsa_pointer cell = InvalidDsaPointer;

	for (int attempt = 0; attempt < SAMPLE_SIZE && !DsaPointerIsValid(cell); attempt++)
	{
		SegidEntry *entry = coldest(has_details);
		const SegidClaimState *details;

		if (entry == NULL || !LWLockConditionalAcquire(&entry->lock, LW_EXCLUSIVE))
			continue;
		details = segid_claim_state(entry);
		if (details != NULL && !details->mailboxes[SEGID_CLAIM_MAILBOX].pending &&
			!details->mailboxes[SEGID_COMMAND_MAILBOX].pending)
			cell = detach_details(entry);
		LWLockRelease(&entry->lock);
	}
	if (DsaPointerIsValid(cell))
		memset(segid_at(cell), 0, SEGID_CELL_SIZE);
	return cell;
}

/* Gives a locked entry details if it has none. Null if all memory is in requests under way. */
SegidClaimState *
segid_claim_state_ensure(SegidEntry *entry)
{
	SegidRoot *root = segid_root();

	if (segid_claim_state(entry) == NULL)
	{
		dsa_pointer cell = fits(SEGID_CELL_SIZE) || spare_details() < 0
							   ? segid_allocate(SEGID_CELL_SIZE)
							   : InvalidDsaPointer;

		entry->claim_state = DsaPointerIsValid(cell) ? cell : take_cold_details();
		if (has_details(entry))
			pg_atomic_fetch_add_u32(&root->claim_state_count, 1);
		pg_atomic_fetch_add_u32(&root->allocations, 1);
	}
	segid_entry_touch(entry);
	return segid_claim_state(entry);
}

/* A zeroed cell for a new entry, at the cost of cold details if need be. Invalid if an entry must go. */
dsa_pointer
segid_allocate_entry(void)
{
	int64 spare = spare_details();
	dsa_pointer cell = fits((1 + Max(-spare, 0)) * SEGID_CELL_SIZE)
						   ? segid_allocate(SEGID_CELL_SIZE)
						   : InvalidDsaPointer;

	pg_atomic_fetch_add_u32(&segid_root()->allocations, 1);
	return DsaPointerIsValid(cell) || spare <= 0 ? cell : take_cold_details();
}

/* Memory for a long key. Invalid if another long key must go. */
dsa_pointer
segid_allocate_key(size_t size)
{
	if (!fits((int64) size) && spare_details() > 0)
		segid_free(take_cold_details(), SEGID_CELL_SIZE);
	return fits((int64) size - KEY_ALLOWANCE) ? segid_allocate(size) : InvalidDsaPointer;
}
