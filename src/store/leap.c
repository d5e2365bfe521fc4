/*
 * leap.c
 *		When a restored tag leaps to its line, and when it stops instead.
 *
 * A tag's mark, its row in segid.marks, is the highest ID that it has claimed. After a restore or a
 * failover the mark may be too low. But no claim ever passes the tag's line, which rises with the
 * clock (see algo/line.c), so the tag can leap to the line and go on. If IDs of that size would not
 * fit, or the clock is behind, it stops until someone vouches for its mark with segid_resume.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "store/fence.h"
#include "store/leap.h"
#include "store/replication.h"

/*
 * Returns the word of segid.status for what a restore would do to a tag. One that has no line
 * counts as leaping, since its clock or its authority carries it past the lost IDs.
 */
const char *
segid_after_restore(const SegidMark *mark, const SegidDefinition *definition)
{
	const SegidShape *shape = &definition->shape;
	SegidObstacle obstacle;

	if (segid_holds_after(SEGID_LINEAGE_RESTORE) || segid_fence_is_absent(mark) ||
		segid_fence_was_lost(mark))
		return "stop";
	if (mark->awaits_fence || segid_fence_covers(mark))
		return "fence";
	if (!segid_shape_has_line(shape))
		return "leap";
	if (!segid_leaps_after(SEGID_LINEAGE_RESTORE))
		return "repeat";
	obstacle = segid_leap_obstacle(mark, shape, definition->max_value);
	return obstacle == SEGID_NO_OBSTACLE || obstacle == SEGID_LEAP_CLOCK_BEHIND ? "leap" : "stop";
}

/* Moves a mark to its line, in memory. The caller has seen that there is no obstacle to that. */
void
segid_leap_mark(SegidMark *mark, const SegidShape *shape, int64 max_value)
{
	mark->restored = Max(mark->restored, segid_mark_event(mark));

	/* A leap that was asked for is reported too, though segid may have seen no event. */
	if (mark->restored == SEGID_LINEAGE_SAME)
		mark->restored = SEGID_LINEAGE_RESTORE;
	mark->leapt = true;
	mark->line = segid_mark_line(mark, shape, max_value);
	mark->max_id = segid_line_leap(&mark->line, mark->max_id, segid_line_now());
	segid_mark_settle(mark);
}

/*
 * Whether a mark was in doubt even before the latest restore or failover, so that to say that this
 * one lost nothing is not enough.
 */
bool
segid_leap_is_overdue(const SegidMark *mark)
{
	if (segid_lineage_change(&mark->lineage) == SEGID_LINEAGE_SAME)
		return false;
	if (mark->unsettled != SEGID_LINEAGE_SAME)
		return !segid_fence_covers(mark);
	return segid_lineage_skipped_timeline(&mark->lineage) && segid_mark_needs_leap(mark);
}

/*
 * Writes into a mark, in memory, that it has yet to leap, and gives it this database's lineage. If
 * that changes again, segid_resume can tell that the mark was in doubt before the latest event. A
 * mark that shows this already keeps its lineage.
 */
static void
stop(SegidMark *mark)
{
	if (mark->unsettled != SEGID_LINEAGE_SAME || !segid_marks_have_lines() ||
		segid_leap_is_overdue(mark))
		return;
	mark->unsettled = segid_mark_event(mark);
	mark->lineage = segid_lineage_here();
}

/*
 * Deals with a mark that is due to leap, in memory, and returns whether it leapt. A subscriber's
 * mark is left alone, since its publisher is still issuing.
 */
bool
segid_leap_or_stop(SegidMark *mark, const SegidShape *shape, int64 max_value)
{
	if (!segid_leap_is_due(mark, shape) || segid_tag_follows_publisher(mark, shape))
		return false;
	if (segid_mark_obstacles(mark, shape, max_value) != 0 || segid_fence_was_lost(mark))
	{
		stop(mark);
		return false;
	}
	segid_leap_mark(mark, shape, max_value);
	return true;
}

/*
 * Makes one tag leap if "may_leap" and it can, and otherwise records that its mark is in doubt. So
 * the mark of a dropped tag leaps if the tag comes back.
 */
static void
settle_tag(const char *tag, bool may_leap)
{
	SegidDefinition definition;
	SegidMark mark;
	bool defined;

	/* A row that is locked keeps its lineage, and so leaps at its own next claim. */
	if (!segid_mark_try_lock(tag, &mark) || !segid_mark_needs_leap(&mark))
		return;
	defined = segid_definition_read(tag, &definition);
	if (defined && segid_tag_follows_publisher(&mark, &definition.shape))
		return;
	if (!(may_leap && defined &&
		  segid_leap_or_stop(&mark, &definition.shape, definition.max_value)))
		stop(&mark);
	if (segid_lineage_change(&mark.lineage) == SEGID_LINEAGE_SAME)
		segid_mark_write(&mark);
}

/* Whether a mark has been through an event that calls for a leap, and nothing has noted that. */
bool
segid_meets_new_doubt(const SegidMark *mark, const SegidShape *shape)
{
	return segid_lineage_change(&mark->lineage) != SEGID_LINEAGE_SAME &&
		   segid_mark_needs_leap(mark) && !segid_tag_follows_publisher(mark, shape);
}

/*
 * Deals with every mark that is in doubt, in the transaction that first meets one. Otherwise an
 * idle tag would keep its old lineage through a later failover that lost nothing, and a truthful
 * nothing_lost would then vouch for it too. The others leap only if that first one has, so that
 * they can still be resumed without a leap.
 */
void
segid_settle_all(bool leapt)
{
	ListCell *cell;

	if (!leapt && !segid_marks_have_lines())
		return;
	foreach (cell, segid_marks_of_other_lineage())
	{
		CHECK_FOR_INTERRUPTS();
		settle_tag(lfirst(cell), leapt);
	}
}
