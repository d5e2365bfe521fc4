/*
 * floor.c
 *		A function with segid_next's signature that does nothing.
 *
 * The benchmark times it as the least that any generator of IDs can cost.
 */
#include "postgres.h"

#include "fmgr.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(floor_next);

Datum
floor_next(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(1);
}
