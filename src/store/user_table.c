/*
 * user_table.c
 *		Reading a user's table without running one role's code with another role's rights.
 *
 * Planning a query runs the functions in the table's index expressions, constraints and statistics,
 * and a view can call any function. Anyone can make a table whose default names a tag, and the
 * caller never chose to run its code. So the caller's right to read is checked here, and the query
 * runs as the table's owner in a security-restricted operation, as ANALYZE does.
 *
 * The query must apply no cast or operator to a column of a type that is not built in: that would
 * run the code of the type's owner.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "store/user_table.h"

#define ROWS_PER_FETCH 1000

/*
 * Opens and locks a relation. Raises an error unless the caller could select the named columns from
 * every row. "columns" is a list of C strings.
 */
Relation
segid_user_table_open(Oid relation, List *columns)
{
	Relation rel = relation_open(relation, AccessShareLock);
	const char *name = RelationGetRelationName(rel);
	ListCell *cell;

	/* This checks USAGE on the schema. */
	(void) LookupExplicitNamespace(get_namespace_name(RelationGetNamespace(rel)), false);
	foreach (cell, columns)
	{
		const char *column = lfirst(cell);
		AttrNumber place = get_attnum(relation, column);

		if (place <= 0)
			ereport(ERROR,
					errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("table \"%s\" has no column \"%s\"", name, column));
		if (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
			pg_attribute_aclcheck(relation, place, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
			aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(rel->rd_rel->relkind), name);
	}
	if (check_enable_rls(relation, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("query would be affected by row-level security policy for table \"%s\"",
					   name));
	return rel;
}

/*
 * Chooses the role that runs the query, which is normally the owner. But what a view or a foreign
 * table shows depends on who asks, and the owner might see rows that the caller may not. Those are
 * read as the caller, unless the caller has the owner's rights anyway. plan_checked then refuses if
 * that would give the owner's code any new rights.
 */
static Oid
reading_role(Relation rel)
{
	Oid owner = rel->rd_rel->relowner;
	char kind = rel->rd_rel->relkind;

	if ((kind != RELKIND_VIEW && kind != RELKIND_FOREIGN_TABLE) ||
		has_privs_of_role(GetUserId(), owner))
		return owner;
	return GetUserId();
}

/*
 * Refuses a relation unless its owner already has the rights of the current user, with which its
 * code is about to run.
 */
static void
check_owner_gains_nothing(Oid relation)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	Oid owner = HeapTupleIsValid(row) ? ((Form_pg_class) GETSTRUCT(row))->relowner : InvalidOid;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", relation);
	ReleaseSysCache(row);
	if (!has_privs_of_role(owner, GetUserId()))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot read \"%s\" as role \"%s\"",
					   get_rel_name(relation), GetUserNameFromId(GetUserId(), false)),
				errdetail("It belongs to role \"%s\", whose code would run with the other's rights.",
						  GetUserNameFromId(owner, false)),
				errhint("Have its owner copy the rows into a table of that role's own, and use the copy."));
}

/*
 * Plans a query on "rel", after checking the owner of every relation that it reads. The plan is
 * made from the very tree that was checked. SPI would look the names up again, and the lock on a
 * table does not keep its schema from being swapped for another.
 */
static PlannedStmt *
plan_checked(Relation rel, const char *sql)
{
	RawStmt *parsed = linitial_node(RawStmt, pg_parse_query(sql));
	List *queries = pg_analyze_and_rewrite_fixedparams(parsed, sql, NULL, 0, NULL);
	List *relations;
	List *other_objects;
	bool row_security;
	ListCell *cell;
	ListCell *child;

	extract_query_dependencies((Node *) queries, &relations, &other_objects, &row_security);
	if (!list_member_oid(relations, RelationGetRelid(rel)))
		ereport(ERROR,
				errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the schema of \"%s\" was renamed while it was being read",
					   RelationGetRelationName(rel)),
				errhint("Try again."));
	foreach (cell, relations)
	{
		Oid relation = lfirst_oid(cell);
		List *tables = list_make1_oid(relation);

		/* The query reads "rel" with ONLY, but a view reads the children of its tables too. */
		if (relation != RelationGetRelid(rel))
			tables = find_all_inheritors(relation, AccessShareLock, NULL);
		foreach (child, tables)
			check_owner_gains_nothing(lfirst_oid(child));
	}
	return pg_plan_query(linitial_node(Query, queries), sql, 0, NULL);
}

