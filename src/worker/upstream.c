/*
 * upstream.c
 *		Getting segments and node numbers from an authority.
 *
 * The calls run between transactions and never block. What an authority gives becomes a task for
 * claim.c, which records it in this server's own mark. A reply that is lost only leaves a gap.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/postmaster.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "worker/claim.h"
#include "worker/link.h"
#include "worker/upstream.h"

#define LIMIT_EXCEEDED "2200H"

/* How long an unanswered call keeps the worker from giving its slot to another database. */
#define EXPECT_SECONDS 1.0

#define HINT_PREFIX "On the authority: "
#define HINT_AUTHORITY "Check the authority and the foreign server's options; claims resume by themselves."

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

/* One foreign server as one user. It runs one errand at a time. */
typedef struct Authority
{
	Oid server;
	Oid user;
	SegidRoute route; /* in TopMemoryContext */
	SegidLink link;
	bool outdated;					  /* the route has changed since the link was opened */
	char schema[2 * NAMEDATALEN + 2]; /* quoted; empty until the greeting is answered */
	bool asked;						  /* the first errand's call has been sent */
	double active_at;
	List *errands; /* SegidTasks in TopMemoryContext */
} Authority;

typedef struct Preparation
{
	SegidTask *task;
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

static void
prepare(void *argument)
{
	Preparation *preparation = argument;
	SegidTask *task = preparation->task;
	const SegidRequest *request = &task->request;
	SegidMark mark;

	/* A refusal is found before the authority is asked, or each refused draw would cost it a segment. */
	task->answer.obstacle = segid_mark_read(request->name.tag, &mark) ? segid_mark_obstacle(&mark, &request->shape) : SEGID_NO_MARK;
	if (task->answer.obstacle != SEGID_NO_OBSTACLE)
		return;

	task->offer.mark_before = mark.max_id;
	snprintf(task->offer.node_name, sizeof(task->offer.node_name), "%s (%s)", server_name(), database_identity());
	if (segid_kind_of(&request->shape)->uses_clock && mark.node != SEGID_NO_NODE && strcmp(mark.node_name, task->offer.node_name) == 0)
		task->offer.node = mark.node;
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

	foreach (cell, authority != NULL ? authority->errands : NIL)
	{
		const SegidRequest *other = &((SegidTask *) lfirst(cell))->request;

		if (other->entry == request->entry && other->number == request->number)
			return true;
	}
	return false;
}

/* A tag that is stuck on the authority takes a second each time, so those that did not just fail go first. */
static int
place_in_line(const Authority *authority, const SegidRequest *request)
{
	int place = list_length(authority->errands);

	/* The first may be under way. */
	while (!request->repeated && place > 1 && ((SegidTask *) list_nth(authority->errands, place - 1))->request.repeated)
		place--;
	return place;
}

static void
add_errand(Authority *authority, const SegidTask *task, const SegidRoute *route)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopMemoryContext);

	if (authority == NULL)
	{
		authority = palloc0(sizeof(Authority));
		authority->server = task->request.operation.server;
		authority->user = task->request.operation.owner;
		authorities = lappend(authorities, authority);
	}
	if (!equal(authority->route.options, route->options) || authority->route.password_required != route->password_required ||
		strcmp(authority->route.server, route->server) != 0)
	{
		/* The old route stays allocated. It changes only when someone alters the server or the mapping. */
		authority->route = (SegidRoute){pstrdup(route->server), copyObject(route->options), route->password_required};
		authority->outdated = true;
	}
	if (authority->errands == NIL)
		authority->active_at = segid_seconds();
	authority->errands = list_insert_nth(authority->errands, place_in_line(authority, &task->request),
										 memcpy(palloc(sizeof(SegidTask)), task, sizeof(SegidTask)));
	MemoryContextSwitchTo(old_context);
}

/* Takes on an upstream tag's claim, unless it has already. */
void
segid_upstream_start(const SegidRequest *request)
{
	Authority *authority = find_authority(&request->operation);
	Preparation preparation = {0};
	ErrorData *error;

	if (is_under_way(authority, request))
		return;
	preparation.task = palloc0(sizeof(SegidTask));
	preparation.task->request = *request;

	error = segid_worker_transaction(prepare, &preparation);
	if (error != NULL)
		segid_claim_fail(request, SEGID_NO_OBSTACLE, error->message, error->hint != NULL ? error->hint : HINT_AUTHORITY);
	else if (preparation.task->answer.obstacle != SEGID_NO_OBSTACLE)
		segid_request_answer(request, &preparation.task->answer);
	else if (preparation.route == NULL)
		finished = lappend(finished, preparation.task);
	else
		add_errand(authority, preparation.task, preparation.route);
}

