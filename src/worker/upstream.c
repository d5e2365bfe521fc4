/*
 * upstream.c
 *		Getting segments and node numbers from an authority.
 *
 * The calls run between transactions and never block. What an authority gives goes to
 * claim.c, which records it in this server's own mark. A reply that is lost only leaves a gap.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/postmaster.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "worker/batch.h"
#include "worker/claim.h"
#include "worker/route.h"
#include "worker/upstream.h"

#define LIMIT_EXCEEDED "2200H"

/* Half of segid.claim_timeout leaves a waiting caller time for a second host. */
#define PATIENCE_SECONDS Max(segid_claim_timeout_ms / 2000.0, 2.0)

/* A look-up of a host name has no socket to wait on. */
#define LOOKUP_POLL_MS 2

#define HINT_PREFIX "On the authority: "
#define HINT_AUTHORITY \
	"Check the authority and the foreign server's options; claims resume by themselves."

/*
 * Sets up the session, and finds the extension's schema and whether this is the calling database.
 * The short timeouts keep a tag that is stuck there from holding up the others, and abandoned calls
 * from piling up behind a lock.
 */
#define GREETING \
	"SET statement_timeout = 0; SET search_path = pg_catalog, pg_temp; SET synchronous_commit = on; SET segid.claim_timeout = '1s';" \
	" SET lock_timeout = '1s'; SET default_transaction_isolation = 'read committed'; SET client_min_messages = warning;" \
	" SELECT e.extnamespace::regnamespace, d.oid = %u AND" \
	" extract(epoch FROM pg_postmaster_start_time() - timestamptz '2000-01-01 00:00+00') * 1000000 = %lld" \
	" FROM pg_extension e, pg_database d WHERE e.extname = 'segid' AND d.datname = current_database()"

/* One foreign server as one user. It runs one request at a time. */
typedef struct Authority
{
	Oid server;
	Oid user;
	SegidRoute *route; /* in TopMemoryContext */
	SegidLink link;
	bool outdated;					  /* the route has changed since the link was opened */
	char schema[2 * NAMEDATALEN + 2]; /* quoted; empty until the greeting is answered */
	bool asked;						  /* the first request's call has been sent */
	List *requests;					  /* SegidRequests in TopMemoryContext */
} Authority;

typedef struct Preparation
{
	SegidRequest *request;
	SegidRoute *route; /* null if there is no need to ask */
} Preparation;

static List *authorities = NIL;
static List *finished = NIL; /* in the caller's memory context, until segid_upstream_poll returns them */

static char *
address(void)
{
	char host[SEGID_HOST_NAME_SIZE];

	segid_host_name(host);
	return psprintf("%s:%d", host, PostPortNumber);
}

static char *
server_name(void)
{
	return cluster_name[0] != '\0' ? cluster_name : address();
}

/* A standby shares this, and so keeps the node number after a failover without asking. */
static char *
database_identity(void)
{
	return psprintf("%llu/%u", (unsigned long long) GetSystemIdentifier(), MyDatabaseId);
}

/*
 * Tells two servers apart that have the same name, as all have whose cluster_name a package set.
 * Those made from one machine image differ in nothing but their address.
 */
static char *
holder(void)
{
	return psprintf("%s@%s", database_identity(), address());
}

/* Finds whether and how to ask the authority. Runs in a transaction. */
static void
prepare(void *argument)
{
	Preparation *preparation = argument;
	SegidRequest *request = preparation->request;
	SegidMark mark;

	/* An obstacle is found before the authority is asked, or each refused draw would cost it a segment. */
	request->answer.obstacle = segid_first_obstacle(
		segid_mark_obstacles(segid_mark_read(request->name.key, &mark) ? &mark : NULL,
							 &request->shape));
	if (request->answer.obstacle != SEGID_NO_OBSTACLE)
		return;

	segid_claim_fit_to_columns(request, &mark);
	request->offer.mark_before = mark.max_id;
	snprintf(request->offer.node_name, sizeof(request->offer.node_name), "%s (%s)", server_name(),
			 database_identity());
	if (segid_kind_of(&request->shape)->uses_clock && mark.node != SEGID_NO_NODE &&
		strcmp(mark.node_name, request->offer.node_name) == 0)
		request->offer.node = mark.node;
	else
		preparation->route = segid_route_find(request->operation.server, request->operation.owner);
}

