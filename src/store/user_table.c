/*
 * user_table.c
 *		Reading a user's table without lending anyone's rights to anyone's code.
 *
 * Planning a query runs the functions in the table's index expressions, constraints and statistics,
 * and a view runs what it likes. Anyone can make a table whose default names a tag, and the caller
 * never chose to run its code. So the caller's right to read is checked here, and the query runs as
 * the table's owner in a restricted operation, as ANALYZE does.
 *
 * The query must apply no cast or operator to a column of a type that is not built in: that would run
 * the code of the type's owner.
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

/* Locks a relation, and refuses unless the caller could select those columns from every row. */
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
 * Who reads a relation. What a view or a foreign table shows depends on who asks, so its owner must
 * not read it for a caller who could see less. The caller then does, if the owner gains nothing by that.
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

/* Refuses a relation whose owner would gain the rights of the role that reads it. */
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
 * Plans a query, having checked what it reads. SPI would look the names up again after the check, and
 * the lock on a table does not keep its schema from being swapped for another.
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

		foreach (child, relation == RelationGetRelid(rel)
							? list_make1_oid(relation)
							: find_all_inheritors(relation, AccessShareLock, NULL))
			check_owner_gains_nothing(lfirst_oid(child));
	}
	return pg_plan_query(linitial_node(Query, queries), sql, 0, NULL);
}

/* Takes on the reading role, with none of the caller's settings that decide which code runs. */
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

/* Runs the reader's query on one relation. The caller's rollback restores the user and the settings. */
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

/* Whether a table's definition is newer than the active snapshot. If it was rewritten, that would find it empty. */
static bool
changed_since_snapshot(Oid relation)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);

	ReleaseSysCache(row);
	return !TransactionIdIsCurrentTransactionId(writer) &&
		   XidInMVCCSnapshot(writer, GetActiveSnapshot());
}

static void
lock_and_read(Oid relation, SegidReader *reader, bool catch_up)
{
	Relation rel = try_relation_open(relation, AccessShareLock);

	if (rel == NULL)
		return;
	if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE && !RELATION_IS_OTHER_TEMP(rel))
	{
		PushActiveSnapshot(catch_up && changed_since_snapshot(relation) ? GetTransactionSnapshot()
																		: GetActiveSnapshot());
		run_query(rel, reader);
		PopActiveSnapshot();
	}
	relation_close(rel, NoLock);
}

/*
 * Reads in a subtransaction, and rolls that back. This frees the locks on the table and its indexes, so
 * one transaction can read more tables than the lock table holds. It also undoes what the owner's code did.
 */
static void
read_and_unlock(Oid relation, SegidReader *reader, bool catch_up)
{
	MemoryContext caller_context = CurrentMemoryContext;
	ResourceOwner caller_owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		lock_and_read(relation, reader, catch_up);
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

/* Reads one relation that segid_user_table_open has passed, with the caller's snapshot. */
void
segid_user_table_read(Oid relation, SegidReader *reader)
{
	read_and_unlock(relation, reader, false);
}

/* Reads such a relation and each of its children, whose owners may differ. */
void
segid_user_table_read_tree(Oid relation, SegidReader *reader)
{
	List *tables = find_all_inheritors(relation, NoLock, NULL);
	ListCell *cell;

	/* One snapshot, taken after the wait for the parent's lock, so that a row moving between partitions is seen. */
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (cell, tables)
		read_and_unlock(lfirst_oid(cell), reader, true);
	PopActiveSnapshot();
}
