/*
 * monitor.c
 *		The functions behind the monitoring views.
 *
 * Most of them report on entries. An entry is the state in shared memory of one tag or sequence.
 * Its buffer has up to two segments, which are ranges of IDs that were claimed in advance: the
 * current one and the next. A slice is the part of a segment that one backend has taken for itself.
 *
 * None of these functions waits for the background worker, so the views work while it is stuck.
 * They leave out what tells exactly how far a tag has got, if row security hides that.
 * Each adds its columns in the order in which the SQL function declares them.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"

#include "api/arguments.h"
#include "api/row.h"
#include "backend/horizon_rights.h"
#include "shmem/activity.h"
#include "shmem/area.h"
#include "shmem/launcher.h"
#include "store/leap.h"
#include "store/replication.h"

PG_FUNCTION_INFO_V1(segid_buffers);
PG_FUNCTION_INFO_V1(segid_buffer_of);
PG_FUNCTION_INFO_V1(segid_slices);
PG_FUNCTION_INFO_V1(segid_slices_of);
PG_FUNCTION_INFO_V1(segid_recent_claims);
PG_FUNCTION_INFO_V1(segid_memory);
PG_FUNCTION_INFO_V1(segid_shortages);
PG_FUNCTION_INFO_V1(segid_mark_lineage);
PG_FUNCTION_INFO_V1(segid_subscribed);
PG_FUNCTION_INFO_V1(segid_node_number);
PG_FUNCTION_INFO_V1(segid_check_library);

/* Adds the rows for one entry to a set-returning function's result. */
typedef void (*Emitter)(FunctionCallInfo fcinfo, SegidEntry *entry, const SegidName *name);

/*
 * Returns true if an entry's name is that of a tag in this database. Shared memory also has entries
 * for sequences and other databases, and may have some from a dropped extension. "marks" is the OID
 * of segid.marks, which tells them apart.
 */
static bool
is_tag_of_this_database(const SegidName *name, Oid marks)
{
	return name->database == MyDatabaseId && name->relation == marks;
}

static Datum
emit_for_all_tags(FunctionCallInfo fcinfo, Emitter emit)
{
	Oid marks = segid_table_oid(SEGID_MARKS);
	SegidName name;

	InitMaterializedSRF(fcinfo, 0);
	for (SegidEntry *entry = NULL; (entry = segid_entry_after(entry, &name)) != NULL;)
		if (is_tag_of_this_database(&name, marks))
			emit(fcinfo, entry, &name);
	PG_RETURN_VOID();
}

/*
 * Adds three columns: a segment's first ID, its last, and how many are left. The third is null for
 * a snowflake tag, whose IDs follow the clock and are not counted off.
 */
static void
add_segment(SegidRow *row, const SegidEntryView *view, const SegidSegmentView *segment, bool shown)
{
	bool present = segment->range.last > segment->range.after;

	segid_row_add_if(row, present, Int64GetDatum(present ? segment->range.after + 1 : 0));
	segid_row_add_if(row, present, Int64GetDatum(segment->range.last));
	segid_row_add_if(row, shown && !segid_kind_of(&view->shape)->uses_clock,
					 Int64GetDatum(segment->remaining));
}

/* Builds one tag's row: first the state of its buffer, and then its statistics. */
static SegidRow
buffer_row(const SegidEntryView *view)
{
	const SegidClaimCounts *counts = &view->counts;
	bool shown = !segid_tag_is_hidden(view->name.key);
	SegidRow row = {0};

	segid_row_add_text(&row, view->name.key);
	add_segment(&row, view, &view->current, shown);
	add_segment(&row, view, &view->next, shown);
	segid_row_add_if(&row, shown && view->primed, Int64GetDatum(view->cursor));
	segid_row_add_if(&row, view->step > 0, Int64GetDatum(view->step));
	segid_row_add(&row, Float8GetDatum(view->rate));
	segid_row_add(&row, BoolGetDatum(view->failing));
	segid_row_add(&row, BoolGetDatum(view->claiming && !view->primed));

	segid_row_add_if(&row, shown, Int64GetDatum(view->issued));
	segid_row_add(&row, Int64GetDatum(view->wasted));
	segid_row_add(&row, Int64GetDatum(counts->claims));
	segid_row_add(&row, Int64GetDatum(counts->claim_failures));
	segid_row_add(&row, Int64GetDatum(counts->waits));
	segid_row_add(&row, Float8GetDatum(counts->wait_seconds * 1000));
	segid_row_add(&row, Int64GetDatum(counts->timeouts));
	segid_row_add_if(&row, counts->claims > 0, Float8GetDatum(view->median_claim_seconds * 1000));
	segid_row_add_if(&row, counts->claims > 0, Float8GetDatum(view->slowest_claim_seconds * 1000));
	segid_row_add_text(&row, view->has_failure ? view->failure.message : NULL);
	segid_row_add_if(&row, view->has_failure,
					 TimestampTzGetDatum(view->has_failure ? view->failure.at : 0));
	return row;
}

static void
emit_buffer(FunctionCallInfo fcinfo, SegidEntry *entry, const SegidName *name)
{
	SegidEntryView view;
	SegidRow row;

	if (!segid_activity_entry(entry, name, &view))
		return;
	row = buffer_row(&view);
	segid_row_emit(fcinfo, &row);
}

Datum
segid_buffers(PG_FUNCTION_ARGS)
{
	return emit_for_all_tags(fcinfo, emit_buffer);
}

