/*
 * role.c
 *		How a row of the catalog tables refers to a role.
 *
 * A row has the role twice: the name that it had when the row was written, and its OID, in a column
 * of type segid.role. The OID decides, so rights follow a rename, and do not pass to a new role
 * with a dropped one's name. A name decides only if there is no OID: in a grant to "public", for a
 * role that did not exist yet when its row was restored, and in a database that is still at version
 * 1.0 or 1.1.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "store/role.h"
#include "store/tables.h"

/* Makes a value of type segid.role: an OID, followed by the name if that decides. */
Datum
segid_role_pack(const SegidRole *role)
{
	size_t length = role->has_id ? 0 : strlen(NameStr(role->name));
	bytea *value = palloc(VARHDRSZ + sizeof(Oid) + length);

	SET_VARSIZE(value, VARHDRSZ + sizeof(Oid) + length);
	memcpy(VARDATA(value), &role->id, sizeof(Oid));
	memcpy(VARDATA(value) + sizeof(Oid), NameStr(role->name), length);
	return PointerGetDatum(value);
}

/* Reads a value of type segid.role. One that has an OID leaves the name as it is. */
void
segid_role_unpack(Datum value, SegidRole *role)
{
	const bytea *packed = DatumGetByteaPP(value);
	size_t length = VARSIZE_ANY_EXHDR(packed) - sizeof(Oid);

	memcpy(&role->id, VARDATA_ANY(packed), sizeof(Oid));
	role->has_id = length == 0;
	if (!role->has_id)
		namestrcpy(&role->name, pnstrdup(VARDATA_ANY(packed) + sizeof(Oid), length));
}

/* Finds the columns in segid.grants or in a table of definitions. */
SegidRoleColumns
segid_role_columns(Relation rel)
{
	TupleDesc description = RelationGetDescr(rel);
	int owner = SPI_fnumber(description, "owner");
	int id = SPI_fnumber(description, owner > 0 ? "owner_role" : "grantee");

	return (SegidRoleColumns){owner > 0 ? owner : SPI_fnumber(description, "role"), Max(id, 0)};
}

/* Returns the name that a row's role had when the row was written. */
const char *
segid_role_stored_name(Relation rel, HeapTuple row)
{
	Name name = DatumGetName(segid_table_column(rel, row, segid_role_columns(rel).name));

	/* A BEFORE trigger may see a null, which the table's constraints are about to refuse. */
	return name != NULL ? NameStr(*name) : "";
}

/* Reads a definition's owner or a grant's role. The padding is zeroed, for memcmp. */
void
segid_role_read(Relation rel, HeapTuple row, SegidRole *role)
{
	int column = segid_role_columns(rel).id;
	Datum value = column > 0 ? segid_table_column(rel, row, column) : (Datum) 0;

	memset(role, 0, sizeof(*role));
	namestrcpy(&role->name, segid_role_stored_name(rel, row));
	if (value != (Datum) 0)
		segid_role_unpack(value, role);
}

/* Makes "role" refer to a role that exists. */
void
segid_role_set(SegidRole *role, Oid id)
{
	namestrcpy(&role->name, GetUserNameFromId(id, false));
	role->id = id;
	role->has_id = true;
}

/* Gives a role that is known by name its OID, if it exists. */
void
segid_role_bind(SegidRole *role)
{
	if (role->has_id)
		return;
	role->id = segid_role_oid(role);
	role->has_id = OidIsValid(role->id);
}

/* Returns the role's OID, which is invalid if the role does not exist. */
Oid
segid_role_oid(const SegidRole *role)
{
	if (!role->has_id)
		return get_role_oid(NameStr(role->name), true);
	return SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(role->id)) ? role->id : InvalidOid;
}

/* Returns the role's present name, or the last known one if it does not exist. */
const char *
segid_role_name(const SegidRole *role)
{
	const char *name = role->has_id ? GetUserNameFromId(role->id, true) : NULL;

	return name != NULL ? name : NameStr(role->name);
}

bool
segid_role_is_public(const SegidRole *role)
{
	return !role->has_id && strcmp(NameStr(role->name), SEGID_PUBLIC) == 0;
}

/* Whether the role exists, and a user has its privileges. */
bool
segid_role_covers(const SegidRole *role, Oid user)
{
	Oid id = segid_role_oid(role);

	return OidIsValid(id) && has_privs_of_role(user, id);
}
