/*
 * invalidation.c
 *		Telling a process when what it has cached may be out of date.
 *
 * A cache remembers the value that segid_invalidation_count had when it was filled, and is read
 * again once the two differ. That keeps the test on the fast path to one comparison. The count is
 * local to the process. Modules raise it for their own changes, and from the server's invalidation
 * messages for other processes' changes.
 */
#include "postgres.h"

#include "utils/inval.h"

#include "base/invalidation.h"

#define MAX_WATCHERS 8

/* It starts at 1, so that a zeroed cache counts as out of date. */
uint64 segid_invalidation_count = 1;

static SegidRelationWatcher watchers[MAX_WATCHERS];
static int watcher_count = 0;

static void
tell_watchers(Datum arg, Oid relation)
{
	for (int i = 0; i < watcher_count; i++)
		watchers[i](relation);
}

/*
 * Has "watcher" called for every relcache invalidation. A backend has room for only ten relcache
 * callbacks, shared by the server and all extensions, so segid registers one and passes the calls
 * on.
 */
void
segid_watch_relations(SegidRelationWatcher watcher)
{
	Assert(watcher_count < MAX_WATCHERS);
	if (watcher_count == 0)
		CacheRegisterRelcacheCallback(tell_watchers, (Datum) 0);
	watchers[watcher_count++] = watcher;
}
