/*
 * route.c
 *		Connection options from a foreign server and a user mapping, under postgres_fdw's rules.
 *
 * The connection is made by the server's operating-system user. So a non-superuser must bring a
 * password, or peer authentication, a password file or a client certificate would lend them that
 * user's identity.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "store/definition.h"
#include "worker/route.h"

static void
add_option(SegidRoute *route, const char *name, const char *value)
{
	if (segid_links()->is_option(name))
		route->options =
			lappend(route->options,
					makeDefElem(pstrdup(name), (Node *) makeString(pstrdup(value)), -1));
}

/* Only this validator keeps users from setting password_required, sslkey and the like themselves. */
static bool
options_are_validated(const ForeignServer *server)
{
	const char *validator = get_func_name(GetForeignDataWrapper(server->fdwid)->fdwvalidator);

	return validator != NULL && strcmp(validator, "postgres_fdw_validator") == 0;
}

/* Refuses a route on which a non-superuser could borrow the server's identity. */
static void
check_identity(const SegidRoute *route, const ForeignServer *server)
{
	const char *password = segid_route_option(route, "password");

	if (!options_are_validated(server))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("server \"%s\" must use postgres_fdw, since the tag's owner is not a superuser",
					   route->server),
				errhint("Create the server with FOREIGN DATA WRAPPER postgres_fdw."));
	if (route->password_required && (password == NULL || password[0] == '\0'))
		ereport(ERROR,
				errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
				errmsg("a password is required for server \"%s\", since the tag's owner is not a superuser",
					   route->server),
				errhint("Add one to the owner's user mapping, or have a superuser set password_required to false there."));
}

/* How a user reaches a foreign server, or an error. Runs in a transaction. */
SegidRoute *
segid_route_find(Oid server_id, Oid user)
{
	ForeignServer *server = GetForeignServer(server_id);
	SegidRoute *route = palloc0(sizeof(SegidRoute));
	bool is_superuser = superuser_arg(user);
	UserMapping *mapping;
	ListCell *cell;

	segid_definition_check_upstream(server_id, user);
	mapping = GetUserMapping(user, server_id);

	route->server = server->servername;
	route->password_required = !is_superuser;
	add_option(route, "fallback_application_name", "segid");
	/* Not "primary": making a server read-only is a common way to retire it, and its successor issues the same IDs. */
	add_option(route, "target_session_attrs", "read-write");
	foreach (cell, list_concat_copy(server->options, mapping->options))
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, "password_required") == 0)
			route->password_required &= defGetBoolean(option);
		add_option(route, option->defname, defGetString(option));
	}
	add_option(route, "client_encoding", GetDatabaseEncodingName());

	if (!is_superuser)
		check_identity(route, server);
	return route;
}
