/*
 * claim.h
 *		Serving requests: one durable transaction, and then the answers.
 */
#ifndef SEGID_CLAIM_H
#define SEGID_CLAIM_H

#include "shmem/request.h"

typedef struct SegidTask
{
	SegidRequest request;
	SegidOffer offer; /* for an upstream tag's claim */
	SegidAnswer answer;
} SegidTask;

extern void segid_claim_serve(List *tasks);
extern void segid_claim_fail(const SegidRequest *request, SegidObstacle obstacle, const char *message, const char *hint);
extern ErrorData *segid_worker_transaction(void (*body)(void *), void *argument);

#endif /* SEGID_CLAIM_H */
