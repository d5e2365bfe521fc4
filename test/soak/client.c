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
 * If FUNCTION draws from a sequence, it fails unless currval and lastval give the last inserted ID.
 * With SOAK_STORES_LATE in its environment, it stores some of the IDs that it drew or reserved.
 * With SOAK_PREPARES in its environment, it commits some transactions in two phases.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "libpq-fe.h"

#define FIXED_ARGUMENTS 6
#define MAX_TAGS 16
#define SQL_SIZE 512
#define MAX_TRANSACTION_COMMANDS 8
#define MAX_FETCH 50
#define RECONNECT_US 20000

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

static const char *client_name;
static const char *server_name;
static const char *conninfo;
static const char *function;
static Tag tags[MAX_TAGS];
static int tag_count;
static PGconn *connection;
static bool prepares;
static bool stores_late;
static pid_t parent;
static volatile sig_atomic_t finishing;

static void
fail(const char *message, const char *subject)
{
	fprintf(stderr, "soak client: %s: %s\n", message, subject);
	exit(EXIT_FAILURE);
}

/* A random number from 0 to limit - 1. */
static int
below(int limit)
{
	return (int) (lrand48() % limit);
}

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

/* All processes of one machine share this clock, and it never goes back. */
static int64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Ends a line of output, and flushes it so that it outlives this process. */
static void
end_record(void)
{
	if (putchar('\n') == EOF || fflush(stdout) != 0)
		fail("could not write a record", client_name);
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

static void
record_error(const PGresult *result)
{
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const char *message = PQresultErrorMessage(result);

	/* Only libpq's own errors have no SQLSTATE, and they mean that the connection was lost. */
	printf("error %s %s %.*s", server_name, sqlstate != NULL ? sqlstate : "08006",
		   (int) strcspn(message, "\n"), message);
	end_record();
}

/* Sends a command, by the extended protocol if it has a parameter. */
static bool
send_command(const char *command, const char *parameter)
{
	if (parameter == NULL)
		return PQsendQuery(connection, command);
	return PQsendQueryParams(connection, command, 1, NULL, &parameter, NULL, NULL, 0);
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

/* Exits if currval or lastval is not the last ID drawn. Returns false if a fault came between. */
static bool
check_currval(const Tag *tag)
{
	PGresult *result = PQexec(connection, sql("SELECT currval('%s'), lastval()", tag->name));
	bool succeeded = PQresultStatus(result) == PGRES_TUPLES_OK;
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	if (sqlstate != NULL && strcmp(sqlstate, "55000") == 0)
		fail("currval or lastval is not defined after an insert", tag->name);
	if (!succeeded)
		record_error(result);
	for (int column = 0; succeeded && column < PQnfields(result); column++)
	{
		if (strtoll(PQgetvalue(result, 0, column), NULL, 10) != tag->last_seen)
			fail("currval or lastval is not the last inserted ID", tag->name);
	}
	PQclear(result);
	return succeeded;
}

static bool
insert(Tag *tag, int count)
{
	const char *command = sql("INSERT INTO %s_rows SELECT FROM generate_series(1, %d) RETURNING id",
							  tag->name, count);

	return run(command, tag, NULL) && (strstr(function, "nextval") == NULL || check_currval(tag));
}

/* Gets an ID in one command, and stores it with another. */
static bool
store_late(Tag *tag)
{
	if (!(tag->reserve > 0 && one_in(2) ? reserve(tag, 2) : draw(tag, 1)))
		return false;
	usleep(below(MAX_PAUSE_US) * (one_in(20) ? LATE_PAUSES : 1));
	return run_plain(sql("INSERT INTO %s_rows VALUES (%" PRId64 ")", tag->name, tag->last_seen));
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
	if (tag->insert > 0 && stores_late && one_in(8))
		return store_late(tag);
	if (tag->insert > 0 && one_in(5))
		return insert(tag, size_up_to(tag->insert));
	return draw(tag, one_in(2) ? 1 : size_up_to(tag->bulk));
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
	if (going && prepares && one_in(4))
		return end_in_two_phases();
	if (PQstatus(connection) == CONNECTION_OK)
		run_plain(going && one_in(2) ? "COMMIT" : "ROLLBACK");
	return true;
}

static void
ignore_notice(void *argument, const char *message)
{
	(void) argument;
	(void) message;
}

/*
 * Connects again if "anew" is true or the connection is not idle: it was lost, or a cancelled
 * ROLLBACK left it in a transaction. Retries until the server is back.
 */
static void
connect_if_needed(bool anew)
{
	while (anew || PQtransactionStatus(connection) != PQTRANS_IDLE)
	{
		if (getppid() != parent)
			fail("the driver has gone", client_name);
		anew = false;
		PQreset(connection);
		if (PQstatus(connection) != CONNECTION_OK)
			usleep(RECONNECT_US);
	}
}

static void
start_finishing(int signal_number)
{
	(void) signal_number;
	finishing = true;
}

static void
read_arguments(int argc, char **argv)
{
	if (argc <= FIXED_ARGUMENTS || argc > FIXED_ARGUMENTS + MAX_TAGS)
		fail("usage", "client NAME SEED SERVER CONNINFO FUNCTION TAG...");
	client_name = argv[1];
	srand48(strtol(argv[2], NULL, 10));
	server_name = argv[3];
	conninfo = argv[4];
	function = argv[5];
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
	struct sigaction action = {.sa_handler = start_finishing, .sa_flags = SA_RESTART};

	sigaction(SIGUSR1, &action, NULL);
	parent = getppid();
	prepares = getenv("SOAK_PREPARES") != NULL;
	stores_late = getenv("SOAK_STORES_LATE") != NULL;
	read_arguments(argc, argv);
	connection = PQconnectdb(conninfo);
	PQsetNoticeProcessor(connection, ignore_notice, NULL);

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
