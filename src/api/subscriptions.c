/*
 * subscriptions.c
 *		Making a tag leap when it takes over from a publisher whose mark it never got.
 *
 * A tag refuses to draw while a table that it fills is subscribed. Afterwards it must go on above
 * the publisher's IDs. A mark that came from the publisher has another lineage, and so leaps. But a
 * tag that was created here has a mark of its own, and a dropped subscription leaves no trace. So
 * event triggers erase such a mark's lineage while the subscription can still be seen.
 */
#include "postgres.h"

#include "commands/event_trigger.h"
#include "utils/builtins.h"

#include "backend/changes.h"
#include "store/replication.h"

PG_FUNCTION_INFO_V1(segid_subscription_changes);

static List *
tags_of_subscribed_rows(void)
{
	Relation rel = segid_table_open(SEGID_TAGS);
	List *tags = NIL;
	ListCell *cell;

	foreach (cell, segid_table_rows(rel, NULL))
		tags = lappend(tags, TextDatumGetCString(segid_table_column(rel, lfirst(cell), 1)));
	segid_table_close(rel);

	foreach (cell, tags)
	{
		SegidDefinition definition;

		if (!segid_definition_read(lfirst(cell), &definition) ||
			!segid_fills_subscribed_rows(lfirst(cell), &definition))
			tags = foreach_delete_current(tags, cell);
	}
	return tags;
}

/*
 * Makes a mark look restored. This server's fence has seen none of the publisher's claims, so it no
 * longer counts. A frozen mark must go on showing that it was frozen here.
 */
static void
put_in_doubt(const char *tag)
{
	SegidMark mark;

	if (!segid_mark_lock(tag, true, &mark) || mark.frozen ||
		segid_lineage_change(&mark.lineage) == SEGID_LINEAGE_RESTORE)
		return;
	mark.lineage = (SegidLineage){0};
	mark.fenced = mark.awaits_fence = false;
	segid_mark_write(&mark);
	segid_mark_changed(tag);
}

/*
 * The event triggers' function. It runs after CREATE SUBSCRIPTION, since a publication may carry
 * segid.marks and yet never send this tag's. It also runs before any command that could end a
 * subscription. If that one brings the marks, they are left alone: a cutover has just resumed them.
 */
Datum
segid_subscription_changes(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function is only for segid's event trigger"));
	if (((EventTriggerData *) fcinfo->context)->tag != CMDTAG_CREATE_SUBSCRIPTION &&
		segid_table_subscribed(SEGID_MARKS))
		PG_RETURN_VOID();
	foreach (cell, tags_of_subscribed_rows())
		put_in_doubt(lfirst(cell));
	PG_RETURN_VOID();
}
