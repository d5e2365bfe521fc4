/*
 * coverage.c
 *		Which of a source's columns are guarded, and which draw without segid.
 *
 * Every poll of a horizon asks this, and a source may fill thousands of partitions. So a connection
 * reads all of them once, and from then on only the tables that invalidation messages name.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "store/columns.h"
#include "store/coverage.h"
#include "store/mark.h"
#include "store/sequence_uses.h"
#include "store/tables.h"

#define INITIAL_SOURCES 16
#define RECENT_CHANGES 4096

typedef struct SourceKey
{
	Oid sequence;
	char tag[SEGID_TAG_SIZE];
} SourceKey;

/* A change of a relation, as an invalidation message tells of it. */
typedef struct Change
{
	Oid relation;
	LocalTransactionId transaction; /* valid if that one of this session was using the relation */
	TimestampTz statement;			/* the start of its statement at the time */
} Change;

/* What is known of one source. Each list has SegidGuards, of which some use only the column. */
typedef struct Known
{
	SourceKey key;
	uint64 changes_seen; /* zero if all must be read again */
	bool reserved;
	List *tables; /* those that take its IDs, apart from partitions */
	List *guards;
	List *unguarded;
	List *native;
	List *bypassed;
	List *secured;
	Change overtaking;			/* the last of a parent table that was in use; see plan_is_stale */
	TimestampTz next_statement; /* the start of the next statement that asked */
	bool missed_link;			/* a link came before listening_since, and has been noted */
} Known;

static HTAB *sources = NULL;

/* A ring of the relations that changed last. Change number n is at n % RECENT_CHANGES. */
static Change recent_changes[RECENT_CHANGES];
static uint64 change_count = 1;
static TimestampTz listening_since = DT_NOEND;

static LocalTransactionId
this_transaction(void)
{
	VirtualTransactionId own;

	GET_VXID_FROM_PGPROC(own, *MyProc);
	return own.localTransactionId;
}

static bool
is_locked_here(Oid table)
{
	return CheckRelationOidLockedByMe(table, AccessShareLock, true);
}

static Change
change_of(Oid relation)
{
	/* Nobody else can give a table a child while this session has the stronger lock. */
	if (IsTransactionState() && is_locked_here(relation) &&
		!CheckRelationOidLockedByMe(relation, ShareUpdateExclusiveLock, true))
		return (Change){relation, this_transaction(), GetCurrentStatementStartTimestamp()};
	return (Change){relation, InvalidLocalTransactionId};
}

/* The relcache callback. An invalid OID means every relation, which overruns the ring. */
static void
relation_changed(Oid relation)
{
	recent_changes[change_count % RECENT_CHANGES] = change_of(relation);
	change_count += OidIsValid(relation) ? 1 : RECENT_CHANGES + 1;
}

/* No relcache message tells that a table has entered or left an enabled subscription. */
static void
subscription_changed(Datum argument, int cache, uint32 hash)
{
	relation_changed(InvalidOid);
}

static SegidSource
source_of(const Known *known)
{
	return (SegidSource){OidIsValid(known->key.sequence) ? NULL : known->key.tag,
						 known->key.sequence};
}

static List *
add_copy(List *list, const SegidGuard *guard)
{
	MemoryContext old_context = MemoryContextSwitchTo(CacheMemoryContext);
	SegidGuard *copy = palloc(sizeof(SegidGuard));

	*copy = (SegidGuard){.table = guard->table,
						 .column = guard->column,
						 .grace_seconds = guard->grace_seconds,
						 .made_by = guard->made_by};
	list = lappend(list, copy);
	MemoryContextSwitchTo(old_context);
	return list;
}

static List *
add_column(List *list, Oid table, int column)
{
	return add_copy(list, &(SegidGuard){.table = table, .column = (AttrNumber) column});
}

/* Removes the items of one table, or all of them if "table" is invalid. */
static List *
without_table(List *list, Oid table)
{
	for (int i = list_length(list) - 1; i >= 0; i--)
	{
		SegidGuard *item = list_nth(list, i);

		if (item->table == table || !OidIsValid(table))
		{
			list = list_delete_nth_cell(list, i);
			pfree(item);
		}
	}
	return list;
}

static void
forget_table(Known *known, Oid table)
{
	known->tables = without_table(known->tables, table);
	known->guards = without_table(known->guards, table);
	known->unguarded = without_table(known->unguarded, table);
	known->native = without_table(known->native, table);
	known->bypassed = without_table(known->bypassed, table);
	known->secured = without_table(known->secured, table);
}

/* Lists the columns of a table whose defaults draw from the source, and notes the native ones. */
static List *
drawing_columns(Known *known, Oid table, const SegidNextvals *nextvals)
{
	List *columns = NIL;
	ListCell *cell;

	if (!OidIsValid(known->key.sequence))
	{
		foreach (cell, segid_table_columns_of(known->key.tag, table))
		{
			const SegidColumn *column = lfirst(cell);

			if (column->table == table)
				columns = lappend_int(columns, get_attnum(table, NameStr(column->name)));
		}
		return columns;
	}
	foreach (cell, segid_table_uses(table, nextvals))
	{
		const SegidUse *use = lfirst(cell);

		if (use->sequence != known->key.sequence)
			continue;
		columns = lappend_int(columns, use->column);
		if (!use->served)
			known->native = add_column(known->native, table, use->column);
	}
	return columns;
}

