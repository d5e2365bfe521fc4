/*
 * moves.c
 *		Noticing that a sequence has moved without segid, and what that means for its horizon.
 *
 * No hook runs in a session that has not loaded segid, so its nextval shows only in the page: the
 * position is not where segid last saw it. A value from there is loose. But setval moves the page
 * too, and so does a writer that segid has left to the server's nextval. Any of them may hide a
 * plain nextval, so every move also raises a doubt, which lasts until the transactions that have
 * locked the sequence are gone; see watch.c.
 *
 * The caller of each function here has locked the sequence's page.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "shmem/layout.h"
#include "shmem/moves.h"

/* The server's nextval logs this many values beyond those that it takes. */
#define LOGGED_AHEAD 32

static void
raise_doubt(SegidSighting *seen, int64 after)
{
	seen->doubt_after = seen->doubted ? Min(seen->doubt_after, after) : after;
	seen->doubted = true;
}

/* Records where the page stands, after segid has moved it or has accounted for a move. */
void
segid_moves_accept(SegidEntry *entry, const SegidSequencePage *page)
{
	SegidSighting *seen = &entry->sequence.seen;

	seen->last_issued = segid_page_last_issued(page);
	seen->called = page->position.is_called;
	seen->lsn = (uint32) page->position.lsn;
	seen->file = page->file.relNumber;
}

/*
 * Whether the last move was surely a nextval. setval always writes WAL and leaves a log_cnt of
 * zero, and a restart makes a new file. One nextval in 33 looks like a setval.
 */
static bool
moved_by_nextval(const SegidSighting *seen, const SegidSequencePage *page)
{
	return seen->file == page->file.relNumber &&
		   (page->position.log_count > 0 || (page->position.lsn != InvalidXLogRecPtr &&
											 seen->lsn == (uint32) page->position.lsn));
}

/* Accounts for a rise. With "suspect", every value of this sequence is likely to be loose. */
static void
account_for_rise(SegidSighting *seen, uint64 source, const SegidSequencePage *page, bool suspect)
{
	bool excused = segid_writers_drew_natively(source, &seen->excuse);

	raise_doubt(seen, seen->last_issued);
	if (!excused && moved_by_nextval(seen, page))
		segid_watch_note_loose(source, seen->last_issued + 1, SEGID_LOOSE_UNSERVED);
	else if (suspect || segid_watch_read(source).loose == SEGID_LOOSE_UNSERVED)
		segid_watch_note_loose(source, seen->last_issued + 1, SEGID_NOT_LOOSE);
}

/* Accounts for any move since segid last saw the page. The caller has locked the entry. */
void
segid_moves_notice(SegidEntry *entry, uint64 source, const SegidSequencePage *page, bool suspect)
{
	SegidSighting *seen = &entry->sequence.seen;
	int64 last_issued = segid_page_last_issued(page);
	bool new_file = seen->file != page->file.relNumber;

	if (new_file)
		segid_watch_note_file(source, page->file.relNumber);
	if (!OidIsValid(seen->file))
	{
		/* The watch may have outlasted an earlier entry. */
		if (last_issued < segid_watch_passed(source, false))
			segid_watch_note_fall(source, SEGID_NO_POSITION, last_issued, InvalidOid);
		(void) segid_writers_drew_natively(source, &seen->excuse);
		if (page->position.is_called)
			raise_doubt(seen, PG_INT64_MIN);
	}
	else if (last_issued > seen->last_issued)
		account_for_rise(seen, source, page, suspect);
	else if (last_issued < seen->last_issued)
	{
		segid_watch_note_fall(source, (SegidPosition){seen->last_issued, seen->called}, last_issued,
							  new_file ? seen->file : InvalidOid);
		raise_doubt(seen, PG_INT64_MIN);
	}
	segid_moves_accept(entry, page);
}

/*
 * At the first sight of a sequence, gives a grace to the values that the server's nextval has
 * issued since it last logged the page. That was after the latest checkpoint, and so after the
 * server started: no horizon has passed them. A replayed record leaves a log_cnt of zero.
 */
static void
note_latest_values(uint64 source, const SegidSequencePage *page, const SegidProgression *steps)
{
	const SegidSequencePosition *at = &page->position;
	double reach = (double) (steps->cache + LOGGED_AHEAD) * (double) steps->increment;

	/* Near its maximum, a sequence logs fewer values ahead. */
	if (at->is_called && at->log_count > 0 && at->lsn > GetRedoRecPtr() && at->last_value > 0 &&
		reach < (double) (steps->max_value - at->last_value) &&
		!segid_bucket_of(source)->lost_polled_watch)
		segid_watch_note_loose(
			source,
			at->last_value - (steps->cache + LOGGED_AHEAD - at->log_count) * steps->increment + 1,
			SEGID_NOT_LOOSE);
}

/* Locks a sequence's entry, and accounts for any move. Returns NULL if the handle is stale. */
static SegidEntry *
lock_and_notice(const SegidHandle *handle, const SegidSequencePage *page,
				const SegidProgression *steps, const SegidPoll *poll)
{
	SegidEntry *entry = handle->entry;

	LWLockAcquire(&entry->lock, LW_EXCLUSIVE);
	if (!segid_handle_is_current(handle))
	{
		LWLockRelease(&entry->lock);
		return NULL;
	}
	if (poll->guarded && !OidIsValid(entry->sequence.seen.file))
		note_latest_values(handle->source, page, steps);
	segid_moves_notice(entry, handle->source, page, poll->unserved || segid_is_pooled(steps));
	return entry;
}

/*
 * Registers this transaction as a writer that is about to draw with the server's nextval. Returns
 * false if the handle is stale.
 */
bool
segid_moves_expect_native(const SegidHandle *handle, const SegidSequencePage *page,
						  const SegidProgression *steps)
{
	SegidEntry *entry = lock_and_notice(handle, page, steps, &(SegidPoll){0});

	if (entry == NULL)
		return false;
	segid_writer_register_native(handle->source,
								 Min(segid_page_last_issued(page), PG_INT64_MAX - 1) + 1);
	entry->sequence.seen.excuse.native = true;
	LWLockRelease(&entry->lock);
	return true;
}

/*
 * Works out a sequence's horizon, or with no snapshot only tells its watch where it stands. The
 * lock on the page keeps values from being issued or given back meanwhile. Returns false if the
 * handle is stale.
 */
bool
segid_moves_horizon(const SegidHandle *handle, const SegidSequencePage *page,
					const SegidProgression *steps, const SegidPoll *poll, SegidHorizon *horizon)
{
	SegidEntry *entry = NULL;

	*horizon = (SegidHorizon){0};
	horizon->value = horizon->last_issued = segid_page_last_issued(page);
	if (handle != NULL)
	{
		SegidSighting *seen;

		entry = lock_and_notice(handle, page, steps, poll);
		if (entry == NULL)
			return false;
		seen = &entry->sequence.seen;
		(void) segid_writers_drew_natively(handle->source, &seen->excuse);
		if (seen->doubted && !poll->guarded)
			seen->doubted = !segid_watch_open_doubt(handle->source, seen->doubt_after);
		if (seen->doubted && !poll->guarded)
			horizon->value = Min(horizon->value, seen->doubt_after);
	}
	if (poll->snapshot != NULL)
		segid_writers_limit_horizon(poll, horizon);
	else
		segid_watch_note_position(poll->source, horizon->last_issued);
	if (entry != NULL)
		LWLockRelease(&entry->lock);
	return true;
}