static Authority *
find_authority(const SegidOperation *operation)
{
	ListCell *cell;

	foreach (cell, authorities)
	{
		Authority *authority = lfirst(cell);

		if (authority->server == operation->server && authority->user == operation->owner)
			return authority;
	}
	return NULL;
}

static bool
is_under_way(const Authority *authority, const SegidRequest *request)
{
	ListCell *cell;

	foreach (cell, authority != NULL ? authority->requests : NIL)
	{
		const SegidRequest *other = lfirst(cell);

		if (other->entry == request->entry && other->number == request->number)
			return true;
	}
	return false;
}

/* A tag that is stuck on the authority takes a second each time, so those that did not just fail go first. */
static int
place_in_line(const Authority *authority, const SegidRequest *request)
{
	int place = list_length(authority->requests);

	/* The first may be under way. */
	while (!request->repeated && place > 1 &&
		   ((SegidRequest *) list_nth(authority->requests, place - 1))->repeated)
		place--;
	return place;
}

static void
add_request(Authority *authority, const SegidRequest *request, const SegidRoute *route)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopMemoryContext);

	if (authority == NULL)
	{
		authority = palloc0(sizeof(Authority));
		authority->server = request->operation.server;
		authority->user = request->operation.owner;
		authorities = lappend(authorities, authority);
	}
	if (authority->route == NULL || !equal(authority->route->options, route->options) ||
		authority->route->password_required != route->password_required ||
		strcmp(authority->route->server, route->server) != 0)
	{
		/* The old route stays allocated for the open link. It changes only when someone alters the server or the mapping. */
		authority->route = palloc(sizeof(SegidRoute));
		*authority->route = (SegidRoute){pstrdup(route->server), copyObject(route->options), route->password_required};
		authority->outdated = true;
	}
	authority->requests =
		list_insert_nth(authority->requests, place_in_line(authority, request),
						memcpy(palloc(sizeof(SegidRequest)), request, sizeof(SegidRequest)));
	MemoryContextSwitchTo(old_context);
}

/* Takes on an upstream tag's claim, unless it has already. */
void
segid_upstream_start(SegidRequest *request)
{
	Authority *authority = find_authority(&request->operation);
	Preparation preparation = {request};
	ErrorData *error;

	if (is_under_way(authority, request))
		return;
	error = segid_worker_transaction(prepare, &preparation);
	if (error != NULL)
		segid_claim_fail(request, SEGID_NO_OBSTACLE, error->message,
						 error->hint != NULL ? error->hint : HINT_AUTHORITY);
	else if (request->answer.obstacle != SEGID_NO_OBSTACLE)
		segid_request_answer(request);
	else if (preparation.route == NULL)
		finished = lappend(finished, request);
	else
		add_request(authority, request, preparation.route);
}

/* Returns the first request, in the current memory context. */
static SegidRequest *
pop_request(Authority *authority)
{
	SegidRequest *stored = linitial(authority->requests);
	SegidRequest *request = memcpy(palloc(sizeof(SegidRequest)), stored, sizeof(SegidRequest));

	authority->requests = list_delete_first(authority->requests);
	authority->asked = false;
	pfree(stored);
	return request;
}

/* Ends the first request. An obstacle counts as a failed claim too, since nothing in this database would show why the tag has stopped. */
static void
refuse_request(Authority *authority, SegidObstacle obstacle, const char *message, const char *hint)
{
	/* The authority may have an upstream of its own. */
	if (hint != NULL && strncmp(hint, HINT_PREFIX, strlen(HINT_PREFIX)) != 0)
		hint = psprintf(HINT_PREFIX "%s", hint);
	segid_claim_fail(pop_request(authority), obstacle,
					 psprintf("server \"%s\": %s", authority->route->server, message),
					 hint != NULL ? hint : HINT_AUTHORITY);
}

