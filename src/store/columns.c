/*
 * columns.c
 *		The columns whose defaults draw from a tag.
 *
 * The catalogs cannot be searched by a default's argument. So the first time that a connection asks
 * about a tag, it reads every default and builds a cache of which tables name which tags. From then
 * on it rereads only the tables that invalidation messages name. The cache only says where to look:
 * stale entries stay in it, and each answer comes from the catalogs.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "store/columns.h"
#include "store/expression.h"
#include "store/tables.h"

#define INITIAL_CACHE_SIZE 256
#define MAX_CHANGED_TABLES 1024
#define BIGINT_DIGITS 19

/* How numeric packs its precision and its signed scale into a type modifier. */
#define NUMERIC_PRECISION(modifier) (((modifier) -VARHDRSZ) >> 16)
#define NUMERIC_SCALE(modifier) (((((modifier) -VARHDRSZ) & 0x7ff) ^ 1024) - 1024)

/* The state of a search for the calls of one function in one expression. */
typedef struct Search
{
	Oid function;
	const Node *value; /* the expression, without its casts */
	List *calls;
} Search;

/* An entry of the cache: the tables whose defaults may name a tag with this hash value. */
typedef struct TagTables
{
	uint32 tag_hash;
	List *tables;
} TagTables;

/* What scan_defaults does with a default and the SegidCalls in it. Returns the new result. */
typedef List *(*DefaultVisitor)(List *result, const FormData_pg_attrdef *row, List *calls);

static MemoryContext cache_context = NULL;
static HTAB *cache = NULL;

/* The OID of segid_next for which the cache was built. Invalid if it must be built again. */
static Oid cached_function = InvalidOid;

/* The tables that have been invalidated since the cache was last brought up to date. */
static Oid changed_tables[MAX_CHANGED_TABLES];
static int changed_count = 0;

/* The domains whose default calls segid_next. */
static List *domains = NIL;
static bool domains_known = false;

/* An expression walker that collects the calls whose tag is a constant. */
static bool
find_calls(Node *node, void *context)
{
	Search *search = context;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_calls, context, 0);
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == search->function &&
		((FuncExpr *) node)->args != NIL)
	{
		const Const *tag = (Const *) segid_without_casts(linitial(((FuncExpr *) node)->args));

		if (IsA(tag, Const) && !tag->constisnull &&
			(tag->consttype == TEXTOID || tag->consttype == VARCHAROID))
		{
			SegidCall *call = palloc(sizeof(SegidCall));

			*call = (SegidCall){TextDatumGetCString(tag->constvalue), node == search->value};
			search->calls = lappend(search->calls, call);
		}
	}
	return expression_tree_walker(node, find_calls, context);
}

/*
 * Returns a SegidCall for each call of "function" in the text of a pg_node_tree, except for calls
 * that compute their tag. A search of the text saves parsing the many expressions that have none.
 */
List *
segid_calls_in(const char *expression, Oid function)
{
	char mention[sizeof(":funcid 4294967295 ")];
	Search search = {function, NULL, NIL};
	Node *tree;

	snprintf(mention, sizeof(mention), ":funcid %u ", function);
	if (strstr(expression, mention) == NULL)
		return NIL;
	tree = stringToNode(expression);
	search.value = segid_without_casts(tree);
	(void) find_calls(tree, &search);
	return search.calls;
}

/*
 * Returns the largest ID that a type can store, or -1 unless it is an integer type or numeric. A
 * domain counts as its base type.
 */
int64
segid_type_max(Oid type, int32 modifier)
{
	int64 limit = 1;
	int digits;

	switch (getBaseTypeAndTypmod(type, &modifier))
	{
		case INT2OID:
			return PG_INT16_MAX;
		case INT4OID:
			return PG_INT32_MAX;
		case INT8OID:
			return PG_INT64_MAX;
		case NUMERICOID:
			if (modifier < 0)
				return PG_INT64_MAX;
			digits = NUMERIC_PRECISION(modifier) - NUMERIC_SCALE(modifier);
			if (digits >= BIGINT_DIGITS)
				return PG_INT64_MAX;
			while (digits-- > 0)
				limit *= 10;
			return limit - 1;
		default:
			return -1;
	}
}

/*
 * Appends a SegidColumn for each of the calls in a column's default. The default of a domain counts
 * only if the column has none of its own.
 */
