/*
 * claim.h
 *		Serving tags' requests.
 */
#ifndef SEGID_CLAIM_H
#define SEGID_CLAIM_H

#include "shmem/request.h"

extern void segid_claim_serve(List *requests);
extern void segid_claim_fit_to_columns(SegidRequest *request, const SegidMark *mark);
extern void segid_claim_fail(const SegidRequest *request, SegidObstacle obstacle,
							 const char *message, const char *hint);

#endif /* SEGID_CLAIM_H */
