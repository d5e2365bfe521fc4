/*
 * changes.h
 *		Making open connections notice a write to a tag's definition or mark.
 */
#ifndef SEGID_CHANGES_H
#define SEGID_CHANGES_H

#include "store/definition.h"

extern void segid_approve_upstream_owner(const char *tag, Oid owner, const char *upstream);
extern bool segid_upstream_owner_is_approved(const char *tag, const SegidDefinition *definition);
extern void segid_definition_changed(const char *tag);
extern void segid_mark_inserted(const char *tag);
extern void segid_mark_changed(const char *tag);
extern void segid_mark_deleted(const char *tag);
extern void segid_changes_before_commit(void);
extern void segid_changes_rolled_back(void);
extern void segid_changes_end(bool committed);

#endif /* SEGID_CHANGES_H */
