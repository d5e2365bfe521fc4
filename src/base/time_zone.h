/*
 * time_zone.h
 *		Time zones by name.
 */
#ifndef SEGID_TIME_ZONE_H
#define SEGID_TIME_ZONE_H

#include "pgtime.h"

extern pg_tz *segid_time_zone(const char *name);

#endif /* SEGID_TIME_ZONE_H */
