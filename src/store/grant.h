/*
 * grant.h
 *		Rows of segid.grants.
 */
#ifndef SEGID_GRANT_H
#define SEGID_GRANT_H

#include "store/role.h"
#include "store/row_stamp.h"

/* What a grant allows. Each right includes those before it. */
typedef enum SegidRight
{
	SEGID_RIGHT_DRAW,
	SEGID_RIGHT_RESERVE
} SegidRight;

typedef struct SegidGrant
{
	NameData stored_name; /* the role's name in the table's key */
	SegidRole role;
	SegidRight right;
} SegidGrant;

extern bool segid_grant_covers(const SegidGrant *grant, Oid user, SegidRight right);
extern bool segid_grant_find(const char *name, Oid user, SegidRight right, SegidGrant *grant,
							 SegidRowStamp *stamp);
extern const SegidGrant *segid_grant_stored_as(const char *name, const char *role);
extern List *segid_grants_of_role(Oid role);
extern void segid_grants_add(const char *name, const char *role, SegidRight right);
extern bool segid_grants_remove(const char *name, const char *role);

#endif /* SEGID_GRANT_H */
