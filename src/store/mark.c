/*
 * mark.c
 *		Rows of segid.marks.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "store/locks.h"
#include "store/mark.h"
#include "store/statement.h"
#include "store/tables.h"

enum MarksColumn
{
	MARKS_TAG,
	MARKS_MAX_ID,
	MARKS_VERSION,
	MARKS_SHAPE,
	MARKS_FROZEN,
	MARKS_UPSTREAM_BEHIND,
	MARKS_FENCED,
	MARKS_SYSTEM_ID,
	MARKS_TIMELINE,
	MARKS_DATABASE_OID,
	MARKS_TABLE_OID,
	MARKS_RESTORED,
	MARKS_NODE,
	MARKS_NODE_NAME,
	MARKS_AWAITS_FENCE,
	MARKS_COLUMNS
};

/* A later version may have appended columns. */
static void
check_columns(TupleDesc description)
{
	if (description->natts < MARKS_COLUMNS)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("segid.marks has %d columns, and the segid library expects %d",
					   description->natts, MARKS_COLUMNS),
				errhint("Do not alter segid's tables."));
}

static void
copy_text(Datum value, char *buffer, size_t size)
{
	if (value != (Datum) 0)
		text_to_cstring_buffer(DatumGetTextPP(value), buffer, size);
}

/* A 32-bit build passes a bigint by reference, so a null must not be followed. */
static int64
int64_or_zero(Datum value)
{
	return value != (Datum) 0 ? DatumGetInt64(value) : 0;
}

/* Also takes a row that has not passed the table's constraints yet. */
void
segid_mark_parse(HeapTuple row, TupleDesc description, SegidMark *mark)
{
	Datum values[MARKS_COLUMNS];
	bool nulls[MARKS_COLUMNS];
	char restored[NAMEDATALEN] = "";

	check_columns(description);
	for (int i = 0; i < MARKS_COLUMNS; i++)
	{
		Datum value = heap_getattr(row, i + 1, description, &nulls[i]);

		values[i] = nulls[i] ? (Datum) 0 : value;
	}

	memset(mark, 0, sizeof(*mark));
	copy_text(values[MARKS_TAG], mark->tag, sizeof(mark->tag));
	mark->max_id = int64_or_zero(values[MARKS_MAX_ID]);
	mark->version = int64_or_zero(values[MARKS_VERSION]);
	copy_text(values[MARKS_SHAPE], mark->shape, sizeof(mark->shape));
	mark->frozen = DatumGetBool(values[MARKS_FROZEN]);
	mark->upstream_behind = DatumGetBool(values[MARKS_UPSTREAM_BEHIND]);
	mark->fenced = DatumGetBool(values[MARKS_FENCED]);
	mark->lineage.system_id = int64_or_zero(values[MARKS_SYSTEM_ID]);
	mark->lineage.timeline = int64_or_zero(values[MARKS_TIMELINE]);
	mark->lineage.database = DatumGetObjectId(values[MARKS_DATABASE_OID]);
	mark->lineage.table = DatumGetObjectId(values[MARKS_TABLE_OID]);
	copy_text(values[MARKS_RESTORED], restored, sizeof(restored));
	if (restored[0] != '\0')
		mark->restored = strcmp(restored, segid_lineage_change_name(SEGID_LINEAGE_RECOVERY)) == 0
							 ? SEGID_LINEAGE_RECOVERY
							 : SEGID_LINEAGE_RESTORE;
	mark->node = nulls[MARKS_NODE] ? SEGID_NO_NODE : DatumGetInt32(values[MARKS_NODE]);
	copy_text(values[MARKS_NODE_NAME], mark->node_name, sizeof(mark->node_name));
	mark->awaits_fence = DatumGetBool(values[MARKS_AWAITS_FENCE]);
}

