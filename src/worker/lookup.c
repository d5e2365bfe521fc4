/*
 * lookup.c
 *		Looking up host names without blocking.
 *
 * libpq would look them up itself, and the worker would serve nobody until the resolver answered.
 * So each name gets a thread, and link.c gives libpq the addresses.
 */
#include "postgres.h"

#include <netdb.h>
#include <pthread.h>
#include <signal.h>

#include "port/atomics.h"
#include "utils/memutils.h"

#include "worker/lookup.h"

/*
 * The look-up of one name, shared between the worker and a thread. Whichever releases it last frees
 * it, so it comes from malloc: a thread must not touch a memory context.
 */
typedef struct Lookup
{
	pg_atomic_uint32 references; /* two while both use it */
	int status;					 /* what getaddrinfo returned */
	struct addrinfo *addresses;
	char host[FLEXIBLE_ARRAY_MEMBER];
} Lookup;

struct SegidLookups
{
	int count;
	Lookup *each[FLEXIBLE_ARRAY_MEMBER]; /* null for a host that needs none */
};

static void
release_lookup(Lookup *lookup)
{
	if (pg_atomic_sub_fetch_u32(&lookup->references, 1) > 0)
		return;
	if (lookup->addresses != NULL)
		freeaddrinfo(lookup->addresses);
	free(lookup);
}

/* The thread's main function. It must not call the server, which is not thread-safe. */
static void *
lookup_thread(void *argument)
{
	Lookup *lookup = argument;
	struct addrinfo hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};

	lookup->status = getaddrinfo(lookup->host, NULL, &hints, &lookup->addresses);
	release_lookup(lookup);
	return NULL;
}

/* Starts a thread for one name. If none can be started, the look-up fails with EAI_AGAIN. */
static Lookup *
start_lookup(const char *host)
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
		pg_atomic_init_u32(&lookup->references, 2);
		lookup->status = EAI_AGAIN;

		/* The thread inherits this mask, so signal handlers run only in the main thread. */
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, &before);
		if (pthread_create(&thread, NULL, lookup_thread, lookup) == 0)
			pthread_detach(thread);
		else
			pg_atomic_write_u32(&lookup->references, 1);
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	return lookup;
}

/*
 * Starts a look-up for each host name in a list. Returns null if there is no name, because each
 * item is a Unix socket or is empty, which means libpq's default.
 */
SegidLookups *
segid_lookups_start(List *hosts)
{
	Size size = offsetof(SegidLookups, each) + list_length(hosts) * sizeof(Lookup *);
	SegidLookups *lookups = MemoryContextAllocZero(TopMemoryContext, size);
	bool any = false;
	ListCell *cell;

	foreach (cell, hosts)
	{
		const char *host = lfirst(cell);
		bool is_name = host[0] != '\0' && host[0] != '@' && !is_absolute_path(host);

		lookups->each[lookups->count++] = is_name ? start_lookup(host) : NULL;
		any |= is_name;
	}
	if (any)
		return lookups;
	pfree(lookups);
	return NULL;
}

/* Whether the thread has finished. The barrier makes its results safe to read afterwards. */
static bool
is_done(Lookup *lookup)
{
	bool done = lookup == NULL || pg_atomic_read_u32(&lookup->references) == 1;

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

/*
 * Returns the numeric addresses of the host at "position" as strings, or one empty string if that
 * host needed no look-up. If the look-up failed or still runs, returns NIL and sets "error".
 */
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
		int status =
			getnameinfo(at->ai_addr, at->ai_addrlen, text, sizeof(text), NULL, 0, NI_NUMERICHOST);

		if (status == 0)
			addresses = lappend(addresses, pstrdup(text));
	}
	return addresses;
}

/* Frees the look-ups, if not null. A thread that still runs frees its own when it finishes. */
void
segid_lookups_free(SegidLookups *lookups)
{
	if (lookups == NULL)
		return;
	for (int i = 0; i < lookups->count; i++)
		if (lookups->each[i] != NULL)
			release_lookup(lookups->each[i]);
	pfree(lookups);
}
