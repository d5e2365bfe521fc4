/*
 * role.h
 *		How a row of the catalog tables refers to a role.
 */
#ifndef SEGID_ROLE_H
#define SEGID_ROLE_H

#include "access/htup.h"
#include "utils/relcache.h"

/* The role name in segid.grants that stands for every role. */
#define SEGID_PUBLIC "public"

/* A role as a row has it. It has nothing from pg_authid, so a rename leaves a copy of it valid. */
typedef struct SegidRole
{
	NameData name; /* it may be out of date if there is an OID */
	Oid id;		   /* invalid for a role that was dropped before the row came here */
	bool has_id;   /* if not, the name decides */
} SegidRole;

/* The numbers of a table's two columns for a role. "id" is zero before version 1.2. */
typedef struct SegidRoleColumns
{
	int name;
	int id;
} SegidRoleColumns;

extern Datum segid_role_pack(const SegidRole *role);
extern void segid_role_unpack(Datum value, SegidRole *role);

extern SegidRoleColumns segid_role_columns(Relation rel);
extern const char *segid_role_stored_name(Relation rel, HeapTuple row);
extern void segid_role_read(Relation rel, HeapTuple row, SegidRole *role);
extern void segid_role_set(SegidRole *role, Oid id);
extern void segid_role_bind(SegidRole *role);
extern Oid segid_role_oid(const SegidRole *role);
extern const char *segid_role_name(const SegidRole *role);
extern bool segid_role_is_public(const SegidRole *role);
extern bool segid_role_covers(const SegidRole *role, Oid user);

#endif /* SEGID_ROLE_H */
