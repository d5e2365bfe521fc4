/*
 * stored_ids.c
 *		SQL functions that read users' tables: the IDs in a column, and the rows to import.
 *
 * Each builds a query, and store/user_table.c runs it as a role for which that is safe.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "store/user_table.h"

/* How much segid_bounded_read reads of a table with no index, and for a striped tag. */
#define TAIL_BLOCKS 128
#define STRIPED_ROWS 1000

PG_FUNCTION_INFO_V1(segid_highest_id);
PG_FUNCTION_INFO_V1(segid_has_values);
PG_FUNCTION_INFO_V1(segid_bounded_read);
PG_FUNCTION_INFO_V1(segid_read_as_text);

/* A reader that keeps the largest number that its query returns from any table, or 0. */
typedef struct IdReader
{
	SegidReader reader;
	const char *column;
	FunctionCallInfo call; /* the SQL call, whose other arguments go into the query */
	int64 highest;
} IdReader;

/* A reader that returns each row to SQL as an array of text. */
typedef struct TextReader
{
	SegidReader reader;
	List *columns;
	ReturnSetInfo *result;
} TextReader;

static void
keep_highest(SegidReader *reader, HeapTuple row, TupleDesc description)
{
	IdReader *ids = (IdReader *) reader;
	bool isnull;
	Datum value = SPI_getbinval(row, description, 1, &isnull);

	if (!isnull)
		ids->highest = Max(ids->highest, DatumGetInt64(value));
}

/*
 * Returns a column's quoted name, after checking that it has a built-in number type. Comparing or
 * casting any other type would run code that the type's owner wrote.
 */
static const char *
number_column(Relation rel, const char *column)
{
	Oid type = get_atttype(RelationGetRelid(rel), get_attnum(RelationGetRelid(rel), column));
	Oid base = OidIsValid(type) ? getBaseType(type) : InvalidOid;

	if (base != INT2OID && base != INT4OID && base != INT8OID && base != NUMERICOID)
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of \"%s\" is not of type smallint, integer, bigint or numeric",
					   column, RelationGetRelationName(rel)));
	return quote_identifier(column);
}

/*
 * Refuses a foreign table unless the caller has its owner's rights. It would be read through the
 * caller's user mapping, which may reach fewer rows, and the answer must cover them all.
 */
static void
check_sees_all_rows(Relation rel)
{
	if (rel->rd_rel->relkind == RELKIND_FOREIGN_TABLE &&
		!has_privs_of_role(GetUserId(), rel->rd_rel->relowner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_FOREIGN_TABLE, RelationGetRelationName(rel));
}

/*
 * Runs a query on the table and the column that are a call's first two arguments. Returns the
 * largest number that it gives, or 0.
 */
static int64
read_ids(FunctionCallInfo fcinfo, char *(*query)(const SegidReader *, Relation, const char *),
		 bool with_children)
{
	IdReader ids = {{query, keep_highest}, NameStr(*PG_GETARG_NAME(1)), fcinfo, 0};
	Relation rel = segid_user_table_open(PG_GETARG_OID(0), list_make1(pstrdup(ids.column)));
	char kind = rel->rd_rel->relkind;

	if (kind != RELKIND_RELATION &&
		!(with_children && (kind == RELKIND_PARTITIONED_TABLE || kind == RELKIND_FOREIGN_TABLE)))
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not %s table",
					   RelationGetRelationName(rel), with_children ? "a" : "an ordinary"));
	if (with_children)
		segid_user_table_read_tree(RelationGetRelid(rel), &ids.reader);
	else
		segid_user_table_read(RelationGetRelid(rel), &ids.reader);
	relation_close(rel, AccessShareLock);
	return ids.highest;
}

/* The upper bound also leaves out a numeric column's NaN, which sorts above every number. */
static char *
highest_id_query(const SegidReader *reader, Relation rel, const char *from)
{
	const IdReader *ids = (const IdReader *) reader;
	const char *column = number_column(rel, ids->column);

	check_sees_all_rows(rel);
	return psprintf("SELECT greatest(max(%s), 0)::bigint FROM %s WHERE %s <= %lld", column, from,
					column, (long long) DatumGetInt64(ids->call->args[2].value));
}

/* segid.highest_id: returns the largest ID up to a bound in a table and its children, or 0. */
Datum
segid_highest_id(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(read_ids(fcinfo, highest_id_query, true));
}

static char *
has_values_query(const SegidReader *reader, Relation rel, const char *from)
{
	check_sees_all_rows(rel);
	return psprintf("SELECT 1::bigint FROM %s WHERE %s IS NOT NULL LIMIT 1", from,
					quote_identifier(((const IdReader *) reader)->column));
}

/* segid.has_values: tells whether a column is not null in any row of a table or its children. */
Datum
segid_has_values(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(read_ids(fcinfo, has_values_query, true) > 0);
}

