/*
 * sequence_position.h
 *		Reading and advancing a sequence's position without drawing from it.
 */
#ifndef SEGID_SEQUENCE_POSITION_H
#define SEGID_SEQUENCE_POSITION_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

#include "shmem/watch.h"

/*
 * Even to read a sequence's page takes nextval's lock. A weaker one would not conflict with ALTER
 * SEQUENCE, whose commit removes the file that is being read.
 */
#define SEGID_SEQUENCE_LOCK RowExclusiveLock

extern Relation segid_sequence_peek(Oid oid);
extern bool segid_sequence_advance(Oid oid, int64 past);
extern bool segid_sequence_put_back(Oid oid, int64 passed, SegidPosition before);
extern int64 segid_sequence_last_issued(Oid oid);

#endif /* SEGID_SEQUENCE_POSITION_H */
