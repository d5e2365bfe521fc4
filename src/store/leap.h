/*
 * leap.h
 *		When a restored tag leaps to its line, and when it stops instead.
 */
#ifndef SEGID_LEAP_H
#define SEGID_LEAP_H

#include "store/mark_line.h"
#include "store/obstacle.h"

extern const char *segid_after_restore(const SegidMark *mark, const SegidDefinition *definition);

extern void segid_leap_mark(SegidMark *mark, const SegidShape *shape, int64 max_value);
extern bool segid_leap_is_overdue(const SegidMark *mark);
extern bool segid_leap_or_stop(SegidMark *mark, const SegidShape *shape, int64 max_value);
extern bool segid_meets_new_doubt(const SegidMark *mark, const SegidShape *shape);
extern void segid_settle_all(bool leapt);

#endif /* SEGID_LEAP_H */
