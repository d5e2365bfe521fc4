/*
 * client.c
 *		A soak client: draws at random, and prints every ID that reaches it.
 *
 * usage: client NAME SEED SERVER CONNINFO FUNCTION TAG...
 *
 * FUNCTION takes a name, as segid_next does. A TAG is name:stride:bulk:reserve:advance:insert. The
 * stride is the distance between two consecutive IDs. The last four are the most IDs that one
 * command draws, reserves, skips and inserts, or 0 for never.
 *
 * Soak/Checker.pm describes the output. On SIGUSR1 it draws once more from each tag, and exits.
 *
 * With SOAK_FEATURES in its environment, it relies on the schema of Soak/Features.pm. It then also
 * loads rows with COPY, draws in parallel plans, stores IDs that it drew or reserved earlier,
 * commits some transactions in two phases, and checks currval and lastval.
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "session.h"

#define FIXED_ARGUMENTS (FIRST_OWN_ARGUMENT + 1)
#define MAX_TAGS 16
#define SQL_SIZE 512
#define MAX_TRANSACTION_COMMANDS 8
#define MAX_FETCH 50

/* Pauses leave the processor to the servers, and keep the records of a long run small. */
#define MAX_PAUSE_US 8000

/* A row that is stored this many pauses after its draw may miss a guard's grace. */
#define LATE_PAUSES 50

typedef struct Tag
{
	char name[64];
	int stride;
	int bulk;
	int reserve;
	int advance;
	int insert;
	int64_t last_seen;
	int64_t kept; /* an ID to store much later, perhaps after a fault, or 0 */
} Tag;

/* The IDs of one command, as runs "first last" in steps of the tag's stride. */
typedef struct Runs
{
	FILE *closed; /* writes the finished runs into "text" */
	char *text;
	size_t length;
	bool open; /* whether "first" and "last" are a run that may still grow */
	int64_t first;
	int64_t last;
} Runs;

static const char *function;
static Tag tags[MAX_TAGS];
static int tag_count;
static bool uses_tags;
static bool uses_features;

/* The rows of the latest COPY: what tells them from this client's others, and how many they are. */
static int64_t load;
static int load_lines;

static bool
one_in(int odds)
{
	return below(odds) == 0;
}

/* From 1 to "limit", with small and large sizes about equally likely. */
static int
size_up_to(int limit)
{
	while (limit > 1 && !one_in(4))
		limit /= 2;
	return 1 + below(limit);
}

