/*
 * lease.h
 *		Taking IDs from a snowflake tag's lease. Only this folder includes it.
 */
#ifndef SEGID_LEASE_H
#define SEGID_LEASE_H

#include "shmem/buffer.h"

extern SegidCarveStatus segid_lease_carve(SegidBuffer *buffer, const SegidShape *shape,
										  const SegidTerms *terms, SegidCarve *carve);
extern bool segid_lease_runs_low(const SegidBuffer *buffer, const SegidShape *shape,
								 const SegidLimits *limits);
extern int64 segid_lease_end(const SegidBuffer *buffer, const SegidShape *shape,
							 const SegidLimits *limits);

#endif /* SEGID_LEASE_H */
