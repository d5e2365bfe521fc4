/*
 * period.c
 *		The stretches of time after which a counter starts again.
 *
 * A period's name, such as "2026-12", is the local time with no UTC offset. So a day of 23 or 25
 * hours is one period. So is the hour that comes twice when the clocks go back: as two periods, it
 * would print the same labels twice. (A label is a number as its format shows it: "INV-2612-007".)
 *
 * The names are stored in users' databases, and must never change.
 */
#include "algo/period.h"

#include <string.h>

#define MONTHS 12
#define MONTHS_PER_QUARTER 3
#define QUARTERS 4
#define WEEKS 53
#define HOURS 24
#define CENTURY 100
#define LAST_YEAR 9999
#define YEAR_DIGITS 4

/* Whether the periods are years that start in another month than January. */
static bool
is_fiscal(SegidCalendar calendar)
{
	return calendar.reset == SEGID_RESET_YEAR && calendar.year_starts != 1;
}

/* Writes a separator, unless it is zero, and then the number. */
static char *
append(char *output, char separator, uint64_t number, size_t width)
{
	if (separator != '\0')
		*output++ = separator;
	return segid_template_write_number(output, number, width);
}

static uint64_t
fiscal_quarter(int year_starts, const uint64_t *values)
{
	return (values[SEGID_FIELD_MONTH] + MONTHS - (uint64_t) year_starts) % MONTHS /
			   MONTHS_PER_QUARTER +
		   1;
}

void
segid_period_set_fiscal(int year_starts, uint64_t *values)
{
	uint64_t start = segid_fiscal_year(year_starts, values);
	uint64_t end = start + (year_starts != 1);

	values[SEGID_FIELD_FISCAL_YEAR] = start;
	values[SEGID_FIELD_FISCAL_YEAR_OF_CENTURY] = start % CENTURY;
	values[SEGID_FIELD_FISCAL_END] = end;
	values[SEGID_FIELD_FISCAL_END_OF_CENTURY] = end % CENTURY;
	values[SEGID_FIELD_FISCAL_QUARTER] = fiscal_quarter(year_starts, values);
}

void
segid_period_name(SegidCalendar calendar, const uint64_t *values, char *name)
{
	if (is_fiscal(calendar))
	{
		uint64_t year = segid_fiscal_year(calendar.year_starts, values);

		name = append(name, '\0', year, YEAR_DIGITS);
		name = append(name, '-', (uint64_t) calendar.year_starts, 2);
		name = append(name, '/', year + 1, YEAR_DIGITS);
		name = append(name, '-', (uint64_t) calendar.year_starts - 1, 2);
	}
	else if (calendar.reset == SEGID_RESET_WEEK)
	{
		name = append(name, '\0', values[SEGID_FIELD_ISO_YEAR], YEAR_DIGITS);
		*name++ = '-';
		name = append(name, 'W', values[SEGID_FIELD_ISO_WEEK], 2);
	}
	else if (calendar.reset == SEGID_RESET_QUARTER)
	{
		name = append(name, '\0', segid_fiscal_year(calendar.year_starts, values), YEAR_DIGITS);
		if (calendar.year_starts != 1)
			name = append(name, '-', (uint64_t) calendar.year_starts, 2);
		*name++ = calendar.year_starts != 1 ? '/' : '-';
		name = append(name, 'Q', fiscal_quarter(calendar.year_starts, values), 1);
	}
	else if (calendar.reset != SEGID_RESET_NEVER)
	{
		name = append(name, '\0', values[SEGID_FIELD_YEAR], YEAR_DIGITS);
		if (calendar.reset <= SEGID_RESET_MONTH)
			name = append(name, '-', values[SEGID_FIELD_MONTH], 2);
		if (calendar.reset <= SEGID_RESET_DAY)
			name = append(name, '-', values[SEGID_FIELD_DAY], 2);
		if (calendar.reset == SEGID_RESET_HOUR)
			name = append(name, ' ', values[SEGID_FIELD_HOUR], 2);
	}
	*name = '\0';
}

static bool
is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

bool
segid_period_belongs_to(SegidCalendar calendar, const char *name)
{
	const uint64_t values[SEGID_FIELD_COUNT] = {[SEGID_FIELD_YEAR] = 1, [SEGID_FIELD_MONTH] = 1};
	char example[SEGID_PERIOD_SIZE];

	/* Fiscal calendars differ in their first month, and all others in their names' pattern. */
	segid_period_name(calendar, values, example);
	if (is_fiscal(calendar))
		return strlen(name) > strlen("2026-04/Q1") &&
			   strncmp(name + YEAR_DIGITS, example + YEAR_DIGITS, strlen("-04/")) == 0;
	if (strlen(name) != strlen(example))
		return false;
	if (calendar.reset == SEGID_RESET_QUARTER)
		return strncmp(name + YEAR_DIGITS, example + YEAR_DIGITS,
					   strlen(example) - YEAR_DIGITS - 1) == 0;
	for (size_t i = 0; name[i] != '\0'; i++)
		if (is_digit(example[i]) ? !is_digit(name[i]) : name[i] != example[i])
			return false;
	return true;
}

