/*
 * area.c
 *		Finding shared memory, and reserving it at start-up.
 *
 * segid works without shared_preload_libraries. All that it needs in the server's main segment is
 * an "anchor" of a few bytes, which fits in the slack that the server leaves there. The anchor
 * leads to a dynamic shared area (DSA) with everything else.
 *
 * If the library is preloaded, it reserves the anchor and the area's first megabyte in the main
 * segment, which saves each connection from mapping them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "shmem/area.h"
#include "shmem/layout.h"

/*
 * Release 1.0 keeps a larger structure under this name. So when the two releases meet,
 * ShmemInitStruct refuses the second, and neither reads the other's memory.
 */
#define NAME "segid"
#define RESERVED_NAME "segid area"
#define RESERVED_BYTES ((size_t) 1024 * 1024)

/*
 * Every later release must be able to read the first three fields, so neither they nor the size of
 * the structure may ever change.
 */
typedef struct Anchor
{
	uint32 layout;
	uint32 sizes;			   /* catches a change that forgot to raise SEGID_LAYOUT */
	pg_atomic_uint32 refusals; /* workers that started with another layout, and left */

	/* Guarded by AddinShmemInitLock, and constant once set. */
	int tranche;
	dsa_handle area;
	void *reserved; /* the area's first part, if the library is preloaded */
	dsa_pointer root;
} Anchor;

#define SIZES \
	((uint32) ((sizeof(SegidRoot) << 14) ^ (sizeof(SegidEntry) << 7) ^ sizeof(SegidClaimState)))

static Anchor *anchor = NULL;
static dsa_area *area = NULL;
static SegidRoot *root = NULL;

static shmem_request_hook_type next_request_hook = NULL;
static shmem_startup_hook_type next_startup_hook = NULL;

void
segid_report_other_release(void)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("segid was upgraded while the server was running"),
			errdetail(SEGID_RESTART_DETAIL),
			errhint(SEGID_RESTART_HINT));
}

/* Finds the anchor, or makes it. The caller holds AddinShmemInitLock. */
static Anchor *
find_anchor(void)
{
	MemoryContext context = CurrentMemoryContext;
	Anchor *volatile shared = NULL;
	bool found = false;

	PG_TRY();
	{
		shared = ShmemInitStruct(NAME, sizeof(Anchor), &found);
	}
	PG_CATCH();
	{
		/* A size mismatch is the only error of ShmemInitStruct with no SQLSTATE of its own. */
		if (geterrcode() != ERRCODE_INTERNAL_ERROR)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
		segid_report_other_release();
	}
	PG_END_TRY();

	if (!found)
	{
		*shared = (Anchor){.layout = SEGID_LAYOUT, .sizes = SIZES, .tranche = LWLockNewTrancheId()};
		pg_atomic_init_u32(&shared->refusals, 0);
	}
	return shared;
}

static bool
has_our_layout(const Anchor *shared)
{
	return shared->layout == SEGID_LAYOUT && shared->sizes == SIZES;
}

static dsa_pointer
make_root(dsa_area *dynamic, int tranche)
{
	dsa_pointer pointer = dsa_allocate0(dynamic, sizeof(SegidRoot));
	SegidRoot *made = dsa_get_address(dynamic, pointer);

	pg_atomic_init_u64(&made->used_bytes, 0);
	pg_atomic_init_u32(&made->limit_kb, 0);
	pg_atomic_init_u32(&made->allocations, 0);
	pg_atomic_init_u32(&made->claim_state_count, 0);
	pg_atomic_init_u64(&made->eviction_hand, InvalidDsaPointer);
	LWLockInitialize(&made->index_lock, tranche);
	LWLockInitialize(&made->lock, tranche);
	pg_atomic_init_u64(&made->first_xid, 0);
	for (int i = 0; i < SEGID_WRITER_BUCKETS; i++)
		LWLockInitialize(&made->writers[i].lock, tranche);
	return pointer;
}

/* Maps the dynamic area for the life of this process, and creates it if nobody has yet. */
static dsa_area *
attach_area(Anchor *shared)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopMemoryContext);
	dsa_area *attached;

	if (shared->reserved != NULL)
	{
		attached = dsa_attach_in_place(shared->reserved, NULL);
		on_shmem_exit(dsa_on_shmem_exit_release_in_place, PointerGetDatum(shared->reserved));
	}
	else if (shared->area != 0)
		attached = dsa_attach(shared->area);
	else
	{
		attached = dsa_create(shared->tranche);
		dsa_pin(attached);
		shared->area = dsa_get_handle(attached);
	}
	dsa_pin_mapping(attached);
	MemoryContextSwitchTo(old_context);
	return attached;
}

/*
 * Attaches this process to shared memory. Each step is recorded once it has succeeded, so that
 * after an error the next call goes on from there.
 */
static void
attach(void)
{
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	anchor = find_anchor();
	if (!has_our_layout(anchor))
		segid_report_other_release();
	if (area == NULL)
		area = attach_area(anchor);
	if (!DsaPointerIsValid(anchor->root))
		anchor->root = make_root(area, anchor->tranche);
	LWLockRelease(AddinShmemInitLock);

	LWLockRegisterTranche(anchor->tranche, NAME);
	root = dsa_get_address(area, anchor->root);
}

/* Returns the root structure, attaching to shared memory at the first call. */
SegidRoot *
segid_root(void)
{
	if (unlikely(root == NULL))
		attach();
	return root;
}

dsa_area *
segid_area(void)
{
	(void) segid_root();
	return area;
}

int
segid_tranche(void)
{
	(void) segid_root();
	return anchor->tranche;
}

/* Raises an error if another release has set up the shared memory. */
void
segid_area_check(void)
{
	(void) segid_root();
}

/*
 * Returns whether this new worker runs another release of the library than the one that set up
 * shared memory. If so it counts a refusal, which tells waiting backends to raise an error.
 */
bool
segid_area_refuses_worker(void)
{
	Anchor *shared;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = find_anchor();
	LWLockRelease(AddinShmemInitLock);
	if (has_our_layout(shared))
		return false;
	pg_atomic_fetch_add_u32(&shared->refusals, 1);
	return true;
}

uint32
segid_area_refusals(void)
{
	(void) segid_root();
	return pg_atomic_read_u32(&anchor->refusals);
}

static void
request_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(CACHELINEALIGN(sizeof(Anchor)) + RESERVED_BYTES);
}

/*
 * Sets up the reserved memory. This runs in the postmaster, at start-up and again after a crash, so
 * it must leave no pointer in static variables for the children to inherit.
 */
static void
reserve_memory(void)
{
	Anchor *shared;
	bool found;

	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = find_anchor();
	shared->reserved = ShmemInitStruct(RESERVED_NAME, RESERVED_BYTES, &found);
	if (!found)
	{
		dsa_area *made =
			dsa_create_in_place(shared->reserved, RESERVED_BYTES, shared->tranche, NULL);
		SegidRoot *made_root;

		dsa_pin(made);
		shared->root = make_root(made, shared->tranche);
		made_root = dsa_get_address(made, shared->root);
		made_root->has_reserved_slot = IsPostmasterEnvironment && max_worker_processes > 0;
		dsa_detach(made);
	}
	LWLockRelease(AddinShmemInitLock);
}

void
segid_area_preload(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = reserve_memory;
}
