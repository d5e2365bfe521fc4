/*
 * row_stamp.h
 *		Telling that a row is as it was, without opening its table.
 */
#ifndef SEGID_ROW_STAMP_H
#define SEGID_ROW_STAMP_H

#include "storage/bufmgr.h"

#include "base/compat.h"
#include "store/tables.h"

/* Where a row is, and the LSN of its page. It has no pointers, so any process may check it. */
typedef struct SegidRowStamp
{
	XLogRecPtr lsn; /* invalid if the row could not be stamped */
	RelFileLocator file;
	BlockNumber block;
	Buffer buffer;
} SegidRowStamp;

extern SegidRowStamp segid_row_stamp(Relation rel, HeapTuple row);
extern bool segid_row_is_unchanged(SegidTable table, const SegidRowStamp *stamp);

#endif /* SEGID_ROW_STAMP_H */
