/*
 * invalidation.h
 *		Telling a process when what it has cached may be out of date.
 */
#ifndef SEGID_INVALIDATION_H
#define SEGID_INVALIDATION_H

/*
 * Goes up whenever segid's tables, the definitions in them, or anything that those name may have
 * changed.
 */
extern uint64 segid_invalidation_count;

/* Makes this process read its cached definitions again before their next use. */
static inline void
segid_invalidate_caches(void)
{
	segid_invalidation_count++;
}

/* Called when a relation may have changed. InvalidOid means that any relation may have. */
typedef void (*SegidRelationWatcher)(Oid relation);

extern void segid_watch_relations(SegidRelationWatcher watcher);

#endif /* SEGID_INVALIDATION_H */
