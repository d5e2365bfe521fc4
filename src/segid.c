/*
 * segid.c
 *		The library's entry point.
 *
 * Shared memory is set up when it is first used, so the library may be loaded at any time, and need
 * not be in shared_preload_libraries. docs/design.md describes the layers and defines the terms.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "api/citus.h"
#include "api/hooks.h"
#include "api/key_hiding.h"
#include "backend/transaction.h"
#include "base/settings.h"
#include "shmem/area.h"
#include "shmem/launcher.h"
#include "store/stand_ins.h"
#include "store/tables.h"

PG_MODULE_MAGIC;

void
_PG_init(void)
{
	segid_settings_init();
	segid_tables_init();
	segid_citus_plans_init();
	segid_key_hiding_init();
	segid_stand_ins_init();
	segid_hooks_init();
	segid_transaction_init();
	if (process_shared_preload_libraries_in_progress)
	{
		segid_area_preload();
		segid_launcher_preload();
	}
}