static List *
add_column(List *columns, Oid table, AttrNumber number, List *calls, bool from_domain)
{
	HeapTuple row = calls != NIL ? SearchSysCacheAttNum(table, number) : NULL;
	Form_pg_attribute attribute;
	ListCell *cell;

	if (!HeapTupleIsValid(row))
		return columns;
	attribute = (Form_pg_attribute) GETSTRUCT(row);
	foreach (cell, from_domain && attribute->atthasdef ? NIL : calls)
	{
		const SegidCall *call = lfirst(cell);
		SegidColumn *column = palloc(sizeof(SegidColumn));

		column->tag = call->tag;
		column->table = table;
		column->name = attribute->attname;
		column->type_max = -1;
		if (call->direct)
			column->type_max = segid_type_max(attribute->atttypid, attribute->atttypmod);
		columns = lappend(columns, column);
	}
	ReleaseSysCache(row);
	return columns;
}

/* Removes the calls that draw from other tags. Keeps them all if "tag" is NULL. */
static List *
calls_of_tag(const char *tag, List *calls)
{
	ListCell *cell;

	foreach (cell, calls)
		if (tag != NULL && strcmp(((SegidCall *) lfirst(cell))->tag, tag) != 0)
			calls = foreach_delete_current(calls, cell);
	return calls;
}

/*
 * Calls "visit" for each default of a table, or of every table if "table" is invalid. Each visit
 * gets the result of the one before, and the last result is returned.
 */
static List *
scan_defaults(Oid table, Oid function, const char *tag,
			  DefaultVisitor visit, List *result)
{
	Relation rel = table_open(AttrDefaultRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_attrdef_adrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(rel, AttrDefaultIndexId, OidIsValid(table), NULL, OidIsValid(table),
							  &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		char *expression = TextDatumGetCString(segid_table_column(rel, row, Anum_pg_attrdef_adbin));

		CHECK_FOR_INTERRUPTS();
		result = visit(result, (Form_pg_attrdef) GETSTRUCT(row),
					   calls_of_tag(tag, segid_calls_in(expression, function)));
		pfree(expression);
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return result;
}

/* A DefaultVisitor that builds a list of SegidColumn. */
static List *
collect_column(List *columns, const FormData_pg_attrdef *row, List *calls)
{
	return add_column(columns, row->adrelid, row->adnum, calls, false);
}

static uint32
hash_tag(const char *tag)
{
	return hash_bytes((const unsigned char *) tag, (int) strlen(tag));
}

static void
sort_and_deduplicate(List *tables)
{
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
}

/* A DefaultVisitor that records the table in the cache, under each tag that the default names. */
static List *
cache_table(List *unused, const FormData_pg_attrdef *row, List *calls)
{
	MemoryContext old_context = MemoryContextSwitchTo(cache_context);
	ListCell *cell;

	foreach (cell, calls)
	{
		uint32 hash = hash_tag(((SegidCall *) lfirst(cell))->tag);
		bool found;
		TagTables *entry = hash_search(cache, &hash, HASH_ENTER, &found);

		if (!found)
			entry->tables = NIL;

		/*
		 * A table is added again each time that it changes. Remove the duplicates whenever the list
		 * is full, so that it does not grow without limit.
		 */
		if (entry->tables != NIL && entry->tables->length == entry->tables->max_length)
			sort_and_deduplicate(entry->tables);
		entry->tables = lappend_oid(entry->tables, row->adrelid);
	}
	MemoryContextSwitchTo(old_context);
	return NIL;
}

/*
 * The invalidation callback for relations. It may not read the catalogs, so it only queues the
 * table. If all tables are invalidated, or the queue is full, the cache is built again.
 */
static void
table_changed(Oid table)
{
	if (!OidIsValid(table) || changed_count == MAX_CHANGED_TABLES)
		cached_function = InvalidOid;
	else if (changed_count == 0 || changed_tables[changed_count - 1] != table)
		changed_tables[changed_count++] = table;
}

/* The invalidation callback for types. Any change may have been to a domain's default. */
static void
type_changed(Datum arg, int cache, uint32 hash)
{
	domains_known = false;
}

/* Empties the cache. The first call also registers the invalidation callbacks. */
static void
reset_cache(Oid function)
{
	HASHCTL options = {.keysize = sizeof(uint32), .entrysize = sizeof(TagTables)};

	if (cache_context == NULL)
	{
		cache_context =
			AllocSetContextCreate(TopMemoryContext, "segid columns", ALLOCSET_DEFAULT_SIZES);
		segid_watch_relations(table_changed);
		CacheRegisterSyscacheCallback(TYPEOID, type_changed, (Datum) 0);
	}
	MemoryContextReset(cache_context);
	options.hcxt = cache_context;
	cache = hash_create("segid columns", INITIAL_CACHE_SIZE, &options,
						HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	domains = NIL;
	domains_known = false;
	changed_count = 0;
	cached_function = function;
}

static List *
domains_that_call(Oid function)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, segid_dependents(ProcedureRelationId, function))
		if (((Form_pg_depend) lfirst(cell))->classid == TypeRelationId)
			found = list_append_unique_oid(found, ((Form_pg_depend) lfirst(cell))->objid);
	return found;
}

/*
 * Brings the cache up to date. Reading the catalogs can process more invalidation messages, so each
 * piece of work is marked as done before its read, and the loop runs until none is left.
 */
static void
update_cache(Oid function)
{
	while (cached_function != function || changed_count > 0 || !domains_known)
	{
		if (cached_function != function)
		{
			reset_cache(function);
			(void) scan_defaults(InvalidOid, function, NULL, cache_table, NIL);
		}
		else if (changed_count > 0)
			(void) scan_defaults(changed_tables[--changed_count], function, NULL, cache_table, NIL);
		else
		{
			List *found;
			MemoryContext old_context;

			domains_known = true;
			found = domains_that_call(function);
			old_context = MemoryContextSwitchTo(cache_context);
			list_free(domains);
			domains = list_copy(found);
			MemoryContextSwitchTo(old_context);
		}
	}
}

/*
 * Returns the tables whose defaults may name a tag. The list belongs to the cache. An error may
 * leave the cache incomplete, so it is then built again.
 */
static List *
cached_tables(const char *tag, Oid function)
{
	uint32 hash = hash_tag(tag);
	TagTables *entry;

	AcceptInvalidationMessages();
	PG_TRY();
	{
		update_cache(function);
	}
	PG_CATCH();
	{
		cached_function = InvalidOid;
		PG_RE_THROW();
	}
	PG_END_TRY();
	entry = hash_search(cache, &hash, HASH_FIND, NULL);
	if (entry == NULL)
		return NIL;
	sort_and_deduplicate(entry->tables);
	return entry->tables;
}

/* Appends the columns that draw from a tag through the default of a domain. */
static List *
add_domain_columns(List *columns, Oid domain, Oid function, const char *tag)
{
	HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(domain));
	List *calls = NIL;
	ListCell *cell;
	Datum expression;
	bool isnull;

	if (!HeapTupleIsValid(row))
		return columns;
	expression = SysCacheGetAttr(TYPEOID, row, Anum_pg_type_typdefaultbin, &isnull);
	if (!isnull)
		calls = calls_of_tag(tag, segid_calls_in(TextDatumGetCString(expression), function));
	ReleaseSysCache(row);

	foreach (cell, calls != NIL ? segid_dependents(TypeRelationId, domain) : NIL)
	{
		const FormData_pg_depend *user = lfirst(cell);
		char kind = get_rel_relkind(user->objid);

		if (user->classid == RelationRelationId && user->objsubid > 0 &&
			get_atttype(user->objid, (AttrNumber) user->objsubid) == domain &&
			(kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
			 kind == RELKIND_FOREIGN_TABLE))
			columns = add_column(columns, user->objid, (AttrNumber) user->objsubid, calls, true);
	}
	return columns;
}

