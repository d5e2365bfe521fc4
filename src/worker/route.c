/*
 * route.c
 *		Connection options from a foreign server and a user mapping, under postgres_fdw's rules.
 *
 * The result is a route: the libpq options with which the worker reaches an authority, the server
 * that an upstream tag gets its IDs from.
 *
 * The connection is made by the server's operating-system user. So a tag's owner who is not a
 * superuser must supply a password. Otherwise peer authentication, a password file or a client
 * certificate would lend them that user's identity.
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

/* Adds an option if libpq knows it. A foreign server has others too, such as fetch_size. */
static void
add_option(SegidRoute *route, const char *name, const char *value)
{
	Node *argument;

	if (!segid_links()->is_option(name))
		return;
	argument = (Node *) makeString(pstrdup(value));
	route->options = lappend(route->options, makeDefElem(pstrdup(name), argument, -1));
}

/*
 * Whether postgres_fdw's validator has checked the options. No other is known to keep ordinary
 * users from setting password_required, sslkey and the like.
 */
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

/*
 * Returns the route by which a user reaches a foreign server, or raises an error if the user may
 * not use it. Runs in a transaction.
 */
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

	/*
	 * Ask for "read-write" rather than "primary". A server is often retired by making it read-only,
	 * and must not be used then, since its successor issues the same IDs.
	 */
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
