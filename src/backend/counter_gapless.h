/*
 * counter_gapless.h
 *		Counting in the caller's own transaction, with the scope's row locked.
 */
#ifndef SEGID_COUNTER_GAPLESS_H
#define SEGID_COUNTER_GAPLESS_H

#include "backend/counter_scope.h"

extern SegidGaplessCount *segid_gapless_change(SegidScopeState *state);
extern int64 segid_gapless_last(const SegidScopeState *state);
extern int64 segid_gapless_next(SegidScopeState *state, int64 floor);
extern void segid_gapless_raise(SegidScopeState *state, int64 past, int64 start);
extern void segid_gapless_set(SegidScopeState *state, int64 last);
extern void segid_gapless_settle(SegidScopeState *state);
extern void segid_gapless_expect(SegidScopeState *state);
extern void segid_gapless_lock_expected(void);
extern void segid_gapless_row_written(const SegidScope *scope, int64 last);
extern void segid_gapless_forget_scope(SegidScopeState *state);
extern void segid_gapless_forget(const char *counter);
extern bool segid_gapless_has_forgotten(const char *counter);

extern void segid_gapless_before_commit(void);
extern void segid_gapless_roll_back(SubTransactionId subtransaction);
extern void segid_gapless_end(void);

#endif /* SEGID_COUNTER_GAPLESS_H */
