/*
 * tag_draw.h
 *		Drawing from a tag, with every check.
 */
#ifndef SEGID_TAG_DRAW_H
#define SEGID_TAG_DRAW_H

#include "backend/tag_cache.h"

extern int64 segid_tag_draw(SegidTag *tag);
extern int64 segid_tag_reserve(SegidTag *tag, int64 count);

#endif /* SEGID_TAG_DRAW_H */
