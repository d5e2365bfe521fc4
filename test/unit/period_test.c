/*
 * period_test.c
 *		Periods: their names, and that no accepted format gives two of them the same label.
 */
#include "algo/period.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tap.h"

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))
#define FIRST_TIME 1672531200 /* 2023-01-01; the three years from it have a leap day */
#define FIELDS 8
#define DAYS (3 * 365)
#define LABEL_SIZE (SEGID_TEMPLATE_MAX_OUTPUT + 1)

static uint64_t times[DAYS][SEGID_FIELD_COUNT];

/* Fills "times" from the C library's calendar, at an hour that changes from day to day. */
static void
make_times(void)
{
	for (int day = 0; day < DAYS; day++)
	{
		time_t seconds = FIRST_TIME + (day * 24L + day % 24) * 3600;
		const struct tm *tm = gmtime(&seconds);
		uint64_t *values = times[day];
		char week[sizeof("202653")];

		values[SEGID_FIELD_ID] = (uint64_t) day * day + 1;
		values[SEGID_FIELD_YEAR] = tm->tm_year + 1900;
		values[SEGID_FIELD_YEAR_OF_CENTURY] = tm->tm_year % 100;
		values[SEGID_FIELD_QUARTER] = tm->tm_mon / 3 + 1;
		values[SEGID_FIELD_MONTH] = tm->tm_mon + 1;
		values[SEGID_FIELD_DAY] = tm->tm_mday;
		values[SEGID_FIELD_DAY_OF_YEAR] = tm->tm_yday + 1;
		values[SEGID_FIELD_HOUR] = tm->tm_hour;
		(void) strftime(week, sizeof(week), "%G%V", tm);
		values[SEGID_FIELD_ISO_YEAR] = strtoul(week, NULL, 10) / 100;
		values[SEGID_FIELD_ISO_WEEK] = strtoul(week, NULL, 10) % 100;
	}
}

static const SegidTemplate *
parse(const char *text)
{
	static SegidTemplate parsed;
	size_t offset;

	if (segid_template_parse(text, strlen(text), &parsed, &offset) != SEGID_TEMPLATE_OK)
		abort();
	return &parsed;
}

/* Whether each day's label reads back as its own period. If so, no two periods share a label. */
static bool
labels_lead_back(SegidCalendar calendar, const SegidTemplate *format)
{
	for (int day = 0; day < DAYS; day++)
	{
		uint64_t *values = times[day];
		char label[LABEL_SIZE];
		char expected[SEGID_PERIOD_SIZE];
		char found[SEGID_PERIOD_SIZE];
		int64_t number;
		size_t length;

		segid_period_set_fiscal(calendar.year_starts, values);
		length = segid_template_render(format, values, label);
		segid_period_name(calendar, values, expected);
		if (!segid_period_read_label(calendar, format, label, length, 2026, &number, found) ||
			(uint64_t) number != values[SEGID_FIELD_ID] || strcmp(found, expected) != 0)
			return false;
	}
	return true;
}

/* Tries every subset of eight date fields as a format, with every calendar that accepts it. */
static void
test_every_choice_of_fields(const char *const fields[FIELDS])
{
	static const int first_months[] = {1, 3, 4, 12};
	int accepted = 0;
	int wrong = 0;

	for (unsigned choice = 0; choice < 1U << FIELDS; choice++)
	{
		char text[LABEL_SIZE] = "{id:2}";
		size_t length = strlen(text);
		const SegidTemplate *format;

		for (size_t i = 0; i < FIELDS; i++)
			if ((choice >> i) & 1)
				length += (size_t) snprintf(text + length, sizeof(text) - length, "%s", fields[i]);
		format = parse(text);
		for (int reset = SEGID_RESET_NEVER; reset <= SEGID_RESET_QUARTER; reset++)
			for (size_t i = 0; i < LENGTH_OF(first_months); i++)
			{
				SegidCalendar calendar = {reset, first_months[i]};

				if (segid_period_missing_field(calendar, format) != NULL)
					continue;
				accepted++;
				if (!labels_lead_back(calendar, format) && wrong++ == 0)
					printf("# %s, reset %d, first month %d\n", text, reset, first_months[i]);
			}
	}
	ok(accepted > 2000 && wrong == 0, "each label of %d accepted formats names its period",
	   accepted);
}

