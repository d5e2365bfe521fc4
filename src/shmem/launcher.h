/*
 * launcher.h
 *		Starting workers, and sharing them between databases.
 */
#ifndef SEGID_LAUNCHER_H
#define SEGID_LAUNCHER_H

#include "datatype/timestamp.h"

/* Why this database has no answer yet. */
typedef enum SegidWorkerStatus
{
	SEGID_WORKER_SERVING,
	SEGID_WORKER_STARTING,
	SEGID_WORKER_CANNOT_CONNECT,
	SEGID_WORKER_HAS_NO_SLOT,
	SEGID_WORKERS_ARE_ELSEWHERE
} SegidWorkerStatus;

/* How much a worker would lose by leaving now. */
typedef enum SegidWorkerLoad
{
	SEGID_WORKER_IDLE,
	SEGID_WORKER_RETRYING, /* it means to repeat a failed claim */
	SEGID_WORKER_CALLING   /* it waits for an authority */
} SegidWorkerLoad;

typedef struct SegidSlotsView
{
	int held;
	bool reserved;

	/* When a caller last found that segid had no slot and could get none. Zero if never. */
	TimestampTz awaited_at;
} SegidSlotsView;

extern void segid_launcher_preload(void);

/* For backends. */
extern void segid_launcher_wake(bool awaited);
extern uint32 segid_launcher_refusals(void);
extern SegidWorkerStatus segid_launcher_status(int *pid);
extern SegidSlotsView segid_launcher_slots(void);

/* For the worker. */
extern Oid segid_launcher_attach(void);
extern void segid_launcher_ready(void);
extern void segid_launcher_begin_round(void);
extern bool segid_launcher_has_work(void);
extern void segid_launcher_expect_more(void);
extern bool segid_launcher_should_leave(SegidWorkerLoad load, double idle_seconds);
extern void segid_launcher_leave(bool keep_slot);

#endif /* SEGID_LAUNCHER_H */
