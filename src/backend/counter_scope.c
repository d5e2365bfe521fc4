/*
 * counter_scope.c
 *		The open transaction's state for each scope of a counter that it has used.
 *
 * A scope here is the key of one count: the counter's name, the text that the caller chose, and the
 * period. This file only keeps the hash table from that key to a SegidScopeState. What is in the
 * state is the business of counter.c, counter_gapless.c and counter_claimed.c.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "backend/counter_scope.h"

#define INITIAL_SCOPES 8

typedef struct ScopeSlot
{
	const SegidScope *key;
	uint32 hash;
	char status;
} ScopeSlot;

#define SH_PREFIX scopemap
#define SH_ELEMENT_TYPE ScopeSlot
#define SH_KEY_TYPE const SegidScope *
#define SH_KEY key
#define SH_HASH_KEY(table, k) segid_scope_hash(k)
#define SH_EQUAL(table, a, b) (segid_scope_compare(a, b) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) ((slot)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/*
 * Both are in TopTransactionContext. A slot's key points to the first member of a SegidScopeState,
 * so a state does not move when the table grows.
 */
static scopemap_hash *scopes = NULL;
static List *in_order_of_use = NIL;

static uint32
hash_text(const char *text)
{
	return hash_bytes((const unsigned char *) text, (int) strlen(text));
}

uint32
segid_scope_hash(const SegidScope *scope)
{
	return hash_combine(hash_combine(hash_text(scope->counter), hash_text(scope->scope)),
						hash_text(scope->period));
}

/* Returns a scope's state, or NULL if the transaction has not used the scope. */
SegidScopeState *
segid_scope_find(const SegidScope *scope)
{
	const ScopeSlot *slot = scopes != NULL ? scopemap_lookup(scopes, scope) : NULL;

	return slot != NULL ? (SegidScopeState *) slot->key : NULL;
}

/* Returns a scope's state, and creates it at the first use. The key's strings are copied. */
SegidScopeState *
segid_scope_get(const SegidScope *scope)
{
	SegidScopeState *state = segid_scope_find(scope);
	MemoryContext old_context;
	bool found;

	if (state != NULL)
		return state;
	old_context = MemoryContextSwitchTo(TopTransactionContext);
	if (scopes == NULL)
		scopes = scopemap_create(TopTransactionContext, INITIAL_SCOPES, NULL);
	state = palloc0(sizeof(SegidScopeState));
	state->scope.counter = pstrdup(scope->counter);
	state->scope.scope = pstrdup(scope->scope);
	state->scope.period = pstrdup(scope->period);
	state->hash = segid_scope_hash(scope);
	in_order_of_use = lappend(in_order_of_use, state);
	(void) scopemap_insert(scopes, &state->scope, &found);
	MemoryContextSwitchTo(old_context);
	return state;
}

/* Returns the transaction's SegidScopeStates, in the order of their first use. */
List *
segid_scope_states(void)
{
	return in_order_of_use;
}

/* Like lappend, but allocates in TopTransactionContext, so the list lasts as long as the scopes. */
List *
segid_scopes_append(List *list, void *member)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);

	list = lappend(list, member);
	MemoryContextSwitchTo(old_context);
	return list;
}

/* Called when the transaction has ended. The states are freed with its memory. */
void
segid_scopes_end(void)
{
	scopes = NULL;
	in_order_of_use = NIL;
}