static void
test_missing_fields(void)
{
	static const struct
	{
		SegidCalendar calendar;
		const char *format;
		const char *missing;
	} cases[] = {
		{{SEGID_RESET_NEVER, 1}, "{id}", "none"},
		{{SEGID_RESET_YEAR, 1}, "{id}", "{YYYY}"},
		{{SEGID_RESET_YEAR, 1}, "{IYYY}{id}", "{YYYY}"},
		{{SEGID_RESET_YEAR, 1}, "{YY}{id}", "none"},
		{{SEGID_RESET_YEAR, 4}, "{YYYY}{id}", "{FY}"},
		{{SEGID_RESET_YEAR, 4}, "{YYYYMM}{id}", "none"},
		{{SEGID_RESET_MONTH, 1}, "{YYYY}{Q}{id}", "{MM}"},
		{{SEGID_RESET_MONTH, 4}, "{FY}{id}", "{MM}"},
		{{SEGID_RESET_DAY, 1}, "{MMDD}{id}", "{YYYY}"},
		{{SEGID_RESET_DAY, 1}, "{YYYYMM}{id}", "{DD}"},
		{{SEGID_RESET_DAY, 1}, "{YYDDD}{id}", "none"},
		{{SEGID_RESET_HOUR, 1}, "{YYYYMMDD}{MI}{id}", "{HH24}"},
	};

	for (size_t i = 0; i < LENGTH_OF(cases); i++)
	{
		const char *missing = segid_period_missing_field(cases[i].calendar, parse(cases[i].format));

		ok(strcmp(missing != NULL ? missing : "none", cases[i].missing) == 0,
		   "%s lacks %s", cases[i].format, cases[i].missing);
	}
}

static void
test_names(void)
{
	static const struct
	{
		SegidCalendar calendar;
		const char *name;
	} cases[] = {
		{{SEGID_RESET_NEVER, 4}, ""},
		{{SEGID_RESET_HOUR, 4}, "2023-01-10 09"},
		{{SEGID_RESET_DAY, 4}, "2023-01-10"},
		{{SEGID_RESET_MONTH, 4}, "2023-01"},
		{{SEGID_RESET_WEEK, 4}, "2023-W02"},
		{{SEGID_RESET_QUARTER, 1}, "2023-Q1"},
		{{SEGID_RESET_QUARTER, 4}, "2022-04/Q4"},
		{{SEGID_RESET_QUARTER, 7}, "2022-07/Q3"},
		{{SEGID_RESET_YEAR, 1}, "2023"},
		{{SEGID_RESET_YEAR, 4}, "2022-04/2023-03"},
		{{SEGID_RESET_YEAR, 7}, "2022-07/2023-06"},
	};

	for (size_t i = 0; i < LENGTH_OF(cases); i++)
	{
		char name[SEGID_PERIOD_SIZE];
		bool only_its_own = true;

		segid_period_name(cases[i].calendar, times[9], name);
		for (size_t j = 0; j < LENGTH_OF(cases); j++)
			only_its_own &= segid_period_belongs_to(cases[j].calendar, name) == (i == j);
		ok(strcmp(name, cases[i].name) == 0 && only_its_own, "\"%s\" belongs to one calendar",
		   cases[i].name);
	}
}

static void
test_retyped_labels(void)
{
	static const struct
	{
		const char *label;
		int64_t number; /* -1 if it is no label */
	} cases[] = {
		{"INV-240229-000017/A", 17},
		{"  inv-240229-17/a\r\n", 17},
		{"INV-240229-9223372036854775807/A", INT64_MAX},
		{"INV-240229-9223372036854775808/A", -1},
		{"INV-230229-000017/A", -1},
		{"INV-241301-000017/A", -1},
		{"INV-240001-000017/A", -1},
		{"INV-240229-/A", -1},
		{"INV-240229--17/A", -1},
		{"INV-240229-000017/B", -1},
		{"", -1},
	};
	const SegidTemplate *format = parse("INV-{YYMMDD}-{id:6}/A ");

	for (size_t i = 0; i < LENGTH_OF(cases); i++)
	{
		const char *label = cases[i].label;
		char name[SEGID_PERIOD_SIZE] = "2024-02-29";
		int64_t number = -1;

		(void) segid_period_read_label((SegidCalendar){SEGID_RESET_DAY, 1}, format, label,
									   strlen(label), 2026, &number, name);
		ok(number == cases[i].number && strcmp(name, "2024-02-29") == 0,
		   "label %zu is read as %lld", i, (long long) cases[i].number);
	}
}

int
main(void)
{
	make_times();
	test_every_choice_of_fields(
		(const char *[]){"{YYYY}", "{YY}", "{FY}", "{Q}", "{MM}", "{DD}", "{DDD}", "{HH24}"});
	test_every_choice_of_fields((const char *[]){"{YY}", "{FY:2}", "{FYEND}", "{FYEND:2}", "{FQ}",
												 "{Q}", "{MM}", "{IYYY-IW}"});
	test_missing_fields();
	test_names();
	test_retyped_labels();
	return done_testing();
}
