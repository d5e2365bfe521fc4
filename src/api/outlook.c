/*
 * outlook.c
 *		Telling users what a restore would do to a tag, or is about to.
 *
 * After a restore a tag leaps past every ID that it can have issued, or stops if it has no room for
 * that. store/leap.c has the rules. These functions let the views and segid's SQL ask about them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"

#include "api/arguments.h"
#include "api/outlook.h"
#include "api/row.h"
#include "backend/obstacle_errors.h"
#include "store/fence.h"
#include "store/leap.h"

PG_FUNCTION_INFO_V1(segid_tag_after_restore);
PG_FUNCTION_INFO_V1(segid_tag_cannot_leap);
PG_FUNCTION_INFO_V1(segid_tag_leap_state);
PG_FUNCTION_INFO_V1(segid_tag_leap_plan);
PG_FUNCTION_INFO_V1(segid_tag_notice_stop);
PG_FUNCTION_INFO_V1(segid_this_directory);
PG_FUNCTION_INFO_V1(segid_may_be_behind);

static bool
read_tag(const char *tag, SegidDefinition *definition, SegidMark *mark)
{
	return segid_definition_read(tag, definition) && segid_mark_read(tag, mark);
}

/* Returns why a restore would stop a tag that nobody asked to hold, or SEGID_NO_OBSTACLE. */
static SegidObstacle
reason_to_stop(const char *tag)
{
	SegidDefinition definition;
	SegidMark mark;
	SegidObstacle reason;

	if (!read_tag(tag, &definition, &mark) || !segid_shape_has_line(&definition.shape) ||
		mark.fenced || mark.awaits_fence || segid_holds_after(SEGID_LINEAGE_RESTORE) ||
		!segid_leaps_after(SEGID_LINEAGE_RESTORE))
		return SEGID_NO_OBSTACLE;
	reason = segid_leap_obstacle(&mark, &definition.shape, definition.max_value);
	return reason == SEGID_LEAP_CLOCK_BEHIND ? SEGID_NO_OBSTACLE : reason;
}

/*
 * Tells the creator of a tag if a restore would stop it. segid_adopt asks again once the tag has
 * its columns, so a repeat within one statement is left out.
 */
void
segid_notice_stop(const char *tag)
{
	static char told_of[SEGID_TAG_SIZE];
	static TimestampTz told_at = 0;
	SegidObstacle reason = reason_to_stop(tag);

	if (reason == SEGID_NO_OBSTACLE ||
		(told_at == GetCurrentStatementStartTimestamp() && strcmp(told_of, tag) == 0))
		return;
	strlcpy(told_of, tag, sizeof(told_of));
	told_at = GetCurrentStatementStartTimestamp();
	ereport(NOTICE,
			errmsg("tag \"%s\" will stop after a restore or a failover, until segid_resume", tag),
			reason == SEGID_LEAP_PARTITIONED
				? errdetail("A table is partitioned by ranges of its IDs, so it cannot leap past those that were lost.")
				: errdetail("Its range is too small to leap past the IDs that were lost."),
			reason == SEGID_LEAP_PARTITIONED
				? errhint("To avoid that, set up a fence, or serve a sequence instead.")
				: errhint("To avoid that, widen it to bigint, set up a fence, or serve a sequence instead."));
}

Datum
segid_tag_notice_stop(PG_FUNCTION_ARGS)
{
	segid_notice_stop(segid_tag_argument(fcinfo));
	PG_RETURN_VOID();
}

/* segid.cannot_leap: whether a restore would stop a tag for lack of room. */
Datum
segid_tag_cannot_leap(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(reason_to_stop(segid_tag_argument(fcinfo)) != SEGID_NO_OBSTACLE);
}

/* segid.after_restore: the column of segid.status. A tag with no mark issues nothing. */
Datum
segid_tag_after_restore(PG_FUNCTION_ARGS)
{
	SegidDefinition definition;
	SegidMark mark;
	bool found = read_tag(segid_tag_argument(fcinfo), &definition, &mark);

	PG_RETURN_TEXT_P(cstring_to_text(found ? segid_after_restore(&mark, &definition) : "stop"));
}

/*
 * segid.leap_state: how a tag stands with the last restore or failover.
 *
 * "due" means that it has yet to leap, and "overdue" that it had yet to even before that event.
 * "leapt" means that it has, and "needless" that its IDs come from a clock or an authority. The
 * result is null for any other tag.
 */
Datum
segid_tag_leap_state(PG_FUNCTION_ARGS)
{
	SegidDefinition definition;
	SegidMark mark;
	const char *state = NULL;

	if (!read_tag(segid_tag_argument(fcinfo), &definition, &mark))
		PG_RETURN_NULL();
	if (!segid_shape_has_line(&definition.shape))
		state = "needless";
	else if (segid_leap_is_overdue(&mark))
		state = "overdue";
	else if (segid_leap_is_due(&mark, &definition.shape))
		state = "due";
	else if (mark.leapt && segid_mark_lineage_change(&mark) == SEGID_LINEAGE_SAME)
		state = "leapt";
	if (state == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(state));
}

/*
 * segid.leap_plan: why segid_leap must skip a tag, or else the mark that a leap would give it now.
 */
Datum
segid_tag_leap_plan(PG_FUNCTION_ARGS)
{
	SegidDefinition definition;
	SegidMark mark = {0};
	SegidObstacle obstacle = SEGID_NO_MARK;
	SegidRow row = {0};

	if (read_tag(segid_tag_argument(fcinfo), &definition, &mark))
		obstacle = segid_asked_leap_obstacle(&mark, &definition.shape, definition.max_value);
	if (obstacle == SEGID_NO_OBSTACLE && segid_shape_has_line(&definition.shape))
		segid_leap_mark(&mark, &definition.shape, definition.max_value);
	segid_row_add_text(&row,
					   obstacle != SEGID_NO_OBSTACLE ? segid_describe_obstacle(obstacle) : NULL);
	segid_row_add_if(&row, obstacle == SEGID_NO_OBSTACLE, Int64GetDatum(mark.max_id));
	return segid_row_result(fcinfo, &row);
}

/* segid.this_directory: the identity of the data directory, or null if it has none. */
Datum
segid_this_directory(PG_FUNCTION_ARGS)
{
	if (segid_directory_identity() == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(segid_directory_identity());
}

/* segid.may_be_behind: whether a row of this lineage has been through an event that loses rows. */
Datum
segid_may_be_behind(PG_FUNCTION_ARGS)
{
	SegidLineage lineage =
		segid_lineage_parse(PG_ARGISNULL(0) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(0)));
	SegidLineageChange change = segid_lineage_change(&lineage);

	PG_RETURN_BOOL(change != SEGID_LINEAGE_SAME && segid_leaps_after(change));
}
