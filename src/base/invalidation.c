/*
 * invalidation.c
 *		The counter that tells a process when to read again what it has cached.
 */
#include "postgres.h"

#include "utils/inval.h"

#include "base/invalidation.h"

#define MAX_WATCHERS 8

/* Zero is left for "never read". */
uint64 segid_invalidation_count = 1;

static SegidRelationWatcher watchers[MAX_WATCHERS];
static int watcher_count = 0;

static void
tell_watchers(Datum arg, Oid relation)
{
	for (int i = 0; i < watcher_count; i++)
		watchers[i](relation);
}

/* A backend has room for ten relcache callbacks among all its extensions, so segid takes only one. */
void
segid_watch_relations(SegidRelationWatcher watcher)
{
	Assert(watcher_count < MAX_WATCHERS);
	if (watcher_count == 0)
		CacheRegisterRelcacheCallback(tell_watchers, (Datum) 0);
	watchers[watcher_count++] = watcher;
}
