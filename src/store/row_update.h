/*
 * row_update.h
 *		Setting one column of a row that this transaction has written.
 */
#ifndef SEGID_ROW_UPDATE_H
#define SEGID_ROW_UPDATE_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

/* How the names of a numbered column's triggers begin. */
#define SEGID_TRIGGER_PREFIX "zz_segid_number_"

extern bool segid_row_fetch_latest(Relation rel, ItemPointerData place, TupleTableSlot *slot);
extern void segid_row_update(Relation rel, TupleTableSlot *row, AttrNumber column, Datum value);

#endif /* SEGID_ROW_UPDATE_H */
