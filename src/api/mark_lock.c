/*
 * mark_lock.c
 *		Keeping a tag's mark from rising while segid_release replaces the tag with a sequence.
 *
 * The first distribution of a tag in a Citus cluster uses the same lock.
 */
#include "postgres.h"

#include "api/admin.h"
#include "api/arguments.h"
#include "backend/changes.h"
#include "backend/errors.h"
#include "backend/private_tag.h"
#include "shmem/activity.h"
#include "store/fence.h"
#include "store/leap.h"

PG_FUNCTION_INFO_V1(segid_pin_mark);
PG_FUNCTION_INFO_V1(segid_raise_pinned_mark);

/*
 * segid.lock_mark: returns an ID that the tag will not pass before this transaction ends, or null
 * if it has no mark. The lock on the mark's row keeps the worker from claiming more IDs. Freezing
 * the tag would do that too, but a rollback would not undo it.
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
	segid_admin_lock_tag(tag, &definition);
	if (!segid_mark_lock(tag, true, &mark))
		PG_RETURN_NULL();

	/* A restored tag that has not claimed yet may have issued any ID up to its line. */
	(void) segid_leap_or_stop(&mark, &definition.shape, definition.max_value);

	/* After a restore, the fence file is ahead of the mark until the next claim. */
	segid_fence_lock(&fence, tag, mark.fenced);
	mark.max_id = Max(mark.max_id, fence.max_id);
	segid_fence_unlock(&fence);

	/* A tag that this transaction created counts in memory, and writes its mark at commit. */
	if (segid_activity_entry(segid_private_entry(tag), NULL, &view))
		mark.max_id = Max(mark.max_id, view.highest);
	PG_RETURN_INT64(mark.max_id);
}

/*
 * segid.raise_locked_mark: raises a mark that this transaction has locked, as when one migration
 * releases a column and adopts it again. segid_advance cannot do that, since the worker would wait
 * for the lock. Returns false, and does nothing, for any other mark.
 */
Datum
segid_raise_pinned_mark(PG_FUNCTION_ARGS)
{
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;
	SegidMark mark;

	if (segid_private_entry(tag) != NULL || !segid_mark_locked_by_me(tag))
		PG_RETURN_BOOL(false);
	segid_admin_lock_tag(tag, &definition);
	segid_check_range("past", PG_GETARG_INT64(1), 0, definition.max_value);
	if (!segid_mark_lock(tag, true, &mark))
		PG_RETURN_BOOL(false);
	mark.max_id = Max(mark.max_id, PG_GETARG_INT64(1));
	segid_mark_write(&mark);
	segid_mark_changed(tag);
	PG_RETURN_BOOL(true);
}
