/*
 * create.h
 *		The steps that creating a tag, a counter and a prefix have in common.
 */
#ifndef SEGID_CREATE_H
#define SEGID_CREATE_H

#include "store/object.h"

extern void segid_check_may_create(const char *function);
extern void segid_report_existing(const char *name, SegidObjectKind kind, bool if_not_exists);
extern void segid_announce_new(const char *name, SegidObjectKind kind);

#endif /* SEGID_CREATE_H */
