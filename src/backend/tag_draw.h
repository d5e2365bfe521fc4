/*
 * tag_draw.h
 *		The slow path of a draw from a tag: the checks, the carve, and any wait.
 */
#ifndef SEGID_TAG_DRAW_H
#define SEGID_TAG_DRAW_H

#include "backend/tag_cache.h"

/* One call's wait for the worker. It starts as all zeroes. */
typedef struct SegidWait
{
	SegidWaiter waiter;
	double started;
	double deadline;
	uint32 refusals; /* segid_launcher_refusals when it started */
} SegidWait;

extern int64 segid_tag_draw(SegidTag *tag);
extern int64 segid_tag_reserve(SegidTag *tag, int64 count);

/* Also for command.c, which waits for the worker as a draw does. */
extern void segid_wait_for_answer(SegidTag *tag, SegidWait *wait);
extern void segid_wait_end(SegidWait *wait);

#endif /* SEGID_TAG_DRAW_H */
