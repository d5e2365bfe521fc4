/*
 * mark.c
 *		Reading and writing the rows of segid.marks.
 *
 * A tag's mark is the last ID that has been claimed for it. The row also records where that claim
 * was made, which is called its lineage, so that a restore or a recovery can be noticed.
 *
 * The table gains columns from one version of the extension to the next, and the library serves a
 * database before its update. To add a column, append it to MarksColumn and marks_columns, and
 * convert it in segid_mark_parse and to_columns. Where the table lacks it, it reads as a null and
 * is not written.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "store/locks.h"
#include "store/mark.h"
#include "store/statement.h"
#include "store/tables.h"

/* Before version 1.2, a mark's origin was stored in node_name, after this prefix. */
#define ORIGIN_PREFIX "origin "

/* Until the update to 1.2 there are no columns for the line, so it is kept in node_name too. */
#define LINE_PREFIX "line "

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
	MARKS_ORIGIN, /* since version 1.2 */
	MARKS_DIRECTORY,
	MARKS_BASE,
	MARKS_RATE,
	MARKS_RAISED_AT,
	MARKS_LEAPT,
	MARKS_UNSETTLED,
	MARKS_RESERVED,
	MARKS_COLUMNS
};

/* Every version has at least the columns of version 1.0. */
#define MARKS_FEWEST_COLUMNS (MARKS_AWAITS_FENCE + 1)

static const struct
{
	const char *name;
	Oid type;
} marks_columns[MARKS_COLUMNS] = {
	[MARKS_TAG] = {"tag", TEXTOID},
	[MARKS_MAX_ID] = {"max_id", INT8OID},
	[MARKS_VERSION] = {"version", INT8OID},
	[MARKS_SHAPE] = {"shape", TEXTOID},
	[MARKS_FROZEN] = {"frozen", BOOLOID},
	[MARKS_UPSTREAM_BEHIND] = {"upstream_behind", BOOLOID},
	[MARKS_FENCED] = {"fenced", BOOLOID},
	[MARKS_SYSTEM_ID] = {"system_id", INT8OID},
	[MARKS_TIMELINE] = {"timeline", INT8OID},
	[MARKS_DATABASE_OID] = {"database_oid", OIDOID},
	[MARKS_TABLE_OID] = {"table_oid", OIDOID},
	[MARKS_RESTORED] = {"restored", TEXTOID},
	[MARKS_NODE] = {"node", INT4OID},
	[MARKS_NODE_NAME] = {"node_name", TEXTOID},
	[MARKS_AWAITS_FENCE] = {"awaits_fence", BOOLOID},
	[MARKS_ORIGIN] = {"origin", TEXTOID},
	[MARKS_DIRECTORY] = {"directory", INT8OID},
	[MARKS_BASE] = {"base", INT8OID},
	[MARKS_RATE] = {"rate", INT8OID},
	[MARKS_RAISED_AT] = {"raised_at", TIMESTAMPTZOID},
	[MARKS_LEAPT] = {"leapt", BOOLOID},
	[MARKS_UNSETTLED] = {"unsettled", TEXTOID},
	[MARKS_RESERVED] = {"reserved", BOOLOID},
};

StaticAssertDecl(MARKS_COLUMNS <= SEGID_MAX_PARAMETERS, "each column needs a parameter");

/*
 * Returns how many of marks_columns the table has in this database. The later ones are matched by
 * name and type, so that a column which a user has added is not mistaken for one of them.
 */
static int
count_columns(TupleDesc description)
{
	int count = MARKS_FEWEST_COLUMNS;

	if (description->natts < count)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("segid.marks has %d columns, and the segid library expects %d",
					   description->natts, count),
				errhint("Do not alter segid's tables."));
	for (; count < Min(description->natts, MARKS_COLUMNS); count++)
	{
		Form_pg_attribute column = TupleDescAttr(description, count);

		if (column->atttypid != marks_columns[count].type ||
			strcmp(NameStr(column->attname), marks_columns[count].name) != 0)
			break;
	}
	return count;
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

/*
 * Moves an origin out of node_name. An update of the extension writes no row, and an old dump may
 * be restored, so such rows are found at any version. A mark with several writers has no origin,
 * and its node_name is a real one.
 */
