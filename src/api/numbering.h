/*
 * numbering.h
 *		Reading a numbered column's settings from its trigger, and converting its values.
 */
#ifndef SEGID_NUMBERING_H
#define SEGID_NUMBERING_H

#include "utils/reltrigger.h"

#include "backend/counter.h"

/* A column that a numbering uses. "number" is InvalidAttrNumber if there is no such column. */
typedef struct SegidNumberingColumn
{
	AttrNumber number;
	const char *name;
	Oid type;
	Oid base_type;	/* the same as "type", unless that is a domain */
	int32 modifier; /* the typmod of base_type */
} SegidNumberingColumn;

/* How a counter fills a column. */
typedef struct SegidNumbering
{
	const char *counter;
	bool at_commit;				 /* draw at the commit, and not at the insert */
	SegidNumberingColumn column; /* receives the number */
	SegidNumberingColumn scope;	 /* optional: gives the scope */
	SegidNumberingColumn time;	 /* optional: decides the period */
} SegidNumbering;

/* One row's values in the three columns of a SegidNumbering. */
typedef struct SegidNumberingValues
{
	NullableDatum column;
	NullableDatum scope;
	NullableDatum time;
} SegidNumberingValues;

/* A number that was found in a row, with the scope and period to which it belongs. */
typedef struct SegidStoredNumber
{
	const char *scope;
	char period[SEGID_PERIOD_SIZE];
	int64 number;
} SegidStoredNumber;

extern void segid_numbering_read(Relation rel, const Trigger *trigger, SegidNumbering *numbering);
extern bool segid_numbering_is_blank(const SegidNumbering *numbering, NullableDatum value);
extern bool segid_numbering_parse(const SegidNumbering *numbering, const SegidCounter *counter,
								  const SegidNumberingValues *values, SegidStoredNumber *number);
extern SegidScopeState *segid_numbering_scope(const SegidNumbering *numbering,
											  const SegidCounter *counter,
											  const SegidNumberingValues *values,
											  SegidMoment *moment);
extern Datum segid_numbering_draw(const SegidNumbering *numbering, const SegidCounter *counter,
								  SegidScopeState *state, SegidMoment *moment);

#endif /* SEGID_NUMBERING_H */