/* Whether a label tells the fiscal year, by its start or its end. */
static bool
shows_fiscal_year(const SegidTemplate *format)
{
	return segid_template_shows(format, SEGID_FIELD_FISCAL_YEAR) ||
		   segid_template_shows(format, SEGID_FIELD_FISCAL_YEAR_OF_CENTURY) ||
		   segid_template_shows(format, SEGID_FIELD_FISCAL_END) ||
		   segid_template_shows(format, SEGID_FIELD_FISCAL_END_OF_CENTURY);
}

/*
 * Whether a label tells the calendar year. A fiscal year does so only together with the month,
 * unless it starts in January.
 */
static bool
shows_year(SegidCalendar calendar, const SegidTemplate *format)
{
	return segid_template_shows(format, SEGID_FIELD_YEAR) ||
		   segid_template_shows(format, SEGID_FIELD_YEAR_OF_CENTURY) ||
		   (shows_fiscal_year(format) &&
			(calendar.year_starts == 1 || segid_template_shows(format, SEGID_FIELD_MONTH)));
}

/* Whether a label tells the fiscal year, and the quarter of that. */
static bool
shows_fiscal_quarter(SegidCalendar calendar, const SegidTemplate *format)
{
	return segid_template_shows(format, SEGID_FIELD_FISCAL_QUARTER) &&
		   (shows_fiscal_year(format) ||
			(calendar.year_starts == 1 && shows_year(calendar, format)));
}

/* Like segid_period_missing_field, for quarters. {Q} serves if they are the calendar's quarters. */
static const char *
missing_for_quarter(SegidCalendar calendar, const SegidTemplate *format, bool month)
{
	bool quarter = segid_template_shows(format, SEGID_FIELD_QUARTER) &&
				   calendar.year_starts % MONTHS_PER_QUARTER == 1;

	if (shows_fiscal_quarter(calendar, format) ||
		((month || quarter) && shows_year(calendar, format)))
		return NULL;
	return segid_template_shows(format, SEGID_FIELD_FISCAL_QUARTER) ? "{FY}" : "{FQ}";
}

const char *
segid_period_missing_field(SegidCalendar calendar, const SegidTemplate *format)
{
	bool day_of_year = segid_template_shows(format, SEGID_FIELD_DAY_OF_YEAR);
	bool month = day_of_year || segid_template_shows(format, SEGID_FIELD_MONTH);
	bool fiscal_year = shows_fiscal_year(format);

	if (calendar.reset == SEGID_RESET_NEVER)
		return NULL;
	if (calendar.reset == SEGID_RESET_WEEK && !segid_template_shows(format, SEGID_FIELD_ISO_YEAR))
		return "{IYYY}";
	if (calendar.reset == SEGID_RESET_WEEK)
		return segid_template_shows(format, SEGID_FIELD_ISO_WEEK) ? NULL : "{IW}";
	if (calendar.reset == SEGID_RESET_QUARTER)
		return missing_for_quarter(calendar, format, month);
	if (is_fiscal(calendar))
		return fiscal_year || (month && shows_year(calendar, format)) ? NULL : "{FY}";
	if (calendar.reset <= SEGID_RESET_MONTH && fiscal_year && !month)
		return "{MM}";
	if (!shows_year(calendar, format))
		return "{YYYY}";
	if (calendar.reset <= SEGID_RESET_MONTH && !month)
		return "{MM}";
	if (calendar.reset <= SEGID_RESET_DAY && !day_of_year &&
		!segid_template_shows(format, SEGID_FIELD_DAY))
		return "{DD}";
	if (calendar.reset == SEGID_RESET_HOUR && !segid_template_shows(format, SEGID_FIELD_HOUR))
		return "{HH24}";
	return NULL;
}

static uint64_t
days_in(uint64_t year, uint64_t month)
{
	static const uint8_t days[MONTHS] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
	bool leap = year % 4 == 0 && (year % CENTURY != 0 || year / CENTURY % 4 == 0);

	return days[month - 1] + (month == 2 && leap);
}

/* The year within 50 of "near_year" that ends in these two digits. */
static uint64_t
whole_year(uint64_t digits, int near_year)
{
	uint64_t earliest = near_year > CENTURY / 2 ? (uint64_t) near_year - CENTURY / 2 : 1;

	return earliest + (digits + CENTURY - earliest % CENTURY) % CENTURY;
}

