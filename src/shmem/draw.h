/*
 * draw.h
 *		Taking IDs out of an entry, and giving back what was not used.
 */
#ifndef SEGID_DRAW_H
#define SEGID_DRAW_H

#include "shmem/horizon.h"
#include "shmem/request.h"

/* What a backend reports about its slice when it stops drawing from it. */
typedef struct SegidRemainder
{
	int64 drawn;  /* how many IDs were drawn since the last report */
	int64 used;	  /* the last ID drawn */
	int64 last;	  /* the slice's last ID */
	int64 unused; /* how many lie between the two */
	bool keep;	  /* the backend keeps the unused ones for later commands */
} SegidRemainder;

extern SegidCarveStatus segid_draw(const SegidHandle *handle, const SegidTerms *terms,
								   SegidCarve *carve, SegidWaiter *waiter);
extern void segid_draw_settle(const SegidHandle *handle, const SegidRemainder *remainder);
extern void segid_draw_count(const SegidHandle *handle, int64 issued);
extern bool segid_draw_horizon(const SegidName *name, const int64 *mark, const SegidPoll *poll,
							   SegidHorizon *horizon);
extern SegidCarveStatus segid_draw_try(SegidEntry *entry, const SegidShape *shape,
									   const SegidTerms *terms, int64 mark, SegidCarve *carve);

#endif /* SEGID_DRAW_H */
