/*
 * stand_ins.c
 *		Finding the functions that segid puts into plans in place of nextval and lastval.
 *
 * This runs in every database of a server that preloads segid. So it raises no error where the
 * extension is missing or at an older version: there is then no stand-in, and plans stay as they
 * are. Whenever the answer may change, all cached plans are made again.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/plancache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "base/settings.h"
#include "store/stand_ins.h"

typedef struct StandIn
{
	const char *original_name; /* in schema pg_catalog */
	const char *name;		   /* in schema segid */
	int argument_count;		   /* the argument, if there is one, is a regclass */

	bool known;
	Oid oid;			  /* invalid if there is none that can be used */
	uint32 original_hash; /* the two functions' hash values in the cache PROCNAMEARGSNSP */
	uint32 hash;
} StandIn;

static StandIn stand_ins[] = {
	{.original_name = "nextval", .name = "served_nextval", .argument_count = 1},
	{.original_name = "lastval", .name = "checked_lastval", .argument_count = 0},
};

static bool preloaded = false;
static uint64 invalidations = 0;

static void
catalog_changed(Datum arg, int cache, uint32 hash)
{
	invalidations++;
	for (size_t i = 0; i < lengthof(stand_ins); i++)
	{
		StandIn *stand_in = &stand_ins[i];

		if (stand_in->known && (cache == NAMESPACEOID || hash == 0 || hash == stand_in->hash ||
								hash == stand_in->original_hash))
		{
			stand_in->known = false;
			ResetPlanCache();
		}
	}
}

/*
 * Returns a function's OID if everyone may call it, and sets its hash value even if it is missing.
 * Outside pg_catalog it must be written in C, which takes a superuser. Any role could create a
 * schema named segid, and an aggregate in it, whose language is "internal".
 */
static Oid
find_public_function(Oid schema, const char *name, int argument_count, uint32 *hash)
{
	Oid type = REGCLASSOID;
	Datum types = PointerGetDatum(buildoidvector(&type, argument_count));
	HeapTuple row =
		SearchSysCache3(PROCNAMEARGSNSP, CStringGetDatum(name), types, ObjectIdGetDatum(schema));
	Oid function = InvalidOid;
	Form_pg_proc form;

	*hash = GetSysCacheHashValue3(PROCNAMEARGSNSP, CStringGetDatum(name), types,
								  ObjectIdGetDatum(schema));
	if (!HeapTupleIsValid(row))
		return InvalidOid;
	form = (Form_pg_proc) GETSTRUCT(row);
	if ((form->prolang == ClanguageId || schema == PG_CATALOG_NAMESPACE) &&
		object_aclcheck(ProcedureRelationId, form->oid, ACL_ID_PUBLIC, ACL_EXECUTE) == ACLCHECK_OK)
		function = form->oid;
	ReleaseSysCache(row);
	return function;
}

/*
 * Returns the stand-in for F_NEXTVAL or F_LASTVAL, or InvalidOid. The executor checks the right to
 * call the stand-in and not the original, so it is used only if everyone may call both.
 */
Oid
segid_stand_in(Oid function)
{
	StandIn *stand_in = &stand_ins[function == F_NEXTVAL ? 0 : 1];

	while (!stand_in->known)
	{
		uint64 before = invalidations;

		stand_in->oid = find_public_function(get_namespace_oid("segid", true), stand_in->name,
											 stand_in->argument_count, &stand_in->hash);
		if (!OidIsValid(find_public_function(PG_CATALOG_NAMESPACE, stand_in->original_name,
											 stand_in->argument_count, &stand_in->original_hash)))
			stand_in->oid = InvalidOid;
		stand_in->known = invalidations == before;
	}
	return stand_in->oid;
}

/*
 * Whether segid.serve_sequences is in effect here. It needs preloading: otherwise a session would
 * be served or not according to whether it had happened to call segid.
 */
bool
segid_serves_sequences(void)
{
	return segid_serve_sequences && preloaded && !IsBinaryUpgrade &&
		   OidIsValid(segid_stand_in(F_NEXTVAL));
}

/* Whether session_preload_libraries names segid, with or without a folder and a suffix. */
static bool
is_session_library(void)
{
	List *libraries = NIL;
	ListCell *cell;

	if (session_preload_libraries_string == NULL ||
		!SplitDirectoriesString(pstrdup(session_preload_libraries_string), ',', &libraries))
		return false;
	foreach (cell, libraries)
	{
		const char *separator = last_dir_separator(lfirst(cell));
		const char *name = separator != NULL ? separator + 1 : lfirst(cell);

		if (strcmp(name, "segid") == 0 || strcmp(name, "segid" DLSUFFIX) == 0)
			return true;
	}
	return false;
}

void
segid_stand_ins_init(void)
{
	preloaded = process_shared_preload_libraries_in_progress || is_session_library();
	CacheRegisterSyscacheCallback(PROCNAMEARGSNSP, catalog_changed, (Datum) 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, catalog_changed, (Datum) 0);

	/* Plans that were made before the library was loaded have no stand-ins. */
	ResetPlanCache();
}
