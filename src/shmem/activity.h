/*
 * activity.h
 *		What is kept only for the views: recent claims, and the slices that backends hold.
 */
#ifndef SEGID_ACTIVITY_H
#define SEGID_ACTIVITY_H

#include "shmem/entry.h"

typedef struct SegidClaimNote
{
	SegidName name;
	TimestampTz at;
	SegidRange range;
	double seconds;
} SegidClaimNote;

typedef struct SegidSliceNote
{
	/* The key. */
	dsa_pointer entry;
	int64 pid;

	uint64 generation;
	int64 first;
	int64 last;
	int64 remaining;
} SegidSliceNote;

extern void segid_activity_note_claim(const SegidClaimNote *note);
extern List *segid_activity_claims(void);

extern void segid_activity_note_slice(const SegidHandle *handle, int64 first, int64 last, int64 remaining);
extern void segid_activity_forget_slice(const SegidHandle *handle);
extern List *segid_activity_slices(void);

#endif /* SEGID_ACTIVITY_H */
