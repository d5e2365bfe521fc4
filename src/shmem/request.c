/*
 * request.c
 *		Asking the worker for something, and its answer.
 *
 * The request in the entry is the truth, and stays pending until it is answered or cancelled. The
 * queue only tells the worker where to look, and backends deliver again on a timer. So a worker
 * can die at any point without cleaning up.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "shmem/buffer.h"
#include "shmem/lease.h"
#include "shmem/request.h"
#include "shmem/launcher.h"

#define REMIND_SECONDS 0.05
#define FIRST_BACKOFF_SECONDS 0.005
#define MAX_BACKOFF_DOUBLINGS 7

void
segid_request_post(SegidEntry *entry, SegidMailboxId mailbox_id, const SegidOperation *operation, double now)
{
	SegidMailbox *mailbox = &entry->mailboxes[mailbox_id];

	Assert(!mailbox->pending);
	mailbox->number++;
	mailbox->pending = true;
	mailbox->operation = *operation;
	mailbox->posted_at = now;
	mailbox->retry_at = now + REMIND_SECONDS;
}

static int64
segment_length(SegidEntry *entry, const SegidDefinition *definition, double now)
{
	SegidBuffer *buffer = &entry->buffer;
	int nodes = definition->shape.nodes;
	SegidStepLimits limits = {
		.min_step = definition->step,
		.max_step = definition->max_step,
		.room = Max(definition->max_value - Max(buffer->highest, definition->start - 1), 0) / nodes,
		.duration = segid_segment_duration_ms / 1000.0,
	};
	int64 step = entry->step.step;

	/* A tag that is starved of IDs consumes none, which says nothing about its demand. */
	if (entry->mailboxes[SEGID_CLAIM_MAILBOX].failures == 0 || step < limits.min_step || step > limits.max_step)
		step = segid_step_choose(&entry->step, &limits, now, entry->stats.consumed);

	step = Min(step + buffer->wanted, SEGID_MAX_STEP);
	buffer->wanted = 0;
	return step * nodes;
}

/* "base" has the limits and the upstream; this adds how much to claim. */
void
segid_request_claim(SegidEntry *entry, const SegidDefinition *definition, const SegidOperation *base, double now)
{
	SegidOperation operation = *base;

	operation.action = SEGID_CLAIM;
	operation.block = entry->buffer.wanted;
	operation.amount = segment_length(entry, definition, now);

	/* A lease has no step, but the controller has also kept the rate. */
	if (segid_kind_of(&definition->shape)->uses_clock)
		operation.amount = segid_lease_end(entry, definition);
	segid_request_post(entry, SEGID_CLAIM_MAILBOX, &operation, now);
}

/* Asks for a claim that nobody waits for yet. Returns whether to deliver it. */
bool
segid_request_prefetch(SegidEntry *entry, const SegidDefinition *definition, const SegidOperation *base)
{
	SegidMailbox *mailbox = &entry->mailboxes[SEGID_CLAIM_MAILBOX];
	double now = segid_seconds();

	if (now < mailbox->retry_at)
		return false;
	if (mailbox->pending)
		mailbox->retry_at = now + REMIND_SECONDS;
	else
		segid_request_claim(entry, definition, base, now);
	return true;
}

/* Points this database's worker to an entry, and starts the worker if need be. */
void
segid_request_deliver(SegidEntry *entry)
{
	SegidRoot *root = segid_root();

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	if (!OidIsValid(entry->queued_for))
	{
		entry->next_queued = root->queue;
		root->queue = entry->self;
	}
	entry->queued_for = MyDatabaseId;
	LWLockRelease(&root->lock);
	segid_launcher_wake();
}

/* Adds an entry's pending requests to a list of jobs. */
List *
segid_request_take(SegidEntry *entry, List *requests)
{
	LWLockAcquire(&entry->lock, LW_SHARED);
	for (int mailbox_id = 0; mailbox_id < SEGID_MAILBOXES && entry->name.database == MyDatabaseId; mailbox_id++)
	{
		const SegidMailbox *mailbox = &entry->mailboxes[mailbox_id];
		SegidRequest *request;

		if (!mailbox->pending)
			continue;
		request = palloc(sizeof(SegidRequest));
		*request = (SegidRequest){entry, entry->incarnation, pg_atomic_read_u64(&entry->generation), mailbox_id, mailbox->number,
								  entry->name, entry->shape, mailbox->operation, mailbox->posted_at, mailbox->failures > 0};
		request->operation.floor = Max(request->operation.floor, entry->buffer.highest);
		request->operation.renewal = segid_buffer_is_primed(entry);
		requests = lappend(requests, request);
	}
	LWLockRelease(&entry->lock);
	return requests;
}

/* The jobs that were delivered to this database's worker. */
List *
segid_request_collect(void)
{
	SegidRoot *root = segid_root();
	List *entries = NIL;
	List *requests = NIL;
	ListCell *cell;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	for (dsa_pointer *link = &root->queue; DsaPointerIsValid(*link);)
	{
		SegidEntry *entry = segid_entry_at(*link);

		if (entry->queued_for == MyDatabaseId)
		{
			entries = lappend(entries, entry);
			entry->queued_for = InvalidOid;
			*link = entry->next_queued;
		}
		else
			link = &entry->next_queued;
	}
	LWLockRelease(&root->lock);

	foreach (cell, entries)
		requests = segid_request_take(lfirst(cell), requests);
	return requests;
}

