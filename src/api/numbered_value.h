/*
 * numbered_value.h
 *		What a row says about its number: reading that, and making the value for a new one.
 */
#ifndef SEGID_NUMBERED_VALUE_H
#define SEGID_NUMBERED_VALUE_H

#include "executor/tuptable.h"

#include "api/numbering.h"

/* A row's values in the columns of a SegidNumbering. */
typedef struct SegidNumberedRow
{
	const char *value; /* the numbered column as text, or NULL if it is blank */
	const char *scope; /* NULL if a scope column is null */
	NullableDatum time;
	bool due;
} SegidNumberedRow;

/* A number that was found in a row, with the period to which it belongs. */
typedef struct SegidStoredNumber
{
	char period[SEGID_PERIOD_SIZE];
	int64 number;
	bool agrees; /* the row's time is in that period, or the table has no time column */
} SegidStoredNumber;

extern SegidNumberedRow segid_numbered_row(const SegidNumbering *numbering, TupleTableSlot *slot);
extern const char *segid_numbered_text(const SegidNumbering *numbering, NullableDatum value);
extern bool segid_numbered_same_period(const SegidNumbering *numbering, const SegidCounter *counter,
									   const SegidNumberedRow *a, const SegidNumberedRow *b);
extern bool segid_numbered_parse(const SegidNumbering *numbering, const SegidCounter *counter,
								 const SegidNumberedRow *row, SegidStoredNumber *number);
extern bool segid_numbered_shows_scope(const SegidNumbering *numbering,
									   const SegidCounter *counter);
extern SegidScopeState *segid_numbered_scope(const SegidNumbering *numbering,
											 const SegidCounter *counter,
											 const SegidNumberedRow *row, SegidMoment *moment);
extern bool segid_numbered_is_as_drawn(const SegidNumbering *numbering, const SegidCounter *counter,
									   const SegidNumberedRow *row, const SegidScopeState *state,
									   const char *value);
extern Datum segid_numbered_draw(const SegidNumbering *numbering, const SegidCounter *counter,
								 SegidScopeState *state, SegidMoment *moment, SegidFlight *flight);

#endif /* SEGID_NUMBERED_VALUE_H */
