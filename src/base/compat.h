/*
 * compat.h
 *		The differences between the supported PostgreSQL versions.
 *
 * The rest of the code is written for the newest server's API, and this file supplies that API on
 * older ones. Every test of PG_VERSION_NUM belongs here.
 */
#ifndef SEGID_COMPAT_H
#define SEGID_COMPAT_H

#include <limits.h>

#include "catalog/pg_attrdef.h"
#include "catalog/pg_database.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "parser/parse_relation.h"
#include "postmaster/bgworker.h"
#include "storage/latch.h"
#include "utils/acl.h"
#include "utils/guc_tables.h"
#include "utils/wait_event.h"

/*
 * Earlier minor releases lack CheckRelationOidLockedByMe. The library would link there, and then
 * fail to load.
 */
#if PG_VERSION_NUM < 150008 || (PG_VERSION_NUM >= 160000 && PG_VERSION_NUM < 160004)
#error "segid needs PostgreSQL 15.8, 16.4 or a later release"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
/*
 * Version 15 has a function for each catalog. These two cover only the catalogs that segid asks
 * about.
 */
static inline AclResult
object_aclcheck(Oid classid, Oid object, Oid role, AclMode mode)
{
	Assert(classid == ProcedureRelationId || classid == ForeignServerRelationId);
	if (classid == ProcedureRelationId)
		return pg_proc_aclcheck(object, role, mode);
	return pg_foreign_server_aclcheck(object, role, mode);
}

static inline bool
object_ownercheck(Oid classid, Oid object, Oid role)
{
	Assert(classid == DatabaseRelationId);
	return pg_database_ownercheck(object, role);
}

#define EvalPlanQualInit(state, parent, plan, marks, parameter, results) \
	EvalPlanQualInit(state, parent, plan, marks, parameter)
#define member_can_set_role is_member_of_role
#define RelFileLocator RelFileNode
#define relNumber relNode
#define spcOid spcNode
#define rd_locator rd_node
#define rd_firstRelfilelocatorSubid rd_firstRelfilenodeSubid

/* Version 15 does not export find_option, so search its array of settings. */
static inline struct config_generic *
segid_find_option(const char *name)
{
	for (int i = 0; i < GetNumConfigOptions(); i++)
		if (pg_strcasecmp(get_guc_variables()[i]->name, name) == 0)
			return get_guc_variables()[i];
	return NULL;
}
#define find_option(name, create, skip_errors, level) segid_find_option(name)

extern PGDLLEXPORT void _PG_init(void);
#endif

/*
 * Before version 17, an extension cannot name its wait events, and a WaitEventSet belongs to a
 * memory context instead of a resource owner.
 */
#if PG_VERSION_NUM < 170000
#define WaitEventExtensionNew(name) PG_WAIT_EXTENSION
#define CreateWaitEventSet(owner, events) CreateWaitEventSet(CurrentMemoryContext, events)
#endif

#if PG_VERSION_NUM < 170000
#define TransamVariables ShmemVariableCache
#endif

/* From version 17, a partition shares the identity column of its partitioned table. */
#define SEGID_PARTITIONS_SHARE_IDENTITY (PG_VERSION_NUM >= 170000)

#if PG_VERSION_NUM < 180000
#define StoreAttrDefault(rel, column, expression, internal) \
	StoreAttrDefault(rel, column, expression, internal, false)
#endif

/* Runs a query that has been started to its end. */
static inline void
segid_executor_run(QueryDesc *query)
{
#if PG_VERSION_NUM < 180000
	ExecutorRun(query, ForwardScanDirection, 0, true);
#else
	ExecutorRun(query, ForwardScanDirection, 0);
#endif
}

/* Sets up an executor's range table with one table, whose "updated" columns it will write. */
static inline void
segid_init_range_table(EState *executor, RangeTblEntry *entry, Bitmapset *updated)
{
#if PG_VERSION_NUM < 160000
	entry->updatedCols = updated;
	ExecInitRangeTable(executor, list_make1(entry));
#else
	List *permissions = NIL;

	addRTEPermissionInfo(&permissions, entry)->updatedCols = updated;
#if PG_VERSION_NUM < 180000
	ExecInitRangeTable(executor, list_make1(entry), permissions);
#else
	ExecInitRangeTable(executor, list_make1(entry), permissions, bms_make_singleton(1));
#endif
#endif
}

/* Checks the right to insert into some columns of the one table in a parser's range table. */
static inline void
segid_check_insert(ParseState *parser, ParseNamespaceItem *table, Bitmapset *columns)
{
#if PG_VERSION_NUM < 160000
	table->p_rte->requiredPerms = ACL_INSERT;
	table->p_rte->insertedCols = columns;
	(void) ExecCheckRTPerms(parser->p_rtable, true);
#else
	table->p_perminfo->requiredPerms = ACL_INSERT;
	table->p_perminfo->insertedCols = columns;
	(void) ExecCheckPermissions(parser->p_rtable, list_make1(table->p_perminfo), true);
#endif
}

/* The length of a COPY's "defexprs". From version 16 it has a place for every column. */
#if PG_VERSION_NUM < 160000
#define SEGID_COPY_DEFAULTS(copy) ((copy)->num_defaults)
#define SEGID_COPY_HAS_PLACE(copy, i) true
#else
#define SEGID_COPY_DEFAULTS(copy) (RelationGetDescr((copy)->rel)->natts)
#define SEGID_COPY_HAS_PLACE(copy, i) (!TupleDescAttr((copy)->rel->rd_att, i)->attisdropped)
#endif

/* Whether one of the server's functions reads a sequence's last_value. */
#if PG_VERSION_NUM < 180000
#define SEGID_READS_LAST_VALUE(function) ((function) == F_PG_SEQUENCE_LAST_VALUE)
#else
#define SEGID_READS_LAST_VALUE(function) \
	((function) == F_PG_SEQUENCE_LAST_VALUE || (function) == F_PG_GET_SEQUENCE_DATA)
#endif

/*
 * Tells from WalSndCtl whether synchronous standbys are configured. The minor releases of May 2025
 * replaced a boolean with flags. Those are not set until the checkpointer has started, so until
 * then the setting itself decides.
 */
#if PG_VERSION_NUM >= 170005 || (PG_VERSION_NUM >= 160009 && PG_VERSION_NUM < 170000) || \
	(PG_VERSION_NUM >= 150013 && PG_VERSION_NUM < 160000)
#define SEGID_SYNC_STANDBYS_DEFINED(control) \
	((control)->sync_standbys_status & SYNC_STANDBY_INIT \
		 ? (control)->sync_standbys_status & SYNC_STANDBY_DEFINED \
		 : SyncRepStandbyNames[0] != '\0')
#else
#define SEGID_SYNC_STANDBYS_DEFINED(control) ((control)->sync_standbys_defined)
#endif

/*
 * A copy of the layout of BackgroundWorkerHandle, which is private to the server's bgworker.c.
 * segid needs its size to keep a handle in shared memory. Compare the two for each new major
 * version.
 */
typedef struct SegidWorkerHandle
{
	int slot;
	uint64 generation;
} SegidWorkerHandle;

/* Minor releases before November 2024 lack this flag of a setting. */
#ifndef GUC_ALLOW_IN_PARALLEL
#define GUC_ALLOW_IN_PARALLEL 0
#endif

/* The modification time in a struct stat, with its nanoseconds. */
#ifdef __APPLE__
#define SEGID_MODIFIED_AT(file) ((file).st_mtimespec)
#else
#define SEGID_MODIFIED_AT(file) ((file).st_mtim)
#endif

#endif /* SEGID_COMPAT_H */
