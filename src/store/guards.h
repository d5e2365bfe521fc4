/*
 * guards.h
 *		Reading the triggers that segid_guard has made.
 */
#ifndef SEGID_GUARDS_H
#define SEGID_GUARDS_H

#include "access/transam.h"
#include "nodes/pg_list.h"

/* A tag, or else a sequence. */
typedef struct SegidSource
{
	const char *tag;
	Oid sequence;
} SegidSource;

/* How rows can enter a table without firing its triggers. */
typedef enum SegidBypass
{
	SEGID_NO_BYPASS,
	SEGID_BYPASS_FOREIGN,
	SEGID_BYPASS_SUBSCRIPTION
} SegidBypass;

/* The guard of one column. */
typedef struct SegidGuard
{
	Oid table;
	AttrNumber column;
	SegidSource source;
	double grace_seconds;
	bool works;				   /* its triggers for INSERT and UPDATE are both there, and enabled */
	bool cloned;			   /* it is a partition's copy of its table's guard */
	FullTransactionId made_by; /* the last transaction to change it; invalid if that is long ago */
	List *triggers;			   /* their OIDs */
	bits8 events;			   /* those for which it has an enabled trigger */
} SegidGuard;

static inline bool
segid_same_source(SegidSource a, SegidSource b)
{
	if (a.tag != NULL && b.tag != NULL)
		return strcmp(a.tag, b.tag) == 0;
	return a.tag == b.tag && a.sequence == b.sequence;
}

extern Oid segid_guard_function(void);
extern List *segid_table_guards(Oid table);
extern SegidBypass segid_table_bypass(Oid table);
extern List *segid_guarded_tables(SegidSource source);
extern List *segid_guarded_sequences(void);

#endif /* SEGID_GUARDS_H */
