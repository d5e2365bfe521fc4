/*
 * links.h
 *		Keeping a horizon from a query whose plan lacks a guarded table's new child.
 */
#ifndef SEGID_LINKS_H
#define SEGID_LINKS_H

#include "store/coverage.h"

extern void segid_links_note(uint64 source);
extern void segid_links_before_commit(void);
extern void segid_links_end(bool prepared);
extern SegidCoverage segid_coverage_for_poll(SegidSource source, uint64 number);

#endif /* SEGID_LINKS_H */
