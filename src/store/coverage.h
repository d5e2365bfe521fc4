/*
 * coverage.h
 *		Which of a source's columns are guarded, and which draw without segid.
 */
#ifndef SEGID_COVERAGE_H
#define SEGID_COVERAGE_H

#include "access/attnum.h"
#include "datatype/timestamp.h"

#include "store/guards.h"

typedef struct SegidPlace
{
	Oid table; /* invalid if there is no such column */
	AttrNumber column;
} SegidPlace;

typedef struct SegidCoverage
{
	List *guards;		  /* a SegidGuard for each that works, apart from partitions' copies */
	SegidPlace unguarded; /* a column that takes the source's IDs, and has no guard that works */
	SegidPlace native;	  /* a column whose default is the server's own nextval, or an identity */
	SegidPlace bypassed;  /* a column that is read as guarded, but whose guard rows can get past */
	List *secured;		  /* a SegidGuard that names each table with row security */
	bool reserved;		  /* the tag's mark said that a block has been reserved */
	bool plan_is_stale;	  /* this statement's plan may lack a partition or a child table */
} SegidCoverage;

static inline bool
segid_is_guarded(const SegidCoverage *coverage)
{
	return coverage->guards != NIL && !OidIsValid(coverage->unguarded.table);
}

extern SegidCoverage segid_coverage_of(SegidSource source);
extern void segid_coverage_note_link(SegidSource source, TimestampTz at);
extern Oid segid_table_in_use(SegidSource source, bool partitions_alone);

#endif /* SEGID_COVERAGE_H */
