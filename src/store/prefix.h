/*
 * prefix.h
 *		Rows of segid.prefixes and segid.prefix_keys.
 */
#ifndef SEGID_PREFIX_H
#define SEGID_PREFIX_H

#include "store/role.h"

extern bool segid_prefix_read_owner(const char *prefix, SegidRole *owner);
extern bytea *segid_prefix_read_key(const char *prefix);
extern void segid_prefix_check_key(const char *prefix, const bytea *key);
extern const char *segid_prefix_of_key(const char *stored_name);
extern void segid_prefix_discard_spare(const char *stored_name);
extern bool segid_prefix_insert(const char *prefix, const char *owner, const bytea *key);

#endif /* SEGID_PREFIX_H */
