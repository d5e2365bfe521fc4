/*
 * leftover.h
 *		The numbers that bulk statements have claimed from counters and not used.
 */
#ifndef SEGID_LEFTOVER_H
#define SEGID_LEFTOVER_H

#include "store/counter_rows.h"
#include "store/operation.h"

typedef struct SegidLeftover
{
	uint32 scope_hash;
	Oid database;			 /* invalid if there is none */
	SegidRowVersion version; /* of the scope's row, as the claim left it */
	SegidRange numbers;
} SegidLeftover;

extern void segid_leftover_put(uint32 scope_hash, const SegidRowVersion *version,
							   SegidRange numbers);
extern bool segid_leftover_may_exist(uint32 scope_hash);
extern bool segid_leftover_get(uint32 scope_hash, const SegidRowVersion *version, bool take,
							   SegidRange *numbers);

#endif /* SEGID_LEFTOVER_H */