static void
take_origin_from_node_name(SegidMark *mark)
{
	if (strncmp(mark->node_name, ORIGIN_PREFIX, strlen(ORIGIN_PREFIX)) != 0 ||
		segid_shape_is_multi_writer(mark->shape))
		return;
	strlcpy(mark->origin, mark->node_name + strlen(ORIGIN_PREFIX), sizeof(mark->origin));
	mark->node_name[0] = '\0';
}

/* Moves a line out of node_name, where to_columns puts it before the update. */
static void
take_line_from_node_name(SegidMark *mark)
{
	char *at = mark->node_name + strlen(LINE_PREFIX);
	SegidLine line;

	if (mark->node != SEGID_NO_NODE ||
		strncmp(mark->node_name, LINE_PREFIX, strlen(LINE_PREFIX)) != 0)
		return;
	line.base = strtoi64(at, &at, 10);
	line.rate = strtoi64(at, &at, 10);
	line.at_ms = strtoi64(at, &at, 10);
	if (line.base >= 0 && line.rate > 0)
		mark->line = segid_line_merge(mark->line, line.base, line, line.base);
	mark->node_name[0] = '\0';
}

static SegidLineageChange
change_named(Datum value)
{
	char name[NAMEDATALEN] = "";

	copy_text(value, name, sizeof(name));
	if (name[0] == '\0')
		return SEGID_LINEAGE_SAME;
	return strcmp(name, segid_lineage_change_name(SEGID_LINEAGE_RECOVERY)) == 0
			   ? SEGID_LINEAGE_RECOVERY
			   : SEGID_LINEAGE_RESTORE;
}

/* A value that makes no sense counts as a null. */
static SegidLine
line_from_columns(const Datum *values, const bool *nulls)
{
	SegidLine line = {.base = SEGID_NO_BASE, .rate = Max(int64_or_zero(values[MARKS_RATE]), 0)};

	if (!nulls[MARKS_BASE] && DatumGetInt64(values[MARKS_BASE]) >= 0)
		line.base = DatumGetInt64(values[MARKS_BASE]);
	if (!nulls[MARKS_RAISED_AT] &&
		!TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(values[MARKS_RAISED_AT])))
		line.at_ms = segid_unix_ms(DatumGetTimestampTz(values[MARKS_RAISED_AT]));
	return line;
}

/* Converts a row. A trigger may pass one that has not met the constraints, with nulls anywhere. */
void
segid_mark_parse(HeapTuple row, TupleDesc description, SegidMark *mark)
{
	int count = count_columns(description);
	Datum values[MARKS_COLUMNS];
	bool nulls[MARKS_COLUMNS];

	for (int i = 0; i < MARKS_COLUMNS; i++)
	{
		nulls[i] = i >= count || heap_attisnull(row, i + 1, description);
		values[i] = nulls[i] ? (Datum) 0 : heap_getattr(row, i + 1, description, &nulls[i]);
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
	mark->restored = change_named(values[MARKS_RESTORED]);
	mark->node = nulls[MARKS_NODE] ? SEGID_NO_NODE : DatumGetInt32(values[MARKS_NODE]);
	copy_text(values[MARKS_NODE_NAME], mark->node_name, sizeof(mark->node_name));
	mark->awaits_fence = DatumGetBool(values[MARKS_AWAITS_FENCE]);
	copy_text(values[MARKS_ORIGIN], mark->origin, sizeof(mark->origin));
	mark->lineage.directory = int64_or_zero(values[MARKS_DIRECTORY]);
	mark->line = line_from_columns(values, nulls);
	mark->leapt = DatumGetBool(values[MARKS_LEAPT]);
	mark->unsettled = change_named(values[MARKS_UNSETTLED]);
	mark->reserved = DatumGetBool(values[MARKS_RESERVED]);
	take_origin_from_node_name(mark);
	take_line_from_node_name(mark);
}

/* Converts a value of the table's row type. */
void
segid_mark_parse_value(Datum value, SegidMark *mark)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData row = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc description =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));

	segid_mark_parse(&row, description, mark);
	ReleaseTupleDesc(description);
}

