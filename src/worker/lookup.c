/*
 * lookup.c
 *		Looking up host names without blocking.
 *
 * libpq would look them up itself, and the worker would serve nobody until the resolver answered. So
 * each name gets a thread, and libpq is given the addresses.
 */
#include "postgres.h"

#include <netdb.h>
#include <pthread.h>
#include <signal.h>

#include "port/atomics.h"
#include "utils/memutils.h"

#include "worker/lookup.h"

/* Shared with a thread. Whichever of the two lets go last frees it. */
typedef struct Lookup
{
	pg_atomic_uint32 holders;
	int status;
	struct addrinfo *addresses;
	char host[FLEXIBLE_ARRAY_MEMBER];
} Lookup;

struct SegidLookups
{
	int count;
	Lookup *each[FLEXIBLE_ARRAY_MEMBER]; /* null for a host that needs none */
};

static void
let_go(Lookup *lookup)
{
	if (pg_atomic_sub_fetch_u32(&lookup->holders, 1) > 0)
		return;
	if (lookup->addresses != NULL)
		freeaddrinfo(lookup->addresses);
	free(lookup);
}

/* The thread. It calls nothing of the server's. */
static void *
look_up(void *argument)
{
	Lookup *lookup = argument;
	struct addrinfo hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};

	lookup->status = getaddrinfo(lookup->host, NULL, &hints, &lookup->addresses);
	let_go(lookup);
	return NULL;
}

static Lookup *
start(const char *host)
{
	size_t size = strlen(host) + 1;
	Lookup *lookup = calloc(1, offsetof(Lookup, host) + size);
	sigset_t all;
	sigset_t before;
	pthread_t thread;

	if (lookup == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	else
	{
		memcpy(lookup->host, host, size);
		pg_atomic_init_u32(&lookup->holders, 2);
		lookup->status = EAI_AGAIN;

		/* The server's signal handlers must run in its own thread. */
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, &before);
		if (pthread_create(&thread, NULL, look_up, lookup) == 0)
			pthread_detach(thread);
		else
			pg_atomic_write_u32(&lookup->holders, 1);
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	return lookup;
}

/* Starts on a list of hosts. Null if they are all sockets or defaults. */
SegidLookups *
segid_lookups_start(List *hosts)
{
	SegidLookups *lookups =
		MemoryContextAllocZero(TopMemoryContext, offsetof(SegidLookups, each) +
													 list_length(hosts) * sizeof(Lookup *));
	bool any = false;
	ListCell *cell;

	foreach (cell, hosts)
	{
		const char *host = lfirst(cell);
		bool is_name = host[0] != '\0' && host[0] != '@' && !is_absolute_path(host);

		lookups->each[lookups->count++] = is_name ? start(host) : NULL;
		any |= is_name;
	}
	if (any)
		return lookups;
	pfree(lookups);
	return NULL;
}

static bool
is_done(Lookup *lookup)
{
	bool done = lookup == NULL || pg_atomic_read_u32(&lookup->holders) == 1;

	pg_read_barrier();
	return done;
}

bool
segid_lookups_are_done(const SegidLookups *lookups)
{
	for (int i = 0; i < lookups->count; i++)
		if (!is_done(lookups->each[i]))
			return false;
	return true;
}

/* A host's addresses as text, or one empty text if it needs none. With none at all, "error" says why. */
List *
segid_lookups_result(const SegidLookups *lookups, int position, const char **error)
{
	Lookup *lookup = lookups->each[position];
	List *addresses = NIL;

	if (lookup == NULL)
		return list_make1("");
	if (!is_done(lookup) || lookup->status != 0)
	{
		*error = psprintf("could not translate host name \"%s\" to address: %s", lookup->host,
						  is_done(lookup) ? gai_strerror(lookup->status) : "the look-up timed out");
		return NIL;
	}
	for (const struct addrinfo *at = lookup->addresses; at != NULL; at = at->ai_next)
	{
		char text[NI_MAXHOST];

		if (getnameinfo(at->ai_addr, at->ai_addrlen, text, sizeof(text), NULL, 0, NI_NUMERICHOST) ==
			0)
			addresses = lappend(addresses, pstrdup(text));
	}
	return addresses;
}

/* Takes null. A look-up that still runs is left to finish. */
void
segid_lookups_free(SegidLookups *lookups)
{
	if (lookups == NULL)
		return;
	for (int i = 0; i < lookups->count; i++)
		if (lookups->each[i] != NULL)
			let_go(lookups->each[i]);
	pfree(lookups);
}
