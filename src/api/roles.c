/*
 * roles.c
 *		The type segid.role, and the trigger that fills the columns of that type.
 *
 * A value is a role's OID, and travels as the role's present name, in text and in binary. So a dump
 * or a subscriber gets the new name of a renamed role. Unlike regrole, it accepts a name that no
 * role has, so that one missing role fails no restore. Such a value keeps the name, for a role that
 * is created afterwards. A dropped role travels as an empty string, which stands for nobody.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "api/triggers.h"
#include "store/replication.h"
#include "store/role.h"

#define TABLES_WITH_ROLES \
	(SEGID_ON(SEGID_TAGS) | SEGID_ON(SEGID_GRANTS) | SEGID_ON(SEGID_COUNTERS) | \
	 SEGID_ON(SEGID_PREFIXES))

PG_FUNCTION_INFO_V1(segid_role_in);
PG_FUNCTION_INFO_V1(segid_role_out);
PG_FUNCTION_INFO_V1(segid_role_recv);
PG_FUNCTION_INFO_V1(segid_role_send);
PG_FUNCTION_INFO_V1(segid_bind_role);

static Datum
role_named(const char *name)
{
	SegidRole role = {.has_id = name[0] == '\0'};

	memcpy(NameStr(role.name), name, pg_mbcliplen(name, (int) strlen(name), NAMEDATALEN - 1));
	segid_role_bind(&role);
	return segid_role_pack(&role);
}

static char *
name_of(Datum value)
{
	SegidRole role = {0};

	segid_role_unpack(value, &role);
	return pstrdup(segid_role_name(&role));
}

Datum
segid_role_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_DATUM(role_named(PG_GETARG_CSTRING(0)));
}

Datum
segid_role_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(name_of(PG_GETARG_DATUM(0)));
}

Datum
segid_role_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int length;

	PG_RETURN_DATUM(role_named(pq_getmsgtext(message, message->len - message->cursor, &length)));
}

Datum
segid_role_send(PG_FUNCTION_ARGS)
{
	const char *name = name_of(PG_GETARG_DATUM(0));
	StringInfoData message;

	pq_begintypsend(&message);
	pq_sendtext(&message, name, (int) strlen(name));
	PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

/* Returns "row" with that role. A grant to everyone gets a null. */
static HeapTuple
with_role(Relation rel, HeapTuple row, const SegidRole *role)
{
	int column = segid_role_columns(rel).id;
	Datum value = segid_role_pack(role);
	bool is_null = segid_role_is_public(role);

	return heap_modify_tuple_by_cols(row, RelationGetDescr(rel), 1, &column, &value, &is_null);
}

/* Corrects the role of an updated row, where its writer did not or could not give the OID. */
static void
correct_updated_role(const TriggerData *trigger, SegidRole *role)
{
	Relation rel = trigger->tg_relation;
	int column = segid_role_columns(rel).id - FirstLowInvalidHeapAttributeNumber;
	const char *name = segid_role_stored_name(rel, trigger->tg_newtuple);
	bool keeps_name = strcmp(name, segid_role_stored_name(rel, trigger->tg_trigtuple)) == 0;
	SegidRole old;

	segid_role_read(rel, trigger->tg_trigtuple, &old);
	if (!keeps_name && role->id == old.id && !bms_is_member(column, trigger->tg_updatedcols))
	{
		*role = (SegidRole){0};
		namestrcpy(&role->name, name);
	}

	/*
	 * Roles are not replicated, so one is renamed on a publisher and on its subscriber at different
	 * times. A row that arrives in between names a role that is unknown here.
	 */
	if (keeps_name && old.has_id && !role->has_id && segid_write_is_replicated())
		*role = old;
}

/*
 * The BEFORE trigger on the tables of definitions and grants. It adds the OID to a row that has
 * only a name, as one does that comes from a person, or from an older release's dump or publisher.
 */
Datum
segid_bind_role(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = segid_trigger_on(fcinfo, TABLES_WITH_ROLES);
	bool is_update = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event);
	HeapTuple row = is_update ? trigger->tg_newtuple : trigger->tg_trigtuple;
	SegidRole role;

	segid_role_read(trigger->tg_relation, row, &role);
	if (is_update)
		correct_updated_role(trigger, &role);
	segid_role_bind(&role);
	return PointerGetDatum(with_role(trigger->tg_relation, row, &role));
}
