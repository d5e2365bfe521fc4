/*
 * parallel.h
 *		Letting a query that calls segid_next have a parallel plan.
 */
#ifndef SEGID_PARALLEL_H
#define SEGID_PARALLEL_H

#include "executor/executor.h"
#include "nodes/pathnodes.h"

extern void segid_parallel_plan_draw(PlannerInfo *root, Oid function);
extern void segid_parallel_note_function(Oid function);
extern void segid_parallel_start(QueryDesc *query, int flags, ExecutorStart_hook_type start);

#endif /* SEGID_PARALLEL_H */
