/*
 * guard.h
 *		What a guard does for each new row.
 */
#ifndef SEGID_GUARD_H
#define SEGID_GUARD_H

#include "store/guards.h"

extern void segid_guard_prepare(SegidSource source);
extern void segid_guard_start_over(SegidSource source);
extern bool segid_guard_admit(SegidSource source, Oid table, int64 id);
extern bool segid_guard_admit_table(SegidSource source, Oid table, int64 lowest);
extern void segid_guard_note_removal(SegidSource source, Oid table, int64 id);
extern void segid_guards_expect_setval(void);
extern void segid_guards_before_commit(void);
extern void segid_guards_before_rollback(void);

#endif /* SEGID_GUARD_H */
