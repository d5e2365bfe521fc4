/*
 * link.c
 *		A connection to an authority that never blocks: the module segid_libpq.
 */
#include "postgres.h"

#include <poll.h>

#include "libpq-fe.h"

#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "storage/latch.h"

#include "base/clock.h"
#include "worker/link.h"
#include "worker/lookup.h"

PG_MODULE_MAGIC;

/* Claims are rare, and an idle connection costs the authority a backend and holds up its DROP DATABASE. */
#define IDLE_SECONDS 2.0

/* The options that hold one item for each host. */
enum
{
	HOST,
	ADDRESS,
	PORT,
	PER_HOST
};

static const char *const per_host_names[PER_HOST] = {"host", "hostaddr", "port"};

static bool
is_option(const char *name)
{
	static PQconninfoOption *known = NULL;

	if (known == NULL)
		known = PQconndefaults();
	if (known == NULL)
		ereport(ERROR,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not get libpq's connection options"));
	for (const PQconninfoOption *option = known; option != NULL && option->keyword != NULL;
		 option++)
		if (strcmp(option->keyword, name) == 0)
			return strcmp(name, "replication") != 0;
	return false;
}

static void
close_link(SegidLink *link)
{
	PQclear(link->result);
	PQfinish(link->connection);
	segid_lookups_free(link->lookups);
	*link = (SegidLink){.rotation = link->rotation};
}

/* A copy of what the other side sent, with a question mark for each byte that is no character here. */
static char *
valid_text(const char *text)
{
	char *copy = text != NULL ? pstrdup(text) : NULL;

	for (char *at = copy; at != NULL && *at != '\0';)
	{
		at += pg_encoding_verifymbstr(GetDatabaseEncoding(), at, (int) strlen(at));
		if (*at != '\0')
			*at = '?';
	}
	return copy;
}

/*
 * Closes a link, and returns the message, or libpq's, on one line. libpq's name the host and the user,
 * never the password. Their indented lines are general advice, which would crowd out what other hosts said.
 */
static char *
fail(SegidLink *link, const char *message)
{
	const char *line = valid_text(message != NULL ? message : PQerrorMessage(link->connection));
	StringInfoData text;

	initStringInfo(&text);
	while (line != NULL && *line != '\0')
	{
		int length = (int) strcspn(line, "\n");

		if (length > 0 && *line != '\t')
			appendStringInfo(&text, "%s%.*s", text.len > 0 ? "; " : "", length, line);
		line += length + (line[length] == '\n');
	}
	close_link(link);
	return text.len > 0 ? text.data : "the connection was lost";
}

static void
note_warning(void *argument, const PGresult *notice)
{
	const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);

	((SegidLink *) argument)->warned |= severity != NULL && strcmp(severity, "WARNING") == 0;
}

/* The items of a per-host option, turned by the link's rotation: "a,b,c" gives b, c, a after one turn. */
static List *
items_of(const SegidLink *link, int option)
{
	const char *value = segid_route_option(link->route, per_host_names[option]);
	List *items = NIL;

	for (const char *at = value; at != NULL && value[0] != '\0';
		 at = strchr(at, ','), at += at != NULL)
		items = lappend(items, pnstrdup(at, strcspn(at, ",")));
	for (int turns = items != NIL ? link->rotation % list_length(items) : 0; turns > 0; turns--)
		items = list_delete_first(lappend(items, linitial(items)));
	return items;
}

/* One host's item. A single item stands for all hosts, and an empty one for the default. */
static char *
item_at(List *items, int position)
{
	return position < list_length(items) || list_length(items) == 1
			   ? list_nth(items, position % list_length(items))
			   : "";
}

static bool
item_matches(List *items, int position, const char *value)
{
	return item_at(items, position)[0] == '\0' || strcmp(item_at(items, position), value) == 0;
}

/* Puts the host that hangs, and those that libpq passed over before it, last in line. */
static void
rotate_past_current_host(SegidLink *link)
{
	/* PQhost reports "host" if there is one, and "hostaddr" otherwise. */
	List *hosts = items_of(link, HOST) != NIL ? items_of(link, HOST) : items_of(link, ADDRESS);
	List *ports = items_of(link, PORT);
	int position = 0;

	while (position < list_length(hosts) - 1 &&
		   !(item_matches(hosts, position, PQhost(link->connection)) &&
			 item_matches(ports, position, PQport(link->connection))))
		position++;
	link->rotation = (link->rotation + position + 1) % Max(list_length(hosts), 1);
}

