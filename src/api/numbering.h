/*
 * numbering.h
 *		Reading a numbered column's settings from its triggers.
 */
#ifndef SEGID_NUMBERING_H
#define SEGID_NUMBERING_H

#include "utils/reltrigger.h"

#include "backend/counter.h"

#define SEGID_MAX_SCOPE_COLUMNS 9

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
	bool keep_unreadable;		 /* it may hold values that are no part of the series */
	bool bare_numbers;			 /* as an integer column, it takes no format */
	SegidNumberingColumn column; /* receives the number */
	SegidNumberingColumn time;	 /* optional: decides the period */
	SegidNumberingColumn when;	 /* optional: decides whether the row is due */
	SegidNumberingColumn scopes[SEGID_MAX_SCOPE_COLUMNS];
	int scope_count;
	pg_tz *zone;	   /* of a timestamp column; NULL for the counter's */
	List *when_values; /* C strings, as the column's type prints them */

	int key;		  /* ties its triggers together; 0 if release 1.1 made them */
	bool enabled;	  /* its first trigger is not disabled */
	bool checked;	  /* it has the triggers that see each row before and after it is stored */
	bool fires_last;  /* no BEFORE trigger of the user's comes after its own */
	Oid late_trigger; /* the one that numbers a stored row, if that is there and enabled */
} SegidNumbering;

extern int segid_trigger_key(const Trigger *trigger);
extern void segid_numbering_read(Relation rel, const Trigger *trigger, SegidNumbering *numbering);
extern bool segid_numbering_by_key(Relation rel, int key, SegidNumbering *numbering);
extern void segid_numbering_by_column(Relation rel, const char *column, SegidNumbering *numbering);
extern bool segid_numbering_exists(Relation rel);
extern List *segid_numbering_columns(SegidNumbering *numbering);
extern bool segid_numbering_is_granted(Relation rel, SegidCounter *counter);

#endif /* SEGID_NUMBERING_H */
