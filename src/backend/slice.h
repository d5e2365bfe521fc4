/*
 * slice.h
 *		The IDs that one backend holds of one source: the fast path.
 */
#ifndef SEGID_SLICE_H
#define SEGID_SLICE_H

#include "lib/ilist.h"
#include "miscadmin.h"

#include "shmem/draw.h"

/* All zeroes at first. Only this file and slice.c touch its fields. */
typedef struct SegidSlice
{
	/* What a draw reads. */
	int64 last; /* the last ID drawn */
	int64 stop; /* "limit" while draws may skip the checks, and never above "last" otherwise */
	int64 stride;
	SegidHandle source; /* its entry is null when no slice is held */
	Oid user;			/* who passed the checks */

	int64 limit;
	int64 counted;	 /* the last ID that is in the statistics */
	int64 size;		 /* of the next slice */
	uint64 discards; /* the count of DISCARD commands at the last draw; zero before the first */
	uint64 held_in;	 /* the segid_writer_round in which it last took a hold */
	bool kept;		 /* it outlasts the command */
	bool noted;		 /* the entry has a note of it */
	dlist_head *list;
	dlist_node link;
} SegidSlice;

/* Whether the next ID needs no more than an increment. The order matters: a closed slice has no entry. */
static inline bool
segid_slice_ready(const SegidSlice *slice)
{
	return slice->last < slice->stop && segid_handle_is_current(&slice->source) &&
		   slice->user == GetUserId();
}

static inline int64
segid_slice_step(SegidSlice *slice)
{
	slice->last += slice->stride;
	return slice->last;
}

static inline bool
segid_slice_has_more(const SegidSlice *slice)
{
	return slice->last < slice->limit;
}

/* Makes the next draw go through the checks. */
static inline void
segid_slice_suspend(SegidSlice *slice)
{
	slice->stop = PG_INT64_MIN;
}

extern bool segid_slice_resume(SegidSlice *slice, const SegidHandle *handle);
extern SegidCarve segid_slice_renew(SegidSlice *slice, bool may_grow);
extern int64 segid_slice_fill(SegidSlice *slice, const SegidHandle *handle, const SegidCarve *carve,
							  int64 stride, bool kept);
extern void segid_slice_hold(SegidSlice *slice, uint64 source, int64 lowest);
extern int64 segid_slice_record(SegidSlice *slice, int64 id);
extern void segid_slice_close(SegidSlice *slice);
extern bool segid_slice_last_drawn(const SegidSlice *slice, int64 *id);

extern void segid_slices_init(void);
extern void segid_slices_end(void);

#endif /* SEGID_SLICE_H */
