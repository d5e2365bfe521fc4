/*
 * compat.h
 *		The newest server API, on every supported version.
 */
#ifndef SEGID_COMPAT_H
#define SEGID_COMPAT_H

#include "catalog/pg_database.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_proc.h"
#include "lib/dshash.h"
#include "storage/latch.h"
#include "utils/acl.h"
#include "utils/wait_event.h"

/* Without CheckRelationOidLockedByMe the library would link, and then fail to load. */
#if PG_VERSION_NUM < 150008 || (PG_VERSION_NUM >= 160000 && PG_VERSION_NUM < 160004)
#error "segid needs PostgreSQL 15.8, 16.4 or a later release"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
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

extern PGDLLEXPORT void _PG_init(void);
#endif

#if PG_VERSION_NUM >= 170000
#define SEGID_DSHASH_COPY_FUNCTION .copy_function = dshash_memcpy,
#else
#define SEGID_DSHASH_COPY_FUNCTION
#define WaitEventExtensionNew(name) PG_WAIT_EXTENSION
#define CreateWaitEventSet(owner, events) CreateWaitEventSet(CurrentMemoryContext, events)
#endif

#endif /* SEGID_COMPAT_H */
