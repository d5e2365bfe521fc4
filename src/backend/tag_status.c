/*
 * tag_status.c
 *		Whether a tag can issue IDs here and now, and why not.
 *
 * A draw meets these reasons one at a time, each where it is cheapest to look. This runs the same
 * checks all at once, for the views.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "backend/changes.h"
#include "backend/private_tag.h"
#include "backend/tag_status.h"
#include "shmem/activity.h"
#include "shmem/draw.h"
#include "store/fence.h"

/* A definition as shared memory takes it. */
SegidTerms
segid_terms_of(const SegidDefinition *definition)
{
	const SegidShape *shape = &definition->shape;
	int node = segid_shape_node_count(shape) > 1 ? definition->node : 0;

	return (SegidTerms){
		.limits = {definition->start, definition->max_value, definition->step, definition->max_step,
				   shape->nodes > 1 ? node : 0},
		.node = node,
		.ignores_clock_rollback = definition->on_clock_rollback == SEGID_ROLLBACK_CONTINUE,
		.operation =
			{
				.floor = definition->start - 1,
				.max_value = definition->max_value,
				.server = segid_definition_server(definition),
				.owner = segid_kind_of(shape)->has_upstream
							 ? get_role_oid(NameStr(definition->owner), true)
							 : InvalidOid,
			},
	};
}

/* A claim would store a new shape in the mark, and stop the old definition if this one is rolled back. */
static bool
changes_shape(const char *tag, const SegidDefinition *definition)
{
	char shape[SEGID_SHAPE_SIZE];
	SegidMark mark;

	segid_shape_name(&definition->shape, shape);
	return segid_mark_read(tag, &mark) && mark.shape[0] != '\0' && strcmp(shape, mark.shape) != 0;
}

/* What the open transaction has done to a tag that must be committed, or checked, before it is used. */
SegidObstacles
segid_transaction_obstacles(const char *tag, const SegidDefinition *definition)
{
	bool is_private = segid_private_entry(tag) != NULL;

	return segid_obstacle_if(!segid_definition_is_guarded(tag, definition), SEGID_UNGUARDED) |
		   segid_obstacle_if(definition->uncommitted && !is_private &&
								 (changes_shape(tag, definition) ||
								  (definition->group_uncommitted && definition->group > 0)),
							 SEGID_SHAPE_UNCOMMITTED) |
		   segid_obstacle_if(is_private && segid_kind_of(&definition->shape)->has_upstream,
							 SEGID_UPSTREAM_UNCOMMITTED);
}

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

	status->obstacles |= segid_obstacle_if(carved == SEGID_AT_LIMIT, SEGID_EXHAUSTED) |
						 segid_obstacle_if(carved == SEGID_CLOCK_TOO_LATE, SEGID_CLOCK_BEHIND);
	if (!segid_activity_entry(entry, &name, &view))
		return;
	status->buffered = has_buffered_ids(&view);
	status->obstacles |= segid_obstacle_if(view.failing, SEGID_CLAIMS_FAILING);
	if (view.failing && view.has_failure)
		status->blocking_pid = view.failure.blocking_pid;
}

/* Every reason that would make a draw or a claim fail. It changes nothing, and never waits for the worker. */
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
		segid_mark_obstacles(has_mark ? &mark : NULL, &definition.shape) |
		segid_setup_obstacles(tag, &definition) | segid_transaction_obstacles(tag, &definition) |
		segid_obstacle_if(has_mark && !RecoveryInProgress() && segid_fence_was_lost(&mark),
						  SEGID_FENCE_LOST);
	if (has_mark && !(status.obstacles & segid_obstacle_if(true, SEGID_NO_NODE_NUMBER)))
		add_buffer(&status, tag, &definition, mark.max_id);
	return status;
}

/* The word for it in segid.status. */
const char *
segid_state_of(const SegidTagStatus *status)
{
	if (status->obstacles != 0)
		return segid_obstacles[segid_first_obstacle(status->obstacles)].state;
	return status->buffered ? "ready" : "idle";
}
