/*
 * count.h
 *		Serving counters' requests.
 */
#ifndef SEGID_COUNT_H
#define SEGID_COUNT_H

#include "nodes/pg_list.h"

extern void segid_count_serve(List *requests);

#endif /* SEGID_COUNT_H */
