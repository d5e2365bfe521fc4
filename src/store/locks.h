/*
 * locks.h
 *		Bounded waits for locks on the catalog tables, and naming who is in the way.
 */
#ifndef SEGID_LOCKS_H
#define SEGID_LOCKS_H

#include "access/htup.h"
#include "storage/lockdefs.h"

extern void segid_locks_never_wait(void);
extern int segid_locks_take_blocking_pid(void);
extern bool segid_may_block_writes(int pid, Oid relation);
extern void segid_lock_relation(Oid relation, LOCKMODE mode);
extern char *segid_row_locker(HeapTuple row);
extern bool segid_row_locked_by_me(HeapTuple row);

#endif /* SEGID_LOCKS_H */
