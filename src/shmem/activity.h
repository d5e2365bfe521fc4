/*
 * activity.h
 *		Copies of the shared state, for the views.
 */
#ifndef SEGID_ACTIVITY_H
#define SEGID_ACTIVITY_H

#include "shmem/request.h"

/* One of the two segments in a buffer. Absent if "last" is not above "after". */
typedef struct SegidSegmentView
{
	SegidRange range;
	int64 remaining;
} SegidSegmentView;

/* An entry at one moment. */
typedef struct SegidEntryView
{
	SegidName name;
	SegidShape shape;
	SegidSegmentView current;
	SegidSegmentView next;
	bool primed;
	int64 cursor;
	int64 highest;
	int64 step;
	double rate;
	bool claiming; /* a claim is under way */
	bool overdue;  /* and has taken too long */
	bool failing;  /* the last claim failed, or the one under way is overdue */
	int64 issued;
	int64 wasted;
	SegidClaimCounts counts;
	double median_claim_seconds;
	double slowest_claim_seconds;
	bool has_failure;
	SegidFailure failure;
} SegidEntryView;

typedef struct SegidClaimView
{
	SegidName name;
	TimestampTz at;
	SegidRange range;
	double seconds;
} SegidClaimView;

typedef struct SegidSliceView
{
	int pid;
	int64 first;
	int64 last;
	int64 remaining;
} SegidSliceView;

typedef struct SegidMemoryView
{
	int64 entries;
	int64 free_entries;
	int64 entry_bytes;
	int64 used_bytes;
	int64 evicted_in_use;
	TimestampTz evicted_in_use_at;
} SegidMemoryView;

extern bool segid_activity_entry(SegidEntry *entry, const SegidName *name, SegidEntryView *view);
extern List *segid_activity_slices(SegidEntry *entry, const SegidName *name);
extern SegidMemoryView segid_activity_memory(void);

extern void segid_activity_add_claim(const SegidClaimView *claim);
extern List *segid_activity_claims(void);
extern bool segid_activity_is_new_lineage_change(Oid marks, int kind);

#endif /* SEGID_ACTIVITY_H */
