/*
 * sequence_page.c
 *		Reading and raising the one row of a sequence, as the server's nextval does.
 *
 * When segid serves a sequence, it raises the sequence by a block of values at a time, and hands
 * those out from shared memory. The server has no function for that, so this file writes the page
 * itself.
 *
 * None of this is transactional. The WAL record is the server's own, so recovery and standbys need
 * nothing of segid's. The caller must have a lock on the sequence, which keeps its file in place.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "store/sequence_page.h"

/* The number in the special space of a sequence's page. The server's headers do not export it. */
#define SEQUENCE_MAGIC 0x1717

StaticAssertDecl(sizeof(xl_seq_rec) == sizeof(((Relation) NULL)->rd_locator),
				 "a sequence's WAL record has changed");

static Form_pg_sequence_data
row_of(SegidSequencePage *page)
{
	return (Form_pg_sequence_data) GETSTRUCT(&page->row);
}

static void
read_position(SegidSequencePage *page)
{
	page->position.lsn = PageGetLSN(BufferGetPage(page->buffer));
	page->position.last_value = row_of(page)->last_value;
	page->position.is_called = row_of(page)->is_called;
}

/* Pins a sequence's page, locks it exclusively, and reads its position into "page". */
void
segid_page_lock(SegidSequencePage *page, Relation sequence)
{
	Page contents;
	ItemId item;

	page->sequence = sequence;
	page->buffer = ReadBuffer(sequence, 0);
	LockBuffer(page->buffer, BUFFER_LOCK_EXCLUSIVE);
	contents = BufferGetPage(page->buffer);
	item = PageGetItemId(contents, FirstOffsetNumber);
	if (PageIsNew(contents) || *(uint32 *) PageGetSpecialPointer(contents) != SEQUENCE_MAGIC ||
		!ItemIdIsNormal(item))
		ereport(ERROR,
				errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the page of sequence \"%s\" is damaged",
					   RelationGetRelationName(sequence)));
	page->row.t_data = (HeapTupleHeader) PageGetItem(contents, item);
	page->row.t_len = ItemIdGetLength(item);
	read_position(page);
}

void
segid_page_unlock(SegidSequencePage *page)
{
	UnlockReleaseBuffer(page->buffer);
}

/*
 * Records where a locked page's LSN and buffer tag are, and their values, for
 * segid_page_is_unchanged. The page must be in shared buffers, so the sequence must not be
 * temporary.
 */
void
segid_page_watch(const SegidSequencePage *page, SegidPageWatch *watch)
{
	watch->lsn_at = (const uint64 *) BufferGetPage(page->buffer);
	watch->lsn = *watch->lsn_at;
	watch->tag_at = &GetBufferDescriptor(page->buffer - 1)->tag;
	watch->tag = *watch->tag_at;
}

/*
 * Moves a locked sequence to "last_value", with a WAL record that also covers "spare" further
 * values. The record is not flushed here. If "spare" is zero, the server's next nextval has to
 * write a record of its own, and so changes the page's LSN.
 */
void
segid_page_claim(SegidSequencePage *page, int64 last_value, int64 spare, int64 increment)
{
	Form_pg_sequence_data row = row_of(page);
	XLogRecPtr lsn;

	START_CRIT_SECTION();
	MarkBufferDirty(page->buffer);

	/* Log the row as recovery should leave it, with the spare values used up. */
	row->last_value = (int64) ((uint64) last_value + (uint64) spare * (uint64) increment);
	row->is_called = true;
	row->log_cnt = 0;
	XLogBeginInsert();
	XLogRegisterBuffer(0, page->buffer, REGBUF_WILL_INIT);
	XLogRegisterData((char *) &page->sequence->rd_locator, sizeof(xl_seq_rec));
	XLogRegisterData((char *) page->row.t_data, (int) page->row.t_len);
	lsn = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
	PageSetLSN(BufferGetPage(page->buffer), lsn);

	row->last_value = last_value;
	row->log_cnt = spare;
	END_CRIT_SECTION();
	read_position(page);
}

/*
 * Moves a locked sequence to its next value, "last_value", without writing WAL. Returns false if
 * the last record does not cover that value.
 *
 * The caller must know that segid_page_claim wrote that record. CREATE DATABASE and SET LOGGED log
 * a plain copy of the row, whose log_cnt counts spare values that no record covers.
 */
bool
segid_page_take_spare(SegidSequencePage *page, int64 last_value)
{
	Form_pg_sequence_data row = row_of(page);

	if (row->log_cnt < 1)
		return false;

	/*
	 * Recovery would not replay a record from before the checkpoint. The page is dirtied first, so
	 * that a checkpoint which starts after the test is sure to write it.
	 */
	MarkBufferDirty(page->buffer);
	if (page->position.lsn <= GetRedoRecPtr())
		return false;
	row->last_value = last_value;
	row->log_cnt--;
	read_position(page);
	return true;
}
