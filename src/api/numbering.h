/*
 * numbering.h
 *		How a counter fills a column: what its trigger says, and reading a row by that.
 */
#ifndef SEGID_NUMBERING_H
#define SEGID_NUMBERING_H

#include "utils/reltrigger.h"

#include "backend/counter.h"

/* A column of a numbered table. Its number is invalid if there is none. */
typedef struct SegidPart
{
	AttrNumber number;
	const char *name;
	Oid type;
	Oid base_type;
	int32 modifier;
} SegidPart;

typedef struct SegidNumbering
{
	const char *counter;
	bool at_commit;
	SegidPart column;
	SegidPart scope;
	SegidPart time;
} SegidNumbering;

/* A row's values in those columns. */
typedef struct SegidParts
{
	NullableDatum column;
	NullableDatum scope;
	NullableDatum time;
} SegidParts;

/* A number that a row has. */
typedef struct SegidNumber
{
	const char *scope;
	char period[SEGID_PERIOD_SIZE];
	int64 number;
} SegidNumber;

extern void segid_numbering_read(Relation rel, const Trigger *trigger, SegidNumbering *numbering);
extern bool segid_numbering_is_blank(const SegidNumbering *numbering, NullableDatum value);
extern bool segid_numbering_parse(const SegidNumbering *numbering, const SegidCounter *counter,
								  const SegidParts *parts, SegidNumber *number);
extern SegidScopeState *segid_numbering_scope(const SegidNumbering *numbering,
											  const SegidCounter *counter, const SegidParts *parts,
											  SegidMoment *moment);
extern Datum segid_numbering_draw(const SegidNumbering *numbering, const SegidCounter *counter,
								  SegidScopeState *state, SegidMoment *moment);

#endif /* SEGID_NUMBERING_H */
