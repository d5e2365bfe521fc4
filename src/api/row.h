/*
 * row.h
 *		Building the rows that SQL functions return.
 */
#ifndef SEGID_ROW_H
#define SEGID_ROW_H

#include "fmgr.h"

#define SEGID_MAX_COLUMNS 32

/* A row being built. Start with {0}, and append the columns in order. */
typedef struct SegidRow
{
	int count;
	Datum values[SEGID_MAX_COLUMNS];
	bool nulls[SEGID_MAX_COLUMNS];
} SegidRow;

/* Appends a column, which is null unless "present". */
static inline void
segid_row_add_if(SegidRow *row, bool present, Datum value)
{
	row->values[row->count] = value;
	row->nulls[row->count++] = !present;
}

static inline void
segid_row_add(SegidRow *row, Datum value)
{
	segid_row_add_if(row, true, value);
}

extern void segid_row_add_text(SegidRow *row, const char *value);
extern void segid_row_emit(FunctionCallInfo fcinfo, SegidRow *row);
extern Datum segid_row_result(FunctionCallInfo fcinfo, SegidRow *row);

#endif /* SEGID_ROW_H */
