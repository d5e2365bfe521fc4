/*
 * tag_status.h
 *		Whether a tag can issue IDs here and now, and why not.
 */
#ifndef SEGID_TAG_STATUS_H
#define SEGID_TAG_STATUS_H

#include "shmem/carve.h"

typedef struct SegidTagStatus
{
	SegidObstacles obstacles;
	bool buffered;	  /* the next ID needs no claim */
	int blocking_pid; /* with SEGID_CLAIMS_FAILING: whose lock was in the way, if anyone's */
} SegidTagStatus;

extern SegidTagStatus segid_tag_status(const char *tag);
extern const char *segid_state_of(const SegidTagStatus *status);

#endif /* SEGID_TAG_STATUS_H */