/* Returns one tag's row of segid.buffers, or null if the tag has no entry. */
Datum
segid_buffer_of(PG_FUNCTION_ARGS)
{
	SegidName name = segid_tag_name(segid_tag_argument(fcinfo));
	SegidEntryView view;
	SegidRow row;

	if (!segid_activity_entry(segid_entry_find(&name), &name, &view))
		PG_RETURN_NULL();
	row = buffer_row(&view);
	return segid_row_result(fcinfo, &row);
}

static void
emit_slices(FunctionCallInfo fcinfo, SegidEntry *entry, const SegidName *name)
{
	List *slices = entry != NULL ? segid_activity_slices(entry, name) : NIL;
	ListCell *cell;

	if (slices == NIL || segid_tag_is_hidden(name->key))
		return;
	foreach (cell, slices)
	{
		const SegidSliceView *slice = lfirst(cell);
		SegidRow row = {0};

		segid_row_add_text(&row, name->key);
		segid_row_add(&row, Int32GetDatum(slice->pid));
		segid_row_add(&row, Int64GetDatum(slice->first));
		segid_row_add(&row, Int64GetDatum(slice->last));
		segid_row_add(&row, Int64GetDatum(slice->remaining));
		segid_row_emit(fcinfo, &row);
	}
}

Datum
segid_slices(PG_FUNCTION_ARGS)
{
	return emit_for_all_tags(fcinfo, emit_slices);
}

Datum
segid_slices_of(PG_FUNCTION_ARGS)
{
	SegidName name = segid_tag_name(segid_tag_argument(fcinfo));

	InitMaterializedSRF(fcinfo, 0);
	emit_slices(fcinfo, segid_entry_find(&name), &name);
	PG_RETURN_VOID();
}

Datum
segid_recent_claims(PG_FUNCTION_ARGS)
{
	Oid marks = segid_table_oid(SEGID_MARKS);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, segid_activity_claims())
	{
		const SegidClaimView *claim = lfirst(cell);
		SegidRow row = {0};

		if (!is_tag_of_this_database(&claim->name, marks))
			continue;
		segid_row_add_text(&row, claim->name.key);
		segid_row_add(&row, TimestampTzGetDatum(claim->at));
		segid_row_add(&row, Int64GetDatum(claim->range.after + 1));
		segid_row_add(&row, Int64GetDatum(claim->range.last));
		segid_row_add(&row, Float8GetDatum(claim->seconds * 1000));
		segid_row_emit(fcinfo, &row);
	}
	PG_RETURN_VOID();
}

Datum
segid_memory(PG_FUNCTION_ARGS)
{
	SegidMemoryView memory = segid_activity_memory();
	SegidRow row = {0};

	segid_row_add(&row, Int64GetDatum(memory.entries));
	segid_row_add(&row, Int64GetDatum(memory.free_entries));
	segid_row_add(&row, Int64GetDatum(memory.entry_bytes));
	return segid_row_result(fcinfo, &row);
}

/* Reports how short the whole server has been of shared memory and of background worker slots. */
Datum
segid_shortages(PG_FUNCTION_ARGS)
{
	SegidMemoryView memory = segid_activity_memory();
	SegidSlotsView slots = segid_launcher_slots();
	SegidRow row = {0};

	segid_row_add(&row, Int64GetDatum(memory.used_bytes));
	segid_row_add(&row, Int64GetDatum(memory.evicted_in_use));
	segid_row_add_if(&row, memory.evicted_in_use > 0,
					 TimestampTzGetDatum(memory.evicted_in_use_at));
	segid_row_add(&row, Int32GetDatum(slots.held));
	segid_row_add(&row, BoolGetDatum(slots.reserved));
	segid_row_add_if(&row, slots.awaited_at != 0, TimestampTzGetDatum(slots.awaited_at));
	return segid_row_result(fcinfo, &row);
}

static bool
is_held(const SegidMark *mark)
{
	SegidDefinition definition;

	if (segid_mark_hold_reasons(mark) != 0)
		return true;
	return mark->tag[0] != '\0' && segid_mark_event(mark) != SEGID_LINEAGE_SAME &&
		   segid_definition_read(mark->tag, &definition) &&
		   segid_leap_is_due(mark, &definition.shape) &&
		   segid_leap_obstacle(mark, &definition.shape, definition.max_value) != SEGID_NO_OBSTACLE;
}

/*
 * Takes a row of segid.marks, which records where the mark was last raised. Returns whether it has
 * since been through a restore or a recovery, either of which may have lost claims, and whether the
 * tag is held (stopped) for that reason.
 */
Datum
segid_mark_lineage(PG_FUNCTION_ARGS)
{
	SegidMark mark;
	SegidRow row = {0};

	segid_mark_parse_value(PG_GETARG_DATUM(0), &mark);
	segid_row_add_text(&row, segid_lineage_change_name(segid_mark_lineage_change(&mark)));
	segid_row_add(&row, BoolGetDatum(is_held(&mark)));
	return segid_row_result(fcinfo, &row);
}

/* Returns true if segid.marks receives rows from a logical replication subscription. */
Datum
segid_subscribed(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(segid_table_subscribed(SEGID_MARKS));
}

/* Returns the number that the setting segid.node gives this server, or null. */
Datum
segid_node_number(PG_FUNCTION_ARGS)
{
	if (segid_node == SEGID_NO_NODE)
		PG_RETURN_NULL();
	PG_RETURN_INT32(segid_node);
}

/*
 * The install and update scripts call this first. It fails if another release's library has set up
 * the shared memory, which takes a restart to mend. During an update it also makes every connection
 * read the definitions again after the commit.
 */
Datum
segid_check_library(PG_FUNCTION_ARGS)
{
	segid_area_check();
	if (segid_tables_exist())
		segid_tables_announce_change();
	PG_RETURN_VOID();
}
