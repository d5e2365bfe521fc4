/*
 * predicates.c
 *		The engine's answers to what the SQL script asks about a tag, so that each rule is written once.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/arguments.h"
#include "backend/private_tag.h"
#include "shmem/buffer.h"
#include "store/definition.h"
#include "store/fence.h"
#include "store/mark.h"
#include "store/nodes.h"

PG_FUNCTION_INFO_V1(segid_administers);
PG_FUNCTION_INFO_V1(segid_may_draw);
PG_FUNCTION_INFO_V1(segid_fence_is_lost);
PG_FUNCTION_INFO_V1(segid_shape_conflicts);
PG_FUNCTION_INFO_V1(segid_node_rival);
PG_FUNCTION_INFO_V1(segid_has_private_ids);

Datum
segid_administers(PG_FUNCTION_ARGS)
{
	SegidDefinition definition;

	PG_RETURN_BOOL(segid_definition_read(segid_tag_argument(fcinfo), &definition) && segid_definition_owned_by(&definition, GetUserId()));
}

Datum
segid_may_draw(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;

	PG_RETURN_BOOL(segid_definition_read(tag, &definition) && segid_definition_usable_by(tag, &definition, PG_GETARG_OID(1)));
}

Datum
segid_fence_is_lost(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidMark mark;

	PG_RETURN_BOOL(segid_mark_read(tag, &mark) && mark.fenced && !segid_fence_exists(tag));
}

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
	char *rival = segid_definition_read(tag, &definition) ? segid_nodes_rival(tag, &definition.shape, segid_node) : NULL;

	if (rival == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(rival));
}

Datum
segid_has_private_ids(PG_FUNCTION_ARGS)
{
	const SegidEntry *entry = segid_private_entry(segid_tag_argument(fcinfo));

	PG_RETURN_BOOL(entry != NULL && segid_buffer_is_primed(entry));
}
