/*
 * mark_lock.c
 *		The lock on a mark that segid_release holds while it replaces the tag with a sequence.
 */
#include "postgres.h"

#include "api/admin.h"
#include "api/arguments.h"
#include "backend/changes.h"
#include "backend/errors.h"
#include "backend/private_tag.h"
#include "shmem/activity.h"
#include "store/fence.h"
#include "store/mark.h"

PG_FUNCTION_INFO_V1(segid_pin_mark);
PG_FUNCTION_INFO_V1(segid_raise_pinned_mark);

/*
 * Returns an ID that the tag will not pass before this transaction ends, or null if it has no mark.
 * The row lock holds off the worker and, unlike a freeze, goes away with a rollback.
 */
Datum
segid_pin_mark(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;
	SegidMark mark;
	SegidFence fence;
	SegidEntryView view;

	segid_check_writable("segid_release()");
	segid_admin_lock(tag, &definition);
	if (!segid_mark_lock(tag, true, &mark))
		PG_RETURN_NULL();

	/* After a restore, the fence is above the mark until the next claim. */
	segid_fence_lock(&fence, tag, mark.fenced);
	mark.max_id = Max(mark.max_id, fence.max_id);
	segid_fence_unlock(&fence);

	/* A private tag's count reaches its mark only at the commit. */
	if (segid_activity_entry(segid_private_entry(tag), NULL, &view))
		mark.max_id = Max(mark.max_id, view.highest);
	PG_RETURN_INT64(mark.max_id);
}

/*
 * The worker cannot advance a mark that this transaction has locked, as when a column is released and
 * adopted again in one migration. So it is raised here. Returns false for any other mark.
 */
Datum
segid_raise_pinned_mark(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;
	SegidMark mark;

	if (segid_private_entry(tag) != NULL || !segid_mark_locked_by_me(tag))
		PG_RETURN_BOOL(false);
	segid_admin_lock(tag, &definition);
	segid_check_range("past", PG_GETARG_INT64(1), 0, definition.max_value);
	if (!segid_mark_lock(tag, true, &mark))
		PG_RETURN_BOOL(false);
	mark.max_id = Max(mark.max_id, PG_GETARG_INT64(1));
	segid_mark_write(&mark);
	segid_mark_changed(tag);
	PG_RETURN_BOOL(true);
}