/* Replaces each host name by one item for each of its addresses. Returns why, if no host is left. */
static const char *
add_addresses(const SegidLink *link, List **lists)
{
	List *expanded[PER_HOST] = {NIL, NIL, NIL};
	const char *error = "it has no address";
	ListCell *cell;

	for (int i = 0; i < list_length(lists[HOST]); i++)
		foreach (cell, segid_lookups_result(link->lookups, i, &error))
		{
			expanded[HOST] = lappend(expanded[HOST], item_at(lists[HOST], i));
			expanded[ADDRESS] = lappend(expanded[ADDRESS], lfirst(cell));
			expanded[PORT] = lappend(expanded[PORT], item_at(lists[PORT], i));
		}
	if (list_length(lists[PORT]) > 1 && list_length(lists[PORT]) != list_length(lists[HOST]))
		return psprintf("could not match %d port numbers to %d hosts", list_length(lists[PORT]),
						list_length(lists[HOST]));
	if (lists[PORT] == NIL)
		expanded[PORT] = NIL;
	memcpy(lists, expanded, sizeof(expanded));
	return expanded[HOST] == NIL ? error : NULL;
}

static char *
joined(List *items)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, items)
		appendStringInfo(&text, "%s%s", foreach_current_index(cell) > 0 ? "," : "",
						 (char *) lfirst(cell));
	return text.data;
}

/* In this mode libpq moves on from a host that refuses but not from one that hangs, hence "rotation". */
static char *
start_connecting(SegidLink *link)
{
	int count = list_length(link->route->options);
	const char **keywords = palloc0((count + PER_HOST + 1) * sizeof(char *));
	const char **values = palloc0((count + PER_HOST + 1) * sizeof(char *));
	const char *timeout = segid_route_option(link->route, "connect_timeout");
	double seconds = timeout != NULL ? strtod(timeout, NULL) : 0;
	List *lists[PER_HOST] = {items_of(link, HOST), items_of(link, ADDRESS), items_of(link, PORT)};
	const char *error = link->lookups != NULL ? add_addresses(link, lists) : NULL;

	if (error != NULL)
		return fail(link, error);
	for (int i = 0; i < count + PER_HOST; i++)
	{
		/* A later value overrides an earlier one, unless it is empty. */
		keywords[i] = i < count ? list_nth_node(DefElem, link->route->options, i)->defname
								: per_host_names[i - count];
		values[i] =
			i < count ? defGetString(list_nth(link->route->options, i)) : joined(lists[i - count]);
	}

	link->connection = PQconnectStartParams(keywords, values, false);
	if (PQstatus(link->connection) == CONNECTION_BAD)
		return fail(link, NULL);
	(void) PQsetNoticeReceiver(link->connection, note_warning, link);
	link->state = SEGID_LINK_CONNECTING;
	link->socket = PQsocket(link->connection);
	link->events = WL_SOCKET_WRITEABLE;
	link->deadline = segid_seconds() + (seconds > 0 ? seconds : link->patience);
	return NULL;
}

/* The route must outlast the link. "patience" is how many seconds each step may take. */
static char *
open_link(SegidLink *link, const SegidRoute *route, double patience)
{
	link->route = route;
	link->patience = patience;
	link->lookups =
		items_of(link, ADDRESS) == NIL ? segid_lookups_start(items_of(link, HOST)) : NULL;
	if (link->lookups == NULL)
		return start_connecting(link);
	link->state = SEGID_LINK_RESOLVING;
	link->deadline = segid_seconds() + patience / 2;
	return NULL;
}

static void
become_idle(SegidLink *link)
{
	link->state = SEGID_LINK_IDLE;
	link->events = WL_SOCKET_READABLE;
	link->deadline = segid_seconds() + IDLE_SECONDS;
}

static bool
socket_is_ready(const SegidLink *link)
{
	struct pollfd socket = {.fd = PQsocket(link->connection),
							.events = link->events == WL_SOCKET_READABLE ? POLLIN : POLLOUT};

	return poll(&socket, 1, 0) > 0;
}

