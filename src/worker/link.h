/*
 * link.h
 *		A connection to an authority that never blocks.
 *
 * An authority is the server that an upstream tag gets its IDs from, and a link is one libpq
 * connection to it. The code is in a module of its own, segid_libpq, so that only a worker with an
 * upstream tag loads libpq. The worker calls it through the table that segid_links returns.
 */
#ifndef SEGID_LINK_H
#define SEGID_LINK_H

#include "commands/defrem.h"
#include "fmgr.h"

#define SEGID_REPLY_FIELDS 2

/* How to reach an authority. */
typedef struct SegidRoute
{
	char *server;
	List *options; /* DefElems for libpq; a later one overrides an earlier one */
	bool password_required;
} SegidRoute;

/* Returns the value that a route gives an option, or null if it gives none. */
static inline const char *
segid_route_option(const SegidRoute *route, const char *name)
{
	const char *value = NULL;
	ListCell *cell;

	foreach (cell, route->options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			value = defGetString(lfirst_node(DefElem, cell));
	return value;
}

typedef enum SegidLinkState
{
	SEGID_LINK_CLOSED,
	SEGID_LINK_RESOLVING,
	SEGID_LINK_CONNECTING,
	SEGID_LINK_IDLE,
	SEGID_LINK_BUSY
} SegidLinkState;

/* All zeroes is a closed link. */
typedef struct SegidLink
{
	SegidLinkState state;
	int socket;		 /* not valid while the link is closed or resolving */
	int events;		 /* what to wait for on the socket, as WL_SOCKET_* flags */
	double deadline; /* for connecting, for the answer, or for closing when idle */
	int rotation;	 /* which of several hosts to try first */
	bool used;		 /* a query has been sent since it was opened */
	bool warned;	 /* the last query raised a warning */

	/* Only link.c uses the rest. */
	const SegidRoute *route;
	double patience; /* how many seconds each step may take */
	struct SegidLookups *lookups;
	struct pg_conn *connection;
	struct pg_result *result;
} SegidLink;

/* What the last query gave. Each text is null or valid in this database's encoding. */
typedef struct SegidReply
{
	bool has_rows; /* as opposed to an error, or anything else */
	int rows;
	char *fields[SEGID_REPLY_FIELDS]; /* of the first row */
	char *sqlstate;
	char *message;
	char *detail;
	char *hint;
} SegidReply;

/*
 * The functions of link.c. Those that return a string return null on success. On failure they close
 * the link and return the reason.
 */
typedef struct SegidLinkMethods
{
	bool (*is_option)(const char *name);
	char *(*open)(SegidLink *link, const SegidRoute *route, double patience);
	char *(*send)(SegidLink *link, const char *query);
	char *(*poll)(SegidLink *link);
	SegidReply (*reply)(const SegidLink *link);
	void (*close)(SegidLink *link);
} SegidLinkMethods;

/*
 * A running server may load the module of a later release. So if a struct in this file changes,
 * raise the number in this name: old code then gets an error instead of a wrong layout.
 */
extern PGDLLEXPORT const SegidLinkMethods *segid_link_methods_1(void);

/* Returns the module's functions, and loads it on the first call. */
static inline const SegidLinkMethods *
segid_links(void)
{
	static const SegidLinkMethods *methods = NULL;

	if (methods == NULL)
	{
		pg_funcptr_t function = (pg_funcptr_t) load_external_function(
			"$libdir/segid_libpq", "segid_link_methods_1", true, NULL);

		methods = ((const SegidLinkMethods *(*) (void) ) function)();
	}
	return methods;
}

#endif /* SEGID_LINK_H */
