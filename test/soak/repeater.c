/*
 * repeater.c
 *		A soak client that runs the same commands over and over, and prints their errors.
 *
 * usage: repeater NAME SEED SERVER CONNINFO PAUSE_MS COMMAND...
 *
 * It pauses for up to PAUSE_MS before each round. The rows that a command returns are run as
 * commands too, on the same connection, as with psql's \gexec. It exits on SIGUSR1.
 */
#include <stdlib.h>
#include <unistd.h>

#include "session.h"

#define PAUSE_ARGUMENT FIRST_OWN_ARGUMENT

/* Returns a command's result, or NULL if it failed. */
static PGresult *
run(const char *command)
{
	PGresult *result = PQexec(connection, command);

	if (PQresultStatus(result) != PGRES_FATAL_ERROR)
		return result;
	record_error(result);
	PQclear(result);
	return NULL;
}

int
main(int argc, char **argv)
{
	int pause_us;

	if (argc <= PAUSE_ARGUMENT + 1)
		fail("usage", "repeater NAME SEED SERVER CONNINFO PAUSE_MS COMMAND...");
	pause_us = 1000 * (int) strtol(argv[PAUSE_ARGUMENT], NULL, 10);
	start_session(argv);

	while (!finishing)
	{
		usleep(below(pause_us + 1));
		for (int i = PAUSE_ARGUMENT + 1; i < argc; i++)
		{
			PGresult *result;

			connect_if_needed(false);
			result = run(argv[i]);
			for (int row = 0; row < PQntuples(result); row++)
				PQclear(run(PQgetvalue(result, row, 0)));
			PQclear(result);
		}
	}
	PQfinish(connection);
	return EXIT_SUCCESS;
}
