/*
 * time_zone.c
 *		Looking up a time zone by one of the names in pg_timezone_names.
 *
 * pg_tzset alone would also accept "+08", "UTC+8" or "Etc/GMT+08:00". It reads those the POSIX way,
 * as eight hours west of Greenwich, where most people mean east. That would silently put the wrong
 * date on numbers, so they are refused.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "base/time_zone.h"

/*
 * Returns true if the server has a zone of that name. Listing the zones reads every zone's file, so
 * each process does it only once.
 */
static bool
is_listed(const char *name)
{
	static List *names = NIL;
	ListCell *cell;

	if (names == NIL)
	{
		pg_tzenum *zones = pg_tzenumerate_start();
		MemoryContext old_context;
		List *found = NIL;
		pg_tz *zone;

		while ((zone = pg_tzenumerate_next(zones)) != NULL)
		{
			old_context = MemoryContextSwitchTo(TopMemoryContext);
			found = lappend(found, pstrdup(pg_get_timezone_name(zone)));
			MemoryContextSwitchTo(old_context);
		}
		pg_tzenumerate_end(zones);
		names = found;
	}
	foreach (cell, names)
		if (pg_strcasecmp(lfirst(cell), name) == 0)
			return true;
	return false;
}

/* Returns the zone of that name, ignoring case, or raises an error. */
pg_tz *
segid_time_zone(const char *name)
{
	static pg_tz *previous = NULL;
	pg_tz *zone = NULL;

	if (previous != NULL && pg_strcasecmp(pg_get_timezone_name(previous), name) == 0)
		return previous;

	/*
	 * A POSIX rule always has a digit. A name with none is safe to pass to pg_tzset, which saves
	 * building the list.
	 */
	if (strpbrk(name, "0123456789") == NULL || is_listed(name))
		zone = pg_tzset(name);
	if (zone == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" not recognized", name),
				errhint("Use a name such as 'Asia/Shanghai' or 'UTC', not an offset or an abbreviation."));
	previous = zone;
	return zone;
}