/* Returns a SegidColumn for each column that draws from a tag, in no order. It locks no table. */
List *
segid_columns_of(const char *tag)
{
	Oid function = segid_function_oid("segid_next");
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, cached_tables(tag, function))
		columns = scan_defaults(lfirst_oid(cell), function, tag, collect_column, columns);
	foreach (cell, domains)
		columns = add_domain_columns(columns, lfirst_oid(cell), function, tag);
	return columns;
}

/* Like segid_columns_of for one table, but it may add other tables' columns of the same domain. */
List *
segid_table_columns_of(const char *tag, Oid table)
{
	Oid function = segid_function_oid("segid_next");
	List *columns = scan_defaults(table, function, tag, collect_column, NIL);
	ListCell *cell;

	if (!domains_known)
		(void) cached_tables(tag, function);
	foreach (cell, domains)
		columns = add_domain_columns(columns, lfirst_oid(cell), function, tag);
	return columns;
}

/*
 * Returns the largest ID that fits the narrowest column that draws from a tag, or PG_INT64_MAX if
 * there is none. Columns that cannot store an ID above "above" are left out.
 */
int64
segid_narrowest_column(const char *tag, int64 above)
{
	int64 narrowest = PG_INT64_MAX;
	ListCell *cell;

	if (!OidIsValid(segid_function_find("segid_next")))
		return narrowest;
	foreach (cell, segid_columns_of(tag))
	{
		const SegidColumn *column = lfirst(cell);

		if (column->type_max > above)
			narrowest = Min(narrowest, column->type_max);
	}
	return narrowest;
}
