/*
 * counter_scope.h
 *		What the open transaction knows of each counter's scope that it has used.
 */
#ifndef SEGID_COUNTER_SCOPE_H
#define SEGID_COUNTER_SCOPE_H

#include "store/counter_rows.h"
#include "store/operation.h"

/* A count that this transaction keeps itself. Only held_scope.c touches it. */
typedef struct SegidGaplessCount
{
	bool locked;
	int64 last;
	int64 written;				 /* what the row has */
	SubTransactionId changed_in; /* the latest subtransaction that has an undo record */
} SegidGaplessCount;

/* Numbers that the worker has claimed. Only claimed_scope.c touches it. */
typedef struct SegidClaimedNumbers
{
	SegidRange left;
	SegidRowVersion version;
	int64 drawn; /* in this command */
	int64 past;	 /* the row is yet to be raised to this; zero if not */
	bool open;	 /* it is on the list for the end of the command */
} SegidClaimedNumbers;

/* Lasts until the transaction ends. */
typedef struct SegidScopeState
{
	SegidScope scope;
	uint32 hash;
	bool gapless;
	bool expected; /* a row waits for its number until the commit, and its writer may draw */
	int64 last_given;
	SegidGaplessCount held;
	SegidClaimedNumbers claimed;
} SegidScopeState;

extern uint32 segid_scope_hash(const SegidScope *scope);
extern SegidScopeState *segid_scope_find(const SegidScope *scope);
extern SegidScopeState *segid_scope_state(const SegidScope *scope);
extern List *segid_scopes(void);
extern List *segid_scopes_append(List *list, void *member);
extern void segid_scopes_end(void);

#endif /* SEGID_COUNTER_SCOPE_H */
