/*
 * area.h
 *		The shared memory that everything else is found from.
 *
 * Lock order: a hash partition's lock, then either an entry's lock or the root's, never both.
 */
#ifndef SEGID_AREA_H
#define SEGID_AREA_H

#include "lib/dshash.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "utils/dsa.h"

#include "base/clock.h"
#include "base/settings.h"

/* Databases that have a worker or wait for one. Others wait for a place. */
#define SEGID_MAX_WORKER_INFOS (2 * SEGID_MAX_WORKERS)

typedef enum SegidWorkerState
{
	SEGID_WORKER_FREE,
	SEGID_WORKER_WAITING,
	SEGID_WORKER_STARTING,
	SEGID_WORKER_RUNNING
} SegidWorkerState;

/* A database's worker, or its place in the line for one. Times are from segid_seconds. */
typedef struct SegidWorkerInfo
{
	SegidWorkerState state;
	Oid database;
	uint32 ticket;	   /* tells the worker last started from one that was given up on */
	int pid;		   /* when running */
	Latch *latch;	   /* when running */
	bool no_slot;	   /* the server had no worker slot, as opposed to segid.max_workers being reached */
	double since;	   /* when it joined the line, or started to run */
	double asked_at;   /* when a backend last wanted it */
	double not_before; /* no (other) worker is started until then */
	double yielded_at; /* when another database's worker last left for it */
} SegidWorkerInfo;

typedef enum SegidTableId
{
	SEGID_ENTRY_TABLE,
	SEGID_NOTE_TABLE,
	SEGID_SHARED_TABLES
} SegidTableId;

typedef struct SegidRoot
{
	/* Guarded by AddinShmemInitLock, and constant once set. */
	int tranche;
	dsa_handle area;
	dshash_table_handle tables[SEGID_SHARED_TABLES];

	/* Guards the rest, and the links in the entries. */
	LWLock lock;
	dsa_pointer free_entries;
	int64 entry_count;
	int64 free_count;
	dsa_pointer queue; /* entries that may have a request for a worker */
	dsa_pointer history;
	SegidWorkerInfo workers[SEGID_MAX_WORKER_INFOS];
} SegidRoot;

extern SegidRoot *segid_root(void);
extern dsa_area *segid_area(void);
extern dshash_table *segid_shared_table(SegidTableId id, dshash_parameters parameters);

#endif /* SEGID_AREA_H */
