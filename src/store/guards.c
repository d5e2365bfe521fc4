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
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/invalidation.h"
#include "store/expression.h"
#include "store/guards.h"
#include "store/replication.h"

#define NEEDED_EVENTS (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE)

/* Rises with each change of a relation, once all_guards has been called. */
static uint64 change_count = 1;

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

/* Returns why rows can enter a table without firing its triggers, if they can. */
SegidBypass
segid_table_bypass(Oid table)
{
	if (get_rel_relkind(table) == RELKIND_FOREIGN_TABLE)
		return SEGID_BYPASS_FOREIGN;
	return segid_relation_subscribed(table) ? SEGID_BYPASS_SUBSCRIPTION : SEGID_NO_BYPASS;
}

/* Returns the guard that one trigger belongs to, or NULL if it is none's or a partition's copy. */
static SegidGuard *
read_trigger(Relation catalog, Oid oid)
{
	List *guards = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(oid));
	scan = systable_beginscan(catalog, TriggerOidIndexId, true, NULL, 1, &key);
	row = systable_getnext(scan);
	if (HeapTupleIsValid(row) && !OidIsValid(((Form_pg_trigger) GETSTRUCT(row))->tgparentid))
		guards = add_trigger(NIL, row, RelationGetDescr(catalog));
	systable_endscan(scan);
	return guards != NIL ? linitial(guards) : NULL;
}

/* Does read_trigger for the triggers that depend on a sequence, or if that is invalid for all. */
static List *
read_triggers(Oid sequence)
{
	Oid function = segid_guard_function();
	Relation catalog;
	List *guards = NIL;
	ListCell *cell;

	if (!OidIsValid(function))
		return NIL;
	catalog = table_open(TriggerRelationId, AccessShareLock);
	foreach (cell, OidIsValid(sequence) ? segid_dependents(RelationRelationId, sequence)
										: segid_dependents(ProcedureRelationId, function))
	{
		Form_pg_depend link = lfirst(cell);
		SegidGuard *guard = NULL;

		if (link->classid == TriggerRelationId)
			guard = read_trigger(catalog, link->objid);
		if (guard != NULL)
			guards = lappend(guards, guard);
	}
	table_close(catalog, AccessShareLock);
	return guards;
}

static void
relation_changed(Oid relation)
{
	change_count++;
}

/*
 * Does read_triggers for all guards, and keeps the list until a relation changes. A tag's triggers
 * depend on no object of its own, so a view of many tags would otherwise read them all for each.
 */
static const List *
all_guards(void)
{
	static MemoryContext context = NULL;
	static List *guards = NIL;
	static uint64 read_at = 0;
	MemoryContext old_context;
	uint64 changes;

	if (context == NULL)
	{
		context = AllocSetContextCreate(CacheMemoryContext, "segid guards", ALLOCSET_SMALL_SIZES);
		segid_watch_relations(relation_changed);
	}
	AcceptInvalidationMessages();
	changes = change_count;
	if (read_at == changes)
		return guards;
	MemoryContextReset(context);
	old_context = MemoryContextSwitchTo(context);
	guards = read_triggers(InvalidOid);
	MemoryContextSwitchTo(old_context);
	read_at = changes;
	return guards;
}

/* Lists the tables that have a guard of a source, apart from partitions. */
List *
segid_guarded_tables(SegidSource source)
{
	const List *guards = source.tag != NULL ? all_guards() : read_triggers(source.sequence);
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, guards)
	{
		const SegidGuard *guard = lfirst(cell);

		if (segid_same_source(guard->source, source))
			tables = list_append_unique_oid(tables, guard->table);
	}
	return tables;
}

/* Lists the permanent sequences that have a guard. */
List *
segid_guarded_sequences(void)
{
	const List *guards = all_guards();
	List *sequences = NIL;
	ListCell *cell;

	foreach (cell, guards)
	{
		Oid sequence = ((SegidGuard *) lfirst(cell))->source.sequence;

		if (OidIsValid(sequence) && get_rel_relkind(sequence) == RELKIND_SEQUENCE &&
			get_rel_persistence(sequence) == RELPERSISTENCE_PERMANENT)
			sequences = list_append_unique_oid(sequences, sequence);
	}
	return sequences;
}