static char *
keep_connecting(SegidLink *link)
{
	while (socket_is_ready(link) && segid_seconds() < link->deadline)
	{
		PostgresPollingStatusType status = PQconnectPoll(link->connection);

		if (status == PGRES_POLLING_FAILED)
			return fail(link, NULL);
		if (status == PGRES_POLLING_OK)
		{
			if (link->route->password_required && !PQconnectionUsedPassword(link->connection))
				return fail(
					link,
					"it did not ask for a password, which is required since the tag's owner is not a superuser");
			if (PQsetnonblocking(link->connection, true) != 0)
				return fail(link, NULL);
			become_idle(link);
			break;
		}
		link->events = status == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
	}
	return NULL;
}

static char *
flush(SegidLink *link)
{
	int unsent = PQflush(link->connection);

	link->events = WL_SOCKET_READABLE | (unsent > 0 ? WL_SOCKET_WRITEABLE : 0);
	return unsent < 0 ? fail(link, NULL) : NULL;
}

/* For an idle link. When it is idle again, its reply is that of the last statement that ran. */
static char *
send_query(SegidLink *link, const char *query)
{
	PQclear(link->result);
	link->result = NULL;
	link->warned = false;
	link->used = true;
	if (!PQsendQuery(link->connection, query))
		return fail(link, NULL);
	link->state = SEGID_LINK_BUSY;
	link->deadline = segid_seconds() + link->patience;
	return flush(link);
}

static char *
keep_reading(SegidLink *link)
{
	if (!PQconsumeInput(link->connection))
		return fail(link, NULL);
	while (link->state == SEGID_LINK_BUSY && !PQisBusy(link->connection))
	{
		PGresult *result = PQgetResult(link->connection);

		if (result == NULL)
			become_idle(link);
		else
		{
			ExecStatusType status = PQresultStatus(result);

			PQclear(link->result);
			link->result = result;

			/* libpq would return the start of a COPY for ever. */
			if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK &&
				status != PGRES_FATAL_ERROR)
				return fail(link, "its reply makes no sense");
		}
	}

	/* libpq closes the socket when it loses track of the messages, and reports that only as a result. */
	if (PQsocket(link->connection) < 0)
		return fail(link, NULL);
	return link->state == SEGID_LINK_BUSY ? flush(link) : NULL;
}

/* Does whatever can be done without waiting. */
static char *
poll_link(SegidLink *link)
{
	char *error;

	if (link->state == SEGID_LINK_CLOSED)
		return NULL;
	if (link->state == SEGID_LINK_RESOLVING)
		return segid_lookups_are_done(link->lookups) || segid_seconds() >= link->deadline
				   ? start_connecting(link)
				   : NULL;
	error = link->state == SEGID_LINK_CONNECTING ? keep_connecting(link) : keep_reading(link);
	link->socket = PQsocket(link->connection);
	if (error != NULL || segid_seconds() < link->deadline)
		return error;

	if (link->state != SEGID_LINK_IDLE)
		rotate_past_current_host(link);
	return fail(link, link->state == SEGID_LINK_CONNECTING ? "the connection attempt timed out"
														   : "it did not answer in time");
}

static SegidReply
read_reply(const SegidLink *link)
{
	const PGresult *result = link->result;
	SegidReply reply = {
		.has_rows = PQresultStatus(result) == PGRES_TUPLES_OK,
		.rows = PQntuples(result),
		.sqlstate = valid_text(PQresultErrorField(result, PG_DIAG_SQLSTATE)),
		.message = valid_text(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)),
		.detail = valid_text(PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL)),
		.hint = valid_text(PQresultErrorField(result, PG_DIAG_MESSAGE_HINT)),
	};

	for (int i = 0; reply.rows > 0 && i < Min(PQnfields(result), SEGID_REPLY_FIELDS); i++)
		reply.fields[i] = PQgetisnull(result, 0, i) ? NULL : valid_text(PQgetvalue(result, 0, i));
	return reply;
}

const SegidLinkMethods *
segid_link_methods_1(void)
{
	static const SegidLinkMethods methods = {is_option, open_link, send_query,
											 poll_link, read_reply, close_link};

	return &methods;
}