static void
line_to_columns(const SegidMark *mark, int count, NullableDatum *columns)
{
	const SegidLine *line = &mark->line;
	bool known = line->base != SEGID_NO_BASE;

	columns[MARKS_BASE] = segid_datum_if(known, Int64GetDatum(line->base));
	columns[MARKS_RATE] = segid_datum_if(line->rate != 0, Int64GetDatum(line->rate));
	columns[MARKS_RAISED_AT] = segid_datum_if(
		line->at_ms != 0, TimestampTzGetDatum((line->at_ms - SEGID_UNIX_TO_POSTGRES_MS) * 1000));

	/* The base is needed only once it no longer follows from the mark, as after a leap. */
	if (count <= MARKS_RAISED_AT && known && mark->node_name[0] == '\0' &&
		line->base != segid_line_default_base(mark->max_id))
		columns[MARKS_NODE_NAME] =
			segid_text_or_null(psprintf(LINE_PREFIX "%lld %lld %lld", (long long) line->base,
										(long long) line->rate, (long long) line->at_ms));
}

/* Converts a mark for a table that has the first "count" columns. */
static void
to_columns(const SegidMark *mark, int count, NullableDatum *columns)
{
	const SegidLineage *lineage = &mark->lineage;
	bool known = OidIsValid(lineage->table);

	columns[MARKS_TAG] = segid_text_or_null(mark->tag);
	columns[MARKS_MAX_ID] = segid_datum(Int64GetDatum(mark->max_id));
	columns[MARKS_VERSION] = segid_datum(Int64GetDatum(mark->version));
	columns[MARKS_SHAPE] = segid_text_or_null(mark->shape);
	columns[MARKS_FROZEN] = segid_datum(BoolGetDatum(mark->frozen));
	columns[MARKS_UPSTREAM_BEHIND] = segid_datum(BoolGetDatum(mark->upstream_behind));
	columns[MARKS_FENCED] = segid_datum(BoolGetDatum(mark->fenced));
	columns[MARKS_SYSTEM_ID] = segid_datum_if(known, Int64GetDatum(lineage->system_id));
	columns[MARKS_TIMELINE] = segid_datum_if(known, Int64GetDatum(lineage->timeline));
	columns[MARKS_DATABASE_OID] = segid_datum_if(known, ObjectIdGetDatum(lineage->database));
	columns[MARKS_TABLE_OID] = segid_datum_if(known, ObjectIdGetDatum(lineage->table));
	columns[MARKS_RESTORED] = segid_text_or_null(segid_lineage_change_name(mark->restored));
	columns[MARKS_NODE] = segid_datum_if(mark->node != SEGID_NO_NODE, Int32GetDatum(mark->node));
	columns[MARKS_NODE_NAME] = segid_text_or_null(mark->node_name);
	columns[MARKS_AWAITS_FENCE] = segid_datum(BoolGetDatum(mark->awaits_fence));
	columns[MARKS_ORIGIN] = segid_text_or_null(mark->origin);
	columns[MARKS_DIRECTORY] =
		segid_datum_if(lineage->directory != 0, Int64GetDatum(lineage->directory));
	columns[MARKS_LEAPT] = segid_datum(BoolGetDatum(mark->leapt));
	columns[MARKS_UNSETTLED] = segid_text_or_null(segid_lineage_change_name(mark->unsettled));
	columns[MARKS_RESERVED] = segid_datum(BoolGetDatum(mark->reserved));
	line_to_columns(mark, count, columns);

	/* The origin must not be lost before the update: it keeps a subscriber from issuing IDs. */
	if (count <= MARKS_ORIGIN && mark->origin[0] != '\0' &&
		!segid_shape_is_multi_writer(mark->shape))
	{
		char name[SEGID_NODE_NAME_SIZE] = ORIGIN_PREFIX;

		strlcat(name, mark->origin, sizeof(name));
		columns[MARKS_NODE_NAME] = segid_text_or_null(name);
	}
}

/* Returns a copy of a row with a mark's values. Any column that a user has added keeps its own. */
HeapTuple
segid_mark_form(const SegidMark *mark, HeapTuple row, TupleDesc description)
{
	int count = count_columns(description);
	NullableDatum columns[MARKS_COLUMNS];
	int numbers[MARKS_COLUMNS];
	Datum values[MARKS_COLUMNS];
	bool nulls[MARKS_COLUMNS];

	to_columns(mark, count, columns);
	for (int i = 0; i < MARKS_COLUMNS; i++)
	{
		numbers[i] = i + 1;
		values[i] = columns[i].value;
		nulls[i] = columns[i].isnull;
	}
	return heap_modify_tuple_by_cols(row, description, count, numbers, values, nulls);
}

