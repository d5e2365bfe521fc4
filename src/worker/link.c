/*
 * link.c
 *		A connection to an authority that never blocks: the module segid_libpq.
 *
 * An authority is the server that an upstream tag gets its IDs from, and a link is one connection
 * to it. The worker has other tags to serve, so no function here waits. A link goes from closed
 * through resolving (see lookup.c) and connecting to idle, and is busy while a query runs.
 * poll_link moves it on, and closes it when the deadline of its state has passed.
 *
 * A route may list several hosts. When it connects without blocking, libpq moves on from a host
 * that refuses, but not from one that hangs. So after a timeout the link rotates the list, and the
 * next attempt starts at the following host.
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

/*
 * An idle link is closed after this long. Claims are rare, and a connection costs the authority a
 * backend and blocks its DROP DATABASE.
 */
#define IDLE_SECONDS 2.0

/* The options whose value is a comma-separated list, with one item for each host. */
enum
{
	HOST,
	ADDRESS,
	PORT,
	PER_HOST
};

static const char *const per_host_names[PER_HOST] = {"host", "hostaddr", "port"};

/* Whether libpq has an option of this name. "replication" is left out: a link runs plain SQL. */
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

/* Closes a link in any state. Only the rotation of its hosts is kept for the next attempt. */
static void
close_link(SegidLink *link)
{
	PQclear(link->result);
	PQfinish(link->connection);
	segid_lookups_free(link->lookups);
	*link = (SegidLink){.rotation = link->rotation};
}

/*
 * Copies text that the authority sent, with a question mark for each byte that is not valid in this
 * database's encoding. Returns null for null.
 */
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
 * Closes a link, and returns "message" on one line, or libpq's own message if that is null. libpq's
 * messages name the host and the user, but never the password. Their indented lines are general
 * advice, and are dropped so that they do not crowd out what other hosts said.
 */
static char *
fail_link(SegidLink *link, const char *message)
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

/* The notice receiver. It records that the running query raised a warning. */
static void
note_warning(void *argument, const PGresult *notice)
{
	const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);

	((SegidLink *) argument)->warned |= severity != NULL && strcmp(severity, "WARNING") == 0;
}

/*
 * Splits a per-host option into its items, and applies the link's rotation. With a rotation of one,
 * "a,b,c" gives b, c, a.
 */
static List *
host_items(const SegidLink *link, int option)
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

/* Returns one host's item. A single item applies to all hosts, and "" means the default. */
static char *
item_at(List *items, int position)
{
	return position < list_length(items) || list_length(items) == 1
			   ? list_nth(items, position % list_length(items))
			   : "";
}

/* Whether a host's item could be "value". An empty one is a default, and matches anything. */
static bool
item_matches(List *items, int position, const char *value)
{
	return item_at(items, position)[0] == '\0' || strcmp(item_at(items, position), value) == 0;
}

/* Moves the host that hangs, and those that libpq tried before it, to the end of the list. */
static void
rotate_past_current_host(SegidLink *link)
{
	/* PQhost reports "host" if there is one, and "hostaddr" otherwise. */
	List *names = host_items(link, HOST);
	List *hosts = names != NIL ? names : host_items(link, ADDRESS);
	List *ports = host_items(link, PORT);
	int position = 0;

	while (position < list_length(hosts) - 1 &&
		   !(item_matches(hosts, position, PQhost(link->connection)) &&
			 item_matches(ports, position, PQport(link->connection))))
		position++;
	link->rotation = (link->rotation + position + 1) % Max(list_length(hosts), 1);
}

/*
 * Rewrites the per-host lists so that each address that was looked up is a host of its own. A name
 * that has no address is left out. Returns null, or the reason why the lists cannot be used.
 */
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
join_with_commas(List *items)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, items)
		appendStringInfo(&text, "%s%s", foreach_current_index(cell) > 0 ? "," : "",
						 (char *) lfirst(cell));
	return text.data;
}

/* Starts libpq's connection attempt, with the hosts in their rotated order. */
static char *
start_connecting(SegidLink *link)
{
	int count = list_length(link->route->options);
	const char **keywords = palloc0((count + PER_HOST + 1) * sizeof(char *));
	const char **values = palloc0((count + PER_HOST + 1) * sizeof(char *));
	const char *timeout = segid_route_option(link->route, "connect_timeout");
	double seconds = timeout != NULL ? strtod(timeout, NULL) : 0;
	List *lists[PER_HOST] = {host_items(link, HOST), host_items(link, ADDRESS),
							 host_items(link, PORT)};
	const char *error = link->lookups != NULL ? add_addresses(link, lists) : NULL;

	if (error != NULL)
		return fail_link(link, error);
	for (int i = 0; i < count; i++)
	{
		DefElem *option = list_nth_node(DefElem, link->route->options, i);

		keywords[i] = option->defname;
		values[i] = defGetString(option);
	}

	/* These replace the route's own lists: libpq takes an option's last value that is not empty. */
	for (int i = 0; i < PER_HOST; i++)
	{
		keywords[count + i] = per_host_names[i];
		values[count + i] = join_with_commas(lists[i]);
	}

	link->connection = PQconnectStartParams(keywords, values, false);
	if (PQstatus(link->connection) == CONNECTION_BAD)
		return fail_link(link, NULL);
	(void) PQsetNoticeReceiver(link->connection, note_warning, link);
	link->state = SEGID_LINK_CONNECTING;
	link->socket = PQsocket(link->connection);
	link->events = WL_SOCKET_WRITEABLE;
	link->deadline = segid_seconds() + (seconds > 0 ? seconds : link->patience);
	return NULL;
}

