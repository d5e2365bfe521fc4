/*
 * segid_more.c
 *		The module with the worker, and every function that is not a draw from a tag or a sequence.
 *
 * api/forward.c loads it.
 */
#include "postgres.h"

#include "fmgr.h"

#include "api/forward.h"

PG_MODULE_MAGIC;

/* Keeps it from being loaded beside a library that was built from other headers. */
extern PGDLLEXPORT const char *const segid_more_needs;
const char *const segid_more_needs = &segid_build;
