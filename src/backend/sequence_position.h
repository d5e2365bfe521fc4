/*
 * sequence_position.h
 *		Reading and advancing a sequence's position without drawing from it.
 */
#ifndef SEGID_SEQUENCE_POSITION_H
#define SEGID_SEQUENCE_POSITION_H

#include "utils/relcache.h"

extern Relation segid_sequence_peek(Oid oid);
extern bool segid_sequence_advance(Oid oid, int64 past);

#endif /* SEGID_SEQUENCE_POSITION_H */
