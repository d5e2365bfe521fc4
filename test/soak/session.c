/*
 * session.c
 *		What the soak's programs share: one connection that outlives the faults, and the records.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "session.h"

/*
 * Each attempt to connect costs the server a process, so clients that retried at once would starve
 * its recovery. The pauses are random, so that one of them still arrives as soon as it opens.
 */
#define MAX_RECONNECT_US 250000

const char *client_name;
const char *server_name;
PGconn *connection;
volatile sig_atomic_t finishing;

static pid_t parent;

void
fail(const char *message, const char *subject)
{
	fprintf(stderr, "soak client: %s: %s\n", message, subject);
	exit(EXIT_FAILURE);
}

/* A random number from 0 to limit - 1. */
int
below(int limit)
{
	return (int) (lrand48() % limit);
}

/* All processes of one machine share this clock, and it never goes back. */
int64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Ends a line of output, and flushes it so that it outlives this process. */
void
end_record(void)
{
	if (putchar('\n') == EOF || fflush(stdout) != 0)
		fail("could not write a record", client_name);
}

void
record_error(const PGresult *result)
{
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const char *message = PQresultErrorMessage(result);

	/* Only libpq's own errors have no SQLSTATE, and they mean that the connection was lost. */
	printf("error %s %s %.*s", server_name, sqlstate != NULL ? sqlstate : "08006",
		   (int) strcspn(message, "\n"), message);
	end_record();
}

/*
 * Connects again if "anew" is true or the connection is not idle: it was lost, or a cancelled
 * ROLLBACK left it in a transaction. Retries until the server is back.
 */
void
connect_if_needed(bool anew)
{
	if (getppid() != parent)
		fail("the driver has gone", client_name);
	if (anew || PQtransactionStatus(connection) != PQTRANS_IDLE)
		PQreset(connection);
	while (PQstatus(connection) != CONNECTION_OK && getppid() == parent)
	{
		usleep(below(MAX_RECONNECT_US));
		PQreset(connection);
	}
}

static void
ignore_notice(void *argument, const char *message)
{
	(void) argument;
	(void) message;
}

static void
start_finishing(int signal_number)
{
	(void) signal_number;
	finishing = true;
}

/* Reads the common arguments, and makes the first attempt to connect. */
void
start_session(char **argv)
{
	struct sigaction action = {.sa_handler = start_finishing, .sa_flags = SA_RESTART};

	sigaction(SIGUSR1, &action, NULL);
	parent = getppid();
	client_name = argv[1];
	srand48(strtol(argv[2], NULL, 10));
	server_name = argv[3];
	connection = PQconnectdb(argv[4]);
	PQsetNoticeProcessor(connection, ignore_notice, NULL);
}
