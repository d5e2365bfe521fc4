/*
 * mark.h
 *		Reading and writing the rows of segid.marks.
 */
#ifndef SEGID_MARK_H
#define SEGID_MARK_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "nodes/pg_list.h"

#include "algo/line.h"
#include "store/lineage.h"
#include "store/shape.h"

#define SEGID_NODE_NAME_SIZE 256

/* PostgreSQL 18 limits the name of a replication origin to 512 bytes. */
#define SEGID_ORIGIN_SIZE 513

/* A row. The COMMENT ON each column in src/sql/ explains it. An empty string stands for a null. */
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
	char origin[SEGID_ORIGIN_SIZE];
	SegidLine line;
	bool leapt;
	SegidLineageChange unsettled;
	bool reserved;
} SegidMark;

extern void segid_mark_parse(HeapTuple row, TupleDesc description, SegidMark *mark);
extern void segid_mark_parse_value(Datum value, SegidMark *mark);
extern HeapTuple segid_mark_form(const SegidMark *mark, HeapTuple row, TupleDesc description);

extern bool segid_mark_read(const char *tag, SegidMark *mark);
extern bool segid_mark_read_any_fenced(SegidMark *mark);
extern bool segid_mark_locked_by_me(const char *tag);
extern bool segid_mark_lock(const char *tag, bool wait, SegidMark *mark);
extern bool segid_mark_try_lock(const char *tag, SegidMark *mark);
extern void segid_mark_write(const SegidMark *mark);
extern bool segid_mark_insert(const char *tag, int64 base, int64 max_id);
extern bool segid_mark_delete(const char *tag);

extern bool segid_marks_have_lines(void);
extern List *segid_marks_of_other_lineage(void);
extern SegidLineageChange segid_mark_event(const SegidMark *mark);
extern bool segid_mark_has_node(const SegidMark *mark, const char *name);
extern void segid_mark_settle(SegidMark *mark);

#endif /* SEGID_MARK_H */
