/*
 * upstream.h
 *		Getting segments and node numbers from an authority.
 */
#ifndef SEGID_UPSTREAM_H
#define SEGID_UPSTREAM_H

#include "shmem/request.h"

extern void segid_upstream_start(SegidRequest *request);
extern List *segid_upstream_poll(void);
extern List *segid_upstream_unfinished(void);
extern void segid_upstream_wait(long milliseconds);

#endif /* SEGID_UPSTREAM_H */
