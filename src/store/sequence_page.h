/*
 * sequence_page.h
 *		Reading and moving the one row of a sequence, as the server's nextval does.
 */
#ifndef SEGID_SEQUENCE_PAGE_H
#define SEGID_SEQUENCE_PAGE_H

#include "access/htup.h"
#include "storage/bufmgr.h"
#include "utils/relcache.h"

#include "base/compat.h"

/*
 * Where a sequence stands. No two WAL records share an LSN, so the page's LSN also tells the
 * sequence's present file from an earlier one.
 */
typedef struct SegidSequencePosition
{
	XLogRecPtr lsn;
	int64 last_value;
	int64 log_count;
	bool is_called;
} SegidSequencePosition;

/* A sequence's page, pinned. The position is as it was when the page was last locked. */
typedef struct SegidSequencePage
{
	Oid sequence;
	RelFileLocator file;
	Buffer buffer;
	Page contents;
	HeapTupleData row;
	SegidSequencePosition position;
} SegidSequencePage;

/*
 * Whether no WAL has been written for a pinned page since it was last locked. It takes no lock: a
 * torn read can only make the two differ.
 */
static inline bool
segid_page_is_unchanged(const SegidSequencePage *page)
{
	return PageGetLSN(page->contents) == page->position.lsn;
}

/* The highest value that may have been issued. Every later one is above it. */
static inline int64
segid_page_last_issued(const SegidSequencePage *page)
{
	return page->position.last_value -
		   (!page->position.is_called && page->position.last_value > PG_INT64_MIN);
}

extern void segid_page_pin(SegidSequencePage *page, Relation sequence);
extern void segid_page_lock(SegidSequencePage *page);
extern void segid_page_unlock(SegidSequencePage *page);
extern void segid_page_unpin(SegidSequencePage *page);

extern XLogRecPtr segid_page_begin_change(SegidSequencePage *page);
extern void segid_page_log(SegidSequencePage *page, int64 covered);
extern void segid_page_move(SegidSequencePage *page, int64 last_value, int64 spare);

extern bool segid_page_watch_readers(const SegidSequencePage *page);
extern bool segid_page_had_readers(const SegidSequencePage *page);

#endif /* SEGID_SEQUENCE_PAGE_H */