static int
columns_here(void)
{
	Relation rel = segid_table_open(SEGID_MARKS);
	int count = count_columns(RelationGetDescr(rel));

	segid_table_close(rel);
	return count;
}

/* False in a database that has yet to be updated to version 1.2. */
bool
segid_marks_have_lines(void)
{
	return columns_here() > MARKS_UNSETTLED;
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

/* Reads the latest committed mark, or this transaction's own write. False if there is none. */
bool
segid_mark_read(const char *tag, SegidMark *mark)
{
	return fetch(tag, mark) != NULL;
}

/*
 * Returns whether this transaction holds a lock that keeps the worker from raising a mark. If so,
 * waiting for the worker would be a deadlock that the server cannot detect. This never waits.
 */
bool
segid_mark_locked_by_me(const char *tag)
{
	Oid marks = segid_table_oid(SEGID_MARKS);
	SegidMark mark;
	HeapTuple row;

	if (CheckRelationOidLockedByMe(marks, ShareLock, true))
		return true;
	/* A transaction that has locked a row holds at least this lock on the table. */
	if (!CheckRelationOidLockedByMe(marks, RowShareLock, true))
		return false;
	row = fetch(tag, &mark);
	return row != NULL && segid_row_locked_by_me(row);
}

/* Selects the row as one value, since the executor's set-up costs more for each column. */
static bool
lock_row(const char *tag, bool wait, SegidMark *mark)
{
	static SegidStatement waiting = {"SELECT m FROM segid.marks m WHERE tag = $1 FOR NO KEY UPDATE",
									 {TEXTOID}};
	static SegidStatement skipping =
		{"SELECT m FROM segid.marks m WHERE tag = $1 FOR NO KEY UPDATE SKIP LOCKED", {TEXTOID}};
	NullableDatum argument = segid_text_or_null(tag);
	HeapTuple row;
	TupleDesc description;
	bool isnull;

	if (!wait)
		segid_table_lock_key(SEGID_MARKS);
	if (segid_statement_run(wait ? &waiting : &skipping, &argument, &row, &description) != 1)
		return false;
	segid_mark_parse_value(heap_getattr(row, 1, description, &isnull), mark);
	return true;
}

/* Locks and reads a mark; false if there is none, or someone else has locked it. */
bool
segid_mark_try_lock(const char *tag, SegidMark *mark)
{
	return lock_row(tag, false, mark);
}

/* Locks and reads a mark; false if there is none. Without "wait", a locked row is an error. */
bool
segid_mark_lock(const char *tag, bool wait, SegidMark *mark)
{
	HeapTuple row;

	if (lock_row(tag, wait, mark))
		return true;
	row = fetch(tag, mark);
	if (row != NULL)
		ereport(ERROR,
				errcode(wait ? ERRCODE_T_R_SERIALIZATION_FAILURE : ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the tag's row in segid.marks is locked by %s", segid_row_locker(row)),
				errhint("Wait for that transaction to end, or end it."));
	return false;
}

/* Returns the UPDATE of the first "count" columns, which takes each as a parameter. */
static SegidStatement *
update_statement(int count)
{
	static SegidStatement statements[MARKS_COLUMNS - MARKS_FEWEST_COLUMNS + 1];
	SegidStatement *statement = &statements[count - MARKS_FEWEST_COLUMNS];
	StringInfoData sql;

	if (statement->sql != NULL)
		return statement;
	initStringInfo(&sql);
	appendStringInfoString(&sql, "UPDATE segid.marks SET max_id = $2, version = $3 + 1");
	for (int i = MARKS_VERSION + 1; i < count; i++)
		appendStringInfo(&sql, ", %s = $%d", marks_columns[i].name, i + 1);
	appendStringInfoString(&sql, " WHERE tag = $1 AND max_id <= $2");
	for (int i = 0; i < count; i++)
		statement->types[i] = marks_columns[i].type;
	statement->sql = MemoryContextStrdup(TopMemoryContext, sql.data);
	return statement;
}

/*
 * Writes a mark that this transaction has locked or inserted, so the table cannot gain a column
 * meanwhile. It writes even when nothing changed, since a commit with no WAL does not wait for the
 * standby.
 */
void
segid_mark_write(const SegidMark *mark)
{
	int count = columns_here();
	NullableDatum columns[MARKS_COLUMNS];

	to_columns(mark, count, columns);
	if (segid_statement_run(update_statement(count), columns, NULL, NULL) != 1)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not write the mark of tag \"%s\"", mark->tag),
				errhint("Remove any trigger, rule or policy that was added to segid.marks."));
}

