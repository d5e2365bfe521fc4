/*
 * attach.c
 *		Switching one column between the server's nextval and segid_nextval.
 *
 * This edits the catalogs, because ALTER TABLE cannot do the job. DROP IDENTITY drops the sequence,
 * with its position, grants and other users. SET DEFAULT blocks readers, takes a second lock for
 * each column, and does not always parse a default back into the same expression.
 *
 * Anyone can call these functions, so each checks under its locks all that it relies on. Each
 * returns the reason why it left the column alone, or NULL if there was none.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "store/citus.h"
#include "store/expression.h"
#include "store/sequence_uses.h"

/* This lock waits for transactions that inserted with the old default, and blocks no reader. */
#define TABLE_LOCK ShareRowExclusiveLock

PG_FUNCTION_INFO_V1(segid_convert_default);
PG_FUNCTION_INFO_V1(segid_convert_identity);

/* The arguments of segid_convert_default or segid_convert_identity, and what they lead to. */
typedef struct Conversion
{
	Oid table;
	const char *column_name;
	bool attach; /* false to detach */
	bool dry_run;

	SegidNextvals nextvals;
	LOCKMODE lock;
	const SegidUse *use; /* the column's first use of a sequence */
} Conversion;

/* Returns the reason why the caller may not change a table, or NULL. */
static const char *
table_obstacle(Oid table)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	const char *obstacle = NULL;
	Form_pg_class class;
	Oid extension;

	if (!HeapTupleIsValid(row))
		return "the table was dropped";
	class = (Form_pg_class) GETSTRUCT(row);
	extension = getExtensionOfObject(RelationRelationId, table);
	if (!has_privs_of_role(GetUserId(), class->relowner))
		obstacle =
			psprintf("table %s belongs to role %s", quote_identifier(NameStr(class->relname)),
					 quote_identifier(GetUserNameFromId(class->relowner, false)));
	else if (IsSystemClass(table, class) || isOtherTempNamespace(class->relnamespace))
		obstacle = "the table belongs to the server or to another connection";
	else if (segid_citus_manages(table))
		obstacle = "it is a Citus table, whose other nodes would not get the change";
	else if (OidIsValid(extension))
		obstacle = psprintf("the table is part of extension %s, so a dump would lose the change",
							quote_identifier(get_extension_name(extension)));
	ReleaseSysCache(row);
	return obstacle;
}

