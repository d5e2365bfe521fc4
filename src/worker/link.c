/*
 * link.c
 *		A connection to an authority that never blocks.
 *
 * The one exception is libpq's look-up of a host name, which "hostaddr" avoids.
 */
#include "postgres.h"

#include <poll.h>

#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "storage/latch.h"

#include "base/clock.h"
#include "base/settings.h"
#include "worker/link.h"

/* Half of segid.claim_timeout leaves a waiting caller time for a second host. */
#define PATIENCE_SECONDS Max(segid_claim_timeout_ms / 2000.0, 2.0)

/* Claims are rare, and an idle connection costs the authority a backend and holds up its DROP DATABASE. */
#define IDLE_SECONDS 2.0

void
segid_link_close(SegidLink *link)
{
	PQclear(link->result);
	PQfinish(link->connection);
	*link = (SegidLink){.rotation = link->rotation};
}

/*
 * libpq's messages name the host and the user, never the password. Their indented lines are general
 * advice, which would crowd out what the other hosts said.
 */
static char *
fail(SegidLink *link, const char *message)
{
	const char *line = message != NULL ? message : PQerrorMessage(link->connection);
	StringInfoData text;

	initStringInfo(&text);
	while (*line != '\0')
	{
		int length = (int) strcspn(line, "\n");

		if (length > 0 && *line != '\t')
			appendStringInfo(&text, "%s%.*s", text.len > 0 ? "; " : "", length, line);
		line += length + (line[length] == '\n');
	}
	segid_link_close(link);
	return text.data;
}

static void
note_warning(void *argument, const PGresult *notice)
{
	const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);

	((SegidLink *) argument)->warned |= severity != NULL && strcmp(severity, "WARNING") == 0;
}

static int
count_items(const char *list)
{
	int items = 1;

	for (const char *at = list; *at != '\0'; at++)
		items += *at == ',';
	return items;
}

/* "a,b,c" becomes "b,c,a" after one turn. */
static char *
rotate(char *list, int turns)
{
	for (turns %= count_items(list); turns > 0; turns--)
	{
		int first = (int) strcspn(list, ",");

		list = psprintf("%s,%.*s", list + first + 1, first, list);
	}
	return list;
}

/* An empty item stands for a default, and matches anything. */
static bool
item_is(char *list, int position, const char *value)
{
	char *item = rotate(pstrdup(list), position);

	item[strcspn(item, ",")] = '\0';
	return item[0] == '\0' || strcmp(item, value) == 0;
}

/* Puts the host that hangs, and those that libpq passed over before it, last in line. */
static void
rotate_past_current_host(SegidLink *link)
{
	PQconninfoOption *options = PQconninfo(link->connection);
	char *hosts = "";
	char *ports = "";
	int position = 0;
	int count;

	/* PQhost reports "host" if there is one, and "hostaddr" otherwise. */
	for (const PQconninfoOption *option = options; option != NULL && option->keyword != NULL; option++)
	{
		if (option->val == NULL || option->val[0] == '\0')
			continue;
		if (strcmp(option->keyword, "host") == 0 || (strcmp(option->keyword, "hostaddr") == 0 && hosts[0] == '\0'))
			hosts = option->val;
		else if (strcmp(option->keyword, "port") == 0)
			ports = option->val;
	}
	count = count_items(hosts);
	while (position < count - 1 &&
		   !(item_is(hosts, position, PQhost(link->connection)) && item_is(ports, position, PQport(link->connection))))
		position++;
	link->rotation = (link->rotation + position + 1) % count;
	PQconninfoFree(options);
}

/* In this mode libpq moves on from a host that refuses but not from one that hangs, hence "rotation". */
char *
segid_link_open(SegidLink *link, const SegidRoute *route)
{
	int count = list_length(route->options);
	const char **keywords = palloc0((count + 1) * sizeof(char *));
	const char **values = palloc0((count + 1) * sizeof(char *));
	const char *timeout = segid_route_option(route, "connect_timeout");
	double seconds = timeout != NULL ? strtod(timeout, NULL) : 0;

	for (int i = 0; i < count; i++)
	{
		DefElem *option = list_nth_node(DefElem, route->options, i);
		const char *name = option->defname;
		bool per_host = strcmp(name, "host") == 0 || strcmp(name, "hostaddr") == 0 || strcmp(name, "port") == 0;

		keywords[i] = name;
		values[i] = per_host ? rotate(defGetString(option), link->rotation) : defGetString(option);
	}

	link->connection = PQconnectStartParams(keywords, values, false);
	if (PQstatus(link->connection) == CONNECTION_BAD)
		return fail(link, NULL);
	(void) PQsetNoticeReceiver(link->connection, note_warning, link);
	link->state = SEGID_LINK_CONNECTING;
	link->events = WL_SOCKET_WRITEABLE;
	link->deadline = segid_seconds() + (seconds > 0 ? seconds : PATIENCE_SECONDS);
	link->password_required = route->password_required;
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
	struct pollfd socket = {.fd = PQsocket(link->connection), .events = link->events == WL_SOCKET_READABLE ? POLLIN : POLLOUT};

	return poll(&socket, 1, 0) > 0;
}

static char *
keep_connecting(SegidLink *link)
{
	while (socket_is_ready(link))
	{
		PostgresPollingStatusType status = PQconnectPoll(link->connection);

		if (status == PGRES_POLLING_FAILED)
			return fail(link, NULL);
		if (status == PGRES_POLLING_OK)
		{
			if (link->password_required && !PQconnectionUsedPassword(link->connection))
				return fail(link, "it did not ask for a password, which is required since the tag's owner is not a superuser");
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

/* For an idle link. When it is idle again, "result" is that of the last statement that ran. */
char *
segid_link_send(SegidLink *link, const char *query)
{
	PQclear(link->result);
	link->result = NULL;
	link->warned = false;
	if (!PQsendQuery(link->connection, query))
		return fail(link, NULL);
	link->state = SEGID_LINK_BUSY;
	link->deadline = segid_seconds() + PATIENCE_SECONDS;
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
			if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK && status != PGRES_FATAL_ERROR)
				return fail(link, "its reply makes no sense");
		}
	}
	return link->state == SEGID_LINK_BUSY ? flush(link) : NULL;
}

/* Does whatever can be done without waiting. */
char *
segid_link_poll(SegidLink *link)
{
	char *error;

	if (link->state == SEGID_LINK_CLOSED)
		return NULL;
	error = link->state == SEGID_LINK_CONNECTING ? keep_connecting(link) : keep_reading(link);
	if (error != NULL || segid_seconds() < link->deadline)
		return error;

	if (link->state != SEGID_LINK_IDLE)
		rotate_past_current_host(link);
	return fail(link, link->state == SEGID_LINK_CONNECTING ? "the connection attempt timed out" : "it did not answer in time");
}