static void
to_columns(const SegidMark *mark, NullableDatum *columns)
{
	const SegidLineage *lineage = &mark->lineage;
	bool known = OidIsValid(lineage->table);

	columns[MARKS_TAG] = segid_text(mark->tag);
	columns[MARKS_MAX_ID] = segid_datum(Int64GetDatum(mark->max_id));
	columns[MARKS_VERSION] = segid_datum(Int64GetDatum(mark->version));
	columns[MARKS_SHAPE] = segid_text(mark->shape);
	columns[MARKS_FROZEN] = segid_datum(BoolGetDatum(mark->frozen));
	columns[MARKS_UPSTREAM_BEHIND] = segid_datum(BoolGetDatum(mark->upstream_behind));
	columns[MARKS_FENCED] = segid_datum(BoolGetDatum(mark->fenced));
	columns[MARKS_SYSTEM_ID] = segid_datum_if(known, Int64GetDatum(lineage->system_id));
	columns[MARKS_TIMELINE] = segid_datum_if(known, Int64GetDatum(lineage->timeline));
	columns[MARKS_DATABASE_OID] = segid_datum_if(known, ObjectIdGetDatum(lineage->database));
	columns[MARKS_TABLE_OID] = segid_datum_if(known, ObjectIdGetDatum(lineage->table));
	columns[MARKS_RESTORED] = segid_text(segid_lineage_change_name(mark->restored));
	columns[MARKS_NODE] = segid_datum_if(mark->node != SEGID_NO_NODE, Int32GetDatum(mark->node));
	columns[MARKS_NODE_NAME] = segid_text(mark->node_name);
	columns[MARKS_AWAITS_FENCE] = segid_datum(BoolGetDatum(mark->awaits_fence));
}

/* A copy of a row with a mark's values. Appended columns keep theirs. */
HeapTuple
segid_mark_form(const SegidMark *mark, HeapTuple row, TupleDesc description)
{
	NullableDatum columns[MARKS_COLUMNS];
	int numbers[MARKS_COLUMNS];
	Datum values[MARKS_COLUMNS];
	bool nulls[MARKS_COLUMNS];

	check_columns(description);
	to_columns(mark, columns);
	for (int i = 0; i < MARKS_COLUMNS; i++)
	{
		numbers[i] = i + 1;
		values[i] = columns[i].value;
		nulls[i] = columns[i].isnull;
	}
	return heap_modify_tuple_by_cols(row, description, MARKS_COLUMNS, numbers, values, nulls);
}

/* Reads a mark, and returns its row or null. */
static HeapTuple
fetch(const char *tag, SegidMark *mark)
{
	Relation rel = segid_table_open(SEGID_MARKS);
	HeapTuple row = segid_table_fetch(rel, tag);

	if (row != NULL)
		segid_mark_parse(row, RelationGetDescr(rel), mark);
	segid_table_close(rel);
	return row;
}

/* The mark as committed now, or as this transaction has written it. */
bool
segid_mark_read(const char *tag, SegidMark *mark)
{
	return fetch(tag, mark) != NULL;
}

/* Whether the open transaction keeps the worker from raising a mark. Never waits. */
bool
segid_mark_locked_by_me(const char *tag)
{
	Oid marks = segid_table_oid(SEGID_MARKS);
	SegidMark mark;
	HeapTuple row;

	if (CheckRelationOidLockedByMe(marks, ShareLock, true))
		return true;
	/* Whatever locks a row keeps at least this lock on the table. */
	if (!CheckRelationOidLockedByMe(marks, RowShareLock, true))
		return false;
	row = fetch(tag, &mark);
	return row != NULL && segid_row_locked_by_me(row);
}

