/*
 * line_test.c
 *		Tests of the line, and a seeded model of tags that are restored again and again.
 *
 * The model keeps a mark and its line as the server does, and changes them only through
 * algo/line.c. It records every range that any history has claimed, and looks for an overlap.
 */
#include <stdlib.h>

#include "algo/line.h"
#include "tap.h"

#define HISTORIES 5000
#define EVENTS 150
#define SECOND INT64_C(1000)
#define DAY (86400 * SECOND)
#define TODAY (SEGID_LINE_EARLIEST_MS + 30 * DAY)
#define BIT(n) (INT64_C(1) << (n))

/* How a restored tag goes on. The last two are wrong, and show that the model can tell. */
typedef enum Rule
{
	LEAP,
	NO_LEAP,
	LEAP_BUT_CLAIM_FREELY,
} Rule;

/* What a backup has. */
typedef struct Copy
{
	int64_t mark;
	SegidLine line;
	SegidSpan span;
	bool restored;
	int falls; /* how often its rate has fallen */
} Copy;

typedef struct Range
{
	int64_t after;
	int64_t last;
} Range;

typedef struct History
{
	Rule rule;
	int64_t now;
	int64_t behind; /* how far the server's clock is behind "now" */
	Copy live;
	Copy backups[EVENTS];
	int backup_count;
	Range claimed[EVENTS];
	int claim_count;
	bool repeated;
} History;

static uint64_t seed;
static long leaps, stops, cuts, rebases, falls;

/* Returns a number from 0 to limit - 1, by SplitMix64. */
static int64_t
below(int64_t limit)
{
	uint64_t z = seed += UINT64_C(0x9E3779B97F4A7C15);

	z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
	z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB);
	return (int64_t) ((z ^ (z >> 31)) % (uint64_t) limit);
}

/* Returns a number of up to that many bits. Small ones are as likely as large ones. */
static int64_t
of_any_size(int bits)
{
	return 1 + below(BIT(below(bits + 1)));
}

static int64_t
any_max_value(int64_t above)
{
	int bits = 40 + (int) below(30);

	return bits >= 62 || above >= BIT(62) ? INT64_MAX : above + BIT(bits);
}

static int64_t
clock_of(const History *history)
{
	return history->now - history->behind;
}

/* Does what comes before any claim or advance. False if the tag is stopped. */
static bool
go_on(History *history)
{
	Copy *live = &history->live;

	segid_line_complete(&live->line, live->mark, live->span);
	if (!live->restored || history->rule == NO_LEAP)
		return true;
	if (!segid_line_has_room(&live->line, live->span.max_value, clock_of(history)) ||
		!segid_line_trusts_clock(&live->line, clock_of(history)))
	{
		stops++;
		return false;
	}
	live->mark = segid_line_leap(&live->line, live->mark, clock_of(history));
	live->restored = false;
	leaps++;
	return true;
}

static void
record(History *history, Range range)
{
	for (int i = 0; i < history->claim_count; i++)
		history->repeated |=
			range.after < history->claimed[i].last && history->claimed[i].after < range.last;
	history->claimed[history->claim_count++] = range;
}

static void
claim(History *history)
{
	Copy *live = &history->live;
	int64_t most = of_any_size(30) * live->span.nodes;
	int64_t rate;
	int64_t count;

	if (!go_on(history) || live->span.max_value - live->mark < most)
		return;
	rate = live->line.rate;
	segid_line_cover(&live->line, live->mark, live->span, clock_of(history));
	count = segid_line_claim(&live->line, live->mark, below(4) == 0 ? most : 1, most, live->span,
							 clock_of(history));
	cuts += count < most;
	falls += live->line.rate < rate;
	live->falls += live->line.rate < rate;
	if (history->rule == LEAP_BUT_CLAIM_FREELY)
		count = most;
	if (count > 0)
		record(history, (Range){live->mark, live->mark + count});
	live->mark += count;
}

/* A base that only the lost history had is beyond the promise, so a new one ends the backups. */
static void
advance(History *history)
{
	Copy *live = &history->live;
	int64_t distance = of_any_size(47);
	int64_t base;

	if (!go_on(history) || live->span.max_value - live->mark < distance)
		return;
	base = live->line.base;
	live->mark += distance;
	segid_line_cover(&live->line, live->mark, live->span, clock_of(history));
	if (live->line.base != base)
	{
		history->backup_count = 0;
		rebases++;
	}
}

/*
 * Goes back to any backup, also one of a history that was given up. Two things are beyond the
 * promise. One is a clock that is behind, unless the backup shows it. The other is a backup with a
 * slower line than that of a history which was revived after it.
 */
static void
restore(History *history)
{
	int kept = 0;

	if (history->backup_count == 0)
		return;
	history->live = history->backups[below(history->backup_count)];
	history->live.restored = true;
	for (int i = 0; i < history->backup_count; i++)
		if (history->backups[i].falls <= history->live.falls)
			history->backups[kept++] = history->backups[i];
	history->backup_count = kept;
}

static void
step_clock(History *history)
{
	if (below(2) == 0)
		history->behind = 0;
	else
		history->behind = below(8) == 0 ? history->now : of_any_size(27);
}

