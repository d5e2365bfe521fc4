/*
 * expression.c
 *		Reading stored expressions, and what depends on what.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_depend.h"
#include "nodes/primnodes.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "store/expression.h"

/* Strips casts, COLLATE clauses and an argument's name from the top of an expression. */
Node *
segid_without_casts(Node *node)
{
	while (node != NULL)
	{
		if (IsA(node, RelabelType))
			node = (Node *) ((RelabelType *) node)->arg;
		else if (IsA(node, CoerceToDomain))
			node = (Node *) ((CoerceToDomain *) node)->arg;
		else if (IsA(node, CollateExpr))
			node = (Node *) ((CollateExpr *) node)->arg;
		else if (IsA(node, FuncExpr) && (((FuncExpr *) node)->funcformat == COERCE_IMPLICIT_CAST ||
										 ((FuncExpr *) node)->funcformat == COERCE_EXPLICIT_CAST))
			node = linitial(((FuncExpr *) node)->args);
		else if (IsA(node, NamedArgExpr))
			node = (Node *) ((NamedArgExpr *) node)->arg;
		else
			break;
	}
	return node;
}

/* Returns a column's own default, or NULL. It does not open or lock the column's table. */
Node *
segid_column_default(Oid table, AttrNumber column)
{
	Relation catalog = table_open(AttrDefaultRelationId, AccessShareLock);
	Node *expression = NULL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], Anum_pg_attrdef_adrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	ScanKeyInit(&keys[1], Anum_pg_attrdef_adnum, BTEqualStrategyNumber, F_INT2EQ,
				Int16GetDatum(column));
	scan = systable_beginscan(catalog, AttrDefaultIndexId, true, NULL, lengthof(keys), keys);
	row = systable_getnext(scan);
	if (HeapTupleIsValid(row))
	{
		bool null;
		Datum tree = heap_getattr(row, Anum_pg_attrdef_adbin, RelationGetDescr(catalog), &null);

		expression = stringToNode(TextDatumGetCString(tree));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return expression;
}

/* Returns a Form_pg_depend for each object that depends on the given one or on its columns. */
List *
segid_dependents(Oid class, Oid object)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	List *found = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(class));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		found = lappend(found, GETSTRUCT(heap_copytuple(row)));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}