/* Returns the first errand, in the current memory context. */
static SegidTask *
pop_errand(Authority *authority)
{
	SegidTask *stored = linitial(authority->errands);
	SegidTask *task = memcpy(palloc(sizeof(SegidTask)), stored, sizeof(SegidTask));

	authority->errands = list_delete_first(authority->errands);
	authority->asked = false;
	pfree(stored);
	return task;
}

/* It counts as a failed claim too, since nothing in this database would show why the tag has stopped. */
static void
refuse_errand(Authority *authority, SegidObstacle obstacle, const char *message, const char *hint)
{
	/* The authority may have an upstream of its own. */
	if (hint != NULL && strncmp(hint, HINT_PREFIX, strlen(HINT_PREFIX)) != 0)
		hint = psprintf(HINT_PREFIX "%s", hint);
	segid_claim_fail(&pop_errand(authority)->request, obstacle, psprintf("server \"%s\": %s", authority->route.server, message),
					 hint != NULL ? hint : HINT_AUTHORITY);
}

static void
fail_errand(Authority *authority, const char *message, const char *hint)
{
	refuse_errand(authority, SEGID_NO_OBSTACLE, message, hint);
}

static char *
call_for(const Authority *authority, const SegidRequest *request)
{
	char *tag = quote_literal_cstr(request->name.tag);

	if (segid_kind_of(&request->shape)->uses_clock)
		return psprintf("SELECT %s.segid_register_node(%s::text, %d, %s::text, %s::text)", authority->schema,
						quote_literal_cstr(server_name()), request->shape.layout.node_bits, tag, quote_literal_cstr(holder()));
	return psprintf("SELECT first_id, last_id FROM %s.segid_reserve(%s::text, %lld::bigint)", authority->schema, tag, (long long) request->operation.amount);
}

/* Negative unless the reply is one row with a number in that column. */
static int64
number_in(const PGresult *result, int column)
{
	char *end;
	int64 number;

	if (PQntuples(result) != 1 || column >= PQnfields(result) || PQgetisnull(result, 0, column))
		return -1;
	errno = 0;
	number = strtoi64(PQgetvalue(result, 0, column), &end, 10);
	return errno == 0 && *end == '\0' ? number : -1;
}

static bool
read_offer(const PGresult *result, SegidTask *task)
{
	int64 first = number_in(result, 0);
	int64 last = number_in(result, 1);

	if (segid_kind_of(&task->request.shape)->uses_clock)
	{
		task->offer.node = (int) first;
		return first >= 0 && first < (1 << task->request.shape.layout.node_bits);
	}
	task->offer.range = (SegidRange){first - 1, last};
	return first >= 1 && last >= first && last - first == task->request.operation.amount - 1;
}

static void
fail_with_remote_error(Authority *authority)
{
	const PGresult *result = authority->link.result;
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);

	if (message == NULL)
		message = "the reply makes no sense";
	fail_errand(authority, detail != NULL ? psprintf("%s (%s)", message, detail) : message, PQresultErrorField(result, PG_DIAG_MESSAGE_HINT));
}

static void
handle_shortage(Authority *authority)
{
	SegidRequest *request = &((SegidTask *) linitial(authority->errands))->request;
	int64 least = Max(request->operation.block, 1);
	SegidAnswer too_large = {.obstacle = SEGID_UPSTREAM_EXHAUSTED};

	if (segid_kind_of(&request->shape)->uses_clock)
		refuse_errand(authority, SEGID_NO_FREE_NODE, "it has no node number left", NULL);
	else if (request->operation.amount > least)
	{
		/* It may have fewer. Pieces smaller than the block would only use up what the other shards need. */
		request->operation.amount = Max(request->operation.amount / 2, least);
	}
	else if (least > 1)
		segid_request_answer(&pop_errand(authority)->request, &too_large);
	else
		refuse_errand(authority, SEGID_UPSTREAM_EXHAUSTED, "it has no IDs left", NULL);
}

