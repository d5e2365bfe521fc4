/*
 * upstream.c
 *		Getting segments and node numbers from an authority.
 *
 * An upstream tag gets its IDs from segid in another database, called its authority. A claim for
 * such a tag calls segid_reserve there. A snowflake tag makes its own IDs, and only asks
 * segid_register_node for the node number that goes into them. The authority's answer is called an
 * offer. It goes to claim.c, which records it in this server's own mark before anyone uses it. A
 * reply that is lost only leaves a gap.
 *
 * The calls run between the worker's transactions and never block. Each authority has a queue of
 * requests and one connection, called a link (see link.c). The first query on a new link is the
 * greeting, and after that the requests are sent one at a time.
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

/* The SQLSTATE with which an authority says that it has too few IDs, or no node number. */
#define LIMIT_EXCEEDED "2200H"

/*
 * How long each step of a call may take. Half of segid.claim_timeout leaves a waiting caller time
 * for a second host.
 */
#define PATIENCE_SECONDS Max(segid_claim_timeout_ms / 2000.0, 2.0)

/* How often to check on the look-up of a host name, which has no socket to wait on. */
#define LOOKUP_POLL_MS 2

#define HINT_PREFIX "On the authority: "
#define HINT_AUTHORITY \
	"Check the authority and the foreign server's options; claims resume by themselves."

/*
 * The first query on a link. It sets up the session, and returns the extension's schema and whether
 * the authority is the calling database itself, judged by its OID and the server's start time. The
 * short timeouts keep a tag that is stuck there from delaying the others, and abandoned calls from
 * piling up behind a lock.
 */
#define GREETING \
	"SET statement_timeout = 0; SET search_path = pg_catalog, pg_temp;" \
	" SET synchronous_commit = on; SET segid.claim_timeout = '1s';" \
	" SET lock_timeout = '1s'; SET default_transaction_isolation = 'read committed';" \
	" SET client_min_messages = warning;" \
	" SELECT e.extnamespace::regnamespace, d.oid = %u AND" \
	" extract(epoch FROM pg_postmaster_start_time() - timestamptz '2000-01-01 00:00+00')" \
	" * 1000000 = %lld" \
	" FROM pg_extension e, pg_database d" \
	" WHERE e.extname = 'segid' AND d.datname = current_database()"

/* One foreign server as one user. It runs one request at a time. */
typedef struct Authority
{
	Oid server;
	Oid user;
	SegidRoute *route; /* in TopMemoryContext */
	SegidLink link;
	bool outdated;					  /* the link must be reopened before the next call */
	char schema[2 * NAMEDATALEN + 2]; /* quoted; empty until the greeting is answered */
	bool asked;						  /* the first request's call has been sent */
	List *requests;					  /* SegidRequests in TopMemoryContext */
} Authority;

/* The argument and the result of prepare_request. */
typedef struct Preparation
{
	SegidRequest *request;
	SegidRoute *route; /* null if there is no need to ask */
} Preparation;

static List *authorities = NIL;

/* Requests that have their offer. They are in the round's memory, until segid_upstream_poll. */
static List *finished = NIL;

static char *
host_and_port(void)
{
	char host[SEGID_HOST_NAME_SIZE];

	segid_host_name(host);
	return psprintf("%s:%d", host, PostPortNumber);
}

/* The name under which this server asks for a node number. */
static char *
server_name(void)
{
	return cluster_name[0] != '\0' ? cluster_name : host_and_port();
}

/*
 * Identifies this database. A physical standby has the same identity, so if it also has the same
 * name, it keeps the node number after a failover without asking.
 */
static char *
database_identity(void)
{
	return psprintf("%llu/%u", (unsigned long long) GetSystemIdentifier(), MyDatabaseId);
}

/*
 * Tells the authority which database uses a node number, so that it can refuse a second one with
 * the same server name. Names do collide, since some packages give every server the same
 * cluster_name. The address is included because servers made from one machine image differ in
 * nothing else.
 */
static char *
node_holder(void)
{
	return psprintf("%s@%s", database_identity(), host_and_port());
}

/*
 * Works out whether the authority must be asked, and by which route. It need not be if the tag
 * cannot claim anyway, or if a snowflake tag's mark already has a node number for this server. Runs
 * in a transaction.
 */
static void
prepare_request(void *argument)
{
	Preparation *preparation = argument;
	SegidRequest *request = preparation->request;
	SegidMark mark;
	bool has_mark = segid_mark_read(request->name.key, &mark);

	/* Look for obstacles first, or each refused draw would cost the authority a segment. */
	request->answer.obstacle =
		segid_first_obstacle(segid_mark_obstacles(has_mark ? &mark : NULL, &request->shape,
												  request->operation.max_value));
	if (request->answer.obstacle != SEGID_NO_OBSTACLE)
		return;

	segid_claim_fit_to_columns(request, &mark);
	request->offer.mark_before = mark.max_id;
	snprintf(request->offer.node_name, sizeof(request->offer.node_name), "%s (%s)", server_name(),
			 database_identity());
	if (segid_kind_of(&request->shape)->uses_clock &&
		segid_mark_has_node(&mark, request->offer.node_name))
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

/*
 * Whether a request is already in the queue of an authority, which may be null. Waiting backends
 * deliver their request again on a timer.
 */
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

/*
 * Returns where a request goes in the queue. A retry may well fail again, and each failure can
 * take a second. So a first attempt goes ahead of the retries at the end of the queue.
 */
static int
place_in_line(const Authority *authority, const SegidRequest *request)
{
	int place = list_length(authority->requests);

	/* Never go ahead of the first request, whose call may have been sent. */
	while (!request->repeated && place > 1 &&
		   ((SegidRequest *) list_nth(authority->requests, place - 1))->repeated)
		place--;
	return place;
}

/* Queues a copy of a request. It creates the authority if that is null, and updates its route. */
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
		/*
		 * The old route is not freed, since the open link points to it. The leak is small: a route
		 * changes only when someone alters the server, the mapping or the user.
		 */
		authority->route = palloc(sizeof(SegidRoute));
		authority->route->server = pstrdup(route->server);
		authority->route->options = copyObject(route->options);
		authority->route->password_required = route->password_required;
		authority->outdated = true;
	}
	authority->requests =
		list_insert_nth(authority->requests, place_in_line(authority, request),
						memcpy(palloc(sizeof(SegidRequest)), request, sizeof(SegidRequest)));
	MemoryContextSwitchTo(old_context);
}

