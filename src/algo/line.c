/*
 * line.c
 *		The line: a bound on a tag's IDs that rises with the clock.
 *
 * A restore takes back a tag's mark, the highest ID that it has claimed, and leaves no trace of how
 * far the lost history got. But every copy of the mark has the same line, and no claim may pass it.
 * So all the lost IDs are at or below the line as it stands now, and the restored tag can go on
 * from there. That is called a leap.
 *
 * The line must not depend on how far a copy has got. If it were a budget counted from the last
 * claim, a newer and an older backup would leap to different places, and whichever was restored
 * second could run into the IDs of the first. So the line moves only when it has to: up, when
 * something other than a claim puts the mark above it, and down, when the tag's range shrinks.
 */
#include "algo/line.h"

#define MS_PER_SECOND 1000

/* At the fast rate, IDs stay below 2^53, and so exact in JavaScript, until the year 2298. */
#define FAST_RATE (INT64_C(1) << 20)
#define SLOW_RATE (INT64_C(1) << 16)

/* A rate above the slow one must leave the range enough for this many seconds: 136 years. */
#define LIFETIME_SECONDS (INT64_C(1) << 32)

/* This is less than the slow line has risen by the earliest time, which is 1.9 * 10^12. */
#define DEFAULT_BASE_UNIT (INT64_C(1) << 40)

static int64_t
larger(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

static int64_t
smaller(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

/* Adds two numbers that are not negative, and stops at the largest. */
static int64_t
add(int64_t a, int64_t b)
{
	return a > INT64_MAX - b ? INT64_MAX : a + b;
}

/* Returns how far a line of this rate is above its base. */
static int64_t
rise(int64_t rate, int64_t now_ms)
{
	int64_t ms = larger(now_ms, SEGID_LINE_EARLIEST_MS) - SEGID_LINE_EPOCH_MS;
	int64_t seconds = ms / MS_PER_SECOND;

	if (rate >= INT64_MAX / seconds)
		return INT64_MAX;
	return add(rate * seconds, rate * (ms % MS_PER_SECOND) / MS_PER_SECOND);
}

/* A striped tag issues one number in "nodes", so its line must rise that many times as fast. */
static int64_t
rate_for(int64_t base, SegidSpan span)
{
	int64_t affordable = (span.max_value - base) / LIFETIME_SECONDS;
	int64_t least = affordable >= FAST_RATE ? FAST_RATE : SLOW_RATE;
	int64_t rate = least * span.nodes;

	while (rate > least && rate > affordable)
		rate = larger(rate / 2, least);
	return rate;
}

static void
rebase(SegidLine *line, int64_t mark, SegidSpan span)
{
	line->base = mark;
	line->rate = larger(line->rate, rate_for(mark, span));
}

/*
 * Returns the base of a mark that has none stored. It is rounded down, so that the older and the
 * newer backups of a tag get the same line.
 */
int64_t
segid_line_default_base(int64_t mark)
{
	return mark - mark % DEFAULT_BASE_UNIT;
}

/*
 * Makes a stored line ready for use. It fills in what is missing, and covers a mark that was raised
 * by a plain UPDATE. This does not read the clock, so every copy of the row gets the same result.
 */
void
segid_line_complete(SegidLine *line, int64_t mark, SegidSpan span)
{
	if (line->base == SEGID_NO_BASE)
		line->base = segid_line_default_base(mark);
	if (line->rate == 0)
		line->rate = rate_for(line->base, span);
	if (mark > segid_line_value(line, line->at_ms))
		rebase(line, mark, span);
}

/* Returns a line that is nowhere below the stored lines of two copies of a mark. */
SegidLine
segid_line_merge(SegidLine a, int64_t a_mark, SegidLine b, int64_t b_mark)
{
	if (a.base == SEGID_NO_BASE && b.base == SEGID_NO_BASE)
		return a;
	return (SegidLine){
		.base = larger(a.base != SEGID_NO_BASE ? a.base : segid_line_default_base(a_mark),
					   b.base != SEGID_NO_BASE ? b.base : segid_line_default_base(b_mark)),
		.rate = larger(a.rate, b.rate),
		.at_ms = larger(a.at_ms, b.at_ms),
	};
}

/* Returns the highest ID that may be claimed at a time. */
int64_t
segid_line_value(const SegidLine *line, int64_t now_ms)
{
	return add(line->base, rise(line->rate, now_ms));
}

/* Returns the time from which an ID may be claimed. */
int64_t
segid_line_reaches(const SegidLine *line, int64_t id)
{
	int64_t height = larger(id - line->base, 0);

	return SEGID_LINE_EPOCH_MS + height / line->rate * MS_PER_SECOND +
		   (height % line->rate * MS_PER_SECOND + line->rate - 1) / line->rate;
}

/*
 * Follows a mark that something other than a claim has raised. A clock that has gone back is no
 * reason for a new base, which older backups would not know of.
 */
void
segid_line_cover(SegidLine *line, int64_t mark, SegidSpan span, int64_t now_ms)
{
	line->at_ms = larger(line->at_ms, now_ms);
	if (mark > segid_line_value(line, line->at_ms))
		rebase(line, mark, span);
}

/* Follows a mark for which a person has vouched. The tag then goes on, whatever the clock did. */
void
segid_line_vouch(SegidLine *line, int64_t mark, SegidSpan span, int64_t now_ms)
{
	line->at_ms = now_ms;
	segid_line_cover(line, mark, span, now_ms);
}

/*
 * Lowers the rate if the tag's range has shrunk. The mark becomes the base, as far as that keeps
 * the new line below the old one, which older backups still have. For their sake too, a wider range
 * does not raise the rate.
 */
static void
fit_rate(SegidLine *line, int64_t mark, SegidSpan span, int64_t now_ms)
{
	int64_t rate = rate_for(line->base, span);

	if (rate >= line->rate)
		return;
	line->base =
		larger(line->base, smaller(mark, segid_line_value(line, now_ms) - rise(rate, now_ms)));
	line->rate = rate;
}

/*
 * Claims from "least" to "most" IDs above a covered mark, as many as the line allows, and returns
 * how many. If it allows fewer than "least", the result is zero.
 */
int64_t
segid_line_claim(SegidLine *line, int64_t mark, int64_t least, int64_t most, SegidSpan span,
				 int64_t now_ms)
{
	int64_t room;

	fit_rate(line, mark, span, line->at_ms);
	room = segid_line_value(line, now_ms) - mark;
	if (room < least)
		return 0;
	line->at_ms = now_ms;
	return smaller(room, most);
}

/* Whether a leap would leave the tag enough IDs up to "limit". */
bool
segid_line_has_room(const SegidLine *line, int64_t limit, int64_t now_ms)
{
	return limit - line->base >= SEGID_LEAP_ROOM && segid_line_value(line, now_ms) < limit;
}

/* False if the clock is known to be behind, so that lost IDs may be above the line as it shows. */
bool
segid_line_trusts_clock(const SegidLine *line, int64_t now_ms)
{
	return now_ms >= line->at_ms && now_ms >= SEGID_LINE_EARLIEST_MS;
}

/* Returns the mark after a leap. The caller has checked the room and the clock. */
int64_t
segid_line_leap(SegidLine *line, int64_t mark, int64_t now_ms)
{
	line->at_ms = now_ms;
	return larger(mark, segid_line_value(line, now_ms));
}
