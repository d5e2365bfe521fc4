/*
 * stored_ids.c
 *		Reading the IDs in users' tables without lending those users the caller's rights.
 *
 * Planning a query runs the functions in the table's index expressions, constraints and statistics.
 * Anyone can make a table whose default names a tag, and the caller never chose to read it. So the
 * caller's right to read is checked here, and the query runs as the table's owner, as ANALYZE does.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "base/settings.h"

#define TAIL_BLOCKS 128
#define STRIPED_ROWS 1000

PG_FUNCTION_INFO_V1(segid_highest_id);
PG_FUNCTION_INFO_V1(segid_has_values);
PG_FUNCTION_INFO_V1(segid_bounded_read);

/* Locks a table, and refuses unless the caller could select the column from every row. */
static Relation
open_readable(Oid relation, const char *column)
{
	Relation rel = relation_open(relation, AccessShareLock);
	const char *name = RelationGetRelationName(rel);
	char kind = rel->rd_rel->relkind;
	AttrNumber place = get_attnum(relation, column);

	/* This checks USAGE on the schema. */
	(void) LookupExplicitNamespace(get_namespace_name(RelationGetNamespace(rel)), false);
	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_FOREIGN_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not a table", name));
	if (place <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errmsg("table \"%s\" has no column \"%s\"", name, column));
	if (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
		pg_attribute_aclcheck(relation, place, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(kind), name);
	if (check_enable_rls(relation, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("query would be affected by row-level security policy for table \"%s\"", name));
	return rel;
}

static char *
name_of(Relation rel)
{
	return quote_qualified_identifier(get_namespace_name(RelationGetNamespace(rel)), RelationGetRelationName(rel));
}

/* The bigint that a query on one table gives, or 0 for none. After an error, the abort restores the user and the settings. */
static int64
read_as_owner(Relation rel, const char *query)
{
	Oid caller;
	int context;
	int level;
	int64 value = 0;

	GetUserIdAndSecContext(&caller, &context);

	/* The owner's user mapping may reach rows that the caller's does not. */
	if (rel->rd_rel->relkind == RELKIND_FOREIGN_TABLE && !has_privs_of_role(caller, rel->rd_rel->relowner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_FOREIGN_TABLE, RelationGetRelationName(rel));

	SetUserIdAndSecContext(rel->rd_rel->relowner, context | SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
	level = NewGUCNestLevel();

	/* Nor may the caller's operators run as the owner. */
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);

	SPI_connect();
	if (SPI_execute(query, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", query);
	if (SPI_processed > 0)
	{
		bool isnull;
		Datum datum = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull);

		value = isnull ? 0 : DatumGetInt64(datum);
	}
	SPI_finish();

	AtEOXact_GUC(false, level);
	SetUserIdAndSecContext(caller, context);
	return value;
}

/* The most that "SELECT target FROM table WHERE condition" gives in a table or its children, whose owners may differ. */
static int64
read_tree(Oid relation, const char *column, const char *target, const char *condition)
{
	List *tables;
	ListCell *cell;
	int64 most = 0;

	relation_close(open_readable(relation, column), NoLock);
	tables = find_all_inheritors(relation, AccessShareLock, NULL);

	/* One snapshot, taken after any wait for a lock, so that a row moving between partitions is seen. */
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (cell, tables)
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);

		if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE && !RELATION_IS_OTHER_TEMP(rel))
		{
			int64 value = read_as_owner(rel, psprintf("SELECT (%s)::bigint FROM ONLY %s WHERE %s LIMIT 1", target, name_of(rel), condition));

			most = Max(most, value);
		}
		relation_close(rel, NoLock);
	}
	PopActiveSnapshot();
	return most;
}

/* The bound also keeps out a numeric column's NaN. */
Datum
segid_highest_id(PG_FUNCTION_ARGS)
{
	const char *column = NameStr(*PG_GETARG_NAME(1));
	const char *quoted = quote_identifier(column);

	PG_RETURN_INT64(read_tree(PG_GETARG_OID(0), column, psprintf("greatest(max(%s), 0)", quoted),
							  psprintf("%s <= %lld", quoted, (long long) PG_GETARG_INT64(2))));
}

Datum
segid_has_values(PG_FUNCTION_ARGS)
{
	const char *column = NameStr(*PG_GETARG_NAME(1));

	PG_RETURN_BOOL(read_tree(PG_GETARG_OID(0), column, "1", psprintf("%s IS NOT NULL", quote_identifier(column))) > 0);
}

/* Reads with the caller's snapshot. It is bounded only under the planner settings of segid.id_ahead. */
Datum
segid_bounded_read(PG_FUNCTION_ARGS)
{
	enum
	{
		TABLE,
		COLUMN,
		INDEXED,
		AFTER,
		LAST,
		NODES,
		NODE
	};
	const char *column = NameStr(*PG_GETARG_NAME(COLUMN));
	Relation rel = open_readable(PG_GETARG_OID(TABLE), column);
	char *rows = psprintf("SELECT %s AS id FROM ONLY %s", quote_identifier(column), name_of(rel));
	char *range = psprintf("id > %lld AND id <= %lld", (long long) PG_GETARG_INT64(AFTER), (long long) PG_GETARG_INT64(LAST));
	int nodes = PG_GETARG_INT32(NODES);
	char *source;
	int64 id;

	if (rel->rd_rel->relkind != RELKIND_RELATION)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not an ordinary table", RelationGetRelationName(rel)));
	if (!PG_GETARG_BOOL(INDEXED))
	{
		BlockNumber blocks = RelationGetNumberOfBlocks(rel);

		/* OFFSET keeps the range from choosing an index in which the column is not the first. */
		source = psprintf("SELECT id FROM (%s WHERE ctid >= '(%u,0)' OFFSET 0) tail WHERE %s", rows, blocks - Min(blocks, TAIL_BLOCKS), range);
	}
	else if (nodes == 1)
		source = psprintf("SELECT id FROM (%s) every_row WHERE %s ORDER BY id DESC LIMIT 1", rows, range);
	else
		source = psprintf("SELECT id FROM (%s) every_row WHERE %s ORDER BY id LIMIT %d", rows, range, STRIPED_ROWS);

	id = read_as_owner(rel, psprintf("SELECT max(id)::bigint FROM (%s) ids WHERE id %% %d = %d", source, nodes, PG_GETARG_INT32(NODE)));
	relation_close(rel, NoLock);
	if (id == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}
