/*
 * mark_line.h
 *		Using a mark's line, the bound on its IDs that algo/line.c describes.
 */
#ifndef SEGID_MARK_LINE_H
#define SEGID_MARK_LINE_H

#include "store/mark.h"

/* Whether a tag has a line. The IDs of other tags come from a clock or from an authority. */
static inline bool
segid_shape_has_line(const SegidShape *shape)
{
	return !segid_kind_of(shape)->uses_clock && !segid_kind_of(shape)->has_upstream;
}

static inline SegidSpan
segid_span_of(const SegidShape *shape, int64 max_value)
{
	return (SegidSpan){max_value, shape->nodes};
}

static inline int64
segid_line_now(void)
{
	return segid_unix_ms(GetCurrentTimestamp());
}

/* Returns a mark's line, ready for use. */
static inline SegidLine
segid_mark_line(const SegidMark *mark, const SegidShape *shape, int64 max_value)
{
	SegidLine line = mark->line;

	segid_line_complete(&line, mark->max_id, segid_span_of(shape, max_value));
	return line;
}

#endif /* SEGID_MARK_LINE_H */
