/*
 * monitor.c
 *		The functions behind the views. None of them waits for the worker.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/typcache.h"

#include "shmem/buffer.h"
#include "shmem/activity.h"
#include "store/statement.h"
#include "store/tables.h"

#define MAX_COLUMNS 32

PG_FUNCTION_INFO_V1(segid_buffers);
PG_FUNCTION_INFO_V1(segid_slices);
PG_FUNCTION_INFO_V1(segid_recent_claims);
PG_FUNCTION_INFO_V1(segid_memory);
PG_FUNCTION_INFO_V1(segid_mark_lineage);
PG_FUNCTION_INFO_V1(segid_subscribed);
PG_FUNCTION_INFO_V1(segid_node_number);

typedef struct Row
{
	int count;
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];
} Row;

static void
add_if(Row *row, bool present, Datum value)
{
	row->values[row->count] = value;
	row->nulls[row->count++] = !present;
}

static void
add(Row *row, Datum value)
{
	add_if(row, true, value);
}

static void
check_width(const Row *row, TupleDesc description)
{
	if (row->count != description->natts)
		elog(ERROR, "the segid library returns %d columns where the extension declares %d", row->count, description->natts);
}

static void
emit(FunctionCallInfo fcinfo, Row *row)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	check_width(row, result->setDesc);
	tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
}

static Datum
single_row(FunctionCallInfo fcinfo, Row *row)
{
	TupleDesc description = fcinfo->flinfo->fn_extra;

	if (description == NULL)
	{
		MemoryContext old_context = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		(void) get_call_result_type(fcinfo, NULL, &description);
		fcinfo->flinfo->fn_extra = BlessTupleDesc(description);
		MemoryContextSwitchTo(old_context);
	}
	check_width(row, description);
	return HeapTupleGetDatum(heap_form_tuple(description, row->values, row->nulls));
}

static bool
is_here(const SegidName *name, Oid marks)
{
	return name->database == MyDatabaseId && name->marks == marks;
}

static void
add_range(Row *row, const SegidEntry *entry, SegidRange range, int64 cursor)
{
	const SegidShape *shape = &entry->shape;
	bool present = range.last > range.after;

	add_if(row, present, Int64GetDatum(present ? range.after + 1 : 0));
	add_if(row, present, Int64GetDatum(range.last));
	add_if(row, !segid_kind_of(shape)->uses_clock,
		   Int64GetDatum(segid_stripe_count((SegidRange){cursor, range.last}, shape->nodes, Max(segid_node, 0) % shape->nodes)));
}

static int
compare_seconds(const void *a, const void *b)
{
	return (*(const float4 *) a > *(const float4 *) b) - (*(const float4 *) a < *(const float4 *) b);
}

static void
add_statistics(Row *row, SegidStats *stats)
{
	int timed = (int) Min(stats->claims, SEGID_TIMED_CLAIMS);

	qsort(stats->claim_seconds, timed, sizeof(float4), compare_seconds);
	add(row, Int64GetDatum(stats->issued));
	add(row, Int64GetDatum(stats->wasted));
	add(row, Int64GetDatum(stats->claims));
	add(row, Int64GetDatum(stats->claim_failures));
	add(row, Int64GetDatum(stats->waits));
	add(row, Float8GetDatum(stats->wait_seconds * 1000));
	add(row, Int64GetDatum(stats->timeouts));
	add_if(row, timed > 0, Float8GetDatum(stats->claim_seconds[Max(timed - 1, 0) / 2] * 1000.0));
	add_if(row, timed > 0, Float8GetDatum(stats->slowest_claim * 1000.0));
}

static void
emit_buffer(FunctionCallInfo fcinfo, SegidEntry *copy, const SegidFailure *failure, double now)
{
	const SegidBuffer *buffer = &copy->buffer;
	const SegidMailbox *claim = &copy->mailboxes[SEGID_CLAIM_MAILBOX];
	bool stuck = claim->pending && (now - claim->posted_at) * 1000 > segid_claim_timeout_ms;
	Row row = {0};

	add(&row, CStringGetTextDatum(copy->name.tag));
	add_range(&row, copy, buffer->current, buffer->cursor);
	add_range(&row, copy, buffer->next, buffer->next.after);
	add_if(&row, segid_buffer_is_primed(copy), Int64GetDatum(buffer->cursor));
	add_if(&row, copy->step.step > 0, Int64GetDatum(copy->step.step));
	add(&row, Float8GetDatum(segid_step_rate(&copy->step, now, copy->stats.consumed)));
	add(&row, BoolGetDatum(claim->failures > 0 || stuck));
	add(&row, BoolGetDatum(claim->pending && !segid_buffer_is_primed(copy)));
	add_statistics(&row, &copy->stats);
	add_if(&row, failure != NULL, failure != NULL ? CStringGetTextDatum(failure->message) : (Datum) 0);
	add_if(&row, failure != NULL, TimestampTzGetDatum(failure != NULL ? failure->at : 0));
	emit(fcinfo, &row);
}

Datum
segid_buffers(PG_FUNCTION_ARGS)
{
	Oid marks = segid_table_oid(SEGID_MARKS);
	double now = segid_seconds();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, segid_entry_list())
	{
		SegidEntry *entry = lfirst(cell);
		SegidEntry copy;
		SegidFailure failure;

		LWLockAcquire(&entry->lock, LW_SHARED);
		memcpy(&copy, entry, offsetof(SegidEntry, next_free));
		if (copy.stats.has_failure)
			failure = *(SegidFailure *) dsa_get_address(segid_area(), entry->failure);
		LWLockRelease(&entry->lock);

		/* An entry has no shape until its first user has opened it. */
		if (is_here(&copy.name, marks) && copy.shape.nodes > 0)
			emit_buffer(fcinfo, &copy, copy.stats.has_failure ? &failure : NULL, now);
	}
	PG_RETURN_VOID();
}

