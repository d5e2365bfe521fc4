/*
 * session.h
 *		What the soak's programs share: one connection that outlives the faults, and the records.
 */
#ifndef SOAK_SESSION_H
#define SOAK_SESSION_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "libpq-fe.h"

/* Every program's arguments begin with NAME SEED SERVER CONNINFO. This is the index of the next. */
#define FIRST_OWN_ARGUMENT 5

extern const char *client_name;
extern const char *server_name;
extern PGconn *connection;

/* Set by SIGUSR1, with which the driver asks for the end. */
extern volatile sig_atomic_t finishing;

extern void start_session(char **argv);
extern void connect_if_needed(bool anew);
extern void fail(const char *message, const char *subject);
extern int below(int limit);
extern int64_t now_ns(void);
extern void end_record(void);
extern void record_error(const PGresult *result);

#endif
