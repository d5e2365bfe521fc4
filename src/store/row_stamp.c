/*
 * row_stamp.c
 *		Telling that a row is as it was, without opening its table.
 *
 * Opening a table costs a new connection more than the rest of its first draw, so shared memory
 * keeps copies of recent definitions and grants. Each copy has a stamp: the file, block and buffer
 * of its row, and that page's LSN.
 *
 * Whoever updates or deletes a row changes its page's LSN before committing, and whoever truncates
 * or rewrites a table gives it another file. So a stamp that still matches proves that the copy is
 * current, and this relies on no trigger and no invalidation message.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "store/row_stamp.h"

/*
 * Whether a page still has the row that was copied from it, committed, and with no update or delete
 * under way. A writer that has already changed the page would commit without changing its LSN
 * again, so its row must not be stamped.
 */
static bool
is_settled(Page page, HeapTuple copy)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(&copy->t_self);
	ItemId item = offset <= PageGetMaxOffsetNumber(page) ? PageGetItemId(page, offset) : NULL;

	return item != NULL && ItemIdIsNormal(item) && ItemIdGetLength(item) == copy->t_len &&
		   memcmp(PageGetItem(page, item), copy->t_data, copy->t_len) == 0 &&
		   HeapTupleHeaderXminCommitted(copy->t_data) &&
		   (copy->t_data->t_infomask & HEAP_XMAX_INVALID ||
			HEAP_XMAX_IS_LOCKED_ONLY(copy->t_data->t_infomask));
}

/*
 * Stamps a row that was read from a table which is still open. The stamp's LSN is invalid if the
 * row is not settled, or the table is not a WAL-logged heap.
 */
SegidRowStamp
segid_row_stamp(Relation rel, HeapTuple row)
{
	SegidRowStamp stamp = {.file = rel->rd_locator,
						   .block = ItemPointerGetBlockNumber(&row->t_self)};

	if (!RelationNeedsWAL(rel) || rel->rd_rel->relam != HEAP_TABLE_AM_OID)
		return stamp;
	stamp.buffer = ReadBuffer(rel, stamp.block);
	LockBuffer(stamp.buffer, BUFFER_LOCK_SHARE);
	if (is_settled(BufferGetPage(stamp.buffer), row))
		stamp.lsn = BufferGetLSNAtomic(stamp.buffer);
	UnlockReleaseBuffer(stamp.buffer);
	return stamp;
}

/* Whether pg_class still says that a table is stored in this file. */
static bool
is_in_file(Oid table, const RelFileLocator *file)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
	const FormData_pg_class *stored = HeapTupleIsValid(row) ? (Form_pg_class) GETSTRUCT(row) : NULL;

	return stored != NULL && stored->relfilenode == file->relNumber &&
		   (OidIsValid(stored->reltablespace) ? stored->reltablespace : MyDatabaseTableSpace) ==
			   file->spcOid;
}

/*
 * Whether a stamped row is sure to be unchanged. Also returns false when that cannot be told
 * cheaply, as when the page has left its shared buffer.
 */
bool
segid_row_is_unchanged(SegidTable table, const SegidRowStamp *stamp)
{
	Oid oid = segid_table_lock(table);
	bool unchanged = is_in_file(oid, &stamp->file) &&
					 ReadRecentBuffer(stamp->file, MAIN_FORKNUM, stamp->block, stamp->buffer);

	if (unchanged)
	{
		LockBuffer(stamp->buffer, BUFFER_LOCK_SHARE);
		unchanged = BufferGetLSNAtomic(stamp->buffer) == stamp->lsn;
		UnlockReleaseBuffer(stamp->buffer);
	}
	UnlockRelationOid(oid, AccessShareLock);
	return unchanged;
}
