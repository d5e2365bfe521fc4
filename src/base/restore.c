/*
 * restore.c
 *		Telling that a session is loading a dump.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/guc.h"
#include "utils/rls.h"

#include "base/restore.h"

/* Whether this session has the settings with which every dump starts. Any role can set them. */
bool
segid_session_is_restoring(void)
{
	return namespace_search_path[0] == '\0' && !check_function_bodies && !row_security;
}
