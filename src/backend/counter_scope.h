/*
 * counter_scope.h
 *		The open transaction's state for each scope of a counter that it has used.
 */
#ifndef SEGID_COUNTER_SCOPE_H
#define SEGID_COUNTER_SCOPE_H

#include "store/counter_rows.h"
#include "store/operation.h"

/* What a rollback to a savepoint restores of a scope; see counter_gapless.c. */
typedef struct SegidGaplessCount
{
	bool locked;				 /* this transaction has written the row, and so has its lock */
	bool forgotten;				 /* this transaction has deleted the row */
	int64 last;					 /* the count, which may differ from the row */
	int64 written;				 /* the count as this transaction last wrote it to the row */
	int64 unstored;				 /* how many numbers were drawn for rows not yet stored */
	int64 kept;					 /* no number up to this one may be given back */
	int64 seen;					 /* the count is known to be at least this, even without the lock */
	int64 past;					 /* a raise that the worker has not written yet, or zero */
	int64 start;				 /* where that raise starts the scope; see segid_scope_add */
	SubTransactionId changed_in; /* the subtransaction that last changed this struct */
} SegidGaplessCount;

/* Numbers that the worker has claimed for the current command; see counter_claimed.c. */
typedef struct SegidClaimedNumbers
{
	SegidRange left;		 /* claimed, and not drawn yet */
	SegidRowVersion version; /* the version of the row that their claim wrote */
	int64 drawn;			 /* how many numbers this command has drawn */
	int64 given;			 /* the highest number that a row has brought with it */
	bool open;				 /* this command has begun to draw from the scope */
} SegidClaimedNumbers;

/* The state of one scope. It lasts until the transaction ends. */
typedef struct SegidScopeState
{
	SegidScope scope; /* must be first: a pointer to it is cast to this struct */
	uint32 hash;	  /* segid_scope_hash of the scope */
	bool gapless;	  /* copied from the counter's definition */

	/*
	 * A row is waiting to get a number from this scope at commit. The user who wrote it had the
	 * right to draw, so the commit does not check again, when the current user may be another.
	 */
	bool expected;
	int64 last_given;  /* the number that segid_counter_next last returned */
	bool raise_listed; /* it is among the scopes that may have a raise for the worker */
	int in_flight;	   /* how many rows have drawn a number, and may yet be stored */
	int64 drawn;	   /* how many numbers this transaction has had from the worker */
	SegidGaplessCount own;
	SegidClaimedNumbers claimed;
} SegidScopeState;

extern uint32 segid_scope_hash(const SegidScope *scope);
extern SegidScopeState *segid_scope_find(const SegidScope *scope);
extern SegidScopeState *segid_scope_get(const SegidScope *scope);
extern List *segid_scope_states(void);
extern List *segid_scopes_append(List *list, void *member);
extern void segid_scopes_end(void);

#endif /* SEGID_COUNTER_SCOPE_H */
