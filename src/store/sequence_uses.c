/*
 * sequence_uses.c
 *		Which columns draw from which sequences, and how.
 *
 * This reads the system catalogs by index and locks no table, so it takes the same time among
 * thousands of tables as among few. A table that is dropped meanwhile just has no uses.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "store/expression.h"
#include "store/sequence_uses.h"
#include "store/tables.h"

/* The state of a search through one table's columns. */
typedef struct Search
{
	const SegidNextvals *nextvals;
	const Node *value; /* the current column's default, without its casts */
	SegidUse common;   /* the fields that all uses in the current column share */
	List *uses;
} Search;

/* Finds the form of segid_nextval that has the first "count" of its two arguments. */
static Oid
find_nextval(Oid schema, int count)
{
	static const Oid types[] = {REGCLASSOID, TEXTOID};
	const oidvector *arguments = buildoidvector(types, count);

	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("segid_nextval"),
						   PointerGetDatum(arguments), ObjectIdGetDatum(schema));
}

/* Looks up both forms of segid_nextval in the current database. */
SegidNextvals
segid_nextvals(void)
{
	Oid schema = get_func_namespace(segid_function_oid("segid_nextval"));

	return (SegidNextvals){.plain = find_nextval(schema, 1), .identity = find_nextval(schema, 2)};
}

/*
 * Returns the word that stands for a value of attidentity in segid_nextval's second argument. Dumps
 * contain these words, so they must not change.
 */
const char *
segid_identity_name(char identity)
{
	return identity == ATTRIBUTE_IDENTITY_ALWAYS ? "always" : "by default";
}

/* Returns the value of attidentity that such a word stands for, or zero for any other text. */
static char
identity_named(const char *name)
{
	if (strcmp(name, segid_identity_name(ATTRIBUTE_IDENTITY_ALWAYS)) == 0)
		return ATTRIBUTE_IDENTITY_ALWAYS;
	if (strcmp(name, segid_identity_name(ATTRIBUTE_IDENTITY_BY_DEFAULT)) == 0)
		return ATTRIBUTE_IDENTITY_BY_DEFAULT;
	return '\0';
}

/*
 * Returns the table that owns a sequence, as a serial or an identity, and sets *column. Returns
 * InvalidOid if the sequence has no owner.
 */
Oid
segid_sequence_table(Oid sequence, AttrNumber *column)
{
	Oid table;
	int32 number;

	if (!sequenceIsOwned(sequence, DEPENDENCY_AUTO, &table, &number) &&
		!sequenceIsOwned(sequence, DEPENDENCY_INTERNAL, &table, &number))
		return InvalidOid;
	*column = (AttrNumber) number;
	return table;
}

/* Lists a table, and then the partitioned tables above it, from the nearest to the top. */
static List *
with_ancestors(Oid table)
{
	return lcons_oid(table, get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL);
}

/*
 * Returns the sequence of an identity column. From PostgreSQL 17, a partition shares the sequence
 * of the table at the top of its tree.
 */
static Oid
identity_sequence(Oid table, const char *column_name)
{
	Oid top = SEGID_PARTITIONS_SHARE_IDENTITY ? llast_oid(with_ancestors(table)) : table;
	AttrNumber column = get_attnum(top, column_name);
	ListCell *cell;

	foreach (cell, segid_dependents(RelationRelationId, top))
	{
		Form_pg_depend link = lfirst(cell);

		if (link->classid == RelationRelationId && link->refobjsubid == column &&
			link->deptype == DEPENDENCY_INTERNAL &&
			get_rel_relkind(link->objid) == RELKIND_SEQUENCE)
			return link->objid;
	}
	return InvalidOid;
}

/*
 * For a column that is an identity, or was one before segid_attach, returns the table on which the
 * identity was defined. That is this table or a partitioned table above it. Returns InvalidOid for
 * any other column, including one whose default was only copied from such a column.
 */
Oid
segid_identity_root(Oid table, const SegidUse *use)
{
	AttrNumber column = InvalidAttrNumber;
	Oid root;
	const char *name;

	if (use->identity == '\0' || !use->direct || use->of_domain)
		return InvalidOid;
	root = segid_sequence_table(use->sequence, &column);
	if (!list_member_oid(with_ancestors(table), root))
		return InvalidOid;
	name = get_attname(root, column, true);
	return name != NULL && get_attnum(table, name) == use->column ? root : InvalidOid;
}

/*
 * Returns a call's constant argument of the given type, or NULL. It goes by type because named
 * arguments can come in any order.
 */
