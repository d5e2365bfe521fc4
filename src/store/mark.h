/*
 * mark.h
 *		Rows of segid.marks.
 */
#ifndef SEGID_MARK_H
#define SEGID_MARK_H

#include "access/htup.h"
#include "access/tupdesc.h"

#include "store/shape.h"

#define SEGID_NODE_NAME_SIZE 256

/* Where a claim was made. All zeroes when unknown. */
typedef struct SegidLineage
{
	int64 system_id;
	int64 timeline;
	Oid database;
	Oid table;
} SegidLineage;

/* The SQL script's comments explain the columns. An empty string is a null. */
typedef struct SegidMark
{
	char tag[SEGID_TAG_SIZE];
	int64 max_id;
	int64 version;
	char shape[SEGID_SHAPE_SIZE];
	bool frozen;
	bool upstream_behind;
	bool fenced;
	SegidLineage lineage;
	SegidLineageChange restored;
	int node;
	char node_name[SEGID_NODE_NAME_SIZE];
	bool awaits_fence;
} SegidMark;

extern void segid_mark_parse(HeapTuple row, TupleDesc description, SegidMark *mark);
extern HeapTuple segid_mark_form(const SegidMark *mark, HeapTuple row, TupleDesc description);

extern bool segid_mark_read(const char *tag, SegidMark *mark);
extern bool segid_mark_read_any_fenced(SegidMark *mark);
extern bool segid_mark_locked_by_me(const char *tag);
extern bool segid_mark_lock(const char *tag, bool wait, SegidMark *mark);
extern void segid_mark_write(const SegidMark *mark);
extern bool segid_mark_insert(const char *tag, int64 max_id);
extern bool segid_mark_delete(const char *tag);

extern SegidLineage segid_lineage_here(void);
extern SegidLineageChange segid_lineage_change(const SegidLineage *lineage);
extern const char *segid_lineage_change_name(SegidLineageChange change);

#endif /* SEGID_MARK_H */
