/*
 * columns.h
 *		The columns whose defaults draw from a tag.
 */
#ifndef SEGID_COLUMNS_H
#define SEGID_COLUMNS_H

#include "nodes/pg_list.h"

/* A call of segid_next in an expression. */
typedef struct SegidCall
{
	char *tag;
	bool direct; /* the expression's value is the ID itself */
} SegidCall;

/* A column whose default draws from a tag, as in a row of the view segid.columns. */
typedef struct SegidColumn
{
	char *tag;
	Oid table;
	NameData name;
	int64 type_max; /* the largest ID that fits; -1 unless the ID is stored as a number */
} SegidColumn;

extern List *segid_calls_in(const char *expression, Oid function);
extern int64 segid_type_max(Oid type, int32 modifier);
extern List *segid_columns_of(const char *tag);
extern List *segid_table_columns_of(const char *tag, Oid table);
extern int64 segid_narrowest_column(const char *tag, int64 above);

#endif /* SEGID_COLUMNS_H */
