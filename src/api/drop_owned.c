/*
 * drop_owned.c
 *		Making DROP OWNED revoke a role's grants, as it does those on a sequence.
 *
 * DROP OWNED does not drop what the role owns. The usual step before it, REASSIGN OWNED, fires no
 * event trigger, so a tag that the role still owns may be one that was meant for its successor.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "api/admin.h"
#include "api/arguments.h"
#include "api/citus.h"
#include "store/object.h"

PG_FUNCTION_INFO_V1(segid_drop_owned);

static void
revoke_grants(Oid role)
{
	ListCell *cell;

	foreach (cell, segid_grants_of_role(role))
	{
		const char *name = lfirst(cell);
		SegidObject object;

		/* Citus runs the command on each worker too, which hears of these from the coordinator. */
		if (segid_citus_follows_coordinator(name))
			continue;
		if (segid_object_find(name, &object))
			segid_object_lock(name, object.kind);
		if (segid_grants_remove(name, GetUserNameFromId(role, false)))
			segid_announce_change(name);
	}
}

/* The event trigger's function. It runs at the end of DROP OWNED, which has checked the rights. */
Datum
segid_drop_owned(PG_FUNCTION_ARGS)
{
	const Node *command = segid_event_argument(fcinfo)->parsetree;
	ListCell *cell;

	if (IsA(command, DropOwnedStmt))
		foreach (cell, ((const DropOwnedStmt *) command)->roles)
			revoke_grants(get_rolespec_oid(lfirst(cell), false));
	PG_RETURN_VOID();
}