/* Reads any one mark whose last claim was written to a fence file. False if there is none. */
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

/*
 * Returns the names of the marks that were last written in another cluster, database or timeline.
 */
List *
segid_marks_of_other_lineage(void)
{
	Relation rel = segid_table_open(SEGID_MARKS);
	List *tags = NIL;
	ListCell *cell;

	foreach (cell, segid_table_rows(rel, NULL))
	{
		SegidMark mark;

		segid_mark_parse(lfirst(cell), RelationGetDescr(rel), &mark);
		if (segid_lineage_change(&mark.lineage) != SEGID_LINEAGE_SAME)
			tags = lappend(tags, pstrdup(mark.tag));
	}
	segid_table_close(rel);
	return tags;
}

/* Returns the INSERT of the first "count" columns, which takes each as a parameter. */
static SegidStatement *
insert_statement(int count)
{
	static SegidStatement statements[MARKS_COLUMNS - MARKS_FEWEST_COLUMNS + 1];
	SegidStatement *statement = &statements[count - MARKS_FEWEST_COLUMNS];
	StringInfoData sql;

	if (statement->sql != NULL)
		return statement;
	initStringInfo(&sql);
	appendStringInfoString(&sql, "INSERT INTO segid.marks VALUES ($1");
	for (int i = 1; i < count; i++)
		appendStringInfo(&sql, ", $%d", i + 1);
	appendStringInfoString(&sql, ") ON CONFLICT DO NOTHING");
	for (int i = 0; i < count; i++)
		statement->types[i] = marks_columns[i].type;
	statement->sql = MemoryContextStrdup(TopMemoryContext, sql.data);
	return statement;
}

/*
 * Inserts a new tag's mark, with a line that starts at "base". Returns false, and changes nothing,
 * if the tag has one already. The line's rate is left for the first claim to choose, since Citus
 * narrows a tag's range just after creating it.
 */
bool
segid_mark_insert(const char *tag, int64 base, int64 max_id)
{
	int count = columns_here();
	NullableDatum columns[MARKS_COLUMNS];
	SegidMark mark = {
		.max_id = max_id,
		.lineage = segid_lineage_here(),
		.node = SEGID_NO_NODE,
		.awaits_fence = segid_fence_directory()[0] != '\0',
		.line.base = count > MARKS_BASE ? base : SEGID_NO_BASE,
		.line.at_ms = segid_unix_ms(GetCurrentTimestamp()),
	};

	strlcpy(mark.tag, tag, sizeof(mark.tag));
	to_columns(&mark, count, columns);
	return segid_statement_run(insert_statement(count), columns, NULL, NULL) == 1;
}

/* Deletes a mark. Returns false if there was none. */
bool
segid_mark_delete(const char *tag)
{
	static SegidStatement statement = {"DELETE FROM segid.marks WHERE tag = $1", {TEXTOID}};
	NullableDatum argument = segid_text_or_null(tag);

	return segid_statement_run(&statement, &argument, NULL, NULL) == 1;
}

/* Returns the restore or failover that a mark has been through and nothing has dealt with yet. */
SegidLineageChange
segid_mark_event(const SegidMark *mark)
{
	SegidLineageChange change = segid_lineage_change(&mark->lineage);

	return Max(change, mark->unsettled);
}

/*
 * Whether a mark has a snowflake node number that the server of this name may use without asking
 * its authority. A promoted standby may. Any other copy could be running beside the original.
 */
bool
segid_mark_has_node(const SegidMark *mark, const char *name)
{
	return mark->node != SEGID_NO_NODE && strcmp(mark->node_name, name) == 0 &&
		   segid_mark_event(mark) != SEGID_LINEAGE_RESTORE;
}

/* Records, in memory, that a mark is sound in this database and on this timeline. */
void
segid_mark_settle(SegidMark *mark)
{
	/* That does not give a copy the original's node number. */
	if (!segid_mark_has_node(mark, mark->node_name))
		mark->node_name[0] = '\0';
	mark->lineage = segid_lineage_here();
	mark->unsettled = SEGID_LINEAGE_SAME;
}