/* Returns the first use of a sequence by the converted column in a table or partition, or NULL. */
static const SegidUse *
first_use(const Conversion *conversion, Oid table)
{
	AttrNumber column = get_attnum(table, conversion->column_name);
	ListCell *cell;

	foreach (cell, segid_table_uses(table, &conversion->nextvals))
	{
		if (((SegidUse *) lfirst(cell))->column == column)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Reads the arguments, locks the table and finds the column. Returns the reason why it cannot be
 * converted, or NULL. The table is checked before the lock, so that nobody can lock another role's
 * table, and again after it, since it may have changed during the wait.
 */
static const char *
begin_conversion(FunctionCallInfo fcinfo, Conversion *conversion)
{
	const char *obstacle;

	conversion->table = PG_GETARG_OID(0);
	conversion->column_name = NameStr(*PG_GETARG_NAME(1));
	conversion->attach = PG_GETARG_BOOL(2);
	conversion->dry_run = PG_GETARG_BOOL(3);
	conversion->nextvals = segid_nextvals();
	conversion->lock = conversion->dry_run ? NoLock : TABLE_LOCK;

	obstacle = table_obstacle(conversion->table);
	if (obstacle == NULL && !conversion->dry_run)
	{
		PreventCommandIfReadOnly(conversion->attach ? "segid_attach()" : "segid_detach()");
		LockDatabaseObject(ProcedureRelationId, conversion->nextvals.plain, 0, AccessShareLock);
		LockRelationOid(conversion->table, conversion->lock);
		obstacle = table_obstacle(conversion->table);
	}
	if (obstacle != NULL)
		return obstacle;

	conversion->use = first_use(conversion, conversion->table);
	if (conversion->use == NULL)
		return "the column draws from no sequence";
	if (conversion->use->of_domain)
		return "the default is that of the column's domain: change it with ALTER DOMAIN";
	return NULL;
}

/* Makes the SQL function's result: the obstacle as text, or null. */
static Datum
end_conversion(FunctionCallInfo fcinfo, const char *obstacle)
{
	if (obstacle == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(obstacle));
}

/* Opens a locked table. Like ALTER TABLE, it refuses one that this session is still using. */
static Relation
open_for_change(const Conversion *conversion, Oid table)
{
	Relation rel = relation_open(table, NoLock);

	CheckTableNotInUse(rel, conversion->attach ? "segid_attach" : "segid_detach");
	return rel;
}

/* Returns the argument of a call that gives the sequence, without any "sequence =>" before it. */
static Node *
sequence_argument(const FuncExpr *call)
{
	Node *argument =
		exprType(linitial(call->args)) == TEXTOID ? llast(call->args) : linitial(call->args);

	return IsA(argument, NamedArgExpr) ? (Node *) ((NamedArgExpr *) argument)->arg : argument;
}

/* An expression walker that turns nextval into segid_nextval in place, or the reverse. */
static bool
redirect_calls(Node *node, void *context)
{
	const Conversion *conversion = context;
	const SegidNextvals *nextvals = &conversion->nextvals;
	FuncExpr *call = (FuncExpr *) node;
	Oid function;
	bool is_segid;

	if (node == NULL)
		return false;
	function = IsA(node, FuncExpr) ? call->funcid : InvalidOid;
	is_segid = function == nextvals->plain || function == nextvals->identity;
	if (OidIsValid(function) && (conversion->attach ? function == F_NEXTVAL : is_segid))
	{
		call->funcid = conversion->attach ? nextvals->plain : F_NEXTVAL;
		call->args = list_make1(sequence_argument(call));
	}
	return expression_tree_walker(node, redirect_calls, context);
}

/* Overwrites a column's default in pg_attrdef, and records its dependencies afresh. */
static void
replace_default(Relation table, AttrNumber column, Node *expression)
{
	Relation catalog = table_open(AttrDefaultRelationId, RowExclusiveLock);
	Oid table_oid = RelationGetRelid(table);
	ObjectAddress address = {AttrDefaultRelationId, GetAttrDefaultOid(table_oid, column), 0};
	ObjectAddress owner = {RelationRelationId, table_oid, column};
	int replaced = Anum_pg_attrdef_adbin;
	Datum value = CStringGetTextDatum(nodeToString(expression));
	bool null = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_attrdef_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(address.objectId));
	scan = systable_beginscan(catalog, AttrDefaultOidIndexId, true, NULL, 1, &key);
	row = systable_getnext(scan);
	if (!HeapTupleIsValid(row))
		elog(ERROR, "could not find default %u", address.objectId);
	row = heap_modify_tuple_by_cols(row, RelationGetDescr(catalog), 1, &replaced, &value, &null);
	systable_endscan(scan);
	CatalogTupleUpdate(catalog, &row->t_self, row);
	table_close(catalog, RowExclusiveLock);

	(void) deleteDependencyRecordsFor(address.classId, address.objectId, false);
	recordDependencyOn(&address,
					   &owner,
					   DEPENDENCY_AUTO);
	recordDependencyOnSingleRelExpr(&address, expression, table_oid,
									DEPENDENCY_NORMAL, DEPENDENCY_NORMAL, false);
	CacheInvalidateRelcache(table);
	InvokeObjectPostAlterHook(RelationRelationId, table_oid, column);
	CommandCounterIncrement();
}

/* Makes every nextval in a column's default a segid_nextval, or the reverse. */
Datum
segid_convert_default(PG_FUNCTION_ARGS)
{
	Conversion conversion;
	const char *obstacle = begin_conversion(fcinfo, &conversion);

	if (obstacle == NULL && conversion.use->identity != '\0' && !conversion.use->served)
		obstacle = "it is an identity column";
	if (obstacle == NULL && !conversion.dry_run)
	{
		Relation table = open_for_change(&conversion, conversion.table);
		Node *expression = segid_column_default(conversion.table, conversion.use->column);

		(void) redirect_calls(expression, &conversion);
		replace_default(table, conversion.use->column, expression);
		relation_close(table, NoLock);
	}
	return end_conversion(fcinfo, obstacle);
}

static void
set_attidentity(Oid table, AttrNumber column, char identity)
{
	Relation catalog = table_open(AttributeRelationId, RowExclusiveLock);
	HeapTuple row = SearchSysCacheCopyAttNum(table, column);

	((Form_pg_attribute) GETSTRUCT(row))->attidentity = identity;
	CatalogTupleUpdate(catalog, &row->t_self, row);
	table_close(catalog, RowExclusiveLock);
	InvokeObjectPostAlterHook(RelationRelationId, table, column);
	CommandCounterIncrement();
}

/* Builds what the parser would make of DEFAULT segid_nextval('sequence', 'kind of identity'). */
static Node *
default_for_identity(const Conversion *conversion, Oid type)
{
	Datum sequence = ObjectIdGetDatum(conversion->use->sequence);
	Datum kind = CStringGetTextDatum(segid_identity_name(conversion->use->identity));
	Const *first = makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid), sequence, false, true);
	Const *second = makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, kind, false, false);
	List *arguments = list_make2(first, second);
	FuncExpr *call = makeFuncExpr(conversion->nextvals.identity, INT8OID, arguments, InvalidOid,
								  DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL);

	return coerce_to_target_type(NULL, (Node *) call, INT8OID, type, -1, COERCION_ASSIGNMENT,
								 COERCE_IMPLICIT_CAST, -1);
}

/* Tells whether a table's column has the default that segid_attach put in the identity's place. */
static bool
stands_for_identity(const Conversion *conversion, Oid table)
{
	const SegidUse *use = first_use(conversion, table);

	return use != NULL && use->served && use->sequence == conversion->use->sequence &&
		   segid_identity_root(table, use) == conversion->table;
}

