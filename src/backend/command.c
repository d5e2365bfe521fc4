/*
 * command.c
 *		Having the worker advance, resume, leap, freeze or thaw a tag.
 *
 * These commands change the tag's mark, and the buffer in shared memory must follow. A rollback
 * could not undo the second part, so like a claim they run in the worker's transaction and not in
 * the caller's.
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "backend/command.h"
#include "backend/errors.h"
#include "backend/tag_draw.h"

/* Cancels the command if the caller fails or exits while it waits. */
static void
withdraw_command(int code, Datum wait)
{
	segid_request_withdraw(&((SegidWait *) DatumGetPointer(wait))->waiter);
}

/* Posts the command and waits until it has been answered. */
static void
run_command(SegidTag *tag, SegidAction action, int64 past, SegidWait *wait)
{
	for (;;)
	{
		SegidOperation operation = {.action = action, .amount = past};

		CHECK_FOR_INTERRUPTS();
		segid_tag_refresh(tag);
		operation.floor = tag->terms.operation.floor;
		operation.max_value = tag->terms.operation.max_value;
		if (segid_request_command(&tag->handle, &operation, &wait->waiter))
			return;
		segid_wait_for_answer(tag, wait);
	}
}

/*
 * Runs a command, and returns the tag's mark after it. "past" is the ID to advance or resume past.
 */
int64
segid_command(SegidTag *tag, SegidAction action, int64 past)
{
	SegidWait wait = {0};

	PG_ENSURE_ERROR_CLEANUP(withdraw_command, PointerGetDatum(&wait));
	{
		run_command(tag, action, past, &wait);
	}
	PG_END_ENSURE_ERROR_CLEANUP(withdraw_command, PointerGetDatum(&wait));
	segid_wait_end(&wait);

	if (wait.waiter.obstacle != SEGID_NO_OBSTACLE)
		segid_report_obstacle(tag->name, &tag->definition, wait.waiter.obstacle);
	return wait.waiter.mark;
}

/* Records in the mark that clients may hold blocks. They outlast a restart, and so must this. */
void
segid_command_note_reserve(SegidTag *tag)
{
	uint64 count = segid_invalidation_count;
	SegidMark mark;

	if (tag->reserve_noted_at != count && segid_marks_have_lines() &&
		segid_mark_read(tag->name, &mark) && !mark.reserved)
		(void) segid_command(tag, SEGID_NOTE_RESERVE, 0);
	tag->reserve_noted_at = count;
}
