/*
 * columns.c
 *		The columns whose defaults draw from a tag.
 *
 * The catalogs cannot be searched by a default's argument. So a connection that asks about one tag reads
 * every default once, and notes which tables name which tags. From then on it reads only the tables that
 * invalidation messages name. A note is a hint that is never removed: answers come from the catalogs.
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

#define INITIAL_NOTES 256
#define MAX_CHANGED_TABLES 1024
#define BIGINT_DIGITS 19

/* How numeric packs its precision and its signed scale into a type modifier. */
#define NUMERIC_PRECISION(modifier) (((modifier) -VARHDRSZ) >> 16)
#define NUMERIC_SCALE(modifier) (((((modifier) -VARHDRSZ) & 0x7ff) ^ 1024) - 1024)

typedef struct Search
{
	Oid function;
	const Node *value; /* the expression, less its casts */
	List *calls;
} Search;

/* The tables that may name a tag with this hash value. */
typedef struct Note
{
	uint32 tag_hash;
	List *tables;
} Note;

static MemoryContext notes_context = NULL;
static HTAB *notes = NULL;
static Oid noted_function = InvalidOid; /* segid_next; invalid when every default must be read again */
static Oid changed_tables[MAX_CHANGED_TABLES];
static int changed_count = 0;
static List *domains = NIL; /* whose default calls segid_next */
static bool domains_known = false;

static bool
find_calls(Node *node, void *context)
{
	Search *search = context;

	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == search->function)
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

/* The calls of "function" in a stored expression. One with a computed tag is not found. */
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

/* The largest ID that a type holds, or -1 if it is no kind of number. Looks through domains. */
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
			digits = modifier < 0 ? BIGINT_DIGITS
								  : NUMERIC_PRECISION(modifier) - NUMERIC_SCALE(modifier);
			if (digits >= BIGINT_DIGITS)
				return PG_INT64_MAX;
			while (digits-- > 0)
				limit *= 10;
			return limit - 1;
		default:
			return -1;
	}
}

/* Adds a column for each of the calls in its default. A domain's default counts only where the column has none. */
static List *
add_column(List *columns, Oid table, AttrNumber place, List *calls, bool from_domain)
{
	HeapTuple row = calls != NIL ? SearchSysCacheAttNum(table, place) : NULL;
	Form_pg_attribute attribute;
	ListCell *cell;

	if (!HeapTupleIsValid(row))
		return columns;
	attribute = (Form_pg_attribute) GETSTRUCT(row);
	foreach (cell, from_domain && attribute->atthasdef ? NIL : calls)
	{
		const SegidCall *call = lfirst(cell);
		SegidColumn *column = palloc(sizeof(SegidColumn));

		*column = (SegidColumn){call->tag, table, attribute->attname, call->direct ? segid_type_max(attribute->atttypid, attribute->atttypmod) : -1};
		columns = lappend(columns, column);
	}
	ReleaseSysCache(row);
	return columns;
}

/* Leaves the calls that draw from a tag, or all if it is null. */
static List *
only_for(const char *tag, List *calls)
{
	ListCell *cell;

	foreach (cell, calls)
		if (tag != NULL && strcmp(((SegidCall *) lfirst(cell))->tag, tag) != 0)
			calls = foreach_delete_current(calls, cell);
	return calls;
}

/* Calls "visit" for each default of a table, or of every table if that is invalid. */
static List *
scan_defaults(Oid table, Oid function, const char *tag,
			  List *(*visit)(List *, const FormData_pg_attrdef *, List *), List *result)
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
					   only_for(tag, segid_calls_in(expression, function)));
		pfree(expression);
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return result;
}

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

static List *
note_table(List *unused, const FormData_pg_attrdef *row, List *calls)
{
	MemoryContext old_context = MemoryContextSwitchTo(notes_context);
	ListCell *cell;

	foreach (cell, calls)
	{
		uint32 hash = hash_tag(((SegidCall *) lfirst(cell))->tag);
		bool found;
		Note *note = hash_search(notes, &hash, HASH_ENTER, &found);

		if (!found)
			note->tables = NIL;

		/* A table is noted again at each change. Dropping the copies before the list grows keeps it in bounds. */
		if (note->tables != NIL && note->tables->length == note->tables->max_length)
			sort_and_deduplicate(note->tables);
		note->tables = lappend_oid(note->tables, row->adrelid);
	}
	MemoryContextSwitchTo(old_context);
	return NIL;
}

