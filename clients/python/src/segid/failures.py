"""Tells an outage, which is worth waiting for, from a failure that someone has to mend.

A failed query has a SQLSTATE. For a failed connection psycopg can only report libpq's text, so the
known permanent causes are found by their English wording. Any other text, as from a server that
speaks another language, counts as an outage: the caller waits, and then sees the text in Dry.
A host name that does not resolve is an outage too, since names come and go in a failover.
"""

import re

import psycopg

_PERMANENT_CONNECTION_FAILURE = re.compile("|".join([
    # The server or PgBouncer turned the client down.
    r'(database|role) ".*" does not exist',
    r"no such (database|user)",
    r"authentication failed",
    r"is not permitted to log in",
    r"permission denied (for database|to set)",
    r"no pg_hba\.conf entry|pg_hba\.conf rejects",
    r"unrecognized configuration parameter|invalid value for parameter|invalid command-line argument",
    r"unsupported startup parameter",
    # libpq cannot use the connection string.
    r'invalid "?\w+"? value|invalid port number',
    r"could not match \d+ ",
    r'(definition of service|service file) ".*" not found',
    r'socket path ".*" is too long',
    # The two sides cannot agree on security.
    r"no password supplied",
    r"server does not support SSL",
    r'root certificate file ".*" does not exist',
    r"certificate verify failed|does not match host name",
    r"channel binding (is )?required|authentication method requirement",
]))

# psycopg counts these classes of SQLSTATE as operational: invalid authorization, and a fixed limit.
_PERMANENT_CLASSES = ("28", "54")


def describe(error: Exception) -> str:
    """The error's text. Older releases of psycopg cut libpq's at the first colon, and so lose the cause."""
    text = str(error)
    if isinstance(error, psycopg.Error) and error.pgconn is not None:
        whole = error.pgconn.error_message.decode(errors="replace").strip()
        if whole not in text:
            return whole
    return text


def may_pass(error: Exception) -> bool:
    """Whether asking again could help: the server is away, busy or a standby, or the tag is frozen."""
    if not isinstance(error, psycopg.OperationalError):
        return isinstance(error, (psycopg.errors.ReadOnlySqlTransaction, OSError))
    if error.sqlstate is not None:
        return not error.sqlstate.startswith(_PERMANENT_CLASSES)
    return not _PERMANENT_CONNECTION_FAILURE.search(describe(error))
