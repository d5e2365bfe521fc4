/*
 * sequence_page.c
 *		Reading and raising the one row of a sequence, as the server's nextval does.
 *
 * None of this is transactional. The WAL record is the server's own, so recovery and standbys need
 * nothing of segid's. The caller holds a lock on the sequence, which keeps its file in place.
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

/* What the server writes at the end of a sequence's page. Its headers do not have it. */
#define SEQUENCE_MAGIC 0x1717

StaticAssertDecl(sizeof(xl_seq_rec) == sizeof(((Relation) NULL)->rd_locator),
				 "a sequence's WAL record has changed");

static Form_pg_sequence_data
row_of(SegidPage *page)
{
	return (Form_pg_sequence_data) GETSTRUCT(&page->row);
}

static void
read_position(SegidPage *page)
{
	page->position.lsn = PageGetLSN(BufferGetPage(page->buffer));
	page->position.last_value = row_of(page)->last_value;
	page->position.is_called = row_of(page)->is_called;
}

void
segid_page_lock(SegidPage *page, Relation sequence)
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
segid_page_unlock(SegidPage *page)
{
	UnlockReleaseBuffer(page->buffer);
}

/* Only for a page in shared buffers. */
void
segid_page_watch(const SegidPage *page, SegidPageWatch *watch)
{
	watch->lsn_at = (const uint64 *) BufferGetPage(page->buffer);
	watch->lsn = *watch->lsn_at;
	watch->tag_at = &GetBufferDescriptor(page->buffer - 1)->tag;
	watch->tag = *watch->tag_at;
}

/*
 * Moves the sequence to "last_value", with a WAL record that also covers "spare" further values.
 * With none to spare, the next nextval has to write a record, and so changes the page's LSN.
 */
void
segid_page_claim(SegidPage *page, int64 last_value, int64 spare, int64 increment)
{
	Form_pg_sequence_data row = row_of(page);
	XLogRecPtr lsn;

	START_CRIT_SECTION();
	MarkBufferDirty(page->buffer);

	/* The record holds the row as recovery should leave it: with the spare values used. */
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
 * Moves the sequence to its next value with no WAL, if the last record covers that value. That
 * record must be one of segid_page_claim's: CREATE DATABASE and SET LOGGED log a copy of the row
 * that counts spare values which no record covers.
 */
bool
segid_page_take_spare(SegidPage *page, int64 last_value)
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
