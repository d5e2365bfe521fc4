/*
 * version.c
 *		Lets an install or update script ask whether the loaded library serves its version.
 *
 * A server that has not been restarted since an upgrade still runs the old library. If the script
 * went through there, that library would refuse every later call in the database.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "store/tables.h"

PG_FUNCTION_INFO_V1(segid_check_version);

Datum
segid_check_version(PG_FUNCTION_ARGS)
{
	segid_version_check(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	PG_RETURN_VOID();
}