Datum
segid_slices(PG_FUNCTION_ARGS)
{
	Oid marks = segid_table_oid(SEGID_MARKS);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, segid_activity_slices())
	{
		const SegidSliceNote *note = lfirst(cell);
		SegidEntry *entry = segid_entry_at(note->entry);
		SegidName name;
		bool live;
		Row row = {0};

		LWLockAcquire(&entry->lock, LW_SHARED);
		name = entry->name;
		live = pg_atomic_read_u64(&entry->generation) == note->generation;
		LWLockRelease(&entry->lock);
		if (!live || note->remaining == 0 || !is_here(&name, marks))
			continue;

		add(&row, CStringGetTextDatum(name.tag));
		add(&row, Int32GetDatum((int32) note->pid));
		add(&row, Int64GetDatum(note->first));
		add(&row, Int64GetDatum(note->last));
		add(&row, Int64GetDatum(note->remaining));
		emit(fcinfo, &row);
	}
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
		const SegidClaimNote *note = lfirst(cell);
		Row row = {0};

		if (!is_here(&note->name, marks))
			continue;
		add(&row, CStringGetTextDatum(note->name.tag));
		add(&row, TimestampTzGetDatum(note->at));
		add(&row, Int64GetDatum(note->range.after + 1));
		add(&row, Int64GetDatum(note->range.last));
		add(&row, Float8GetDatum(note->seconds * 1000));
		emit(fcinfo, &row);
	}
	PG_RETURN_VOID();
}

Datum
segid_memory(PG_FUNCTION_ARGS)
{
	SegidRoot *root = segid_root();
	Row row = {0};

	LWLockAcquire(&root->lock, LW_SHARED);
	add(&row, Int64GetDatum(root->entry_count));
	add(&row, Int64GetDatum(root->free_count));
	LWLockRelease(&root->lock);
	add(&row, Int64GetDatum(sizeof(SegidEntry)));
	return single_row(fcinfo, &row);
}

Datum
segid_mark_lineage(PG_FUNCTION_ARGS)
{
	HeapTupleHeader header = PG_GETARG_HEAPTUPLEHEADER(0);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc description = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	SegidMark mark;
	SegidLineageChange move;
	NullableDatum change;
	Row row = {0};

	segid_mark_parse(&tuple, description, &mark);
	ReleaseTupleDesc(description);
	move = segid_lineage_change(&mark.lineage);
	change = segid_text(segid_lineage_change_name(move));
	add_if(&row, !change.isnull, change.value);
	add(&row, BoolGetDatum(segid_mark_hold(&mark) != SEGID_NO_OBSTACLE));
	return single_row(fcinfo, &row);
}

Datum
segid_subscribed(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(segid_table_subscribed(SEGID_MARKS));
}

Datum
segid_node_number(PG_FUNCTION_ARGS)
{
	if (segid_node == SEGID_NO_NODE)
		PG_RETURN_NULL();
	PG_RETURN_INT32(segid_node);
}