/*
 * Starts to open a closed link. Host names are looked up first, unless the route gives addresses.
 * The route must outlast the link. "patience" is how many seconds each step may take.
 */
static char *
open_link(SegidLink *link, const SegidRoute *route, double patience)
{
	link->route = route;
	link->patience = patience;
	link->lookups = NULL;
	if (host_items(link, ADDRESS) == NIL)
		link->lookups = segid_lookups_start(host_items(link, HOST));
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

/* Moves the connection attempt on for as long as its socket is ready. */
static char *
keep_connecting(SegidLink *link)
{
	while (socket_is_ready(link) && segid_seconds() < link->deadline)
	{
		PostgresPollingStatusType status = PQconnectPoll(link->connection);

		if (status == PGRES_POLLING_FAILED)
			return fail_link(link, NULL);
		if (status == PGRES_POLLING_OK)
		{
			if (link->route->password_required && !PQconnectionUsedPassword(link->connection))
				return fail_link(link,
								 "it did not ask for a password, which is required since the tag's owner is not a superuser");
			if (PQsetnonblocking(link->connection, true) != 0)
				return fail_link(link, NULL);
			become_idle(link);
			break;
		}
		link->events = status == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
	}
	return NULL;
}

/* Sends what libpq has buffered. If some is left, the link also waits for room to write. */
static char *
flush_output(SegidLink *link)
{
	int unsent = PQflush(link->connection);

	link->events = WL_SOCKET_READABLE | (unsent > 0 ? WL_SOCKET_WRITEABLE : 0);
	return unsent < 0 ? fail_link(link, NULL) : NULL;
}

/*
 * Sends a query on an idle link. When the link is idle again, read_reply gives the result of the
 * last statement that ran.
 */
static char *
send_query(SegidLink *link, const char *query)
{
	PQclear(link->result);
	link->result = NULL;
	link->warned = false;
	link->used = true;
	if (!PQsendQuery(link->connection, query))
		return fail_link(link, NULL);
	link->state = SEGID_LINK_BUSY;
	link->deadline = segid_seconds() + link->patience;
	return flush_output(link);
}

/* Reads what has arrived on a busy or idle link, and keeps the latest result. */
static char *
keep_reading(SegidLink *link)
{
	if (!PQconsumeInput(link->connection))
		return fail_link(link, NULL);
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

			/* Stop at any other result. After the start of a COPY this loop would never end. */
			if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK &&
				status != PGRES_FATAL_ERROR)
				return fail_link(link, "its reply makes no sense");
		}
	}

	/*
	 * When libpq loses track of the message boundaries, it closes the socket, but reports that only
	 * as an error result.
	 */
	if (PQsocket(link->connection) < 0)
		return fail_link(link, NULL);
	return link->state == SEGID_LINK_BUSY ? flush_output(link) : NULL;
}

/*
 * Does whatever can be done without waiting, and closes a link that is past its deadline. That
 * includes an idle one, for which the caller ignores the message.
 */
static char *
poll_link(SegidLink *link)
{
	char *error;

	if (link->state == SEGID_LINK_CLOSED)
		return NULL;
	if (link->state == SEGID_LINK_RESOLVING)
	{
		/* At the deadline, go on with the hosts whose addresses are known. */
		if (segid_lookups_are_done(link->lookups) || segid_seconds() >= link->deadline)
			return start_connecting(link);
		return NULL;
	}
	error = link->state == SEGID_LINK_CONNECTING ? keep_connecting(link) : keep_reading(link);
	link->socket = PQsocket(link->connection);
	if (error != NULL || segid_seconds() < link->deadline)
		return error;

	if (link->state != SEGID_LINK_IDLE)
		rotate_past_current_host(link);
	if (link->state == SEGID_LINK_CONNECTING)
		return fail_link(link, "the connection attempt timed out");
	return fail_link(link, "it did not answer in time");
}

/* Copies the last query's result into the current memory context. */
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

/* The module's entry point. See segid_links in link.h. */
const SegidLinkMethods *
segid_link_methods_1(void)
{
	static const SegidLinkMethods methods = {is_option, open_link, send_query,
											 poll_link, read_reply, close_link};

	return &methods;
}