/*
 * Tells whether attidentity is set in this table when the column is an identity. Before PostgreSQL
 * 17 it is set only in the identity's own table, and not in its partitions.
 */
static bool
carries_identity(const Conversion *conversion, Oid table)
{
	return table == conversion->table || SEGID_PARTITIONS_SHARE_IDENTITY;
}

/* Returns why the column of a table or partition cannot become an identity again, or NULL. */
static const char *
identity_obstacle(const Conversion *conversion, Oid table)
{
	HeapTuple row = SearchSysCacheCopyAttName(table, conversion->column_name);
	Form_pg_attribute column;

	if (!carries_identity(conversion, table) || !HeapTupleIsValid(row))
		return NULL;
	column = (Form_pg_attribute) GETSTRUCT(row);
	if (column->atttypid != INT2OID && column->atttypid != INT4OID && column->atttypid != INT8OID)
		return "an identity column must be smallint, integer or bigint: change its type or its default";
	if (!column->attnotnull)
		return "an identity column must be NOT NULL: make it so, or change its default";
	if (column->attidentity != '\0' ||
		(column->atthasdef && !stands_for_identity(conversion, table)))
		return psprintf("partition %s has a default of its own: drop that first",
						quote_identifier(get_rel_name(table)));
	if (SEGID_PARTITIONS_SHARE_IDENTITY && table == conversion->table &&
		get_rel_relispartition(table))
		return "a partition cannot have an identity of its own: change its default";
	return NULL;
}

/* Converts the column of the identity's table, or of one of its partitions. */
static void
convert_identity_column(const Conversion *conversion, Oid table)
{
	Relation rel = open_for_change(conversion, table);
	AttrNumber column = get_attnum(table, conversion->column_name);

	if (conversion->attach && carries_identity(conversion, table))
	{
		Node *expression = default_for_identity(conversion, get_atttype(table, column));

		set_attidentity(table, column, '\0');
		(void) StoreAttrDefault(rel, column, expression, false);
		CommandCounterIncrement();
	}
	if (!conversion->attach && stands_for_identity(conversion, table))
	{
		RemoveAttrDefault(table, column, DROP_RESTRICT, true, false);
		CommandCounterIncrement();
	}
	if (!conversion->attach && carries_identity(conversion, table))
		set_attidentity(table, column, conversion->use->identity);
	relation_close(rel, NoLock);
}

/*
 * Makes an identity's sequence a serial's, or the reverse. They differ only in the kind of their
 * dependency on the column.
 */
static void
convert_ownership(const Conversion *conversion)
{
	ObjectAddress sequence = {RelationRelationId, conversion->use->sequence, 0};
	ObjectAddress column = {RelationRelationId, conversion->table, conversion->use->column};
	DependencyType old_kind = conversion->attach ? DEPENDENCY_INTERNAL : DEPENDENCY_AUTO;
	DependencyType new_kind = conversion->attach ? DEPENDENCY_AUTO : DEPENDENCY_INTERNAL;

	(void) deleteDependencyRecordsForClass(sequence.classId, sequence.objectId, RelationRelationId,
										   old_kind);
	recordDependencyOn(&sequence, &column, new_kind);
	CommandCounterIncrement();
}

/*
 * Checks the table and all its partitions, and converts them only if every one can be. Returns the
 * first obstacle, or NULL.
 */
static const char *
convert_identity(const Conversion *conversion)
{
	List *members = list_make1_oid(conversion->table);
	ListCell *cell;

	/*
	 * The table's lock protects an identity's sequence. A serial's could be dropped or given to
	 * another column meanwhile, so lock it too.
	 */
	if (!conversion->attach && !conversion->dry_run && OidIsValid(conversion->use->sequence))
		LockRelationOid(conversion->use->sequence, RowExclusiveLock);
	if (segid_identity_root(conversion->table, conversion->use) != conversion->table ||
		conversion->use->served == conversion->attach)
		return conversion->attach ? "the column has no identity of its own"
								  : "the column had no identity of its own";

	if (get_rel_relkind(conversion->table) == RELKIND_PARTITIONED_TABLE)
		members = find_all_inheritors(conversion->table, conversion->lock, NULL);
	foreach (cell, members)
	{
		const char *obstacle = table_obstacle(lfirst_oid(cell));

		if (obstacle == NULL && !conversion->attach)
			obstacle = identity_obstacle(conversion, lfirst_oid(cell));
		if (obstacle != NULL)
			return obstacle;
	}
	if (conversion->dry_run)
		return NULL;
	foreach (cell, members)
		convert_identity_column(conversion, lfirst_oid(cell));
	convert_ownership(conversion);
	return NULL;
}

/* Makes an identity column a serial on the same sequence, or the reverse, with its partitions. */
Datum
segid_convert_identity(PG_FUNCTION_ARGS)
{
	Conversion conversion;
	const char *obstacle = begin_conversion(fcinfo, &conversion);

	return end_conversion(fcinfo, obstacle != NULL ? obstacle : convert_identity(&conversion));
}
