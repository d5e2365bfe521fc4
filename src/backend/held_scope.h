/*
 * held_scope.h
 *		The scopes whose rows the open transaction has locked, and counts in memory.
 */
#ifndef SEGID_HELD_SCOPE_H
#define SEGID_HELD_SCOPE_H

#include "backend/scope.h"

extern int64 segid_held_next(SegidScopeState *state, int64 floor);
extern void segid_held_raise(SegidScopeState *state, int64 past);
extern void segid_held_expect(SegidScopeState *state);
extern void segid_held_lock_expected(void);
extern void segid_held_row_written(const SegidScope *scope, int64 last);
extern void segid_held_forget(const char *counter);

extern void segid_held_before_commit(void);
extern void segid_held_roll_back(SubTransactionId subtransaction);
extern void segid_held_end(void);

#endif /* SEGID_HELD_SCOPE_H */
