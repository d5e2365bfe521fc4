/*
 * sequence_page.c
 *		Reading and moving the one row of a sequence, as the server's nextval does.
 *
 * When segid serves a sequence, it takes several values at a time, and covers many more with one
 * WAL record. The server has no function for either, so this file writes the page itself.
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
#include "storage/buf_internals.h"
#include "utils/rel.h"

#include "store/sequence_page.h"

/* The number in the special space of a sequence's page. The server's headers do not export it. */
#define SEQUENCE_MAGIC 0x1717

/*
 * The most that log_cnt is set to, which is also the server's own limit. CREATE DATABASE and some
 * forms of ALTER SEQUENCE log a plain copy of the row, and the server's nextval then goes on
 * trusting a log_cnt that no record covers. A larger number would make that fault larger.
 */
#define MAX_LOG_COUNT 32

StaticAssertDecl(sizeof(xl_seq_rec) == sizeof(RelFileLocator),
				 "a sequence's WAL record has changed");

static Form_pg_sequence_data
row_of(SegidSequencePage *page)
{
	return (Form_pg_sequence_data) GETSTRUCT(&page->row);
}

/* Pins a sequence's page, on behalf of the current resource owner. */
void
segid_page_pin(SegidSequencePage *page, Relation sequence)
{
	page->sequence = RelationGetRelid(sequence);
	page->file = sequence->rd_locator;
	page->buffer = ReadBuffer(sequence, 0);
	page->contents = BufferGetPage(page->buffer);
}

/* Locks a pinned page exclusively, and reads its position. */
void
segid_page_lock(SegidSequencePage *page)
{
	Page contents = page->contents;
	ItemId item = PageGetItemId(contents, FirstOffsetNumber);

	LockBuffer(page->buffer, BUFFER_LOCK_EXCLUSIVE);
	if (PageIsNew(contents) || *(uint32 *) PageGetSpecialPointer(contents) != SEQUENCE_MAGIC ||
		!ItemIdIsNormal(item))
		ereport(ERROR,
				errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the page of the sequence with OID %u is damaged", page->sequence));
	page->row.t_data = (HeapTupleHeader) PageGetItem(contents, item);
	page->row.t_len = ItemIdGetLength(item);
	page->position.lsn = PageGetLSN(contents);
	page->position.last_value = row_of(page)->last_value;
	page->position.log_count = row_of(page)->log_cnt;
	page->position.is_called = row_of(page)->is_called;
}

void
segid_page_unlock(SegidSequencePage *page)
{
	LockBuffer(page->buffer, BUFFER_LOCK_UNLOCK);
}

void
segid_page_unpin(SegidSequencePage *page)
{
	ReleaseBuffer(page->buffer);
	page->buffer = InvalidBuffer;
}

/*
 * Must be called on a locked page before it is logged or moved. Returns the position up to which
 * WAL records no longer count, because recovery may start from a later checkpoint.
 *
 * The page is dirtied first, so that a checkpoint which starts after this is sure to write it.
 */
XLogRecPtr
segid_page_begin_change(SegidSequencePage *page)
{
	MarkBufferDirty(page->buffer);
	return GetRedoRecPtr();
}

/*
 * Writes a WAL record that makes recovery leave the sequence at "covered". The row stays as it is,
 * and the record is not flushed.
 *
 * The record is made from a copy of the page. A scan reads the row with a pin and no lock, so it
 * could see "covered" if that were put into the row even for a moment.
 */
void
segid_page_log(SegidSequencePage *page, int64 covered)
{
	PGAlignedBlock copy;
	char *tuple = copy.data + ((char *) page->row.t_data - (char *) page->contents);
	Form_pg_sequence_data row = (Form_pg_sequence_data) (tuple + page->row.t_data->t_hoff);

	memcpy(copy.data, page->contents, BLCKSZ);
	row->last_value = covered;
	row->is_called = true;
	row->log_cnt = 0;

	START_CRIT_SECTION();
	XLogBeginInsert();
	XLogRegisterBlock(0, &page->file, MAIN_FORKNUM, 0, copy.data, REGBUF_WILL_INIT);
	XLogRegisterData((char *) &page->file, sizeof(xl_seq_rec));
	XLogRegisterData(tuple, (int) page->row.t_len);
	page->position.lsn = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
	PageSetLSN(page->contents, page->position.lsn);
	END_CRIT_SECTION();
}

/*
 * Sets the sequence's last value, without writing WAL. The last record must cover that value and
 * "spare" further ones, which the server's nextval may then take with no record of its own.
 */
void
segid_page_move(SegidSequencePage *page, int64 last_value, int64 spare)
{
	Form_pg_sequence_data row = row_of(page);

	row->last_value = page->position.last_value = last_value;
	row->is_called = page->position.is_called = true;
	row->log_cnt = Min(spare, MAX_LOG_COUNT);
}

/*
 * Starts to watch for other processes that look at a locked page. Returns false if one may be
 * looking already.
 *
 * Whoever reads a sequence pins its buffer, whether or not segid is loaded there, and a pin raises
 * the buffer's usage count from zero. The count cannot fall again while this backend keeps its own
 * pin. Further pins by this backend do not raise it.
 */
bool
segid_page_watch_readers(const SegidSequencePage *page)
{
	BufferDesc *descriptor = GetBufferDescriptor(page->buffer - 1);
	uint32 state = LockBufHdr(descriptor);

	UnlockBufHdr(descriptor, state & ~BUF_USAGECOUNT_MASK);
	return BUF_STATE_GET_REFCOUNT(state) == 1;
}

/* Whether another process has pinned a locked page since segid_page_watch_readers. */
bool
segid_page_had_readers(const SegidSequencePage *page)
{
	uint32 state = pg_atomic_read_u32(&GetBufferDescriptor(page->buffer - 1)->state);

	return BUF_STATE_GET_REFCOUNT(state) != 1 || BUF_STATE_GET_USAGECOUNT(state) != 0;
}
