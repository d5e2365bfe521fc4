/*
 * transaction.c
 *		What the end of a transaction or a subtransaction sets off, in order.
 *
 * The modules register no transaction callbacks of their own, so that their order is fixed and can
 * be read here. Slices end first, because a private tag's mark and the horizon both depend on the
 * unused IDs having been given back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "backend/changes.h"
#include "backend/counter_claimed.h"
#include "backend/counter_flight.h"
#include "backend/counter_gapless.h"
#include "backend/counter_waiting.h"
#include "backend/guard.h"
#include "backend/horizon.h"
#include "backend/links.h"
#include "backend/private_tag.h"
#include "backend/set_back.h"
#include "backend/slice.h"
#include "backend/transaction.h"
#include "base/invalidation.h"
#include "store/deadline.h"
#include "store/fence.h"

static SegidOutcome
outcome_of(XactEvent event)
{
	if (event == XACT_EVENT_COMMIT)
		return SEGID_COMMITTED;
	return event == XACT_EVENT_ABORT ? SEGID_ROLLED_BACK : SEGID_PREPARED;
}

/* A procedure's memory outlives its commits, so the counters work in the transaction's. */
static void
write_counters(void)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);

	segid_flights_end_all();
	segid_waiting_before_commit();
	segid_claimed_write_raises();
	segid_gapless_before_commit();
	MemoryContextSwitchTo(old_context);
}

static void
transaction_event(XactEvent event, void *arg)
{
	segid_slices_end();
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		write_counters();
		segid_guards_before_commit();
		segid_links_before_commit();
		segid_changes_before_commit();
		segid_private_write_marks();
	}
	else if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
	{
		segid_links_end(event == XACT_EVENT_PREPARE);
		segid_writers_end(outcome_of(event));
		segid_horizons_forget();
		segid_set_backs_end(event == XACT_EVENT_COMMIT);
		segid_flights_end_all();
		segid_waiting_end();
		segid_claimed_end();
		segid_gapless_end();
		segid_scopes_end();
		segid_deadline_end();
		segid_fence_end_transaction(event == XACT_EVENT_COMMIT);
		segid_changes_end(event == XACT_EVENT_COMMIT);
		if (segid_private_end())
			segid_invalidate_caches();
	}
}

static void
subtransaction_event(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId parent,
					 void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	segid_deadline_end();
	segid_flights_roll_back(subtransaction);
	segid_waiting_roll_back(subtransaction);
	segid_gapless_roll_back(subtransaction);
	segid_fence_roll_back(subtransaction);
	segid_set_backs_roll_back(subtransaction);
	segid_changes_rolled_back();
	if (segid_private_roll_back(subtransaction))
		segid_invalidate_caches();
}

void
segid_transaction_init(void)
{
	RegisterXactCallback(transaction_event, NULL);
	RegisterSubXactCallback(subtransaction_event, NULL);
}
