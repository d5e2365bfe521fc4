/*
 * counter_claimed.h
 *		Counters that are not gapless, whose numbers the background worker claims.
 */
#ifndef SEGID_COUNTER_CLAIMED_H
#define SEGID_COUNTER_CLAIMED_H

#include "backend/counter_scope.h"

extern int64 segid_claimed_next(SegidScopeState *state, int64 floor, int64 limit);
extern void segid_claimed_raise(SegidScopeState *state, int64 past, int64 start);
extern void segid_claimed_skip(SegidScopeState *state, int64 number);
extern void segid_claimed_give_back(SegidScopeState *state, int64 number);
extern void segid_claimed_write_raises(void);
extern int64 segid_claimed_last(const SegidScope *scope, const SegidRowVersion *version,
								int64 stored);
extern void segid_claimed_end(void);

#endif /* SEGID_COUNTER_CLAIMED_H */
