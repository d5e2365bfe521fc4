/*
 * answer.c
 *		The worker's side of a request: taking it from the entry, and publishing the answer.
 *
 * The worker copies pending requests out of their mailboxes, and writes the tags' marks in a
 * transaction. Only after the commit does it answer, which puts the claimed IDs into the buffer. A
 * request may be cancelled at any time in between, so an answer checks that it is still pending.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "shmem/launcher.h"
#include "shmem/layout.h"

#define FIRST_BACKOFF_SECONDS 0.005
#define MAX_BACKOFF_DOUBLINGS 7

/* One commit serves at most this many prefetches, so that they cannot delay a waiting caller. */
#define PREFETCHES_PER_COMMIT 64

/* How long the limit of a tag's narrowest column is trusted. */
#define COLUMN_MAX_SECONDS 60

/* Appends copies of an entry's pending requests to a list. They stay pending in the entry. */
List *
segid_request_take(SegidEntry *entry, List *requests)
{
	const SegidClaimState *state = NULL;

	LWLockAcquire(&entry->lock, LW_SHARED);
	if (entry->database == MyDatabaseId && segid_entry_is_tag(entry))
		state = segid_claim_state(entry);
	for (int mailbox_id = 0; state != NULL && mailbox_id < SEGID_MAILBOXES; mailbox_id++)
	{
		const SegidMailbox *mailbox = &state->mailboxes[mailbox_id];
		double column_max_age = mailbox->posted_at - entry->tag.column_max_at;
		SegidRequest *request;

		if (!mailbox->pending)
			continue;
		request = palloc(sizeof(SegidRequest));
		*request = (SegidRequest){
			.entry = entry,
			.incarnation = entry->incarnation,
			.generation = pg_atomic_read_u64(&entry->generation),
			.mailbox_id = mailbox_id,
			.number = mailbox->number,
			.shape = entry->tag.shape,
			.operation = mailbox->operation,
			.posted_at = mailbox->posted_at,
			.repeated = mailbox->failures > 0,
			.column_max = column_max_age < COLUMN_MAX_SECONDS ? entry->tag.column_max : 0,
		};
		segid_entry_copy_name(entry, &request->name);
		/* Claim above all that the entry ever had, even if the mark has been restored since. */
		request->operation.floor = Max(request->operation.floor, entry->buffer.highest);
		request->operation.renewal = segid_buffer_is_primed(&entry->buffer);
		requests = lappend(requests, request);
	}
	LWLockRelease(&entry->lock);
	return requests;
}

/*
 * Takes this database's entries off the queue, and returns their requests: all that a caller waits
 * for, and a limited number of prefetches. The rest stay queued for the next round.
 */
List *
segid_request_collect(void)
{
	SegidRoot *root = segid_root();
	List *entries = NIL;
	List *requests = NIL;
	int prefetches = 0;
	ListCell *cell;

	LWLockAcquire(&root->lock, LW_EXCLUSIVE);
	for (dsa_pointer *link = &root->queue; DsaPointerIsValid(*link);)
	{
		SegidEntry *entry = segid_at(*link);

		if (entry->queued_for == MyDatabaseId &&
			(entry->awaited || prefetches++ < PREFETCHES_PER_COMMIT))
		{
			entries = lappend(entries, entry);
			entry->queued_for = InvalidOid;
			*link = entry->next_queued;
		}
		else
			link = &entry->next_queued;
	}
	LWLockRelease(&root->lock);

	if (prefetches > PREFETCHES_PER_COMMIT)
		segid_launcher_wake(false);
	foreach (cell, entries)
		requests = segid_request_take(lfirst(cell), requests);
	return requests;
}

/*
 * Returns a request's mailbox, or null if the request has been answered or cancelled. The caller
 * holds the entry's lock.
 */
static SegidMailbox *
pending_mailbox(const SegidRequest *request)
{
	SegidClaimState *state = segid_claim_state(request->entry);
	SegidMailbox *mailbox = state != NULL ? &state->mailboxes[request->mailbox_id] : NULL;

	if (mailbox == NULL || !mailbox->pending || mailbox->number != request->number)
		return NULL;
	return mailbox;
}

/* False once a request has been answered or cancelled. */
bool
segid_request_is_wanted(const SegidRequest *request)
{
	bool wanted;

	LWLockAcquire(&request->entry->lock, LW_SHARED);
	wanted = pending_mailbox(request) != NULL;
	LWLockRelease(&request->entry->lock);
	return wanted;
}

/* Records how a request ended, and how long its waiters pause before they ask again. */
static void
end_request(SegidMailbox *mailbox, SegidObstacle obstacle, bool failed)
{
	mailbox->pending = false;
	mailbox->answered = mailbox->number;
	mailbox->obstacle = (uint8) obstacle;
	mailbox->block = mailbox->operation.block;
	mailbox->retry_at = 0;

	/* A block that was too large says nothing about the tag, and must not hold up other callers. */
	if (segid_block_was_too_large(obstacle, mailbox->block) && !failed)
		return;
	mailbox->failures = failed ? Min(mailbox->failures, INT_MAX - 1) + 1 : 0;
	if (failed || obstacle != SEGID_NO_OBSTACLE)
	{
		int doublings = MAX_BACKOFF_DOUBLINGS;

		if (failed)
			doublings = Min(mailbox->failures - 1, doublings);
		mailbox->retry_at = segid_seconds() + FIRST_BACKOFF_SECONDS * (1 << doublings);
	}
}