static void
table_changed(Oid table)
{
	if (!OidIsValid(table) || changed_count == MAX_CHANGED_TABLES)
		noted_function = InvalidOid;
	else if (changed_count == 0 || changed_tables[changed_count - 1] != table)
		changed_tables[changed_count++] = table;
}

static void
type_changed(Datum arg, int cache, uint32 hash)
{
	domains_known = false;
}

static void
start_notes(Oid function)
{
	HASHCTL options = {.keysize = sizeof(uint32), .entrysize = sizeof(Note)};

	if (notes_context == NULL)
	{
		notes_context =
			AllocSetContextCreate(TopMemoryContext, "segid columns", ALLOCSET_DEFAULT_SIZES);
		segid_watch_relations(table_changed);
		CacheRegisterSyscacheCallback(TYPEOID, type_changed, (Datum) 0);
	}
	MemoryContextReset(notes_context);
	options.hcxt = notes_context;
	notes = hash_create("segid columns", INITIAL_NOTES, &options,
						HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	domains = NIL;
	domains_known = false;
	changed_count = 0;
	noted_function = function;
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

/* Brings the notes up to date. Each flag is cleared before the read, during which a message may set it again. */
static void
update_notes(Oid function)
{
	while (noted_function != function || changed_count > 0 || !domains_known)
	{
		if (noted_function != function)
		{
			start_notes(function);
			(void) scan_defaults(InvalidOid, function, NULL, note_table, NIL);
		}
		else if (changed_count > 0)
			(void) scan_defaults(changed_tables[--changed_count], function, NULL, note_table, NIL);
		else
		{
			List *found;
			MemoryContext old_context;

			domains_known = true;
			found = domains_that_call(function);
			old_context = MemoryContextSwitchTo(notes_context);
			list_free(domains);
			domains = list_copy(found);
			MemoryContextSwitchTo(old_context);
		}
	}
}

/* The tables that may name a tag. */
static List *
noted_tables(const char *tag, Oid function)
{
	uint32 hash = hash_tag(tag);
	Note *note;

	AcceptInvalidationMessages();
	PG_TRY();
	{
		update_notes(function);
	}
	PG_CATCH();
	{
		noted_function = InvalidOid;
		PG_RE_THROW();
	}
	PG_END_TRY();
	note = hash_search(notes, &hash, HASH_FIND, NULL);
	if (note == NULL)
		return NIL;
	sort_and_deduplicate(note->tables);
	return note->tables;
}

static List *
add_domain_columns(List *columns, Oid domain, Oid function, const char *tag)
{
	HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(domain));
	List *calls;
	ListCell *cell;
	Datum expression;
	bool isnull;

	if (!HeapTupleIsValid(row))
		return columns;
	expression = SysCacheGetAttr(TYPEOID, row, Anum_pg_type_typdefaultbin, &isnull);
	calls = isnull ? NIL : only_for(tag, segid_calls_in(TextDatumGetCString(expression), function));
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

/* The SegidColumns that draw from a tag, in no order. Takes no lock on their tables. */
List *
segid_columns_of(const char *tag)
{
	Oid function = segid_function_oid("segid_next");
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, noted_tables(tag, function))
		columns = scan_defaults(lfirst_oid(cell), function, tag, collect_column, columns);
	foreach (cell, domains)
		columns = add_domain_columns(columns, lfirst_oid(cell), function, tag);
	return columns;
}

/* The limit of the narrowest column that draws from a tag and can still hold an ID above "above". */
int64
segid_narrowest_column(const char *tag, int64 above)
{
	int64 narrowest = PG_INT64_MAX;
	ListCell *cell;

	foreach (cell, OidIsValid(segid_function_find("segid_next")) ? segid_columns_of(tag) : NIL)
		if (((SegidColumn *) lfirst(cell))->type_max > above)
			narrowest = Min(narrowest, ((SegidColumn *) lfirst(cell))->type_max);
	return narrowest;
}