/* The year in which a label's fiscal year starts. */
static uint64_t
fiscal_year_of_label(SegidCalendar calendar, const SegidTemplate *format, const uint64_t *values,
					 int near_year)
{
	uint64_t span = calendar.year_starts != 1;

	if (segid_template_shows(format, SEGID_FIELD_FISCAL_YEAR))
		return values[SEGID_FIELD_FISCAL_YEAR];
	if (segid_template_shows(format, SEGID_FIELD_FISCAL_END))
		return values[SEGID_FIELD_FISCAL_END] - span;
	if (segid_template_shows(format, SEGID_FIELD_FISCAL_YEAR_OF_CENTURY))
		return whole_year(values[SEGID_FIELD_FISCAL_YEAR_OF_CENTURY], near_year);
	return whole_year(values[SEGID_FIELD_FISCAL_END_OF_CENTURY], near_year) - span;
}

/* The calendar year of a label. */
static uint64_t
year_of_label(SegidCalendar calendar, const SegidTemplate *format, const uint64_t *values,
			  int near_year)
{
	if (segid_template_shows(format, SEGID_FIELD_YEAR))
		return values[SEGID_FIELD_YEAR];
	if (shows_fiscal_year(format) &&
		(calendar.year_starts == 1 || segid_template_shows(format, SEGID_FIELD_MONTH)))
		return fiscal_year_of_label(calendar, format, values, near_year) +
			   (values[SEGID_FIELD_MONTH] < (uint64_t) calendar.year_starts);
	return whole_year(values[SEGID_FIELD_YEAR_OF_CENTURY], near_year);
}

/* Sets the year and the month to the start of a quarter of a label's fiscal year. */
static bool
start_fiscal_quarter(SegidCalendar calendar, const SegidTemplate *format, uint64_t quarter,
					 uint64_t *values, int near_year)
{
	uint64_t months = (uint64_t) calendar.year_starts - 1 + (quarter - 1) * MONTHS_PER_QUARTER;
	uint64_t year = shows_fiscal_year(format)
						? fiscal_year_of_label(calendar, format, values, near_year)
						: year_of_label(calendar, format, values, near_year);

	values[SEGID_FIELD_YEAR] = year + months / MONTHS;
	values[SEGID_FIELD_MONTH] = months % MONTHS + 1;
	return year <= LAST_YEAR && quarter >= 1 && quarter <= QUARTERS;
}

/*
 * Fills in the year, the month and the day from the fields that a label shows. Returns false if
 * there is no such date or hour.
 */
static bool
complete_date(SegidCalendar calendar, const SegidTemplate *format, uint64_t *values, int near_year)
{
	uint64_t *year = &values[SEGID_FIELD_YEAR];
	uint64_t *month = &values[SEGID_FIELD_MONTH];
	uint64_t *day = &values[SEGID_FIELD_DAY];

	if (calendar.reset == SEGID_RESET_WEEK)
		return values[SEGID_FIELD_ISO_WEEK] >= 1 && values[SEGID_FIELD_ISO_WEEK] <= WEEKS;
	if (is_fiscal(calendar) && shows_fiscal_year(format))
		return start_fiscal_quarter(calendar, format, 1, values, near_year);
	if (calendar.reset == SEGID_RESET_QUARTER && shows_fiscal_quarter(calendar, format))
		return start_fiscal_quarter(calendar, format, values[SEGID_FIELD_FISCAL_QUARTER], values,
									near_year);
	if (calendar.reset == SEGID_RESET_QUARTER && !segid_template_shows(format, SEGID_FIELD_MONTH) &&
		!segid_template_shows(format, SEGID_FIELD_DAY_OF_YEAR))
	{
		*month = values[SEGID_FIELD_QUARTER] * MONTHS_PER_QUARTER;
		*day = 1;
	}

	*year = year_of_label(calendar, format, values, near_year);
	if (segid_template_shows(format, SEGID_FIELD_DAY_OF_YEAR))
	{
		*day = values[SEGID_FIELD_DAY_OF_YEAR];
		for (*month = 1; *month < MONTHS && days_in(*year, *month) < *day; ++*month)
			*day -= days_in(*year, *month);
	}
	return *year >= 1 && *year <= LAST_YEAR && *month >= 1 && *month <= MONTHS &&
		   *day >= 1 && *day <= days_in(*year, *month) && values[SEGID_FIELD_HOUR] < HOURS;
}

bool
segid_period_read_label(SegidCalendar calendar, const SegidTemplate *format, const char *label,
						size_t length, int near_year, int64_t *number, char *name)
{
	uint64_t values[SEGID_FIELD_COUNT] = {[SEGID_FIELD_MONTH] = 1, [SEGID_FIELD_DAY] = 1};

	if (!segid_template_read(format, label, length, values))
		return false;
	if (calendar.reset != SEGID_RESET_NEVER && !complete_date(calendar, format, values, near_year))
		return false;
	*number = (int64_t) values[SEGID_FIELD_ID];
	segid_period_name(calendar, values, name);
	return true;
}