static const Const *
constant_argument(const FuncExpr *call, Oid type)
{
	ListCell *cell;

	foreach (cell, call->args)
	{
		const Const *argument = (Const *) segid_without_casts(lfirst(cell));

		if (IsA(argument, Const) && argument->consttype == type && !argument->constisnull)
			return argument;
	}
	return NULL;
}

/* Adds a use in the current column to the result, for the caller to fill in. */
static SegidUse *
add_use(Search *search)
{
	SegidUse *use = palloc(sizeof(SegidUse));

	*use = search->common;
	search->uses = lappend(search->uses, use);
	return use;
}

/* An expression walker that adds a use for each call of nextval or segid_nextval. */
static bool
find_calls(Node *node, void *context)
{
	Search *search = context;
	const FuncExpr *call = (FuncExpr *) node;

	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) &&
		(call->funcid == F_NEXTVAL || call->funcid == search->nextvals->plain ||
		 call->funcid == search->nextvals->identity))
	{
		const Const *sequence = constant_argument(call, REGCLASSOID);
		const Const *identity = constant_argument(call, TEXTOID);
		SegidUse *use = add_use(search);

		use->sequence = sequence != NULL ? DatumGetObjectId(sequence->constvalue) : InvalidOid;
		use->served = call->funcid != F_NEXTVAL;
		use->direct = node == search->value;
		if (call->funcid == search->nextvals->identity && sequence != NULL && identity != NULL)
			use->identity = identity_named(TextDatumGetCString(identity->constvalue));
	}
	return expression_tree_walker(node, find_calls, context);
}

static bool
stores_rows(char relkind)
{
	return relkind == RELKIND_RELATION || relkind == RELKIND_PARTITIONED_TABLE ||
		   relkind == RELKIND_FOREIGN_TABLE;
}

/* Adds the uses of one column: its identity, or the calls in its own or its domain's default. */
static void
search_column(Search *search, Form_pg_attribute column)
{
	search->common = (SegidUse){.column = column->attnum};
	if (column->attidentity != '\0')
	{
		SegidUse *use = add_use(search);

		use->sequence = identity_sequence(column->attrelid, NameStr(column->attname));
		use->identity = column->attidentity;
		use->direct = true;
	}
	else if (column->atthasdef || get_typtype(column->atttypid) == TYPTYPE_DOMAIN)
	{
		Node *expression;

		/* A view's column can have the domain too, but only the table behind it draws. */
		search->common.of_domain = !column->atthasdef;
		if (search->common.of_domain && !stores_rows(get_rel_relkind(column->attrelid)))
			return;
		if (column->atthasdef)
			expression = segid_column_default(column->attrelid, column->attnum);
		else
			expression = get_typdefault(column->atttypid);
		search->value = segid_without_casts(expression);
		(void) find_calls(expression, search);
	}
}

/* Returns a list of SegidUse for a table, in the order of its columns. */
List *
segid_table_uses(Oid table, const SegidNextvals *nextvals)
{
	Relation catalog = table_open(AttributeRelationId, AccessShareLock);
	Search search = {.nextvals = nextvals};
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTGreaterStrategyNumber, F_INT2GT,
				Int16GetDatum(0));
	scan = systable_beginscan(catalog, AttributeRelidNumIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		search_column(&search, (Form_pg_attribute) GETSTRUCT(row));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return search.uses;
}

/* Appends the tables that have a column of the given domain. */
static List *
add_tables_with_domain(List *tables, Oid domain)
{
	ListCell *cell;

	foreach (cell, segid_dependents(TypeRelationId, domain))
	{
		Form_pg_depend link = lfirst(cell);

		if (link->classid == RelationRelationId && link->objsubid > 0)
			tables = lappend_oid(tables, link->objid);
	}
	return tables;
}

/*
 * Lists the tables that may draw from a sequence, each once; segid_table_uses tells whether they
 * do. It misses partitions that only share an identity, and defaults that look the sequence up by
 * name when they run, since neither has a dependency on it.
 */
List *
segid_sequence_tables(Oid sequence)
{
	AttrNumber column = InvalidAttrNumber;
	Oid owner = segid_sequence_table(sequence, &column);
	List *tables = OidIsValid(owner) ? list_make1_oid(owner) : NIL;
	ListCell *cell;

	foreach (cell, segid_dependents(RelationRelationId, sequence))
	{
		Form_pg_depend link = lfirst(cell);

		if (link->classid == AttrDefaultRelationId)
			tables = lappend_oid(tables, GetAttrDefaultColumnAddress(link->objid).objectId);
		else if (link->classid == TypeRelationId)
			tables = add_tables_with_domain(tables, link->objid);
	}
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}