/*
 * Lists the columns that a table inherits from a guarded one. Unlike a partition it needs triggers
 * of its own, since its rows are read with its parent's.
 */
static List *
inherited_columns(const Known *known, Oid table)
{
	List *columns = NIL;
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	ListCell *cell;

	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Oid parent = ((Form_pg_inherits) GETSTRUCT(row))->inhparent;

		foreach (cell, segid_table_guards(parent))
		{
			const SegidGuard *guard = lfirst(cell);
			const char *name = get_attname(parent, guard->column, true);

			if (name != NULL && segid_same_source(guard->source, source_of(known)))
				columns = lappend_int(columns, get_attnum(table, name));
		}
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return columns;
}

/*
 * Whether a relation is a table that a consumer may read. A temporary one is not, and it often
 * has a copy of the default only because it was made with LIKE.
 */
static bool
is_shared_table(Oid table, bool *is_partition, bool *is_secured)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	Form_pg_class class;
	bool shared;

	if (!HeapTupleIsValid(row))
		return false;
	class = (Form_pg_class) GETSTRUCT(row);
	*is_partition = class->relispartition;
	*is_secured = class->relrowsecurity;
	shared = class->relpersistence != RELPERSISTENCE_TEMP &&
			 (class->relkind == RELKIND_RELATION || class->relkind == RELKIND_PARTITIONED_TABLE ||
			  class->relkind == RELKIND_FOREIGN_TABLE);
	ReleaseSysCache(row);
	return shared;
}

/* Adds a table's guards of the source, and returns their columns. */
static List *
add_guards(Known *known, Oid table)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, segid_table_guards(table))
	{
		const SegidGuard *guard = lfirst(cell);

		if (!segid_same_source(guard->source, source_of(known)))
			continue;
		columns = lappend_int(columns, guard->column);
		if (!guard->works || segid_table_bypass(table) != SEGID_NO_BYPASS)
			known->bypassed = add_copy(known->bypassed, guard);
		if (!guard->works)
			known->unguarded = add_copy(known->unguarded, guard);
		else if (!guard->cloned)
			known->guards = add_copy(known->guards, guard);
	}
	return columns;
}

/* Adds what one table has to do with the source. */
static void
examine(Known *known, Oid table, const SegidNextvals *nextvals)
{
	bool is_partition;
	bool is_secured;
	List *guarded;
	List *inherited;
	List *columns;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	if (!is_shared_table(table, &is_partition, &is_secured))
		return;
	guarded = add_guards(known, table);
	inherited = is_partition ? NIL : inherited_columns(known, table);
	columns = list_concat(drawing_columns(known, table, nextvals), inherited);
	foreach (cell, list_difference_int(inherited, guarded))
		known->bypassed = add_column(known->bypassed, table, lfirst_int(cell));
	foreach (cell, list_difference_int(columns, guarded))
		known->unguarded = add_column(known->unguarded, table, lfirst_int(cell));
	if (guarded == NIL && columns == NIL)
		return;
	if (!is_partition)
		known->tables = add_column(known->tables, table, InvalidAttrNumber);
	if (is_secured)
		known->secured = add_column(known->secured, table, InvalidAttrNumber);
}

/* Notes a change that may have given one of the source's tables a child while it was in use. */
static void
note_if_overtaking(Known *known, Change change)
{
	ListCell *cell;

	if (change.transaction != this_transaction() ||
		!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(change.relation)) ||
		!has_subclass(change.relation))
		return;
	foreach (cell, segid_table_guards(change.relation))
	{
		if (!segid_same_source(((SegidGuard *) lfirst(cell))->source, source_of(known)))
			continue;
		known->overtaking = change;
		known->next_statement = 0;
	}
}

/* Appends the children of each listed table that is not partitioned, and drops the duplicates. */
static List *
with_children(List *tables)
{
	int count = list_length(tables);

	for (int i = 0; i < count; i++)
	{
		Oid table = list_nth_oid(tables, i);

		if (get_rel_relkind(table) == RELKIND_RELATION)
			tables = list_concat(tables, find_inheritance_children(table, NoLock));
	}
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}

static List *
all_tables(const Known *known)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, segid_guarded_tables(source_of(known)))
		tables = list_concat(tables, find_all_inheritors(lfirst_oid(cell), NoLock, NULL));
	if (OidIsValid(known->key.sequence))
		return list_concat(tables, segid_sequence_tables(known->key.sequence));
	foreach (cell, segid_columns_of(known->key.tag))
		tables = lappend_oid(tables, ((SegidColumn *) lfirst(cell))->table);
	return tables;
}

/*
 * Reads the tables that have changed, or all of them. More may change meanwhile, and are left for
 * the next call. An error leaves the source marked as unread.
 */
