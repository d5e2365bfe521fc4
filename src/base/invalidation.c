/*
 * invalidation.c
 *		The counter that tells a process when to read again what it has cached.
 */
#include "postgres.h"

#include "base/invalidation.h"

/* Zero is left for "never read". */
uint64 segid_invalidation_count = 1;