static void
handle_reply(Authority *authority)
{
	const PGresult *result = authority->link.result;
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	SegidTask *task = linitial(authority->errands);
	bool snowflake = segid_kind_of(&task->request.shape)->uses_clock;

	authority->asked = false;
	authority->active_at = segid_seconds();
	if (sqlstate != NULL && strcmp(sqlstate, LIMIT_EXCEEDED) == 0)
		handle_shortage(authority);
	else if (PQresultStatus(result) != PGRES_TUPLES_OK || !read_offer(result, task))
	{
		/* It may have become a standby, so the next attempt looks for the primary again. */
		authority->outdated = true;
		fail_with_remote_error(authority);
	}
	else if (snowflake && authority->link.warned)
		fail_errand(authority, "its commit raised a warning, and may not have reached its standby", NULL);
	else
		finished = lappend(finished, pop_errand(authority));
}

static void
handle_greeting(Authority *authority)
{
	const PGresult *result = authority->link.result;

	if (PQresultStatus(result) != PGRES_TUPLES_OK)
		fail_with_remote_error(authority);
	else if (PQntuples(result) != 1 || PQnfields(result) != 2)
		fail_errand(authority, "extension \"segid\" is not installed in its database", "Run CREATE EXTENSION segid.");
	else if (strcmp(PQgetvalue(result, 0, 1), "t") == 0)
		refuse_errand(authority, SEGID_UPSTREAM_IS_SELF, "it leads back to this database", NULL);
	else
	{
		strlcpy(authority->schema, PQgetvalue(result, 0, 0), sizeof(authority->schema));
		return;
	}
	segid_link_close(&authority->link);
}

/* One step for a link that is closed or idle, and has an errand. */
static char *
step(Authority *authority)
{
	SegidLink *link = &authority->link;
	const SegidRequest *request = &((SegidTask *) linitial(authority->errands))->request;

	if (authority->asked)
		handle_reply(authority);
	else if (!segid_request_is_wanted(request))
		(void) pop_errand(authority);
	else if (link->state == SEGID_LINK_CLOSED || authority->outdated)
	{
		segid_link_close(link);
		authority->schema[0] = '\0';
		authority->outdated = false;
		return segid_link_open(link, &authority->route);
	}
	else if (link->result == NULL)
		return segid_link_send(link, psprintf(GREETING, MyDatabaseId, (long long) PgStartTime));
	else if (authority->schema[0] == '\0')
		handle_greeting(authority);
	else
	{
		authority->asked = true;
		return segid_link_send(link, call_for(authority, request));
	}
	return NULL;
}

static void
advance(Authority *authority)
{
	SegidLink *link = &authority->link;
	bool was_idle = link->state == SEGID_LINK_IDLE;
	char *error = segid_link_poll(link);

	/* Losing an idle connection fails nobody. */
	if (was_idle)
		error = NULL;
	while (error == NULL && authority->errands != NIL && (link->state == SEGID_LINK_CLOSED || link->state == SEGID_LINK_IDLE))
		error = step(authority);
	while (error != NULL && authority->errands != NIL)
		fail_errand(authority, error, NULL);
}

/* Moves every call on, and returns the tasks that are ready to be recorded. */
List *
segid_upstream_poll(void)
{
	List *tasks;
	ListCell *cell;

	foreach (cell, authorities)
		advance(lfirst(cell));
	tasks = finished;
	finished = NIL;
	return tasks;
}

/* Whether to stay a little longer, so that a database that shares worker slots still gets its claim. */
bool
segid_upstream_expects_answer(void)
{
	ListCell *cell;

	foreach (cell, authorities)
	{
		const Authority *authority = lfirst(cell);

		if (authority->errands != NIL && segid_seconds() - authority->active_at < EXPECT_SECONDS)
			return true;
	}
	return false;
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
		if (set == NULL)
		{
			set = CreateWaitEventSet(NULL, list_length(authorities) + 2);
			(void) AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
			(void) AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
		}
		(void) AddWaitEventToSet(set, link->events, PQsocket(link->connection), NULL, NULL);
		calling |= link->state != SEGID_LINK_IDLE;
	}

	if (set == NULL)
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds, idle_event);
	else
	{
		(void) WaitEventSetWait(set, milliseconds, &occurred, 1, calling ? upstream_event : idle_event);
		FreeWaitEventSet(set);
	}
}
