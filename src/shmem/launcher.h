/*
 * launcher.h
 *		Starting a database's worker, and sharing worker slots between databases.
 */
#ifndef SEGID_LAUNCHER_H
#define SEGID_LAUNCHER_H

#include "shmem/area.h"

/* For backends. */
extern void segid_launcher_wake(void);
extern SegidWorkerInfo segid_launcher_peek(void);

/* For the worker. */
extern Oid segid_launcher_attach(void);
extern void segid_launcher_ready(void);
extern bool segid_launcher_should_yield(bool idle);

#endif /* SEGID_LAUNCHER_H */
