/*
 * guards.c
 *		Reading the triggers that segid_guard has made.
 *
 * The triggers are the only record of a guard, so it follows its table through dumps and renames.
 * Their WHEN clause names the column and the source, and their one argument is the grace in
 * seconds. This reads the catalogs by index, and locks no table.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "store/expression.h"
#include "store/guards.h"

#define NEEDED_EVENTS (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE)

/* Returns the function of a guard's triggers. It is invalid until the update to version 1.2. */
Oid
segid_guard_function(void)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("horizon_guard"),
						   PointerGetDatum(buildoidvector(NULL, 0)),
						   ObjectIdGetDatum(get_namespace_oid("segid", true)));
}

/* An expression walker that finds the column and the source in a WHEN clause. */
static bool
read_condition(Node *node, void *context)
{
	SegidGuard *guard = context;
	const Const *constant = (Const *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Var) && ((Var *) node)->varattno > 0)
		guard->column = ((Var *) node)->varattno;
	else if (IsA(node, Const) && !constant->constisnull && constant->consttype == TEXTOID)
		guard->source.tag = TextDatumGetCString(constant->constvalue);
	else if (IsA(node, Const) && !constant->constisnull && constant->consttype == REGCLASSOID)
		guard->source.sequence = DatumGetObjectId(constant->constvalue);
	return expression_tree_walker(node, read_condition, context);
}

static FullTransactionId
writer_of(HeapTuple row)
{
	TransactionId xid = HeapTupleHeaderGetXmin(row->t_data);
	FullTransactionId next = ReadNextFullTransactionId();

	if (!TransactionIdIsNormal(xid))
		return InvalidFullTransactionId;
	return FullTransactionIdFromU64(next.value - (uint32) (XidFromFullTransactionId(next) - xid));
}

/* Returns the guard that a trigger is part of, and adds it to the list if it is not there. */
static SegidGuard *
guard_of(List **guards, const SegidGuard *found)
{
	ListCell *cell;

	foreach (cell, *guards)
	{
		SegidGuard *guard = lfirst(cell);

		if (guard->column == found->column && segid_same_source(guard->source, found->source))
			return guard;
	}
	*guards = lappend(*guards, memcpy(palloc(sizeof(SegidGuard)), found, sizeof(SegidGuard)));
	return llast(*guards);
}

/* Adds a row of pg_trigger to a list of guards, if it has a guard's WHEN clause. */
static List *
add_trigger(List *guards, HeapTuple row, TupleDesc description)
{
	Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(row);
	SegidGuard found = {.table = trigger->tgrelid, .cloned = OidIsValid(trigger->tgparentid)};
	SegidGuard *guard;
	bool null;
	Datum condition = heap_getattr(row, Anum_pg_trigger_tgqual, description, &null);

	if (!null)
		(void) read_condition(stringToNode(TextDatumGetCString(condition)), &found);
	if (found.column == InvalidAttrNumber ||
		(found.source.tag != NULL) == OidIsValid(found.source.sequence))
		return guards;

	guard = guard_of(&guards, &found);
	guard->triggers = lappend_oid(guard->triggers, trigger->oid);
	guard->made_by.value = Max(guard->made_by.value, writer_of(row).value);
	if (trigger->tgnargs > 0)
	{
		Datum arguments = heap_getattr(row, Anum_pg_trigger_tgargs, description, &null);

		guard->grace_seconds = Max(strtod(VARDATA_ANY(DatumGetByteaPP(arguments)), NULL), 0);
	}
	if (trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN || trigger->tgenabled == TRIGGER_FIRES_ALWAYS)
		guard->events |= trigger->tgtype & NEEDED_EVENTS;
	guard->works = guard->events == NEEDED_EVENTS;
	return guards;
}

/* Returns a SegidGuard for each guarded column of a table. */
List *
segid_table_guards(Oid table)
{
	Oid function = segid_guard_function();
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *guards = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		if (((Form_pg_trigger) GETSTRUCT(row))->tgfoid == function)
			guards = add_trigger(guards, row, RelationGetDescr(catalog));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return guards;
}

/*
 * Returns the table of a trigger, if that may guard a source. A partition's copy that is enabled
 * says no more than its original, so it is left out.
 */
static Oid
table_to_examine(Relation catalog, Oid oid, SegidSource source)
{
	Oid table = InvalidOid;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(oid));
	scan = systable_beginscan(catalog, TriggerOidIndexId, true, NULL, 1, &key);
	row = systable_getnext(scan);
	if (HeapTupleIsValid(row))
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(row);
		List *guards = NIL;

		if (!OidIsValid(trigger->tgparentid) || trigger->tgenabled != TRIGGER_FIRES_ON_ORIGIN)
			guards = add_trigger(NIL, row, RelationGetDescr(catalog));
		if (guards != NIL && segid_same_source(((SegidGuard *) linitial(guards))->source, source))
			table = trigger->tgrelid;
	}
	systable_endscan(scan);
	return table;
}

/* Lists the tables that have a guard of a source, perhaps more than once. */
List *
segid_guarded_tables(SegidSource source)
{
	Oid function = segid_guard_function();
	Relation catalog;
	List *tables = NIL;
	ListCell *cell;

	if (!OidIsValid(function))
		return NIL;
	catalog = table_open(TriggerRelationId, AccessShareLock);
	foreach (cell, source.tag != NULL ? segid_dependents(ProcedureRelationId, function)
									  : segid_dependents(RelationRelationId, source.sequence))
	{
		Form_pg_depend link = lfirst(cell);
		Oid table = InvalidOid;

		if (link->classid == TriggerRelationId)
			table = table_to_examine(catalog, link->objid, source);
		if (OidIsValid(table))
			tables = lappend_oid(tables, table);
	}
	table_close(catalog, AccessShareLock);
	return tables;
}
