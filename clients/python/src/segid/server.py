"""Reserving one block.

Each block has a connection of its own. Blocks are rare, and so no connection can go stale, stay
with a demoted server, or be inherited for long by a child process.
"""

import contextlib
import math
import os
import socket
import threading
from collections.abc import Iterator

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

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


def may_pass(error: Exception) -> bool:
    """Whether asking again could help: the server is away, busy or a standby, or the tag is frozen."""
    return isinstance(error, (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction, OSError))


@contextlib.contextmanager
def _cut_after(seconds: float, descriptor: int) -> Iterator[None]:
    """Breaks a connection whose server hangs, or has vanished without closing it."""
    with socket.socket(fileno=os.dup(descriptor)) as channel:

        def cut() -> None:
            with contextlib.suppress(OSError):
                channel.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(seconds, cut)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


def reserve(conninfo: str, tag: str, count: int) -> range:
    """A durable block of `count` IDs, or of fewer near the tag's max_value.

    segid_reserve returns only IDs whose claim is committed, and acknowledged by any synchronous
    standby. The exception is a tag made in the caller's open transaction, and there is none here.
    """
    with psycopg.connect(conninfo, autocommit=True, prepare_threshold=None) as connection:
        with _cut_after(REPLY_SECONDS, connection.fileno()):
            while True:
                try:
                    query = "SELECT first_id, last_id FROM segid_reserve(%s, %s)"
                    [(first, last)] = connection.execute(query, (tag, count)).fetchall()
                    return range(first, last + 1)
                except psycopg.errors.SequenceGeneratorLimitExceeded:
                    if count == 1:
                        raise
                    count //= 2
