/*
 * sequence_page.h
 *		Reading and raising the one row of a sequence, as the server's nextval does.
 */
#ifndef SEGID_SEQUENCE_PAGE_H
#define SEGID_SEQUENCE_PAGE_H

#include "access/htup.h"
#include "storage/buf_internals.h"
#include "utils/relcache.h"

/*
 * Where a sequence stands. No two WAL records share an LSN, so the page's LSN also tells the
 * sequence's present file from an earlier one.
 */
typedef struct SegidSequencePosition
{
	XLogRecPtr lsn;
	int64 last_value;
	bool is_called;
} SegidSequencePosition;

/* A sequence's page, locked exclusively. */
typedef struct SegidSequencePage
{
	Relation sequence;
	Buffer buffer;
	HeapTupleData row;
	SegidSequencePosition position;
} SegidSequencePage;

/*
 * Pointers into a shared buffer, and the values that they had. They let a draw see, with no pin or
 * lock, that no WAL has been written for a page since segid_page_watch.
 */
typedef struct SegidPageWatch
{
	const volatile uint64 *lsn_at;
	uint64 lsn; /* the raw bytes of pd_lsn, which are not an XLogRecPtr */
	const BufferTag *tag_at;
	BufferTag tag;
} SegidPageWatch;

/*
 * Whether a watched page still has the same LSN. Also returns false if the page has left its
 * buffer, since it may then have changed in another.
 */
static inline bool
segid_page_is_unchanged(const SegidPageWatch *watch)
{
	return *watch->lsn_at == watch->lsn &&
		   memcmp(watch->tag_at, &watch->tag, sizeof(BufferTag)) == 0;
}

extern void segid_page_lock(SegidSequencePage *page, Relation sequence);
extern void segid_page_unlock(SegidSequencePage *page);
extern void segid_page_watch(const SegidSequencePage *page, SegidPageWatch *watch);
extern void segid_page_claim(SegidSequencePage *page, int64 last_value, int64 spare,
							 int64 increment);
extern bool segid_page_take_spare(SegidSequencePage *page, int64 last_value);

#endif /* SEGID_SEQUENCE_PAGE_H */
