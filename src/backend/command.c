/*
 * command.c
 *		Having the worker advance, resume, freeze or thaw a tag.
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "backend/command.h"
#include "backend/errors.h"
#include "backend/tag_draw.h"

static void
withdraw_command(int code, Datum wait)
{
	segid_request_withdraw(&((SegidWait *) DatumGetPointer(wait))->waiter);
}

static void
run_command(SegidTag *tag, SegidAction action, int64 past, SegidWait *wait)
{
	for (;;)
	{
		SegidOperation operation = {.action = action, .amount = past};

		CHECK_FOR_INTERRUPTS();
		segid_tag_refresh(tag);
		operation.floor = tag->terms.operation.floor;
		if (segid_request_command(&tag->handle, &operation, &wait->waiter))
			return;
		segid_wait_for_answer(tag, wait);
	}
}

/* Acts on a tag's mark, outside the caller's transaction. Returns the mark. */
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
