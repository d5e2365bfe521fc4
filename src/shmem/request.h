/*
 * request.h
 *		Asking the worker for something, and its answer.
 */
#ifndef SEGID_REQUEST_H
#define SEGID_REQUEST_H

#include "shmem/entry.h"
#include "store/definition.h"

/* A request as the worker took it. */
typedef struct SegidRequest
{
	SegidEntry *entry;
	uint32 incarnation;
	uint64 generation;
	SegidMailboxId mailbox_id;
	uint64 number;
	SegidName name;
	SegidShape shape;
	SegidOperation operation;
	double posted_at;
	bool repeated; /* the request before it failed */
} SegidRequest;

/* For backends. The first three need the entry's lock, and the last must not have it. */
extern void segid_request_post(SegidEntry *entry, SegidMailboxId mailbox_id, const SegidOperation *operation, double now);
extern void segid_request_claim(SegidEntry *entry, const SegidDefinition *definition, const SegidOperation *base, double now);
extern bool segid_request_prefetch(SegidEntry *entry, const SegidDefinition *definition, const SegidOperation *base);
extern void segid_request_deliver(SegidEntry *entry);

/* For whoever serves them. */
extern List *segid_request_collect(void);
extern List *segid_request_take(SegidEntry *entry, List *requests);
extern bool segid_request_is_wanted(const SegidRequest *request);
extern void segid_request_answer(const SegidRequest *request, const SegidAnswer *answer);
extern int segid_request_fail(const SegidRequest *request, SegidObstacle obstacle, const char *message, const char *hint);
extern void segid_request_repeat(const SegidRequest *request);

#endif /* SEGID_REQUEST_H */
