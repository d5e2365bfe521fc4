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

#include "commands/defrem.h"
#include "utils/builtins.h"

#include "api/arguments.h"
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
put_in_doubt(const char *tag, bool only_if_unwritten)
{
	SegidMark mark;

	if (!segid_mark_lock(tag, true, &mark) || mark.frozen ||
		(only_if_unwritten && mark.version > 0) ||
		segid_lineage_change(&mark.lineage) == SEGID_LINEAGE_RESTORE)
		return;
	mark.lineage = (SegidLineage){0};
	mark.fenced = mark.awaits_fence = false;
	segid_mark_write(&mark);
	segid_mark_changed(tag);
}

/* Whether a command can make the rows of a table start to arrive. */
static bool
starts_rows(const Node *command)
{
	const AlterSubscriptionStmt *alter = (const AlterSubscriptionStmt *) command;

	if (!IsA(command, AlterSubscriptionStmt))
		return IsA(command, CreateSubscriptionStmt);
	if (alter->kind == ALTER_SUBSCRIPTION_ENABLED)
		return defGetBoolean(linitial_node(DefElem, alter->options));
	return alter->kind == ALTER_SUBSCRIPTION_REFRESH || alter->publication != NIL;
}

/*
 * The event triggers' function. It runs after a subscription has started, since a publication may
 * carry segid.marks and yet never send this tag's. It also runs before any command that could end a
 * subscription. If that one brings the marks, a cutover may just have resumed them, so it touches
 * only those that nothing has written since their tags were created.
 */
Datum
segid_subscription_changes(PG_FUNCTION_ARGS)
{
	const EventTriggerData *trigger = segid_event_argument(fcinfo);
	bool before;
	ListCell *cell;

	before = strcmp(trigger->event, "ddl_command_start") == 0;
	foreach (cell, before || starts_rows(trigger->parsetree) ? tags_of_subscribed_rows() : NIL)
		put_in_doubt(lfirst(cell), before && segid_table_subscribed(SEGID_MARKS));
	PG_RETURN_VOID();
}
