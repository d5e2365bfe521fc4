/*
 * statement.h
 *		Running a statement on the catalog tables, through SPI and as their owner.
 */
#ifndef SEGID_STATEMENT_H
#define SEGID_STATEMENT_H

#include "executor/spi.h"

#define SEGID_MAX_PARAMETERS 24

/* A statement on segid's tables. Declare it static, so that it keeps its plan between calls. */
typedef struct SegidStatement
{
	const char *sql;
	Oid types[SEGID_MAX_PARAMETERS]; /* the unused ones are zero */
	SPIPlanPtr plan;
} SegidStatement;

extern uint64 segid_statement_run(SegidStatement *statement, const NullableDatum *arguments,
								  HeapTuple *first_row, TupleDesc *description);
extern bool segid_statement_is_running(void);

/* Arguments for segid_statement_run. */
static inline NullableDatum
segid_datum(Datum value)
{
	return (NullableDatum){.value = value, .isnull = false};
}

static inline NullableDatum
segid_datum_if(bool present, Datum value)
{
	return (NullableDatum){.value = value, .isnull = !present};
}

/* Makes a text argument, which is null for a null or empty string. */
extern NullableDatum segid_text_or_null(const char *value);

#endif /* SEGID_STATEMENT_H */
