/*
 * slice.h
 *		A backend's own run of IDs from one source, and the fast path that draws from it.
 */
#ifndef SEGID_SLICE_H
#define SEGID_SLICE_H

#include "lib/ilist.h"
#include "miscadmin.h"

#include "shmem/draw.h"

/* A slice starts as all zeroes. Only this file and slice.c touch its fields. */
typedef struct SegidSlice
{
	/* The fields that the fast path reads. */
	int64 last; /* the last ID drawn */
	int64 stop; /* "limit" while the fast path is open; otherwise not above "last" */
	int64 stride;
	SegidHandle source; /* its entry is null when there is no slice */
	Oid user;			/* who passed the checks */

	int64 limit;		 /* the slice's last ID */
	int64 counted;		 /* the last ID that is in the statistics */
	int64 size;			 /* of the next slice */
	uint64 discards;	 /* slice.c's count of DISCARDs at the last draw; zero before any */
	uint64 writer_round; /* segid_writer_round when it last registered as a writer */
	bool kept;			 /* it outlasts the command */
	bool recorded;		 /* the entry has a record of it */
	dlist_head *list;
	dlist_node link;
} SegidSlice;

/*
 * Whether segid_slice_step may be called with no other check. The first test must come first: a
 * slice that was never filled has no generation to read.
 */
static inline bool
segid_slice_ready(const SegidSlice *slice)
{
	return slice->last < slice->stop && segid_handle_is_current(&slice->source) &&
		   slice->user == GetUserId();
}

/* Issues the next ID of a slice that has one. */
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
extern void segid_slice_close(SegidSlice *slice);
extern bool segid_slice_last_drawn(const SegidSlice *slice, int64 *id);

extern void segid_at_command_end(void (*callback)(void));
extern void segid_slices_discard(void);
extern void segid_slices_end(void);

#endif /* SEGID_SLICE_H */
