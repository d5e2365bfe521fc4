/*
 * segid.c
 *		Start-up.
 *
 * Nothing here touches shared memory, so the library may be loaded at any time.
 */
#include "postgres.h"

#include "fmgr.h"

#include "backend/tag_cache.h"
#include "backend/transaction.h"
#include "base/settings.h"

PG_MODULE_MAGIC;

void
_PG_init(void)
{
	segid_settings_init();
	segid_tables_init();
	segid_tag_cache_init();
	segid_transaction_init();
}
