/*
 * line.h
 *		The line: a bound on a tag's IDs that rises with the clock.
 */
#ifndef SEGID_LINE_H
#define SEGID_LINE_H

#include <stdbool.h>
#include <stdint.h>

/* Times are in milliseconds since 1970. The line starts at 2026-01-01 00:00 UTC. */
#define SEGID_LINE_EPOCH_MS INT64_C(1767225600000)

/* An earlier clock is read as 2026-12-01 00:00 UTC. */
#define SEGID_LINE_EARLIEST_MS INT64_C(1796083200000)

/* A tag can leap only if it has this many IDs above its base. */
#define SEGID_LEAP_ROOM (INT64_C(1) << 47)

#define SEGID_NO_BASE (-1)

/* The line is at base + rate * seconds since its epoch. */
typedef struct SegidLine
{
	int64_t base;  /* SEGID_NO_BASE in a mark from before version 1.2 */
	int64_t rate;  /* IDs a second; zero until the first use */
	int64_t at_ms; /* when the mark was last raised. It was at or below the line then. */
} SegidLine;

/* What a line's rate depends on. */
typedef struct SegidSpan
{
	int64_t max_value;
	int32_t nodes; /* above 1 for a striped tag */
} SegidSpan;

extern int64_t segid_line_default_base(int64_t mark);
extern void segid_line_complete(SegidLine *line, int64_t mark, SegidSpan span);
extern SegidLine segid_line_merge(SegidLine a, int64_t a_mark, SegidLine b, int64_t b_mark);

extern int64_t segid_line_value(const SegidLine *line, int64_t now_ms);
extern int64_t segid_line_reaches(const SegidLine *line, int64_t id);

extern void segid_line_cover(SegidLine *line, int64_t mark, SegidSpan span, int64_t now_ms);
extern void segid_line_vouch(SegidLine *line, int64_t mark, SegidSpan span, int64_t now_ms);
extern int64_t segid_line_claim(SegidLine *line, int64_t mark, int64_t least, int64_t most,
								SegidSpan span, int64_t now_ms);

extern bool segid_line_has_room(const SegidLine *line, int64_t limit, int64_t now_ms);
extern bool segid_line_trusts_clock(const SegidLine *line, int64_t now_ms);
extern int64_t segid_line_leap(SegidLine *line, int64_t mark, int64_t now_ms);

#endif /* SEGID_LINE_H */
