/*
 * predicates.c
 *		The engine's answers to what the SQL script asks about a tag, so that each rule is written once.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "api/arguments.h"
#include "backend/private_tag.h"
#include "backend/tag_status.h"
#include "shmem/activity.h"
#include "store/definition.h"
#include "store/fence.h"
#include "store/mark.h"
#include "store/nodes.h"

PG_FUNCTION_INFO_V1(segid_administers);
PG_FUNCTION_INFO_V1(segid_may_draw);
PG_FUNCTION_INFO_V1(segid_require_tag);
PG_FUNCTION_INFO_V1(segid_may_become);
PG_FUNCTION_INFO_V1(segid_state);
PG_FUNCTION_INFO_V1(segid_obstacle_codes);
PG_FUNCTION_INFO_V1(segid_blocking_pid);
PG_FUNCTION_INFO_V1(segid_fence_is_intact);
PG_FUNCTION_INFO_V1(segid_fence_is_misplaced);
PG_FUNCTION_INFO_V1(segid_fence_is_lost);
PG_FUNCTION_INFO_V1(segid_shape_conflicts);
PG_FUNCTION_INFO_V1(segid_node_rival);
PG_FUNCTION_INFO_V1(segid_has_private_ids);

/* This and the next take a counter or a prefix too. */
Datum
segid_administers(PG_FUNCTION_ARGS)
{
	SegidObject object;

	PG_RETURN_BOOL(segid_object_find(segid_tag_argument(fcinfo), &object) &&
				   segid_owner_is(&object.owner, GetUserId()));
}

Datum
segid_may_draw(PG_FUNCTION_ARGS)
{
	char *name = segid_tag_argument(fcinfo);
	SegidObject object;

	PG_RETURN_BOOL(segid_object_find(name, &object) &&
				   segid_object_usable_by(name, &object.owner, PG_GETARG_OID(1)));
}

Datum
segid_require_tag(PG_FUNCTION_ARGS)
{
	SegidDefinition definition;

	segid_definition_require(segid_tag_argument(fcinfo), &definition);
	PG_RETURN_VOID();
}

Datum
segid_may_become(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(member_can_set_role(GetUserId(), PG_GETARG_OID(0)));
}

Datum
segid_state(PG_FUNCTION_ARGS)
{
	SegidTagStatus status = segid_tag_status(segid_tag_argument(fcinfo));

	PG_RETURN_TEXT_P(cstring_to_text(segid_state_of(&status)));
}

/* segid.obstacles: every reason, in the order in which a draw would report them. */
Datum
segid_obstacle_codes(PG_FUNCTION_ARGS)
{
	SegidTagStatus status = segid_tag_status(segid_tag_argument(fcinfo));
	Datum codes[SEGID_OBSTACLE_COUNT];
	int count = 0;

	for (SegidObstacles left = status.obstacles; left != 0; left &= left - 1)
		codes[count++] = CStringGetTextDatum(segid_obstacles[segid_first_obstacle(left)].code);
	PG_RETURN_ARRAYTYPE_P(construct_array(codes, count, TEXTOID, -1, false, TYPALIGN_INT));
}

Datum
segid_blocking_pid(PG_FUNCTION_ARGS)
{
	int pid = segid_tag_status(segid_tag_argument(fcinfo)).blocking_pid;

	if (pid == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT32(pid);
}

Datum
segid_fence_is_intact(PG_FUNCTION_ARGS)
{
	SegidMark mark;

	PG_RETURN_BOOL(segid_mark_read(segid_tag_argument(fcinfo), &mark) && segid_fence_covers(&mark));
}

Datum
segid_fence_is_misplaced(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(segid_fence_is_in_data_directory());
}

Datum
segid_fence_is_lost(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidMark mark;

	PG_RETURN_BOOL(segid_mark_read(tag, &mark) && segid_fence_was_lost(&mark));
}

/* Only version 1.0 of the SQL calls it. */
Datum
segid_shape_conflicts(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;
	SegidMark mark;

	PG_RETURN_BOOL(segid_definition_read(tag, &definition) && segid_mark_read(tag, &mark) &&
				   !segid_shape_may_follow(mark.shape, mark.max_id, &definition.shape));
}

Datum
segid_node_rival(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;
	char *rival = segid_definition_read(tag, &definition)
					  ? segid_nodes_rival(tag, &definition.shape, definition.node)
					  : NULL;

	if (rival == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(rival));
}

Datum
segid_has_private_ids(PG_FUNCTION_ARGS)
{
	SegidEntryView view;

	PG_RETURN_BOOL(
		segid_activity_entry(segid_private_entry(segid_tag_argument(fcinfo)), NULL, &view) &&
		view.primed);
}
