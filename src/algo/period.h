/*
 * period.h
 *		The stretches of time after which a counter starts again.
 */
#ifndef SEGID_PERIOD_H
#define SEGID_PERIOD_H

#include "algo/template.h"

/* Room for the longest name, "9999-04/10000-03", and its terminator. */
#define SEGID_PERIOD_SIZE 17

/* The order matters: from HOUR to YEAR, a smaller value is a shorter period. */
typedef enum SegidReset
{
	SEGID_RESET_NEVER,
	SEGID_RESET_HOUR,
	SEGID_RESET_DAY,
	SEGID_RESET_MONTH,
	SEGID_RESET_YEAR,
	SEGID_RESET_WEEK,
	SEGID_RESET_QUARTER
} SegidReset;

/* How a counter divides time. */
typedef struct SegidCalendar
{
	SegidReset reset;
	int year_starts; /* the first month of the fiscal year */
} SegidCalendar;

/* Below, "values" is a time on the wall clock, indexed by SegidField, in the years 1 to 9999. */

/* A fiscal year is named after the calendar year in which it starts. */
static inline uint64_t
segid_fiscal_year(int year_starts, const uint64_t *values)
{
	return values[SEGID_FIELD_YEAR] - (values[SEGID_FIELD_MONTH] < (uint64_t) year_starts);
}

/* Sets the fiscal fields of "values" from its year and month. */
extern void segid_period_set_fiscal(int year_starts, uint64_t *values);

/*
 * Writes "", "2026", "2026-04/2027-03", "2026-Q4", "2026-04/Q3", "2026-12", "2026-W52",
 * "2026-12-25" or "2026-12-25 09".
 */
extern void segid_period_name(SegidCalendar calendar, const uint64_t *values, char *name);

/* Whether this calendar could have made the name. */
extern bool segid_period_belongs_to(SegidCalendar calendar, const char *name);

/*
 * Returns a field, such as "{MM}", that the format needs so that no two periods share a label, or
 * NULL if it has all that it needs.
 */
extern const char *segid_period_missing_field(SegidCalendar calendar, const SegidTemplate *format);

/*
 * Finds the number and the period of a label, or returns false if the text is no label of this
 * format. The format must have passed segid_period_missing_field. A year of two digits is taken to
 * be within 50 years of "near_year".
 */
extern bool segid_period_read_label(SegidCalendar calendar, const SegidTemplate *format,
									const char *label, size_t length, int near_year,
									int64_t *number, char *name);

#endif /* SEGID_PERIOD_H */
