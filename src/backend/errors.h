/*
 * errors.h
 *		Telling a caller why there is no ID, and what to do next.
 */
#ifndef SEGID_ERRORS_H
#define SEGID_ERRORS_H

#include "backend/tag_cache.h"
#include "shmem/buffer.h"

extern void segid_check_writable(const char *function);
extern void segid_check_contiguous(const SegidTag *tag);
extern void segid_check_not_blocking_worker(const SegidTag *tag);
extern void segid_report_obstacle(const char *tag, SegidObstacle obstacle);
extern void segid_report_timeout(const SegidTag *tag, SegidMailboxId mailbox_id, const SegidFailure *failure);
extern void segid_report_exhausted(const SegidTag *tag, const SegidCarve *carve);
extern void segid_report_clock(const SegidTag *tag, int64 behind_ms);

#endif /* SEGID_ERRORS_H */