static void
happen(History *history)
{
	int64_t choice = below(100);

	history->now += below(3) == 0 ? 0 : of_any_size(below(4) == 0 ? 28 : 10);
	if (history->live.restored && clock_of(history) >= history->live.line.at_ms)
		history->behind = 0;
	if (choice < 55)
		claim(history);
	else if (choice < 70)
		history->backups[history->backup_count++] = history->live;
	else if (choice < 85)
		restore(history);
	else if (choice < 90)
		advance(history);
	else if (choice < 94)
		history->live.span.max_value = any_max_value(history->live.mark);
	else
		step_clock(history);
}

/* Returns in how many histories an ID came twice. A third of the tags are from version 1.1. */
static int
repeats_under(Rule rule)
{
	static History history;
	int count = 0;

	seed = 25;
	for (int i = 0; i < HISTORIES; i++)
	{
		int64_t start = below(2) == 0 ? 0 : below(4) << 48;

		history = (History){.rule = rule, .now = TODAY};
		history.live = (Copy){
			.mark = start,
			.line = {.base = below(3) == 0 ? SEGID_NO_BASE : start},
			.span = {any_max_value(start), below(3) == 0 ? (int32_t) of_any_size(16) : 1},
		};
		if (history.live.line.base != SEGID_NO_BASE)
			segid_line_complete(&history.live.line, start, history.live.span);
		for (int event = 0; event < EVENTS; event++)
		{
			bool is_old = history.live.line.rate == 0;
			SegidSpan span = history.live.span;

			happen(&history);

			/* Until its first use, such a tag's rate follows from its range alone. */
			if (is_old && history.live.line.rate == 0)
				history.live.span = span;
		}
		count += history.repeated;
	}
	return count;
}

static SegidLine
line_for(int64_t base, int64_t max_value, int32_t nodes)
{
	SegidLine line = {base, 0, TODAY};

	segid_line_complete(&line, base, (SegidSpan){max_value, nodes});
	return line;
}

static void
test_rates(void)
{
	ok(line_for(0, INT64_MAX, 1).rate == BIT(20) && line_for(0, BIT(52), 1).rate == BIT(20),
	   "a wide tag has the fast rate");
	ok(line_for(1, BIT(52), 1).rate == BIT(16), "one of under 2^52 IDs has the slow rate");
	ok(line_for(0, INT64_MAX, 3).rate == 3 * BIT(20), "stripes multiply it");
	ok(line_for(0, INT64_MAX, 65536).rate == BIT(30), "as far as the range allows");
}

static void
test_values(void)
{
	SegidLine line = line_for(0, INT64_MAX, 1);
	SegidLine high = line_for(INT64_MAX - 5, INT64_MAX, 1);
	int64_t id = segid_line_value(&line, TODAY) + 12345;
	int64_t ready = segid_line_reaches(&line, id);

	ok(segid_line_value(&line, 0) == BIT(20) * 334 * 86400, "a clock in 1970 reads as 2026-12-01");
	ok(segid_line_value(&line, TODAY + DAY * 365 * 270) < BIT(53), "IDs stay exact for centuries");
	ok(segid_line_value(&high, TODAY) == INT64_MAX, "the line stops at the largest bigint");
	ok(segid_line_value(&line, ready) >= id && segid_line_value(&line, ready - 1) < id,
	   "it tells the first millisecond at which it allows an ID");
	ok(segid_line_has_room(&line, BIT(47), TODAY) &&
		   !segid_line_has_room(&line, BIT(47) - 1, TODAY),
	   "a leap takes 2^47 IDs of room");
	ok(!segid_line_trusts_clock(&line, TODAY - 1), "and a clock that is not behind the last claim");
}

static void
test_bases(void)
{
	SegidSpan span = {INT64_MAX, 1};
	SegidLine line = line_for(0, INT64_MAX, 1);
	SegidLine old = {.base = SEGID_NO_BASE};
	int64_t mark = segid_line_leap(&line, 0, TODAY);

	segid_line_cover(&line, mark, span, TODAY - DAY);
	ok(line.base == 0 && segid_line_claim(&line, mark, 1, 10, span, TODAY - DAY) == 0,
	   "after a leap, a clock that goes back stops claims, and does not move the line");
	segid_line_vouch(&line, mark, span, TODAY - DAY);
	ok(segid_line_claim(&line, mark, 1, 10, span, TODAY - DAY) == 10, "until someone vouches");

	line = line_for(0, INT64_MAX, 1);
	segid_line_complete(&line, BIT(50), span);
	ok(line.base == BIT(50), "a mark that was set above the line becomes its base");
	ok(segid_line_merge(line_for(0, INT64_MAX, 1), 0, old, BIT(48) + 7).base == BIT(48),
	   "a merge takes the higher base, also from a mark that has none stored");
}

int
main(void)
{
	int repeats = repeats_under(LEAP);

	ok(repeats == 0, "no ID repeats in %d histories (%d did)", HISTORIES, repeats);
	ok(leaps > HISTORIES && stops > HISTORIES && cuts > HISTORIES && rebases > HISTORIES / 10 &&
		   falls > HISTORIES / 10,
	   "they had %ld leaps, %ld stops, %ld cut claims, %ld new bases and %ld falls of the rate",
	   leaps, stops, cuts, rebases, falls);
	repeats = repeats_under(NO_LEAP);
	ok(repeats > HISTORIES / 2, "without the leap, %d of them repeat", repeats);
	repeats = repeats_under(LEAP_BUT_CLAIM_FREELY);
	ok(repeats > HISTORIES / 10, "and %d do if claims ignore the line", repeats);
	test_rates();
	test_values();
	test_bases();
	return done_testing();
}