/* Puts a claim's range into the buffer, and records how long the claim took. */
static void
publish_claim(SegidEntry *entry, const SegidRequest *request)
{
	SegidClaimState *state = segid_claim_state(entry);
	double now = segid_seconds();

	segid_buffer_install(&entry->buffer, request->answer.range);
	entry->buffer.node = (uint16) request->answer.node;
	if (request->column_max_is_new)
	{
		entry->tag.column_max = (float4) request->column_max;
		entry->tag.column_max_at = (uint32) now;
	}

	state->claim_seconds[state->counts.claims++ % SEGID_TIMED_CLAIMS] =
		(float4) (now - request->posted_at);
	entry->tag.slowest_claim = 0;
	for (int i = 0; i < SEGID_TIMED_CLAIMS; i++)
		entry->tag.slowest_claim = Max(entry->tag.slowest_claim, state->claim_seconds[i]);
}

/* Makes the buffer follow what was done to the mark. */
static void
carry_out(SegidEntry *entry, const SegidRequest *request)
{
	switch (request->operation.action)
	{
		case SEGID_CLAIM:
			publish_claim(entry, request);
			break;
		case SEGID_ADVANCE:
		case SEGID_VOUCH:
		case SEGID_RESUME:
			segid_buffer_skip(&entry->buffer, request->operation.amount);
			pg_atomic_fetch_add_u64(&entry->generation, 1);
			break;
		case SEGID_LEAP:
		case SEGID_FREEZE:
			segid_entry_discard_locked(entry);
			break;
		case SEGID_ACKNOWLEDGE:
		case SEGID_NOTE_RESERVE:
		case SEGID_THAW:
			break;
	}
}

/*
 * Publishes an answer that is now durable, and wakes the waiters.
 *
 * A claim that was cancelled is dropped, since it may have been made before the mark was restored.
 * A cancelled command has changed the mark all the same, so the buffer follows it.
 */
void
segid_request_answer(const SegidRequest *request)
{
	SegidEntry *entry = request->entry;
	SegidMailbox *mailbox;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	mailbox = pending_mailbox(request);
	if (mailbox != NULL)
	{
		end_request(mailbox, request->answer.obstacle, false);
		mailbox->mark = request->answer.range.last;
	}
	if (request->answer.obstacle == SEGID_NO_OBSTACLE &&
		(mailbox != NULL || (request->mailbox_id == SEGID_COMMAND_MAILBOX &&
							 entry->incarnation == request->incarnation)))
		carry_out(entry, request);
	LWLockRelease(&entry->lock);
	ConditionVariableBroadcast(&entry->answered);
}

/*
 * Ends a request that failed. With no obstacle, waiters ask again, and report the failure only if
 * their time runs out. With one, they report it at once. Returns how many requests have failed in a
 * row, or zero if this one was no longer pending.
 */
int
segid_request_fail(const SegidRequest *request, SegidObstacle obstacle, const SegidFailure *failure)
{
	SegidEntry *entry = request->entry;
	SegidMailbox *mailbox;
	int failures = 0;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	mailbox = pending_mailbox(request);
	if (mailbox != NULL)
	{
		SegidClaimState *state = segid_claim_state(entry);

		if (!DsaPointerIsValid(state->failure))
			state->failure = segid_allocate(sizeof(SegidFailure));
		if (DsaPointerIsValid(state->failure))
			*(SegidFailure *) segid_at(state->failure) = *failure;
		state->counts.claim_failures += request->mailbox_id == SEGID_CLAIM_MAILBOX;
		end_request(mailbox, obstacle, true);
		failures = mailbox->failures;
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
	SegidClaimState *state;
	SegidMailbox *mailbox;
	bool repeat;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	state = segid_claim_state(entry);
	mailbox = state != NULL ? &state->mailboxes[request->mailbox_id] : NULL;
	repeat = mailbox != NULL && mailbox->number == request->number &&
			 pg_atomic_read_u64(&entry->generation) == request->generation;
	if (repeat)
		segid_request_post(entry, mailbox, &mailbox->operation, segid_seconds());
	LWLockRelease(&entry->lock);
	if (repeat)
		segid_request_deliver(entry, false);
}

static void
copy_clipped(char *buffer, const char *text, int size)
{
	if (text == NULL)
		text = "";
	strlcpy(buffer, text, pg_mbcliplen(text, (int) strlen(text), size - 1) + 1);
}

/* Makes a failure record, cutting the texts to fit. "hint" may be null. */
SegidFailure
segid_failure_of(const char *message, const char *hint)
{
	SegidFailure failure = {.at = GetCurrentTimestamp()};

	copy_clipped(failure.message, message, sizeof(failure.message));
	copy_clipped(failure.hint, hint, sizeof(failure.hint));
	return failure;
}