/* Locks and reads a mark; false if there is none. Without "wait", a locked row is an error. */
bool
segid_mark_lock(const char *tag, bool wait, SegidMark *mark)
{
	static SegidStatement waiting = {"SELECT * FROM segid.marks WHERE tag = $1 FOR NO KEY UPDATE",
									 {TEXTOID}};
	static SegidStatement skipping =
		{"SELECT * FROM segid.marks WHERE tag = $1 FOR NO KEY UPDATE SKIP LOCKED", {TEXTOID}};
	NullableDatum argument = segid_text(tag);
	HeapTuple row;
	TupleDesc description;

	if (!wait)
		segid_table_lock_key(SEGID_MARKS);
	if (segid_statement_run(wait ? &waiting : &skipping, &argument, &row, &description) == 1)
	{
		segid_mark_parse(row, description, mark);
		return true;
	}
	row = fetch(tag, mark);
	if (row != NULL)
		ereport(ERROR,
				errcode(wait ? ERRCODE_T_R_SERIALIZATION_FAILURE : ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the tag's row in segid.marks is locked by %s", segid_row_locker(row)),
				errhint("Wait for that transaction to end, or end it."));
	return false;
}

/*
 * Writes a mark that this transaction has locked or inserted. It writes even when nothing changed,
 * since a commit with no WAL does not wait for the standby.
 */
void
segid_mark_write(const SegidMark *mark)
{
	static SegidStatement statement = {
		"UPDATE segid.marks SET max_id = $2, version = $3 + 1, shape = $4, frozen = $5, upstream_behind = $6, fenced = $7,"
		" system_id = $8, timeline = $9, database_oid = $10, table_oid = $11, restored = $12, node = $13, node_name = $14,"
		" awaits_fence = $15 WHERE tag = $1 AND max_id <= $2",
		{TEXTOID, INT8OID, INT8OID, TEXTOID, BOOLOID, BOOLOID, BOOLOID, INT8OID, INT8OID, OIDOID,
		 OIDOID, TEXTOID, INT4OID, TEXTOID, BOOLOID},
	};
	NullableDatum columns[MARKS_COLUMNS];

	to_columns(mark, columns);
	if (segid_statement_run(&statement, columns, NULL, NULL) != 1)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not write the mark of tag \"%s\"", mark->tag),
				errhint("Remove any trigger, rule or policy that was added to segid.marks."));
}

/* Reads some mark that was written to a fence file. False if there is none. */
bool
segid_mark_read_any_fenced(SegidMark *mark)
{
	Relation rel = segid_table_open(SEGID_MARKS);
	bool found = false;
	ListCell *cell;

	foreach (cell, segid_table_rows(rel, NULL))
	{
		segid_mark_parse(lfirst(cell), RelationGetDescr(rel), mark);
		found = mark->fenced;
		if (found)
			break;
	}
	segid_table_close(rel);
	return found;
}

/* False if the mark exists. */
bool
segid_mark_insert(const char *tag, int64 max_id)
{
	static SegidStatement statement = {
		"INSERT INTO segid.marks (tag, max_id, system_id, timeline, database_oid, table_oid, awaits_fence)"
		" VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
		{TEXTOID, INT8OID, INT8OID, INT8OID, OIDOID, OIDOID, BOOLOID},
	};
	SegidLineage here = segid_lineage_here();
	NullableDatum arguments[] = {
		segid_text(tag),
		segid_datum(Int64GetDatum(max_id)),
		segid_datum(Int64GetDatum(here.system_id)),
		segid_datum(Int64GetDatum(here.timeline)),
		segid_datum(ObjectIdGetDatum(here.database)),
		segid_datum(ObjectIdGetDatum(here.table)),
		segid_datum(BoolGetDatum(segid_fence_directory()[0] != '\0')),
	};

	return segid_statement_run(&statement, arguments, NULL, NULL) == 1;
}

/* False if there was none. */
bool
segid_mark_delete(const char *tag)
{
	static SegidStatement statement = {"DELETE FROM segid.marks WHERE tag = $1", {TEXTOID}};
	NullableDatum argument = segid_text(tag);

	return segid_statement_run(&statement, &argument, NULL, NULL) == 1;
}

/* Where a claim that is made now is made. */
SegidLineage
segid_lineage_here(void)
{
	TimeLineID timeline;

	if (RecoveryInProgress())
		(void) GetXLogReplayRecPtr(&timeline);
	else
		timeline = GetWALInsertionTimeLine();
	return (SegidLineage){
		.system_id = (int64) GetSystemIdentifier(),
		.timeline = timeline,
		.database = MyDatabaseId,
		.table = segid_table_oid(SEGID_MARKS),
	};
}

/* How far a mark has moved since its last claim. */
SegidLineageChange
segid_lineage_change(const SegidLineage *lineage)
{
	SegidLineage here = segid_lineage_here();

	if (lineage->system_id != here.system_id || lineage->database != here.database ||
		lineage->table != here.table)
		return SEGID_LINEAGE_RESTORE;
	return lineage->timeline != here.timeline ? SEGID_LINEAGE_RECOVERY : SEGID_LINEAGE_SAME;
}

/* As stored in segid.marks.restored. */
const char *
segid_lineage_change_name(SegidLineageChange change)
{
	if (change == SEGID_LINEAGE_SAME)
		return NULL;
	return change == SEGID_LINEAGE_RECOVERY ? "recovery" : "restore";
}
