/*
 * horizon_rights.h
 *		Who may know how far a tag or a sequence has got.
 */
#ifndef SEGID_HORIZON_RIGHTS_H
#define SEGID_HORIZON_RIGHTS_H

#include "store/coverage.h"

extern void segid_horizon_check_rights(SegidSource source);
extern bool segid_tag_is_hidden(const char *tag);

#endif /* SEGID_HORIZON_RIGHTS_H */
