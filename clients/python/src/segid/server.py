"""Talking to the server, in bounded time."""

import contextlib
import math
import selectors
import time
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq.abc import PGconn, PGresult

from .block import Block, Moment

# Twice segid.claim_timeout's default, so that the server's own error, which names the cause, comes first.
REPLY_SECONDS = 20.0


def with_defaults(conninfo: str, timeout: float) -> str:
    """Checks a connection string, and has it find the primary in bounded time."""
    given = conninfo_to_dict(conninfo)
    defaults = {
        "target_session_attrs": "read-write",
        "connect_timeout": str(max(2, math.ceil(timeout / 2))),
        "fallback_application_name": "segid",
    }
    return make_conninfo(conninfo, **{name: value for name, value in defaults.items() if name not in given})


def connect(conninfo: str) -> psycopg.Connection[Any]:
    return psycopg.connect(conninfo, autocommit=True, client_encoding="UTF8")


def query(connection: psycopg.Connection[Any], statement: str, *values: str) -> list[list[str]]:
    """The rows of a statement with parameters $1, $2 and so on, as text.

    psycopg's execute waits for ever for a server that hangs or has vanished. Driving libpq from
    here puts a limit on the wait in a way that works on every platform, Windows included.
    """
    if any("\0" in value for value in values):
        raise psycopg.DataError("a name cannot contain a zero byte")
    connection.pgconn.send_query_params(statement.encode(), [value.encode() for value in values])
    try:
        results = _results(connection.pgconn, time.monotonic() + REPLY_SECONDS)
    except (psycopg.Error, OSError):
        connection.close()
        raise
    for result in results:
        if result.status != psycopg.pq.ExecStatus.TUPLES_OK:
            error = psycopg.errors.error_from_result(result)
            # An error with no SQLSTATE is libpq's own report of a lost connection.
            raise error if error.sqlstate else psycopg.OperationalError(str(error))
    [result] = results
    return [[(result.get_value(row, column) or b"").decode() for column in range(result.nfields)]
            for row in range(result.ntuples)]


def _results(pgconn: PGconn, deadline: float) -> list[PGresult]:
    while pgconn.flush():
        _wait(pgconn, selectors.EVENT_READ | selectors.EVENT_WRITE, deadline)
    results: list[PGresult] = []
    while True:
        while pgconn.is_busy():
            _wait(pgconn, selectors.EVENT_READ, deadline)
        result = pgconn.get_result()
        if result is None:
            return results
        results.append(result)


def _wait(pgconn: PGconn, events: int, deadline: float) -> None:
    with selectors.DefaultSelector() as selector:
        selector.register(pgconn.socket, events)
        if not selector.select(deadline - time.monotonic()):
            raise psycopg.OperationalError(f"the server did not answer in {REPLY_SECONDS:g} s")
    pgconn.consume_input()


def reserve(conninfo: str, tag: str, count: int) -> Block:
    """A durable block of `count` IDs, or of fewer near the tag's max_value.

    Each block has a connection of its own. Blocks are rare, and so no connection can go stale, stay
    with a demoted server, or be inherited for long by a child process.

    segid_reserve returns only IDs whose claim is committed, and acknowledged by any synchronous
    standby. The exception is a tag made in the caller's open transaction, and there is none here.
    """
    with contextlib.closing(connect(conninfo)) as connection:
        while True:
            # Connecting can take seconds when a host is down, and must not count towards the age.
            requested = Moment.now()
            try:
                statement = "SELECT first_id, last_id FROM segid_reserve($1, $2)"
                [(first, last)] = query(connection, statement, tag, str(count))
                return Block(range(int(first), int(last) + 1), requested)
            except psycopg.errors.SequenceGeneratorLimitExceeded:
                if count == 1:
                    raise
                count //= 2
