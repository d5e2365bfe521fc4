/*
 * object.h
 *		What tags, counters and prefixes have in common: one set of names, an owner, and grants.
 */
#ifndef SEGID_OBJECT_H
#define SEGID_OBJECT_H

#include "store/grant.h"

/* Marks a key that has outlived its prefix in a restore. No prefix can start with it. */
#define SEGID_SPARE "~"

typedef enum SegidObjectKind
{
	SEGID_TAG,
	SEGID_COUNTER,
	SEGID_PREFIX,
	SEGID_OBJECT_KINDS
} SegidObjectKind;

typedef struct SegidObject
{
	SegidObjectKind kind;
	SegidRole owner;
} SegidObject;

extern const char *segid_object_noun(SegidObjectKind kind);
extern bool segid_object_find(const char *name, SegidObject *object);
extern void segid_object_report_missing(const char *name, SegidObjectKind kind);
extern void segid_object_check_name_is_free(const char *name, SegidObjectKind kind);
extern bool segid_has_owner_rights(const SegidRole *owner, Oid user);
extern bool segid_object_usable_by(const char *name, const SegidRole *owner, Oid user);
extern void segid_object_check_may_draw(const char *name, SegidObjectKind kind,
										const SegidRole *owner);
extern void segid_object_check_may_reserve(const char *tag, const SegidRole *owner);

extern void segid_object_lock(const char *name, SegidObjectKind kind);
extern void segid_object_set_owner(const char *name, const SegidObject *object);
extern void segid_object_delete(const char *name, SegidObjectKind kind);
extern bool segid_object_forget(const char *name);

#endif /* SEGID_OBJECT_H */
