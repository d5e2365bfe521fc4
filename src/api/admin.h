/*
 * admin.h
 *		Checking the right to administer a tag, counter or prefix, and announcing a change to one.
 */
#ifndef SEGID_ADMIN_H
#define SEGID_ADMIN_H

#include "store/operation.h"

extern SegidObject segid_admin_check(const char *name);
extern SegidObject segid_admin_lock_object(const char *name);
extern void segid_announce_change(const char *name);
extern void segid_admin_lock_tag(const char *tag, SegidDefinition *definition);
extern int64 segid_admin_command(FunctionCallInfo fcinfo, const char *function, SegidAction action);

#endif /* SEGID_ADMIN_H */
