/*
 * tag_status.c
 *		Whether a tag can issue IDs here and now, and why not.
 *
 * An obstacle is a reason why a tag cannot issue, such as a frozen mark. A draw meets obstacles one
 * at a time, each where it is cheapest to look. This file runs the same checks all at once, for the
 * views, so that they agree with the errors.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "backend/tag_cache.h"
#include "backend/tag_status.h"
#include "shmem/activity.h"
#include "shmem/draw.h"
#include "store/fence.h"
#include "store/locks.h"
#include "store/tables.h"

/* Whether the next ID needs no claim. A snowflake tag's lease counts only until it runs out. */
static bool
has_buffered_ids(const SegidEntryView *view)
{
	if (segid_kind_of(&view->shape)->uses_clock)
		return view->current.range.last > view->cursor &&
			   segid_flake_time(&view->shape.layout, view->current.range.last) >=
				   segid_shape_clock(&view->shape);
	return view->current.remaining + view->next.remaining > 0;
}

/* Adds what a draw would meet in the buffer, and how the claims are going. */
static void
add_buffer(SegidTagStatus *status, const char *tag, const SegidDefinition *definition, int64 mark)
{
	SegidName name = segid_tag_name(tag);
	SegidEntry *entry = segid_entry_find(&name);
	SegidTerms terms = segid_terms_of(definition);
	SegidCarve carve = {.count = 1};
	SegidCarveStatus carved = segid_draw_try(entry, &definition->shape, &terms, mark, &carve);
	SegidEntryView view;
	int blocker;

	status->obstacles |= segid_obstacle_if(carved == SEGID_AT_LIMIT, SEGID_EXHAUSTED) |
						 segid_obstacle_if(carved == SEGID_CLOCK_TOO_LATE, SEGID_CLOCK_BEHIND);
	if (!segid_activity_entry(entry, &name, &view))
		return;
	status->buffered = has_buffered_ids(&view);
	if (!view.failing)
		return;

	/* The worker may not try again for seconds, but a lock that has gone stops no claim. */
	blocker = view.has_failure ? view.failure.blocking_pid : 0;
	if (blocker == 0 || segid_may_block_writes(blocker, segid_table_oid(SEGID_MARKS)))
		status->blocking_pid = blocker;
	else if (!view.overdue)
		return;
	status->obstacles |= segid_obstacle_if(true, SEGID_CLAIMS_FAILING);
}

/*
 * Finds every reason why a draw or a claim would fail. It changes nothing, and never waits for the
 * worker.
 */
SegidTagStatus
segid_tag_status(const char *tag)
{
	SegidTagStatus status = {0};
	SegidDefinition definition;
	SegidMark mark;
	bool has_mark = segid_mark_read(tag, &mark);

	/* The caller's snapshot may still show a tag that has been dropped. */
	if (!segid_definition_read(tag, &definition))
		return (SegidTagStatus){segid_obstacle_if(true, SEGID_CLAIMS_FAILING)};

	status.obstacles =
		segid_mark_obstacles(has_mark ? &mark : NULL, &definition.shape, definition.max_value) |
		segid_setup_obstacles(tag, &definition) | segid_transaction_obstacles(tag, &definition) |
		segid_obstacle_if(has_mark && !RecoveryInProgress() && segid_fence_was_lost(&mark),
						  SEGID_FENCE_LOST);
	if (has_mark && !(status.obstacles & segid_obstacle_if(true, SEGID_NO_NODE_NUMBER)))
		add_buffer(&status, tag, &definition, mark.max_id);
	return status;
}

/* Returns the word that segid.status shows as the tag's state. */
const char *
segid_state_of(const SegidTagStatus *status)
{
	if (status->obstacles != 0)
		return segid_obstacles[segid_first_obstacle(status->obstacles)].state;
	return status->buffered ? "ready" : "idle";
}
