/*
 * label.h
 *		Parsing label templates and filling in their dates.
 */
#ifndef SEGID_LABEL_H
#define SEGID_LABEL_H

#include "datatype/timestamp.h"
#include "pgtime.h"

#include "algo/period.h"

extern void segid_label_parse_template(const char *bytes, size_t length, SegidTemplate *parsed);
extern void segid_label_set_time(uint64_t *values, TimestampTz at, pg_tz *zone, int year_starts);

#endif /* SEGID_LABEL_H */
