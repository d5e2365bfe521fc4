/*
 * retry.h
 *		Asking again for claims that failed while nobody waited.
 */
#ifndef SEGID_RETRY_H
#define SEGID_RETRY_H

#include "shmem/request.h"

extern void segid_retry_later(const SegidRequest *request, int failures);
extern void segid_retry_due(void);
extern bool segid_retry_is_planned(void);

#endif /* SEGID_RETRY_H */
