/*
 * buffer.h
 *		The double buffer of claimed IDs; see buffer.c. Only this folder includes it.
 */
#ifndef SEGID_BUFFER_H
#define SEGID_BUFFER_H

#include "shmem/carve.h"

/* A range whose "last" is zero is absent. A snowflake tag has its lease in "current". */
typedef struct SegidBuffer
{
	int64 cursor; /* the last ID taken, within "current" */
	SegidRange current;
	SegidRange next;
	int64 highest; /* the highest ID ever published or advanced past; it outlasts a discard */
	int64 stride;  /* from one ID to the next; zero for a lease */
	int64 wasted;
	int32 wanted; /* the size of a block that a caller is waiting for */

	/* Leases only. */
	uint16 node;		/* the node number that the authority gave */
	bool cursor_issued; /* the cursor is an issued ID, and not the end of an earlier lease */
	SegidTick tick;
} SegidBuffer;

/* Whether a range has been installed since the buffer was last emptied. It may be used up. */
static inline bool
segid_buffer_is_primed(const SegidBuffer *buffer)
{
	return buffer->current.last > 0;
}

static inline bool
segid_buffer_is_lease(const SegidBuffer *buffer)
{
	return buffer->stride == 0;
}

extern SegidCarveStatus segid_buffer_carve(SegidBuffer *buffer, const SegidLimits *limits,
										   SegidCarve *carve);
extern bool segid_buffer_give_back(SegidBuffer *buffer, int64 used, int64 last);
extern void segid_buffer_install(SegidBuffer *buffer, SegidRange range);
extern void segid_buffer_skip(SegidBuffer *buffer, int64 past);
extern void segid_buffer_empty(SegidBuffer *buffer);
extern int64 segid_stripe_count(SegidRange range, int64 stride, int64 residue);

#endif /* SEGID_BUFFER_H */