/*
 * Starts on an upstream tag's claim, unless it is under way already. The request is either failed
 * or answered in this file, or returned by segid_upstream_poll with its offer.
 */
void
segid_upstream_start(SegidRequest *request)
{
	Authority *authority = find_authority(&request->operation);
	Preparation preparation = {request};
	ErrorData *error;

	if (is_under_way(authority, request))
		return;
	error = segid_worker_transaction(prepare_request, &preparation);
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

/* Removes the first request from the queue, and returns a copy in the current memory context. */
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

/*
 * Fails the first request. With an obstacle, its waiters give up at once. It still counts as a
 * failed claim, since nothing else in this database would show why the tag has stopped.
 */
static void
refuse_request(Authority *authority, SegidObstacle obstacle, const char *message, const char *hint)
{
	/* The hint already has the prefix if it came from the authority's own upstream. */
	if (hint != NULL && strncmp(hint, HINT_PREFIX, strlen(HINT_PREFIX)) != 0)
		hint = psprintf(HINT_PREFIX "%s", hint);
	segid_claim_fail(pop_request(authority), obstacle,
					 psprintf("server \"%s\": %s", authority->route->server, message),
					 hint != NULL ? hint : HINT_AUTHORITY);
}

/* Fails the first request with a fault that may pass, so that its waiters ask again. */
static void
fail_request(Authority *authority, const char *message, const char *hint)
{
	refuse_request(authority, SEGID_NO_OBSTACLE, message, hint);
}

/* Returns the query that asks the authority for a node number or a segment. */
static char *
query_for(const Authority *authority, const SegidRequest *request)
{
	char *tag = quote_literal_cstr(request->name.key);

	if (segid_kind_of(&request->shape)->uses_clock)
		return psprintf("SELECT %s.segid_register_node(%s::text, %d, %s::text, %s::text)",
						authority->schema, quote_literal_cstr(server_name()),
						request->shape.layout.node_bits, tag, quote_literal_cstr(node_holder()));
	return psprintf("SELECT first_id, last_id FROM %s.segid_reserve(%s::text, %lld::bigint)",
					authority->schema, tag, (long long) request->operation.amount);
}

/*
 * Returns the number in a column of the reply, or -1 unless there is one row, and it has a number
 * there that is not negative.
 */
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

/*
 * Copies the node number or the segment from a reply into the request. Returns false unless the
 * number fits the tag's layout, or the segment has exactly the length that was asked for.
 */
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

/*
 * Handles an authority that has too few IDs or no node number. The first request either stays in
 * the queue with a smaller amount, or ends with an obstacle.
 */
static void
handle_shortage(Authority *authority)
{
	SegidRequest *request = linitial(authority->requests);
	int64 least = Max(request->operation.block, 1);

	if (segid_kind_of(&request->shape)->uses_clock)
		refuse_request(authority, SEGID_NO_FREE_NODE, "it has no node number left", NULL);
	else if (request->operation.amount > least)
	{
		/*
		 * Ask for half as many, but not for less than the block that a caller needs in one piece.
		 * That would not serve the caller, and would use up IDs that other servers need.
		 */
		request->operation.amount = Max(request->operation.amount / 2, least);
	}
	else if (least > 1)
	{
		/* Only the block is too large. Single IDs may be left, so no failure is recorded. */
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
		/* The authority may have become a standby, so reconnect to look for the primary. */
		authority->outdated = true;
		fail_with_remote_error(authority, &reply);
	}
	else if (snowflake && authority->link.warned)
		fail_request(authority, "its commit raised a warning, and may not have reached its standby",
					 NULL);
	else
		finished = lappend(finished, pop_request(authority));
}

/*
 * Reads the answer to the greeting, and records the extension's schema. If the authority cannot be
 * used, fails the first request and closes the link.
 */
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

/*
 * Takes the next step for the first request, on a link that is closed or idle: connect, greet, ask,
 * or read an answer. Returns null, or the reason why the link has failed.
 */
static char *
take_step(Authority *authority)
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
		return segid_links()->send(link, query_for(authority, request));
	}
	return NULL;
}

/*
 * Moves one authority's calls on, as far as they go without waiting. If the link fails, so does
 * every request in the queue.
 */
static void
advance_authority(Authority *authority)
{
	SegidLink *link = &authority->link;
	bool was_idle = link->state == SEGID_LINK_IDLE;
	char *error = segid_links()->poll(link);

	/* Losing an idle connection fails nobody. */
	if (was_idle)
		error = NULL;
	while (error == NULL && authority->requests != NIL &&
		   (link->state == SEGID_LINK_CLOSED || link->state == SEGID_LINK_IDLE))
		error = take_step(authority);
	while (error != NULL && authority->requests != NIL)
		fail_request(authority, error, NULL);
}

/* Moves every call on, and returns the requests that have an offer for claim.c to record. */
List *
segid_upstream_poll(void)
{
	List *requests;
	ListCell *cell;

	foreach (cell, authorities)
		advance_authority(lfirst(cell));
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
