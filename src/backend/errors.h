/*
 * errors.h
 *		The checks, errors and warnings that tell a caller why a draw failed, and what to do.
 */
#ifndef SEGID_ERRORS_H
#define SEGID_ERRORS_H

#include "backend/obstacle_errors.h"
#include "backend/tag_cache.h"

extern void segid_check_writable(const char *function);
extern void segid_check_process_may_draw(void);
extern void segid_check_contiguous(const SegidTag *tag);
extern void segid_check_not_blocking_worker(const SegidTag *tag);
extern void segid_check_worker_can_run(void);
extern void segid_warn_of_large_jump(const char *tag, const SegidDefinition *definition,
									 int64 after, int64 last);
extern void segid_report_timeout(const char *what, const char *upstream,
								 const SegidFailure *failure);
extern void segid_report_exhausted(const SegidTag *tag, const SegidCarve *carve);
extern void segid_report_clock(const SegidTag *tag, int64 behind_ms);
extern void segid_report_line(const SegidTag *tag, int64 count, int64 rate, int64 ready_ms);

#endif /* SEGID_ERRORS_H */
