/*
 * invalidation.h
 *		The counter that tells a process when to read again what it has cached.
 */
#ifndef SEGID_INVALIDATION_H
#define SEGID_INVALIDATION_H

/* Raised whenever the tables, the definitions in them or anything they name may have changed. */
extern uint64 segid_invalidation_count;

static inline void
segid_catalog_changed(void)
{
	segid_invalidation_count++;
}

/* Called when a relation may have changed; with an invalid OID, when any may have. */
typedef void (*SegidRelationWatcher)(Oid relation);

extern void segid_watch_relations(SegidRelationWatcher watcher);

#endif /* SEGID_INVALIDATION_H */
