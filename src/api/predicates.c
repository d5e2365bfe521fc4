/*
 * predicates.c
 *		Small functions through which segid's SQL asks the C code about a tag.
 *
 * The views and the PL/pgSQL functions call these, so that each rule is written only once. An
 * "obstacle" is a reason why a tag cannot issue IDs. A tag's "mark" is the highest ID claimed so
 * far, and its "fence" is a copy of the mark in a file, which a restore of the database does not
 * take back.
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

/* Returns true if the caller may administer the tag, counter or prefix of that name. */
Datum
segid_administers(PG_FUNCTION_ARGS)
{
	SegidObject object;

	PG_RETURN_BOOL(segid_object_find(segid_tag_argument(fcinfo), &object) &&
				   segid_has_owner_rights(&object.owner, GetUserId()));
}

/* Returns true if the role in the second argument may use the tag, counter or prefix. */
Datum
segid_may_draw(PG_FUNCTION_ARGS)
{
	char *name = segid_tag_argument(fcinfo);
	SegidObject object;

	PG_RETURN_BOOL(segid_object_find(name, &object) &&
				   segid_object_usable_by(name, &object.owner, PG_GETARG_OID(1)));
}

/* Raises the usual error if there is no such tag. */
Datum
segid_require_tag(PG_FUNCTION_ARGS)
{
	SegidDefinition definition;

	segid_definition_require(segid_tag_argument(fcinfo), &definition);
	PG_RETURN_VOID();
}

/* Returns true if the caller may SET ROLE to that role. */
Datum
segid_may_become(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(member_can_set_role(GetUserId(), PG_GETARG_OID(0)));
}

/* Returns the word that sums up a tag's state in the views. */
Datum
segid_state(PG_FUNCTION_ARGS)
{
	SegidTagStatus status = segid_tag_status(segid_tag_argument(fcinfo));

	PG_RETURN_TEXT_P(cstring_to_text(segid_state_of(&status)));
}

/*
 * segid.obstacles: the codes of all a tag's obstacles, in the order in which a draw reports them.
 */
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

/* If the tag's claims are failing on a lock, returns the process that has it. Otherwise null. */
Datum
segid_blocking_pid(PG_FUNCTION_ARGS)
{
	int pid = segid_tag_status(segid_tag_argument(fcinfo)).blocking_pid;

	if (pid == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT32(pid);
}

/* Returns true if the fence has recorded every claim of the tag. */
Datum
segid_fence_is_intact(PG_FUNCTION_ARGS)
{
	SegidMark mark;

	PG_RETURN_BOOL(segid_mark_read(segid_tag_argument(fcinfo), &mark) && segid_fence_covers(&mark));
}

/* Returns true if the fence is inside the data directory, where a restore would take it back. */
Datum
segid_fence_is_misplaced(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(segid_fence_is_in_data_directory());
}

/* Returns true if the tag was last claimed with a fence, and its file cannot be read now. */
Datum
segid_fence_is_lost(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidMark mark;

	PG_RETURN_BOOL(segid_mark_read(tag, &mark) && segid_fence_was_lost(&mark));
}

/*
 * Returns true if the tag's mark was claimed in a mode or layout that its definition cannot safely
 * follow. Only databases that are still at version 1.0 of the extension call this.
 */
Datum
segid_shape_conflicts(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;
	SegidMark mark;

	PG_RETURN_BOOL(segid_definition_read(tag, &definition) && segid_mark_read(tag, &mark) &&
				   !segid_shape_may_follow(mark.shape, mark.max_id, &definition.shape));
}

/*
 * Returns the name of a server that got its node number for this snowflake tag from this database,
 * and could now repeat this database's IDs. Returns null if there is none.
 */
Datum
segid_node_rival(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;
	char *rival = segid_definition_read(tag, &definition)
					  ? segid_nodes_find_conflict(tag, &definition.shape, definition.node)
					  : NULL;

	if (rival == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(rival));
}

/*
 * Returns true if the open transaction has both inserted the tag's mark and claimed IDs from it.
 * The backend keeps such claims in its own memory, and writes them to the mark only at the commit.
 */
Datum
segid_has_private_ids(PG_FUNCTION_ARGS)
{
	SegidEntry *entry = segid_private_entry(segid_tag_argument(fcinfo));
	SegidEntryView view;

	PG_RETURN_BOOL(segid_activity_entry(entry, NULL, &view) && view.primed);
}
