/*
 * row_stamp.c
 *		Telling that a row is as it was, without opening its table.
 *
 * Whoever updates or deletes a row changes its page's LSN before committing, and whoever empties or
 * rewrites a table gives it another file. So this relies on no trigger and on no message.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "store/row_stamp.h"

/* Whether a page still has the row that was copied from it, committed and with no writer, open or prepared. */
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

/* Stamps a row that was read from a table which is still open. */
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

static bool
is_in_file(Oid table, const RelFileLocator *file)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
	const FormData_pg_class *stored = HeapTupleIsValid(row) ? (Form_pg_class) GETSTRUCT(row) : NULL;

	return stored != NULL && stored->relfilenode == file->relNumber &&
		   (OidIsValid(stored->reltablespace) ? stored->reltablespace : MyDatabaseTableSpace) ==
			   file->spcOid;
}

/* False also when that cannot be told, as after the page has left the shared buffers. */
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