static bool
still_pending(const SegidRequest *request)
{
	const SegidMailbox *mailbox = &request->entry->mailboxes[request->mailbox_id];

	return mailbox->pending && mailbox->number == request->number;
}

/* False once a request has been answered or cancelled. */
bool
segid_request_is_wanted(const SegidRequest *request)
{
	bool wanted;

	LWLockAcquire(&request->entry->lock, LW_SHARED);
	wanted = still_pending(request);
	LWLockRelease(&request->entry->lock);
	return wanted;
}

static void
end_request(const SegidRequest *request, SegidObstacle obstacle, bool failed)
{
	SegidMailbox *mailbox = &request->entry->mailboxes[request->mailbox_id];

	mailbox->pending = false;
	mailbox->answered = request->number;
	mailbox->obstacle = obstacle;
	mailbox->block = request->operation.block;
	mailbox->retry_at = 0;

	/* A block that was too large says nothing about the tag, and must not hold up other callers. */
	if (obstacle == SEGID_UPSTREAM_EXHAUSTED && !failed)
		return;
	mailbox->failures = failed ? Min(mailbox->failures, INT_MAX - 1) + 1 : 0;
	if (failed || obstacle != SEGID_NO_OBSTACLE)
		mailbox->retry_at = segid_seconds() +
							FIRST_BACKOFF_SECONDS * (1 << (failed ? Min(mailbox->failures - 1, MAX_BACKOFF_DOUBLINGS) : MAX_BACKOFF_DOUBLINGS));
}

static void
count_claim(SegidStats *stats, double seconds)
{
	stats->claim_seconds[stats->claims++ % SEGID_TIMED_CLAIMS] = (float4) seconds;
	stats->slowest_claim = 0;
	for (int i = 0; i < SEGID_TIMED_CLAIMS; i++)
		stats->slowest_claim = Max(stats->slowest_claim, stats->claim_seconds[i]);
}

static void
carry_out(const SegidRequest *request, const SegidAnswer *answer)
{
	SegidEntry *entry = request->entry;

	switch (request->operation.action)
	{
		case SEGID_CLAIM:
			segid_buffer_install(entry, answer->range);
			entry->buffer.node = answer->node;
			count_claim(&entry->stats, segid_seconds() - request->posted_at);
			break;
		case SEGID_ADVANCE:
			segid_buffer_skip(entry, request->operation.amount);
			pg_atomic_fetch_add_u64(&entry->generation, 1);
			break;
		case SEGID_FREEZE:
			segid_entry_discard_locked(entry);
			break;
		case SEGID_THAW:
			break;
	}
}

/*
 * Publishes what is now durable. A claim that was cancelled may predate a restored mark, and is
 * dropped. A command has changed the mark even if its caller has given up, so the buffer follows it.
 */
void
segid_request_answer(const SegidRequest *request, const SegidAnswer *answer)
{
	SegidEntry *entry = request->entry;
	bool wanted;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	wanted = still_pending(request);
	if (wanted)
	{
		end_request(request, answer->obstacle, false);
		entry->mailboxes[request->mailbox_id].mark = answer->range.last;
	}
	if (answer->obstacle == SEGID_NO_OBSTACLE &&
		(wanted || (request->mailbox_id == SEGID_COMMAND_MAILBOX && entry->incarnation == request->incarnation)))
		carry_out(request, answer);
	LWLockRelease(&entry->lock);
	ConditionVariableBroadcast(&entry->answered);
}

static void
copy_clipped(char *buffer, const char *text, int size)
{
	if (text == NULL)
		text = "";
	strlcpy(buffer, text, pg_mbcliplen(text, (int) strlen(text), size - 1) + 1);
}

/*
 * Ends a request with a fault that may pass. Waiters ask again, and report it if time runs out;
 * with a refusal, they report that at once.
 * Returns how many have failed in a row, or zero if this one was no longer wanted.
 */
int
segid_request_fail(const SegidRequest *request, SegidObstacle obstacle, const char *message, const char *hint)
{
	SegidEntry *entry = request->entry;
	int failures = 0;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	if (still_pending(request))
	{
		SegidFailure *failure;

		if (!DsaPointerIsValid(entry->failure))
			entry->failure = dsa_allocate(segid_area(), sizeof(SegidFailure));
		failure = dsa_get_address(segid_area(), entry->failure);
		failure->at = GetCurrentTimestamp();
		copy_clipped(failure->message, message, sizeof(failure->message));
		copy_clipped(failure->hint, hint, sizeof(failure->hint));
		entry->stats.has_failure = true;
		entry->stats.claim_failures += request->mailbox_id == SEGID_CLAIM_MAILBOX;
		end_request(request, obstacle, true);
		failures = entry->mailboxes[request->mailbox_id].failures;
	}
	LWLockRelease(&entry->lock);
	ConditionVariableBroadcast(&entry->answered);
	return failures;
}

/* Posts a failed request again, unless someone has asked since or the tag has changed. */
void
segid_request_repeat(const SegidRequest *request)
{
	SegidEntry *entry = request->entry;
	SegidMailbox *mailbox = &entry->mailboxes[request->mailbox_id];
	bool repeat;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	repeat = mailbox->number == request->number && pg_atomic_read_u64(&entry->generation) == request->generation;
	if (repeat)
		segid_request_post(entry, request->mailbox_id, &mailbox->operation, segid_seconds());
	LWLockRelease(&entry->lock);
	if (repeat)
		segid_request_deliver(entry);
}