static void
fail_request(Authority *authority, const char *message, const char *hint)
{
	refuse_request(authority, SEGID_NO_OBSTACLE, message, hint);
}

static char *
call_for(const Authority *authority, const SegidRequest *request)
{
	char *tag = quote_literal_cstr(request->name.key);

	if (segid_kind_of(&request->shape)->uses_clock)
		return psprintf("SELECT %s.segid_register_node(%s::text, %d, %s::text, %s::text)",
						authority->schema, quote_literal_cstr(server_name()),
						request->shape.layout.node_bits, tag, quote_literal_cstr(holder()));
	return psprintf("SELECT first_id, last_id FROM %s.segid_reserve(%s::text, %lld::bigint)",
					authority->schema, tag, (long long) request->operation.amount);
}

/* Negative unless the reply is one row with a number in that column. */
static int64
number_in(const SegidReply *reply, int column)
{
	char *end;
	int64 number;

	if (!reply->has_rows || reply->rows != 1 || reply->fields[column] == NULL)
		return -1;
	errno = 0;
	number = strtoi64(reply->fields[column], &end, 10);
	return errno == 0 && *end == '\0' && end != reply->fields[column] ? Max(number, -1) : -1;
}

/* Takes a node number or a segment from a reply. False unless it is just what was asked for. */
static bool
read_offer(const SegidReply *reply, SegidRequest *request)
{
	int64 first = number_in(reply, 0);
	int64 last = number_in(reply, 1);

	if (segid_kind_of(&request->shape)->uses_clock)
	{
		request->offer.node = (int) first;
		return first >= 0 && first < (1 << request->shape.layout.node_bits);
	}
	request->offer.range = (SegidRange){first - 1, last};
	return first >= 1 && last >= first && last - first == request->operation.amount - 1;
}

static void
fail_with_remote_error(Authority *authority, const SegidReply *reply)
{
	const char *message = reply->message != NULL ? reply->message : "the reply makes no sense";

	fail_request(authority,
				 reply->detail != NULL ? psprintf("%s (%s)", message, reply->detail) : message,
				 reply->hint);
}

/* The authority has too few IDs or no node number: asks for fewer, or gives up. */
static void
handle_shortage(Authority *authority)
{
	SegidRequest *request = linitial(authority->requests);
	int64 least = Max(request->operation.block, 1);

	if (segid_kind_of(&request->shape)->uses_clock)
		refuse_request(authority, SEGID_NO_FREE_NODE, "it has no node number left", NULL);
	else if (request->operation.amount > least)
	{
		/* It may have fewer. Pieces smaller than the block would only use up what the other shards need. */
		request->operation.amount = Max(request->operation.amount / 2, least);
	}
	else if (least > 1)
	{
		request->answer.obstacle = SEGID_UPSTREAM_EXHAUSTED;
		segid_request_answer(pop_request(authority));
	}
	else
		refuse_request(authority, SEGID_UPSTREAM_EXHAUSTED, "it has no IDs left", NULL);
}

/* Acts on the answer to the first request's call. */
static void
handle_reply(Authority *authority)
{
	SegidReply reply = segid_links()->reply(&authority->link);
	SegidRequest *request = linitial(authority->requests);
	bool snowflake = segid_kind_of(&request->shape)->uses_clock;

	authority->asked = false;
	if (reply.sqlstate != NULL && strcmp(reply.sqlstate, LIMIT_EXCEEDED) == 0)
		handle_shortage(authority);
	else if (!read_offer(&reply, request))
	{
		/* It may have become a standby, so the next attempt looks for the primary again. */
		authority->outdated = true;
		fail_with_remote_error(authority, &reply);
	}
	else if (snowflake && authority->link.warned)
		fail_request(authority, "its commit raised a warning, and may not have reached its standby",
					 NULL);
	else
		finished = lappend(finished, pop_request(authority));
}