/* Switches to the reading role, and overrides the caller's settings that decide which code runs. */
static void
become_reader(Relation rel)
{
	static const char *const settings[][2] = {
		{"search_path", "pg_catalog, pg_temp"},
		{"row_security", "off"},
		{"constraint_exclusion", "off"},
	};
	Oid caller;
	int context;

	GetUserIdAndSecContext(&caller, &context);
	context |= SECURITY_RESTRICTED_OPERATION;
	if (rel->rd_rel->relkind != RELKIND_VIEW)
		context |= SECURITY_NOFORCE_RLS;
	SetUserIdAndSecContext(reading_role(rel), context);
	for (size_t i = 0; i < lengthof(settings); i++)
		(void) set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_LOCAL, true, 0, false);
}

/*
 * Runs the reader's query on one relation, without its children. It leaves the user and the
 * settings changed; the rollback in read_and_unlock restores them.
 */
static void
run_query(Relation rel, SegidReader *reader)
{
	const char *name = quote_qualified_identifier(get_namespace_name(RelationGetNamespace(rel)),
												  RelationGetRelationName(rel));
	const char *sql = reader->query(reader, rel, psprintf("ONLY %s", name));
	PlannedStmt *plan;
	Portal portal;

	become_reader(rel);
	plan = plan_checked(rel, sql);
	portal = CreateNewPortal();
	portal->visible = false;
	PortalDefineQuery(portal, NULL, sql, CMDTAG_SELECT, list_make1(plan), NULL);
	PortalStart(portal, NULL, 0, GetActiveSnapshot());

	SPI_connect();
	do
	{
		SPI_freetuptable(SPI_tuptable);
		SPI_cursor_fetch(portal, true, ROWS_PER_FETCH);
		for (uint64 i = 0; i < SPI_processed; i++)
			reader->row(reader, SPI_tuptable->vals[i], SPI_tuptable->tupdesc);
	} while (SPI_processed == ROWS_PER_FETCH);
	SPI_cursor_close(portal);
	SPI_finish();
}

/*
 * Tells whether a table's row in pg_class is newer than the active snapshot. The table may then
 * have been rewritten, in which case it looks empty to that snapshot.
 */
static bool
changed_since_snapshot(Oid relation)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);

	ReleaseSysCache(row);
	return !TransactionIdIsCurrentTransactionId(writer) &&
		   XidInMVCCSnapshot(writer, GetActiveSnapshot());
}

/*
 * Reads one relation, unless it has been dropped or has no rows that this connection can read. With
 * "allow_new_snapshot", a table that may have been rewritten is read with a new snapshot.
 */
static void
lock_and_read(Oid relation, SegidReader *reader, bool allow_new_snapshot)
{
	Relation rel = try_relation_open(relation, AccessShareLock);

	if (rel == NULL)
		return;
	if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE && !RELATION_IS_OTHER_TEMP(rel))
	{
		bool stale = allow_new_snapshot && changed_since_snapshot(relation);

		PushActiveSnapshot(stale ? GetTransactionSnapshot() : GetActiveSnapshot());
		run_query(rel, reader);
		PopActiveSnapshot();
	}
	relation_close(rel, NoLock);
}

/*
 * Reads a relation in a subtransaction, and rolls that back. This frees the locks on the table and
 * its indexes, so one transaction can read more tables than fit in the lock table. It also undoes
 * whatever the owner's code did.
 */
static void
read_and_unlock(Oid relation, SegidReader *reader, bool allow_new_snapshot)
{
	MemoryContext caller_context = CurrentMemoryContext;
	ResourceOwner caller_owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		lock_and_read(relation, reader, allow_new_snapshot);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller_context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller_context);
	CurrentResourceOwner = caller_owner;
	if (error != NULL)
		ReThrowError(error);
}

/*
 * Reads a relation without its children, using the active snapshot. The caller must have opened it
 * with segid_user_table_open, which checks the right to read.
 */
void
segid_user_table_read(Oid relation, SegidReader *reader)
{
	read_and_unlock(relation, reader, false);
}

/*
 * Like segid_user_table_read, but takes a new snapshot and reads the children too. Each has a query
 * of its own, since their owners may differ.
 */
void
segid_user_table_read_tree(Oid relation, SegidReader *reader)
{
	List *tables = find_all_inheritors(relation, NoLock, NULL);
	ListCell *cell;

	/*
	 * Use one snapshot for all of them, so that a row that moves between partitions is not missed.
	 * Take it now, to see what committed while the caller waited for the parent's lock.
	 */
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (cell, tables)
		read_and_unlock(lfirst_oid(cell), reader, true);
	PopActiveSnapshot();
}
