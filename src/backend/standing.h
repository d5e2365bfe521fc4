/*
 * standing.h
 *		Whether a tag can issue IDs here and now, and why not.
 */
#ifndef SEGID_STANDING_H
#define SEGID_STANDING_H

#include "shmem/carve.h"

typedef struct SegidStanding
{
	SegidObstacles obstacles;
	bool buffered;	  /* the next ID needs no claim */
	int blocking_pid; /* with SEGID_CLAIMS_FAILING: whose lock was in the way, if anyone's */
} SegidStanding;

extern SegidTerms segid_terms_of(const SegidDefinition *definition);
extern SegidObstacles segid_transaction_obstacles(const char *tag, const SegidDefinition *definition);
extern SegidStanding segid_standing_of(const char *tag);
extern const char *segid_state_of(const SegidStanding *standing);

#endif /* SEGID_STANDING_H */