/* Learns the schema of a sound authority, or fails the first request and closes the link. */
static void
handle_greeting(Authority *authority)
{
	SegidReply reply = segid_links()->reply(&authority->link);

	if (!reply.has_rows)
		fail_with_remote_error(authority, &reply);
	else if (reply.rows != 1 || reply.fields[0] == NULL || reply.fields[0][0] == '\0' ||
			 reply.fields[1] == NULL)
		fail_request(authority, "extension \"segid\" is not installed in its database",
					 "Run CREATE EXTENSION segid.");
	else if (strcmp(reply.fields[1], "t") == 0)
		refuse_request(authority, SEGID_UPSTREAM_IS_SELF, "it leads back to this database", NULL);
	else
	{
		strlcpy(authority->schema, reply.fields[0], sizeof(authority->schema));
		return;
	}
	segid_links()->close(&authority->link);
}

/* One step for a link that is closed or idle, and has a request. */
static char *
step(Authority *authority)
{
	SegidLink *link = &authority->link;
	const SegidRequest *request = linitial(authority->requests);

	if (authority->asked)
		handle_reply(authority);
	else if (!segid_request_is_wanted(request))
		(void) pop_request(authority);
	else if (link->state == SEGID_LINK_CLOSED || authority->outdated)
	{
		segid_links()->close(link);
		authority->schema[0] = '\0';
		authority->outdated = false;
		return segid_links()->open(link, authority->route, PATIENCE_SECONDS);
	}
	else if (!link->used)
		return segid_links()->send(link, psprintf(GREETING, MyDatabaseId, (long long) PgStartTime));
	else if (authority->schema[0] == '\0')
		handle_greeting(authority);
	else
	{
		authority->asked = true;
		return segid_links()->send(link, call_for(authority, request));
	}
	return NULL;
}

/* Moves one authority's calls on, as far as they go without waiting. */
static void
advance(Authority *authority)
{
	SegidLink *link = &authority->link;
	bool was_idle = link->state == SEGID_LINK_IDLE;
	char *error = segid_links()->poll(link);

	/* Losing an idle connection fails nobody. */
	if (was_idle)
		error = NULL;
	while (error == NULL && authority->requests != NIL &&
		   (link->state == SEGID_LINK_CLOSED || link->state == SEGID_LINK_IDLE))
		error = step(authority);
	while (error != NULL && authority->requests != NIL)
		fail_request(authority, error, NULL);
}

/* Moves every call on, and returns the requests that are ready to be recorded. */
List *
segid_upstream_poll(void)
{
	List *requests;
	ListCell *cell;

	foreach (cell, authorities)
		advance(lfirst(cell));
	requests = finished;
	finished = NIL;
	return requests;
}

/* The requests that an authority has yet to answer. */
List *
segid_upstream_unfinished(void)
{
	List *requests = NIL;
	ListCell *cell;

	foreach (cell, authorities)
		requests = list_concat(requests, ((Authority *) lfirst(cell))->requests);
	return requests;
}

/* Sleeps until the latch is set, an authority needs attention, or the time is up. */
void
segid_upstream_wait(long milliseconds)
{
	static uint32 idle_event = 0;
	static uint32 upstream_event = 0;
	WaitEventSet *set = NULL;
	WaitEvent occurred;
	bool calling = false;
	ListCell *cell;

	if (idle_event == 0)
	{
		idle_event = WaitEventExtensionNew("SegidWorkerIdle");
		upstream_event = WaitEventExtensionNew("SegidUpstream");
	}
	foreach (cell, authorities)
	{
		const SegidLink *link = &((Authority *) lfirst(cell))->link;

		if (link->state == SEGID_LINK_CLOSED)
			continue;
		calling |= link->state != SEGID_LINK_IDLE;
		if (link->state == SEGID_LINK_RESOLVING)
		{
			milliseconds = Min(milliseconds, LOOKUP_POLL_MS);
			continue;
		}
		if (set == NULL)
		{
			set = CreateWaitEventSet(NULL, list_length(authorities) + 2);
			(void) AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
			(void) AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
		}
		(void) AddWaitEventToSet(set, link->events, link->socket, NULL, NULL);
	}

	if (set == NULL)
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
						 calling ? upstream_event : idle_event);
	else
	{
		(void) WaitEventSetWait(set, milliseconds, &occurred, 1,
								calling ? upstream_event : idle_event);
		FreeWaitEventSet(set);
	}
}