/*
 * Builds a query that looks for an ID in (after, last] in this server's stripe, and reads only a
 * small part of the table. Without an index it reads the last blocks, where new rows usually are.
 * With one it reads the highest ID in the range or, for a striped tag, the first few, since any of
 * them may be another server's.
 */
static char *
bounded_query(const SegidReader *reader, Relation rel, const char *from)
{
	/* The positions of the SQL function's arguments. */
	enum
	{
		INDEXED = 2,
		AFTER,
		LAST,
		NODES,
		NODE
	};
	const IdReader *ids = (const IdReader *) reader;
	FunctionCallInfo fcinfo = ids->call;
	char *rows = psprintf("SELECT %s AS id FROM %s", number_column(rel, ids->column), from);
	char *range = psprintf("id > %lld AND id <= %lld", (long long) PG_GETARG_INT64(AFTER),
						   (long long) PG_GETARG_INT64(LAST));
	int nodes = PG_GETARG_INT32(NODES);
	char *source;

	if (!PG_GETARG_BOOL(INDEXED))
	{
		BlockNumber blocks = RelationGetNumberOfBlocks(rel);

		/* OFFSET 0 rules out a scan of a whole index in which the column is not the first. */
		source = psprintf("SELECT id FROM (%s WHERE ctid >= '(%u,0)' OFFSET 0) tail WHERE %s", rows,
						  blocks - Min(blocks, TAIL_BLOCKS), range);
	}
	else if (nodes == 1)
		source = psprintf("SELECT id FROM (%s) every_row WHERE %s ORDER BY id DESC LIMIT 1", rows,
						  range);
	else
		source = psprintf("SELECT id FROM (%s) every_row WHERE %s ORDER BY id LIMIT %d", rows,
						  range, STRIPED_ROWS);
	return psprintf("SELECT max(id)::bigint FROM (%s) ids WHERE id %% %d = %d", source, nodes,
					PG_GETARG_INT32(NODE));
}

/*
 * segid.bounded_read: runs bounded_query with the caller's snapshot, and returns null if it finds
 * no ID. Call it through segid.id_ahead, whose planner settings rule out reading the whole table.
 */
Datum
segid_bounded_read(PG_FUNCTION_ARGS)
{
	int64 id = read_ids(fcinfo, bounded_query, false);

	if (id == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}

static char *
columns_query(const SegidReader *reader, Relation rel, const char *from)
{
	StringInfoData query;
	ListCell *cell;

	initStringInfo(&query);
	foreach (cell, ((const TextReader *) reader)->columns)
		appendStringInfo(&query, "%s %s", query.len == 0 ? "SELECT" : ",",
						 quote_identifier(lfirst(cell)));
	appendStringInfo(&query, " FROM %s", from);
	return query.data;
}

/*
 * Adds a row to the result. It uses the types' output functions, which only a superuser can create,
 * since a cast to text may be anyone's code. Like the cast, it trims a char(n)'s padding.
 */
static void
return_as_text(SegidReader *reader, HeapTuple row, TupleDesc description)
{
	ReturnSetInfo *result = ((TextReader *) reader)->result;
	ArrayBuildState *values = initArrayResult(TEXTOID, CurrentMemoryContext, true);
	bool isnull = false;
	Datum array;

	for (int i = 1; i <= description->natts; i++)
	{
		char *value = SPI_getvalue(row, description, i);
		int length = value != NULL ? (int) strlen(value) : 0;
		text *element;

		if (value != NULL && getBaseType(SPI_gettypeid(description, i)) == BPCHAROID)
			length = bpchartruelen(value, length);
		element = cstring_to_text_with_len(value != NULL ? value : "", length);
		(void) accumArrayResult(values, PointerGetDatum(element), value == NULL, TEXTOID, NULL);
	}
	array = makeArrayResult(values, CurrentMemoryContext);
	tuplestore_putvalues(result->setResult, result->setDesc, &array, &isnull);
}

/* segid.read_as_text: returns the named columns of each row of a table, view or foreign table. */
Datum
segid_read_as_text(PG_FUNCTION_ARGS)
{
	TextReader rows = {{columns_query, return_as_text}, NIL, (ReturnSetInfo *) fcinfo->resultinfo};
	Datum *names;
	int count;
	Relation rel;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR, &names,
					  NULL, &count);
	for (int i = 0; i < count; i++)
		rows.columns = lappend(rows.columns, NameStr(*DatumGetName(names[i])));

	/* The right to read is checked column by column, so with no column nothing would be checked. */
	if (count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("no column was named"));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	rel = segid_user_table_open(PG_GETARG_OID(0), rows.columns);
	segid_user_table_read_tree(RelationGetRelid(rel), &rows.reader);
	relation_close(rel, AccessShareLock);
	PG_RETURN_VOID();
}