/* Formats a command. The result lasts until the next call. */
static const char *
sql(const char *format, ...)
{
	static char text[SQL_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return text;
}

static void
close_run(Runs *runs)
{
	if (runs->open)
		fprintf(runs->closed, " %" PRId64 " %" PRId64, runs->first, runs->last);
}

/* Adds a row to the open run, or starts a new run. A row is one ID, or the two ends of a block. */
static void
add_row(Runs *runs, const Tag *tag, const PGresult *row)
{
	int64_t first = strtoll(PQgetvalue(row, 0, 0), NULL, 10);
	bool is_block = PQnfields(row) == 2;

	if (!runs->open || first != runs->last + tag->stride)
	{
		close_run(runs);
		runs->open = true;
		runs->first = first;
	}
	runs->last = is_block ? strtoll(PQgetvalue(row, 0, 1), NULL, 10) : first;
}

/* Sends a command, by the extended protocol if it has a parameter. */
static bool
send_command(const char *command, const char *parameter)
{
	if (parameter == NULL)
		return PQsendQuery(connection, command);
	return PQsendQueryParams(connection, command, 1, NULL, &parameter, NULL, NULL, 0);
}

/* If the connection is lost meanwhile, the command's next result says so. */
static void
send_load(void)
{
	char text[SQL_SIZE];
	int prefix = snprintf(text, sizeof(text), "%s %" PRId64 "\t", client_name, load);

	for (int line = 0; line < load_lines; line++)
		PQputCopyData(connection, text,
					  prefix + snprintf(text + prefix, sizeof(text) - prefix, "%d\n", line));
	PQputCopyEnd(connection, NULL);
}

/*
 * Runs a command, and returns whether it succeeded. With a tag, its rows are recorded as IDs. They
 * are read one by one, so that those which came before an error or a crash count too.
 */
static bool
run(const char *command, Tag *tag, const char *parameter)
{
	Runs runs = {0};
	int64_t started = now_ns();
	bool succeeded = send_command(command, parameter);
	PGresult *result;

	runs.closed = open_memstream(&runs.text, &runs.length);
	if (runs.closed == NULL)
		fail("out of memory", client_name);
	PQsetSingleRowMode(connection);
	while ((result = PQgetResult(connection)) != NULL)
	{
		if (PQresultStatus(result) == PGRES_SINGLE_TUPLE && tag != NULL)
			add_row(&runs, tag, result);
		else if (PQresultStatus(result) == PGRES_COPY_IN)
			send_load();
		else if (PQresultStatus(result) == PGRES_FATAL_ERROR && succeeded)
		{
			record_error(result);
			succeeded = false;
		}
		PQclear(result);
	}

	close_run(&runs);
	if (fclose(runs.closed) != 0)
		fail("out of memory", client_name);
	if (runs.open)
	{
		printf("draw %s %s %s %" PRId64 " %" PRId64 "%s", server_name, tag->name, client_name,
			   started, now_ns(), runs.text);
		end_record();
		tag->last_seen = runs.last;
	}
	free(runs.text);
	return succeeded;
}

static bool
run_plain(const char *command)
{
	return run(command, NULL, NULL);
}

/* Draws "count" IDs in one command, naming the tag by a literal or by a parameter. */
static bool
draw(Tag *tag, int count)
{
	char rows[64] = "";

	/* In the select list, generate_series does not store its rows first. */
	if (count > 1)
		snprintf(rows, sizeof(rows), " FROM (SELECT generate_series(1, %d)) g", count);
	if (one_in(2))
		return run(sql("SELECT %s($1::text)%s", function, rows), tag, tag->name);
	return run(sql("SELECT %s('%s')%s", function, tag->name, rows), tag, NULL);
}

static bool
reserve(Tag *tag, int count)
{
	return run(sql("SELECT * FROM segid_reserve('%s', %d)", tag->name, count), tag, NULL);
}

/* The query's table and filter are made so that a worker scans, and the leader draws. */
static bool
draw_in_parallel(Tag *tag, int count)
{
	return run(sql("SELECT %s('%s') FROM first_numbers(%d)", function, tag->name, count), tag,
			   NULL);
}

/*
 * Records an error unless segid_current, or currval and lastval, give the last ID drawn.
 * Returns whether the command succeeded.
 */
static bool
check_current(const Tag *tag)
{
	const char *query =
		uses_tags ? "SELECT segid_current('%s')" : "SELECT currval('%s'), lastval()";
	PGresult *result;
	bool succeeded;

	if (!uses_features || strcmp(function, "segid_number") == 0)
		return true;
	result = PQexec(connection, sql(query, tag->name));
	succeeded = PQresultStatus(result) == PGRES_TUPLES_OK;
	if (!succeeded)
		record_error(result);
	for (int column = 0; succeeded && column < PQnfields(result); column++)
	{
		if (strtoll(PQgetvalue(result, 0, column), NULL, 10) == tag->last_seen)
			continue;
		printf("error %s WRONG %s is %s after %s drew %" PRId64 " from %s", server_name,
			   PQfname(result, column), PQgetvalue(result, 0, column), client_name, tag->last_seen,
			   tag->name);
		end_record();
	}
	PQclear(result);
	return succeeded;
}

static bool
insert(Tag *tag, int count)
{
	return run(sql("INSERT INTO %s_rows SELECT FROM generate_series(1, %d) RETURNING id", tag->name,
				   count),
			   tag, NULL);
}

/* COPY returns no rows, so a query reads its IDs in the same transaction, before any poller can. */
static bool
copy(Tag *tag, int count)
{
	load = now_ns();
	load_lines = count;
	return run(sql("COPY %s_rows (load, line) FROM STDIN; SELECT id FROM %s_rows"
				   " WHERE load = '%s %" PRId64 "' ORDER BY line",
				   tag->name, tag->name, client_name, load),
			   tag, NULL);
}

/* Gets an ID in one command, and stores it with another. */
static bool
store_late(Tag *tag)
{
	int64_t id;

	if (!(tag->reserve > 0 && one_in(2) ? reserve(tag, 2) : draw(tag, 1)))
		return false;
	id = tag->last_seen;

	/* Only a tag's ID is sure to be unused after any fault. */
	if (uses_tags && one_in(10))
	{
		id = tag->kept;
		tag->kept = tag->last_seen;
	}
	usleep(below(MAX_PAUSE_US) * (one_in(20) ? LATE_PAUSES : 1));
	return id == 0 || run_plain(sql("INSERT INTO %s_rows VALUES (%" PRId64 ")", tag->name, id));
}

/* Advances a tag some way past the last ID that this client saw, and records that. */
static bool
advance(const Tag *tag)
{
	int64_t past = tag->last_seen + size_up_to(tag->advance) - 1;
	int64_t started = now_ns();

	if (!run_plain(sql("SELECT segid_advance('%s', %" PRId64 ")", tag->name, past)))
		return false;
	printf("advance %s %s %s %" PRId64 " %" PRId64 " %" PRId64, server_name, tag->name, client_name,
		   started, now_ns(), past);
	end_record();
	return true;
}

static Tag *
any_tag(void)
{
	return &tags[below(tag_count)];
}

/* After a short pause, runs one random command on a random tag. Returns whether it succeeded. */
static bool
any_command(void)
{
	Tag *tag = any_tag();

	usleep(below(MAX_PAUSE_US));
	if (tag->advance > 0 && one_in(25))
		return advance(tag);
	if (tag->reserve > 0 && one_in(12))
		return reserve(tag, size_up_to(tag->reserve));
	if (tag->insert > 0 && uses_features && one_in(8))
		return store_late(tag);
	if (tag->insert > 0 && one_in(5))
		return (uses_features && one_in(3) ? copy : insert)(tag, size_up_to(tag->insert)) &&
			   check_current(tag);
	if (uses_features && uses_tags && one_in(200))
		return draw_in_parallel(tag, size_up_to(tag->bulk)) && check_current(tag);
	return draw(tag, one_in(2) ? 1 : size_up_to(tag->bulk)) && (!one_in(8) || check_current(tag));
}

/* One query that draws over several commands, with others in between. */
static bool
use_cursor(void)
{
	Tag *tag = any_tag();

	return run_plain(sql("DECLARE ids CURSOR FOR SELECT %s('%s') FROM generate_series(1, %d)",
						 function, tag->name, 2 * MAX_FETCH)) &&
		   run(sql("FETCH %d ids", size_up_to(MAX_FETCH)), tag, NULL) && any_command() &&
		   run(sql("FETCH %d ids", size_up_to(MAX_FETCH)), tag, NULL) && run_plain("CLOSE ids");
}

/* Runs a command under a savepoint, and then releases it or rolls back to it. */
static bool
use_savepoint(void)
{
	return run_plain("SAVEPOINT s") &&
		   run_plain(any_command() && one_in(2) ? "RELEASE s" : "ROLLBACK TO s");
}

/*
 * Prepares the transaction, and commits or rolls it back. Returns false if it may have been left
 * prepared. It is named after its backend, so that the driver can end it once that has gone.
 */
static bool
end_in_two_phases(void)
{
	int pid = PQbackendPID(connection);

	if (!run_plain(sql("PREPARE TRANSACTION '%d'", pid)))
		return false;
	usleep(below(MAX_PAUSE_US));
	return run_plain(sql("%s PREPARED '%d'", one_in(3) ? "ROLLBACK" : "COMMIT", pid));
}

/* Runs a transaction of random commands. Returns whether the connection can be used again. */
static bool
any_transaction(void)
{
	static const char *const levels[] = {"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"};
	bool going = run_plain(sql("BEGIN ISOLATION LEVEL %s", levels[below(3)]));

	for (int left = 1 + below(MAX_TRANSACTION_COMMANDS); going && left > 0; left--)
	{
		if (one_in(4))
			going = use_savepoint();
		else
			going = one_in(10) ? use_cursor() : any_command();
	}
	if (going && uses_features && one_in(4))
		return end_in_two_phases();
	if (PQstatus(connection) == CONNECTION_OK)
		run_plain(going && one_in(2) ? "COMMIT" : "ROLLBACK");
	return true;
}

static void
read_arguments(int argc, char **argv)
{
	if (argc <= FIXED_ARGUMENTS || argc > FIXED_ARGUMENTS + MAX_TAGS)
		fail("usage", "client NAME SEED SERVER CONNINFO FUNCTION TAG...");
	function = argv[FIRST_OWN_ARGUMENT];
	uses_tags = strcmp(function, "segid_next") == 0;
	uses_features = getenv("SOAK_FEATURES") != NULL;
	for (int i = FIXED_ARGUMENTS; i < argc; i++)
	{
		Tag *tag = &tags[tag_count++];

		if (sscanf(argv[i], "%63[a-z_]:%d:%d:%d:%d:%d", tag->name, &tag->stride, &tag->bulk,
				   &tag->reserve, &tag->advance, &tag->insert) != 6 ||
			tag->bulk < 1)
			fail("not a tag", argv[i]);
	}
}

int
main(int argc, char **argv)
{
	read_arguments(argc, argv);
	start_session(argv);

	while (!finishing)
	{
		connect_if_needed(one_in(200));
		if (!one_in(4))
			any_command();
		else if (!any_transaction())
			connect_if_needed(true);
	}

	/* These draws take more than a tag with a small step has buffered, so they test claims too. */
	for (int i = 0; i < tag_count; i++)
	{
		do
			connect_if_needed(false);
		while (!draw(&tags[i], tags[i].bulk));
	}
	PQfinish(connection);
	return EXIT_SUCCESS;
}
