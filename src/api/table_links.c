/*
 * table_links.c
 *		Which tables a command has made the partitions or inheritance children of others.
 *
 * No row trigger sees the rows that arrive with an attached table, and an inheritance child gets
 * none of its parent's triggers. So event triggers look at the commands that make or link tables.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "nodes/parsenodes.h"
#include "utils/fmgroids.h"

#include "api/table_links.h"

/* The command has locked the table, if that exists. */
static Oid
table_named(const RangeVar *name)
{
	return RangeVarGetRelid(name, NoLock, true);
}

/*
 * Visits a table that CREATE TABLE ... INHERITS has made, which with IF NOT EXISTS it may not have.
 * Its parents are read from the catalog, since its own name may now hide one of theirs.
 */
static void
visit_created(const CreateStmt *command, SegidLinkVisitor visit)
{
	bool inherits = command->inhRelations != NIL && command->partbound == NULL;
	Oid child = inherits ? table_named(command->relation) : InvalidOid;
	Relation catalog;
	SysScanDesc scan;
	ScanKeyData key;
	HeapTuple row;

	if (!OidIsValid(child))
		return;
	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(child));
	catalog = relation_open(InheritsRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)))
			visit(((Form_pg_inherits) GETSTRUCT(row))->inhparent, child);
	systable_endscan(scan);
	relation_close(catalog, AccessShareLock);
}

static void
visit_named(const RangeVar *parent_name, const RangeVar *child_name, SegidLinkVisitor visit)
{
	Oid parent = table_named(parent_name);
	Oid child = table_named(child_name);

	if (OidIsValid(parent) && OidIsValid(child))
		visit(parent, child);
}

static void
visit_altered(const AlterTableStmt *command, SegidLinkVisitor visit)
{
	ListCell *cell;

	foreach (cell, command->cmds)
	{
		const AlterTableCmd *step = lfirst(cell);

		if (step->subtype == AT_AttachPartition)
			visit_named(command->relation, ((PartitionCmd *) step->def)->name, visit);
		else if (step->subtype == AT_AddInherit)
			visit_named((RangeVar *) step->def, command->relation, visit);
	}
}

/* Visits the links of a command that has ended. A partition that it has created is empty. */
void
segid_visit_links(const Node *command, SegidLinkVisitor visit)
{
	ListCell *cell;

	if (IsA(command, CreateStmt))
		visit_created((const CreateStmt *) command, visit);
	else if (IsA(command, AlterTableStmt))
		visit_altered((const AlterTableStmt *) command, visit);
	else if (IsA(command, CreateSchemaStmt))
		foreach (cell, ((const CreateSchemaStmt *) command)->schemaElts)
			if (IsA(lfirst(cell), CreateStmt))
				visit_created(lfirst(cell), visit);
}