static void
bring_up_to_date(Known *known)
{
	uint64 from = known->changes_seen;
	uint64 until = change_count;
	bool all = from == 0 || until - from > RECENT_CHANGES;
	List *tables = NIL;
	SegidNextvals nextvals;
	SegidMark mark;
	ListCell *cell;

	known->changes_seen = 0;
	for (uint64 number = all ? until - Min(until, RECENT_CHANGES) : from; number < until; number++)
	{
		Change change = recent_changes[number % RECENT_CHANGES];

		note_if_overtaking(known, change);
		if (!all)
			tables = lappend_oid(tables, change.relation);
	}
	if (all)
	{
		forget_table(known, InvalidOid);
		tables = all_tables(known);
	}
	nextvals = segid_nextvals();
	foreach (cell, with_children(tables))
	{
		if (!all)
			forget_table(known, lfirst_oid(cell));
		examine(known, lfirst_oid(cell), &nextvals);
	}
	known->reserved = !OidIsValid(known->key.sequence) && segid_mark_read(known->key.tag, &mark) &&
					  mark.reserved;
	known->changes_seen = until;
}

static Known *
known_of(SegidSource source)
{
	SourceKey key = {.sequence = source.sequence};
	Known *known;
	bool found;

	if (sources == NULL)
	{
		HASHCTL options = {.keysize = sizeof(SourceKey), .entrysize = sizeof(Known)};

		sources = hash_create("segid coverage", INITIAL_SOURCES, &options, HASH_ELEM | HASH_BLOBS);
		segid_watch_relations(relation_changed);
		listening_since = GetCurrentTimestamp();
		CacheRegisterSyscacheCallback(SUBSCRIPTIONOID, subscription_changed, (Datum) 0);
		CacheRegisterSyscacheCallback(SUBSCRIPTIONRELMAP, subscription_changed, (Datum) 0);
	}
	if (source.tag != NULL)
		strlcpy(key.tag, source.tag, sizeof(key.tag));
	known = hash_search(sources, &key, HASH_ENTER, &found);
	if (!found)
		*known = (Known){.key = key};
	return known;
}

static SegidPlace
first_place(const List *list)
{
	const SegidGuard *first = list != NIL ? linitial(list) : NULL;

	return first != NULL ? (SegidPlace){first->table, first->column} : (SegidPlace){0};
}

static Known *
current_known(SegidSource source)
{
	Known *known = known_of(source);

	AcceptInvalidationMessages();
	if (known->changes_seen != change_count)
		bring_up_to_date(known);
	return known;
}

/*
 * Takes the time at which one of a source's tables last got a child. If this transaction was
 * running then and no callback was yet listening, it stands in for the message.
 */
void
segid_coverage_note_link(SegidSource source, TimestampTz at)
{
	Known *known;
	ListCell *cell;

	if (at < GetCurrentTransactionStartTimestamp() ||
		listening_since < GetCurrentTransactionStartTimestamp())
		return;
	known = current_known(source);
	foreach (cell, known->missed_link ? NIL : known->guards)
		note_if_overtaking(known, change_of(((SegidGuard *) lfirst(cell))->table));
	known->missed_link = true;
}

/*
 * A table is attached without waiting for readers, so a plan may lack a partition whose rows its
 * snapshot sees. The statement that heard of the change may have been a Bind message, whose plan
 * runs in the next one. Any later plan is new.
 */
static bool
plan_is_stale(Known *known)
{
	TimestampTz statement;

	if (known->overtaking.transaction != this_transaction())
		return false;
	statement = GetCurrentStatementStartTimestamp();
	if (statement != known->overtaking.statement && known->next_statement == 0)
		known->next_statement = statement;
	return statement == known->overtaking.statement || statement == known->next_statement;
}

/* Returns a source's coverage. Its lists last until the next call. */
SegidCoverage
segid_coverage_of(SegidSource source)
{
	Known *known = current_known(source);

	return (SegidCoverage){.guards = known->guards,
						   .unguarded = first_place(known->unguarded),
						   .native = first_place(known->native),
						   .bypassed = first_place(known->bypassed),
						   .secured = known->secured,
						   .reserved = known->reserved,
						   .plan_is_stale = plan_is_stale(known)};
}

/* A query keeps the tables that it scans open until it ends, while its locks outlast it. */
static bool
is_open_here(Oid table)
{
	Relation rel = is_locked_here(table) ? RelationIdGetRelation(table) : NULL;
	bool open;

	if (!RelationIsValid(rel))
		return false;
	open = rel->rd_refcnt > 1;
	RelationClose(rel);
	return open;
}

/*
 * Returns a table of a source that an unfinished query of this session uses, or InvalidOid. With
 * "partitions_alone", a query may have named a partition, and so not have locked its table.
 */
Oid
segid_table_in_use(SegidSource source, bool partitions_alone)
{
	ListCell *cell;
	ListCell *member;

	foreach (cell, current_known(source)->tables)
	{
		Oid table = ((const SegidGuard *) lfirst(cell))->table;

		if (!partitions_alone && !is_locked_here(table))
			continue;
		foreach (member, find_all_inheritors(table, NoLock, NULL))
		{
			if (is_open_here(lfirst_oid(member)))
				return table;
		}
	}
	return InvalidOid;
}
